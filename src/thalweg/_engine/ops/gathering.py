"""Ops that choose elements: by index, or by a condition."""

import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, NUMBERS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import Gradient, IndexedSlices
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.shapes import axis_in, shape_of, size_of
from thalweg._engine.ops.variables import looking_at, storage_of
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.reductions import DOUBLED

ANY_INDICES = INDICES | {dtypes.int16}


def take(x: Value, indices: Value, axis: int) -> Value:
    """Replaces an axis by the elements at the indices, which the caller has checked."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    blocks = p.reshape(x, (math.prod(before), x.shape[axis], math.prod(after)))
    return p.reshape(p.gather(blocks, p.reshape(indices, (indices.size,))), (*before, *indices.shape, *after))


def _batch_rank(batch_dims: int, indices: Value) -> int:
    if abs(batch_dims) > indices.ndim:
        raise BadOperand(f"batch_dims is {batch_dims}, but the indices have rank {indices.ndim}")
    return batch_dims + indices.ndim if batch_dims < 0 else batch_dims


def _gather(params: Value, indices: Value, axis: int, batch_rank: int) -> Value:
    if axis < batch_rank:
        raise BadOperand(f"axis {axis} is one of the {batch_rank} batch axes")
    length, after = params.shape[axis], params.shape[axis + 1 :]
    p.check_indices(indices, length, "index")
    if not batch_rank:
        return take(params, indices, axis)
    batch = sizes.merge(params.shape[:batch_rank], indices.shape[:batch_rank], "the batch shapes")
    between, chosen = params.shape[batch_rank:axis], indices.shape[batch_rank:]
    # All axes up to the gathered one become one, so each index moves to the start of its own block.
    blocks = math.prod(batch + between)
    starts = p.reshape(p.iota(blocks, np.int64) * p.constant(length, np.int64), batch + between + (1,) * len(chosen))
    offsets = p.reshape(p.cast(indices, np.int64), batch + (1,) * len(between) + chosen)
    return take(p.reshape(params, (blocks * length, *after)), starts + offsets, 0)


def _as_rows(grad: Tensor, indices: Tensor, shape: Tensor) -> IndexedSlices:
    if indices.shape.rank != 1:
        indices = raw.Reshape(indices, [-1])
        grad = raw.Reshape(grad, raw.ConcatV2([shape_of(indices), shape[1:]], 0))
    return IndexedSlices(grad, indices, shape)


def _gather_gradient(params: Tensor, indices: Tensor, axis: Any, batch_dims: int, grad: Tensor) -> Gradient:
    if not batch_dims and (axis if isinstance(axis, int) else static_value(axis)) == 0:
        return _as_rows(grad, indices, shape_of(params))
    shape, index_shape, length = shape_of(params), shape_of(indices), size_of(params, axis)
    parts = shape[:axis], shape[axis:][1:], index_shape[:batch_dims], index_shape[batch_dims:]
    blocks, inner, batch, count = (raw.Prod(part, 0) for part in parts)
    starts = raw.Reshape(raw.Range(0, blocks, 1) * length, [batch, -1, 1])
    places = starts + raw.Reshape(raw.Cast(indices, DstT=dtypes.int32), [batch, 1, count])
    rows = raw.Reshape(grad, [blocks * count, inner])
    return raw.Reshape(raw.UnsortedSegmentSum(rows, raw.Reshape(places, [-1]), blocks * length), shape)


def _gathered_shape(params: Tensor, indices: Tensor, axis: Tensor, batch_dims: int) -> list[None] | None:
    if params.shape.rank is None or indices.shape.rank is None:
        return None
    return [None] * (params.shape.rank - 1 + (-batch_dims if batch_dims < 0 else indices.shape.rank - batch_dims))


def _gather_work(params: Array, indices: Array, axis: Array, batch_dims: int) -> int:
    index = axis_in(axis, params.ndim)
    return indices.size * math.prod(params.shape[_batch_rank(batch_dims, indices) : index] + params.shape[index + 1 :])


@raw_op(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> output: Tparams",
    Tindices=ANY_INDICES,
    Taxis=INDICES,
    ranks={"axis": 0},
    shape=_gathered_shape,
    work=_gather_work,
)
def gather(params: Value, indices: Value, axis: Value, *, batch_dims: int = 0) -> Value:
    return _gather(params, indices, axis_in(axis, params.ndim), _batch_rank(batch_dims, indices))


@gather.gradient
def _(op: Applied, grad: Tensor) -> Gradient:
    params, indices, axis = op.inputs
    return _gather_gradient(params, indices, axis, op.attrs["batch_dims"], grad)


@raw_op(
    "Gather(params: Tparams, indices: Tindices) -> output: Tparams",
    Tindices=INDICES,
    hints={"validate_indices": True},
    work=lambda params, indices: indices.size * math.prod(params.shape[1:]),
)
def gather_rows(params: Value, indices: Value) -> Value:
    return _gather(params, indices, p.axis_of(0, params.ndim), 0)


@gather_rows.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return _gather_gradient(op.inputs[0], op.inputs[1], 0, 0, grad)


# Indices are always checked, whatever `validate_indices` says.
@raw_op(
    "ResourceGather(resource: resource, indices: Tindices) -> output: dtype",
    Tindices=INDICES,
    hints={"validate_indices": True},
    work=no_work,
)
def resource_gather(resource: Value, indices: Value, *, dtype: DType, batch_dims: int = 0) -> Value:
    rank = _batch_rank(batch_dims, indices)
    return looking_at(storage_of(resource, dtype), lambda x: _gather(x, indices, p.axis_of(rank, x.ndim), rank))


@resource_gather.gradient
def _(op: Applied, grad: Tensor) -> Gradient:
    (resource, indices), batch_dims = op.inputs, op.attrs["batch_dims"]
    if not batch_dims:  # a read would make the variable's next update copy it
        return _as_rows(grad, indices, raw.VariableShape(resource))
    axis = raw.Rank(indices) + batch_dims if batch_dims < 0 else batch_dims
    return _gather_gradient(raw.ReadVariableOp(resource, dtype=grad.dtype), indices, axis, batch_dims, grad)


def add_rows(table: Value, places: Value, rows: Value) -> Value:
    """Adds each row to the table's row at its place. Where very many may meet, it does so in double precision."""
    dtype, count = table.dtype, rows.shape[0]
    if dtype.kind == "b":  # native sums of bits would wrap round
        return add_rows(p.cast(table, np.int64), places, p.cast(rows, np.int64)) > 0
    table, rows = p.widened(table), p.widened(rows)
    if table.dtype in DOUBLED and count > 2**10 and (count > 2**16 or count > 16 * table.shape[0]):
        table, rows = (p.cast(x, DOUBLED[x.dtype]) for x in (table, rows))
    return p.cast(p.scatter(table, places, rows, add=True), dtype)


def segment_rows(data: Value, ids: Value, count: sizes.Size) -> tuple[Value, Value, sizes.Shape]:
    """The data as a matrix with a row for each id, the ids as a checked vector, and the shape of the segments."""
    leading = sizes.merge(data.shape[: ids.ndim], ids.shape, "the data's first sizes and the ids' shape")
    shape = p.checked_shape((count, *data.shape[len(leading) :]))
    p.check_indices(ids, count, "segment", lowest=-(2**63))  # rows with negative ids are dropped
    rows = p.reshape(data, (math.prod(leading), math.prod(shape[1:])))
    return rows, p.reshape(ids, rows.shape[:1]), shape


def of_own_segment(segments: Tensor, ids: Tensor) -> Tensor:
    """For gradients: the row of `segments` for each id, or zeros for a negative one."""
    for_dropped = raw.BroadcastTo(raw.Cast(0, DstT=segments.dtype), raw.ConcatV2([[1], shape_of(segments)[1:]], 0))
    rows = raw.Maximum(raw.Cast(ids, DstT=dtypes.int64) + 1, 0)
    return raw.GatherV2(raw.ConcatV2([for_dropped, segments], 0), rows, 0)


@raw_op(
    "UnsortedSegmentSum(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> output: T",
    T=NUMBERS,
    Tindices=ANY_INDICES,
    Tnumsegments=INDICES,
    ranks={"num_segments": 0},
)
def unsorted_segment_sum(data: Value, segment_ids: Value, num_segments: Value) -> Value:
    rows, ids, shape = segment_rows(data, segment_ids, p.to_sizes(num_segments))
    return p.reshape(add_rows(p.full((shape[0], rows.shape[1]), 0, data.dtype), ids, rows), shape)


@unsorted_segment_sum.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return of_own_segment(grad, op.inputs[1])


@raw_op(
    "Select(condition: bool, t: T, e: T) -> output: T",
    shape=lambda condition, t, e: t.shape.merge_with(e.shape),
    work=lambda condition, t, e: t.size if condition.ndim else 0,
)
def select(condition: Value, t: Value, e: Value) -> Value:
    shape = sizes.merge(t.shape, e.shape, "the shapes of t and e")
    # A scalar chooses a whole operand, and a vector chooses rows.
    if not condition.ndim and p.is_constant(condition):
        return p.reshape(t if p.to_array(condition) else e, shape)
    covered = shape[: condition.ndim] if condition.ndim < 2 else shape
    covered = sizes.merge(condition.shape, covered, "the shapes of the condition and what it chooses")
    chosen = p.select(p.reshape(condition, covered + (1,) * (len(shape) - len(covered))), t, e)
    return p.reshape(chosen, covered + shape[len(covered) :])


@select.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    condition, zeros = op.inputs[0], raw.ZerosLike(grad)
    return None, lambda: raw.Select(condition, grad, zeros), lambda: raw.Select(condition, zeros, grad)


@raw_op("SelectV2(condition: bool, t: T, e: T) -> output: T", batching="broadcasting")
def select_v2(condition: Value, t: Value, e: Value) -> Value:
    return p.select(condition, t, e)


@select_v2.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    condition, t, e = op.inputs
    return (
        None,
        lambda: unbroadcast(raw.SelectV2(condition, grad, 0), t),
        lambda: unbroadcast(raw.SelectV2(condition, 0, grad), e),
    )
