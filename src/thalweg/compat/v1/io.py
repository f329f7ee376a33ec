"""`tf.io`, with the names that only TensorFlow 1 has."""

from thalweg.compat._sharing import share
from thalweg.compat.v1.python_io import TFRecordCompressionType, tf_record_iterator  # noqa: F401

__getattr__, __dir__ = share(__name__, "thalweg.io")
