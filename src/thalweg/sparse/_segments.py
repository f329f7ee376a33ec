"""Reductions of chosen rows of a dense tensor, by segment."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def _reduce(kind: str, inputs: tuple[Any, ...], num_segments: Any, name: str | None, sparse_gradient: bool) -> Tensor:
    if num_segments is not None:
        kind, inputs = f"{kind}WithNumSegments", (*inputs, num_segments)
    return getattr(raw, f"SparseSegment{kind}")(*inputs, sparse_gradient=sparse_gradient, name=name)


def segment_sum(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Adds each row `data[indices[i]]` to the result's row `segment_ids[i]`. The ids must be sorted.

    With `sparse_gradient`, the gradient at `data` is an IndexedSlices.
    """
    return _reduce("Sum", (data, indices, segment_ids), num_segments, name, sparse_gradient)


def segment_mean(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Like `segment_sum`, divided by the number of rows in each segment. An empty segment gives zeros."""
    return _reduce("Mean", (data, indices, segment_ids), num_segments, name, sparse_gradient)


def segment_sqrt_n(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Like `segment_sum`, divided by the square root of the number of rows in each segment."""
    return _reduce("SqrtN", (data, indices, segment_ids), num_segments, name, sparse_gradient)
