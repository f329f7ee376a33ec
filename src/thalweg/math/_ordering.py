"""Functions of the order of values. NaN ranks after every number."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._top.sorting import approx_top_k


def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: str | None = None) -> Any:
    """The `values` and `indices` of the `k` largest elements along the last axis, from the largest down."""
    return raw.TopKV2(input, k, sorted=sorted, index_type=index_type, name=name)


def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Tensor:
    """For each row of predictions, whether all are finite and fewer than `k` are greater than the target's."""
    return raw.InTopKV2(predictions, targets, k, name=name)


def approx_max_k(
    operand: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Any:
    """`tf.approx_top_k` for the largest elements."""
    return approx_top_k(
        operand, k, reduction_dimension, recall_target, True, reduction_input_size_override, aggregate_to_topk, name
    )


def approx_min_k(
    operand: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Any:
    """`tf.approx_top_k` for the smallest elements."""
    return approx_top_k(
        operand, k, reduction_dimension, recall_target, False, reduction_input_size_override, aggregate_to_topk, name
    )


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    """The vector `y` for which `y[x[i]] = i`."""
    return raw.InvertPermutation(x, name=name)


def _neighbours_obey(compare: Any, x: Any, name: str | None) -> Tensor:
    flat = raw.Reshape(x, [-1])
    return raw.All(compare(flat[:-1], flat[1:]), 0, name=name)


def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    """Whether each element, in row-major order, is at least the one before."""
    return _neighbours_obey(raw.LessEqual, x, name)


def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    """Whether each element, in row-major order, is greater than the one before."""
    return _neighbours_obey(raw.Less, x, name)
