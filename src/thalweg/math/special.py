"""Bessel functions and some integrals, elementwise."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._listing import listing

__dir__ = listing(__name__)


def bessel_i0(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    return raw.BesselI0(x, name=name)


def bessel_i0e(x: Any, name: str | None = None) -> Tensor:
    """`bessel_i0(x) * exp(-abs(x))`, which stays within range for large `x`."""
    return raw.BesselI0e(x, name=name)


def bessel_i1(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    return raw.BesselI1(x, name=name)


def bessel_i1e(x: Any, name: str | None = None) -> Tensor:
    """`bessel_i1(x) * exp(-abs(x))`, which stays within range for large `x`."""
    return raw.BesselI1e(x, name=name)


def bessel_j0(x: Any, name: str | None = None) -> Tensor:
    """The Bessel function of the first kind, of order 0."""
    return raw.BesselJ0(x, name=name)


def bessel_j1(x: Any, name: str | None = None) -> Tensor:
    """The Bessel function of the first kind, of order 1."""
    return raw.BesselJ1(x, name=name)


def bessel_k0(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the second kind, of order 0."""
    return raw.BesselK0(x, name=name)


def bessel_k0e(x: Any, name: str | None = None) -> Tensor:
    """`bessel_k0(x) * exp(x)`, which stays within range for large `x`."""
    return raw.BesselK0e(x, name=name)


def bessel_k1(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the second kind, of order 1."""
    return raw.BesselK1(x, name=name)


def bessel_k1e(x: Any, name: str | None = None) -> Tensor:
    """`bessel_k1(x) * exp(x)`, which stays within range for large `x`."""
    return raw.BesselK1e(x, name=name)


def bessel_y0(x: Any, name: str | None = None) -> Tensor:
    """The Bessel function of the second kind, of order 0."""
    return raw.BesselY0(x, name=name)


def bessel_y1(x: Any, name: str | None = None) -> Tensor:
    """The Bessel function of the second kind, of order 1."""
    return raw.BesselY1(x, name=name)


def dawsn(x: Any, name: str | None = None) -> Tensor:
    """Dawson's integral: `exp(-x ** 2)` times the integral of `exp(t ** 2)` from 0 to `x`."""
    return raw.Dawsn(x, name=name)


def expint(x: Any, name: str | None = None) -> Tensor:
    """The integral of `exp(t) / t` from minus infinity to `x`. It is NaN for a negative `x`."""
    return raw.Expint(x, name=name)


def fresnel_cos(x: Any, name: str | None = None) -> Tensor:
    """The integral of `cos(pi * t ** 2 / 2)` from 0 to `x`."""
    return raw.FresnelCos(x, name=name)


def fresnel_sin(x: Any, name: str | None = None) -> Tensor:
    """The integral of `sin(pi * t ** 2 / 2)` from 0 to `x`."""
    return raw.FresnelSin(x, name=name)


def spence(x: Any, name: str | None = None) -> Tensor:
    """The integral of `log(t) / (1 - t)` from 1 to `x`."""
    return raw.Spence(x, name=name)
