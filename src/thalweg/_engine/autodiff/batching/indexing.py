"""Rules for ops that take indices."""

from typing import Any

from thalweg._engine.autodiff.batching.arrays import axes, same_slice, sized
from thalweg._engine.autodiff.batching.batch import Call, NoRule, Value, move_axis, rank_of, rule, sizes_of
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.coordinates import with_own_coordinates


@rule("GatherV2")
def _gather(call: Call, params: Value, indices: Value, axis: Value) -> Tensor:
    batch_dims = call.op.attrs["batch_dims"]
    if batch_dims or (params.batched and indices.batched):
        stacked = map(call.batch.stacked, (params, indices))
        return call(*stacked, axes(call, axis), batch_dims=batch_dims + (batch_dims >= 0))
    if params.batched:
        return call(params.tensor, indices.tensor, axes(call, axis))
    if (known := static_value(axis.shared)) is None:
        raise NoRule("its rule needs a constant axis")
    return move_axis(call(params.tensor, indices.tensor, axis.tensor), int(known) % params.rank if known else 0, 0)


@rule("Gather")
def _gather_rows(call: Call, params: Value, indices: Value) -> Any:
    return call.like(lambda params, indices: raw.GatherV2(params, indices, 0), params, indices)


@rule("ResourceGather")
def _resource_gather(call: Call, resource: Value, indices: Value) -> Any:
    if call.op.attrs["batch_dims"] and indices.batched:
        raise NoRule("its rule doesn't cover batch_dims")
    return Value(call(resource.shared, indices.tensor), indices.batched)


@rule("GatherNd")
def _gather_nd(call: Call, params: Value, indices: Value) -> Tensor:
    coordinates = call.batch.stacked(indices)
    return call(params.tensor, with_own_coordinates(coordinates, 1) if params.batched else coordinates)


@rule("StridedSlice")
def _strided_slice(call: Call, x: Value, begin: Value, end: Value, strides: Value) -> Any:
    """With an index for each element, as in `x[i]` or `x[:, i, j]`, it gathers from the axes that are indexed."""
    if not (begin.batched or end.batched):
        return same_slice(call, x, begin, end, strides)
    masks, count = call.op.attrs, begin.shape[0]
    axisless = masks["ellipsis_mask"] | masks["new_axis_mask"]
    indexed, open_ended = masks["shrink_axis_mask"] & ~axisless, masks["begin_mask"] & masks["end_mask"]
    if not (count and indexed) or (indexed | axisless | open_ended) + 1 != 1 << count:
        raise NoRule("its rule covers indices that differ between elements, but not beside a slice with bounds")
    positions = [position for position in range(count) if indexed >> position & 1]
    steps = static_value(strides.shared)
    if steps is None or any(steps[positions] != 1):
        raise NoRule("its rule needs constant strides")
    unindexed = {"shrink_axis_mask": 0, "begin_mask": open_ended | indexed, "end_mask": open_ended | indexed}

    def gather(x: Tensor, begin: Tensor) -> Tensor:
        whole = call(x, 0 * steps, 0 * steps, steps, **unindexed)
        rank = rank_of(whole)
        # Each part of the key gives one axis, except an ellipsis, so those after it count from the end.
        chosen = [at + rank - count if 0 < masks["ellipsis_mask"] < 1 << at else at for at in positions]
        indices = raw.Cast(raw.GatherV2(begin, positions, 0), DstT=dtypes.int64)
        extents = raw.GatherV2(raw.Shape(whole, out_type=dtypes.int64), chosen, 0)
        leading = raw.Transpose(whole, chosen + [axis for axis in range(rank) if axis not in chosen])
        return raw.GatherNd(leading, raw.SelectV2(indices < 0, indices + extents, indices))

    return call.like(gather, x, begin)


@rule("ScatterNd")
def _scatter_nd(call: Call, indices: Value, updates: Value, shape: Value) -> Tensor:
    coordinates = with_own_coordinates(call.batch.stacked(indices), 1)
    whole = Value(raw.Cast(shape.shared, DstT=coordinates.dtype), False)
    return call(coordinates, call.batch.stacked(updates), sized(call, whole))


@rule("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax ScatterNdNonAliasingAdd")
def _tensor_scatter(call: Call, *inputs: Value) -> Tensor:
    tensor, indices, updates = map(call.batch.stacked, inputs)
    return call(tensor, with_own_coordinates(indices, 1), updates)


@rule("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin")
def _segments(call: Call, data: Value, ids: Value, count: Value) -> Tensor:
    if not ids.batched:
        return move_axis(call(move_axis(data.tensor, 0, ids.rank), ids.tensor, count.shared), 1, 0)
    # Each element gets a block of segments. Ids that are negative or too large must stay outside all the blocks.
    own, each, size = (raw.Cast(x, DstT=dtypes.int64) for x in (ids.tensor, count.shared, call.batch.size))
    starts = Value(raw.Range(0, size, 1) * each, True).aligned(ids.rank)
    moved = raw.SelectV2(own < 0, own, own + raw.SelectV2(own < each, starts, (size - 1) * each))
    sums = call(call.batch.stacked(data), moved, size * each)
    return raw.Reshape(sums, [call.batch.size, raw.Cast(each, DstT=dtypes.int32), *sizes_of(sums)[1:]])
