"""Turns Python control flow into graph ops. `tf.function` does this by default."""

from thalweg._engine.functional.autograph.conversion import to_code, to_graph
from thalweg.autograph import experimental
from thalweg.autograph._logging import set_verbosity, trace

__all__ = ["experimental", "set_verbosity", "to_code", "to_graph", "trace"]
