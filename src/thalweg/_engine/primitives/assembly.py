"""Primitives that build an array from sizes or from pieces, and the way back from arrays to sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import UNKNOWN, Shape, Size
from thalweg._engine.primitives import views
from thalweg._engine.primitives.graph import (
    CONSTANT,
    FOLD_LIMIT,
    Node,
    NumpyType,
    Primitive,
    Typed,
    Value,
    building,
    require_abstract,
)


def _concatenate(*parts: Value, axis: int) -> Value:
    return np.concatenate(parts, axis)


def _concatenate_rule(*parts: Node, axis: int) -> Typed:
    rest = parts[0].shape[:axis] + parts[0].shape[axis + 1 :]
    for part in parts:
        if part.ndim != parts[0].ndim:
            raise BadOperand(f"ranks must be equal, but are {parts[0].ndim} and {part.ndim}")
        rest = sizes.merge(rest, part.shape[:axis] + part.shape[axis + 1 :], f"the sizes beside axis {axis}")
    return parts[0].dtype, (*rest[:axis], sum(part.shape[axis] for part in parts), *rest[axis:])


def _embed(x: Value, fill: Value, starts: Shape, shape: Shape, steps: tuple[int, ...]) -> Value:
    result = np.empty(shape, x.dtype)
    result[...] = fill
    result[views.slices(starts, x.shape, steps)] = x
    return result


def _iota(count: int, dtype: NumpyType) -> Value:
    return np.arange(count, dtype=np.int32 if count < 2**31 and dtype != np.int64 else np.int64).astype(
        dtype, copy=False
    )


SIZE = Primitive("size", lambda size, dtype: np.asarray(size).astype(dtype), lambda size, dtype: (dtype, ()))
IOTA = Primitive("iota", _iota, lambda count, dtype: (dtype, (count,)))
CONCATENATE = Primitive("concatenate", _concatenate, _concatenate_rule, on_sizes=_concatenate)
EMBED = Primitive("embed", _embed, lambda x, fill, starts, shape, steps: (x.dtype, shape))


def constant(value: Any, dtype: Any = None) -> Value:
    """A constant of a NumPy dtype. The value may be a symbolic size."""
    graph = building()
    if graph is None:
        return np.asarray(value, dtype)
    if not isinstance(value, sizes.Symbolic | sizes.Unknown):
        return graph.constant(value, dtype)
    node = SIZE(size=value, dtype=np.dtype(dtype))
    if node.dtype.kind == "i":
        node.known = np.asarray(value, object)
    return node


def full(shape: Sequence[Size], value: Any, dtype: Any) -> Value:
    """An array of one repeated number."""
    return views.broadcast_to(constant(value, dtype), shape)


def iota(count: Size, dtype: Any) -> Value:
    """The vector 0, 1, ..., count - 1."""
    views.checked_shape((count,))
    if type(count) is int and count <= FOLD_LIMIT:
        return constant(IOTA.numpy(count, dtype))
    return IOTA(count=count, dtype=np.dtype(dtype))


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    """Joins arrays along an axis that they have."""
    return CONCATENATE(*parts, axis=views.axis_of(axis, parts[0].ndim))


def stack(parts: Sequence[Value], axis: int) -> Value:
    """Joins arrays along a new axis."""
    return concatenate([views.expand_dims(part, axis) for part in parts], axis)


def embed(x: Value, fill: Value, starts: Sequence[Size], shape: Sequence[Size], steps: Sequence[int]) -> Value:
    """The inverse of `strided_slice`: an array of `shape` that holds `x` at that slice and `fill` elsewhere."""
    if not hasattr(fill, "dtype"):
        fill = constant(fill, x.dtype)
    views.strided_slice(views.broadcast_to(fill, shape), starts, x.shape, steps)  # checks the bounds
    if x.size == 0:
        return views.broadcast_to(fill, shape)
    return EMBED(x, fill, starts=tuple(starts), shape=tuple(shape), steps=tuple(steps))


def pad(x: Value, widths: Sequence[tuple[Size, Size]], fill: Value = 0) -> Value:
    """Adds (before, after) copies of a scalar to each axis. A negative width crops."""
    if all(before == 0 and after == 0 for before, after in widths):
        return x
    for axis, (before, after) in enumerate(widths):
        if before < 0 or after < 0:
            start = sizes.smaller(sizes.larger(-before, 0), x.shape[axis])
            x_size = sizes.larger(x.shape[axis] - start - sizes.larger(-after, 0), 0)
            total = x.shape[axis] + before + after
            before = sizes.smaller(sizes.larger(before, 0), total)
            rest = [*widths[:axis], (before, total - before - x_size), *widths[axis + 1 :]]
            return pad(views.slice_axis(x, axis, start, x_size), rest, fill)
    shape = [before + size + after for size, (before, after) in zip(x.shape, widths)]
    return embed(x, fill, [before for before, _ in widths], shape, [1] * x.ndim)


def from_sizes(values: Sequence[Size], dtype: NumpyType) -> Value:
    """A vector of sizes, such as a shape."""
    if all(type(value) is int for value in values):
        return constant(np.array(values, dtype))
    return stack([constant(value, dtype) for value in values], 0)


def to_sizes(x: Value) -> Any:
    """An integer array that decides a shape, as a size or nested lists of sizes. Some may be `UNKNOWN`."""
    if type(x) is not Node:
        return x.tolist()
    if x.known is not None and sizes.is_known(x.known.flat):
        return x.known.tolist()
    require_abstract()
    if x.size > FOLD_LIMIT:
        raise sizes.NotStatic
    return (np.full([int(size) for size in x.shape], UNKNOWN) if x.known is None else x.known).tolist()


def to_array(x: Value) -> Array:
    """The value of an operand that must be known when the graph is compiled."""
    if type(x) is not Node:
        return np.asarray(x)
    if x.primitive is not CONSTANT:
        raise sizes.NotStatic
    assert x.known is not None
    return x.known


def is_constant(x: Value) -> bool:
    """Whether `to_array` would succeed."""
    return type(x) is not Node or x.primitive is CONSTANT
