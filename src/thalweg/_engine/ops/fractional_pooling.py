"""Fractional pooling (Graham, 2014): over cells of random sizes, so that images can shrink by any ratio."""

import functools
import secrets
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, dtypes, settings, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.sizes import UNKNOWN, Shape, Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import philox
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.primitives import Value
from thalweg._engine.routines import cells

_OPTIONS: dict[str, Any] = {
    "T": {dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64},
    "ranks": dict.fromkeys(("value", "orig_input", "orig_output", "out_backprop"), 4)
    | dict.fromkeys(("row_pooling_sequence", "col_pooling_sequence", "orig_input_tensor_shape"), 1),
    "work": no_work,
}
_SEQUENCES = "row_pooling_sequence: int64, col_pooling_sequence: int64"


def _shrunk(size: Size, ratio: float) -> Size:
    if size is UNKNOWN:
        return size
    if not 1 <= ratio <= int(size):
        raise BadOperand(f"a pooling ratio must be from 1 to the size of its axis, {size}, but is {ratio}")
    return int(np.float32(int(size)) / np.float32(ratio))


def _spaced_cuts(size: int, count: int, source: philox.Source) -> Array:
    """Evenly spaced, from a random offset."""
    step, least = size / count, size // count
    limit = min((least + 2) / step - 1, (size + 1 - least) / step - (count - 1))
    offset = philox.uniform(source, 1, np.dtype(np.float64))[0] * limit
    return np.array([0, *np.ceil(step * (np.arange(1, count) + offset)) - 1, size], np.int64)


def _shuffled_cuts(size: int, count: int, source: philox.Source) -> Array:
    """Cells of two neighbouring sizes, in random order."""
    least, larger = divmod(size, count)
    widths = [least + 1] * larger + [least] * (count - larger)
    places = np.arange(count)
    for i, j in enumerate((places + philox.words(source, count) % (count - places)).tolist()):
        widths[i], widths[j] = widths[j], widths[i]
    return np.cumsum([0, *widths])


@functools.lru_cache(64)
def _cuts(shape: Shape, counts: Shape, pseudo_random: bool, seed: int, seed2: int) -> list[Array]:
    """Where the cells begin and end, down and across."""
    source, cuts = [np.array(n % 2**64, np.uint64) for n in (seed, 0, seed2)], []
    for size, count in zip(shape, counts):
        cuts.append((_spaced_cuts if pseudo_random else _shuffled_cuts)(size, count, source))
        source[1] = source[1] + np.uint64(1 if pseudo_random else sizes.ceil_div(count, 4))
    return cuts


def _bounds(shape: Shape, cuts: Any, overlapping: bool) -> list[Array]:
    for size, places in zip(shape[1:], cuts):
        if len(places) < 2 or places[0] < 0 or places[-1] > size or (places[1:] <= places[:-1]).any():
            raise BadOperand(f"a pooling sequence must rise, within [0, {size}], but is {places}")
    return [np.stack([c[:-1], np.minimum(c[1:] + overlapping, size)], 1) for size, c in zip(shape[1:], cuts)]


def _effort(x: Array) -> dict[str, int]:
    return {"items": len(x), "cycles": x[:1].size}


def _define(name: str, maximum: bool) -> RawOp:
    @raw_op(
        f"{name}(value: T) -> output: T, {_SEQUENCES}",
        state=lambda **attrs: (secrets.randbits(64), secrets.randbits(64)),  # for a deterministic op with no seeds
        shape=lambda *_, **attrs: ([None] * 4, [None], [None]),
        **_OPTIONS,
    )
    def pool(
        value: Value, *, pooling_ratio: tuple[float, ...], pseudo_random: bool = False, overlapping: bool = False,
        deterministic: bool = False, seed: int = 0, seed2: int = 0, state: tuple[int, int],
    ) -> list[Value]:  # fmt: skip
        def compute(x: Array) -> list[Array]:
            if settings.PROCESS.require_seeds and not (seed or seed2):
                raise BadOperand("op determinism is enabled, so give it a seed and set deterministic")
            seeds = (seed, seed2) if seed or seed2 else state if deterministic else (secrets.randbits(64), 0)
            cuts = _cuts(x.shape[1:3], counts, pseudo_random, *seeds)
            y = arrays.empty((len(x), *counts, x.shape[3]), x.dtype)
            lowest = p.identity_of(p.maximum, x.dtype) if maximum else None
            cells.pool(x, *_bounds(x.shape, cuts, overlapping), y, lowest=lowest, **_effort(x))
            return [y, *cuts]

        if len(pooling_ratio) != 4 or not all(ratio >= 1 for ratio in pooling_ratio):
            raise BadOperand(f"pooling_ratio must be four numbers of 1 or more, but is {list(pooling_ratio)}")
        if pooling_ratio[0] != 1 or pooling_ratio[3] != 1:
            raise Unsupported(f"pooling_ratio must be 1 along the batch and channel axes: {list(pooling_ratio)}")
        if (seed or seed2) and not deterministic:
            raise BadOperand("the seeds must be 0 unless deterministic is set")
        counts = tuple(map(_shrunk, value.shape[1:3], pooling_ratio[1:3]))
        output = value.dtype, (value.shape[0], *counts, value.shape[3])
        return p.host_call(compute, [value], [output, *((np.dtype(np.int64), (count + 1,)) for count in counts)])

    return pool


def _backward(add: Any, shape: Shape, operands: list[Value], cuts: list[Value], overlapping: bool) -> Value:
    """Runs a routine that adds the last operand, a gradient for each cell, to zeros of the input's shape."""

    def compute(shape: Array, rows: Array, columns: Array, *operands: Array) -> list[Array]:
        total = np.zeros(shape, operands[-1].dtype)
        add(*operands, *_bounds(total.shape, (rows, columns), overlapping), total, **_effort(total))
        return [total]

    if len(shape) != 4:
        raise BadOperand(f"the input's shape must have 4 sizes, but is {list(shape)}")
    grad, expected = operands[-1], (shape[0], *(c.shape[0] - 1 for c in cuts), shape[3])
    sizes.merge(grad.shape, expected, "the shapes of out_backprop and of the cells")
    return p.host_call(compute, [p.from_sizes(shape, np.dtype(np.int64)), *cuts, *operands], [(grad.dtype, shape)])[0]


@raw_op(f"FractionalMaxPoolGrad(orig_input: T, orig_output: T, out_backprop: T, {_SEQUENCES}) -> output: T", **_OPTIONS)
def max_grad(x: Value, y: Value, grad: Value, rows: Value, columns: Value, *, overlapping: bool = False) -> Value:
    sizes.merge(y.shape, grad.shape, "the shapes of orig_output and out_backprop")
    return _backward(cells.add_to_maxima, x.shape, [x, y, grad], [rows, columns], overlapping)


@raw_op(
    f"FractionalAvgPoolGrad(orig_input_tensor_shape: int64, out_backprop: T, {_SEQUENCES}) -> output: T",
    shape=of_rank(4),
    **_OPTIONS,
)
def average_grad(shape: Value, grad: Value, rows: Value, columns: Value, *, overlapping: bool = False) -> Value:
    return _backward(cells.add_evenly, p.checked_shape(p.to_sizes(shape)), [grad], [rows, columns], overlapping)


@_define("FractionalMaxPool", maximum=True).gradient
def _(op: Applied, grad: Tensor, *_: Tensor) -> Tensor:
    return max_grad(op.inputs[0], op.outputs[0], grad, *op.outputs[1:], overlapping=op.attrs["overlapping"])


@_define("FractionalAvgPool", maximum=False).gradient
def _(op: Applied, grad: Tensor, *_: Tensor) -> Tensor:
    shape = raw.Shape(op.inputs[0], out_type=dtypes.int64)
    return average_grad(shape, grad, *op.outputs[1:], overlapping=op.attrs["overlapping"])
