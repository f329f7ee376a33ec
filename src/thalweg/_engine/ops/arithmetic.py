"""Elementwise arithmetic on two or more operands.

Ops whose gradient would need a conjugate don't take complex numbers.
"""

import functools
from collections.abc import Callable
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import FLOATS, NUMBERS, REALS
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.variants import boxed, unboxed
from thalweg._engine.primitives import Value


def _summed_down(op: Applied, for_x: Callable[[], Tensor], for_y: Callable[[], Tensor]) -> Any:
    """The gradients of a broadcasting op, given each in the result's shape. Only those wanted are computed."""
    x, y = op.inputs
    return (
        for_x if y.ndim == 0 else lambda: unbroadcast(for_x(), x),
        for_y if x.ndim == 0 else lambda: unbroadcast(for_y(), y),
    )


@raw_op("AddV2(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def add(x: Value, y: Value) -> Value:
    return x + y


add_or_join = raw_op("Add(x: T, y: T) -> z: T", T=NUMBERS | {dtypes.string}, batching="broadcasting")(add.meaning)


@add.gradient
@add_or_join.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return _summed_down(op, lambda: grad, lambda: grad)


@raw_op("Sub(x: T, y: T) -> z: T", T=NUMBERS, batching="broadcasting")
def subtract(x: Value, y: Value) -> Value:
    return x - y


@subtract.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return _summed_down(op, lambda: grad, lambda: -grad)


@raw_op("Mul(x: T, y: T) -> z: T", T=REALS, batching="broadcasting")
def multiply(x: Value, y: Value) -> Value:
    return x * y


@multiply.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    return _summed_down(op, lambda: grad * y, lambda: grad * x)


@raw_op("MulNoNan(x: T, y: T) -> z: T", T=FLOATS, batching="broadcasting")
def multiply_no_nan(x: Value, y: Value) -> Value:
    return p.select(p.equal(y, 0), 0, x * y)


@multiply_no_nan.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    return _summed_down(op, lambda: multiply_no_nan(grad, y), lambda: multiply_no_nan(x, grad))


@raw_op("RealDiv(x: T, y: T) -> z: T", T=FLOATS, batching="broadcasting")
def divide(x: Value, y: Value) -> Value:
    return x / y


@raw_op("DivNoNan(x: T, y: T) -> z: T", T=FLOATS, batching="broadcasting")
def divide_no_nan(x: Value, y: Value) -> Value:
    return p.select(p.equal(y, 0), 0, x / y)


@divide.gradient
@divide_no_nan.gradient
def _(op: Applied, grad: Tensor) -> Any:
    y, over = op.inputs[1], op.bound.op
    return _summed_down(op, lambda: over(grad, y), lambda: grad * over(-op.output, y))


@raw_op("Xlogy(x: T, y: T) -> z: T", T=FLOATS, batching="broadcasting")
def xlogy(x: Value, y: Value) -> Value:
    return p.select(p.equal(x, 0), 0, x * p.log(y))


@xlogy.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    return _summed_down(op, lambda: grad * raw.Log(y), lambda: multiply_no_nan(grad / y, x))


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


@floor_mod.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    return _summed_down(op, lambda: grad, lambda: grad * -(x // y))


@raw_op("Pow(x: T, y: T) -> z: T", T=REALS, batching="broadcasting")
def power(x: Value, y: Value) -> Value:
    if y.ndim == 0 and p.is_constant(y) and (exponent := p.to_array(y).item()) in (1, 2, 3):
        return p.cast(functools.reduce(p.multiply, [p.widened(x)] * int(exponent)), x.dtype)  # far cheaper
    if y.dtype.kind == "i":
        p.check(y >= 0, "an integer can't be raised to a negative power")
        y = p.maximum(y, 0)  # constants are folded before the check runs
    return p.power(x, y)


@power.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs

    def for_base() -> Tensor:
        lowered, known = y - 1, static_value(y)
        if known is None or not known.all():  # x ** 0 is flat at 0 too, where the formula gives 0 * inf
            lowered = raw.SelectV2(raw.Equal(x, 0) & raw.Equal(y, 0), y, lowered)
        return grad * y * x**lowered

    return _summed_down(op, for_base, lambda: grad * op.output * raw.Log(raw.SelectV2(x > 0, x, 1)))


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
    return _summed_down(op, lambda: raw.SelectV2(x_wins, grad, 0), lambda: raw.SelectV2(x_wins, 0, grad))


@raw_op("SquaredDifference(x: T, y: T) -> z: T", T=REALS, batching="broadcasting")
def squared_difference(x: Value, y: Value) -> Value:
    difference = x - y
    return difference * difference


@squared_difference.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    slope = grad * 2 * (x - y)
    return _summed_down(op, lambda: slope, lambda: -slope)


def _summed_shape(inputs: list[Tensor]) -> Any:
    return functools.reduce(lambda shape, x: shape.merge_with(x.shape), inputs, inputs[0].shape)


@raw_op("AddN(inputs: N * T) -> sum: T", T=NUMBERS | {dtypes.variant}, shape=_summed_shape, batching="leading axes")
def add_n(inputs: list[Value]) -> Value:
    if inputs[0].dtype == object:
        return boxed(functools.reduce(lambda x, y: x.plus(y), map(unboxed, inputs)))
    shape = functools.reduce(sizes.merge, (x.shape for x in inputs))
    return p.reshape(sum(inputs[1:], inputs[0]), shape)


@add_n.gradient
@Selective
def _(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    return grads * len(op.inputs)
