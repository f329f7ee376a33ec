"""`tf.nn`, with TensorFlow 1's arguments."""

from typing import Any

import thalweg as _v2
from thalweg._engine.core import raw as _raw
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg.compat._sharing import share
from thalweg.compat.v1._arguments import either
from thalweg.compat.v1._arrays import depth_to_space, space_to_batch, space_to_depth  # noqa: F401
from thalweg.compat.v1._convolutions import (  # noqa: F401
    conv2d_backprop_filter,
    conv2d_backprop_input,
    conv3d_backprop_filter,
    conv3d_backprop_filter_v2,
    depthwise_conv2d_native,
    depthwise_conv2d_native_backprop_filter,
    depthwise_conv2d_native_backprop_input,
)
from thalweg.compat.v1._layers import fused_batch_norm, relu_layer, weighted_cross_entropy_with_logits  # noqa: F401
from thalweg.compat.v1.math import in_top_k  # noqa: F401
from thalweg.nn import _ctc, _sampled_losses
from thalweg.nn._embeddings import Table as _Table

__getattr__, __dir__ = share(__name__, "thalweg.nn")

avg_pool_v2, max_pool_v2, ctc_loss_v2 = _v2.nn.avg_pool, _v2.nn.max_pool, _v2.nn.ctc_loss
ctc_beam_search_decoder_v2 = _v2.nn.ctc_beam_search_decoder
log_uniform_candidate_sampler = _v2.random.log_uniform_candidate_sampler
uniform_candidate_sampler = _v2.random.uniform_candidate_sampler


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
    """`tf.nn.embedding_lookup`. By default the ids are dealt out among the shards, not split into runs ('div')."""
    return _Table(params, partition_strategy, max_norm).lookup(ids, name)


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


def conv3d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: Any = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """`tf.nn.conv3d`."""
    return _v2.nn.conv3d(input, either(filter=filter, filters=filters), strides, padding, data_format, dilations, name)


def conv3d_transpose(
    value: Any,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: Any = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.conv3d_transpose`."""
    x, filters = either(value=value, input=input), either(filter=filter, filters=filters)
    return _v2.nn.conv3d_transpose(x, filters, output_shape, strides, padding, data_format, dilations, name)


def convolution(
    input: Any,
    filter: Any = None,
    padding: Any = None,
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.convolution`."""
    filters, dilations = (
        either(filter=filter, filters=filters),
        either(dilation_rate=dilation_rate, dilations=dilations),
    )
    return _v2.nn.convolution(input, filters, strides, padding, data_format, dilations, name)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.separable_conv2d`."""
    movement = strides, padding, data_format, either(rate=rate, dilations=dilations)
    return _v2.nn.separable_conv2d(input, depthwise_filter, pointwise_filter, *movement, name)


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: Any,
    padding: Any,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.pool`."""
    dilations = either(dilation_rate=dilation_rate, dilations=dilations)
    return _v2.nn.pool(input, window_shape, pooling_type, strides, padding, data_format, dilations, name)


def dilation2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`tf.nn.dilation2d`."""
    filters, dilations = either(filter=filter, filters=filters), either(rates=rates, dilations=dilations)
    return _v2.nn.dilation2d(input, filters, strides, padding, "NHWC", dilations, name)


def erosion2d(value: Any, kernel: Any, strides: Any, rates: Any, padding: Any, name: str | None = None) -> Tensor:
    """`tf.nn.erosion2d`."""
    return _v2.nn.erosion2d(value, kernel, strides, padding, "NHWC", rates, name)


def fractional_max_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: Any = 0,
    seed2: Any = 0,
    name: str | None = None,
) -> Any:
    """`tf.nn.fractional_max_pool`, with the raw op's seeds."""
    return _raw.FractionalMaxPool(
        value, pooling_ratio=pooling_ratio, pseudo_random=pseudo_random, overlapping=overlapping,
        deterministic=deterministic, seed=seed, seed2=seed2, name=name,
    )  # fmt: skip


def fractional_avg_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: Any = 0,
    seed2: Any = 0,
    name: str | None = None,
) -> Any:
    """`tf.nn.fractional_avg_pool`, with the raw op's seeds."""
    return _raw.FractionalAvgPool(
        value, pooling_ratio=pooling_ratio, pseudo_random=pseudo_random, overlapping=overlapping,
        deterministic=deterministic, seed=seed, seed2=seed2, name=name,
    )  # fmt: skip


def crelu(features: Any, name: str | None = None, axis: Any = -1) -> Tensor:
    """`tf.nn.crelu`."""
    return _v2.nn.crelu(features, axis, name)


def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, name: str | None = None, keep_dims: Any = None, keepdims: Any = None
) -> Any:
    """`tf.nn.weighted_moments`."""
    keepdims = either(False, keepdims=keepdims, keep_dims=keep_dims)
    return _v2.nn.weighted_moments(x, axes, frequency_weights, keepdims, name)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: Any = None,
    max_norm: Any = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`tf.nn.embedding_lookup_sparse`."""
    table = _Table(params, partition_strategy, max_norm, allow_fast_lookup)
    return table.lookup_bags(sp_ids, sp_weights, combiner, name)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: Any = "mean",
    default_id: Any = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`tf.nn.safe_embedding_lookup_sparse`."""
    table = _Table(embedding_weights, partition_strategy, max_norm, allow_fast_lookup)
    return table.lookup_bags_safely(sparse_ids, sparse_weights, combiner, default_id, name)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: Any,
    num_classes: Any,
    num_true: Any = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """`tf.nn.nce_loss`."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, None
    return _sampled_losses.contrastive(weights, biases, labels, inputs, *sampling, partition_strategy, name=name)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: Any,
    num_classes: Any,
    num_true: Any = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: Any = None,
) -> Tensor:
    """`tf.nn.sampled_softmax_loss`."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, seed
    return _sampled_losses.sampled_softmax(weights, biases, labels, inputs, *sampling, partition_strategy, name=name)


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    """`tf.nn.ctc_loss` for sparse labels, with the last class as the blank."""
    x = either(inputs=inputs, logits=logits)
    return _raw.CTCLoss(
        x if time_major else _v2.transpose(x, [1, 0, 2]), labels.indices, labels.values, sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated, ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    ).loss  # fmt: skip


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: Any = 100, top_paths: Any = 1, merge_repeated: bool = True
) -> Any:
    """`tf.nn.ctc_beam_search_decoder`, which by default also merges equal labels in the paths that it finds."""
    attrs = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated}
    return _ctc.search(inputs, sequence_length, **attrs)
