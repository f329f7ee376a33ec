"""Writes a primitive graph of fixed sizes as a StableHLO module, in MLIR's generic syntax."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.compiler.simplify import simplify
from thalweg._engine.primitives import assembly, control, effects, elementwise, reductions, special, views
from thalweg._engine.primitives.graph import (
    CONSTANT,
    Graph,
    Kind,
    Node,
    NumpyType,
    Primitive,
    rewrite_deeply,
    uniform_value,
)

_ELEMENTS = (
    {f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)}
    | {f"uint{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)}
    | {f"float{bits}": f"f{bits}" for bits in (16, 32, 64)}
    | {"bool": "i1", "bfloat16": "bf16", "complex64": "complex<f32>", "complex128": "complex<f64>"}
)
_quotient = elementwise.define("quotient", lambda x, y: (x - np.fmod(x, y)) // y)  # of integers, rounded towards zero
_shift_unsigned = elementwise.define("shift_unsigned", np.right_shift)
_popcnt = elementwise.define("popcnt", np.bitwise_count)

_SAME_NAME = (
    p.add, p.subtract, p.multiply, p.divide, p.power, p.maximum, p.minimum, p.floor, p.ceil, p.sqrt, p.log, p.tanh,
    p.tan, p.atan2, p.real, p.imag, p.select, p.shift_left, _popcnt,
)  # fmt: skip
_RENAMED = {
    p.negative: "negate", p.absolute: "abs", p.rint: "round_nearest_even", p.exp: "exponential",
    p.expm1: "exponential_minus_one", p.log1p: "log_plus_one", p.sin: "sine", p.cos: "cosine",
    p.truncate_mod: "remainder", p.make_complex: "complex", p.bitwise_and: "and", p.bitwise_or: "or",
    p.bitwise_xor: "xor", p.invert: "not", p.shift_right: "shift_right_arithmetic", _quotient: "divide",
    _shift_unsigned: "shift_right_logical", elementwise.CAST: "convert", elementwise.BITCAST: "bitcast_convert",
}  # fmt: skip
# CHLO is the dialect, shipped with StableHLO, for the functions that it leaves out.
_CHLO = (p.asin, p.acos, p.atan, p.sinh, p.cosh, p.asinh, p.acosh, p.atanh, p.erf, p.erfc, p.lgamma, p.digamma)
_COMPARISONS = {p.equal: "EQ", p.not_equal: "NE", p.less: "LT", p.less_equal: "LE"}
_ELEMENTWISE: dict[Primitive, str] = (
    {primitive: f"stablehlo.{primitive.name}" for primitive in _SAME_NAME}
    | {primitive: f"stablehlo.{name}" for primitive, name in _RENAMED.items()}
    | {primitive: f"chlo.{primitive.name}" for primitive in _CHLO}
    | {elementwise.CONJ: "chlo.conj", p.erfinv: "chlo.erf_inv", special.BESSEL["i1e"]: "chlo.bessel_i1e"}
    | dict.fromkeys(_COMPARISONS, "stablehlo.compare")
)


def _floored(x: Node, y: Node) -> tuple[Node, Node]:
    """The quotient rounded down, and the remainder that goes with it."""
    rest = p.truncate_mod(x, y)
    over = p.not_equal(rest, 0) & p.not_equal(rest < 0, p.less(y, 0))
    whole = p.rint((x - rest) / y) if p.is_float(x) else _quotient(x, y)
    return whole - p.cast(over, x.dtype), p.select(over, rest + y, rest)


def _windows(x: Node, axis: int, count: int, taps: int, stride: int, dilation: int) -> Node:
    places = (np.arange(count)[:, None] * stride + np.arange(taps) * dilation).ravel().astype(np.int32)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    rows = p.reshape(x, (int(np.prod(before)), x.shape[axis], int(np.prod(after))))
    return p.reshape(p.gather(rows, places), (*before, count, taps, *after))


def _whole_blocks(x: Node, combine: Primitive, block: int | None) -> Node | None:
    if block is None:
        return None
    outer, length, inner = x.shape
    x = p.pad(x, [(0, 0), (0, -length % block), (0, 0)], p.identity_of(combine, x.dtype))
    blocks = x.shape[1] // block
    reduced = reductions.REDUCE(p.reshape(x, (outer * blocks, block, inner)), combine=combine, block=None)
    return p.reshape(reduced, (outer, blocks, inner))


# What StableHLO lacks, in terms of what it has. None keeps the node.
_EXPANSIONS: dict[Primitive, Callable[..., Node | None]] = {
    p.floor_divide: lambda x, y: _floored(x, y)[0],
    p.floor_mod: lambda x, y: _floored(x, y)[1],
    p.absolute: lambda x: x if x.dtype.kind == "u" else None,
    p.shift_right: lambda x, y: _shift_unsigned(x, y) if x.dtype.kind == "u" else None,
    p.count_ones: lambda x: p.cast(_popcnt(x), np.uint8),
    p.ndtri: lambda x: p.erfinv(x * 2 - 1) * 2**0.5,
    p.barrier: lambda x: x,
    elementwise.COPY: lambda x: x,
    elementwise.CAST: lambda x, dtype: p.not_equal(x, 0) if dtype.kind == "b" else None,
    elementwise.BITCAST: lambda x, dtype: p.cast(x, dtype) if "b" in (x.dtype.kind, dtype.kind) else None,
    views.WINDOWS: _windows,
    reductions.REDUCE: _whole_blocks,
    effects.CHECK: lambda ok, *details, message: ok,  # a StableHLO program has no way to fail
    **dict.fromkeys((p.floor, p.ceil, p.rint), lambda x: None if p.is_float(x) else x),
}


class _Value(NamedTuple):
    name: str
    dtype: NumpyType
    shape: tuple[Any, ...]

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{_ELEMENTS[self.dtype.name]}>"


def _names(values: Iterable[_Value]) -> str:
    return ", ".join(x.name for x in values)


def _types(values: Iterable[_Value]) -> str:
    return ", ".join(x.type for x in values)


def _declared(values: Iterable[_Value]) -> str:
    return ", ".join(f"{x.name}: {x.type}" for x in values)


def _attribute(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value} : i64"
    return f"array<i64: {', '.join(map(str, value))}>" if len(value) else "array<i64>"


class _Writer:
    """Collects a function's lines. Each method named after a primitive writes a node of it."""

    def __init__(self, locations: bool) -> None:
        self.lines: list[str] = []
        self._numbers, self._locations, self._origin = itertools.count(), locations, ""

    def fresh(self, like: Iterable[Any]) -> list[_Value]:
        return [_Value(f"%v{next(self._numbers)}", x.dtype, tuple(x.shape)) for x in like]

    def _write(
        self,
        name: str,
        operands: Sequence[_Value],
        like: Iterable[Any],
        regions: Sequence[list[str]] = (),
        **attrs: Any,
    ) -> list[_Value]:
        results = self.fresh(like)
        text = f'{_names(results)}{" = " * bool(results)}"{name if "." in name else "stablehlo." + name}"'
        text += f"({_names(operands)})"
        for index, region in enumerate(regions):
            self.lines += [text + (", {" if index else " ({"), *(f"  {line}" for line in region)]
            text = "})" if index == len(regions) - 1 else "}"
        if attrs:
            text += f" {{{', '.join(f'{key} = {_attribute(value)}' for key, value in attrs.items())}}}"
        text += f" : ({_types(operands)}) -> ({_types(results)})"
        if self._locations and self._origin:
            text += ' loc("{}")'.format(re.sub(r'["\\\n]', "_", self._origin))
        self.lines.append(text)
        return results

    def _op(
        self, name: str, operands: Sequence[_Value], shape: Sequence[Any], dtype: Any = None, **more: Any
    ) -> _Value:
        return self._write(name, operands, [_Value("", np.dtype(dtype or operands[0].dtype), tuple(shape))], **more)[0]

    @contextmanager
    def _region(self, arguments: Sequence[_Value]) -> Iterator[list[str]]:
        outer, self.lines = self.lines, [f"^bb0({_declared(arguments)}):"] if arguments else []
        yield self.lines
        self.lines = outer

    def _body(self, graph: Graph, own: Sequence[_Value], outer: Sequence[_Value]) -> list[str]:
        with self._region(own) as lines:
            self._write("return", self.graph(graph, [*own, *outer]), ())
        return lines

    def _combiner(self, combine: Primitive | None, dtype: NumpyType) -> list[str]:
        """A region that combines two scalars, or takes the second."""
        with self._region(pair := self.fresh([np.zeros((), dtype)] * 2)) as lines:
            self._write("return", [self._op(_ELEMENTWISE[combine], pair, ()) if combine else pair[1]], ())
        return lines

    def graph(self, graph: Graph, arguments: Sequence[_Value]) -> list[_Value]:
        values: dict[Node, Any] = dict(zip(graph.inputs, arguments, strict=True))
        for node in graph.nodes:
            self._origin, operands = node.origin, [values[x] for x in node.operands]
            if node.primitive in _ELEMENTWISE:
                values[node] = self._elementwise(node, operands)
            else:
                values[node] = _METHODS[node.primitive](self, node, *operands, **node.params)
        return [values[x] for x in graph.outputs]

    def _elementwise(self, node: Node, operands: Sequence[_Value]) -> _Value:
        attrs = {}
        if node.primitive in _COMPARISONS:
            attrs["comparison_direction"] = f"#stablehlo<comparison_direction {_COMPARISONS[node.primitive]}>"
        operands = [self.broadcast(node, x, node.shape) for x in operands]
        return self._op(_ELEMENTWISE[node.primitive], operands, node.shape, node.dtype, **attrs)

    def _array(self, array: Any) -> _Value:
        if array.dtype == bool:  # MLIR's versions disagree on how raw booleans are packed
            return self._op("convert", [self._array(array.astype(np.uint8))], array.shape, bool)
        data = f'"0x{array.tobytes().hex().upper()}"' if array.size else ""
        value = f"dense<{data}> : {_Value('', array.dtype, array.shape).type}"
        return self._op("constant", [], array.shape, array.dtype, value=value)

    def constant(self, node: Node) -> _Value:
        only = uniform_value(node)
        return self.broadcast(node, self._array(node.known if only is None else np.asarray(only)), node.shape)

    def iota(self, node: Node, count: int, dtype: NumpyType) -> _Value:
        return self._op("iota", [], (count,), dtype, iota_dimension=0)

    def broadcast(self, node: Node, x: _Value, shape: tuple[Any, ...]) -> _Value:
        axes = range(len(shape) - len(x.shape), len(shape))
        return x if x.shape == shape else self._op("broadcast_in_dim", [x], shape, broadcast_dimensions=axes)

    def reshape(self, node: Node, x: _Value, shape: tuple[Any, ...]) -> _Value:
        return x if x.shape == shape else self._op("reshape", [x], shape)

    def transpose(self, node: Node, x: _Value, order: Sequence[int]) -> _Value:
        return self._op("transpose", [x], node.shape, permutation=order)

    def _reversed(self, x: _Value, steps: Sequence[int]) -> _Value:
        axes = [axis for axis, step in enumerate(steps) if step < 0]
        return self._op("reverse", [x], x.shape, dimensions=axes) if axes else x

    def slice(self, node: Node, x: _Value, starts: Any, shape: Any, steps: Any) -> _Value:
        low, high = _extent(starts, shape, steps)
        taken = self._op("slice", [x], shape, start_indices=low, limit_indices=high, strides=np.abs(steps))
        return self._reversed(taken, steps)

    def embed(self, node: Node, x: _Value, fill: _Value, starts: Any, shape: Any, steps: Any) -> _Value:
        low, high = _extent(starts, x.shape, steps)
        widths = {"edge_padding_low": low, "edge_padding_high": shape - high, "interior_padding": np.abs(steps) - 1}
        return self._op("pad", [self._reversed(x, steps), self.reshape(node, fill, ())], shape, **widths)

    def concatenate(self, node: Node, *parts: _Value, axis: int) -> _Value:
        return self._op("concatenate", parts, node.shape, dimension=axis)

    def reduce(self, node: Node, x: _Value, combine: Primitive, block: None) -> _Value:
        start = self._array(np.asarray(p.identity_of(combine, x.dtype), x.dtype))
        regions = [self._combiner(combine, x.dtype)]
        reduced = self._op("reduce", [x, start], x.shape[::2], regions=regions, dimensions=[1])
        return self.reshape(node, reduced, node.shape)

    def dot(self, node: Node, a: _Value, b: _Value) -> _Value:
        batch = list(range(node.ndim - 2))
        numbers = (
            f"#stablehlo.dot<lhs_batching_dimensions = {batch}, rhs_batching_dimensions = {batch}, "
            f"lhs_contracting_dimensions = [{node.ndim - 1}], rhs_contracting_dimensions = [{node.ndim - 2}]>"
        )
        return self._op("dot_general", [a, b], node.shape, dot_dimension_numbers=numbers)

    def gather(self, node: Node, x: _Value, indices: _Value) -> _Value:
        numbers = (
            "#stablehlo.gather<offset_dims = [0, 2], collapsed_slice_dims = [1], start_index_map = [1], "
            "index_vector_dim = 1>"
        )
        sizes = [x.shape[0], 1, x.shape[2]]
        return self._op("gather", [x, indices], node.shape, dimension_numbers=numbers, slice_sizes=sizes)

    def scatter(self, node: Node, *operands: _Value, add: bool, distinct: bool = False) -> _Value:
        numbers = (
            "#stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], "
            "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>"
        )
        regions = [self._combiner(p.add if add else None, node.dtype)]
        return self._op("scatter", operands, node.shape, regions=regions, scatter_dimension_numbers=numbers)

    def loop(self, node: Node, *operands: _Value, graphs: Sequence[Graph]) -> list[_Value]:
        carried = operands[: len(graphs[0].outputs)]
        with self._region(tested := self.fresh(carried)) as condition:
            self._write("return", tested[:1], ())
        body = self._body(graphs[0], self.fresh(carried), operands[len(carried) :])
        return self._write("while", carried, carried, [condition, body])

    def switch(self, node: Node, index: _Value, *operands: _Value, graphs: Sequence[Graph]) -> list[_Value]:
        return self._write("case", [index], graphs[0].outputs, [self._body(graph, (), operands) for graph in graphs])

    def result(self, node: Node, results: Sequence[_Value], index: int, typed: Any) -> _Value:
        return results[index]


_METHODS: dict[Primitive, Callable[..., Any]] = {
    CONSTANT: _Writer.constant,
    assembly.IOTA: _Writer.iota,
    assembly.EMBED: _Writer.embed,
    assembly.CONCATENATE: _Writer.concatenate,
    views.BROADCAST: _Writer.broadcast,
    views.RESHAPE: _Writer.reshape,
    views.TRANSPOSE: _Writer.transpose,
    views.SLICE: _Writer.slice,
    reductions.REDUCE: _Writer.reduce,
    reductions.DOT: _Writer.dot,
    p.gather: _Writer.gather,
    p.scatter: _Writer.scatter,
    control.WHILE: _Writer.loop,
    control.SWITCH: _Writer.switch,
    effects.RESULT: _Writer.result,
}


def _extent(starts: Any, shape: Any, steps: Any) -> tuple[Any, Any]:
    """Along each axis, the lowest index of a strided slice, and one more than the highest."""
    ends = np.array(starts, int) + (np.array(shape, int) - 1) * np.array(steps, int)
    return np.minimum(np.array(starts, int), ends), np.maximum(np.array(starts, int), ends) + 1


def prepared(graph: Graph) -> Graph:
    """An equivalent graph without checks, and without the primitives that StableHLO can only spell out."""

    def expand(_: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        return _EXPANSIONS[node.primitive](*operands, **node.params) if node.primitive in _EXPANSIONS else None

    return simplify(rewrite_deeply(simplify(graph), expand))


def is_expressible(dtype: NumpyType) -> bool:
    """Whether StableHLO has tensors of this dtype."""
    return dtype.name in _ELEMENTS


def obstacles(graph: Graph) -> Iterator[Node]:
    """The nodes of a prepared graph that can't be written."""
    for node in graph.nodes:
        if node.primitive.kind is Kind.CONTROL:
            for inner in node.params["graphs"]:
                yield from obstacles(inner)
        elif not ((node.primitive in _METHODS or node.primitive in _ELEMENTWISE) and is_expressible(node.dtype)):
            yield node


def module_text(graph: Graph, name: str, locations: bool = False) -> str:
    """A module whose `main` is a prepared graph. With `locations`, each op says which line it came from."""
    writer = _Writer(locations)
    arguments = writer.fresh(graph.inputs)
    results = writer.graph(graph, arguments)
    body = [*writer.lines, f'"func.return"({_names(results)}) : ({_types(results)}) -> ()']
    header = f"func.func public @main({_declared(arguments)}) -> ({_types(results)}) {{"
    lines = [header, *(f"  {line}" for line in body), "}"]
    symbol = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
    return "\n".join([f"module @{symbol} {{", *(f"  {line}" for line in lines), "}\n"])
