"""TensorFlow 1's name for `tf.signal`."""

from thalweg.compat._sharing import share

__getattr__, __dir__ = share(__name__, "thalweg.signal")
