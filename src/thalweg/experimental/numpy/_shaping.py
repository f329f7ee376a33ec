"""Asking for shapes, rearranging axes, and joining, splitting and repeating along them."""

import itertools
import numbers
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg._engine.ops.shapes import size_of

from ._axes import (
    at_least,
    axes_of,
    axis_of,
    broadcast,
    flat_unless,
    larger,
    rank_of,
    sliced,
    to_size,
    to_sizes,
    with_rank,
)
from ._promotion import asarray, promoted, refuse


def shape(a: Any) -> TensorShape:
    """The static shape."""
    return asarray(a).shape


def ndim(a: Any) -> int | None:
    """The number of axes, or None if it is not known."""
    return asarray(a).ndim


def size(x: Any, axis: int | None = None) -> Any:
    """The number of elements, in all or along an axis: an integer if it is static, and otherwise a tensor."""
    x = asarray(x)
    if axis is not None:
        return size_of(x, axis_of(x, axis))
    return x.shape.num_elements() if x.shape.is_fully_defined() else tf.size(x)


def isscalar(num: Any) -> bool:
    """Whether the value has no axes."""
    return ndim(num) == 0


def reshape(a: Any, newshape: Any, order: str = "C") -> Tensor:
    """The same elements in another shape, counted with the last axis fastest ("C") or the first ("F")."""
    refuse(order=None if order in ("C", "F") else order)
    x, sizes = asarray(a), to_sizes(newshape)
    return tf.reshape(x, sizes) if order == "C" else tf.transpose(tf.reshape(tf.transpose(x), sizes[::-1]))


def ravel(a: Any) -> Tensor:
    """The elements as a vector."""
    return tf.reshape(asarray(a), [-1])


def flatten(a: Any, order: str = "C") -> Tensor:
    """The elements as a vector, with the last axis fastest, or for the order "F" the first."""
    return reshape(a, -1, "C" if order in ("A", "K") else order)


def squeeze(a: Any, axis: Any = None) -> Tensor:
    """Removes the given axes, which must have size 1; by default, all such axes."""
    return asarray(a) if isinstance(axis, tuple | list) and not axis else tf.squeeze(asarray(a), axis)


def expand_dims(a: Any, axis: Any) -> Tensor:
    """Inserts axes of size 1, which have the given positions in the result."""
    x = asarray(a)
    for place in sorted(axes_of(axis, rank_of(x) + len(axis))) if isinstance(axis, tuple | list) else [axis]:
        x = tf.expand_dims(x, place)
    return x


def transpose(a: Any, axes: Any = None) -> Tensor:
    """Makes axis `axes[i]` the result's axis `i`. By default it reverses the order of the axes."""
    return tf.transpose(asarray(a), axes)


def swapaxes(a: Any, axis1: int, axis2: int) -> Tensor:
    """Exchanges two axes."""
    x = asarray(a)
    i, j = axis_of(x, axis1), axis_of(x, axis2)
    return tf.transpose(x, [{i: j, j: i}.get(axis, axis) for axis in range(rank_of(x))])


def moveaxis(a: Any, source: Any, destination: Any) -> Tensor:
    """Puts the `source` axes at the `destination` positions. The others keep their order."""
    x = asarray(a)
    rank = rank_of(x)
    sources, places = axes_of(source, rank), axes_of(destination, rank)
    if len(sources) != len(places):
        raise ValueError(f"The source {source} and the destination {destination} have different lengths.")
    moved, others = dict(zip(places, sources)), (axis for axis in range(rank) if axis not in sources)
    order = [moved[place] if place in moved else next(others) for place in range(rank)]
    return x if order == sorted(order) else tf.transpose(x, order)


def _each(results: list[Tensor]) -> Any:
    return results[0] if len(results) == 1 else results


def _three_axes(a: Any) -> Tensor:
    x = with_rank(asarray(a), 2)
    return x[..., None] if x.ndim == 2 else x


def atleast_1d(*arys: Any) -> Any:
    """The value, or a list for several, with a scalar made a vector."""
    return _each([with_rank(asarray(a), 1) for a in arys])


def atleast_2d(*arys: Any) -> Any:
    """The value, or a list for several, with a scalar or a vector made a row."""
    return _each([with_rank(asarray(a), 2) for a in arys])


def atleast_3d(*arys: Any) -> Any:
    """Like `atleast_2d`, and then a matrix gets a last axis of size 1."""
    return _each([_three_axes(a) for a in arys])


def broadcast_to(array: Any, shape: Any) -> Tensor:
    """Repeats along new leading axes and axes of size 1."""
    return tf.broadcast_to(asarray(array), to_sizes(shape))


def broadcast_arrays(*args: Any, **kwargs: Any) -> list[Tensor]:
    """The values in their common shape. Each keeps its dtype."""
    refuse(subok=kwargs.pop("subok", None) or None, **kwargs)
    return broadcast([asarray(a) for a in args])


def flip(m: Any, axis: Any = None) -> Tensor:
    """Reverses the order of the elements along some axes; by default, along all."""
    x = asarray(m)
    return tf.reverse(x, tf.range(tf.rank(x)) if axis is None else ravel(asarray(axis, tf.int32)))


def fliplr(m: Any) -> Tensor:
    """`flip` along axis 1."""
    return flip(at_least(asarray(m), 2), 1)


def flipud(m: Any) -> Tensor:
    """`flip` along axis 0."""
    return flip(at_least(asarray(m), 1), 0)


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    """Makes `k` quarter turns, from the first of two axes towards the second."""
    x, turns = asarray(m), int(k) % 4
    i, j = axes_of(axes, rank_of(x))
    flipped = flip(x, [[], [j], [i, j], [i]][turns])
    return swapaxes(flipped, i, j) if turns % 2 else flipped


def roll(a: Any, shift: Any, axis: Any = None) -> Tensor:
    """Moves the elements forward along some axes, or in flat order. Those that pass the end come in at the start."""
    x = asarray(a)
    if axis is None:
        return tf.reshape(roll(ravel(x), shift, 0), tf.shape(x))
    shifts, axes = broadcast([ravel(asarray(value, tf.int64)) for value in (shift, axis)])
    return tf.roll(x, shifts, axes)


def _parts(arrays: Any) -> list[Tensor]:
    """The things to join, in their common dtype. A tensor stands for its rows."""
    parts = promoted(*(tf.unstack(arrays) if isinstance(arrays, Operand) else arrays))
    if not parts:
        raise ValueError("There must be at least one array to join.")
    return parts


def concatenate(arys: Any, axis: Any = 0) -> Tensor:
    """Joins along an axis; or if that is None, joins the flattened values."""
    parts = _parts(arys)
    return tf.concat([ravel(x) for x in parts], 0) if axis is None else tf.concat([at_least(x, 1) for x in parts], axis)


def append(arr: Any, values: Any, axis: Any = None) -> Tensor:
    """`concatenate` of the two."""
    return concatenate([asarray(arr), asarray(values)], axis)


def stack(arrays: Any, axis: int = 0) -> Tensor:
    """Joins values of one shape along a new axis."""
    return moveaxis(arrays, 0, axis) if isinstance(arrays, Operand) else tf.stack(_parts(arrays), axis)


def hstack(tup: Any) -> Tensor:
    """Joins along axis 1; or scalars and vectors, end to end."""
    parts = [with_rank(x, 1) for x in _parts(tup)]
    return tf.concat(parts, 0 if parts[0].ndim == 1 else 1)


def vstack(tup: Any) -> Tensor:
    """Joins along axis 0, after `atleast_2d`."""
    return tf.concat([with_rank(x, 2) for x in _parts(tup)], 0)


def dstack(tup: Any) -> Tensor:
    """Joins along axis 2, after `atleast_3d`."""
    return tf.concat([_three_axes(x) for x in _parts(tup)], 2)


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Cuts an axis into a number of equal parts, or before each of the listed positions."""
    x, cuts = asarray(ary), indices_or_sections
    axis = axis_of(x, axis)
    if isinstance(cuts, numbers.Integral) or getattr(cuts, "ndim", None) == 0:
        if int(cuts) < 1 or (x.shape[axis] or 0) % int(cuts):
            raise ValueError(f"Axis {axis} of the shape {x.shape} can't be cut into {int(cuts)} equal parts.")
        return tf.split(x, int(cuts), axis)
    bounds = [None, *cuts, None]
    return [sliced(x, axis, slice(start, stop)) for start, stop in itertools.pairwise(bounds)]


def hsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split` along axis 1, or along a vector."""
    x = asarray(ary)
    return split(x, indices_or_sections, 0 if x.ndim == 1 else 1)


def vsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split` along axis 0."""
    return split(ary, indices_or_sections, 0)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split` along axis 2."""
    return split(ary, indices_or_sections, 2)


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeats each slice along an axis, by one count or by one each. With no axis, it flattens first."""
    x, axis = flat_unless(a, axis)
    return tf.repeat(x, repeats, axis)


def tile(a: Any, reps: Any) -> Tensor:
    """Repeats the whole value along each axis. It and `reps` are lined up at their ends."""
    counts = [to_size(count) for count in to_sizes(reps)]
    x = with_rank(asarray(a), len(counts))
    return tf.tile(x, asarray([1] * (rank_of(x) - len(counts)) + counts, tf.int32))


def _mirrored(places: Tensor, period: Any, last: Any) -> Tensor:
    places %= period
    return tf.minimum(places, last - places)


# For each mode of padding: where, in an axis of size n, the places outside it take their values from.
_SOURCES = {
    "edge": lambda places, n: tf.clip_by_value(places, 0, n - 1),
    "wrap": lambda places, n: places % larger(n, 1),
    "reflect": lambda places, n: _mirrored(places, larger(2 * n - 2, 1), 2 * n - 2),
    "symmetric": lambda places, n: _mirrored(places, larger(2 * n, 1), 2 * n - 1),
}


def pad(array: Any, pad_width: Any, mode: str, **kwargs: Any) -> Tensor:
    """Adds `(before, after)` elements to each axis, in the mode constant, edge, wrap, reflect or symmetric."""
    x, mode = asarray(array), mode.lower()
    fill = kwargs.pop("constant_values", 0) if mode == "constant" else None
    refuse(mode=None if mode in ("constant", *_SOURCES) else mode, **kwargs)
    widths = tf.broadcast_to(asarray(pad_width, tf.int32), [rank_of(x), 2])
    known = tf.get_static_value(widths)
    if known is not None and np.any(known < 0):
        raise ValueError(f"The widths of padding can't be negative, as in {pad_width}.")
    if mode == "constant":
        refuse(constant_values=fill if ndim(fill) else None)
        return tf.pad(x, widths, constant_values=asarray(fill, x.dtype))
    for axis, (before, after) in enumerate(map(tf.unstack, tf.unstack(widths))):
        length = size_of(x, axis)
        x = tf.gather(x, _SOURCES[mode](tf.range(-before, length + after), length), axis=axis)
    return x
