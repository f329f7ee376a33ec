"""Gives products of int8 or bfloat16 values to the instructions that multiply a whole 32-bit word of them at once.

Raw ops widen such values before they multiply. So only programs that already use these dtypes come here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.compiler.layout import in_words, layout_of
from thalweg._engine.compiler.packing import PanelWidth
from thalweg._engine.primitives import assembly, elementwise, views
from thalweg._engine.primitives.graph import CONSTANT, Graph, Kind, Node, rewrite_deeply, uniform_value
from thalweg._engine.primitives.reductions import DOT, PACK, WORD_DOT

# For each dtype that the processor can multiply so, by name, the dtype that its instruction wants on the left.
WordTypes = Mapping[str, str]
_EXACT_DEPTH = 1024  # sums of so many products of int8 values are exact in float32
_FEWEST_COLUMNS = 8


def _is_narrow_padding(node: Node) -> bool:
    """Whether a node pads with zeros, or with an int8 value such as a zero point."""
    fill = uniform_value(node.operands[1]) if node.primitive is assembly.EMBED else None
    return fill is not None and (fill == 0 or (node.dtype == np.int32 and -128 <= fill < 128))


def _source(node: Node) -> tuple[Node, list[Node]]:
    """The node that this one rearranges and pads, and the nodes that do it, in order."""
    chain = []
    while node.primitive.kind is Kind.VIEW or _is_narrow_padding(node):
        chain.append(node)
        node = node.operands[0]
    return node, chain[::-1]


def _narrow_type(node: Node) -> np.dtype[Any] | None:
    """The dtype that a node's values were widened from. A small constant's cast has been folded."""
    source, _ = _source(node)
    if source.primitive is elementwise.CAST:
        return source.operands[0].dtype
    if source.primitive is not CONSTANT or source.dtype != np.int32:
        return None
    values = assembly.to_array(source)
    return np.dtype(np.int8) if np.array_equal(values, values.astype(np.int8)) else None


def _converted(node: Node, convert: Callable[[Node], Node]) -> Node:
    """The same arrangement of values, converted before they are arranged."""
    source, chain = _source(node)
    dtype = _narrow_type(node)
    result = convert(source.operands[0] if source.operands else p.cast(source, dtype))
    for step in chain:
        fill = [convert(p.constant(uniform_value(x), dtype)) for x in step.operands[1:]]
        result = step.primitive(result, *fill, **step.params)
    return result


def unwidened(a: Node, b: Node) -> tuple[Node, Node]:
    """The operands of a float32 product as float16 or bfloat16, if that is what both were widened from."""
    names = {str(_narrow_type(x)) for x in (a, b)}
    if a.dtype != np.float32 or names not in ({"float16"}, {"bfloat16"}):
        return a, b
    return _converted(a, lambda x: x), _converted(b, lambda x: x)


def _zipped(x: Node, dtype: np.dtype[Any]) -> Node:
    """[depth, n] as words of `dtype`, [depth / group, n], which each hold a group of neighbours along the depth."""
    size = x.dtype.itemsize
    groups = p.reshape(p.bitcast(x, np.dtype(f"u{size}")), (x.shape[0] * size // 4, 4 // size, x.shape[1]))
    words = None
    for k in range(4 // size):
        part = p.shift_left(p.cast(p.slice_axis(groups, 1, k, 1), np.uint32), p.constant(8 * size * k, np.uint32))
        words = part if words is None else words | part
    return p.bitcast(p.reshape(words, (groups.shape[0], x.shape[1])), dtype)


def _word_product(a: Node, b: Node, left_type: str, width: int) -> Node | None:
    shifts = left_type == "uint8"  # then 128 is added to each of a's values, and taken back out of the sums
    left = _converted(a, lambda x: p.bitcast(x, np.uint8) ^ p.constant(128, np.uint8) if shifts else x)
    name, group, layout = _narrow_type(b).name, 4 // left.dtype.itemsize, layout_of(left)  # type: ignore[union-attr]
    if a.shape[1] % group != 0 or layout is None:
        return None
    if in_words(layout, group) is None:
        if any(view.primitive is views.WINDOWS for view in _source(left)[1]) or layout.levels[0].stride != 1:
            return None
        left = p.matrix_transpose(_zipped(p.matrix_transpose(left), a.dtype))
    panels = PACK(_zipped(_converted(b, lambda x: x), a.dtype), width=width)
    product = WORD_DOT(left, panels, columns=b.shape[1], types=(left_type, name))
    return product - p.reduce_sum(b, 0) * 128 if shifts else product


def with_narrow_products(graph: Graph, panel_width: PanelWidth, word_types: WordTypes) -> Graph:
    """The same graph, with quicker products. Integer results don't change."""

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node.primitive is not DOT or (dtype := _narrow_type(operands[0])) is None:
            return None
        (a, b), kinds = operands, (dtype.name, node.dtype.name)
        if kinds not in (("int8", "int32"), ("bfloat16", "float32")) or str(_narrow_type(b)) != dtype.name:
            return None
        width = panel_width(node) if dtype.name in word_types and node.ndim == 2 else None
        if width and node.shape[1] >= _FEWEST_COLUMNS:
            product = _word_product(a, b, word_types[dtype.name], width)
            if product is not None:
                return product
        if dtype != np.int8 or a.shape[-1] > _EXACT_DEPTH:
            return None
        return p.cast(DOT(*(_converted(x, lambda x: p.cast(x, np.float32)) for x in operands)), np.int32)

    return rewrite_deeply(graph, replace)
