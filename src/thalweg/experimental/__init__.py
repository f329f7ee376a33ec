"""Names that TensorFlow marks as experimental."""

from thalweg.experimental import dlpack
