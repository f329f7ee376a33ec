"""Parts of networks that only TensorFlow 1's `nn` has, or that it calls otherwise."""

from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg.compat.v1._arguments import either


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[tf.Tensor, ...]:
    """The normalised images, and each channel's running mean and variance.

    Training uses the batch's own moments, and moves the running ones towards them by `exponential_avg_factor`.
    """
    if (mean is None or variance is None) and not (is_training and exponential_avg_factor == 1):
        raise ValueError("A mean and a variance are needed, unless training with exponential_avg_factor=1.")
    moments = [tf.zeros([0]) if moment is None else moment for moment in (mean, variance)]
    attrs = {"epsilon": epsilon, "data_format": data_format, "exponential_avg_factor": exponential_avg_factor}
    return tuple(raw.FusedBatchNormV3(x, scale, offset, *moments, is_training=is_training, name=name, **attrs)[:3])


def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> tf.Tensor:
    """`relu(x @ weights + biases)`."""
    return tf.nn.relu(tf.nn.bias_add(tf.matmul(x, weights), biases), name)


def weighted_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, pos_weight: Any = None, name: str | None = None, targets: Any = None
) -> tf.Tensor:
    """`tf.nn.weighted_cross_entropy_with_logits`."""
    return tf.nn.weighted_cross_entropy_with_logits(either(labels=labels, targets=targets), logits, pos_weight, name)
