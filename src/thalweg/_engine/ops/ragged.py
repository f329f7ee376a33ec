"""Ops on ragged tensors, which come as flat values and the row splits of each ragged axis, outermost first."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.rules import no_work, shape_held_by
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.sparse_places import offsets_of
from thalweg._engine.primitives import Value
from thalweg._engine.routines.rows import fill_ranges

MANY = 2**14  # values, from which native loops repay their call
_ONE = np.ones((), np.int64)


def lengths_of(splits: Array, count: int | None = None) -> Array:
    """The row lengths, if the splits are well formed and cut this many values."""
    if splits.ndim != 1 or not splits.size or splits[0] != 0:
        raise BadOperand("row splits must be a vector that starts at 0")
    if np.count_nonzero(splits[1:] < splits[:-1]):
        raise BadOperand("row splits must be in ascending order")
    if count is not None and splits[-1] != count:
        raise BadOperand(f"row splits end at {splits[-1]}, but there are {count} values")
    return splits[1:] - splits[:-1]


def nested_lengths(nested: Sequence[Array], values: Array) -> list[Array]:
    """The row lengths of each ragged axis. An op that calls this runs between a function's compiled segments."""
    p.require_eager()
    if not values.ndim:
        raise BadOperand("the values of a ragged tensor can't be a scalar")
    return list(map(lengths_of, nested, [*[splits.size - 1 for splits in nested[1:]], len(values)]))


def splits_of(lengths: Array, dtype: Any) -> Array:
    """The row splits for these lengths."""
    splits = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=splits[1:])
    if np.dtype(dtype).itemsize == 4 and splits[-1] >= 2**31:
        raise BadOperand(f"int32 row splits can't count {splits[-1]} values")
    return splits.astype(dtype, copy=False)


def _ranges(starts: Array, steps: Array, lengths: Array, splits: Array) -> Array:
    """start, start + step, ... for each of the lengths, joined. `splits` are those of the lengths."""
    if (count := int(splits[-1])) >= MANY:
        values = arrays.empty((count,), starts.dtype)
        fill_ranges(
            splits, starts.reshape(-1), steps.reshape(-1), values, items=len(lengths), cycles=20 + count / len(lengths)
        )
        return values
    if steps is _ONE:
        return (starts - splits[:-1]).repeat(lengths) + np.arange(count)
    first, step = (x.repeat(lengths) if x.ndim else x for x in (starts, steps))
    return first + _runs(0, lengths, splits).astype(starts.dtype) * step


def _runs(starts: Any, lengths: Array, splits: Array) -> Array:
    """The same for steps of 1, in int64."""
    return _ranges(np.asarray(starts, np.int64), _ONE, lengths, splits)


def inner_shape(values: Tensor) -> TensorShape:
    """For shape rules: any number of values like these."""
    return TensorShape([None]).concatenate(values.shape[1:])


def _gathered_shapes(nested: list[Tensor], values: Tensor, indices: Tensor, OUTPUT_RAGGED_RANK: int) -> list[Any]:
    rows = indices.shape[0] if indices.shape.rank else None
    counts = [None if i or rows is None else rows + 1 for i in range(OUTPUT_RAGGED_RANK)]
    return [*[[count] for count in counts], inner_shape(values)]


@raw_op(
    "RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, indices: Tindices)"
    " -> output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, output_dense_values: Tvalues",
    Tsplits=INDICES,
    Tindices=INDICES,
    shape=_gathered_shapes,
    work=no_work,
)
def gather(nested: list[Value], values: Value, indices: Value, *, OUTPUT_RAGGED_RANK: int) -> tuple[Any, ...]:
    every, dtype = nested_lengths(nested, values), nested[0].dtype
    if len(nested) + indices.ndim - 1 != OUTPUT_RAGGED_RANK:
        raise BadOperand(f"OUTPUT_RAGGED_RANK must be {len(nested) + indices.ndim - 1}")
    rows = indices.reshape(-1)
    if rows.size and (rows.min() < 0 or rows.max() >= len(every[0])):
        raise BadOperand(f"index {rows.min() if rows.min() < 0 else rows.max()} is outside [0, {len(every[0])})")
    result = [np.arange(math.prod(indices.shape[:i]) + 1) * indices.shape[i] for i in range(1, indices.ndim)]
    for splits, lengths in zip(nested, every):
        result.append(splits_of(chosen := lengths.take(rows), dtype))
        rows = _runs(splits.take(rows), chosen, result[-1])
    return result[0 if indices.ndim else 1 :], values.take(rows, 0)


@gather.gradient
def _(op: Applied, *grads: Tensor) -> tuple[Any, ...]:
    *nested, values, indices = op.inputs
    rows = raw.Reshape(indices, [-1])
    starts, limits = rows, rows + 1
    for splits in nested:
        starts, limits = raw.GatherV2(splits, starts, 0), raw.GatherV2(splits, limits, 0)
    places = raw.RaggedRange(starts, limits, 1).rt_dense_values
    return *[None] * len(nested), IndexedSlices(grads[-1], places, shape_of(values))


def _range_shapes(*bounds: Tensor, Tsplits: DType) -> list[Any]:
    counts = [x.shape[0] if x.shape.rank != 0 else 1 for x in bounds if x.shape.rank != 0] or [1]
    return [[next((count + 1 for count in counts if count is not None), None)], [None]]


@raw_op(
    "RaggedRange(starts: T, limits: T, deltas: T) -> rt_nested_splits: Tsplits, rt_dense_values: T",
    T=INDICES | {dtypes.bfloat16, dtypes.float32, dtypes.float64},
    Tsplits=INDICES,
    shape=_range_shapes,
    work=no_work,
    differentiable=False,
)
def range_(starts: Value, limits: Value, deltas: Value, *, Tsplits: DType = dtypes.int64) -> tuple[Value, Value]:
    p.require_eager()
    shapes = {x.shape for x in (starts, limits, deltas)} - {()}
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        raise BadOperand("starts, limits and deltas must be scalars, or vectors of one length")
    if not deltas.all():
        raise BadOperand("a delta can't be 0")
    if p.is_float(starts):
        counts = np.ceil((limits - starts) / deltas).astype(np.float64)
    else:
        counts = -((starts.astype(np.int64, copy=False) - limits) // deltas)
    counts = np.maximum(counts, 0).reshape(-1)
    if not counts.sum(dtype=np.float64) < 2**62:
        raise BadOperand("the ranges have too many elements, or a bound that is not finite")
    splits = splits_of(counts := counts.astype(np.int64, copy=False), Tsplits.numpy)
    p.checked_shape([int(splits[-1])])
    unit = not p.is_float(starts) and not deltas.ndim and deltas == 1
    return splits, _ranges(p.widened(starts), _ONE if unit else p.widened(deltas), counts, splits)


def _coordinates(nested: Sequence[Array], every: Sequence[Array]) -> list[Array]:
    """Each flat value's index on the first axis, and on each ragged one."""
    columns = [np.arange(len(every[0]))]
    for splits, lengths in zip(nested, every):
        columns = [*[column.repeat(lengths) for column in columns], _runs(0, lengths, splits)]
    return columns


def _sparse_shapes(nested: list[Tensor], values: Tensor) -> list[Any]:
    rank, count = values.shape.rank and values.shape.rank + len(nested), values.shape.num_elements()
    return [[count, rank], [count], [rank]]


@raw_op(
    "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T)"
    " -> sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
    Tsplits=INDICES,
    shape=_sparse_shapes,
    work=no_work,
)
def to_sparse(nested: list[Value], values: Value) -> tuple[Value, ...]:
    every, inner = nested_lengths(nested, values), values.shape[1:]
    outer = [column.reshape(-1, *[1] * len(inner)) for column in _coordinates(nested, every)]
    indices = np.empty((*values.shape, len(outer) + len(inner)), np.int64)
    for axis, column in enumerate([*outer, *np.indices(inner, sparse=True)]):
        indices[..., axis] = column
    shape = [len(every[0]), *[lengths.max(initial=0) for lengths in every], *inner]
    return indices.reshape(values.size, len(shape)), values.reshape(-1), np.array(shape, np.int64)


@to_sparse.gradient
def _(op: Applied, at_indices: Tensor, at_values: Tensor, at_shape: Tensor) -> tuple[Any, ...]:
    return *[None] * (len(op.inputs) - 1), raw.Reshape(at_values, shape_of(op.inputs[-1]))


def _as_splits(kinds: Sequence[str], tensors: Sequence[Array]) -> list[Array]:
    """Partitions that are given as splits or as row ids, as splits."""
    if len(kinds) != len(tensors):
        raise BadOperand(f"there are {len(kinds)} row_partition_types for {len(tensors)} partitions")
    nested, count = [], None
    for i, (kind, x) in enumerate(zip(kinds, tensors)):
        if kind == "FIRST_DIM_SIZE" and i == 0 and len(kinds) > 1 and x.size == 1 and x.item() >= 0:
            count = x.item()
            continue
        if kind == "VALUE_ROWIDS" and count is not None and x.ndim == 1:
            if x.size and (x[0] < 0 or x[-1] >= count or np.count_nonzero(x[1:] < x[:-1])):
                raise BadOperand(f"row ids must be in ascending order, and lie in [0, {count})")
            x = x.searchsorted(np.arange(*p.checked_shape([count + 1])))
        elif kind != "ROW_SPLITS":
            raise BadOperand(f"partition {i}, of shape {list(x.shape)}, can't be {kind}")
        nested.append(x)
        count = int(x.flat[-1]) if x.size else 0
    return nested


def _padded_shape(
    shape: Tensor, values: Tensor, default: Tensor, partitions: list[Tensor], row_partition_types: tuple[str, ...]
) -> TensorShape:
    by_ids = "FIRST_DIM_SIZE" in row_partition_types
    rows = None if by_ids or not partitions[0].shape.rank or not partitions[0].shape[0] else partitions[0].shape[0] - 1
    own = TensorShape([rows, *[None] * (len(partitions) - by_ids)]).concatenate(values.shape[1:])
    if shape.shape.rank == 0:
        return own
    wanted = shape_held_by(shape)
    if wanted is None:
        return TensorShape(None if own.rank is None else [None] * own.rank)
    known = getattr(shape, "_known", getattr(shape, "_array", None))
    free = [False] * len(wanted) if known is None else [bool(size == -1) for size in known.tolist()]
    return TensorShape([own[i] if free[i] and i < (own.rank or 0) else size for i, size in enumerate(wanted)])


@raw_op(
    "RaggedTensorToTensor(shape: Tshape, values: T, default_value: T,"
    " row_partition_tensors: num_row_partition_tensors * Tindex) -> result: T",
    Tshape=INDICES,
    Tindex=INDICES,
    shape=_padded_shape,
    work=no_work,
)
def to_tensor(
    shape: Value, values: Value, default: Value, partitions: list[Value], *, row_partition_types: tuple[str, ...]
) -> Value:
    p.require_eager()
    nested = _as_splits(row_partition_types, partitions)
    every = nested_lengths(nested, values)
    own = [len(every[0]), *[int(lengths.max(initial=0)) for lengths in every], *values.shape[1:]]
    if shape.shape != (len(own),) and (shape.ndim or shape != -1):
        raise BadOperand(f"shape must be -1, or have {len(own)} sizes")
    sizes = own if not shape.ndim else [old if new == -1 else new for old, new in zip(own, shape.tolist())]
    outer, inner = sizes[: len(nested) + 1], sizes[len(nested) + 1 :]
    if inner != own[len(outer) :]:
        raise BadOperand(f"shape must end in {own[len(outer) :]}, the shape of one value")
    if default.ndim > len(inner) or any(a not in (1, b) for a, b in zip(default.shape[::-1], inner[::-1])):
        raise BadOperand(f"a default_value of shape {list(default.shape)} doesn't broadcast to {inner}")
    result = np.empty(p.checked_shape(sizes), values.dtype)
    result[...] = default
    if any(new < old for old, new in zip(own, outer)):
        columns = _coordinates(nested, every)
        inside = np.logical_and.reduce([column < size for column, size in zip(columns, outer)])
        places = offsets_of(np.stack(columns, 1)[inside], outer)
        values = values[inside]
    else:
        places = np.arange(own[0])
        for splits, lengths, size in zip(nested, every, outer[1:]):
            places = _runs(places * size, lengths, splits)
    result.reshape(math.prod(outer), *inner)[places] = values
    return result


@to_tensor.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    _, values, default, *partitions = op.inputs
    kinds, shape, own = op.attrs["row_partition_types"], shape_of(grad), shape_of(values)
    depth = len(kinds) + ("FIRST_DIM_SIZE" not in kinds)

    def at_values() -> Tensor:
        ids = raw.RaggedTensorToTensor(shape[:depth], raw.Range(0, own[0], 1), -1, partitions, **op.bound.parameters)
        return raw.UnsortedSegmentSum(grad, ids, own[0])

    def at_default() -> Tensor:
        padding = raw.RaggedTensorToTensor(shape, raw.Fill(own, False), True, partitions, **op.bound.parameters)
        return unbroadcast(raw.SelectV2(padding, grad, 0), default)

    return None, at_values, at_default
