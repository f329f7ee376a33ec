"""TensorFlow 2's API: the same objects as `thalweg` has."""

from thalweg.compat._sharing import share as _share
from thalweg.compat.v1._graphs import enable_v2_behavior  # noqa: F401

__getattr__, __dir__ = _share(__name__, "thalweg")
