"""`tf.nn`, with TensorFlow 1's arguments."""

from typing import Any

import thalweg as _v2
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg.compat._sharing import share
from thalweg.compat.v1._arguments import either

__getattr__, __dir__ = share(__name__, "thalweg.nn")

l2_normalize = _v2.math.l2_normalize


def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.conv1d`."""
    x = either(value=value, input=input)
    return _v2.nn.conv1d(x, filters, stride, padding, data_format or "NWC", dilations, name)


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """`tf.nn.conv2d`."""
    return _v2.nn.conv2d(input, either(filter=filter, filters=filters), strides, padding, data_format, dilations, name)


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.conv2d_transpose`."""
    x, filters = either(value=value, input=input), either(filter=filter, filters=filters)
    return _v2.nn.conv2d_transpose(x, filters, output_shape, strides, padding, data_format, dilations, name)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.depthwise_conv2d`."""
    dilations = either(rate=rate, dilations=dilations)
    return _v2.nn.depthwise_conv2d(input, filter, strides, padding, data_format, dilations, name)


def max_pool(
    value: Any = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """`tf.nn.max_pool2d`."""
    return _v2.nn.max_pool2d(either(value=value, input=input), ksize, strides, padding, data_format, name)


def avg_pool(
    value: Any = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """`tf.nn.avg_pool2d`."""
    return _v2.nn.avg_pool2d(either(value=value, input=input), ksize, strides, padding, data_format, name)


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """`tf.nn.dropout`, at a rate of `1 - keep_prob` if that is given."""
    if either(keep_prob=keep_prob, rate=rate) is None:
        raise ValueError("dropout needs either keep_prob or rate.")
    if rate is None and not (isinstance(keep_prob, Operand) or 0 < keep_prob <= 1):
        raise ValueError(f"keep_prob must be a scalar tensor or a number in (0, 1], not {keep_prob!r}.")
    return _v2.nn.dropout(x, 1.0 - keep_prob if rate is None else rate, noise_shape, seed, name)


def softmax(logits: Any, axis: int | None = None, name: str | None = None, dim: int | None = None) -> Tensor:
    """`tf.nn.softmax`."""
    return _v2.nn.softmax(logits, either(axis=axis, dim=dim), name)


def log_softmax(logits: Any, axis: int | None = None, name: str | None = None, dim: int | None = None) -> Tensor:
    """`tf.nn.log_softmax`."""
    return _v2.nn.log_softmax(logits, either(axis=axis, dim=dim), name)


def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """`tf.nn.moments`."""
    return _v2.nn.moments(x, axes, shift, either(False, keepdims=keepdims, keep_dims=keep_dims), name)


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    """`tf.nn.embedding_lookup`. There is one shard, so `partition_strategy` changes nothing."""
    return _v2.nn.embedding_lookup(params, ids, max_norm, name)


def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Tensor:
    """`tf.nn.softmax_cross_entropy_with_logits`."""
    return _v2.nn.softmax_cross_entropy_with_logits(labels, logits, either(-1, axis=axis, dim=dim), name)


def softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, dim: int | None = None, name: str | None = None, axis: int | None = None
) -> Tensor:
    """Like `softmax_cross_entropy_with_logits_v2`, but no gradient reaches the labels."""
    if labels is None or logits is None:
        raise ValueError("Both labels and logits are needed.")
    return softmax_cross_entropy_with_logits_v2(_v2.stop_gradient(labels), logits, axis, name, dim)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """`matmul(x, weights) + biases`."""
    return _v2.nn.bias_add(_v2.matmul(x, weights), biases, name=name)
