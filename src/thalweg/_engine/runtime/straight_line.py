"""Turns a small graph into a Python function with one line for each NumPy call."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.primitives import assembly, effects, elementwise, indexing, reductions, views
from thalweg._engine.primitives.graph import CONSTANT, FOLD_LIMIT, Graph, Kind, Node, Primitive

_LARGEST_PROBE = 2**20  # elements of an array that is made, but never filled, to learn a view's strides


@functools.lru_cache(256)
def _compiled(source: str) -> CodeType:
    """Plans that differ only in their shapes have one source."""
    return compile(source, f"{__file__} (generated)", "exec")


class Names(dict[str, Any]):
    """The globals of generated code. Values reach the code only through these, never as text."""

    def of(self, value: Any) -> str:
        """A new name for the value."""
        self[name := f"k{len(self)}"] = value
        return name

    def define(self, source: str) -> Callable[..., Any]:
        """The function, called `function`, that the source defines."""
        scope = dict(self)  # Python looks up globals several times faster in a plain dictionary
        exec(_compiled(source), scope)
        function = scope.pop("function")
        function.__code__ = function.__code__.replace()  # Python tunes code to its globals, so each needs a copy
        return function


def _is_idle(node: Node) -> bool:
    """Whether a view is the same as its operand."""
    if node.primitive is views.SLICE and set(node.params["steps"]) - {1}:
        return False
    if node.primitive is views.TRANSPOSE:
        return list(node.params["order"]) == list(range(node.ndim))
    return node.primitive in (views.RESHAPE, views.BROADCAST, views.SLICE) and node.shape == node.operands[0].shape


def _merge_repeats(graph: Graph) -> None:
    """Makes nodes use the first of any pure nodes that compute the same."""
    known: dict[Any, Node] = {}
    firsts: dict[Node, Node] = {}
    for node in graph.nodes:
        node.operands = tuple([firsts.get(x, x) for x in node.operands])
        if node.primitive is CONSTANT and node.known is not None and not node.shape and not node.dtype.hasobject:
            firsts[node] = known.setdefault((node.dtype, node.known.tobytes()), node)
        elif node.primitive.kind in (Kind.ELEMENTWISE, Kind.VIEW):
            firsts[node] = known.setdefault((node.primitive, node.operands, *node.params.items()), node)


def _only_moves_unit_axes(node: Node) -> bool:
    if node.primitive is views.TRANSPOSE:
        order = [axis for axis in node.params["order"] if node.operands[0].shape[axis] != 1]
        return order == sorted(order)
    if node.primitive is not views.RESHAPE:
        return False
    return [n for n in node.shape if n != 1] == [n for n in node.operands[0].shape if n != 1]


def _merge_reshapes(graph: Graph) -> None:
    """Lets a reshape skip the view before it, where that changes no stride. Strides decide the order of sums."""
    for node in graph.nodes:
        while node.primitive is views.RESHAPE:
            inner = node.operands[0]
            if not (_only_moves_unit_axes(inner) or (inner.primitive is views.RESHAPE and _only_moves_unit_axes(node))):
                break
            if 1 in node.shape and node.shape == inner.operands[0].shape:  # it would keep those axes' old strides
                break
            node.operands = inner.operands


def _restrided(x: Array, *, run: Sequence[Node], view: tuple[Any, ...]) -> Array:
    if x.flags.c_contiguous:
        return np.ndarray(view[0], x.dtype, x, view[1], view[2])
    for node in run:
        x = node.primitive.numpy(x, **node.params)
    return x


_RESTRIDED = Primitive("restrided", _restrided, lambda x, run, view: (x.dtype, view[0]), Kind.VIEW)


def _merge_views(graph: Graph) -> None:
    """Makes one step of a run of views that is slow to take one by one. Strides are worked out for a dense operand."""
    runs: dict[Node, tuple[Node, Array, Array, list[Node]]] = {}  # the source, a dense one, the view of that, the steps
    for node in graph.nodes:
        if node.primitive.kind is not Kind.VIEW or node.dtype.hasobject or not node.size or not node.ndim:
            continue
        if (x := node.operands[0]) not in runs:
            if not x.ndim or x.size > _LARGEST_PROBE:
                continue
            runs[x] = x, (dense := np.empty(x.shape, x.dtype)), dense, []
        source, dense, before, run = runs[x]
        view = node.primitive.numpy(before, **node.params)
        if np.may_share_memory(view, dense):  # a reshape may have copied
            runs[node] = source, dense, view, run + [copy.copy(node)] * (not _is_idle(node))
    for node, (source, dense, view, run) in runs.items():
        if len(run) > 3 or any(step.primitive in (views.WINDOWS, views.BROADCAST) for step in run):
            layout = view.shape, arrays.address(view) - arrays.address(dense), view.strides
            node.primitive, node.operands, node.params = _RESTRIDED, (source,), {"run": run, "view": layout}


def _array(node: Node, code: str, names: Names) -> str:
    """NumPy gives a scalar in place of an array of rank 0."""
    return code if node.shape else f"{names.of(np.asarray)}({code}, {names.of(node.dtype)})"


def _embedding(node: Node, names: Names, x: str, fill: str) -> str | None:
    shape, known = node.params["shape"], node.operands[1].known
    if node.operands[1].primitive is not CONSTANT or math.prod(shape) > FOLD_LIMIT:
        return None
    place = views.slices(node.params["starts"], node.operands[0].shape, node.params["steps"])
    return f"{names.of(np.full(shape, known, node.dtype))}.copy(); {{result}}[{names.of(place)}] = {x}"


def _scattering(node: Node, names: Names, x: str, indices: str, rows: str) -> str | None:
    known, (length, width) = node.operands[1].known, map(int, node.shape)
    if known is None or known.dtype == object or not node.params["add"] or node.operands[2].size > 4 * FOLD_LIMIT:
        return None
    if not ((known >= 0) & (known < length)).all():
        return None
    places = names.of(indexing.element_places(known, length, width))
    return f"{x}.copy(); {names.of(np.add.at)}({{result}}.ravel(), {places}, {rows}.ravel())"


def _host_call(node: Node, names: Names, *operands: str) -> str:
    given = [code if x.shape else f"{names.of(np.asarray)}({code})" for x, code in zip(node.operands, operands)]
    return f"{names.of(node.params['function'])}({', '.join(given)})"


def _cast(node: Node, names: Names, x: str) -> str | None:
    return None if node.operands[0].dtype.kind == "c" else f"{x}.astype({names.of(node.dtype)})"


def _reduction(node: Node, names: Names, x: str) -> str:
    combine, axes, keepdims = (node.params[name] for name in ("combine", "axes", "keepdims"))
    arguments = map(names.of, (axes[0] if len(axes) == 1 else axes, node.dtype, None, keepdims))
    return f"{names.of(combine.numpy.reduce)}({x}, {', '.join(arguments)})"


# What some primitives' NumPy meanings come to once their parameters are known. None asks for the meaning itself.
_SPELLINGS: dict[Any, Callable[..., str | None]] = {
    views.RESHAPE.numpy: lambda node, names, x: f"{x}.reshape({names.of(node.shape)})",
    views.TRANSPOSE.numpy: lambda node, names, x: f"{x}.transpose({names.of(node.params['order'])})",
    views.SLICE.numpy: lambda node, names, x: f"{x}[{names.of(views.slices(**node.params))}]",
    elementwise.CAST.numpy: _cast,
    elementwise.BITCAST.numpy: lambda node, names, x: f"{x}.view({names.of(node.dtype)})",
    assembly.CONCATENATE.numpy: lambda node, names, *parts: (
        f"{names.of(np.concatenate)}([{', '.join(parts)}], {names.of(node.params['axis'])})"
    ),
    assembly.EMBED.numpy: _embedding,
    reductions.DOT.numpy: lambda node, names, a, b: f"{a}.dot({b})" if node.ndim == 2 else f"{a} @ {b}",
    reductions.reduce_at_once: _reduction,
    indexing.scatter.numpy: _scattering,
    effects.CALL.numpy: _host_call,
    effects.RESULT.numpy: lambda node, names, results: f"{results}[{names.of(node.params['index'])}]",
}


# On NumPy's scalars, these operators give what the ufuncs give, ten times sooner.
_ON_SCALARS = {
    elementwise.add: "{} + {}", elementwise.subtract: "{} - {}", elementwise.multiply: "{} * {}",
    elementwise.divide: "{} / {}", elementwise.negative: "-{}", elementwise.less: "{} < {}",
    elementwise.less_equal: "{} <= {}", elementwise.equal: "{} == {}", elementwise.not_equal: "{} != {}",
    elementwise.bitwise_and: "{} & {}", elementwise.bitwise_or: "{} | {}", elementwise.select: "{1} if {0} else {2}",
}  # fmt: skip


def _call(node: Node, names: Names, operands: list[str]) -> str:
    """The code for a node's value. Where that takes two statements, the second calls the value `{result}`."""
    if not node.shape and node.primitive in _ON_SCALARS and all(x.dtype.char in "?ilqfd" for x in node.operands):
        scalars = [code if x.primitive in _ON_SCALARS else f"{code}[()]" for x, code in zip(node.operands, operands)]
        return _ON_SCALARS[node.primitive].format(*scalars)
    if (spell := _SPELLINGS.get(node.primitive.numpy)) and (spelled := spell(node, names, *operands)):
        return spelled
    arguments = operands + [f"{k}={names.of(v)}" for k, v in node.params.items()]
    return f"{names.of(node.primitive.numpy)}({', '.join(arguments)})"


def straight_line(graph: Graph) -> Callable[..., Any]:
    """A function with no branches, from the inputs' arrays to the outputs': one, or a tuple. It changes the graph."""
    _merge_repeats(graph)
    _merge_reshapes(graph)
    _merge_views(graph)
    graph.prune()
    if any(node.primitive.kind is Kind.CONTROL for node in graph.nodes):
        raise sizes.NotStatic
    only = graph.nodes[0] if len(graph.nodes) == 1 and graph.outputs == graph.nodes else None
    if only is not None and only.shape and graph.inputs and list(only.operands) == graph.inputs and not only.params:
        return only.primitive.numpy
    names, values = Names(), {node: f"a{i}" for i, node in enumerate(graph.inputs)}
    lines = [f"def function({', '.join(values.values())}):"]
    for node in graph.nodes:
        operands = [values[x] for x in node.operands]
        if node.primitive is CONSTANT:
            values[node] = names.of(node.known)
        elif _is_idle(node):
            values[node] = operands[0]
        else:
            values[node] = f"v{len(lines)}"
            lines.append(f"    {values[node]} = {_call(node, names, operands).format(result=values[node])}")
    lines.append(f"    return ({', '.join(_array(y, values[y], names) for y in graph.outputs)})")
    return names.define("\n".join(lines))
