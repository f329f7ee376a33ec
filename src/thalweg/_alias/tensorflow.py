"""The module that `import tensorflow` gives: Thalweg's names, TensorFlow's private paths, and the API level."""

import sys
from typing import Any

import thalweg
from thalweg._alias import API_LEVEL, finder

__version__ = API_LEVEL
__git_version__ = f"v{API_LEVEL}-thalweg"
__all__ = dir(thalweg)
__path__: list[str] = []
_self = sys.modules[__name__]
finder.serve(__name__)


def __getattr__(name: str) -> Any:
    if name in finder.PRIVATE:
        value = finder.private_module(name)
    elif name in _PUBLIC:
        value = getattr(thalweg, name)
    else:
        raise AttributeError(f"module 'tensorflow', which is Thalweg {thalweg.__version__}, has no attribute {name!r}")
    setattr(_self, name, value)
    return value


__dir__ = thalweg.__dir__
_PUBLIC = {*__all__, *thalweg._FROM_KERAS}
