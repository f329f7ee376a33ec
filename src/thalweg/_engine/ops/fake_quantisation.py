"""Ops that round floats to the values that a quantised tensor could hold, for training. Gradients pass through."""

import math
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import FLOATS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.quantisation import channel_limits, clamped, round_away, symmetric_scale
from thalweg._engine.ops.rules import like_input
from thalweg._engine.primitives import Value

Rounding = Literal["HALF_TO_EVEN", "HALF_UP"]


def _nudged(low: Value, high: Value, num_bits: int, narrow_range: bool) -> tuple[Value, Value, Value, Value]:
    """The range, shifted so that 0 is one of its levels; the step between levels; and that step's inverse."""
    if not 2 <= num_bits <= 16:
        raise BadOperand(f"num_bits must be from 2 to 16, but is {num_bits}")
    first, last = int(narrow_range), 2**num_bits - 1
    step = (high - low) / (last - first)
    zero = round_away(clamped(first - low / step, first, last))
    return (first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)


def _is_unset(low: Value, high: Value) -> Value:
    """Variables that track a range often start at zero."""
    return p.equal(low, 0) & p.equal(high, 0)


def _levelled(x: Value, min: Value, max: Value, num_bits: int, narrow_range: bool) -> Value:
    low, high, step, scale = _nudged(min, max, num_bits, narrow_range)
    level = p.floor((clamped(x, low, high) - low) * scale - p.floor(0.5 - low * scale) + 0.5)
    return p.select(_is_unset(min, max), 0, level * step)


def _shares(gradients: Value, x: Value, low: Value, high: Value) -> tuple[Value, Value, Value]:
    """Gives each gradient to the input, or to the limit that it was clamped to."""
    sizes.merge(gradients.shape, x.shape, "the shapes of the gradients and the inputs")
    below, above = x < low, x > high
    return p.select(below | above, 0, gradients), p.select(below, gradients, 0), p.select(above, gradients, 0)


def _fixed_limits(min: float, max: float) -> tuple[Value, Value]:
    if not min < max:
        raise BadOperand(f"min must be below max, but they are {min} and {max}")
    return p.constant(min, np.float32), p.constant(max, np.float32)


@raw_op("FakeQuantWithMinMaxArgs(inputs: float32) -> outputs: float32", batching="leading axes")
def fake_quant(
    inputs: Value, *, min: float = -6.0, max: float = 6.0, num_bits: int = 8, narrow_range: bool = False
) -> Value:
    return _levelled(inputs, *_fixed_limits(min, max), num_bits, narrow_range)


@raw_op(
    "FakeQuantWithMinMaxArgsGradient(gradients: float32, inputs: float32) -> backprops: float32",
    differentiable=False,
    batching="leading axes",
)
def fake_quant_gradient(
    gradients: Value,
    inputs: Value,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Value:
    return _shares(gradients, inputs, *_nudged(*_fixed_limits(min, max), num_bits, narrow_range)[:2])[0]


@fake_quant.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return fake_quant_gradient(grad, *op.inputs, **op.bound.parameters)


def _with_trained_limits(name: str, rank: int) -> None:
    """Defines an op whose limits are tensors of this rank, which match the input's last axes, and its gradient op."""
    inputs_text, ranks = "inputs: float32, min: float32, max: float32", {"min": rank, "max": rank}

    def check(inputs: Value, *limits: Value) -> None:
        for limit in limits if rank else ():
            sizes.merge(inputs.shape[-1:], limit.shape, "the last size of the inputs and the shape of a limit")

    @raw_op(f"{name}({inputs_text}) -> outputs: float32", ranks=ranks, shape=like_input(0))
    def forward(inputs: Value, min: Value, max: Value, *, num_bits: int = 8, narrow_range: bool = False) -> Value:
        check(inputs, min, max)
        return _levelled(inputs, min, max, num_bits, narrow_range)

    @raw_op(
        f"{name}Gradient(gradients: float32, {inputs_text}) -> "
        "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32",
        ranks=ranks,
        shape=lambda gradients, *operands, **_: [x.shape for x in operands],
        differentiable=False,
    )
    def backward(
        gradients: Value, inputs: Value, min: Value, max: Value, *, num_bits: int = 8, narrow_range: bool = False
    ) -> tuple[Value, ...]:
        check(inputs, min, max)
        (low, high, _, _), unset = _nudged(min, max, num_bits, narrow_range), _is_unset(min, max)
        passed, *held = _shares(gradients, inputs, p.select(unset, -math.inf, low), p.select(unset, math.inf, high))
        return passed, *(p.reduce_sum(share, range(inputs.ndim - rank)) for share in held)

    forward.gradient(lambda op, grad: tuple(backward(grad, *op.inputs, **op.bound.parameters)))


_with_trained_limits("FakeQuantWithMinMaxVars", 0)
_with_trained_limits("FakeQuantWithMinMaxVarsPerChannel", 1)


def _round_trip(
    x: Value,
    limits: tuple[Value, Value],
    levels: Value,
    signed: bool,
    range_given: bool,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    """Scales to one of so many levels, of which 0 is one, rounds, and scales back."""
    dtype, x = x.dtype, p.widened(x)
    if range_given:
        low, high = (p.widened(channel_limits(x, limit, axis)) for limit in limits)
        p.check(~(low > high), "input_min must not be above input_max")
    elif -1 <= axis < x.ndim:
        others = set(range(x.ndim)) - {axis}
        low, high = p.reduce_min(x, others, True), p.reduce_max(x, others, True)
    else:
        raise BadOperand(f"axis must be -1 or an axis of the input, but is {axis}")
    levels = p.cast(levels, x.dtype)
    first, last = (narrow_range - levels / 2, levels / 2 - 1) if signed else (levels * 0, levels - 1)
    scale = symmetric_scale(low, high, first, last)
    step = p.select(p.equal(scale, first / low), low / first, high / last)
    scaled = (clamped(x, first * step, last * step) if range_given else x) * scale
    return p.cast((p.rint(scaled) if round_mode == "HALF_TO_EVEN" else p.floor(scaled + 0.5)) * step, dtype)


def _levels(num_bits: int, signed: bool) -> Value:
    if not 0 < num_bits < 63 - signed:
        raise BadOperand(f"num_bits must be from 1 to {62 - signed}, but is {num_bits}")
    return p.constant(2**num_bits, np.int64)


@raw_op("QuantizeAndDequantize(input: T) -> output: T", T=FLOATS, shape=like_input(0))
def round_trip_v1(
    input: Value,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    input_min: float = 0.0,
    input_max: float = 0.0,
) -> Value:
    limits = p.constant(input_min, input.dtype), p.constant(input_max, input.dtype)
    return _round_trip(input, limits, _levels(num_bits, signed_input), signed_input, range_given)


def _round_trip_op(name: str) -> RawOp:
    @raw_op(f"{name}(input: T, input_min: T, input_max: T) -> output: T", T=FLOATS, shape=like_input(0))
    def op(
        input: Value,
        input_min: Value,
        input_max: Value,
        *,
        signed_input: bool = True,
        num_bits: int = 8,
        range_given: bool = False,
        round_mode: Rounding = "HALF_TO_EVEN",
        narrow_range: bool = False,
        axis: int = -1,
    ) -> Value:
        limits, levels = (input_min, input_max), _levels(num_bits, signed_input)
        return _round_trip(input, limits, levels, signed_input, range_given, round_mode, narrow_range, axis)

    return op


round_trip_v2, round_trip_v4 = map(_round_trip_op, ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"))


@raw_op(
    "QuantizeAndDequantizeV3(input: T, input_min: T, input_max: T, num_bits: int32) -> output: T",
    T=FLOATS,
    ranks={"num_bits": 0},
    shape=like_input(0),
)
def round_trip_v3(
    input: Value,
    input_min: Value,
    input_max: Value,
    num_bits: Value,
    *,
    signed_input: bool = True,
    range_given: bool = True,
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    p.check((num_bits > 0) & (num_bits < 63 - signed_input), "num_bits can't be {}", num_bits)
    limits, levels = (input_min, input_max), p.constant(1, np.int64) << p.cast(num_bits, np.int64)
    return _round_trip(input, limits, levels, signed_input, range_given, narrow_range=narrow_range, axis=axis)


@round_trip_v1.gradient
@round_trip_v2.gradient
@round_trip_v3.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return grad


@raw_op(
    "QuantizeAndDequantizeV4Grad(gradients: T, input: T, input_min: T, input_max: T) -> "
    "input_backprop: T, input_min_backprop: T, input_max_backprop: T",
    T=FLOATS,
    shape=lambda gradients, *operands, axis: [x.shape for x in operands],
)
def round_trip_gradient(
    gradients: Value, input: Value, input_min: Value, input_max: Value, *, axis: int = -1
) -> tuple[Value, ...]:
    limits = input_min, input_max  # as in TensorFlow, these are not trained
    passed = _shares(gradients, input, *(channel_limits(input, limit, axis) for limit in limits))[0]
    return passed, *(p.full(limit.shape, 0, input.dtype) for limit in limits)


@round_trip_v4.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return tuple(round_trip_gradient(grad, *op.inputs, axis=op.attrs["axis"]))


@round_trip_gradient.gradient
def _(op: Applied, grad: Tensor, *_: Tensor) -> Tensor:
    return round_trip_gradient(grad, *op.inputs[1:], axis=op.attrs["axis"])[0]
