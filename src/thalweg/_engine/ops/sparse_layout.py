"""Ops that move a sparse tensor's values to other places, or to a dense tensor."""

import math
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, NUMBERS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.rules import given_by_input
from thalweg._engine.ops.shapes import size_of
from thalweg._engine.ops.sparse_places import checked, sparse_op, sparse_shapes, static_rank, taken
from thalweg._engine.primitives import Value

_INT64 = dtypes.int64.numpy


def _scattered(indices: Array, shape: Array, values: Array, default: Array, validate: bool) -> tuple[Array]:
    places.check_inside(indices, dims := shape.tolist())
    dense, offsets = places.filled(dims, default, values.dtype), places.offsets_of(indices, dims)
    if validate:
        places.check_ordered(indices, offsets)
    dense.reshape(-1)[offsets] = values
    return (dense,)


@sparse_op(
    "SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T) -> dense: T",
    Tindices=INDICES,
    ranks={"output_shape": 1, "default_value": 0},
    shape=given_by_input(1),
)
def to_dense(indices: Value, shape: Value, values: Value, default: Value, *, validate_indices: bool = True) -> Value:
    if indices.ndim < 2:
        indices = p.reshape(indices, (indices.size, 1))
    if not values.ndim:
        values = p.broadcast_to(values, indices.shape[:1])
    places.count_and_rank(indices, values, shape)
    result = values.dtype, p.checked_shape(p.to_sizes(shape))
    return p.host_call(partial(_scattered, validate=validate_indices), [indices, shape, values, default], [result])[0]


@to_dense.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    indices, shape, values, _ = op.inputs
    rows = indices if indices.shape.rank == 2 else raw.Reshape(indices, [-1, raw.Size(shape)])

    def at_values() -> Tensor:
        picked = raw.GatherNd(grad, rows)
        return raw.Sum(picked, raw.Range(raw.Rank(values), 1, 1))  # one value may stand for all

    def at_default() -> Tensor:
        listed = raw.SparseToDense(indices, shape, True, False, validate_indices=False)
        return raw.Sum(raw.Reshape(raw.SelectV2(listed, 0, grad), [-1]), 0)

    return None, None, at_values, at_default


def _reordered(*operands: Array) -> tuple[Array, Array]:
    indices, values, shape = checked(*operands)
    order = places.ordering(places.keys_of(indices, shape))
    return taken(indices, order), taken(values, order)


@sparse_op(
    "SparseReorder(input_indices: int64, input_values: T, input_shape: int64)"
    " -> output_indices: int64, output_values: T",
    ranks={"input_indices": 2, "input_values": 1, "input_shape": 1},
)
def reorder(indices: Value, values: Value, shape: Value) -> list[Value]:
    count, rank = places.count_and_rank(indices, values, shape)
    return p.host_call(_reordered, [indices, values, shape], [(_INT64, (count, rank)), (values.dtype, (count,))])


def _numbered(values: Tensor) -> Tensor:
    return raw.Range(0, size_of(values, 0), 1)


def _carried_back(grad: Tensor, sources: Tensor, values: Tensor) -> Tensor:
    """The gradient at values, given which of them went to each place of the result."""
    return raw.UnsortedSegmentSum(grad, sources, size_of(values, 0))


@reorder.gradient
def _(op: Applied, _: Tensor, grad: Tensor) -> tuple[Any, ...]:
    indices, values, shape = op.inputs
    return None, _carried_back(grad, raw.SparseReorder(indices, _numbered(values), shape)[1], values)


def _reshaped(old: list[int], new: list[int]) -> list[int]:
    """The new shape, with its -1 worked out."""
    total, known = math.prod(old), math.prod(size for size in new if size != -1)
    if new.count(-1) > 1 or min(new, default=0) < -1:
        raise BadOperand(f"the new shape {new} may have one size of -1, and no other negative size")
    if total >= 2**63:
        raise BadOperand(f"the dense shape {old} has too many elements")
    if (not known or total % known) if -1 in new else total != known:
        raise BadOperand(f"the {total} elements of the dense shape {old} don't fill the shape {new}")
    return [total // known if size == -1 else size for size in new]


def _moved(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    places.check_inside(indices, old := shape.tolist())
    new = _reshaped(old, new_shape.tolist())
    return indices if new == old else places.places_of(places.offsets_of(indices, old), new), np.array(new, np.int64)


@sparse_op(
    "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64)"
    " -> output_indices: int64, output_shape: int64",
    ranks={"input_indices": 2, "input_shape": 1, "new_shape": 1},
    differentiable=False,
)
def reshape(indices: Value, shape: Value, new_shape: Value) -> list[Value]:
    sizes.merge(indices.shape[1:], shape.shape, "the width of the indices and the rank")
    results = [(_INT64, indices.shape[:1] + new_shape.shape), (_INT64, new_shape.shape)]
    return p.host_call(_moved, [indices, shape, new_shape], results)


def _row_shapes(indices: Tensor, values: Tensor, shape: Tensor, default: Tensor) -> list[Any]:
    rows = (given_by_input(0)(shape) or [None])[:1]
    return [*sparse_shapes(static_rank(indices, shape))[:2], rows, [indices.shape.with_rank(2)[0]]]


@sparse_op(
    "SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T)"
    " -> output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
    ranks={"indices": 2, "values": 1, "dense_shape": 1, "default_value": 0},
    shape=_row_shapes,
)
def fill_empty_rows(indices: Value, values: Value, dense_shape: Value, default: Value) -> tuple[Value, ...]:
    if places.count_and_rank(indices, values, dense_shape)[1] == 0:
        raise BadOperand("a sparse tensor of rank 0 has no rows")
    p.require_eager()
    # Only rows are checked, since the result has values in column 0 even if the shape has no columns.
    places.check_inside(indices[:, :1], dense_shape[:1].tolist())
    rows, empty = indices[:, 0], places.filled(dense_shape[:1].tolist(), True, bool)
    empty[rows] = False
    # In order of row, each value moves on by the number of empty rows before it.
    added, order, shifts = empty.nonzero()[0], places.ordering(rows), empty.cumsum()
    targets = shifts.take(taken(rows, order))
    targets += np.arange(len(rows))
    if order is not None:
        targets[order] = targets.copy()
    all_values = default.reshape(1).repeat(len(rows) + len(added))
    all_indices, unused = np.zeros((len(all_values), indices.shape[1]), np.int64), np.ones(len(all_values), bool)
    all_values[targets], unused[targets] = values, False
    for column, source in zip(all_indices.T, indices.T):
        column[targets] = source
    all_indices[:, 0][unused.nonzero()[0]] = added
    return all_indices, all_values, empty, targets


@fill_empty_rows.gradient
def _(op: Applied, *grads: Tensor) -> tuple[Any, ...]:
    at_values, at_default = raw.SparseFillEmptyRowsGrad(op.outputs[3], grads[1])
    return None, at_values, None, at_default


@raw_op(
    "SparseFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T) -> d_values: T, d_default_value: T",
    T=NUMBERS,
    ranks={"reverse_index_map": 1, "grad_values": 1},
)
def fill_empty_rows_gradient(targets: Value, grad: Value) -> tuple[Value, Value]:
    p.check_indices(targets, grad.size, "index")
    column = p.reshape(p.widened(grad), (grad.size, 1))
    others = p.scatter(column, targets, p.full((targets.size, 1), 0, column.dtype), add=False)
    picked = p.gather(p.reshape(grad, (1, grad.size, 1)), targets)
    return p.reshape(picked, targets.shape), p.cast(p.reduce_sum(others), grad.dtype)


@fill_empty_rows_gradient.gradient
def _(op: Applied, at_values: Tensor, at_default: Tensor) -> tuple[Any, ...]:
    targets, grad = op.inputs
    return None, _carried_back(at_values - at_default, targets, grad) + at_default


def _sliced(x: places.Sparse, start: list[int], size: list[int]) -> tuple[Array, Array, Array]:
    shape = [max(min(first + length, limit) - first, 0) for first, length, limit in zip(start, size, x.shape)]
    inside = np.ones(len(x.values), bool)
    for axis, (first, length) in enumerate(zip(start, shape)):
        if length != x.shape[axis]:
            inside &= (x.indices[:, axis] - first).view(np.uint64) < length
    kept = inside.nonzero()[0]
    indices = x.indices.take(kept, 0)
    for axis in np.flatnonzero(start).tolist():
        indices[:, axis] -= start[axis]
    return indices, x.values.take(kept), np.array(shape, np.int64)


@sparse_op(
    "SparseSlice(indices: int64, values: T, shape: int64, start: int64, size: int64)"
    " -> output_indices: int64, output_values: T, output_shape: int64",
    ranks={"indices": 2, "values": 1, "shape": 1, "start": 1, "size": 1},
    shape=lambda indices, values, *vectors: sparse_shapes(static_rank(indices, *vectors)),
)
def slice_(indices: Value, values: Value, shape: Value, start: Value, size: Value) -> tuple[Value, ...]:
    sizes.merge(start.shape + size.shape, shape.shape * 2, "the lengths of start and size, and the rank")
    x = checked(indices, values, shape)
    if min(start.tolist() + size.tolist(), default=0) < 0:
        raise BadOperand(f"start and size can't be negative, but are {start.tolist()} and {size.tolist()}")
    return _sliced(x, start.tolist(), size.tolist())


@slice_.gradient
def _(op: Applied, *grads: Tensor) -> tuple[Any, ...]:
    indices, values, *rest = op.inputs
    return None, _carried_back(grads[1], raw.SparseSlice(indices, _numbered(values), *rest)[1], values)


def _unsliced(grad: Array, indices: Array, start: Array, sliced: Array) -> tuple[Array]:
    return (places.looked_up(indices, sliced, grad, start),)


@sparse_op(
    "SparseSliceGrad(backprop_val_grad: T, input_indices: int64, input_start: int64, output_indices: int64)"
    " -> val_grad: T",
    T=NUMBERS,
    ranks={"backprop_val_grad": 1, "input_indices": 2, "input_start": 1, "output_indices": 2},
)
def slice_gradient(grad: Value, indices: Value, start: Value, sliced: Value) -> Value:
    places.count_and_rank(sliced, grad, start)
    sizes.merge(indices.shape[1:], start.shape, "the width of the indices and the length of the start")
    return p.host_call(_unsliced, [grad, indices, start, sliced], [(grad.dtype, indices.shape[:1])])[0]


def _split_shapes(axis: Tensor, indices: Tensor, values: Tensor, shape: Tensor, num_split: int) -> list[Any]:
    return [part for part in sparse_shapes(static_rank(indices, shape)) for _ in range(num_split)]


@sparse_op(
    "SparseSplit(split_dim: int64, indices: int64, values: T, shape: int64)"
    " -> output_indices: num_split * int64, output_values: num_split * T, output_shape: num_split * int64",
    ranks={"split_dim": 0, "indices": 2, "values": 1, "shape": 1},
    shape=_split_shapes,
)
def split(split_dim: Value, indices: Value, values: Value, shape: Value, *, num_split: int) -> tuple[Any, ...]:
    x = checked(indices, values, shape)
    axis = p.axis_of(int(split_dim), len(x.shape))
    if not 1 <= num_split <= x.shape[axis]:
        raise BadOperand(f"an axis of size {x.shape[axis]} can't be split into {num_split} parts")
    length, longer = divmod(x.shape[axis], num_split)  # the first parts take one more each
    bounds = [part * length + min(part, longer) for part in range(num_split + 1)]
    owners = np.array(bounds[1:]).searchsorted(x.indices[:, axis], "right")
    order = places.ordering(owners)
    indices, values, owners = (taken(array, order) for array in (x.indices, x.values, owners))
    if order is None:
        indices = indices.copy()
    indices[:, axis] -= np.array(bounds).take(owners)
    ends = owners.searchsorted(np.arange(num_split + 1)).tolist()
    shapes = shape[None].repeat(num_split, 0)
    shapes[:, axis] = np.diff(bounds)
    parts = list(map(slice, ends, ends[1:]))
    return [indices[part] for part in parts], [values[part] for part in parts], list(shapes)


def _split_gradient(op: Applied, grads: list[Any], wanted: list[bool]) -> tuple[Any, ...]:
    (axis, indices, values, shape), count = op.inputs, op.attrs["num_split"]
    sources = raw.SparseSplit(axis, indices, _numbered(values), shape, num_split=count)[1]
    pairs = [pair for pair in zip(grads[count : 2 * count], sources) if pair[0] is not None]
    grad, joined = (raw.ConcatV2(column, 0) if len(pairs) > 1 else column[0] for column in zip(*pairs))
    return None, None, _carried_back(grad, joined, values)


split.gradient(Selective(_split_gradient))


def _concatenated(*operands: Array, axis: int) -> tuple[Array, ...]:
    count = len(operands) // 3
    parts = [checked(*operands[i::count]) for i in range(count)]
    axis, shape = p.axis_of(axis, len(parts[0].shape)), list(parts[0].shape)
    indices, row, shape[axis] = np.concatenate([x.indices for x in parts]), 0, 0
    for x in parts:
        if x.shape[:axis] != shape[:axis] or x.shape[axis + 1 :] != shape[axis + 1 :]:
            raise BadOperand(f"the dense shapes {parts[0].shape} and {x.shape} may only differ on axis {axis}")
        if shape[axis] + x.shape[axis] >= 2**63:
            raise BadOperand(f"axis {axis} would be too long")
        indices[row : (row := row + len(x.values)), axis] += shape[axis]
        shape[axis] += x.shape[axis]
    order = places.ordering(places.keys_of(indices, shape))
    return taken(indices, order), taken(np.concatenate([x.values for x in parts]), order), np.array(shape, np.int64)


@sparse_op(
    "SparseConcat(indices: N * int64, values: N * T, shapes: N * int64)"
    " -> output_indices: int64, output_values: T, output_shape: int64",
    ranks={"indices": 2, "values": 1, "shapes": 1},
)
def concat(indices: list[Value], values: list[Value], shapes: list[Value], *, concat_dim: int) -> list[Value]:
    total: sizes.Size = 0
    rank = shapes[0].shape
    for count, own_rank in map(places.count_and_rank, indices, values, shapes):
        total, rank = total + count, sizes.merge(rank, (own_rank,), "the ranks")
    results = [(_INT64, (total, *rank)), (values[0].dtype, (total,)), (_INT64, rank)]
    return p.host_call(partial(_concatenated, axis=concat_dim), [*indices, *values, *shapes], results)


@concat.gradient
def _(op: Applied, *grads: Tensor) -> list[Any]:
    indices, values, shapes = op.bound.grouped(op.inputs)
    joined, lengths = raw.ConcatV2(values, 0), [size_of(x, 0) for x in values]
    numbers = raw.SplitV(_numbered(joined), lengths, 0, num_split=len(values))
    sources = raw.SparseConcat(indices, numbers, shapes, concat_dim=op.attrs["concat_dim"])[1]
    parts = raw.SplitV(_carried_back(grads[1], sources, joined), lengths, 0, num_split=len(values))
    return [*[None] * len(values), *parts]
