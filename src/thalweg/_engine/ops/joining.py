"""Ops that join tensors, repeat them, or take them apart."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import INDICES, NUMBERS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.sizes import Size, merge
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.rules import no_work, ranked_by
from thalweg._engine.ops.shapes import axis_in, shape_of, size_of
from thalweg._engine.primitives import Value


def _packed_shape(values: list[Tensor], axis: int) -> list[int | None] | None:
    shape = next((x.shape.as_list() for x in values if x.shape.rank is not None), None)
    if shape is not None:
        shape.insert(p.axis_of(axis, len(shape) + 1), len(values))
    return shape


@raw_op("Pack(values: N * T) -> output: T", shape=_packed_shape)
def pack(values: list[Value], *, axis: int = 0) -> Value:
    return p.stack(values, axis)


@pack.gradient
def _(op: Applied, grad: Tensor) -> list[Tensor]:
    return raw.Unpack(grad, num=len(op.inputs), axis=op.attrs["axis"])


@raw_op("Unpack(value: T) -> output: num * T", work=no_work)
def unpack(value: Value, *, num: int, axis: int = 0) -> list[Value]:
    axis = p.axis_of(axis, value.ndim)
    if value.shape[axis] != num or num < 0:
        raise BadOperand(f"axis {axis} has size {value.shape[axis]}, so it doesn't give {num} tensors")
    shape = value.shape[:axis] + value.shape[axis + 1 :]
    return [p.reshape(p.slice_axis(value, axis, index, 1), shape) for index in range(num)]


@unpack.gradient
def _(op: Applied, *grads: Tensor) -> Tensor:
    return raw.Pack(grads, axis=op.attrs["axis"])


def _resized_shape(tensors: Sequence[Tensor], axis: Tensor) -> list[int | None] | None:
    """The shape of any of the tensors, less what is known of one axis."""
    shape = next((x.shape.as_list() for x in tensors if x.shape.rank is not None), None)
    if shape is None or (known := static_value(axis)) is None:
        return shape and [None] * len(shape)
    shape[axis_in(known, len(shape))] = None
    return shape


@raw_op("ConcatV2(values: N * T, axis: Tidx) -> output: T", Tidx=INDICES, ranks={"axis": 0}, shape=_resized_shape)
def concat(values: list[Value], axis: Value) -> Value:
    return p.concatenate(values, axis_in(axis, values[0].ndim))


@raw_op(
    "Concat(concat_dim: int32, values: N * T) -> output: T",
    ranks={"concat_dim": 0},
    shape=lambda concat_dim, values: _resized_shape(values, concat_dim),
)
def concat_v1(concat_dim: Value, values: list[Value]) -> Value:
    return concat.meaning(values, concat_dim)


def _parted(grad: Tensor, values: Sequence[Tensor], axis: Tensor) -> list[Tensor]:
    lengths = [size_of(x, axis) for x in values]
    return raw.SplitV(grad, lengths, raw.Cast(axis, DstT=dtypes.int32), num_split=len(values))


concat.gradient(lambda op, grad: _parted(grad, op.inputs[:-1], op.inputs[-1]))
concat_v1.gradient(lambda op, grad: [None, *_parted(grad, op.inputs[1:], op.inputs[0])])


@raw_op(
    "ConcatOffset(concat_dim: int32, shape: N * shape_type) -> offset: N * shape_type",
    shape_type=INDICES,
    ranks={"concat_dim": 0, "shape": 1},
    shape=lambda concat_dim, shape: [x.shape for x in shape],
    differentiable=False,
)
def concat_offset(concat_dim: Value, shape: list[Value]) -> list[Value]:
    shapes = [p.to_sizes(x) for x in shape]
    rank, dtype = len(shapes[0]), shape[0].dtype
    axis = axis_in(concat_dim, rank)
    beside = [(*each[:axis], *each[axis + 1 :]) for each in shapes]
    if any(len(each) != rank for each in shapes):
        raise BadOperand(f"the shapes {shapes} differ in rank")
    for other in beside:
        merge(beside[0], other, f"the sizes beside axis {axis}")
    starts = itertools.accumulate((each[axis] for each in shapes[:-1]), initial=0)
    return [p.from_sizes([start if i == axis else 0 for i in range(rank)], dtype) for start in starts]


@raw_op("ParallelConcat(values: N * T) -> output: T", shape=lambda values, shape: shape)
def parallel_concat(values: list[Value], *, shape: TensorShape) -> Value:
    if not shape.rank or not shape.is_fully_defined() or shape[0] != len(values):
        raise BadOperand(f"the shape must be fully defined, and start with {len(values)}, but is {shape}")
    rows = [p.reshape(x, merge(x.shape, (1, *shape[1:]), "the shapes of a value and a row")) for x in values]
    return p.concatenate(rows, 0)


parallel_concat.gradient(lambda op, grad: raw.Split(0, grad, num_split=len(op.inputs)))


def _pieces(value: Value, axis: int, lengths: Sequence[Size]) -> list[Value]:
    starts = itertools.accumulate(lengths, initial=0)
    return [p.slice_axis(value, axis, start, length) for start, length in zip(starts, lengths)]


def _rejoined(grads: Sequence[Tensor], axis: Tensor) -> Tensor:
    return raw.ConcatV2(grads, axis) if len(grads) > 1 else grads[0]


@raw_op(
    "Split(split_dim: int32, value: T) -> output: num_split * T",
    ranks={"split_dim": 0},
    shape=lambda split_dim, value, num_split: [_resized_shape([value], split_dim)] * num_split,
    work=no_work,
)
def split(split_dim: Value, value: Value, *, num_split: int) -> list[Value]:
    axis = axis_in(split_dim, value.ndim)
    if num_split < 1 or value.shape[axis] % num_split != 0:
        raise BadOperand(f"axis {axis}, of size {value.shape[axis]}, doesn't split into {num_split} equal parts")
    return _pieces(value, axis, [value.shape[axis] // num_split] * num_split)


@split.gradient
def _(op: Applied, *grads: Tensor) -> tuple[None, Tensor]:
    return None, _rejoined(grads, op.inputs[0])


@raw_op(
    "SplitV(value: T, size_splits: Tlen, split_dim: int32) -> output: num_split * T",
    Tlen=INDICES | {dtypes.int8},
    ranks={"size_splits": 1, "split_dim": 0},
    shape=lambda value, size_splits, split_dim, num_split: [_resized_shape([value], split_dim)] * num_split,
    work=no_work,
)
def split_v(value: Value, size_splits: Value, split_dim: Value, *, num_split: int) -> list[Value]:
    axis, lengths = axis_in(split_dim, value.ndim), p.to_sizes(size_splits)
    if num_split < 1 or len(lengths) != num_split:
        raise BadOperand(f"{len(lengths)} sizes don't give {num_split} parts")
    free = [i for i, length in enumerate(lengths) if type(length) is int and length == -1]
    if len(free) == 1:
        lengths[free[0]] = value.shape[axis] - (sum(lengths) + 1)
    if any(length < 0 for length in lengths) or sum(lengths) != value.shape[axis]:
        raise BadOperand(f"axis {axis}, of size {value.shape[axis]}, doesn't split into {p.to_sizes(size_splits)}")
    return _pieces(value, axis, lengths)


@split_v.gradient
def _(op: Applied, *grads: Tensor) -> Tensor:
    return _rejoined(grads, op.inputs[2])


def interleaved(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """One item from each, by turns."""
    return [item for pair in zip(first, second) for item in pair]


@raw_op(
    "Tile(input: T, multiples: Tmultiples) -> output: T",
    Tmultiples=INDICES,
    ranks={"multiples": 1},
    shape=ranked_by(1),
    work=lambda input, multiples: input.size * math.prod(multiples.ravel().tolist()),
)
def tile(input: Value, multiples: Value) -> Value:
    counts = p.to_sizes(multiples)
    if len(counts) != input.ndim or any(count < 0 for count in counts):
        raise BadOperand(f"multiples must be {input.ndim} counts, one for each axis, but is {counts}")
    spaced = p.reshape(input, interleaved([1] * input.ndim, input.shape))
    repeated = p.broadcast_to(spaced, interleaved(counts, input.shape))
    return p.reshape(repeated, [0 if 0 in pair else math.prod(pair) for pair in zip(counts, input.shape)])


@tile.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, multiples = op.inputs
    pairs = raw.Reshape(raw.Pack([raw.Cast(multiples, DstT=dtypes.int32), shape_of(x)], axis=1), [-1])
    return raw.Sum(raw.Reshape(grad, pairs), raw.Range(0, raw.Size(pairs), 2))


@raw_op("TileGrad(input: T, multiples: int32) -> output: T", T=NUMBERS, ranks={"multiples": 1}, shape=ranked_by(1))
def tile_grad(input: Value, multiples: Value) -> Value:
    counts = p.to_sizes(multiples)
    if len(counts) != input.ndim or any(n < 1 or size % n != 0 for size, n in zip(input.shape, counts)):
        raise BadOperand(f"multiples must have a positive divisor for each axis, but is {counts}")
    spaced = p.reshape(input, interleaved(counts, [size // n for size, n in zip(input.shape, counts)]))
    return p.reduce_sum(spaced, range(0, spaced.ndim, 2))


tile_grad.gradient(lambda op, grad: tile(grad, op.inputs[1]))
