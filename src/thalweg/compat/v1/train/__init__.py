"""`tf.train`, and TensorFlow 1's optimisers, Saver and global step, which `__init__.pyi` lists."""

import lazy_loader as _lazy_loader

from thalweg.compat._sharing import share as _share

__getattr__, __dir__ = _share(__name__, "thalweg.train", _lazy_loader.attach_stub(__name__, __file__))
