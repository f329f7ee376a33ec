"""Learning rates that depend on the step. In a graph each is a tensor, and eagerly a function that gives it anew."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.core.context import context


def _schedule(rate: Callable[[], tf.Tensor]) -> Any:
    return rate if context.graph is None else rate()


def _decay(formula: Callable[..., Any], name: str, learning_rate: Any, global_step: Any, *numbers: Any) -> Any:
    """The schedule for a formula, which gets all its operands in the learning rate's dtype."""
    if global_step is None:
        raise ValueError(f"{name} needs a global_step.")

    def rate() -> tf.Tensor:
        first = tf.convert_to_tensor(learning_rate)
        rest = [tf.cast(tf.convert_to_tensor(x, dtype_hint=first.dtype), first.dtype) for x in (global_step, *numbers)]
        return tf.identity(formula(first, *rest), name)

    return _schedule(rate)


def _periods(step: Any, period: Any, staircase: bool) -> Any:
    return tf.floor(step / period) if staircase else step / period


def _wave(half_turns: Any) -> Any:
    """A cosine that falls from 1 at 0 to 0 at 1."""
    return (1 + tf.cos(math.pi * half_turns)) / 2


def exponential_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False,
    name: str | None = None,
) -> Any:  # fmt: skip
    """`learning_rate * decay_rate ** t`, for `t = global_step / decay_steps`, which `staircase` rounds down."""

    def rate(first: Any, step: Any, period: Any, factor: Any) -> Any:
        return first * factor ** _periods(step, period, staircase)

    return _decay(rate, name or "ExponentialDecay", learning_rate, global_step, decay_steps, decay_rate)


def natural_exp_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False,
    name: str | None = None,
) -> Any:  # fmt: skip
    """`learning_rate * exp(-decay_rate * t)`, with `t` as in `exponential_decay`."""

    def rate(first: Any, step: Any, period: Any, factor: Any) -> Any:
        return first * tf.exp(-factor * _periods(step, period, staircase))

    return _decay(rate, name or "NaturalExpDecay", learning_rate, global_step, decay_steps, decay_rate)


def inverse_time_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False,
    name: str | None = None,
) -> Any:  # fmt: skip
    """`learning_rate / (1 + decay_rate * t)`, with `t` as in `exponential_decay`."""

    def rate(first: Any, step: Any, period: Any, factor: Any) -> Any:
        return first / (1 + factor * _periods(step, period, staircase))

    return _decay(rate, name or "InverseTimeDecay", learning_rate, global_step, decay_steps, decay_rate)


def polynomial_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, end_learning_rate: Any = 0.0001, power: Any = 1.0,
    cycle: bool = False, name: str | None = None,
) -> Any:  # fmt: skip
    """Falls to the end rate at `decay_steps`, or with `cycle` at each multiple of that."""

    def rate(first: Any, step: Any, period: Any, last: Any, exponent: Any) -> Any:
        end = period * tf.maximum(tf.math.ceil(step / period), 1) if cycle else period
        return last + (first - last) * (1 - tf.minimum(step, end) / end) ** exponent

    return _decay(rate, name or "PolynomialDecay", learning_rate, global_step, decay_steps, end_learning_rate, power)


def cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: str | None = None,
) -> Any:  # fmt: skip
    """Falls along half a cosine to `alpha * learning_rate`, and stays there."""

    def rate(first: Any, step: Any, period: Any, floor: Any) -> Any:
        return first * (floor + (1 - floor) * _wave(tf.minimum(step / period, 1)))

    return _decay(rate, name or "CosineDecay", learning_rate, global_step, decay_steps, alpha)


def cosine_decay_restarts(
    learning_rate: Any, global_step: Any, first_decay_steps: Any, t_mul: Any = 2.0, m_mul: Any = 1.0,
    alpha: Any = 0.0, name: str | None = None,
) -> Any:  # fmt: skip
    """Repeats `cosine_decay`, each time `t_mul` times as long and `m_mul` times as high."""

    def rate(first: Any, step: Any, period: Any, longer: Any, higher: Any, floor: Any) -> Any:
        time, even = step / period, tf.equal(longer, 1)
        growth = tf.where(even, tf.ones_like(longer), longer - 1)
        # The lengths are a geometric series, and `done` of its terms fit in the time.
        done = tf.floor(tf.where(even, time, tf.math.log(1 + time * growth) / tf.math.log(1 + growth)))
        start = tf.where(even, done, (longer**done - 1) / growth)
        return first * (floor + (1 - floor) * higher**done * _wave((time - start) / longer**done))

    return _decay(
        rate, name or "CosineDecayRestarts", learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha
    )


def linear_cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, num_periods: Any = 0.5, alpha: Any = 0.0,
    beta: Any = 0.001, name: str | None = None,
) -> Any:  # fmt: skip
    """Scales the rate by `beta` plus a cosine times a line that falls from `1 + alpha` to `alpha`."""

    def rate(first: Any, step: Any, period: Any, turns: Any, lift: Any, floor: Any) -> Any:
        time = tf.minimum(step / period, 1)
        return first * (floor + (lift + 1 - time) * _wave(2 * turns * time))

    return _decay(rate, name or "LinearCosineDecay", learning_rate, global_step, decay_steps, num_periods, alpha, beta)


def piecewise_constant(x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None) -> Any:
    """`values[n]`, where `n` is the number of the increasing boundaries that `x` has passed."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, not {len(values)}.")

    def rate() -> tf.Tensor:
        passed = tf.reduce_sum(tf.cast(tf.convert_to_tensor(x) > list(boundaries), tf.int32))
        return tf.gather(list(values), passed, name=name or "PiecewiseConstant")

    return _schedule(rate)


piecewise_constant_decay = piecewise_constant
