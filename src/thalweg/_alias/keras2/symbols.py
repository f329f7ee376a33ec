"""The public names of functions and classes, by which Keras 2 stores them in its files."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from thalweg._alias.keras2 import operators
from thalweg._engine.core.dispatch import find

# A function is known by its name in the first of these that has it. "" is the top level.
_NAMESPACES = (
    "math",
    "linalg",
    "nn",
    "strings",
    "",
    "bitwise",
    "debugging",
    "image",
    "ragged",
    "random",
    "signal",
    "sparse",
)
_exported: dict[str, Any] = {}
_names: dict[tuple[str, int], str] = {}  # by API and id; `_exported` keeps the objects alive


@functools.cache
def functions() -> dict[Any, str]:
    """The functions of tensors, each with its path under `tf`."""
    paths = {x: f"__operators__.{name}" for name, x in vars(operators).items() if isinstance(x, FunctionType)}
    for namespace in _NAMESPACES:
        module = importlib.import_module(f"thalweg.{namespace}".rstrip("."))
        for name in dir(module):
            is_submodule = not namespace and importlib.util.find_spec(f"thalweg.{name}")  # and is left unimported
            if not is_submodule and name[0] != "_" and isinstance(value := getattr(module, name), FunctionType):
                paths.setdefault(value, f"{namespace}.{name}".lstrip("."))
    return paths


class _Export:
    """A decorator that records a library's public names for an object. By default, version 1 has the same ones."""

    def __init__(self, api_name: str, *names: str, v1: Any = None, allow_multiple_exports: bool = True) -> None:
        self._api_name = api_name
        self._paths = [*names, *(f"compat.v1.{name}" for name in (names if v1 is None else v1))]

    def __call__(self, target: Any) -> Any:
        _exported.update(dict.fromkeys(self._paths, target))
        if self._paths:
            _names[self._api_name, id(target)] = self._paths[0]
        return target

    def export_constant(self, module_name: str, name: str) -> None:
        self(getattr(sys.modules[module_name], name))


keras_export: Callable[..., _Export] = functools.partial(_Export, "keras")
tf_export: Callable[..., _Export] = functools.partial(_Export, "tensorflow")


def get_canonical_name_for_symbol(
    symbol: Any, api_name: str = "tensorflow", add_prefix_to_v1_names: bool = False
) -> str | None:
    """The object's first public name, if it has any."""
    if name := _names.get((api_name, id(symbol))):
        return name if add_prefix_to_v1_names else name.removeprefix("compat.v1.")
    if api_name != "tensorflow":
        return None
    if isinstance(symbol, type):
        return symbol.__name__ if get_symbol_from_name(symbol.__name__) is symbol else None
    return functions().get(symbol)


def get_symbol_from_name(name: str) -> Any:
    """The object with this public name, or None. Names come from files, so none reaches a private name or `tf.io`."""
    if name in _exported or name.startswith("keras."):
        return _exported.get(name)
    namespace, _, last = name.removeprefix("compat.v1.").rpartition(".")
    if namespace == "__operators__":
        return found if (found := getattr(operators, last, None)) in functions() else None
    try:
        return find(name) if namespace in _NAMESPACES and not last.startswith("_") else None
    except AttributeError:
        return None
