"""Losses."""

import math
from typing import Any

from thalweg._engine.base import errors
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.shapes import shape_of
from thalweg.distribute._current import get_strategy, in_cross_replica_context
from thalweg.math import reduce_sum
from thalweg.nn._axes import merge_batch, move_to_last, split_batch
from thalweg.nn._casts import cast_like


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return raw.L2Loss(t, name=name)


def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1, name: str | None = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` against `labels`, which sum to 1 along `axis`. That axis is removed."""
    logits = convert_to_tensor(logits)
    logits, labels = move_to_last(logits, axis), move_to_last(cast_like(labels, logits), axis)
    losses = raw.SoftmaxCrossEntropyWithLogits(merge_batch(logits, 1), merge_batch(labels, 1), name=name).loss
    return split_batch(losses, logits, 1)


def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` against class numbers, which index the last axis of the logits."""
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    if logits.shape.rank == 0 or not labels.shape.is_compatible_with(logits.shape[:-1]):
        raise ValueError(f"Logits of shape {logits.shape} need a label for each row, not shape {labels.shape}.")
    flat = labels if labels.shape.rank == 1 else raw.Reshape(labels, [-1])
    return split_batch(raw.SparseSoftmaxCrossEntropyWithLogits(merge_batch(logits, 1), flat, name=name).loss, logits, 1)


def _paired(labels: Any, logits: Any) -> tuple[Tensor, Tensor]:
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(f"The labels and logits must have one shape, but have {labels.shape} and {logits.shape}.")
    return labels, logits


def sigmoid_cross_entropy_with_logits(labels: Any = None, logits: Any = None, name: str | None = None) -> Tensor:
    """Elementwise, the cross-entropy of `sigmoid(logits)` against probabilities."""
    if labels is None or logits is None:
        raise ValueError("Both labels and logits are needed.")
    labels, logits = _paired(labels, logits)
    # Both choices take the same side at zero, so the slope there is right, as it wouldn't be with relu and abs.
    positive = logits >= 0
    tail = raw.Log1p(raw.Exp(raw.SelectV2(positive, -logits, logits)))
    return raw.AddV2(raw.SelectV2(positive, logits, 0) - logits * labels, tail, name=name)


def weighted_cross_entropy_with_logits(labels: Any, logits: Any, pos_weight: Any, name: str | None = None) -> Tensor:
    """`sigmoid_cross_entropy_with_logits`, with the term for the positive class multiplied by `pos_weight`."""
    labels, logits = _paired(labels, logits)
    return raw.AddV2(labels * pos_weight * raw.Softplus(-logits), (1 - labels) * raw.Softplus(logits), name=name)


def log_poisson_loss(targets: Any, log_input: Any, compute_full_loss: bool = False, name: str | None = None) -> Tensor:
    """Minus the log-likelihood of counts, given the logarithms of their Poisson rates.

    The term `log(targets!)`, which no rate affects, is only added to the full loss, and by Stirling's approximation.
    """
    targets, log_input = _paired(targets, log_input)
    loss = raw.Sub(raw.Exp(log_input), log_input * targets, name=name)
    if not compute_full_loss:
        return loss
    small = (targets >= 0) & (targets <= 1)
    n = raw.SelectV2(small, 1, targets)
    return loss + raw.SelectV2(small, 0, n * raw.Log(n) - n + raw.Log(n * math.tau) * 0.5)


def _aligned(weights: Tensor, losses: Tensor) -> Tensor:
    """The weights, with a last axis of size 1 added or removed if that gives them the rank of the losses."""
    rank = raw.Rank(losses)
    padded = raw.ConcatV2([shape_of(weights), [1]], 0)
    return raw.Reshape(weights, padded[: raw.SelectV2(raw.Abs(raw.Rank(weights) - rank) == 1, rank, raw.Rank(weights))])


def _replicas_strategy() -> Any:
    if len(get_strategy().extended.worker_devices) > 1 and in_cross_replica_context():
        raise RuntimeError("This gives one replica's share of a loss, so call it inside Strategy.run.")
    return get_strategy()


def compute_average_loss(per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None) -> Tensor:
    """The sum of the weighted losses, divided by the batch size: by default, that of all replicas. No batch gives 0."""
    losses = convert_to_tensor(per_example_loss)
    if sample_weight is not None:
        losses = losses * _aligned(cast_like(sample_weight, losses), losses)
    if global_batch_size is None:
        if losses.shape.rank == 0:
            raise ValueError("per_example_loss must have a batch axis, unless global_batch_size is given.")
        global_batch_size = _replicas_strategy().extended._global_batch_size(shape_of(losses)[0])
    size = convert_to_tensor(global_batch_size)
    if not size.dtype.is_integer:
        raise TypeError(f"global_batch_size must be an integer, not {size.dtype.name}.")
    size.shape.assert_has_rank(0)
    if (known := static_value(size)) is not None and known < 0:
        raise errors.InvalidArgumentError(None, None, f"global_batch_size can't be negative, but is {known}.")
    return raw.DivNoNan(reduce_sum(losses), cast_like(size, losses))


def scale_regularization_loss(regularization_loss: Any) -> Tensor:
    """The sum of the losses, divided among the replicas."""
    total, count = reduce_sum(regularization_loss), _replicas_strategy().num_replicas_in_sync
    return total if count == 1 else total / count
