"""TensorFlow 1's `tf.data`. `__init__.pyi` lists the names that are its own; all others are the current ones."""

import lazy_loader as _lazy_loader

from thalweg.compat._sharing import share as _share

__getattr__, __dir__ = _share(__name__, "thalweg.data", _lazy_loader.attach_stub(__name__, __file__))
