"""Casting without overflow."""

import functools
from typing import Any

import numpy as np

from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.math._complex import real


@functools.cache
def _shared_range(source: DType, target: DType) -> tuple[Any, ...]:
    """The least and greatest numbers of the source type that are within the range of the target type."""

    def limit(pick: Any, *ends: Any) -> Any:
        exact = pick(map(int, ends))
        held = np.asarray(float(exact) if source.is_floating else exact, source.numpy)
        return np.nextafter(held, np.zeros_like(held)) if abs(int(held)) > abs(exact) else held

    return limit(max, source.min, target.min), limit(min, source.max, target.max)


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Like `tf.cast`, but first moves each number into the range of `dtype`. Complex ones are moved part by part."""
    x, dtype = convert_to_tensor(value), as_dtype(dtype)
    if x.dtype.is_complex and dtype.is_complex:
        limits = _shared_range(x.dtype.real_dtype, dtype.real_dtype)
        limits = tuple(np.asarray(complex(limit, limit), x.dtype.numpy) for limit in limits)
    else:
        x = real(x)
        limits = _shared_range(x.dtype, dtype.real_dtype)
    return raw.Cast(raw.ClipByValue(x, *limits), DstT=dtype, name=name)
