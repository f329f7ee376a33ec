"""Points that fill a cube more evenly than random ones."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def sobol_sample(
    dim: Any, num_results: Any, skip: Any = 0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A matrix whose rows are points of Sobol's sequence in `dim` dimensions, after the origin and `skip` more."""
    return raw.SobolSample(dim, num_results, skip, dtype=dtype, name=name)
