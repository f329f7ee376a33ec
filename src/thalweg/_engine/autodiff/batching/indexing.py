"""Rules for ops that take indices."""

from typing import Any

from thalweg._engine.autodiff.batching.arrays import axes, sized
from thalweg._engine.autodiff.batching.batch import Call, NoRule, Value, move_axis, rule, sizes_of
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
