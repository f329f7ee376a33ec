"""Joining tensors, taking them apart, repeating and padding them."""

import contextlib
import numbers
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.ops.shapes import size_of
from thalweg._top.values import lone_element


def _check_axis(axis: int, rank: int | None) -> None:
    if rank is not None and not -rank <= axis < rank:
        raise ValueError(f"The axis {axis} is out of range for rank {rank}.")


def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    """Joins a list of tensors along an axis that they have."""
    if not isinstance(values, list | tuple):
        values = [values]
    if len(values) == 1:
        return raw.Identity(values[0], name=name)
    return raw.ConcatV2(values, lone_element(axis), name=name)


def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Joins a list of tensors of one shape along a new axis."""
    if axis == 0:
        return convert_to_tensor(values, name=name)
    values = list(values)
    if values:
        rank = convert_to_tensor(values[0]).ndim
        _check_axis(axis, None if rank is None else rank + 1)
    return raw.Pack(values, axis=axis, name=name)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    """The tensors along an axis, as a list. `num` is their number, and is needed if the size is not static."""
    value = convert_to_tensor(value)
    if num is None:
        _check_axis(axis, value.ndim)
        num = value.shape[axis]
        if num is None:
            raise ValueError(f"The size of axis {axis} of shape {value.shape} is not known, so tf.unstack needs num.")
    return raw.Unpack(value, num=num, axis=axis, name=name)


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = "split"
) -> list[Tensor]:
    """Cuts an axis into a number of equal parts, or into parts of the listed sizes, of which one may be -1."""
    if isinstance(num_or_size_splits, numbers.Integral):
        return raw.Split(axis, value, num_split=num_or_size_splits, name=name)
    lengths = convert_to_tensor(num_or_size_splits)
    if lengths.ndim == 0:
        raise ValueError("num_or_size_splits must be a Python integer or a vector of sizes, not a scalar tensor.")
    num = lengths.shape[0] if num is None else num
    if num is None:
        raise ValueError("The length of num_or_size_splits is not known, so tf.split needs num.")
    return raw.SplitV(value, lengths, axis, num_split=num, name=name)


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeats the whole tensor `multiples[i]` times along each axis `i`."""
    return raw.Tile(input, multiples, name=name)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: str | None = None
) -> Tensor:
    """Adds `paddings[i] = (before, after)` elements to each axis `i`.

    They are `constant_values` in the mode CONSTANT, and a mirror image in the modes SYMMETRIC, which repeats the edge,
    and REFLECT, which doesn't.
    """
    if mode.upper() in ("REFLECT", "SYMMETRIC"):
        return raw.MirrorPad(tensor, paddings, mode=mode.upper(), name=name)
    if mode.upper() != "CONSTANT":
        raise ValueError(f"The mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}.")
    if type(constant_values) is int and constant_values == 0:  # the default, which suits strings and booleans too
        return raw.Pad(tensor, paddings, name=name)
    return raw.PadV2(tensor, paddings, constant_values, name=name)


def parallel_stack(values: Any, name: str | None = "parallel_stack") -> Tensor:
    """`stack` along a new first axis, for tensors whose shape is fully known."""
    rows = [raw.ExpandDims(x, 0) for x in values]
    if not rows:
        raise ValueError("tf.parallel_stack needs at least one tensor.")
    return raw.ParallelConcat(rows, shape=[len(rows), *rows[0].shape[1:]], name=name)


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Repeats each slice along an axis, by one count or by one each. With no axis, it flattens the input first."""
    x, counts = convert_to_tensor(input), convert_to_tensor(repeats, dtype_hint=dtypes.int32)
    if not counts.dtype.is_integer or not isinstance(axis, numbers.Integral | None):
        raise TypeError(f"tf.repeat needs integer repeats and an integer axis, not {counts.dtype.name} and {axis!r}.")
    counts.shape.with_rank_at_most(1)
    if axis is None or x.ndim == 0:
        x, axis = raw.Reshape(x, [-1]), axis or 0
    _check_axis(axis, x.ndim)
    if context.plain and type(x) is EagerTensor and type(counts) is EagerTensor:
        with contextlib.suppress(ValueError, TypeError, MemoryError):  # the general path raises the proper error
            return EagerTensor(x._array.repeat(counts._array, axis), x.dtype)
    length = raw.Cast(size_of(x, axis), DstT=dtypes.int64)
    counts = raw.Cast(counts, DstT=dtypes.int64)
    if counts.shape.num_elements() == 1:
        table = raw.Pack([length, raw.Reshape(counts, [])])
        sources = raw.Reshape(raw.BroadcastTo(raw.ExpandDims(raw.Range(0, length, 1), 1), table), [-1])
        return raw.GatherV2(x, sources, axis, name=name)
    if counts.ndim and x.shape[axis] is not None and counts.shape[0] not in (None, x.shape[axis]):
        raise ValueError(f"{counts.shape[0]} repeats don't fit an axis of size {x.shape[axis]}.")
    counts = raw.BroadcastTo(counts, [length])
    raw.Assert(raw.All(counts >= 0, 0), ["tf.repeat got a negative count:", counts])
    # Each place in the result takes the slice after those that have ended by then.
    ended = raw.UnsortedSegmentSum(raw.OnesLike(counts), raw.Cumsum(counts, 0), raw.Sum(counts, 0) + 1)
    return raw.GatherV2(x, raw.Cumsum(ended[:-1], 0), axis, name=name)
