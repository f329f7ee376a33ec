"""Losses."""

import functools
import operator
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import FLOATS, INDICES
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import Tensor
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


def _sum(*terms: Tensor | None) -> Tensor:
    return functools.reduce(operator.add, [term for term in terms if term is not None])


@Selective
def _cross_entropy_gradient(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Tensor | None]:
    # The second output is only read by a gradient, so it only has one of its own in a second derivative.
    (features, labels), (at_loss, at_backprop) = op.inputs, (None if g is None else convert_to_tensor(g) for g in grads)
    column = None if at_loss is None else raw.ExpandDims(at_loss, -1)
    to_features = to_labels = None
    if wanted[0]:
        to_features = _sum(
            None if column is None else column * op.outputs[1],
            None if at_backprop is None else through_softmax(at_backprop, raw.Softmax(features)),
        )
        if labels.dtype.is_floating:  # only dense labels broadcast against the logits
            to_features = unbroadcast(to_features, features)
    if wanted[1]:
        total = _sum(None if column is None else column * raw.LogSoftmax(features), at_backprop)
        to_labels = unbroadcast(-total, labels)
    return [to_features, to_labels]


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


softmax_cross_entropy.gradient(_cross_entropy_gradient)
sparse_softmax_cross_entropy.gradient(_cross_entropy_gradient)
