"""Lets a module of one API version list only the names in which it differs from the current one."""

import builtins
import importlib
import sys
from collections.abc import Callable
from typing import Any

from thalweg import _FROM_KERAS
from thalweg._listing import listing

_OPTIONAL = {"app", "flags", "keras"}  # not listed, since using one imports a package that may be absent


def share(
    module: str, base: str, own: Any = None, unshared: tuple[str, ...] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a module whose other names are those of `base`. `own` is from lazy_loader."""
    get_own, _, own_names = own or (None, None, ())

    def get(name: str) -> Any:
        shared = importlib.import_module(base)
        is_withheld = name in unshared or (name.startswith("_") and name != "__version__")
        if name not in own_names and (is_withheld or not hasattr(shared, name)):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        value = get_own(name) if get_own and name in own_names else getattr(shared, name)
        if name in own_names or not hasattr(builtins, name):  # or the module's own code would see it, as with `range`
            setattr(sys.modules[module], name, value)
        return value

    def names() -> list[str]:
        found = {*own_names, *listing(module, *_FROM_KERAS)(), *dir(importlib.import_module(base))} - _OPTIONAL
        return sorted(name for name in found if not name.startswith("_"))

    return get, names
