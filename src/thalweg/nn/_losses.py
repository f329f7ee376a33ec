"""Losses."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.nn._axes import merge_batch, move_to_last, split_batch


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return raw.L2Loss(t, name=name)


def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1, name: str | None = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` against `labels`, which sum to 1 along `axis`. That axis is removed."""
    logits = convert_to_tensor(logits)
    labels = convert_to_tensor(labels, dtype_hint=logits.dtype)
    if labels.dtype != logits.dtype:
        labels = raw.Cast(labels, DstT=logits.dtype)
    logits, labels = move_to_last(logits, axis), move_to_last(labels, axis)
    losses = raw.SoftmaxCrossEntropyWithLogits(merge_batch(logits, 1), merge_batch(labels, 1), name=name).loss
    return split_batch(losses, logits, 1)


def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` against class numbers, which index the last axis of the logits."""
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    if logits.shape.rank == 0 or not labels.shape.is_compatible_with(logits.shape[:-1]):
        raise ValueError(f"Logits of shape {logits.shape} need a label for each row, not shape {labels.shape}.")
    flat = labels if labels.shape.rank == 1 else raw.Reshape(labels, [-1])
    return split_batch(raw.SparseSoftmaxCrossEntropyWithLogits(merge_batch(logits, 1), flat, name=name).loss, logits, 1)


def sigmoid_cross_entropy_with_logits(labels: Any = None, logits: Any = None, name: str | None = None) -> Tensor:
    """Elementwise, the cross-entropy of `sigmoid(logits)` against probabilities."""
    if labels is None or logits is None:
        raise ValueError("Both labels and logits are needed.")
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(f"The labels and logits must have one shape, but have {labels.shape} and {logits.shape}.")
    # Both choices take the same side at zero, so the slope there is right, as it wouldn't be with relu and abs.
    positive = logits >= 0
    tail = raw.Log1p(raw.Exp(raw.SelectV2(positive, -logits, logits)))
    return raw.AddV2(raw.SelectV2(positive, logits, 0) - logits * labels, tail, name=name)
