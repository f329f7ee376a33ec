"""Logic on booleans, and on the bits of integers."""

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INTEGERS
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.primitives import Value


@raw_op("LogicalAnd(x: bool, y: bool) -> z: bool", differentiable=False, batching="broadcasting")
def logical_and(x: Value, y: Value) -> Value:
    return x & y


@raw_op("LogicalOr(x: bool, y: bool) -> z: bool", differentiable=False, batching="broadcasting")
def logical_or(x: Value, y: Value) -> Value:
    return x | y


@raw_op("LogicalNot(x: bool) -> y: bool", differentiable=False, batching="leading axes")
def logical_not(x: Value) -> Value:
    return ~x


@raw_op("BitwiseAnd(x: T, y: T) -> z: T", T=INTEGERS, differentiable=False, batching="broadcasting")
def bitwise_and(x: Value, y: Value) -> Value:
    return x & y


@raw_op("BitwiseOr(x: T, y: T) -> z: T", T=INTEGERS, differentiable=False, batching="broadcasting")
def bitwise_or(x: Value, y: Value) -> Value:
    return x | y


@raw_op("BitwiseXor(x: T, y: T) -> z: T", T=INTEGERS, differentiable=False, batching="broadcasting")
def bitwise_xor(x: Value, y: Value) -> Value:
    return x ^ y


@raw_op("Invert(x: T) -> y: T", T=INTEGERS, differentiable=False, batching="leading axes")
def invert(x: Value) -> Value:
    return ~x


def _distance(y: Value) -> Value:
    """TensorFlow clamps a shift to less than the width."""
    return p.minimum(p.maximum(y, 0), 8 * y.dtype.itemsize - 1)


@raw_op("LeftShift(x: T, y: T) -> z: T", T=INTEGERS, differentiable=False, batching="broadcasting")
def left_shift(x: Value, y: Value) -> Value:
    return x << _distance(y)


@raw_op("RightShift(x: T, y: T) -> z: T", T=INTEGERS, differentiable=False, batching="broadcasting")
def right_shift(x: Value, y: Value) -> Value:
    return x >> _distance(y)


@raw_op("PopulationCount(x: T) -> y: uint8", T=INTEGERS, differentiable=False, batching="leading axes")
def population_count(x: Value) -> Value:
    return p.count_ones(p.bitcast(x, f"u{x.dtype.itemsize}"))
