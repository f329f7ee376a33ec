"""Choosing parts of ragged tensors: `[]`, gathers and masks."""

import operator
from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg.ragged._partition import RowPartition, by_lengths, uniform
from thalweg.ragged._rows import (
    as_index,
    fully_cut,
    known_rank,
    matched,
    owners,
    ragged_rank,
    require_same_rows,
    rooted,
    row_range,
    take_ranges,
    take_rows,
    true_places,
)
from thalweg.ragged._tensor import RaggedTensor, count_rows, levels, shallowed, wrap
from thalweg.ragged._vectors import Size, arange, cast, require, settled, static, static_axis, take

_ALL = slice(None)


def _scalar(key: Any, dtype: Any) -> Size:
    if not isinstance(key, Operand):
        try:
            return operator.index(key)
        except TypeError:
            raise TypeError(f"A RaggedTensor's index must be an integer, a slice, None or ..., not {key!r}.") from None
    key = convert_to_tensor(key)
    if key.ndim not in (0, None):
        raise TypeError(f"A tensor that indexes a RaggedTensor must be a scalar, not of shape {key.shape}.")
    return settled(as_index(key, dtype))


def _is_all(key: Any) -> bool:
    return type(key) is slice and all(part is None for part in (key.start, key.stop, key.step))


def _bounds(key: slice, lengths: Tensor) -> tuple[Tensor, Tensor, Size]:
    """What `key.indices(length)` gives, for each length."""
    step = 1 if key.step is None else _scalar(key.step, lengths.dtype)
    require(step != 0, "The step of a slice can't be 0.")
    backward = -int(step < 0) if type(step) is int else -cast(step < 0, lengths.dtype)  # -1 or 0
    low, high = raw.ZerosLike(lengths) + backward, lengths + backward

    def bound(given: Any, if_forward: Tensor, if_backward: Tensor) -> Tensor:
        if given is None:
            return raw.SelectV2(step < 0, if_backward, if_forward)
        place = _scalar(given, lengths.dtype)
        return raw.Minimum(raw.Maximum(raw.SelectV2(place < 0, lengths + place, place), low), high)

    return bound(key.start, low, high), bound(key.stop, high, low), step


def _sliced_rows(x: RaggedTensor, key: slice) -> RaggedTensor:
    """`x[:, key]`."""
    rows = x._partitions[0]
    (first, last, step), starts = _bounds(key, rows.row_lengths()), rows.row_starts()
    result = take_ranges(x.values, starts + first, starts + last, step)
    if not rows.is_uniform():
        return result
    length = count_rows(arange(rows._uniform, rows.dtype)[key], rows.dtype)
    return wrap(result.values, [uniform(rows._row_count(), length, rows.dtype)])


def _place(key: Any, count: Size, dtype: Any) -> Size:
    index = _scalar(key, dtype)
    if type(index) is int and type(count) is int and not -count <= index < count:
        raise IndexError(f"The index {index} is out of range for an axis of size {count}.")
    require((index >= -count) & (index < count), "The index of a RaggedTensor is out of range.")
    return index if type(index) is int and index >= 0 else index % count


def _inner(x: Any, keys: list[Any]) -> Any:
    """`x[:, *keys]`."""
    if all(map(_is_all, keys)):
        return x
    if not isinstance(x, RaggedTensor):
        return x[(_ALL, *keys)]
    (key, *rest), rows = keys, x._partitions[0]
    if key is None:
        inner = _inner(x, rest)
        return wrap(inner, [uniform(rows._row_count(), 1, rows.dtype)])
    if isinstance(key, slice):
        x = x if _is_all(key) else _sliced_rows(x, key)
        return wrap(_inner(x.values, rest), x._partitions[:1])
    if not rows.is_uniform():
        raise ValueError("A ragged axis can't be indexed by an integer, since some rows may lack it. Use a slice.")
    return _inner(take_rows(x.values, rows.row_starts() + _place(key, rows._uniform, rows.dtype)), rest)


def _outer(x: Any, keys: list[Any]) -> Any:
    if not keys:
        return x
    if not isinstance(x, RaggedTensor):
        return x[tuple(keys)]
    (key, *rest), rows = keys, x._partitions[0]
    if key is None:
        return rooted(_outer(x, rest), rows.dtype)
    count = rows._row_count()
    if not isinstance(key, slice):
        index = _place(key, count, rows.dtype)
        row = row_range(x.values, rows._splits[index], rows._splits[index + 1])
        if rows.static_uniform_row_length is not None and isinstance(row, Tensor):
            row.set_shape([rows.static_uniform_row_length, *row.shape[1:]] if row.shape.rank else None)
        return _outer(row, rest)
    if not _is_all(key):
        key = slice(*[None if x is None else _scalar(x, rows.dtype) for x in (key.start, key.stop, key.step)])
        if key.step is None and not any(isinstance(x, Tensor) for x in (key.start, key.stop, count)):
            start, limit, _ = key.indices(count)
            x = row_range(x, start, max(start, limit))
        else:
            x = take_rows(x, arange(count, rows.dtype)[key])
    return _inner(x, rest)


def getitem(rt_input: RaggedTensor, key: Any) -> Any:
    """Python's indexing. Only the first axis and uniform ones take an integer; every axis takes a slice."""
    keys = list(key) if isinstance(key, list | tuple) else [key]
    dots = [i for i, x in enumerate(keys) if x is ...]
    used = sum(x is not None for x in keys) - len(dots)
    rank = known_rank(rt_input, "what ... indexes") if dots else rt_input.shape.rank
    if len(dots) > 1 or (rank is not None and used > rank):
        raise IndexError(f"There are too many indices for a RaggedTensor of shape {rt_input.shape}.")
    if dots and rank:
        keys[dots[0] : dots[0] + 1] = [_ALL] * (rank - used)
    return _outer(rt_input, keys)


def _within(rows: RowPartition, which: Tensor, offsets: Tensor) -> Tensor:
    """The places among the values of these offsets into these rows."""
    require((offsets >= 0) & (offsets < take(rows.row_lengths(), which)), "An index is out of range for its row.")
    return take(rows._splits, which) + offsets


def _by_batch(params: Any, indices: Any, count: int, spare: int, dtype: Any) -> tuple[Any, tuple[RowPartition, ...]]:
    """The indices, with one row for each batch on the first `count` axes; and the partitions of those axes."""
    flat, partitions = fully_cut(rooted(indices, dtype), "the indices", dtype, spare)
    require_same_rows(levels(rooted(params, dtype), count)[1], partitions[:count], "The batch axes of both operands")
    return wrap(as_index(flat, dtype), partitions[count:]), partitions[:count]


def _with_rows(x: Any, dtype: Any) -> tuple[Tensor, Tensor, tuple[RowPartition, ...]]:
    """The flat values, the outermost row of each, and the partitions."""
    flat, partitions = levels(x)
    return flat, owners(partitions) if partitions else arange(count_rows(flat, dtype), dtype), partitions


def gather(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0, name: Any = None
) -> Any:
    """`tf.gather`."""
    (params, indices), dtype = matched([params, indices])
    if batch_dims:
        batch_dims = static_axis(batch_dims, known_rank(indices, "the indices") + (batch_dims > 0), "batch_dims")
    axis = static_axis(batch_dims if axis is None else axis, params.shape.rank)
    if axis < batch_dims:
        raise ValueError(f"axis {axis} is one of the {batch_dims} batch axes.")
    if axis == 0 and not isinstance(params, RaggedTensor):
        return wrap(take(params, indices._flat), indices._partitions)
    if axis == 0:
        if indices.shape.rank == 0:
            return take_rows(params, raw.ExpandDims(indices, 0)).values
        flat, partitions = fully_cut(indices, "the indices", dtype)
        return wrap(take_rows(params, flat), partitions)
    if not batch_dims and not isinstance(indices, RaggedTensor) and axis > params.ragged_rank:
        return wrap(raw.GatherV2(params._flat, indices, axis - params.ragged_rank), params._partitions)
    depth = min(axis - 1, ragged_rank(params))
    flat, partitions = levels(rooted(params, dtype), axis + 1)
    chosen = _by_batch(params, indices, batch_dims, 0, dtype)[0]
    if axis > batch_dims:  # each row along the axis gets the indices of its batch
        chosen = take_rows(chosen, owners(partitions[batch_dims:axis]))
    offsets, which, inner = _with_rows(chosen, dtype)
    found = take_rows(wrap(flat, partitions[axis + 1 :]), _within(partitions[axis], which, offsets))
    return shallowed(wrap(found, [*partitions[1:axis], *inner]), depth)


def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: Any = None, bad_indices_policy: str = "") -> Any:
    """`tf.gather_nd`."""
    if bad_indices_policy not in ("", "DEFAULT", "ERROR"):
        raise errors.UnimplementedError(None, None, f"Ragged tensors don't support the policy {bad_indices_policy!r}.")
    (params, indices), dtype = matched([params, indices])
    rank = known_rank(indices, "the indices")
    if not 0 <= batch_dims < rank or ragged_rank(indices) == rank - 1 > 0 or (depth := indices.shape[-1]) is None:
        raise ValueError(
            f"The indices need a last axis of static size after the batch axes, not shape {indices.shape}."
        )
    if rank == 1:
        return gather_nd(params, indices[None])[0]
    if params.shape.rank is not None and batch_dims + depth > params.shape.rank:
        raise ValueError(f"The indices have {depth} coordinates, which is too many for shape {params.shape}.")
    batches, outer = _by_batch(params, indices, batch_dims, 1, dtype)
    coordinates, places, inner = _with_rows(batches, dtype)
    flat, partitions = levels(rooted(params, dtype), batch_dims + depth)
    for axis in range(depth):
        places = _within(partitions[batch_dims + axis], places, coordinates[:, axis])
    return wrap(take_rows(wrap(flat, partitions[batch_dims + depth :]), places), (*outer, *inner)[1:])


def _as_mask(mask: Any) -> int:
    if mask.dtype is not dtypes.bool:
        raise TypeError(f"The mask must be boolean, not {mask.dtype.name}.")
    if not (rank := known_rank(mask, "the mask")):
        raise ValueError("The mask can't be a scalar.")
    return rank


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """Drops the items of `data` where the mask is false, and keeps the rank. The mask covers the first axes."""
    (data, mask), dtype = matched([data, mask])
    rank = _as_mask(mask)
    flags, cuts = levels(mask, rank - 1, dtype)
    flat, partitions = levels(data, rank - 1, dtype)
    require_same_rows(partitions, cuts, "The data and the mask")
    items = wrap(flat, partitions[rank - 1 :])
    require(count_rows(items, dtype) == count_rows(flags, dtype), "The mask must have the shape of the first axes.")
    kept = take_rows(items, true_places(flags))
    if rank == 1:
        return kept
    kept_before = by_lengths(cast(flags, dtype))._splits
    return wrap(kept, [*partitions[: rank - 2], RowPartition(take(kept_before, cuts[-1]._splits), internal=True)])


def flat_boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = None) -> Any:
    """`tf.boolean_mask`, which merges the axes that the mask covers."""
    if static(axis):
        raise errors.UnimplementedError(None, None, "With ragged tensors, tf.boolean_mask only supports axis=0.")
    (tensor, mask), _ = matched([tensor, mask])
    rank, kept = _as_mask(mask), boolean_mask(tensor, mask)
    return kept.merge_dims(0, rank - 1) if rank > 1 else kept


def coordinates_where(condition: RaggedTensor) -> Tensor:
    """`tf.where` of a condition alone."""
    sparse = condition.to_sparse()
    return take(sparse.indices, true_places(sparse.values))


def reverse(tensor: RaggedTensor, axis: Any, name: str | None = None) -> RaggedTensor:
    """`tf.reverse`."""
    axes = {static_axis(x, tensor.shape.rank) for x in axis}
    return getitem(tensor, [slice(None, None, -1) if i in axes else _ALL for i in range(max(axes, default=0) + 1)])
