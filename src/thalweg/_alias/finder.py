"""Serves the modules under `tensorflow.`. A public one is Thalweg's own, and a private one is made from a table."""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from thalweg._alias.private_paths import PATHS, SCHEMAS

ROOT = "thalweg._alias.tensorflow"
_GENERATED = {f"{package}.{name}_pb2": name for package, names in SCHEMAS.items() for name in names.split()}
# Each path of the tables, and the packages above it that are not public.
PRIVATE = {path.rsplit(".", up)[0] for path in PATHS | _GENERATED for up in range(path.count(".") + 1)}
PRIVATE.discard("experimental")
_roots: set[str] = set()


def sources(lines: list[str]) -> tuple[dict[str, str], list[str]]:
    """Where each name in a table's entry comes from, and the modules that the entry takes all other names from."""
    named, whole = {}, []
    for module, _, names in (line.partition(":") for line in lines):
        for name, _, original in (word.partition("=") for word in names.split()):
            named[name] = f"{module}:{original or name}"
        if not names:
            whole.append(module)
    return named, whole


@functools.cache
def private_module(path: str) -> ModuleType:
    """The module `tensorflow.PATH`. Its names are imported on first use."""
    module = ModuleType(f"{ROOT}.{path}")
    named, whole = sources(PATHS.get(path, []))
    if path in _GENERATED:
        from thalweg._alias.messages import generated_names  # protobuf is slow to import

        vars(module).update(generated_names(_GENERATED[path]))

    def get(name: str) -> Any:
        if name in named:
            value = pkgutil.resolve_name(named[name])
        elif f"{path}.{name}" in PRIVATE:
            value = private_module(f"{path}.{name}")
        else:
            owners = (x for x in map(importlib.import_module, whole) if not name.startswith("__") and hasattr(x, name))
            if (owner := next(owners, None)) is None:
                raise AttributeError(f"Thalweg has no counterpart of tensorflow.{path}.{name}.")
            value = getattr(owner, name)
        setattr(module, name, value)
        return value

    vars(module).update(
        __getattr__=get,
        __dir__=lambda: sorted({*named, *vars(module)}),
        __path__=[],
        __spec__=ModuleSpec(module.__name__, None),
    )
    return module


def _public_module(name: str) -> ModuleType | None:
    """The module that the parent of `name`, which is imported already, has under that name."""
    package, _, last = name.rpartition(".")
    value = getattr(sys.modules[package], last, None)
    return value if isinstance(value, ModuleType) else None


class _Existing:
    """A loader whose result is a module that has another name too."""

    def __init__(self, find: Callable[[], ModuleType]) -> None:
        self._find = find

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        module = sys.modules[placeholder.__name__] = self._find()
        vars(module).setdefault("__path__", [])  # or Python wouldn't ask for the modules among its attributes


def existing(name: str, find: Callable[[], ModuleType], origin: str = "thalweg") -> ModuleSpec:
    """A spec that imports the result of `find` as `name`."""
    return ModuleSpec(name, _Existing(find), origin=origin, is_package=True)  # type: ignore[arg-type]


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in _roots and name == "tensorflow":  # it is being reloaded, or was dropped from `sys.modules`
            return sys.modules[ROOT].__spec__
        root = next((root for root in _roots if name.startswith(f"{root}.")), None)
        if root is None:
            return None
        rest = name.removeprefix(f"{root}.")
        module = private_module(rest) if root in (ROOT, "tensorflow") and rest in PRIVATE else _public_module(name)
        return existing(name, lambda: module) if module else None


def serve(root: str) -> None:
    """Makes each module among the attributes of the module `root`, at any depth, importable beneath it."""
    if not _roots:
        sys.meta_path.insert(0, _Finder)
    _roots.add(root)


def replace(name: str, module: ModuleType) -> None:
    """Makes `module` the result of the import of `name` that is under way, and serves the modules beneath it."""
    sys.modules[name] = module
    serve(name)
