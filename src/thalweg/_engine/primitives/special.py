"""Special functions, as elementwise primitives that SciPy computes. The common ones also have native float32 code."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.primitives.elementwise import define
from thalweg._engine.primitives.graph import Value


def _from_scipy(name: str, compute: Callable[..., Value] | None = None) -> Any:
    """SciPy's function of this name, or else `compute(scipy.special, *operands)`."""

    def meaning(*operands: Value) -> Value:
        # SciPy takes longer to import than the rest of the package, so it waits for its first use.
        library = importlib.import_module("scipy.special")
        result = compute(library, *operands) if compute else getattr(library, name)(*operands)
        return result.astype(operands[0].dtype, copy=False)

    return define(name, meaning)


erf, erfc, erfinv, ndtri = map(_from_scipy, ("erf", "erfc", "erfinv", "ndtri"))
lgamma = _from_scipy("lgamma", lambda library, x: np.where(np.isinf(x), abs(x), library.gammaln(x)))
digamma = _from_scipy("digamma", lambda library, x: library.digamma(np.where(x == 0, np.nan, x)))
