"""TensorFlow 2, rebuilt in Python. `__init__.pyi` lists the names, each of which is imported on first use."""

import lazy_loader

__version__ = "0.1.0"
__getattr__, _, _NAMES = lazy_loader.attach_stub(__name__, __file__)
# Using one of these imports Keras and takes the name `tensorflow`, which no walk over the names should set off.
_FROM_KERAS = ["initializers", "keras", "losses", "metrics", "optimizers"]
__all__ = [name for name in _NAMES if name not in _FROM_KERAS]
__dir__ = __all__.copy
