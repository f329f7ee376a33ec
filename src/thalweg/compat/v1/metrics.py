"""TensorFlow 1's streaming metrics.

Each keeps sums in local variables, and returns two tensors: its value so far, and its value after adding the batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import thalweg as tf
from thalweg._listing import listing
from thalweg.compat.v1._graphs import GraphKeys, add_to_collections
from thalweg.compat.v1._variable_scopes import variable_scope
from thalweg.compat.v1._variables import Variable

__dir__ = listing(__name__)

_Pair = tuple[tf.Tensor, tf.Tensor]
_EPSILON = 1e-7
_CELLS = {  # the label and the prediction that each counts
    "true_positives": (True, True),
    "false_negatives": (True, False),
    "true_negatives": (False, False),
    "false_positives": (False, True),
}


def _stream(
    stem: str, sums: dict[str, tf.Tensor], result: Callable[..., Any], values_to: Any, updates_to: Any, name: str | None
) -> _Pair:
    """Makes a variable for each of a batch's `sums`. `result` computes the metric from them."""
    if tf.executing_eagerly():
        raise RuntimeError(f"tf.compat.v1.metrics.{stem} needs a graph. Use tf.keras.metrics in eager execution.")
    collections = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    with variable_scope(name, stem):
        totals = [
            Variable(lambda x=x: tf.zeros(x.shape, x.dtype), trainable=False, collections=collections, name=key)
            for key, x in sums.items()
        ]
        value = tf.identity(result(*map(tf.convert_to_tensor, totals)), "value")
        updated = [tf.convert_to_tensor(total.assign_add(x)) for total, x in zip(totals, sums.values())]
        update = tf.identity(result(*updated), "update_op")
    for names, tensor in ((values_to, value), (updates_to, update)):
        add_to_collections(names or (), tensor)
    return value, update


def _aligned(labels: Any, predictions: Any) -> _Pair:
    """Both with one shape. Either may lose a last axis of size 1 for that."""
    pair = [tf.convert_to_tensor(labels), tf.convert_to_tensor(predictions)]
    for side, (x, other) in enumerate((pair[:], pair[::-1])):
        if other.shape.rank is not None and x.shape.rank == other.shape.rank + 1 and x.shape[-1] in (1, None):
            pair[side] = tf.squeeze(x, [-1])
    pair[0].shape.assert_is_compatible_with(pair[1].shape)
    return pair[0], pair[1]


def _spread(weights: Any, values: tf.Tensor) -> tf.Tensor:
    """A weight for each value."""
    weights = tf.cast(1 if weights is None else weights, tf.float32)
    if weights.shape.rank and values.shape.rank is not None:
        extra = weights.shape.rank - values.shape.rank
        if abs(extra) > 1:
            raise ValueError(f"Weights of shape {weights.shape} don't fit values of shape {values.shape}.")
        if extra:
            weights = tf.squeeze(weights, [-1]) if extra > 0 else weights[..., None]
    return tf.broadcast_to(weights, tf.shape(values))


def _mean_sums(values: Any, weights: Any) -> dict[str, tf.Tensor]:
    values = tf.cast(values, tf.float32)
    weights = _spread(weights, values)
    return {"total": tf.reduce_sum(values * weights), "count": tf.reduce_sum(weights)}


def _cell_sums(labels: Any, predictions: Any, weights: Any, cells: Any, thresholds: Any = None) -> dict[str, tf.Tensor]:
    """The weight in some cells of the confusion matrix: for each threshold, if there are any."""
    labels, predictions = _aligned(labels, predictions)
    weights = tf.reshape(_spread(weights, predictions), [-1])
    labels, predictions = tf.reshape(tf.cast(labels, tf.bool), [-1]), tf.reshape(predictions, [-1])
    if thresholds is None:
        positive = tf.cast(predictions, tf.bool)
    else:
        scores = tf.cast(predictions, tf.float32)
        inside = tf.reduce_all((scores >= 0) & (scores <= 1))
        with tf.control_dependencies([tf.Assert(inside, ["Predictions must be in [0, 1]:", scores])]):
            positive = scores > tf.constant(thresholds, tf.float32)[:, None]
    masks = {cell: tf.equal(labels, _CELLS[cell][0]) & tf.equal(positive, _CELLS[cell][1]) for cell in cells}
    return {cell: tf.reduce_sum(tf.cast(mask, tf.float32) * weights, -1) for cell, mask in masks.items()}


def _named(function: Any, name: str, doc: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _of_pairs(stem: str, doc: str, sums: Callable[..., dict[str, tf.Tensor]], result: Callable[..., Any]) -> Any:
    def metric(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> _Pair:
        return _stream(stem, sums(labels, predictions, weights), result, metrics_collections, updates_collections, name)

    return _named(metric, stem, doc)


def _average(stem: str, doc: str, score: Callable[..., Any], result: Any = tf.math.divide_no_nan) -> Any:
    def sums(labels: Any, predictions: Any, weights: Any) -> dict[str, tf.Tensor]:
        labels, predictions = _aligned(labels, predictions)
        return _mean_sums(score(labels, predictions), weights)

    return _of_pairs(stem, doc, sums, result)


def _of_cells(stem: str, doc: str, cells: list[str], result: Callable[..., Any] = tf.identity) -> tuple[Any, Any]:
    """A metric of boolean predictions, and the same of scores at each of several thresholds."""

    def at_thresholds(
        labels: Any,
        predictions: Any,
        thresholds: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> _Pair:
        sums = _cell_sums(labels, predictions, weights, cells, thresholds)
        return _stream(at_thresholds.__name__, sums, result, metrics_collections, updates_collections, name)

    plain = _of_pairs(stem, doc, partial(_cell_sums, cells=cells), result)
    return plain, _named(at_thresholds, f"{stem}_at_thresholds", f"`{stem}` of the scores above each threshold.")


def _count(cell: str) -> tuple[Any, Any]:
    return _of_cells(cell, f"The total weight of the {cell.replace('_', ' ')}.", [cell])


def _share(part: tf.Tensor, rest: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan(part, part + rest)


accuracy = _average(
    "accuracy", "How often the prediction equals the label.", lambda x, y: tf.equal(x, tf.cast(y, x.dtype))
)
mean_absolute_error = _average("mean_absolute_error", "The mean of the errors' sizes.", lambda x, y: tf.abs(x - y))
mean_squared_error = _average("mean_squared_error", "The mean of the errors' squares.", tf.math.squared_difference)
root_mean_squared_error = _average(
    "root_mean_squared_error",
    "The square root of `mean_squared_error`.",
    tf.math.squared_difference,
    lambda total, count: tf.sqrt(tf.math.divide_no_nan(total, count)),
)
true_positives, true_positives_at_thresholds = _count("true_positives")
true_negatives, true_negatives_at_thresholds = _count("true_negatives")
false_positives, false_positives_at_thresholds = _count("false_positives")
false_negatives, false_negatives_at_thresholds = _count("false_negatives")
precision, precision_at_thresholds = _of_cells(
    "precision", "The share of positive predictions that are right.", ["true_positives", "false_positives"], _share
)
recall, recall_at_thresholds = _of_cells(
    "recall", "The share of positive labels that are found.", ["true_positives", "false_negatives"], _share
)


def mean(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> _Pair:
    """The weighted mean of all values."""
    sums = _mean_sums(values, weights)
    return _stream("mean", sums, tf.math.divide_no_nan, metrics_collections, updates_collections, name)


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Any = None,
) -> _Pair:
    """The area under the "ROC" or "PR" curve, sampled at thresholds that are evenly spaced unless they are given."""
    heights = {"trapezoidal": lambda a, b: (a + b) / 2, "minoring": tf.minimum, "majoring": tf.maximum}
    if curve == "ROC":
        heights["careful_interpolation"] = heights["trapezoidal"]
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be 'ROC' or 'PR', not {curve!r}.")
    if summation_method not in heights:
        raise ValueError(f"For {curve}, summation_method may be {', '.join(heights)}, but not {summation_method!r}.")
    inner = [i / (num_thresholds - 1) for i in range(1, num_thresholds - 1)] if thresholds is None else thresholds

    def area(tp: Any, fn: Any, tn: Any, fp: Any) -> tf.Tensor:
        tiny = 1e-6  # makes 0 / 0 a recall or precision of 1, and a false positive rate of 0
        found = (tp + tiny) / (tp + fn + tiny)
        x, y = (fp / (fp + tn + tiny), found) if curve == "ROC" else (found, (tp + tiny) / (tp + fp + tiny))
        return tf.reduce_sum((x[:-1] - x[1:]) * heights[summation_method](y[:-1], y[1:]))

    sums = _cell_sums(labels, predictions, weights, _CELLS, [-_EPSILON, *sorted(inner), 1 + _EPSILON])
    return _stream("auc", sums, area, metrics_collections, updates_collections, name)


def mean_iou(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> _Pair:
    """Intersection over union, averaged over the classes that have occurred. The update gives the confusion matrix."""
    labels, predictions = _aligned(labels, predictions)
    flat = [tf.reshape(x, [-1]) for x in (labels, predictions, tf.cast(_spread(weights, labels), tf.float64))]
    matrix = tf.math.confusion_matrix(flat[0], flat[1], num_classes, flat[2], tf.float64)
    sums = {"total_confusion_matrix": tf.ensure_shape(matrix, [num_classes] * 2)}
    total, update = _stream("mean_iou", sums, tf.identity, None, updates_collections, name)
    right = tf.linalg.diag_part(total)
    union = tf.reduce_sum(total, 0) + tf.reduce_sum(total, 1) - right
    present = tf.math.count_nonzero(union, dtype=tf.float64)
    value = tf.cast(tf.math.divide_no_nan(tf.reduce_sum(tf.math.divide_no_nan(right, union)), present), tf.float32)
    add_to_collections(metrics_collections or (), value)
    return value, update
