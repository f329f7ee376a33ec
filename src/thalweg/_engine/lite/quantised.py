"""Ops on quantised tensors.

One rule serves most: turn the operands into real numbers, apply the float rule, and round the results. The compiler
fuses all three. Convolutions and dense layers multiply the stored integers instead.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.formats.tflite import Tensor
from thalweg._engine.lite import layers, rules
from thalweg._engine.lite.rules import Op, is_quantised, quantised

# Adding this to a smaller float32 rounds it, and leaves the integer in the low bits. Larger ones keep their order.
_ROUNDER = np.float32(3 << 22)
_ROUNDER_BITS = int(_ROUNDER.view(np.int32))
_ACTIVATION = "fused_activation_function"


def _parameters(tensor: Tensor, rank: int) -> tuple[Array, Array]:
    """The scale and the zero point, shaped to broadcast against the tensor's value. Equal ones become a scalar."""
    if tensor.quantization is None:
        raise BadOperand(f"the tensor {tensor.name!r} has no scale")
    scale, zero_point, axis = tensor.quantization
    limits = np.iinfo(tensor.dtype)
    if not np.all(np.isfinite(scale) & (scale >= 0) & (zero_point >= limits.min) & (zero_point <= limits.max)):
        raise BadOperand(f"the tensor {tensor.name!r} has a scale or a zero point that is out of range")
    shape = (-1, *[1] * (rank - 1 - axis))
    scale, zero_point = (np.asarray(x[0]) if np.all(x == x[0]) else x.reshape(shape) for x in (scale, zero_point))
    return scale, zero_point


def _centred(x: p.Value, zero_point: Array) -> p.Value:
    x = p.cast(x, np.float32)
    return x - zero_point.astype(np.float32) if zero_point.any() else x


def _real(tensor: Tensor, x: p.Value) -> p.Value:
    """The float32 numbers that a value stands for, if its tensor is quantised."""
    if not is_quantised(tensor):
        return x
    scale, zero_point = _parameters(tensor, x.ndim)
    return _centred(x, zero_point) * scale


def _stored(tensor: Tensor, x: p.Value, unit: Any = 1.0, activation: str = "NONE") -> p.Value:
    """The tensor's value for the real numbers `x * unit`, after an activation."""
    if not is_quantised(tensor):
        return rules.activate(x if np.all(unit == 1) else x * np.float32(unit), activation)
    if activation != "NONE" and activation not in rules.BOUNDS:
        raise Unsupported(f"the activation {activation} is not supported on quantised values")
    scale, zero_point = _parameters(tensor, x.ndim)
    if not scale.all():
        raise BadOperand(f"the tensor {tensor.name!r} has a scale of zero")
    limits = np.iinfo(tensor.dtype)
    low, high = (
        limit if bound is None else np.clip(np.rint(bound / scale.astype(float)) + zero_point, limits.min, limits.max)
        for bound, limit in zip(rules.BOUNDS.get(activation, (None, None)), (limits.min, limits.max))
    )
    steps = x * np.asarray(unit / scale.astype(float), np.float32)
    if tensor.dtype.itemsize > 2:
        return _clipped(p.rint(p.cast(steps, np.float64)) + zero_point.astype(float), low, high, tensor.dtype)
    bits = p.bitcast(steps + (_ROUNDER + zero_point.astype(np.float32)), np.int32)
    return _clipped(bits, low + _ROUNDER_BITS, high + _ROUNDER_BITS, tensor.dtype)


def _clipped(x: p.Value, low: Any, high: Any, dtype: Any) -> p.Value:
    return p.cast(p.minimum(p.maximum(x, p.constant(low, x.dtype)), p.constant(high, x.dtype)), dtype)


def _retyped(tensor: Tensor, type: str = "FLOAT32") -> Tensor:
    return Tensor(tensor.name, type, tensor.shape) if is_quantised(tensor) else tensor


@dataclasses.dataclass(eq=False)
class _RealOp(Op):
    """How a quantised operator looks to its float rule."""

    original: Op

    def update(self, position: int, value: p.Value) -> None:
        self.original.update(position, _stored(self.original.inputs[position], value))


@quantised(rules.OTHERS, "EMBEDDING_LOOKUP")
def through_reals(op: Op, *inputs: p.Value) -> list[p.Value]:
    tensors: Any = {"inputs": list(map(_retyped, op.inputs)), "outputs": list(map(_retyped, op.outputs))}
    results = rules.PLAIN[op.code](_RealOp(**vars(op) | tensors, original=op), *map(_real, op.inputs, inputs))
    return list(map(_stored, op.outputs, results if isinstance(results, list) else [results]))


@quantised("QUANTIZE", "DEQUANTIZE")
def convert(op: Op, x: p.Value) -> p.Value:
    return _stored(op.outputs[0], p.cast(_real(op.inputs[0], x), np.float32))


@quantised("CAST")
def cast(op: Op, x: p.Value) -> p.Value:
    return rules.PLAIN[op.code](op, x)


@quantised("CONCATENATION", "MAX_POOL_2D", "PAD", "PADV2", "REDUCE_MAX", "REDUCE_MIN")
def choose(op: Op, *inputs: p.Value) -> Any:
    """These only choose among their operands' elements, so with one scale throughout they need no arithmetic."""
    first, *others = (_parameters(x, len(x.shape)) for x in (*op.inputs, *op.outputs) if is_quantised(x))
    alike = all(x.ndim == y.ndim == 0 and x == y for other in others for x, y in zip(first, other))
    if not alike or inputs[0].dtype != op.outputs[0].dtype or op.options.get(_ACTIVATION, "NONE") != "NONE":
        return through_reals(op, *inputs)
    if op.code == "PAD":
        return rules.PLAIN["PADV2"](op, *inputs, p.constant(first[1], inputs[0].dtype))
    return rules.PLAIN[op.code](op, *inputs)


def _bare(op: Op, *inputs: p.Value, **options: Any) -> p.Value:
    """The op's plain rule, without its activation."""
    return rules.PLAIN[op.code](dataclasses.replace(op, options=op.options | options | {_ACTIVATION: "NONE"}), *inputs)


@quantised("AVERAGE_POOL_2D")
def average_pool(op: Op, x: p.Value) -> p.Value:
    """Means of a few integers are often ties, which LiteRT rounds away from zero."""
    scale, zero_point = _parameters(op.inputs[0], x.ndim)
    means = p.rint(_bare(op, p.cast(x, np.float32)) * np.float32(1 + 2**-22))
    return _stored(op.outputs[0], _centred(means, zero_point), scale, op.options[_ACTIVATION])


def _padded(op: Op, x: p.Value, weights: p.Value, fill: int) -> p.Value:
    """A convolution's input with its padding, or a dense layer's as it is."""
    if op.code == "FULLY_CONNECTED":
        return x
    slides = layers.slides(op, x, weights.shape[1:3])
    widths = [(s.before, max((s.count - 1) * s.stride + s.span - s.before - s.size, 0)) for s in slides]
    return p.pad(x, [(0, 0), *widths, (0, 0)], fill)


def _totals(weights: p.Value) -> p.Value:
    """What each output's sum gains when all the inputs rise by one."""
    return p.reduce_sum(weights, range(1, weights.ndim))


def _dynamic_sums(op: Op, x: p.Value, weights: p.Value) -> p.Value:
    """Sums for a float input, which is rounded to int8 with a range for each image or row."""
    if op.code == "FULLY_CONNECTED" and not op.options["keep_num_dims"]:
        x = p.reshape(x, (x.size // weights.shape[-1], weights.shape[-1]))
    x, axes = _padded(op, x, weights, 0), (-1,) if op.code == "FULLY_CONNECTED" else (1, 2, 3)
    zero, tiny = np.float32(0), np.finfo(np.float32).tiny
    if op.options.get("asymmetric_quantize_inputs", True):
        low, high = p.minimum(p.reduce_min(x, axes, True), zero), p.maximum(p.reduce_max(x, axes, True), zero)
        scale = p.maximum((high - low) / np.float32(255), tiny)
        zero_point = p.rint(np.float32(-128) - low / scale)
    else:
        scale, zero_point = p.maximum(p.reduce_max(p.absolute(x), axes, True) / np.float32(127), tiny), zero
    rounded = _clipped(p.rint(x * (np.float32(1) / scale)) + zero_point, -128, 127, np.int8)
    sums = _bare(op, p.cast(rounded, np.int32), weights, padding="VALID")
    return (p.cast(sums, np.float32) - zero_point * p.cast(_totals(weights), np.float32)) * scale


@quantised("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
def layer(op: Op, x: p.Value, weights: p.Value, bias: p.Value | None = None) -> Any:
    source, filters = op.inputs[:2]
    if not is_quantised(filters):
        return through_reals(op, x, weights, bias)
    is_depthwise, activation = op.code == "DEPTHWISE_CONV_2D", op.options[_ACTIVATION]
    weight_scale, weight_zero = _parameters(filters, weights.ndim)
    if weight_scale.ndim not in (0, 1 if is_depthwise else weights.ndim):
        raise BadOperand(f"the weights' scales are along axis {filters.quantization.axis}, not that of the outputs")
    unit = weight_scale.reshape(-1).astype(float)
    by_integers = weights.dtype == np.int8 and not weight_zero.any() and not is_depthwise
    if not is_quantised(source):
        if not by_integers or x.dtype != np.float32:
            return through_reals(op, x, weights, bias)
        y = _dynamic_sums(op, x, p.cast(weights, np.int32)) * unit.astype(np.float32)
        return _stored(op.outputs[0], y if bias is None else y + _real(op.inputs[2], bias), activation=activation)
    scale, zero_point = _parameters(source, x.ndim)
    if scale.ndim or zero_point.ndim or (bias is not None and bias.dtype.kind != "i"):
        return through_reals(op, x, weights, bias)
    if by_integers and x.dtype == np.int8:
        weights = p.cast(weights, np.int32)
        sums = _bare(op, _padded(op, p.cast(x, np.int32), weights, int(zero_point)), weights, padding="VALID")
        offset = _totals(weights) * np.int32(-zero_point)
        sums = p.cast(sums + (offset if bias is None else offset + p.cast(bias, np.int32)), np.float32)
    else:  # a depthwise sum is short enough to be exact in float32, which multiplies sooner than int32
        sums = _bare(op, _centred(x, zero_point), _centred(weights, weight_zero))
        sums = sums if bias is None else sums + p.cast(bias, np.float32)
    return _stored(op.outputs[0], sums, unit * scale, activation)
