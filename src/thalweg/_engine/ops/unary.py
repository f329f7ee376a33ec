"""Elementwise functions of one operand, and the ops that hold their derivatives."""

import math
from collections.abc import Callable, Collection
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import COMPLEX, FLOATS, INEXACT, NUMBERS, REALS, DType
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.primitives import Value
from thalweg._engine.routines.complex_loops import directions

_SIGNED = frozenset(dtype for dtype in REALS if not dtype.is_unsigned)
_ERF_SLOPE = 2 / math.sqrt(math.pi)


def define(
    name: str,
    meaning: Callable[[Value], Value],
    gradient: Callable[[Tensor, Tensor, Tensor], Tensor] | None,
    allowed: Collection[DType] = FLOATS,
) -> None:
    """Defines `y = name(x)`. `gradient(grad, x, y)` gets the conjugate of `x`. It is None for a step function."""
    op = raw_op(f"{name}(x: T) -> y: T", T=allowed, differentiable=gradient is not None, batching="leading axes")(
        lambda x: meaning(x)
    )
    if gradient:
        op.gradient(lambda applied, grad: gradient(grad, conjugated(applied.inputs[0]), applied.output))


def _sign(x: Value) -> Value:
    if x.dtype.kind == "c":
        return p.host_value(directions, [x], x.dtype, x.shape)
    return p.select(x > 0, 1, p.select(x < 0, -1, x))


def _rsqrt(x: Value) -> Value:
    return p.cast(1 / p.sqrt(p.widened(x)), x.dtype)


def _sigmoid(x: Value) -> Value:
    # Nothing cancels, and the exponential only overflows where the result is subnormal.
    return p.cast(1 / (1 + p.exp(-p.widened(x))), x.dtype)


def _root_of_one_less_square(x: Tensor) -> Tensor:
    return raw.Sqrt((1 - x) * (1 + x))


define("Neg", p.negative, lambda grad, x, y: -grad, _SIGNED | COMPLEX)
define("Abs", p.absolute, lambda grad, x, y: grad * raw.Sign(x), _SIGNED)
define("Sign", _sign, lambda grad, x, y: raw.ZerosLike(x), _SIGNED | COMPLEX)
define("Square", lambda x: x * x, lambda grad, x, y: grad * (x + x), NUMBERS)
define("Sqrt", p.sqrt, lambda grad, x, y: raw.SqrtGrad(y, grad), INEXACT)
define("Rsqrt", _rsqrt, lambda grad, x, y: raw.RsqrtGrad(y, grad), INEXACT)
define("Reciprocal", lambda x: 1 / x, lambda grad, x, y: raw.ReciprocalGrad(y, grad), INEXACT)
define("Inv", lambda x: 1 / x, lambda grad, x, y: raw.ReciprocalGrad(y, grad), INEXACT)
define("Exp", p.exp, lambda grad, x, y: grad * conjugated(y), INEXACT)
define("Expm1", p.expm1, lambda grad, x, y: grad * raw.Exp(x), INEXACT)
define("Log", p.log, lambda grad, x, y: grad / x, INEXACT)
define("Log1p", p.log1p, lambda grad, x, y: grad / (x + 1), INEXACT)
define("Sigmoid", _sigmoid, lambda grad, x, y: raw.SigmoidGrad(y, grad), INEXACT)
define("Erf", p.erf, lambda grad, x, y: grad * _ERF_SLOPE * raw.Exp(-raw.Square(x)))
define("Erfc", p.erfc, lambda grad, x, y: grad * -_ERF_SLOPE * raw.Exp(-raw.Square(x)))

define("Sin", p.sin, lambda grad, x, y: grad * raw.Cos(x), INEXACT)
define("Cos", p.cos, lambda grad, x, y: -grad * raw.Sin(x), INEXACT)
define("Tan", p.tan, lambda grad, x, y: grad * (1 + raw.Square(conjugated(y))), INEXACT)
define("Asin", p.asin, lambda grad, x, y: raw.Xdivy(grad, _root_of_one_less_square(x)), INEXACT)
define("Acos", p.acos, lambda grad, x, y: raw.Xdivy(-grad, _root_of_one_less_square(x)), INEXACT)
define("Atan", p.atan, lambda grad, x, y: grad / (1 + raw.Square(x)), INEXACT)
define("Sinh", p.sinh, lambda grad, x, y: grad * raw.Cosh(x), INEXACT)
define("Cosh", p.cosh, lambda grad, x, y: grad * raw.Sinh(x), INEXACT)
define("Tanh", p.tanh, lambda grad, x, y: raw.TanhGrad(y, grad), INEXACT)
define("Asinh", p.asinh, lambda grad, x, y: grad / raw.Cosh(conjugated(y)), INEXACT)
define("Acosh", p.acosh, lambda grad, x, y: raw.Xdivy(grad, raw.Sinh(conjugated(y))), INEXACT)
define("Atanh", p.atanh, lambda grad, x, y: raw.Xdivy(grad, (1 - x) * (1 + x)), INEXACT)

define("Floor", p.floor, None)
define("Ceil", p.ceil, None)
define("Rint", p.rint, None)
define("Round", lambda x: p.rint(x) if p.is_float(x) else x, None, _SIGNED)


def _derivative(
    name: str, meaning: Callable[[Value, Value], Value], for_y: Callable[[Tensor, Tensor, Tensor], Tensor]
) -> None:
    """Defines the op that carries `dy` back through a function, given its result `y`.

    It is linear in `dy`, so its own gradient needs only `for_y(grad, y, dy)`. Both functions get the conjugate of
    `y`, and `for_y` also that of `grad`.
    """

    @raw_op(f"{name}(y: T, dy: T) -> z: T", T=INEXACT, batching="leading axes")
    def op(y: Value, dy: Value) -> Value:
        if y.shape != dy.shape:
            sizes.merge(y.shape, dy.shape)
        return meaning(p.conj(y), dy)

    @op.gradient
    def _(applied: Applied, grad: Tensor) -> Any:
        y, dy = conjugated(applied.inputs[0]), applied.inputs[1]
        return lambda: for_y(conjugated(grad), y, dy), lambda: op(y, grad)


def _unless_unused(dy: Value, dx: Value) -> Value:
    """A gradient of zero stays zero, even at a pole."""
    return p.select(p.equal(dy, 0), 0, dx)


_derivative(
    "SqrtGrad",
    lambda y, dy: _unless_unused(dy, 0.5 * dy / y),
    lambda grad, y, dy: raw.MulNoNan(raw.Xdivy(grad, y), raw.Xdivy(dy, y) * -0.5),
)
_derivative(
    "RsqrtGrad",
    lambda y, dy: _unless_unused(dy, -0.5 * dy * y * y * y),
    lambda grad, y, dy: grad * -1.5 * dy * y * y,
)
for _name in ("ReciprocalGrad", "InvGrad"):
    _derivative(_name, lambda y, dy: _unless_unused(dy, -dy * y * y), lambda grad, y, dy: grad * -2 * dy * y)
_derivative("TanhGrad", lambda y, dy: dy * (1 - y * y), lambda grad, y, dy: grad * -2 * dy * y)
_derivative("SigmoidGrad", lambda y, dy: dy * y * (1 - y), lambda grad, y, dy: grad * dy * (1 - 2 * y))
