"""TensorFlow 1's losses. Each is weighted, reduced and, in a graph, added to a collection."""

from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._listing import listing
from thalweg.compat.v1._arguments import either
from thalweg.compat.v1._graphs import GraphKeys, add_to_collection, get_collection, name_scope

__dir__ = listing(__name__)


class Reduction:
    """What the weighted sum of the losses is divided by. NONE leaves them unsummed."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        """Every reduction."""
        return cls.NONE, cls.SUM, *_COUNTS

    @classmethod
    def validate(cls, key: str) -> None:
        """Raises ValueError unless this is a reduction."""
        if key not in cls.all():
            raise ValueError(f"The reduction must be one of {', '.join(cls.all())}, not {key!r}.")


def _float(x: Any) -> tf.Tensor:
    return tf.cast(x, tf.float32)


# How much a loss of some weight adds to the divisor.
_COUNTS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    Reduction.MEAN: lambda weights: weights,
    Reduction.SUM_OVER_BATCH_SIZE: lambda weights: tf.ones_like(weights),
    Reduction.SUM_BY_NONZERO_WEIGHTS: lambda weights: _float(tf.not_equal(weights, 0)),
}
_LOSSES, _USUAL = GraphKeys.LOSSES, Reduction.SUM_BY_NONZERO_WEIGHTS


def _spread(weights: Any, losses: tf.Tensor) -> tf.Tensor:
    """A weight for each loss. A lower rank is refused, since weights for examples would fall on the last axis."""
    weights = _float(weights)
    if weights.shape.rank and losses.shape.rank not in (None, weights.shape.rank):
        raise ValueError(f"Weights must be a scalar or have the rank of shape {losses.shape}, unlike {weights.shape}.")
    return tf.broadcast_to(weights, tf.shape(losses))


def _pair(labels: Any, outputs: Any, dtype: Any = tf.float32) -> tuple[tf.Tensor, tf.Tensor]:
    """Both as tensors of one shape and dtype. If that is None, it is the outputs' own."""
    if labels is None or outputs is None:
        raise ValueError("A loss needs both labels and the model's outputs, but one is None.")
    outputs = tf.convert_to_tensor(outputs) if dtype is None else tf.cast(outputs, dtype)
    labels = tf.cast(labels, outputs.dtype)
    outputs.shape.assert_is_compatible_with(labels.shape)
    return labels, outputs


def add_loss(loss: Any, loss_collection: str | None = _LOSSES) -> None:
    """Adds a loss to a collection, unless ops run eagerly."""
    if loss_collection and not tf.executing_eagerly():
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = _LOSSES) -> list[Any]:
    """The losses that were added to a collection."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Any]:
    """The losses that the variables' regularisers gave."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> tf.Tensor:
    """The sum of the regularisation losses, or zero."""
    return tf.add_n(get_regularization_losses(scope) or [tf.constant(0.0)], name)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> tf.Tensor:
    """The sum of the collected losses."""
    return tf.add_n(get_losses(scope) + (get_regularization_losses(scope) if add_regularization_losses else []), name)


def compute_weighted_loss(
    losses: Any, weights: Any = 1.0, scope: Any = None, loss_collection: Any = _LOSSES, reduction: str = _USUAL
) -> tf.Tensor:
    """Weights and reduces losses, in float32. The result is zero where there is nothing to divide by."""
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss"):
        losses = tf.convert_to_tensor(losses)
        weights = _spread(weights, losses)
        result = _float(losses) * weights
        if reduction != Reduction.NONE:
            result = tf.reduce_sum(result)
        if reduction in _COUNTS:
            result = tf.math.divide_no_nan(result, tf.reduce_sum(_COUNTS[reduction](weights)))
        result = tf.cast(result, losses.dtype)
    add_loss(result, loss_collection)
    return result


def absolute_difference(
    labels: Any, predictions: Any, weights: Any = 1.0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """The size of each error."""
    losses = tf.abs(tf.subtract(*_pair(labels, predictions)))
    return compute_weighted_loss(losses, weights, scope or "absolute_difference", loss_collection, reduction)


def mean_squared_error(
    labels: Any, predictions: Any, weights: Any = 1.0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """The square of each error."""
    losses = tf.math.squared_difference(*_pair(labels, predictions))
    return compute_weighted_loss(losses, weights, scope or "mean_squared_error", loss_collection, reduction)


def huber_loss(
    labels: Any, predictions: Any, weights: Any = 1.0, delta: Any = 1.0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """Half the square of each error up to `delta`, and a straight line from there on."""
    size = tf.abs(tf.subtract(*_pair(labels, predictions)))
    slope = tf.minimum(size, delta)
    losses = slope * (size - slope / 2)
    return compute_weighted_loss(losses, weights, scope or "huber_loss", loss_collection, reduction)


def log_loss(
    labels: Any, predictions: Any, weights: Any = 1.0, epsilon: float = 1e-7, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """The cross-entropy of probabilities, each with `epsilon` added."""
    truth, chance = _pair(labels, predictions)
    losses = (truth - 1) * tf.math.log(1 - chance + epsilon) - truth * tf.math.log(chance + epsilon)
    return compute_weighted_loss(losses, weights, scope or "log_loss", loss_collection, reduction)


def hinge_loss(
    labels: Any, logits: Any, weights: Any = 1.0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """How far each logit falls short of 1 for a label of 1, or of -1 for a label of 0."""
    labels, logits = _pair(labels, logits)
    losses = tf.nn.relu(1 - (2 * labels - 1) * logits)
    return compute_weighted_loss(losses, weights, scope or "hinge_loss", loss_collection, reduction)


def cosine_distance(
    labels: Any, predictions: Any, axis: Any = None, weights: Any = 1.0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL, dim: Any = None,
) -> tf.Tensor:  # fmt: skip
    """One minus the dot product of vectors that have unit length already."""
    if (axis := either(axis=axis, dim=dim)) is None:
        raise ValueError("cosine_distance needs an axis.")
    losses = 1 - tf.reduce_sum(tf.multiply(*_pair(labels, predictions)), axis, keepdims=True)
    return compute_weighted_loss(losses, weights, scope or "cosine_distance_loss", loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """The cross-entropy of each logit by itself. Smoothing moves the labels towards a half."""
    labels, logits = _pair(multi_class_labels, logits, None)
    if label_smoothing > 0:
        labels += label_smoothing * (0.5 - labels)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, logits)
    return compute_weighted_loss(losses, weights, scope or "sigmoid_cross_entropy_loss", loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """The cross-entropy along the last axis. Smoothing moves the labels, which get no gradient, towards uniform."""
    labels, logits = _pair(onehot_labels, logits, None)
    if label_smoothing > 0:
        labels += label_smoothing * (1 / tf.cast(tf.shape(labels)[-1], labels.dtype) - labels)
    losses = tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient(labels), logits)
    return compute_weighted_loss(losses, weights, scope or "softmax_cross_entropy_loss", loss_collection, reduction)


def _without_column(x: Any, rank: int | None) -> tf.Tensor:
    """Drops a last axis of size 1 from a tensor that has this rank."""
    x = tf.convert_to_tensor(x)
    return tf.squeeze(x, -1) if rank and x.shape.rank == rank else x


def sparse_softmax_cross_entropy(
    labels: Any, logits: Any, weights: Any = 1.0, scope: Any = None,
    loss_collection: Any = _LOSSES, reduction: str = _USUAL,
) -> tf.Tensor:  # fmt: skip
    """The cross-entropy for labels that are class numbers. They and the weights may have a last axis of size 1."""
    logits = tf.convert_to_tensor(logits)
    labels, weights = (_without_column(x, logits.shape.rank) for x in (labels, weights))
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    return compute_weighted_loss(
        losses, weights, scope or "sparse_softmax_cross_entropy_loss", loss_collection, reduction
    )
