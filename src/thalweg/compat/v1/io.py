"""`tf.io`, with the names that only TensorFlow 1 has, and its orders of arguments."""

from thalweg.compat._sharing import share
from thalweg.compat.v1._parsing import decode_csv, parse_example, parse_single_example  # noqa: F401
from thalweg.compat.v1._sparse_names import serialize_many_sparse, serialize_sparse  # noqa: F401
from thalweg.compat.v1._text import decode_raw  # noqa: F401
from thalweg.compat.v1.python_io import TFRecordCompressionType, tf_record_iterator  # noqa: F401
from thalweg.queue import PaddingFIFOQueue, PriorityQueue, QueueBase, RandomShuffleQueue  # noqa: F401

__getattr__, __dir__ = share(__name__, "thalweg.io")
