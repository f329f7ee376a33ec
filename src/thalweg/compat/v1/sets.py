"""`tf.sets`, with TensorFlow 1's longer names."""

from thalweg import sets as _v2
from thalweg.compat._sharing import share

__getattr__, __dir__ = share(__name__, "thalweg.sets")

set_difference, set_intersection, set_size, set_union = _v2.difference, _v2.intersection, _v2.size, _v2.union
