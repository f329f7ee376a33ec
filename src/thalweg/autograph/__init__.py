"""Turns Python control flow into graph ops. `tf.function` does this by default."""

from thalweg._engine.functional.autograph.conversion import to_code, to_graph
from thalweg.autograph import experimental

__all__ = ["experimental", "to_code", "to_graph"]
