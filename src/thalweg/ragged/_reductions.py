"""Reductions and scans over ragged axes. A reduction finds each flat value's group, and is then one segment op."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg.ragged._partition import RowPartition, by_lengths, uniform
from thalweg.ragged._rows import as_index, fully_cut, matched, require_same_rows, rooted, take_rows, true_places
from thalweg.ragged._tensor import RaggedTensor, count_rows, levels, shallowed, wrap
from thalweg.ragged._vectors import Size, arange, cast, cast_size, joined, require, settled, static, static_axis, take


class Groups(NamedTuple):
    """Which of `total` groups each flat value is in. The methods give one item for each group."""

    ids: Tensor
    total: Tensor

    def sum(self, x: Tensor) -> Tensor:
        return raw.UnsortedSegmentSum(x, *self)

    def prod(self, x: Tensor) -> Tensor:
        return raw.UnsortedSegmentProd(x, *self)

    def min(self, x: Tensor) -> Tensor:
        return raw.UnsortedSegmentMin(x, *self)

    def max(self, x: Tensor) -> Tensor:
        return raw.UnsortedSegmentMax(x, *self)

    def any(self, x: Tensor) -> Tensor:
        if x.dtype is not dtypes.bool:
            raise TypeError(f"A logical reduction needs booleans, not {x.dtype.name}.")
        return self.sum(cast(x, dtypes.int64)) > 0

    def all(self, x: Tensor) -> Tensor:
        return ~self.any(raw.LogicalNot(x))

    def _sizes(self, x: Tensor) -> Tensor:
        column = joined([-1], raw.OnesLike(raw.Shape(x)[1:]))
        return cast(raw.Reshape(self.sum(raw.OnesLike(self.ids)), column), x.dtype)

    def mean(self, x: Tensor) -> Tensor:
        return self.sum(x) / self._sizes(x)

    def sqrt_n(self, x: Tensor) -> Tensor:
        return self.sum(x) / raw.Sqrt(self._sizes(x))

    def variance(self, x: Tensor) -> Tensor:
        if x.dtype.is_complex:
            raise ValueError("The variance of a complex RaggedTensor is not supported.")
        x = x / 1  # integers become floats
        return self.mean(raw.Square(x - take(self.mean(x), self.ids)))

    def std(self, x: Tensor) -> Tensor:
        return raw.Sqrt(self.variance(x))


def _grouped(
    ids: Tensor | None, count: Size, partitions: Sequence[RowPartition], reduced: Collection[int], keep: bool
) -> tuple[Groups, list[RowPartition]]:
    """Follows groups of the outermost rows inwards; with no `ids`, each row is its own. Gives the result's partitions.

    At a reduced depth a row's items all join its group. At another, the items at one offset form a group.
    """
    result = []
    for depth, rows in enumerate(partitions):
        if depth in reduced:
            ids = rows.value_rowids() if ids is None else take(ids, rows.value_rowids())
            result += [uniform(count, 1, rows.dtype)] * keep
            continue
        if ids is None:
            merged = rows
        else:
            if rows.is_uniform():
                merged = uniform(count, rows._uniform, rows.dtype)
            else:
                longest = raw.UnsortedSegmentMax(rows.row_lengths(), ids, cast(count, rows.dtype))
                merged = by_lengths(raw.Maximum(longest, 0))
            ids = take(take(merged._splits, ids), rows.value_rowids()) + rows.offsets_in_rows()
        result.append(merged)
        count = merged._value_count()
    assert ids is not None
    return Groups(ids, cast(count, ids.dtype)), result


def _axes(axis: Any, rank: int | None) -> list[int]:
    known = static_value(axis) if isinstance(axis, Tensor) else axis
    if known is None:
        raise ValueError("For a ragged tensor, axis must be known while tracing.")
    return sorted({static_axis(x, rank) for x in np.ravel(known).tolist()})


def reduce(
    x: RaggedTensor, axis: Any, keepdims: bool, by_groups: Callable[..., Tensor], dense: Callable[..., Tensor]
) -> Any:
    """Reduces with `by_groups(groups, flat)`; or with `dense(flat, axis, keepdims)`, if no axis is ragged."""
    if axis is None:
        result = dense(x._flat, None, keepdims)
        return result[(None,) * x.ragged_rank] if keepdims else result
    axes, dtype = _axes(axis, x.shape.rank), x.row_splits.dtype
    if not axes or axes[0] > x.ragged_rank:
        return wrap(dense(x._flat, [i - x.ragged_rank for i in axes], keepdims), x._partitions) if axes else x
    flat, partitions = levels(rooted(x, dtype), axes[-1] + 1)
    groups, cuts = _grouped(None, 1, partitions, axes, keepdims)
    result = by_groups(groups, flat)
    if not cuts:
        return raw.Squeeze(result, squeeze_dims=[0])
    return shallowed(wrap(result, cuts[1:]), max(x.ragged_rank - sum(i <= x.ragged_rank for i in axes), 0))


def segment(data: Any, segment_ids: Any, num_segments: Any, by_groups: Callable[..., Tensor]) -> Any:
    """An unsorted segment reduction, with `by_groups(groups, flat)`."""
    (data, segment_ids), dtype = matched([data, segment_ids])
    ids, cuts = fully_cut(segment_ids, "segment_ids", dtype)
    flat, partitions = levels(data, len(cuts), dtype)
    require_same_rows(partitions, cuts, "data and segment_ids")
    items, ids = wrap(flat, partitions[len(cuts) :]), as_index(ids, dtype)
    if isinstance(items, RaggedTensor):
        require(count_rows(items, dtype) == count_rows(ids, dtype), "There must be one segment id for each row.")
        kept = true_places(ids >= 0)
        items, ids = take_rows(items, kept), take(ids, kept)
    flat, partitions = levels(items)
    groups, merged = _grouped(ids, cast_size(settled(num_segments), dtype), partitions, (), False)
    return wrap(by_groups(groups, flat), merged)


def _along(x: RaggedTensor, axis: int, function: Callable[[Tensor, int], Tensor], fill: Any = None) -> RaggedTensor:
    """Applies `function(dense, axis)`, which keeps the shape, padding only the axes that it must."""
    if axis > x.ragged_rank:
        return wrap(function(x._flat, axis - x.ragged_rank), x._partitions)
    inner = wrap(x._flat, x._partitions[max(axis - 1, 0) :])
    places = wrap(arange(count_rows(x._flat, dtypes.int64), dtypes.int64), inner._partitions).to_sparse().indices
    return wrap(raw.GatherNd(function(inner.to_tensor(fill), min(axis, 1)), places), x._partitions)


def cumsum(x: RaggedTensor, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Any = None) -> Any:
    """`tf.cumsum`. Each row is summed by itself, so that it loses no digits to the others."""
    return _along(x, static_axis(axis, x.shape.rank), lambda x, i: tf.cumsum(x, i, exclusive, reverse))


def softmax(logits: RaggedTensor, axis: Any = None, name: str | None = None) -> RaggedTensor:
    """`tf.nn.softmax`."""
    axis = static_axis(-1 if axis is None else axis, logits.shape.rank)
    if axis != logits.ragged_rank:
        return _along(logits, axis, tf.nn.softmax, logits.dtype.min)
    rows = logits._partitions[-1]
    groups = Groups(rows.value_rowids(), rows.nrows())
    powers = raw.Exp(logits._flat - take(raw.StopGradient(groups.max(logits._flat)), groups.ids))
    return wrap(powers / take(groups.sum(powers), groups.ids), logits._partitions)


def bincount(
    arr: RaggedTensor,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: DType = dtypes.int32,
    name: str | None = None,
    axis: Any = None,
    binary_output: bool = False,
) -> Tensor:
    """`tf.math.bincount`."""
    if weights is not None:
        if not isinstance(weights, RaggedTensor) or weights.ragged_rank != arr.ragged_rank:
            raise ValueError("The weights of a RaggedTensor must be a RaggedTensor of the same shape.")
        require_same_rows(arr._partitions, weights._partitions, "arr and weights")
        weights = weights._flat
    total = tf.math.bincount(arr._flat, weights, minlength, maxlength, dtype, name, None, binary_output)
    if static(axis) in (None, 0):
        return total
    if static(axis) != -1 or arr.shape.rank != 2:
        raise ValueError(f"axis must be 0, or -1 for a tensor of rank 2; not {axis} for shape {arr.shape}.")
    values, splits = cast(arr._flat, dtypes.int64), cast(arr.row_splits, dtypes.int64)
    size = raw.Size(total, out_type=dtypes.int64)
    weights = tf.zeros([0], total.dtype) if weights is None else weights
    return raw.RaggedBincount(splits, values, size, weights, binary_output=binary_output)
