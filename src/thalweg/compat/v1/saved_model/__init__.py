"""SavedModels of graphs and Sessions. `__init__.pyi` lists the names that are not those of `tf.saved_model`."""

import lazy_loader as _lazy_loader

from thalweg.compat._sharing import share as _share

__getattr__, __dir__ = _share(__name__, "thalweg.saved_model", _lazy_loader.attach_stub(__name__, __file__))
