"""Elementwise tests, which give booleans."""

import math
from collections.abc import Callable

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import FLOATS, NUMBERS, QUANTIZED, REALS
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.primitives import Value

_COMPARABLE = NUMBERS | QUANTIZED | {dtypes.bool, dtypes.string}


def _clash(x: Value, y: Value) -> bool:
    """Whether the shapes fail to broadcast."""
    pairs = [(a, b) for a, b in zip(x.shape[::-1], y.shape[::-1]) if not (a == 1 or b == 1)]
    if any((a is sizes.UNKNOWN) != (b is sizes.UNKNOWN) for a, b in pairs):
        raise sizes.NotStatic  # the result may be a scalar; like TensorFlow, we take two unknown sizes to agree
    return any(a < b or a > b for a, b in pairs)  # unlike `!=`, these guard compiled code against equal sizes


def _equality(name: str, test: Callable[..., Value], on_clash: bool) -> None:
    @raw_op(f"{name}(x: T, y: T) -> z: bool", T=_COMPARABLE, differentiable=False, batching="broadcasting")
    def _(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
        return p.constant(on_clash, bool) if not incompatible_shape_error and _clash(x, y) else test(x, y)


_equality("Equal", p.equal, False)
_equality("NotEqual", p.not_equal, True)


@raw_op("ApproximateEqual(x: T, y: T) -> z: bool", T=FLOATS, differentiable=False, batching="leading axes")
def approximate_equal(x: Value, y: Value, *, tolerance: float = 1e-5) -> Value:
    return p.reshape(p.absolute(x - y) <= tolerance, sizes.merge(x.shape, y.shape))


@raw_op("Less(x: T, y: T) -> z: bool", T=REALS, differentiable=False, batching="broadcasting")
def less(x: Value, y: Value) -> Value:
    return x < y


@raw_op("LessEqual(x: T, y: T) -> z: bool", T=REALS, differentiable=False, batching="broadcasting")
def less_equal(x: Value, y: Value) -> Value:
    return x <= y


@raw_op("Greater(x: T, y: T) -> z: bool", T=REALS, differentiable=False, batching="broadcasting")
def greater(x: Value, y: Value) -> Value:
    return x > y


@raw_op("GreaterEqual(x: T, y: T) -> z: bool", T=REALS, differentiable=False, batching="broadcasting")
def greater_equal(x: Value, y: Value) -> Value:
    return x >= y


@raw_op("IsNan(x: T) -> y: bool", T=FLOATS, differentiable=False, batching="leading axes")
def is_nan(x: Value) -> Value:
    return p.not_equal(x, x)


@raw_op("IsInf(x: T) -> y: bool", T=FLOATS, differentiable=False, batching="leading axes")
def is_inf(x: Value) -> Value:
    return p.equal(p.absolute(x), math.inf)


@raw_op("IsFinite(x: T) -> y: bool", T=FLOATS, differentiable=False, batching="leading axes")
def is_finite(x: Value) -> Value:
    return p.absolute(x) < math.inf
