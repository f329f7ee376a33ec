"""Changes to Thalweg's own modules under the alias. Each is made when its module is imported, to keep imports lazy."""

import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from thalweg._alias import API_LEVEL
from thalweg._alias.finder import ROOT, private_module, sources
from thalweg._alias.private_paths import ADDITIONS
from thalweg._alias.tensorflow import __git_version__


def _renamed(own_name: str, path: str) -> Callable[[ModuleType], None]:
    """Keras knows a class by its name and by "tensorflow.python." in its module's. Pickle still finds it there."""

    def rename(module: ModuleType) -> None:
        cls = getattr(module, own_name)
        cls.__module__, _, cls.__name__ = f"{ROOT}.{path}".rpartition(".")
        cls.__qualname__ = cls.__name__

    return rename


def _as_root(module: ModuleType) -> None:
    vars(module).update({name: private_module(name) for name in ("__internal__", "__operators__")})
    vars(module).update(__version__=API_LEVEL)


_CHANGES: dict[str, Callable[[ModuleType], None]] = {
    "thalweg._engine.core.sparse_tensor": _renamed("SparseTensor", "python.framework.sparse_tensor.SparseTensor"),
    "thalweg._engine.core.tensor": _renamed("Tensor", "python.framework.tensor.Tensor"),
    "thalweg.compat.v1": _as_root,
    "thalweg.compat.v2": _as_root,
    "thalweg.data._base": _renamed("Base", "python.data.ops.dataset_ops.DatasetV2"),
    "thalweg.distribute._inputs": _renamed("DistributedDataset", "python.distribute.input_lib.DistributedDataset"),
    "thalweg.experimental": lambda module: setattr(module, "dtensor", private_module("experimental.dtensor")),
    "thalweg.ragged._tensor": _renamed("RaggedTensor", "python.ops.ragged.ragged_tensor.RaggedTensor"),
    "thalweg.version": lambda module: vars(module).update(VERSION=API_LEVEL, GIT_VERSION=__git_version__),
}
_CHANGED = {*_CHANGES, *(target.partition(":")[0] for target in ADDITIONS)}


def _change(name: str, module: ModuleType) -> None:
    if name in _CHANGES:
        _CHANGES[name](module)
    for target, lines in ADDITIONS.items():
        home, _, cls = target.partition(":")
        for attribute, source in sources(lines)[0].items() if home == name else ():
            setattr(getattr(module, cls) if cls else module, attribute, pkgutil.resolve_name(source))


class _AfterImport:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name in _CHANGED else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_change(module: ModuleType) -> None:
                execute(module)
                _change(name, module)

            spec.loader.exec_module = execute_and_change
        return spec


def put_on() -> None:
    """Changes the modules that are imported already, and the others when they are."""
    sys.meta_path.insert(0, _AfterImport)
    for name in _CHANGED & sys.modules.keys():
        _change(name, sys.modules[name])
