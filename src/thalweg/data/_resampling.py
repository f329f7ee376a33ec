"""Rejection resampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg.data._functions import converted, spread

_PRIOR_COUNT = 10  # how often each class counts as seen before the first element


def _plan(initial: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's chance to be accepted, and the share of the result that needs no rejection at all.

    The target holds `least` times the initial distribution, which can be passed on as it is. Only the rest is sampled.
    """
    ratios = target / (initial + initial.dtype.as_numpy_dtype(1.1754944e-38))
    least, most = tf.reduce_min(ratios), tf.reduce_max(ratios)
    return tf.math.divide_no_nan(ratios - least, most - least), least


def resampled(
    dataset: Any, class_func: Callable[..., Any], target_dist: Any, initial_dist: Any, seed: Any, name: str | None
) -> Any:
    """See `Dataset.rejection_resample`."""
    target, class_of = tf.convert_to_tensor(target_dist, dtype_hint=tf.float32), converted(class_func, "class_func")
    whole = dataset.zip((dataset,))  # so that a function gets each element as one argument
    labelled = whole.map(lambda element: (spread(class_of, element), element), name=name)

    def estimate(counts: Tensor, pair: Any) -> Any:
        counts += tf.one_hot(pair[0], tf.size(target), dtype=tf.int64)
        return counts, (_plan(tf.cast(counts / tf.reduce_sum(counts), target.dtype), target), pair)

    least = None
    if initial_dist is None:
        planned = labelled.scan(tf.fill(tf.shape(target), tf.constant(_PRIOR_COUNT, tf.int64)), estimate)
    else:
        plan = _plan(tf.convert_to_tensor(initial_dist, target.dtype), target)
        planned, least = labelled.map(lambda *pair: (plan, pair)), static_value(plan[1])
    if least is not None and least >= 1 - 1e-6:
        return labelled
    draws = dataset.random(seed, rerandomize_each_iteration=True)
    accepted = dataset.zip(planned, draws).filter(
        lambda item, word: tf.cast(word, tf.float64) / 2**32 < tf.cast(tf.gather(item[0][0], item[1][0]), tf.float64)
    )
    accepted = accepted.map(lambda item, word: item[1])
    if least is not None and least <= 0:
        return accepted
    weights = planned.map(lambda plan, pair: tf.stack([plan[1], tf.maximum(1 - plan[1], 0)]))
    other_seed = None if seed is None else seed + 1
    return dataset.sample_from_datasets([labelled, accepted], weights, other_seed, stop_on_empty_dataset=True)
