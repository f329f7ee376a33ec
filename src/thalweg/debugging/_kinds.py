"""Assertions about dtypes and Python types, which are always known at once."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor
from thalweg._engine.core.tensor import Tensor
from thalweg.debugging._report import Report


def _dtype_of(x: Any) -> DType:
    return x.dtype if isinstance(getattr(x, "dtype", None), DType) else convert_to_tensor(x).dtype


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    """Raises TypeError unless the tensor, which may be sparse or ragged, has this dtype."""
    if (found := _dtype_of(tensor)) is not (wanted := as_dtype(tf_type)):
        raise TypeError(Report(message).text(f"The tensor must have dtype {wanted.name}, but has {found.name}."))


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> None:
    """Raises TypeError unless the tensor has an integer dtype."""
    if not (found := _dtype_of(x)).is_integer:
        raise TypeError(Report(message).text(f"The tensor must have an integer dtype, but has {found.name}."))


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> DType:
    """The one float dtype of the tensors and `dtype`, or float32 if all are None. Otherwise, raises ValueError."""
    found = {as_dtype(x.dtype) for x in tensors or () if x is not None} | (
        set() if dtype is None else {as_dtype(dtype)}
    )
    common = next(iter(found), dtypes.float32)
    if len(found) > 1 or not common.is_floating:
        raise ValueError(f"Expected one float dtype, but found {', '.join(sorted(x.name for x in found))}.")
    return common


def assert_proper_iterable(values: Any) -> None:
    """Raises TypeError unless this is a collection of values. One tensor, array or string doesn't count as such."""
    if isinstance(values, Tensor | SparseTensor | np.ndarray | str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a list or another collection of values, but got a {type(values).__name__}.")


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether it is a Tensor of integers, floats or complex numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype.is_numeric
