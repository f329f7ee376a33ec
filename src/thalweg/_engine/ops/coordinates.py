"""Ops that name elements by their coordinates, which lie along the last axis of the indices."""

import math
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import NUMBERS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.gathering import ANY_INDICES, take
from thalweg._engine.ops.rules import given_by_input
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value

Policy = Literal["", "DEFAULT", "ERROR", "IGNORE"]


def _places(indices: Value, shape: sizes.Shape, policy: Policy) -> tuple[Value, sizes.Size, sizes.Shape]:
    """Sees `shape` as rows, one for each coordinate. Gives the indices' rows (-1 if ignored), their count and shape."""
    if not indices.ndim or indices.shape[-1] > len(shape):
        raise BadOperand(f"the last axis of the indices must hold at most {len(shape)} coordinates")
    outer, depth = indices.shape[:-1], int(indices.shape[-1])
    places, inside = p.full(outer, 0, np.int64), p.constant(True)
    for axis, size in enumerate(shape[:depth]):
        coordinate = p.cast(p.reshape(p.slice_axis(indices, len(outer), axis, 1), outer), np.int64)
        limit = p.constant(size, np.int64)
        if policy == "IGNORE":
            inside = inside & (coordinate >= 0) & (coordinate < limit)
        else:
            p.check_indices(coordinate, size, f"on axis {axis}, index")
        places = places * limit + coordinate
    return p.select(inside, places, -1) if policy == "IGNORE" else places, math.prod(shape[:depth]), shape[depth:]


def _gather_work(params: Array, indices: Array, bad_indices_policy: str) -> int:
    return indices.size * math.prod(params.shape[indices.shape[-1] :]) if indices.ndim else 0


@raw_op("GatherNd(params: Tparams, indices: Tindices) -> output: Tparams", Tindices=ANY_INDICES, work=_gather_work)
def gather_nd(params: Value, indices: Value, *, bad_indices_policy: Policy = "") -> Value:
    places, count, row = _places(indices, params.shape, bad_indices_policy)
    found = take(p.reshape(params, (count, *row)), places, 0)
    if bad_indices_policy != "IGNORE":
        return found
    zero = p.constant(b"" if params.dtype == object else 0, params.dtype)
    return p.select(p.reshape(places >= 0, places.shape + (1,) * len(row)), found, zero)


@gather_nd.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    indices, shape = (raw.Cast(x, DstT=dtypes.int64) for x in (op.inputs[1], shape_of(op.inputs[0])))
    return raw.ScatterNd(indices, grad, shape, **op.bound.parameters)


@raw_op(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> output: T",
    T=NUMBERS,
    Tindices=ANY_INDICES,
    ranks={"shape": 1},
    shape=given_by_input(2),
)
def scatter_nd(indices: Value, updates: Value, shape: Value, *, bad_indices_policy: Policy = "") -> Value:
    whole = p.checked_shape(p.to_sizes(shape))
    places, count, row = _places(indices, whole, bad_indices_policy)
    sizes.merge(updates.shape, places.shape + row, "the shapes of the updates and of what the indices name")
    rows = p.reshape(p.widened(updates), (places.size, math.prod(row)))
    return p.cast(p.reshape(p.segment_sum(rows, p.reshape(places, (places.size,)), count), whole), updates.dtype)


@scatter_nd.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    return None, raw.GatherNd(grad, op.inputs[0], **op.bound.parameters)


def with_own_coordinates(indices: Tensor, count: int) -> Tensor:
    """Puts before each row of coordinates its own position along the first `count` axes."""
    if indices.dtype is dtypes.int16:
        indices = raw.Cast(indices, DstT=dtypes.int32)
    shape = shape_of(indices)
    ones = [1] * indices.shape.rank if indices.shape.rank else raw.OnesLike(shape)
    column = raw.ConcatV2([shape[:-1], [1]], 0)
    columns = []
    for axis in range(count):
        positions = raw.Reshape(raw.Range(0, shape[axis], 1), raw.ConcatV2([[shape[axis]], ones[axis + 1 :]], 0))
        columns.append(raw.BroadcastTo(raw.Cast(positions, DstT=indices.dtype), column))
    return raw.ConcatV2([*columns, indices], -1)
