"""Small tools for the integer vectors and sizes that describe rows. A size is an int if it is static."""

from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value

Size = Any  # an int, or a scalar tensor


def cast(x: Any, dtype: DType) -> Tensor:
    """A tensor of this dtype for a tensor or a Python value."""
    if not isinstance(x, Tensor):
        x = convert_to_tensor(x, dtype_hint=dtype)
    return x if x.dtype is dtype else raw.Cast(x, DstT=dtype)


def cast_size(size: Size, dtype: DType) -> Size:
    """A size that can be combined with vectors of this dtype."""
    return size if type(size) is int else cast(size, dtype)


def static(size: Any) -> int | None:
    """An integer scalar as an int, if its value is known."""
    if size is None or type(size) is int:
        return size
    known = static_value(size) if isinstance(size, Tensor) else size
    return None if known is None else int(known)


def settled(size: Size) -> Size:
    """A size as an int if possible."""
    known = static(size)
    return size if known is None else known


def static_axis(axis: Any, rank: int | None, role: str = "axis") -> int:
    """An axis as a non-negative int."""
    known = static(axis)
    if known is None:
        raise ValueError(f"For a ragged tensor, {role} must be known while tracing.")
    if rank is None and known < 0:
        raise ValueError(f"{role} can only be negative if the rank is known, but is {known}.")
    if rank is not None and not -rank <= known < rank:
        raise ValueError(f"{role}={known} is out of range: it must lie in [{-rank}, {rank}).")
    return known + (rank or 0) if known < 0 else known


def size_along(x: Tensor, axis: int, dtype: DType) -> Size:
    """The size of one axis."""
    known = x.shape[axis]
    return raw.Shape(x, out_type=dtype)[axis] if known is None else known


def arange(count: Size, dtype: DType) -> Tensor:
    """0, 1, ..., count - 1."""
    return raw.Range(0, cast(count, dtype), 1)


def take(x: Any, indices: Any) -> Tensor:
    """The rows of a dense tensor at these indices."""
    return raw.GatherV2(x, indices, 0)


def joined(*parts: Any) -> Tensor:
    """Tensors and lists, one after the other."""
    return raw.ConcatV2(parts, 0)


def reshape_outer(x: Tensor, count: int, outer: list[Size]) -> Tensor:
    """Gives the first `count` axes the sizes `outer`."""
    inner = x.shape[count:]
    rest = inner.as_list() if inner.is_fully_defined() else raw.Shape(x, out_type=dtypes.int64)[count:]
    sizes = [cast_size(size, dtypes.int64) for size in outer]
    if isinstance(rest, list):
        return raw.Reshape(x, convert_to_tensor(sizes + rest, dtypes.int64))
    return raw.Reshape(x, joined(convert_to_tensor(sizes, dtypes.int64), rest))


def require(condition: Any, message: str) -> None:
    """Raises InvalidArgumentError unless all of the condition is true: now if it is known, or else when it runs."""
    known = static_value(condition, rely=False) if isinstance(condition, Tensor) else condition
    if known is None:
        raw.Assert(raw.All(raw.Reshape(condition, [-1]), 0), [message])
    elif not np.all(known):
        raise errors.InvalidArgumentError(None, None, message)
