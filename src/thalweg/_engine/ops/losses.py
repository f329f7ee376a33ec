"""Losses."""

from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import FLOATS, INDICES
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg._engine.ops.activations import softmax_terms, through_softmax
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.primitives import Value


@raw_op("L2Loss(t: T) -> output: T", T=FLOATS, shape=of_rank(0))
def l2_loss(t: Value) -> Value:
    wide = p.widened(t)
    return p.cast(p.reduce_sum(wide * wide) * 0.5, t.dtype)


@l2_loss.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return op.inputs[0] * grad


def _is_unused(grad: Tensor) -> bool:
    """Whether this is the ZerosLike that backpropagation gives for an output that nothing reads."""
    if isinstance(grad, SymbolicTensor):
        return grad.op.type == "ZerosLike"
    array = grad._value("a gradient")
    return array.size > 1 and not any(array.strides) and not array.flat[0]


def _to_logits(op: Applied, loss_grad: Tensor, backprop_grad: Tensor) -> Tensor:
    grad = raw.ExpandDims(loss_grad, -1) * op.outputs[1]
    # The second output is only read by a gradient, so this term is only there in a second derivative.
    return grad if _is_unused(backprop_grad) else grad + through_softmax(backprop_grad, raw.Softmax(op.inputs[0]))


@raw_op(
    "SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> loss: T, backprop: T",
    T=FLOATS,
    shape=lambda features, labels: ([None], [None, None]),
)
def softmax_cross_entropy(features: Value, labels: Value) -> tuple[Value, Value]:
    shape = sizes.broadcast(features.shape, labels.shape)
    if len(shape) != 2:
        raise BadOperand(f"the logits and labels must broadcast to a matrix, not to shape {list(shape)}")
    shifted, weights, total = softmax_terms(p.broadcast_to(features, shape))
    labels = p.widened(labels)
    loss = p.reduce_sum(labels * (p.log(total) - shifted), -1)
    return p.cast(loss, features.dtype), p.cast(weights / total - labels, features.dtype)


@softmax_cross_entropy.gradient
def _(op: Applied, loss_grad: Tensor, backprop_grad: Tensor) -> Any:
    features, labels = op.inputs

    def to_labels() -> Tensor:
        return unbroadcast(-(raw.ExpandDims(loss_grad, -1) * raw.LogSoftmax(features) + backprop_grad), labels)

    return lambda: unbroadcast(_to_logits(op, loss_grad, backprop_grad), features), to_labels


@raw_op(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> loss: T, backprop: T",
    T=FLOATS,
    Tlabels=INDICES,
    ranks={"features": 2, "labels": 1},
)
def sparse_softmax_cross_entropy(features: Value, labels: Value) -> tuple[Value, Value]:
    (rows,) = sizes.merge(features.shape[:1], labels.shape, "the numbers of rows of logits and of labels")
    classes = features.shape[1]
    if classes == 0:
        raise BadOperand("there must be at least one class")
    p.check_indices(labels, classes, "the label")
    shifted, weights, total = softmax_terms(features)
    chosen = p.equal(p.reshape(labels, (rows, 1)), p.iota(classes, labels.dtype))
    loss = p.log(p.reshape(total, (rows,))) - p.reduce_sum(p.select(chosen, shifted, 0), -1)
    return p.cast(loss, features.dtype), p.cast(weights / total - p.cast(chosen, total.dtype), features.dtype)


sparse_softmax_cross_entropy.gradient(_to_logits)
