"""Activation functions, softmax and biases."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import FLOATS, NUMBERS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import like_input, of_rank
from thalweg._engine.ops.windows import Layout
from thalweg._engine.primitives import Value

_SELU_SCALE, _SELU_DEPTH = 1.0507009873554805, 1.7580993408473768  # its slope above zero, and minus its lower limit


def _single(attribute: float) -> float:
    """A float attribute as a graph stores it: in single precision, whatever the dtype of the operands."""
    return float(np.float32(attribute))


def _check_paired(gradients: Value, x: Value) -> None:
    sizes.merge(gradients.shape, x.shape, "the shapes of the two inputs")


@raw_op("Relu(features: T) -> activations: T", T=REALS, batching="leading axes")
def relu(features: Value) -> Value:
    return p.maximum(features, 0)


@raw_op("ReluGrad(gradients: T, features: T) -> backprops: T", T=REALS, batching="leading axes")
def relu_grad(gradients: Value, features: Value) -> Value:
    _check_paired(gradients, features)
    return p.select(features > 0, gradients, 0)


@relu.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return relu_grad(grad, op.output)


@raw_op("Relu6(features: T) -> activations: T", T=REALS, batching="leading axes")
def relu6(features: Value) -> Value:
    return p.minimum(p.maximum(features, 0), 6)


@raw_op("Relu6Grad(gradients: T, features: T) -> backprops: T", T=REALS, batching="leading axes")
def relu6_grad(gradients: Value, features: Value) -> Value:
    _check_paired(gradients, features)
    return p.select((features > 0) & (features < 6), gradients, 0)


@relu6.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return relu6_grad(grad, op.output)


@raw_op("LeakyRelu(features: T) -> activations: T", T=FLOATS, batching="leading axes")
def leaky_relu(features: Value, *, alpha: float = 0.2) -> Value:
    return p.select(features > 0, features, features * _single(alpha))


@raw_op("LeakyReluGrad(gradients: T, features: T) -> backprops: T", T=FLOATS, batching="leading axes")
def leaky_relu_grad(gradients: Value, features: Value, *, alpha: float = 0.2) -> Value:
    _check_paired(gradients, features)
    return p.select(features > 0, gradients, gradients * _single(alpha))


@leaky_relu.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return leaky_relu_grad(grad, op.inputs[0], alpha=op.attrs["alpha"])


@relu_grad.gradient
@relu6_grad.gradient
@leaky_relu_grad.gradient
def _(op: Applied, grad: Tensor) -> Any:
    features = op.inputs[1]
    return lambda: op.bound.op(grad, features, **op.bound.parameters), lambda: raw.ZerosLike(features)


@raw_op("Elu(features: T) -> activations: T", T=FLOATS, batching="leading axes")
def elu(features: Value) -> Value:
    return p.select(features < 0, p.expm1(features), features)


@raw_op("EluGrad(gradients: T, outputs: T) -> backprops: T", T=FLOATS, batching="leading axes")
def elu_grad(gradients: Value, outputs: Value) -> Value:
    _check_paired(gradients, outputs)
    return gradients * (p.minimum(outputs, 0) + 1)


@elu.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return elu_grad(grad, op.output)


@raw_op("Selu(features: T) -> activations: T", T=FLOATS, batching="leading axes")
def selu(features: Value) -> Value:
    return p.select(features < 0, p.expm1(features) * _SELU_DEPTH, features * _SELU_SCALE)


@raw_op("SeluGrad(gradients: T, outputs: T) -> backprops: T", T=FLOATS, batching="leading axes")
def selu_grad(gradients: Value, outputs: Value) -> Value:
    _check_paired(gradients, outputs)
    return gradients * p.select(outputs >= 0, _SELU_SCALE, outputs + _SELU_DEPTH)


@selu.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return selu_grad(grad, op.output)


@elu_grad.gradient
@selu_grad.gradient
def _(op: Applied, grad: Tensor) -> Any:
    gradients, outputs = op.inputs
    return lambda: op.bound.op(grad, outputs), lambda: raw.SelectV2(outputs < 0, grad * gradients, 0)


@raw_op("Softplus(features: T) -> activations: T", T=FLOATS, batching="leading axes")
def softplus(features: Value) -> Value:
    x = p.widened(features)
    return p.cast(p.maximum(x, 0) + p.log1p(p.exp(-p.absolute(x))), features.dtype)


@raw_op("SoftplusGrad(gradients: T, features: T) -> backprops: T", T=FLOATS, batching="leading axes")
def softplus_grad(gradients: Value, features: Value) -> Value:
    _check_paired(gradients, features)
    return p.cast(p.widened(gradients) / (1 + p.exp(-p.widened(features))), gradients.dtype)


@softplus.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return softplus_grad(grad, op.inputs[0])


@softplus_grad.gradient
def _(op: Applied, grad: Tensor) -> Any:
    features = op.inputs[1]
    return lambda: softplus_grad(grad, features), lambda: softplus_grad(grad * op.output, -features)


@raw_op("Softsign(features: T) -> activations: T", T=FLOATS, batching="leading axes")
def softsign(features: Value) -> Value:
    x = p.widened(features)
    return p.cast(x / (p.absolute(x) + 1), features.dtype)


@raw_op("SoftsignGrad(gradients: T, features: T) -> backprops: T", T=FLOATS, batching="leading axes")
def softsign_grad(gradients: Value, features: Value) -> Value:
    _check_paired(gradients, features)
    divisor = p.absolute(p.widened(features)) + 1
    return p.cast(p.widened(gradients) / (divisor * divisor), gradients.dtype)


@softsign.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return softsign_grad(grad, op.inputs[0])


@softsign_grad.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x = op.inputs[1]
    return lambda: softsign_grad(grad, x), lambda: grad * op.output * raw.Sign(x) * -2 / (raw.Abs(x) + 1)


def softmax_terms(logits: Value) -> tuple[Value, Value, Value]:
    """Each row less its maximum, the exponentials of those, and each row's sum of them; in at least 32 bits."""
    if logits.ndim == 0:
        raise BadOperand("the logits must have rank 1 or more")
    logits = p.widened(logits)
    shifted = logits - p.reduce_max(logits, -1, keepdims=True)
    weights = p.exp(shifted)
    return shifted, weights, p.reduce_sum(weights, -1, keepdims=True)


@raw_op("Softmax(logits: T) -> softmax: T", T=FLOATS, batching="leading axes")
def softmax(logits: Value) -> Value:
    _, weights, total = softmax_terms(logits)
    return p.cast(weights / total, logits.dtype)


def through_softmax(grad: Tensor, probabilities: Tensor) -> Tensor:
    """The gradient at the logits, given that at their softmax."""
    return (grad - raw.Sum(grad * probabilities, -1, keep_dims=True)) * probabilities


@softmax.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return through_softmax(grad, op.output)


@raw_op("LogSoftmax(logits: T) -> logsoftmax: T", T=FLOATS, batching="leading axes")
def log_softmax(logits: Value) -> Value:
    shifted, _, total = softmax_terms(logits)
    return p.cast(shifted - p.log(total), logits.dtype)


@log_softmax.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return grad - raw.Sum(grad, -1, keep_dims=True) * raw.Exp(op.output)


def _channel_axis(x: Value, data_format: Layout) -> int:
    if x.ndim < 2:
        raise BadOperand(f"the input must have rank 2 or more, but has rank {x.ndim}")
    return 1 if data_format == "NCHW" else x.ndim - 1


@raw_op("BiasAdd(value: T, bias: T) -> output: T", T=NUMBERS, ranks={"bias": 1}, shape=like_input(0))
def bias_add(value: Value, bias: Value, *, data_format: Layout = "NHWC") -> Value:
    axis = _channel_axis(value, data_format)
    sizes.merge((value.shape[axis],), bias.shape, "the numbers of channels and of biases")
    return value + (bias if axis == value.ndim - 1 else p.reshape(bias, bias.shape + (1,) * (value.ndim - 2)))


@bias_add.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return grad, lambda: bias_add_grad(grad, data_format=op.attrs["data_format"])


@raw_op("BiasAddV1(value: T, bias: T) -> output: T", T=NUMBERS, ranks={"bias": 1}, shape=like_input(0))
def bias_add_v1(value: Value, bias: Value) -> Value:
    return bias_add.meaning(value, bias)


@bias_add_v1.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return grad, lambda: bias_add_grad(grad)


@raw_op("BiasAddGrad(out_backprop: T) -> output: T", T=NUMBERS, shape=of_rank(1))
def bias_add_grad(out_backprop: Value, *, data_format: Layout = "NHWC") -> Value:
    channels = _channel_axis(out_backprop, data_format)
    return p.reduce_sum(out_backprop, [axis for axis in range(out_backprop.ndim) if axis != channels])


@bias_add_grad.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return bias_add(raw.ZerosLike(op.inputs[0]), grad, data_format=op.attrs["data_format"])
