"""Elementwise functions of one operand, and the ops that hold their derivatives."""

import math
from collections.abc import Callable, Collection
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import COMPLEX, FLOATS, REALS, DType
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.primitives import Value

_SIGNED = frozenset(dtype for dtype in REALS if not dtype.is_unsigned)
_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _define(
    name: str,
    meaning: Callable[[Value], Value],
    gradient: Callable[[Tensor, Tensor, Tensor], Tensor] | None,
    allowed: Collection[DType] = FLOATS,
) -> None:
    """Defines `y = name(x)`. `gradient(grad, x, y)` is None for a step function."""
    op = raw_op(f"{name}(x: T) -> y: T", T=allowed, differentiable=gradient is not None, batching="leading axes")(
        lambda x: meaning(x)
    )
    if gradient:
        op.gradient(lambda applied, grad: gradient(grad, applied.inputs[0], applied.output))


def _sign(x: Value) -> Value:
    return p.select(x > 0, 1, p.select(x < 0, -1, x))


def _rsqrt(x: Value) -> Value:
    return p.cast(1 / p.sqrt(p.widened(x)), x.dtype)


def _sigmoid(x: Value) -> Value:
    # Nothing cancels, and the exponential only overflows where the result is subnormal.
    return p.cast(1 / (1 + p.exp(-p.widened(x))), x.dtype)


_define("Neg", p.negative, lambda grad, x, y: -grad, _SIGNED | COMPLEX)
_define("Abs", p.absolute, lambda grad, x, y: grad * raw.Sign(x), _SIGNED)
_define("Sign", _sign, lambda grad, x, y: raw.ZerosLike(x), _SIGNED)
_define("Square", lambda x: x * x, lambda grad, x, y: grad * (x + x), REALS)
_define("Sqrt", p.sqrt, lambda grad, x, y: raw.SqrtGrad(y, grad))
_define("Rsqrt", _rsqrt, lambda grad, x, y: raw.RsqrtGrad(y, grad))
_define("Reciprocal", lambda x: 1 / x, lambda grad, x, y: raw.ReciprocalGrad(y, grad))
_define("Exp", p.exp, lambda grad, x, y: grad * y)
_define("Expm1", p.expm1, lambda grad, x, y: grad * raw.Exp(x))
_define("Log", p.log, lambda grad, x, y: grad / x)
_define("Log1p", p.log1p, lambda grad, x, y: grad / (x + 1))
_define("Tanh", p.tanh, lambda grad, x, y: raw.TanhGrad(y, grad))
_define("Sigmoid", _sigmoid, lambda grad, x, y: raw.SigmoidGrad(y, grad))
_define("Erf", p.erf, lambda grad, x, y: grad * _ERF_SLOPE * raw.Exp(-raw.Square(x)))
_define("Erfc", p.erfc, lambda grad, x, y: grad * -_ERF_SLOPE * raw.Exp(-raw.Square(x)))
_define("Sin", p.sin, lambda grad, x, y: grad * raw.Cos(x))
_define("Cos", p.cos, lambda grad, x, y: -grad * raw.Sin(x))
_define("Floor", p.floor, None)
_define("Ceil", p.ceil, None)
_define("Round", lambda x: p.rint(x) if p.is_float(x) else x, None, _SIGNED)


def _derivative(
    name: str, meaning: Callable[[Value, Value], Value], for_y: Callable[[Tensor, Tensor, Tensor], Tensor]
) -> None:
    """Defines the op that carries `dy` back through a function, given its result `y`.

    It is linear in `dy`, so its own gradient needs only `for_y(grad, y, dy)`.
    """

    @raw_op(f"{name}(y: T, dy: T) -> z: T", T=FLOATS, batching="leading axes")
    def op(y: Value, dy: Value) -> Value:
        if y.shape != dy.shape:
            sizes.merge(y.shape, dy.shape)
        return meaning(y, dy)

    @op.gradient
    def _(applied: Applied, grad: Tensor) -> Any:
        y, dy = applied.inputs
        return lambda: for_y(grad, y, dy), lambda: op(y, grad)


def _unless_unused(dy: Value, dx: Value) -> Value:
    """A gradient of zero stays zero, even at a pole."""
    return p.select(p.equal(dy, 0), 0, dx)


_derivative(
    "SqrtGrad",
    lambda y, dy: _unless_unused(dy, 0.5 * dy / y),
    lambda grad, y, dy: raw.MulNoNan(raw.SqrtGrad(y, grad), raw.SqrtGrad(y, dy) * -2),
)
_derivative(
    "RsqrtGrad",
    lambda y, dy: _unless_unused(dy, -0.5 * dy * y * y * y),
    lambda grad, y, dy: grad * -1.5 * dy * y * y,
)
_derivative("ReciprocalGrad", lambda y, dy: _unless_unused(dy, -dy * y * y), lambda grad, y, dy: grad * -2 * dy * y)
_derivative("TanhGrad", lambda y, dy: dy * (1 - y * y), lambda grad, y, dy: grad * -2 * dy * y)
_derivative("SigmoidGrad", lambda y, dy: dy * y * (1 - y), lambda grad, y, dy: grad * dy * (1 - 2 * y))
