"""Elementwise functions of one operand."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.complex_numbers import magnitude


def negative(x: Any, name: str | None = None) -> Tensor:
    """`-x`."""
    return raw.Neg(x, name=name)


def abs(x: Any, name: str | None = None) -> Tensor:
    """The magnitude, which is real."""
    return magnitude(x if isinstance(x, Tensor) else convert_to_tensor(x), name)


def sign(x: Any, name: str | None = None) -> Tensor:
    """-1, 0 or 1. NaN stays NaN."""
    return raw.Sign(x, name=name)


def square(x: Any, name: str | None = None) -> Tensor:
    """`x * x`."""
    return raw.Square(x, name=name)


def sqrt(x: Any, name: str | None = None) -> Tensor:
    """The square root."""
    return raw.Sqrt(x, name=name)


def rsqrt(x: Any, name: str | None = None) -> Tensor:
    """`1 / sqrt(x)`."""
    return raw.Rsqrt(x, name=name)


def reciprocal(x: Any, name: str | None = None) -> Tensor:
    """`1 / x`."""
    return raw.Reciprocal(x, name=name)


def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    """`1 / x`, but 0 wherever `x` is 0."""
    x = convert_to_tensor(x)
    return raw.DivNoNan(1, x, name=name)


def exp(x: Any, name: str | None = None) -> Tensor:
    """`e ** x`."""
    return raw.Exp(x, name=name)


def expm1(x: Any, name: str | None = None) -> Tensor:
    """`exp(x) - 1`, accurate near 0."""
    return raw.Expm1(x, name=name)


def log(x: Any, name: str | None = None) -> Tensor:
    """The natural logarithm."""
    return raw.Log(x, name=name)


def log1p(x: Any, name: str | None = None) -> Tensor:
    """`log(1 + x)`, accurate near 0."""
    return raw.Log1p(x, name=name)


def tanh(x: Any, name: str | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return raw.Tanh(x, name=name)


def sigmoid(x: Any, name: str | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return raw.Sigmoid(x, name=name)


def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))`, without underflow."""
    return raw.Neg(raw.Softplus(raw.Neg(x)), name=name)


def erf(x: Any, name: str | None = None) -> Tensor:
    """The error function."""
    return raw.Erf(x, name=name)


def erfc(x: Any, name: str | None = None) -> Tensor:
    """`1 - erf(x)`, accurate for large `x`."""
    return raw.Erfc(x, name=name)


def sin(x: Any, name: str | None = None) -> Tensor:
    """The sine of an angle in radians."""
    return raw.Sin(x, name=name)


def cos(x: Any, name: str | None = None) -> Tensor:
    """The cosine of an angle in radians."""
    return raw.Cos(x, name=name)


def tan(x: Any, name: str | None = None) -> Tensor:
    """The tangent of an angle in radians."""
    return raw.Tan(x, name=name)


def asin(x: Any, name: str | None = None) -> Tensor:
    """The angle, between -pi/2 and pi/2, whose sine is `x`."""
    return raw.Asin(x, name=name)


def acos(x: Any, name: str | None = None) -> Tensor:
    """The angle, between 0 and pi, whose cosine is `x`."""
    return raw.Acos(x, name=name)


def atan(x: Any, name: str | None = None) -> Tensor:
    """The angle, between -pi/2 and pi/2, whose tangent is `x`."""
    return raw.Atan(x, name=name)


def sinh(x: Any, name: str | None = None) -> Tensor:
    """The hyperbolic sine."""
    return raw.Sinh(x, name=name)


def cosh(x: Any, name: str | None = None) -> Tensor:
    """The hyperbolic cosine."""
    return raw.Cosh(x, name=name)


def asinh(x: Any, name: str | None = None) -> Tensor:
    """The inverse of `sinh`."""
    return raw.Asinh(x, name=name)


def acosh(x: Any, name: str | None = None) -> Tensor:
    """The inverse of `cosh`. It is NaN for real numbers below 1."""
    return raw.Acosh(x, name=name)


def atanh(x: Any, name: str | None = None) -> Tensor:
    """The inverse of `tanh`. It is NaN for real numbers beyond -1 and 1."""
    return raw.Atanh(x, name=name)


def floor(x: Any, name: str | None = None) -> Tensor:
    """Rounds down."""
    return raw.Floor(x, name=name)


def ceil(x: Any, name: str | None = None) -> Tensor:
    """Rounds up."""
    return raw.Ceil(x, name=name)


def round(x: Any, name: str | None = None) -> Tensor:
    """Rounds to the nearest whole number, and halves to the even one."""
    x = convert_to_tensor(x)
    return x if x.dtype.is_integer else raw.Round(x, name=name)


def rint(x: Any, name: str | None = None) -> Tensor:
    """Like `round`, for floats only."""
    return raw.Rint(x, name=name)
