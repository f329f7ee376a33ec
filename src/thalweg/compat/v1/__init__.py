"""TensorFlow 1's API. `__init__.pyi` lists the names that are its own; all others are those of `thalweg`."""

import lazy_loader as _lazy_loader

from thalweg.compat._sharing import share as _share

__getattr__, __dir__ = _share(
    __name__, "thalweg", _lazy_loader.attach_stub(__name__, __file__), unshared=("optimizers",)
)
