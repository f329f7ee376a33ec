"""Reductions over the rows of `data` that share an id, and counts of ids.

Row `i` of a result is segment `i`. The `segment_*` functions need sorted ids. The `unsorted_segment_*` ones take ids of
any rank, and drop rows whose id is negative.
"""

from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, from_array
from thalweg._engine.core.tensor import Tensor
from thalweg._top.values import cast


def segment_sum(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Each segment's sum."""
    return raw.SegmentSum(data, segment_ids, name=name)


def segment_mean(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Each segment's mean, or 0 if it is empty."""
    return raw.SegmentMean(data, segment_ids, name=name)


def segment_prod(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Each segment's product."""
    return raw.SegmentProd(data, segment_ids, name=name)


def segment_max(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Each segment's largest element, or 0 if it is empty."""
    return raw.SegmentMax(data, segment_ids, name=name)


def segment_min(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Each segment's smallest element, or 0 if it is empty."""
    return raw.SegmentMin(data, segment_ids, name=name)


def unsorted_segment_sum(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Each segment's sum."""
    return raw.UnsortedSegmentSum(data, segment_ids, num_segments, name=name)


def unsorted_segment_prod(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Each segment's product."""
    return raw.UnsortedSegmentProd(data, segment_ids, num_segments, name=name)


def unsorted_segment_max(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Each segment's largest element, or the lowest finite number if it is empty."""
    return raw.UnsortedSegmentMax(data, segment_ids, num_segments, name=name)


def unsorted_segment_min(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Each segment's smallest element, or the highest finite number if it is empty."""
    return raw.UnsortedSegmentMin(data, segment_ids, num_segments, name=name)


def _sums_over_counts(data: Any, segment_ids: Any, num_segments: Any, root: bool, name: str | None) -> Tensor:
    x, ids = convert_to_tensor(data), convert_to_tensor(segment_ids, dtype_hint=dtypes.int32)
    half = x.dtype.is_floating and x.dtype.size == 2  # which can't count
    sums = raw.UnsortedSegmentSum(cast(x, dtypes.float32) if half else x, ids, num_segments)
    counts = raw.Maximum(raw.UnsortedSegmentSum(raw.Fill(raw.Shape(ids), 1), ids, num_segments), 1)
    shape = raw.Shape(sums)
    counts = raw.Reshape(cast(counts, sums.dtype), raw.ConcatV2([shape[:1], raw.OnesLike(shape[1:])], 0))
    result = sums / (raw.Sqrt(counts) if root else counts)
    return cast(result, x.dtype, name) if half else result


def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Each segment's mean, or 0 if it is empty."""
    return _sums_over_counts(data, segment_ids, num_segments, False, name)


def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Each segment's sum, divided by the square root of its number of rows."""
    return _sums_over_counts(data, segment_ids, num_segments, True, name)


def _bins_needed(ids: Tensor) -> Tensor:
    return raw.Maximum(raw.Max(raw.Reshape(ids, [-1]), 0), -1) + 1


def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each integer from 0 up appears, or the sum of its weights: overall, or with `axis=-1` in each row.

    The length is kept between `minlength` and `maxlength`. `dtype` is for counts, since weights keep their own.
    """
    if weights is not None and binary_output:
        raise ValueError("bincount can't have both weights and binary_output.")
    if axis not in (None, 0, -1):
        raise ValueError(f"The axis must be None, 0 or -1, not {axis!r}.")
    ids = convert_to_tensor(arr)
    ids = ids if ids.dtype is dtypes.int64 else cast(ids, dtypes.int32)
    size = _bins_needed(ids)
    for bound, limit in ((minlength, raw.Maximum), (maxlength, raw.Minimum)):
        if bound is not None:
            size = limit(size, cast(bound, ids.dtype))
    dtype = dtypes.as_dtype(dtype)
    terms = from_array(np.empty(0, dtype.numpy), dtype) if weights is None else convert_to_tensor(weights)
    if axis != -1:
        ids, terms = raw.Reshape(ids, [-1]), raw.Reshape(terms, [-1])
    return raw.DenseBincount(ids, size, terms, binary_output=binary_output, name=name)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """The matrix whose element `[i, j]` counts, or weighs, the examples with label `i` and prediction `j`."""
    pair = [cast(labels, dtypes.int64), cast(predictions, dtypes.int64)]
    # A column counts as a vector. ScatterNd checks the range of the classes.
    coordinates = raw.Pack([raw.Reshape(x, raw.Shape(x)[:1]) for x in pair], axis=1)
    size = _bins_needed(coordinates) if num_classes is None else cast(num_classes, dtypes.int64)
    terms = raw.Fill(raw.Shape(coordinates)[:1], cast(1, dtype)) if weights is None else cast(weights, dtype)
    terms.shape.assert_is_compatible_with(coordinates.shape[:1])
    return raw.ScatterNd(coordinates, terms, raw.Pack([size, size]), name=name)
