"""From standard draws to the distributions that users ask for, however the draws are seeded."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor

# `draw(kind, *bounds, **attributes)`, where the kind is "uniform", "normal", "truncated", "integers" or "bits".
Draw = Callable[..., Tensor]


def _is_python(value: Any, number: int) -> bool:
    return isinstance(value, int | float) and value == number


def _stretched(x: Tensor, scale: Any, shift: Any) -> Tensor:
    if not _is_python(scale, 1):
        x = x * (scale if type(scale) is float else convert_to_tensor(scale, x.dtype))
    if not _is_python(shift, 0):
        x = x + (shift if type(shift) is float else convert_to_tensor(shift, x.dtype))
    return x


def between(draw: Draw, minval: Any, maxval: Any, dtype: Any) -> Tensor:
    """Uniform numbers. Integers with neither bound have every bit random."""
    dtype = dtypes.as_dtype(dtype)
    if dtype.is_floating:
        width = 1 if maxval is None else maxval
        if not _is_python(minval, 0):
            width = convert_to_tensor(width, dtype) - convert_to_tensor(minval, dtype)
        return _stretched(draw("uniform", dtype=dtype), width, minval)
    if not dtype.is_integer or dtype.size < 4:
        raise ValueError(f"Uniform numbers are floats, or integers of 32 or 64 bits, so dtype can't be {dtype.name}.")
    if minval is None and maxval is None:
        return draw("bits", dtype=dtype)
    if minval is None or maxval is None:
        raise ValueError(f"Random numbers of dtype {dtype.name} can't have only one of minval and maxval.")
    return draw("integers", convert_to_tensor(minval, dtype), convert_to_tensor(maxval, dtype))


def around(draw: Draw, kind: str, mean: Any, stddev: Any, dtype: Any) -> Tensor:
    """Normal or truncated normal numbers."""
    # Eager calls continue one stream only if their attributes are equal, so a dtype must have one spelling.
    return _stretched(draw(kind, dtype=dtypes.as_dtype(dtype)), stddev, mean)


def gamma_with_rate(draw: Callable[[Tensor], Tensor], alpha: Any, beta: Any, dtype: Any) -> Tensor:
    """Gamma samples, from a function that draws them at a rate of 1. They are never so small as to be zero."""
    alpha = convert_to_tensor(alpha, dtype)
    if beta is None:
        samples = draw(alpha)
    else:
        beta = convert_to_tensor(beta, dtype)
        samples = draw(alpha + raw.ZerosLike(beta)) / beta
    # bfloat16 has the exponents of float32.
    return raw.Maximum(
        float(np.finfo(np.float32 if alpha.dtype.name == "bfloat16" else alpha.dtype.numpy).tiny), samples
    )


def index_dtype(dtype: Any) -> dtypes.DType:
    """The dtype of sampled categories."""
    dtype = dtypes.as_dtype(dtype or dtypes.int64)
    if dtype not in dtypes.INDICES:
        raise ValueError(f"dtype must be int32 or int64, not {dtype.name}.")
    return dtype
