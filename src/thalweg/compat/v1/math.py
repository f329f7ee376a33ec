"""`tf.math`, with TensorFlow 1's names for arguments."""

from collections.abc import Callable
from typing import Any

from thalweg import math as _v2
from thalweg._engine.base import dtypes
from thalweg._engine.core.tensor import Tensor
from thalweg.compat._sharing import share
from thalweg.compat.v1._arguments import either

__getattr__, __dir__ = share(__name__, "thalweg.math")


def _named_after(function: Callable[..., Tensor], wrapper: Any) -> Callable[..., Tensor]:
    wrapper.__name__ = wrapper.__qualname__ = function.__name__
    wrapper.__doc__ = function.__doc__
    return wrapper


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = either(axis=axis, reduction_indices=reduction_indices)
        return function(input_tensor, axis, either(False, keepdims=keepdims, keep_dims=keep_dims), name)

    return _named_after(function, reduce)


def _search(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def search(
        input: Any, axis: Any = None, name: str | None = None, dimension: Any = None, output_type: Any = dtypes.int64
    ) -> Tensor:
        return function(input, either(axis=axis, dimension=dimension), output_type, name)

    return _named_after(function, search)


reduce_all = _reduction(_v2.reduce_all)
reduce_any = _reduction(_v2.reduce_any)
reduce_logsumexp = _reduction(_v2.reduce_logsumexp)
reduce_max = _reduction(_v2.reduce_max)
reduce_mean = _reduction(_v2.reduce_mean)
reduce_min = _reduction(_v2.reduce_min)
reduce_prod = _reduction(_v2.reduce_prod)
reduce_sum = _reduction(_v2.reduce_sum)
argmax = _search(_v2.argmax)
argmin = _search(_v2.argmin)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """As `tf.math.in_top_k`."""
    return _v2.in_top_k(targets, predictions, k, name)


def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: Any = None,
) -> Tensor:
    """As `tf.math.count_nonzero`."""
    x, axis = either(input_tensor=input_tensor, input=input), either(axis=axis, reduction_indices=reduction_indices)
    return _v2.count_nonzero(x, axis, either(keepdims=keepdims, keep_dims=keep_dims), dtype, name)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    """As `tf.math.confusion_matrix`."""
    return _v2.confusion_matrix(labels, predictions, num_classes, weights, dtype, name)
