"""Axes, and sizes that may be known only at run time. A size is an int if it is static, and else an int32 scalar."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import thalweg as tf
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor
from thalweg._engine.ops.shapes import shape_of, size_of

from ._promotion import asarray


def rank_of(x: Tensor) -> int:
    """The number of axes, for functions whose meaning depends on it."""
    if x.ndim is None:
        raise ValueError(f"This function needs to know the rank of {x!r}. Use tf.ensure_shape.")
    return x.ndim


def at_least(x: Tensor, rank: int) -> Tensor:
    """The tensor, after a check that it has enough axes."""
    if x.ndim is not None and x.ndim < rank:
        raise ValueError(f"This function needs at least {rank} axes, but got the shape {x.shape}.")
    return x


def axis_of(x: Tensor, axis: Any) -> int:
    """The axis, checked and counted from the front."""
    return normalize_axis_index(axis, rank_of(x))


def axes_of(axes: Any, rank: int) -> tuple[int, ...]:
    """One axis or several different ones, checked and counted from the front."""
    return normalize_axis_tuple(np.ravel(axes).tolist(), rank)


def sizes_of(x: Tensor) -> list[Any]:
    """The size of each axis."""
    return [size_of(x, axis) for axis in range(rank_of(x))]


def to_size(value: Any) -> Any:
    """An integer argument as a size."""
    if isinstance(value, Operand) and not isinstance(value, EagerTensor) and value.dtype.is_integer:
        return tf.cast(value, tf.int32)
    return operator.index(value)


def to_sizes(shape: Any) -> Any:
    """A shape argument, which may be a single size, as a list of sizes or else a vector."""
    if isinstance(shape, Operand):
        return tf.reshape(shape, [-1])
    return [to_size(size) for size in (shape if np.iterable(shape) else [shape])]


def larger(a: Any, b: Any) -> Any:
    """The larger of two sizes."""
    return tf.maximum(a, b) if isinstance(a, Tensor) or isinstance(b, Tensor) else max(a, b)


def flat_unless(a: Any, axis: Any) -> tuple[Tensor, Any]:
    """The tensor and the axis; or if that is None, the flattened tensor and 0."""
    return (tf.reshape(asarray(a), [-1]), 0) if axis is None else (asarray(a), axis)


def sliced(x: Tensor, axis: int, part: Any) -> Tensor:
    """Indexes one axis by an integer or a slice."""
    before, after = ((slice(None),) * axis, ()) if axis >= 0 else ((...,), (slice(None),) * (-1 - axis))
    return x[(*before, part, *after)]


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector laid along one axis, ready to broadcast along the others."""
    return vector[tuple(slice(None) if i == axis else None for i in range(rank))]


def with_rank(x: Tensor, rank: int) -> Tensor:
    """Puts axes of size 1 in front, until there are `rank` or more."""
    return x if rank <= 0 or rank <= rank_of(x) else x[(None,) * (rank - rank_of(x))]


def broadcast(tensors: list[Tensor]) -> list[Tensor]:
    """The tensors in their common shape."""
    if len(tensors) < 2:
        return tensors
    shape = functools.reduce(tf.broadcast_dynamic_shape, map(shape_of, tensors))
    return [tf.broadcast_to(x, shape) for x in tensors]
