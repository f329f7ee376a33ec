"""`tf.random`, with TensorFlow 1's name for setting the seed."""

from thalweg import random as _v2
from thalweg.compat._sharing import share

__getattr__, __dir__ = share(__name__, "thalweg.random")

set_random_seed = _v2.set_seed
