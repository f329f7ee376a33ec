"""Sums of chosen rows of a dense tensor: the product with a sparse matrix, and the sparse segment reductions."""

import math
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, NUMBERS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import Gradient, IndexedSlices
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.shapes import shape_of, size_of
from thalweg._engine.ops.sparse_places import sparse_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.weighted_rows import weighted_rows

_NATIVE_FROM = 1024  # products, from which native code beats NumPy


def _summed(rows: Array, count: int, picks: Array, weights: Array | None, table: Array) -> Array:
    """So many rows of zeros, with each `weights[i] * table[picks[i]]` added to row `rows[i]`. Halves become float32."""
    shape = p.checked_shape((count, table.shape[1]))
    if (order := places.ordering(rows)) is not None:
        rows, picks, weights = rows.take(order), picks.take(order), None if weights is None else weights.take(order)
    if table.dtype.itemsize == 2 and len(picks) < len(table):  # widen no more of it than is used
        table, picks = table.take(picks, 0), np.arange(len(picks))
    table = p.widened(table)
    if table.dtype.kind == "f" and (work := len(rows) * shape[1]) >= _NATIVE_FROM:
        sums = arrays.empty((count, table.shape[1]), table.dtype)
        factors = np.empty(0, table.dtype) if weights is None else weights.astype(table.dtype, copy=False)
        operands = places.row_ends(rows, count), picks, factors, table, sums
        weighted_rows(*operands, weighted=weights is not None, items=count, cycles=(work / 4 + 4 * len(rows)) / count)
        return sums
    sums, terms, starts = np.zeros(shape, table.dtype), table.take(picks, 0), places.run_starts(rows)
    if weights is not None:
        terms *= weights.astype(table.dtype, copy=False)[:, None]
    sums[rows.take(starts)] = np.add.reduceat(terms, starts, 0, table.dtype)
    return sums


def _product(indices: Array, values: Array, shape: Array, b: Array, adjoint_a: bool, adjoint_b: bool) -> tuple[Array]:
    indices, values, dims = places.checked(indices, values, shape)
    if b.dtype.kind == "c":
        values, b = values.conj() if adjoint_a else values, b.conj() if adjoint_b else b
    rows, columns = indices[:, int(adjoint_a)], indices[:, 1 - adjoint_a]
    return (_summed(rows, dims[adjoint_a], columns, values, b.T if adjoint_b else b).astype(b.dtype, copy=False),)


@sparse_op(
    "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> product: T",
    T=NUMBERS,
    Tindices=INDICES,
    ranks={"a_indices": 2, "a_values": 1, "a_shape": 1, "b": 2},
    shape=of_rank(2),
)
def matmul(
    indices: Value, values: Value, shape: Value, b: Value, *, adjoint_a: bool = False, adjoint_b: bool = False
) -> Value:
    sizes.merge(places.count_and_rank(indices, values, shape)[1:], (2,), "the sparse operand's rank and a matrix's")
    dims = p.to_sizes(p.reshape(shape, (2,)))
    sizes.merge((dims[1 - adjoint_a],), (b.shape[adjoint_b],), "the inner sizes")
    result = b.dtype, p.checked_shape((dims[adjoint_a], b.shape[1 - adjoint_b]))
    product = partial(_product, adjoint_a=adjoint_a, adjoint_b=adjoint_b)
    return p.host_call(product, [indices, values, shape, b], [result])[0]


@matmul.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    (indices, values, shape, b), adjoint_a, adjoint_b = op.inputs, op.attrs["adjoint_a"], op.attrs["adjoint_b"]

    def at_values() -> Tensor:
        conjugate_b = raw.Transpose(b, [1, 0]) if adjoint_b else conjugated(b)
        rows, columns = indices[:, int(adjoint_a)], indices[:, 1 - adjoint_a]
        sums = raw.Sum(raw.GatherV2(grad, rows, 0) * raw.GatherV2(conjugate_b, columns, 0), 1)
        return conjugated(sums) if adjoint_a else sums

    def at_b() -> Tensor:
        product = raw.SparseTensorDenseMatMul(indices, values, shape, grad, adjoint_a=not adjoint_a)
        return raw.Transpose(conjugated(product), [1, 0]) if adjoint_b else product

    return None, at_values, None, at_b


def _check_range(ids: Array, limit: int, what: str) -> None:
    if len(ids) and int(ids.astype(np.int64, copy=False).view(np.uint64).max()) >= limit:
        raise BadOperand(f"{what} {ids[(ids < 0) | (ids >= limit)][0]} is outside [0, {limit})")


def _check_ids(data: Value, indices: Value, segments: Value) -> None:
    sizes.merge(indices.shape, segments.shape, "the shapes of the indices and the segment ids")
    if not data.ndim:
        raise BadOperand("a scalar has no rows")


def _as_table(data: Array) -> Array:
    return data.reshape(len(data), math.prod(data.shape[1:]))


def _divisors(segments: Array, count: int, power: float) -> Array:
    return np.maximum(np.bincount(segments, minlength=count), 1) ** power


def _reduced(data: Array, indices: Array, segments: Array, count: Any, power: float) -> tuple[Array]:
    """Each segment's sum, divided by this power of its length."""
    if np.count_nonzero(segments[1:] < segments[:-1]):
        raise BadOperand("the segment ids must be sorted")
    _check_range(indices, len(data), "index")
    _check_range(segments, count := int(count), "segment")
    sums = _summed(segments, count, indices, None, _as_table(data))
    if power:
        sums /= _divisors(segments, count, power).astype(sums.dtype)[:, None]
    return (sums.astype(data.dtype, copy=False).reshape(count, *data.shape[1:]),)


def _spread(grad: Array, indices: Array, segments: Array, count: Any, power: float) -> tuple[Array]:
    _check_range(indices, count := int(count), "index")
    _check_range(segments, len(grad), "segment")
    weights = (1 / _divisors(segments, len(grad), power)).take(segments) if power else None
    sums = _summed(indices.astype(np.int64, copy=False), count, segments, weights, _as_table(grad))
    return (sums.astype(grad.dtype, copy=False).reshape(count, *grad.shape[1:]),)


def _rows_like(data: Tensor, *others: Tensor, **attrs: Any) -> Any:
    return [None, *data.shape[1:]] if data.shape.rank else None


def _segment_ops(kind: str, power: float, allowed: Any) -> None:
    """Defines one reduction, with and without a number of segments, and its dense and sparse gradients."""
    name, ids = f"SparseSegment{kind}", "indices: Tidx, segment_ids: Tsegmentids"
    ranks = {"indices": 1, "segment_ids": 1, "num_segments": 0, "output_dim0": 0, "dense_output_dim0": 0}
    define = partial(sparse_op, Tidx=INDICES, Tsegmentids=INDICES, ranks=ranks, shape=_rows_like)

    def with_rows(kernel: Any, data: Value, indices: Value, segments: Value, count: Value) -> Value:
        _check_ids(data, indices, segments)
        result = data.dtype, p.checked_shape((p.to_sizes(count), *data.shape[1:]))
        return p.host_call(partial(kernel, power=power), [data, indices, segments, count], [result])[0]

    @define(f"{name}(data: T, {ids}) -> output: T", T=allowed)
    def reduce(data: Value, indices: Value, segments: Value, *, sparse_gradient: bool = False) -> Value:
        _check_ids(data, indices, segments)
        p.require_eager()
        return _reduced(data, indices, segments, max(int(segments[-1]) + 1, 0) if len(segments) else 0, power)[0]

    @define(
        f"{name}WithNumSegments(data: T, {ids}, num_segments: Tnumsegments) -> output: T",
        T=allowed,
        Tnumsegments=INDICES,
    )
    def counted(data: Value, indices: Value, segments: Value, count: Value, *, sparse_gradient: bool = False) -> Value:
        return with_rows(_reduced, data, indices, segments, count)

    @define(f"{name}Grad(grad: T, {ids}, output_dim0: int32) -> output: T", T=FLOATS)
    def spread(grad: Value, indices: Value, segments: Value, count: Value) -> Value:
        return with_rows(_spread, grad, indices, segments, count)

    @define(
        f"{name}GradV2(grad: T, {ids}, dense_output_dim0: int32) -> output: T, sorted_unique_indices: Tidx",
        T=FLOATS,
        shape=lambda *inputs: (_rows_like(*inputs), [None]),
    )
    def spread_to_used(grad: Value, indices: Value, segments: Value, count: Value) -> tuple[Value, Value]:
        _check_ids(grad, indices, segments)
        p.require_eager()
        _check_range(indices, int(count), "index")
        groups = places.Groups(indices.astype(np.int64))
        used = groups.firsts(indices)
        return _spread(grad, groups.spread(np.arange(len(used))), segments, len(used), power)[0], used

    def at_data(op: Applied, grad: Tensor) -> Gradient:
        data, indices, segments = op.inputs[:3]
        if op.attrs["sparse_gradient"]:
            rows, used = spread_to_used(grad, indices, segments, size_of(data, 0))
            return IndexedSlices(rows, used, shape_of(data))
        return spread(grad, indices, segments, size_of(data, 0))

    def at_grad(op: Applied, dense: Any) -> Tensor:
        return counted(dense, *op.inputs[1:3], size_of(op.inputs[0], 0))

    reduce.gradient(at_data)
    counted.gradient(at_data)
    spread.gradient(at_grad)
    spread_to_used.gradient(lambda op, grad, _: at_grad(op, raw.UnsortedSegmentSum(grad, op.outputs[1], op.inputs[3])))


_segment_ops("Sum", 0, REALS)
_segment_ops("Mean", 1, FLOATS)
_segment_ops("SqrtN", 0.5, FLOATS)
