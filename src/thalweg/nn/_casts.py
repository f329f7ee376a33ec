"""Casts that are skipped where they would do nothing."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor


def cast_like(value: Any, model: Tensor) -> Tensor:
    """The value as a tensor with the model's dtype."""
    x = convert_to_tensor(value, dtype_hint=model.dtype)
    return x if x.dtype == model.dtype else raw.Cast(x, DstT=model.dtype)


def widened(x: Tensor) -> Tensor:
    """Half-precision floats as float32; others unchanged."""
    return raw.Cast(x, DstT=dtypes.float32) if x.dtype.is_floating and x.dtype.size == 2 else x
