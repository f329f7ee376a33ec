"""Special functions, as elementwise primitives. SciPy computes them, but float32 also has native code."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.primitives.elementwise import define
from thalweg._engine.primitives.graph import Value


@functools.cache
def library() -> Any:
    """`scipy.special`. It takes longer to import than the rest of the package, so it waits for its first use."""
    return importlib.import_module("scipy.special")


def _from_scipy(name: str, compute: Callable[[Value], Value] | None = None) -> Any:
    return define(name, lambda x: (compute or getattr(library(), name))(x).astype(x.dtype, copy=False))


def _unbounded(name: str) -> Callable[[Value], Value]:
    """SciPy's Bessel functions I are NaN at infinity."""
    return lambda x: getattr(library(), name)(np.clip(x, -1000, 1000))


erf, erfc, erfinv, ndtri = map(_from_scipy, ("erf", "erfc", "erfinv", "ndtri"))
lgamma = _from_scipy("lgamma", lambda x: library().gammaln(np.where(np.isinf(x), np.inf, x)))
digamma = _from_scipy("digamma", lambda x: library().digamma(x + 0))  # the sum turns -0 into 0
expint = _from_scipy("expint", lambda x: library().expi(np.where(x < 0, np.nan, x)))
fresnel_sin = _from_scipy("fresnel_sin", lambda x: library().fresnel(x)[0])
fresnel_cos = _from_scipy("fresnel_cos", lambda x: library().fresnel(x)[1])
BESSEL = {name: _from_scipy(name) for name in ("i0e", "i1e", "j0", "j1", "k0", "k1", "k0e", "k1e", "y0", "y1")}
BESSEL |= {name: _from_scipy(name, _unbounded(name)) for name in ("i0", "i1")}
