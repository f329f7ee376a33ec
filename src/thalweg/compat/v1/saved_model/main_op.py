"""The usual ops to run when a model has been loaded."""

from typing import Any

import thalweg as tf
from thalweg._listing import listing
from thalweg.compat.v1._text import tables_initializer
from thalweg.compat.v1._variables import global_variables_initializer, local_variables_initializer

__dir__ = listing(__name__)


def main_op() -> Any:
    """An op that gives all variables their initial values, and fills the tables."""
    return tf.group(global_variables_initializer(), local_variables_initializer(), tables_initializer())


def main_op_with_restore(restore_op_name: Any) -> Any:
    """An op that needs both `main_op` and a restore op, given as itself or by name."""
    initialise = main_op()
    return tf.group(initialise, initialise.graph.as_graph_element(restore_op_name))
