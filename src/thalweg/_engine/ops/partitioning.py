"""Dealing rows out to several tensors, and merging them again."""

import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import zero_for
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value


def _row_shape(data: Value, labels: Value) -> sizes.Shape:
    sizes.merge(data.shape[: labels.ndim], labels.shape, "the data's first sizes and the shape of its indices")
    return data.shape[labels.ndim :]


def _rows_like(data: Tensor, labels: Tensor) -> list[int | None] | None:
    return None if None in (data.shape.rank, labels.shape.rank) else [None, *data.shape[labels.shape.rank :]]


def _numbered(labels: Tensor, first: Any = 0) -> Tensor:
    return raw.Reshape(raw.Range(0, raw.Size(labels), 1) + first, shape_of(labels))


@raw_op(
    "DynamicPartition(data: T, partitions: int32) -> outputs: num_partitions * T",
    shape=lambda data, partitions, num_partitions: [_rows_like(data, partitions)] * num_partitions,
    work=no_work,
)
def dynamic_partition(data: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    if num_partitions < 1:
        raise BadOperand(f"num_partitions must be positive, but is {num_partitions}")
    row = _row_shape(data, partitions)
    p.require_eager()
    p.check_indices(partitions, num_partitions, "partition")
    labels, rows = partitions.reshape(-1), data.reshape(partitions.size, *row)
    if num_partitions <= 8:
        return [rows.compress(labels == label, 0) for label in range(num_partitions)]
    order = labels.astype(np.min_scalar_type(num_partitions)).argsort(kind="stable")  # a radix sort, if narrow
    return np.split(rows.take(order, 0), np.bincount(labels, minlength=num_partitions).cumsum()[:-1])


@dynamic_partition.gradient
def _(op: Applied, *grads: Tensor) -> Tensor:
    data, partitions = op.inputs
    origins = dynamic_partition(_numbered(partitions), partitions, num_partitions=len(grads))
    return raw.Reshape(raw.DynamicStitch(origins, grads), shape_of(data))


def _stitch(indices: list[Value], data: list[Value]) -> Value:
    """Where indices repeat the last one wins, and a row that none names is zero."""
    row = _row_shape(data[0], indices[0])
    for part, labels in zip(data, indices):
        row = sizes.merge(row, _row_shape(part, labels), "the shapes of the rows")
    places = np.concatenate([p.to_array(labels).reshape(-1) for labels in indices])
    if places.min(initial=0) < 0:
        raise BadOperand(f"the index {places.min()} is negative")
    count, width = int(places.max(initial=-1)) + 1, math.prod(row)
    rows = p.concatenate([p.reshape(part, (labels.size, width)) for part, labels in zip(data, indices)], 0)
    table = p.broadcast_to(zero_for(rows), (count, width))
    return p.reshape(p.scatter(table, p.constant(places), rows, add=False), (count, *row))


def _stitch_gradient(op: Applied, grad: Tensor) -> list[Tensor | None]:
    indices, numbers, first = op.inputs[: len(op.inputs) // 2], [], 0
    for labels in indices:
        numbers.append(_numbered(labels, first))
        first = first + raw.Size(labels)
    # A row that a later one replaced has no effect, so it reads an extra row of zeros.
    winners, padded = raw.DynamicStitch(indices, numbers), raw.ConcatV2([raw.ZerosLike(grad[:1]), grad], 0)
    won = [raw.Equal(raw.GatherV2(winners, labels, 0), own) for labels, own in zip(indices, numbers)]
    return [None] * len(indices) + [raw.GatherV2(padded, raw.SelectV2(w, i + 1, 0), 0) for w, i in zip(won, indices)]


def _stitched_shape(indices: list[Tensor], data: list[Tensor]) -> list[int | None] | None:
    return next(filter(None, map(_rows_like, data, indices)), None)


for _name in ("DynamicStitch", "ParallelDynamicStitch"):
    _define = raw_op(f"{_name}(indices: N * int32, data: N * T) -> merged: T", shape=_stitched_shape, work=no_work)
    _define(_stitch).gradient(_stitch_gradient)
