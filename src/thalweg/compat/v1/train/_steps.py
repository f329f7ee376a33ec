"""The variable that counts training steps, and learning rates that depend on it."""

from collections.abc import Callable, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.core.context import context
from thalweg.compat.v1._graphs import GraphKeys, home_graph
from thalweg.compat.v1._variables import Variable


def get_global_step(graph: tf.Graph | None = None) -> Any:
    """The variable in the collection GLOBAL_STEP, or else the one named `global_step`, or None."""
    graph = graph or home_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    found = found or graph.get_collection(GraphKeys.GLOBAL_VARIABLES, "global_step:0")
    if len(found) > 1:
        raise ValueError(f"The graph has {len(found)} global steps.")
    return found[0] if found else None


def create_global_step(graph: tf.Graph | None = None) -> Any:
    """Makes the graph's global step: an int64 variable that starts at 0."""
    if get_global_step(graph) is not None:
        raise ValueError("The graph has a global step already.")
    with tf.name_scope("") if graph is None else graph.name_scope(None):
        step = Variable(0, False, name="global_step", dtype=tf.int64)
        home_graph().add_to_collection(GraphKeys.GLOBAL_STEP, step)
    return step


def get_or_create_global_step(graph: tf.Graph | None = None) -> Any:
    """The graph's global step, which is made if need be."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def global_step(sess: Any, global_step_tensor: Any) -> int:
    """The global step's value in a session."""
    return int(global_step_tensor if sess is None else sess.run(global_step_tensor))


def _schedule(rate: Callable[[], tf.Tensor]) -> Any:
    """In a graph, the rate. Eagerly, a function that gives it anew at each step."""
    return rate if context.graph is None else rate()


def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Any:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`. With `staircase`, the exponent is rounded down."""
    if global_step is None:
        raise ValueError("exponential_decay needs a global_step.")

    def rate() -> tf.Tensor:
        first = tf.convert_to_tensor(learning_rate)
        periods = tf.cast(global_step, first.dtype) / tf.cast(decay_steps, first.dtype)
        decay = tf.pow(tf.cast(decay_rate, first.dtype), tf.floor(periods) if staircase else periods)
        return tf.multiply(first, decay, name=name or "ExponentialDecay")

    return _schedule(rate)


def piecewise_constant(x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None) -> Any:
    """`values[n]`, where `n` is the number of the increasing boundaries that `x` has passed."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, not {len(values)}.")

    def rate() -> tf.Tensor:
        passed = tf.reduce_sum(tf.cast(tf.convert_to_tensor(x) > list(boundaries), tf.int32))
        return tf.gather(list(values), passed, name=name or "PiecewiseConstant")

    return _schedule(rate)
