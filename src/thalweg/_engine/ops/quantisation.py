"""Ops between floats and quantised tensors: integers that stand for evenly spaced floats in a range."""

import functools
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import QUANTIZED, DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import like_input
from thalweg._engine.primitives import Value

Mode = Literal["MIN_COMBINED", "MIN_FIRST", "SCALED"]


def clamped(x: Value, low: Value, high: Value) -> Value:
    """Moves each element into a range."""
    return p.maximum(p.minimum(x, high), low)


def round_away(x: Value) -> Value:
    """Rounds to the nearest whole number, and halves away from zero."""
    nearest = p.rint(x)
    return p.select(p.equal(p.absolute(x - nearest), 0.5), p.select(x < 0, x - 0.5, x + 0.5), nearest)


def channel_limits(x: Value, limits: Value, axis: int) -> Value:
    """Makes a limit for each position along an axis broadcast against `x`. With the axis -1 there is one for all."""
    if axis == -1:
        if limits.ndim:
            raise BadOperand(f"with no axis a limit must be a scalar, but has rank {limits.ndim}")
        return limits
    if not 0 <= axis < x.ndim:
        raise BadOperand(f"axis must be -1 or an axis of the input, but is {axis}")
    (count,) = sizes.merge(limits.shape, x.shape[axis : axis + 1], "the shape of a limit and the size of the axis")
    return p.reshape(limits, (count, *[1] * (x.ndim - axis - 1)))


def symmetric_scale(low: Value, high: Value, first: Value, last: Value) -> Value:
    """The largest factor that takes [low, high] into [first, last]. A side that is empty in either doesn't count."""
    largest = float(np.finfo(low.dtype).max)
    return p.minimum(*(p.select(end * limit > 0, end / limit, largest) for end, limit in ((first, low), (last, high))))


def _levels(dtype: Any) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def _stored(levels: Value, dtype: Any) -> Value:
    """Converts whole floats, with no overflow. NaN becomes the lowest level."""
    first, last = _levels(dtype)
    wide = p.cast(levels, np.float64) if last > 2**24 else levels
    return p.cast(p.select(wide > first, p.minimum(wide, last), first), dtype)


def _ratio(above: Value, below: Value) -> Value:
    """Divides in float64, which can hold any number of levels."""
    above, below = (p.constant(x, np.float64) if type(x) is int else p.cast(x, np.float64) for x in (above, below))
    return p.cast(above / below, np.float32)


def _quantised_min_first(x: Value, low: Value, high: Value, dtype: Any) -> Value:
    first, last = _levels(dtype)
    scale = p.select(p.equal(low, high), 0, _ratio(last - first, high - low))
    return _stored(round_away(x * scale) - (round_away(low * scale) - first), dtype)


def _dequantised_min_first(x: Value, low: Value, high: Value) -> Value:
    first, last = _levels(x.dtype)
    step = _ratio(high - low, last - first)
    start = p.select(p.equal(low, high), low, round_away(low / step) * step)
    return (start - step * first) + p.cast(x, np.float32) * step


def _limits(x: Value, low: Value, high: Value, mode: Mode, axis: int) -> tuple[Value, Value]:
    if mode == "MIN_FIRST" and axis != -1:
        raise Unsupported("the mode MIN_FIRST has no form with an axis")
    if axis == -1:  # these ops take any tensor of one element
        low, high = p.reshape(low, ()), p.reshape(high, ())
    return channel_limits(x, low, axis), channel_limits(x, high, axis)


def _quantised_shapes(input: Tensor, *_: Tensor, axis: int, **attrs: Any) -> list[Any]:
    return [input.shape, *[[None] * (axis != -1)] * 2]


@raw_op(
    "QuantizeV2(input: float32, min_range: float32, max_range: float32) -> "
    "output: T, output_min: float32, output_max: float32",
    T=QUANTIZED,
    shape=_quantised_shapes,
    differentiable=False,
)
def quantize(
    input: Value,
    min_range: Value,
    max_range: Value,
    *,
    T: DType,
    mode: Mode = "MIN_COMBINED",
    round_mode: Literal["HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"] = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
) -> tuple[Value, ...]:
    if round_mode == "HALF_TO_EVEN" and mode != "SCALED":
        raise BadOperand(f"only the mode SCALED rounds halves to even, not {mode}")
    low, high = _limits(input, min_range, max_range, mode, axis)
    p.check(~(high < low), "max_range must not be below min_range")
    narrowest = p.maximum(p.maximum(p.absolute(low), p.absolute(high)), 1) * ensure_minimum_range
    low = p.minimum(low, 0)
    high = p.maximum(p.maximum(high, low + narrowest), 0)
    first, last = _levels(T.numpy)
    if mode == "MIN_FIRST":
        output = _quantised_min_first(input, low, high, T.numpy)
    elif mode == "MIN_COMBINED":
        output = _stored(
            round_away((clamped(input, low, high) - low) * _ratio(last - first, high - low) + first), T.numpy
        )
    else:
        scale = symmetric_scale(low, high, first + narrow_range, last)
        low, high = (first + narrow_range) / scale, last / scale
        rounded = p.rint if round_mode == "HALF_TO_EVEN" else round_away
        output = _stored(rounded(clamped(input, low, high) * scale), T.numpy)
    return output, p.reshape(low, low.shape[:1]), p.reshape(high, high.shape[:1])


@raw_op(
    "Dequantize(input: T, min_range: float32, max_range: float32) -> output: dtype",
    T=QUANTIZED,
    dtype={dtypes.float32, dtypes.bfloat16},
    shape=like_input(0),
    differentiable=False,
)
def dequantize(
    input: Value,
    min_range: Value,
    max_range: Value,
    *,
    mode: Mode = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
    dtype: DType = dtypes.float32,
) -> Value:
    low, high = _limits(input, min_range, max_range, mode, axis)
    (first, last), x = _levels(input.dtype), p.cast(input, np.float32)
    if mode == "MIN_FIRST":
        result = _dequantised_min_first(input, low, high)
    elif mode == "MIN_COMBINED":
        result = (x - first) * _ratio(high - low, last - first) + low
    else:
        result = x * (p.maximum(low / (first + narrow_range), high / last) if first else high / last)
    return p.cast(result, dtype.numpy)


@raw_op(
    "QuantizedConcat(concat_dim: int32, values: N * T, input_mins: N * float32, input_maxes: N * float32) -> "
    "output: T, output_min: float32, output_max: float32",
    T=QUANTIZED,
    ranks={"concat_dim": 0},
    shape=lambda *_: [None, [], []],
    differentiable=False,
)
def quantized_concat(
    concat_dim: Value, values: list[Value], input_mins: list[Value], input_maxes: list[Value]
) -> tuple[Value, ...]:
    lows, highs = ([p.reshape(limit, ()) for limit in limits] for limits in (input_mins, input_maxes))
    low, high = functools.reduce(p.minimum, lows, p.constant(0, np.float32)), functools.reduce(p.maximum, highs)
    if values[0].dtype.kind == "i":  # so that 0 stays at the level 0
        high = p.maximum(-low, p.absolute(high))
        low = -high

    def requantised(x: Value, own_low: Value, own_high: Value) -> Value:
        moved = _quantised_min_first(_dequantised_min_first(x, own_low, own_high), low, high, x.dtype)
        return p.select(p.equal(own_low, low) & p.equal(own_high, high), x, moved)

    return p.concatenate(list(map(requantised, values, lows, highs)), p.to_array(concat_dim).item()), low, high
