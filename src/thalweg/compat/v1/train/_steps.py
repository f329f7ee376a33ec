"""The variable that counts training steps."""

from typing import Any

import thalweg as tf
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
