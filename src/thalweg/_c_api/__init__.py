"""TensorFlow's C API, written in Python and embedded by cffi.

`declaring` says how a function is written, `building` makes the library and headers, and `boundary` serves the calls.
"""

import importlib
import pkgutil


def declare_all() -> None:
    """Imports every module here, which fills `declaring.HEADERS`."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
