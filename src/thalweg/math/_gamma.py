"""The gamma function's family, and the inverses of the error function."""

import math
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor


def lgamma(x: Any, name: str | None = None) -> Tensor:
    """`log(abs(gamma(x)))`."""
    return raw.Lgamma(x, name=name)


def digamma(x: Any, name: str | None = None) -> Tensor:
    """The derivative of `lgamma`."""
    return raw.Digamma(x, name=name)


def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The `a`th derivative of `digamma`, where `a` is a whole float. Only `x` has a gradient."""
    return raw.Polygamma(a, x, name=name)


def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    """Hurwitz's zeta function: the sum of `(q + n) ** -x` for n from 0 on. Only `q` has a gradient."""
    return raw.Zeta(x, q, name=name)


def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularised lower incomplete gamma function: the distribution function of Gamma(a) at `x`."""
    return raw.Igamma(a, x, name=name)


def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """`1 - igamma(a, x)`, accurate for large `x`."""
    return raw.Igammac(a, x, name=name)


def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularised incomplete beta function. Operands have one shape, or are scalars. Only `x` has a gradient."""
    return raw.Betainc(a, b, x, name=name)


def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the magnitude of the beta function of the vectors along the last axis."""
    x = convert_to_tensor(x)
    return raw.Sub(raw.Sum(raw.Lgamma(x), -1), raw.Lgamma(raw.Sum(x, -1)), name=name)


def erfinv(x: Any, name: str | None = None) -> Tensor:
    """The inverse of `erf`."""
    return raw.Erfinv(x, name=name)


def ndtri(x: Any, name: str | None = None) -> Tensor:
    """The inverse of the standard normal distribution function."""
    return raw.Ndtri(x, name=name)


def erfcinv(x: Any, name: str | None = None) -> Tensor:
    """The inverse of `erfc`."""
    return raw.Mul(raw.Ndtri(raw.Mul(x, 0.5)), -math.sqrt(0.5), name=name)
