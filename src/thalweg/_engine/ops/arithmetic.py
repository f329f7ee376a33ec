"""Elementwise arithmetic on two or more operands."""

import functools
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import FLOATS, INDICES, INEXACT, NUMBERS, REALS
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.bound_op import to_sizes
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.broadcasting import summed_down, unbroadcast
from thalweg._engine.ops.complex_numbers import conjugated, real_part
from thalweg._engine.ops.rules import like_input
from thalweg._engine.ops.variants import boxed, unboxed
from thalweg._engine.primitives import Value
from thalweg._engine.routines.complex_loops import clipped


@raw_op("AddV2(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def add(x: Value, y: Value) -> Value:
    return x + y


add_or_join = raw_op("Add(x: T, y: T) -> z: T", T=NUMBERS | {dtypes.string}, batching="broadcasting")(add.meaning)


@add.gradient
@add_or_join.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return summed_down(op, lambda: grad, lambda: grad)


@raw_op("Sub(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def subtract(x: Value, y: Value) -> Value:
    return x - y


@subtract.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return summed_down(op, lambda: grad, lambda: -grad)


@raw_op("Mul(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def multiply(x: Value, y: Value) -> Value:
    return x * y


@multiply.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    return summed_down(op, lambda: grad * conjugated(y), lambda: grad * conjugated(x))


@raw_op("MulNoNan(x: T, y: T) -> z: T", T=INEXACT, batching="broadcasting")
def multiply_no_nan(x: Value, y: Value) -> Value:
    return p.select(p.equal(y, 0), 0, x * y)


@multiply_no_nan.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = map(conjugated, op.inputs)
    return summed_down(op, lambda: multiply_no_nan(grad, y), lambda: multiply_no_nan(x, grad))


@raw_op("RealDiv(x: T, y: T) -> z: T", T=INEXACT, batching="broadcasting")
def divide(x: Value, y: Value) -> Value:
    return x / y


@raw_op("DivNoNan(x: T, y: T) -> z: T", T=INEXACT, batching="broadcasting")
def divide_no_nan(x: Value, y: Value) -> Value:
    return p.select(p.equal(y, 0), 0, x / y)


@raw_op("Div(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def divide_as_c_does(x: Value, y: Value) -> Value:
    return truncate_divide.meaning(x, y) if x.dtype.kind in "iu" else x / y


@divide.gradient
@divide_as_c_does.gradient
@divide_no_nan.gradient
def _(op: Applied, grad: Tensor) -> Any:
    y, over = conjugated(op.inputs[1]), op.bound.op
    return summed_down(op, lambda: over(grad, y), lambda: grad * over(-conjugated(op.output), y))


@raw_op("Xlogy(x: T, y: T) -> z: T", T=INEXACT, batching="broadcasting")
def xlogy(x: Value, y: Value) -> Value:
    return p.select(p.equal(x, 0), 0, x * p.log(y))


@xlogy.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = map(conjugated, op.inputs)
    return summed_down(op, lambda: grad * raw.Log(y), lambda: multiply_no_nan(grad / y, x))


@raw_op("Xlog1py(x: T, y: T) -> z: T", T=INEXACT, batching="broadcasting")
def xlog1py(x: Value, y: Value) -> Value:
    return p.select(p.equal(x, 0), 0, x * p.log1p(y))


@xlog1py.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = map(conjugated, op.inputs)
    return summed_down(op, lambda: grad * raw.Log1p(y), lambda: grad * xdivy(x, y + 1))


@raw_op("Xdivy(x: T, y: T) -> z: T", T=INEXACT, batching="broadcasting")
def xdivy(x: Value, y: Value) -> Value:
    return p.select(p.equal(x, 0), 0, x / y)


@xdivy.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = map(conjugated, op.inputs)

    def for_x() -> Tensor:  # at 0 / 0 there is no slope to give
        return raw.SelectV2(raw.Equal(x, 0) & raw.Equal(y, 0), 0, grad / y)

    return summed_down(op, for_x, lambda: grad * xdivy(-conjugated(op.output), y))


@raw_op("Atan2(y: T, x: T) -> z: T", T=FLOATS, batching="broadcasting")
def atan2(y: Value, x: Value) -> Value:
    return p.atan2(y, x)


@atan2.gradient
def _(op: Applied, grad: Tensor) -> Any:
    y, x = op.inputs
    scale = divide_no_nan(grad, x * x + y * y)
    return summed_down(op, lambda: scale * x, lambda: scale * -y)


@raw_op("NextAfter(x1: T, x2: T) -> output: T", T={dtypes.float32, dtypes.float64}, batching="broadcasting")
def next_after(x1: Value, x2: Value) -> Value:
    # All on the bits, since native code takes subnormal numbers for zero.
    signed = f"i{x1.dtype.itemsize}"
    sign = -(2 ** (8 * x1.dtype.itemsize - 1))
    start, goal = (p.select(bits < 0, sign - bits, bits) for bits in (p.bitcast(x, signed) for x in (x1, x2)))
    moved = p.absolute(p.select(start < goal, start + 1, start - 1))
    negative = p.select(p.equal(start, 0), goal, start) < 0
    result = p.select(p.equal(start, goal), x2, p.bitcast(p.select(negative, moved | sign, moved), x1.dtype))
    return p.select(p.equal(x1, x1) & p.equal(x2, x2), result, x1 + x2)


@next_after.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return summed_down(op, lambda: grad, lambda: raw.ZerosLike(grad))


def _divisor(y: Value) -> Value:
    if not p.is_float(y):
        p.check(p.not_equal(y, 0), "integer division by zero")
    return y


@raw_op("FloorDiv(x: T, y: T) -> z: T", T=REALS, differentiable=False, batching="broadcasting")
def floor_divide(x: Value, y: Value) -> Value:
    # Floats follow TensorFlow, not Python: the quotient is rounded first, so 1 // 0.1 is 10.
    return p.floor(x / y) if p.is_float(x) else x // _divisor(y)


@raw_op("FloorMod(x: T, y: T) -> z: T", T=REALS, batching="broadcasting")
def floor_mod(x: Value, y: Value) -> Value:
    return x % _divisor(y)


@raw_op("TruncateDiv(x: T, y: T) -> z: T", T=REALS, differentiable=False, batching="broadcasting")
def truncate_divide(x: Value, y: Value) -> Value:
    if p.is_float(x):
        return p.select((quotient := x / y) < 0, p.ceil(quotient), p.floor(quotient))
    return x // _divisor(y) + p.cast(p.not_equal(x % y, 0) & ((x ^ y) < 0), x.dtype)


@raw_op("TruncateMod(x: T, y: T) -> z: T", T=FLOATS | INDICES, batching="broadcasting")
def truncate_mod(x: Value, y: Value) -> Value:
    return p.truncate_mod(x, _divisor(y))


mod = raw_op("Mod(x: T, y: T) -> z: T", T=FLOATS | INDICES, batching="broadcasting")(truncate_mod.meaning)


@floor_mod.gradient
@truncate_mod.gradient
@mod.gradient
def _(op: Applied, grad: Tensor) -> Any:
    quotient = floor_divide if op.type == "FloorMod" else truncate_divide
    return summed_down(op, lambda: grad, lambda: grad * -quotient(*op.inputs))


@raw_op("Pow(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def power(x: Value, y: Value) -> Value:
    if y.ndim == 0 and p.is_constant(y) and (exponent := p.to_array(y).item()) in (1, 2, 3):
        return p.cast(functools.reduce(p.multiply, [p.widened(x)] * int(exponent.real)), x.dtype)  # far cheaper
    if y.dtype.kind == "i":
        p.check(y >= 0, "an integer can't be raised to a negative power")
        y = p.maximum(y, 0)  # constants are folded before the check runs
    return p.power(x, y)


@power.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = map(conjugated, op.inputs)

    def for_base() -> Tensor:
        lowered, known = y - 1, static_value(y)
        if known is None or not known.all():  # x ** 0 is flat at 0 too, where the formula gives 0 * inf
            lowered = raw.SelectV2(raw.Equal(x, 0) & raw.Equal(y, 0), y, lowered)
        return grad * y * x**lowered

    def for_exponent() -> Tensor:
        has_log = raw.NotEqual(x, 0) if x.dtype.is_complex else x > 0
        return grad * conjugated(op.output) * raw.Log(raw.SelectV2(has_log, x, 1))

    return summed_down(op, for_base, for_exponent)


@raw_op("Maximum(x: T, y: T) -> z: T", T=REALS, batching="broadcasting")
def maximum(x: Value, y: Value) -> Value:
    return p.maximum(x, y)


@raw_op("Minimum(x: T, y: T) -> z: T", T=REALS, batching="broadcasting")
def minimum(x: Value, y: Value) -> Value:
    return p.minimum(x, y)


@maximum.gradient
@minimum.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    x_wins = x >= y if op.type == "Maximum" else x <= y
    return summed_down(op, lambda: raw.SelectV2(x_wins, grad, 0), lambda: raw.SelectV2(x_wins, 0, grad))


@raw_op(
    "ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> output: T",
    T=NUMBERS,
    shape=like_input(0),
)
def clip_by_value(t: Value, clip_value_min: Value, clip_value_max: Value) -> Value:
    for limit in (clip_value_min, clip_value_max):
        if limit.ndim:
            sizes.merge(t.shape, limit.shape, "the shapes of the tensor and of a limit that is not a scalar")
    if t.dtype.kind != "c":
        return p.maximum(p.minimum(t, clip_value_max), clip_value_min)
    operands = [t, clip_value_min, clip_value_max]
    if clip_value_min.ndim or clip_value_max.ndim:
        return p.make_complex(*(clip_by_value.meaning(*map(part, operands)) for part in (p.real, p.imag)))
    return p.host_value(clipped, operands, t.dtype, t.shape)


@clip_by_value.gradient
def _(op: Applied, grad: Tensor) -> Any:
    if not grad.dtype.is_complex:
        return _clip_gradients(grad, *op.inputs)
    sides = (
        _clip_gradients(*(part(x, Tout=grad.dtype.real_dtype) for x in (grad, *op.inputs)))
        for part in (raw.Real, raw.Imag)
    )
    return [raw.Complex(real(), imag(), Tout=grad.dtype) for real, imag in zip(*sides)]


def _clip_gradients(grad: Tensor, t: Tensor, low: Tensor, high: Tensor) -> Any:
    below, above = minimum(t, high) < low, t > high
    return (
        lambda: raw.SelectV2(below | above, 0, grad),
        lambda: unbroadcast(raw.SelectV2(below, grad, 0), low),
        lambda: unbroadcast(raw.SelectV2(above & ~below, grad, 0), high),
    )


@raw_op("SquaredDifference(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def squared_difference(x: Value, y: Value) -> Value:
    difference = x - y
    return p.conj(difference) * difference


@squared_difference.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    if grad.dtype.is_complex:  # the result's imaginary part is always zero
        grad = raw.Cast(real_part(grad), DstT=grad.dtype)
    slope = grad * 2 * (x - y)
    return summed_down(op, lambda: slope, lambda: -slope)


def _summed_shape(inputs: list[Tensor]) -> Any:
    return functools.reduce(lambda shape, x: shape.merge_with(x.shape), inputs, inputs[0].shape)


@raw_op("AddN(inputs: N * T) -> sum: T", T=NUMBERS | {dtypes.variant}, shape=_summed_shape, batching="leading axes")
def add_n(inputs: list[Value]) -> Value:
    if inputs[0].dtype == object:
        return boxed(functools.reduce(lambda x, y: x.plus(y), map(unboxed, inputs)))
    shape = functools.reduce(sizes.merge, (x.shape for x in inputs))
    return p.reshape(sum(inputs[1:], inputs[0]), shape)


@raw_op(
    "AccumulateNV2(inputs: N * T) -> sum: T",
    T=NUMBERS,
    shape=lambda inputs, shape: _summed_shape(inputs).merge_with(shape),
)
def accumulate_n(inputs: list[Value], *, shape: TensorShape) -> Value:
    total = add_n.meaning(inputs)
    declared = to_sizes(shape)
    return total if declared is None else p.reshape(total, sizes.merge(total.shape, declared))


@add_n.gradient
@accumulate_n.gradient
@Selective
def _(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    return grads * len(op.inputs)
