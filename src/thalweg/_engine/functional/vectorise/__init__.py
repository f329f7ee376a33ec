"""`tf.vectorized_map` and Jacobians, and the batching of ops that hold functions."""

from thalweg._engine.functional.vectorise import control, custom_gradients, lists
from thalweg._engine.functional.vectorise.mapping import vectorized_map
