"""The building blocks of neural networks."""

from thalweg.math import sigmoid, tanh
from thalweg.nn._activations import elu, gelu, leaky_relu, log_softmax, relu, relu6, selu, silu, softmax, softplus
from thalweg.nn._layers import batch_normalization, bias_add, dropout, embedding_lookup, moments
from thalweg.nn._losses import (
    l2_loss,
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from thalweg.nn._windows import (
    avg_pool,
    avg_pool2d,
    conv1d,
    conv2d,
    conv2d_transpose,
    depthwise_conv2d,
    max_pool,
    max_pool2d,
)

swish = silu
