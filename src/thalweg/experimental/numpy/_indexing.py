"""Picking elements: by arrays of indices, by conditions, and along diagonals."""

import itertools
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.core.conversion import first_dtype
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg._engine.ops.shapes import size_of

from ._axes import along, at_least, axis_of, broadcast, flat_unless, larger, rank_of, to_size, with_rank
from ._promotion import asarray, promoted, refuse
from ._reductions import sum as total
from ._shaping import moveaxis, ravel


def _indices(value: Any) -> Tensor:
    """Integers as int64, or booleans. An empty list counts as integers."""
    x = asarray(value)
    if x.dtype.is_bool:
        return x
    if not x.dtype.is_integer and (hasattr(value, "dtype") or x.shape.num_elements()):
        raise IndexError(f"Indices must be integers or booleans, not {x.dtype.name}.")
    return tf.cast(x, tf.int64)


def _from_front(indices: Tensor, x: Tensor, axis: int) -> Tensor:
    """Negative indices, counted from the front instead. The gather that follows checks the range."""
    return tf.where(indices < 0, indices + asarray(size_of(x, axis), tf.int64), indices)


def is_advanced(part: Any) -> bool:
    """Whether one part of an index is an array or a boolean, which a strided slice can't take."""
    if isinstance(part, Operand | np.ndarray | np.generic):
        return bool(part.ndim) or part.dtype == np.bool_
    return isinstance(part, list | tuple | range | bool)


def _mask_indices(mask: Tensor, x: Tensor, axis: int) -> list[Tensor]:
    """The index arrays that a mask stands for, when it covers the axes of `x` from `axis` on."""
    if mask.ndim:
        covered = slice(axis, axis + mask.ndim)
        if not mask.shape.is_compatible_with(x.shape[covered]):
            raise IndexError(f"A mask of shape {mask.shape} doesn't fit axes of sizes {x.shape[covered]}.")
        if not (mask.shape.is_fully_defined() and x.shape[covered].is_fully_defined()):
            shapes = tf.shape(mask), tf.shape(x)[covered]
            tf.Assert(tf.reduce_all(tf.equal(*shapes)), ["A mask's shape must be that of the axes it covers:", *shapes])
    return nonzero(mask)


def advanced_getitem(x: Tensor, key: tuple[Any, ...]) -> Tensor:
    """`x[key]` by NumPy's rules, where some part of the key is an array or a boolean."""
    parts = [part if part is None or part is ... or isinstance(part, slice) else _indices(part) for part in key]
    widths = [
        rank_of(part) if isinstance(part, Tensor) and part.dtype.is_bool else int(part is not None and part is not ...)
        for part in parts
    ]
    spare = rank_of(x) - sum(widths)
    if spare < 0 or sum(part is ... for part in parts) > 1:
        raise IndexError(f"The index has more than one ellipsis, or too many parts for the shape {x.shape}.")
    # First slice, leaving whole the axes that arrays index. A scalar boolean indexes a new axis of size 1.
    basic: list[Any] = []
    arrays: dict[int, Tensor] = {}  # by the axis of the sliced tensor
    for part, width in zip(parts, widths):
        if isinstance(part, Tensor):
            axis = sum(entry is not None for entry in basic)
            for indices in _mask_indices(part, x, axis) if part.dtype.is_bool else [part]:
                arrays[len(basic)] = indices
                basic.append(slice(None) if width else None)
        else:
            basic += [slice(None)] * spare if part is ... else [part]
    x, axes = x[tuple(basic)], list(arrays)
    coordinates = broadcast([_from_front(indices, x, axis) for axis, indices in arrays.items()])
    if len(axes) == 1:
        return tf.gather(x, coordinates[0], axis=axes[0])
    result = tf.gather_nd(moveaxis(x, axes, range(len(axes))), tf.stack(coordinates, -1))
    # The arrays' axes come first, unless the arrays stood together in the key: then they take that place.
    if sum(is_array for is_array, _ in itertools.groupby(isinstance(part, Tensor) for part in parts)) > 1:
        return result
    count = rank_of(coordinates[0])
    return moveaxis(result, range(count), range(axes[0], axes[0] + count))


def take(a: Any, indices: Any, axis: int | None = None, out: None = None, mode: str = "clip") -> Tensor:
    """The slices at the indices along an axis. The mode says what those out of range do: clip, wrap or raise."""
    refuse(out=out, mode=None if mode in ("clip", "wrap", "raise") else mode)
    (x, place), indices = flat_unless(a, axis), tf.cast(_indices(indices), tf.int64)
    place = place if x.ndim is None else axis_of(x, place)
    length = asarray(size_of(x, place), tf.int64)
    if mode == "raise":
        return tf.gather(x, _from_front(indices, x, place), axis=place)
    return tf.gather(x, tf.clip_by_value(indices, 0, length - 1) if mode == "clip" else indices % length, axis=place)


def take_along_axis(arr: Any, indices: Any, axis: int | None) -> Tensor:
    """Picks from each line along an axis by the matching line of `indices`. The other axes broadcast."""
    (x, place), indices = flat_unless(arr, axis), _indices(indices)
    place, rank = axis_of(x, place), rank_of(x)
    if rank_of(indices) != rank or indices.dtype.is_bool:
        raise ValueError(f"The indices must be integers of rank {rank}, not {indices.dtype.name} of {indices.shape}.")
    key = (indices if i == place else along(tf.range(size_of(x, i)), i, rank) for i in range(rank))
    return advanced_getitem(x, tuple(key))


def nonzero(a: Any) -> list[Tensor]:
    """For each axis, the coordinates of the elements that are not zero."""
    x = with_rank(asarray(a, tf.bool), 1)
    return tf.unstack(tf.where(x), x.ndim, 1)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition holds, and `y` elsewhere. Without them, `nonzero(condition)`."""
    if (x is None) != (y is None):
        raise ValueError("where needs both x and y, or neither.")
    if x is None:
        return nonzero(condition)
    x, y = promoted(x, y)
    return tf.where(asarray(condition, tf.bool), x, y)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    """At each place, the choice for the first condition that holds, or else the default."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(f"select needs a choice for each condition, but got {len(choicelist)} for {len(condlist)}.")
    result, *choices = promoted(default, *choicelist)
    for condition, choice in reversed(list(zip(condlist, choices))):
        result = where(condition, choice, result)
    return result


def compress(condition: Any, a: Any, axis: int | None = None) -> Tensor:
    """The slices along an axis for which the condition, a vector that may stop short, is true."""
    (x, place), mask = flat_unless(a, axis), asarray(condition, tf.bool)
    mask.shape.assert_has_rank(1)
    return tf.gather(with_rank(x, 1) if x.ndim == 0 else x, tf.where(mask)[:, 0], axis=place)


def ix_(*args: Any) -> list[Tensor]:
    """Vectors of indices, or masks, each laid along its own axis: as an index, they pick every combination."""
    lines = []
    for axis, value in enumerate(args):
        line = _indices(value)
        line.shape.assert_has_rank(1)
        keeps_dtype = first_dtype(value) or hasattr(value, "dtype")
        line = nonzero(line)[0] if line.dtype.is_bool else asarray(value) if keeps_dtype else line
        lines.append(along(line, axis, len(args)))
    return lines


def diag_indices(n: Any, ndim: int = 2) -> tuple[Tensor, ...]:
    """The index that picks the main diagonal of a tensor with `ndim` axes of size `n`."""
    if ndim < 0 or (not isinstance(n, Tensor) and n < 0):
        raise ValueError(f"n and ndim can't be negative, but are {n} and {ndim}.")
    return (tf.range(to_size(n)),) * ndim


def diagonal(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The elements `offset` above the main diagonal of two axes, as a new last axis in place of those."""
    x, offset = moveaxis(at_least(asarray(a), 2), [axis1, axis2], [-2, -1]), to_size(offset)
    return tf.linalg.diag_part(x[..., larger(-offset, 0) :, larger(offset, 0) :])


def trace(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Tensor:
    """The `sum` of a `diagonal`."""
    return total(diagonal(a, offset, axis1, axis2), -1, dtype)


def diagflat(v: Any, k: Any = 0) -> Tensor:
    """A square matrix with the elements on diagonal `k`, and zeros elsewhere."""
    above, below = larger(to_size(k), 0), larger(-to_size(k), 0)
    return tf.pad(tf.linalg.diag(ravel(v)), [[below, above], [above, below]])


def diag(v: Any, k: Any = 0) -> Tensor:
    """`diagflat` of a vector, or `diagonal` of a matrix."""
    x = asarray(v)
    if rank_of(x) not in (1, 2):
        raise ValueError(f"diag needs a vector or a matrix, not the shape {x.shape}.")
    return diagflat(x, k) if x.ndim == 1 else diagonal(x, k)
