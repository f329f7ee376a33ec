"""Joining, repeating and reshaping ragged tensors."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._indexing import gather
from thalweg.ragged._partition import RowPartition, as_indices, by_lengths, by_rowids, by_splits
from thalweg.ragged._rows import (
    expand_dims,
    fully_cut,
    matched,
    ragged_rank,
    require_same_rows,
    rooted,
    take_ranges,
    take_rows,
)
from thalweg.ragged._tensor import RaggedTensor, count_rows, levels, wrap
from thalweg.ragged._vectors import arange, cast, joined, require, settled, static_axis, take


def _end_to_end(parts: Sequence[Any]) -> Any:
    """Joins tensors of one ragged rank along the first axis."""
    flats, nested = zip(*map(levels, parts))
    return wrap(joined(*flats), [by_lengths(joined(*[x.row_lengths() for x in level])) for level in zip(*nested)])


def _common_rank(values: Sequence[Any]) -> int | None:
    ranks = {x.shape.rank for x in values} - {None}
    if len(ranks) > 1:
        raise ValueError(f"The tensors must have one rank, but have shapes {[x.shape for x in values]}.")
    return ranks.pop() if ranks else None


def concat(values: Any, axis: Any, name: str | None = None) -> Any:
    """`tf.concat`."""
    values, dtype = matched(values if isinstance(values, list | tuple) else [values], one_dtype=True)
    axis, depth = static_axis(axis, _common_rank(values)), max(map(ragged_rank, values))
    if len(values) == 1:
        return values[0]
    flats, nested = zip(*[levels(x, depth, dtype) for x in values])
    if axis == 0:
        return _end_to_end(list(map(wrap, flats, nested)))
    for other in nested[1:]:
        require(nested[0][0]._row_count() == other[0]._row_count(), "The tensors must have equally many rows.")
        require_same_rows(nested[0][: axis - 1], other, "Before the axis, the tensors")
    if axis > depth:
        return wrap(raw.ConcatV2(flats, axis - depth), nested[0])
    # With all the items end to end, a row of the result is one range of them from each tensor.
    stacked = _end_to_end([wrap(flat, partitions[axis - 1 :]) for flat, partitions in zip(flats, nested)])
    starts, limits = (
        raw.Reshape(raw.Transpose(raw.Reshape(x, [len(values), -1]), [1, 0]), [-1])
        for x in (stacked.row_starts(), stacked.row_limits())
    )
    splits = functools.reduce(operator.add, [partitions[axis - 1]._splits for partitions in nested])
    return wrap(take_ranges(stacked.values, starts, limits).values, [*nested[0][: axis - 1], by_splits(splits)])


def stack(values: Any, axis: Any = 0, name: str | None = None) -> Any:
    """Joins ragged or dense tensors of one rank along a new axis. Their sizes may differ after that axis."""
    values, dtype = matched(values if isinstance(values, list | tuple) else [values], one_dtype=True)
    if not values:
        raise ValueError("There must be at least one tensor to stack.")
    rank = _common_rank(values)
    axis, depth = static_axis(axis, None if rank is None else rank + 1), max(map(ragged_rank, values))
    if not depth and rank is not None and axis >= rank - 1 and (rank, axis) != (1, 0):
        return raw.Pack(values, axis=axis)
    if rank == 1:
        return concat([rooted(x, dtype) for x in values], 0)
    depth = depth or (1 if rank is None else min(axis + 1, rank - 1))
    return concat([expand_dims(wrap(*levels(x, depth, dtype)), axis) for x in values], axis)


def stack_dynamic_partitions(data: Any, partitions: Any, num_partitions: Any, name: str | None = None) -> RaggedTensor:
    """Row `i` holds the items of `data` for which `partitions`, which covers its first axes, is `i`."""
    (data, partitions), dtype = matched([data, partitions])
    if not isinstance(data, RaggedTensor) and not isinstance(partitions, RaggedTensor):
        dtype = dtypes.int32 if partitions.dtype is dtypes.int32 else dtype
    if partitions.shape.rank == 0:
        data, partitions = rooted(data, dtype), partitions[None]
    ids, cuts = fully_cut(partitions, "partitions", dtype)
    flat, nested = levels(data, len(cuts), dtype)
    require_same_rows(nested, cuts, "data and partitions")
    items, ids = wrap(flat, nested[len(cuts) :]), cast(ids, dtype)
    count = settled(cast(as_indices(num_partitions, "num_partitions", 0), dtype))
    require(count_rows(items, dtype) == count_rows(ids, dtype), "partitions must have the shape of data's first axes.")
    require((ids >= 0) & (ids < count), "partitions must lie in [0, num_partitions).")
    order = tf.argsort(ids, stable=True)
    return wrap(take_rows(items, order), [by_rowids(take(ids, order), count)])


def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Any]:
    """`tf.dynamic_partition`."""
    if not isinstance(num_partitions, int) or num_partitions < 0:
        raise TypeError(f"num_partitions must be a non-negative int, not {num_partitions!r}.")
    return list(stack_dynamic_partitions(data, partitions, num_partitions))


def tile(input: RaggedTensor, multiples: Any, name: str | None = None) -> RaggedTensor:
    """`tf.tile`."""
    dtype, depth = input.row_splits.dtype, input.ragged_rank
    multiples = cast(as_indices(multiples, "multiples", 1), dtype)
    if None not in (multiples.shape[0], input.shape.rank) and multiples.shape[0] != input.shape.rank:
        raise ValueError(f"There are {multiples.shape[0]} multiples for a tensor of shape {input.shape}.")
    require(multiples >= 0, "multiples must not be negative.")
    flat, partitions = levels(rooted(input, dtype))
    result: Any = raw.Tile(flat, joined([1], multiples[depth + 1 :]))
    for axis, rows in reversed(list(enumerate(partitions))):
        times = settled(multiples[axis])
        if type(times) is not int or times != 1:
            which = arange(rows._row_count() * times, dtype) // raw.Maximum(cast(times, dtype), 1)
            result = take_ranges(result, take(rows.row_starts(), which), take(rows.row_limits(), which)).values
            length = None if rows._uniform is None else rows._uniform * times
            rows = RowPartition(rows._splits * times, uniform_row_length=length, internal=True)
        result = wrap(result, [rows]) if axis else result
    return result


def squeeze(input: RaggedTensor, axis: Any = None, name: str | None = None) -> Any:
    """`tf.squeeze`."""
    if axis is None:
        raise ValueError("To squeeze a RaggedTensor, give the axis.")
    axes = {static_axis(x, input.shape.rank) for x in (axis if isinstance(axis, list | tuple) else [axis])}
    flat, partitions = levels(rooted(input, input.row_splits.dtype))
    for i in axes & {*range(len(partitions))}:
        require(partitions[i].row_lengths() == 1, f"Axis {i} can't be squeezed: its size isn't 1 everywhere.")
    if dense := [i - input.ragged_rank for i in axes if i >= len(partitions)]:
        flat = raw.Squeeze(flat, squeeze_dims=dense)
    kept = [partition for i, partition in enumerate(partitions) if i not in axes]
    return wrap(flat, kept[1:]) if kept else raw.Squeeze(flat, squeeze_dims=[0])


def split(value: RaggedTensor, num_or_size_splits: Any, axis: Any = 0, num: Any = None, name: Any = None) -> list[Any]:
    """`tf.split`."""
    axis, dtype = static_axis(axis, value.shape.rank), value.row_splits.dtype
    size = levels(rooted(value, dtype), axis + 1)[1][axis]._uniform
    if size is None:
        raise ValueError(f"Axis {axis} can't be split, because it is ragged.")
    return [gather(value, part, axis=axis) for part in tf.split(arange(size, dtype), num_or_size_splits, 0, num)]


def rank(input: RaggedTensor, name: str | None = None) -> Tensor:
    """`tf.rank`."""
    return raw.Rank(input._flat) + input.ragged_rank


def ragged_range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> RaggedTensor:
    """A row `range(start, limit, delta)` for each element of these vectors or scalars. Alone, `starts` is limits."""
    bounds = [
        convert_to_tensor(x, dtype) for x in ((0, starts, deltas) if limits is None else (starts, limits, deltas))
    ]
    order = [dtypes.int32, dtypes.int64, dtypes.bfloat16, dtypes.float32, dtypes.float64]
    if others := [x.dtype.name for x in bounds if x.dtype not in order]:
        raise TypeError(f"A ragged range can't be made of {others[0]}.")
    widest = max((x.dtype for x in bounds), key=order.index)
    splits, values = raw.RaggedRange(*[cast(x, widest) for x in bounds], Tsplits=row_splits_dtype, name=name)
    return wrap(values, [by_splits(splits)])


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """The row of each value, given where each row starts and the last one ends."""
    ids = RowPartition.from_row_splits(splits, validate=False).value_rowids()
    return cast(ids, dtypes.as_dtype(out_type or ids.dtype))


def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    """Where each row starts and the last one ends, given the row of each value."""
    dtype = dtypes.as_dtype(out_type or first_dtype([segment_ids, num_segments]) or dtypes.int64)
    ids = cast(as_indices(segment_ids, "segment_ids", 1), dtype)
    count = raw.Max(joined([-1], ids), 0) + 1 if num_segments is None else as_indices(num_segments, "num_segments", 0)
    require(ids >= 0, "segment_ids must not be negative.")
    return by_rowids(ids, count)._splits
