"""Reductions over the rows that share an id, and counts of ids. `UnsortedSegmentSum` is in `gathering.py`."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, NUMBERS, REALS, DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.gathering import of_own_segment, segment_rows
from thalweg._engine.ops.reductions import as_type, counting_type, product_of_others
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import Primitive
from thalweg._engine.routines.folding import fold
from thalweg._engine.routines.rows import counted_in_rows

_COUNTS = INDICES | {dtypes.float32, dtypes.float64}


def _totals(combine: Primitive, rows: Array, ids: Array, count: Any) -> Array:
    return fold(combine, p.full((int(count), rows.shape[1]), p.identity_of(combine, rows.dtype), rows.dtype), ids, rows)


def _reduce(combine: Primitive, empty: Any, rows: Array, ids: Array, count: Array) -> Array:
    """An extreme of no rows is `empty`, or by default the finite number that would lose to any other."""
    totals = _totals(combine, rows, ids, count)
    if combine in (p.maximum, p.minimum) and np.count_nonzero(totals[:, :1] == p.identity_of(combine, rows.dtype)):
        unused, dtype = np.ones(count, bool), as_dtype(rows.dtype)
        unused[ids[ids >= 0]] = False
        totals[unused] = empty if empty is not None else dtype.min if combine is p.maximum else dtype.max
    return totals.astype(rows.dtype, copy=False)


def _average(rows: Array, ids: Array, count: Array) -> Array:
    counts = np.maximum(np.bincount(ids, minlength=int(count)), 1)[:, None]
    if rows.dtype.kind not in "iu":
        totals = _totals(p.add, rows, ids, count)
        totals /= counts.astype(np.float64)
        return totals.astype(rows.dtype, copy=False)
    totals = _totals(p.add, rows.astype(f"{rows.dtype.kind}8"), ids, count)
    return (np.sign(totals) * (abs(totals) // counts.astype(totals.dtype))).astype(rows.dtype)


def _by_segment(reduce: Any, data: Value, ids: Value, count: sizes.Size) -> Value:
    rows, ids, shape = segment_rows(data, ids, count)
    operands = [rows, ids, p.constant(count, np.int64)]
    return p.reshape(p.host_value(reduce, operands, data.dtype, (count, rows.shape[1])), shape)


def _in_order(reduce: Any, rows: Array, ids: Array, count: Array) -> Array:
    if ids.size and (ids[0] < 0 or np.count_nonzero(ids[1:] < ids[:-1])):
        raise BadOperand("the ids must be sorted, and not negative")
    return reduce(rows, ids, count)


def _counted_shape(data: Tensor, segment_ids: Tensor, *_: Tensor) -> Any:
    rank = segment_ids.shape.rank
    return None if rank is None or data.shape.rank is None else [None, *data.shape[rank:]]


def _sorted(name: str, reduce: Any, allowed: Collection[DType]) -> RawOp:
    """Defines the op whose last id tells the number of segments."""

    @raw_op(
        f"Segment{name}(data: T, segment_ids: Tindices) -> output: T",
        T=allowed,
        Tindices=INDICES,
        ranks={"segment_ids": 1},
        shape=lambda data, segment_ids: None if data.shape.rank is None else [None, *data.shape[1:]],
        work=no_work,
    )
    def op(data: Value, segment_ids: Value) -> Value:
        ids = p.to_array(segment_ids)
        return _by_segment(partial(_in_order, reduce), data, segment_ids, int(ids.max(initial=-1)) + 1)

    return op


def _counted(name: str, combine: Primitive, allowed: Collection[DType], is_sorted: bool) -> RawOp:
    """Defines an op that is told the number of segments."""

    @raw_op(
        f"{name}(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> output: T",
        T=allowed,
        Tindices=INDICES,
        Tnumsegments=INDICES,
        ranks={"num_segments": 0} | ({"segment_ids": 1} if is_sorted else {}),
        shape=_counted_shape,
        work=no_work,
    )
    def op(data: Value, segment_ids: Value, num_segments: Value) -> Value:
        reduce = partial(_reduce, combine, None)
        return _by_segment(
            partial(_in_order, reduce) if is_sorted else reduce, data, segment_ids, p.to_sizes(num_segments)
        )

    return op


def _segment_total(op: Applied, terms: Tensor, total: Any = None) -> Tensor:
    """For each element, the total of the terms in its segment."""
    ids = op.inputs[1]
    return of_own_segment((total or raw.UnsortedSegmentSum)(terms, ids, shape_of(op.output)[0]), ids)


def _sum_gradient(op: Applied, grad: Tensor) -> Tensor:
    return raw.GatherV2(grad, op.inputs[1], 0)


def _mean_gradient(op: Applied, grad: Tensor) -> Tensor:
    ids, wide, shape = op.inputs[1], counting_type(grad), shape_of(grad)
    counts = raw.Maximum(raw.UnsortedSegmentSum(raw.OnesLike(ids), ids, shape[0]), 1)
    counts = raw.Reshape(as_type(wide, counts), raw.ConcatV2([shape[:1], raw.OnesLike(shape[1:])], 0))
    return _sum_gradient(op, as_type(grad.dtype, as_type(wide, grad) / counts))


def _product_gradient(op: Applied, grad: Tensor) -> Tensor:
    (x, ids, *_), total = op.inputs, partial(_segment_total, op)
    kept = raw.Equal(of_own_segment(raw.OnesLike(grad), ids), 1)
    slope = product_of_others(raw.SelectV2(kept, x, 1), total, partial(total, total=raw.UnsortedSegmentProd))
    return slope * of_own_segment(grad, ids)


def _extreme_gradient(op: Applied, grad: Tensor) -> Tensor:
    x, ids = op.inputs[:2]
    wins = raw.Equal(x, of_own_segment(op.output, ids))
    ties = raw.Maximum(_segment_total(op, as_type(counting_type(x), wins)), 1)  # they share the gradient
    return raw.SelectV2(wins, as_type(x.dtype, 1 / ties) * of_own_segment(grad, ids), 0)


def _family(name: str, combine: Primitive, allowed: Collection[DType], gradient: Any) -> None:
    _sorted(name, partial(_reduce, combine, 0), allowed).gradient(gradient)
    _counted(f"Segment{name}V2", combine, allowed, is_sorted=True).gradient(gradient)
    if combine is not p.add:
        _counted(f"UnsortedSegment{name}", combine, allowed, is_sorted=False).gradient(gradient)


_family("Sum", p.add, NUMBERS, _sum_gradient)
_family("Prod", p.multiply, NUMBERS, _product_gradient)
_family("Max", p.maximum, REALS, _extreme_gradient)
_family("Min", p.minimum, REALS, _extreme_gradient)
_sorted("Mean", _average, NUMBERS).gradient(_mean_gradient)


def _count(binary: bool, ids: Array, size: Array, weights: Array) -> Array:
    """Counts each row's ids, or adds up their weights. Ids from `size` on are dropped."""
    if weights.size and weights.shape != ids.shape:
        raise BadOperand(f"the weights must be empty or have shape {list(ids.shape)}, not {list(weights.shape)}")
    if ids.size and ids.min() < 0:
        raise BadOperand(f"negative values, such as {ids.min()}, can't be counted")
    bins, weighted = int(size), bool(weights.size) and not binary
    if ids.ndim == 2 and len(ids) > 1:
        splits = np.arange(len(ids) + 1) * ids.shape[1]
        totals = counted_in_rows(splits, ids.reshape(-1), weights.reshape(-1), bins, weighted)
    else:
        terms, rows = weights if weighted else np.ones(ids.size, weights.dtype), math.prod(ids.shape[:-1])
        totals = _totals(p.add, terms.reshape(-1, 1), ids.reshape(-1), rows * bins).reshape(*ids.shape[:-1], bins)
    return (totals != 0 if binary else totals).astype(weights.dtype, order="C", copy=False)


def _bincount(ids: Value, size: Value, weights: Value, binary: bool) -> Value:
    shape = p.checked_shape((*ids.shape[:-1], p.to_sizes(size)))
    return p.host_value(partial(_count, binary), [ids, size, weights], weights.dtype, shape)


@raw_op(
    "Bincount(arr: int32, size: int32, weights: T) -> bins: T",
    T=_COUNTS,
    ranks={"size": 0},
    shape=of_rank(1),
    work=no_work,
)
def bincount(arr: Value, size: Value, weights: Value) -> Value:
    if weights.size != 0 and sizes.is_known(weights.shape):
        sizes.merge(arr.shape, weights.shape, "the shapes of the values and their weights")
    return _bincount(p.reshape(arr, (arr.size,)), size, p.reshape(weights, (weights.size,)), False)


@raw_op(
    "DenseBincount(input: Tidx, size: Tidx, weights: T) -> output: T",
    T=_COUNTS,
    Tidx=INDICES,
    ranks={"size": 0},
    work=no_work,
)
def dense_bincount(input: Value, size: Value, weights: Value, *, binary_output: bool = False) -> Value:
    if input.ndim > 2:
        raise BadOperand(f"the input can have rank 2 at most, but has rank {input.ndim}")
    return _bincount(input, size, weights, binary_output)


@raw_op(
    "HistogramFixedWidth(values: T, value_range: T, nbins: int32) -> out: dtype",
    T=_COUNTS,
    dtype=INDICES,
    ranks={"value_range": 1, "nbins": 0},
    shape=of_rank(1),
    differentiable=False,
)
def histogram(values: Value, value_range: Value, nbins: Value, *, dtype: DType = dtypes.int32) -> Value:
    count = p.to_sizes(nbins)
    if value_range.size != 2 or count < 1:
        raise BadOperand(f"it needs a range of 2 numbers and 1 bin or more, but got {value_range.size} and {count}")
    low, high = (p.cast(p.slice_axis(value_range, 0, i, 1), np.float64) for i in range(2))
    x, bins = p.reshape(values, (values.size,)), p.constant(count, np.float64)
    p.check((low < high) & (high - low < math.inf), "the range must be finite, and rise")
    p.check(p.equal(x, x), "NaN belongs in no bin")
    places = p.minimum(p.maximum((p.cast(x, np.float64) - low) / ((high - low) / bins), 0), bins - 1)
    return p.reshape(p.segment_sum(p.full((x.size, 1), 1, dtype.numpy), p.cast(places, np.int32), count), (count,))
