"""What a SavedModel's objects become, apart from variables, containers and functions."""

from __future__ import annotations

import os
from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core.context import entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Reference, Tensor
from thalweg._engine.core.variable import Variable


class Asset:
    """A file that belongs to a model."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with entered(None):
            self._path = convert_to_tensor(os.fspath(path), dtypes.string)

    @property
    def asset_path(self) -> Tensor:
        """Where the file is, as a string scalar."""
        return self._path

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self._path


class UserObject:
    """A saved object of any class. It has the attributes that were tracked, and none of the class's Python code."""


class CallableObject(UserObject):
    """An object that was saved with a `__call__` function."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


class Optimizer(UserObject):
    """An object with slots: variables, such as momenta, that it keeps for other variables."""

    def __init__(self) -> None:
        self._slots: dict[tuple[Reference, str], Variable] = {}

    def get_slot_names(self) -> list[str]:
        """The kinds of slot."""
        return list(dict.fromkeys(name for _, name in self._slots))

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        """The slot of one kind for a variable."""
        if (var.ref(), slot_name) not in self._slots:
            raise KeyError(f"The optimizer has no slot {slot_name!r} for {var.name}.")
        return self._slots[var.ref(), slot_name]


class UnsupportedObject:
    """Stands for a lookup table or other resource, so that the rest of its model can be used."""

    def __init__(self, description: str) -> None:
        self._description = description

    def _refusal(self) -> errors.UnimplementedError:
        message = f"Thalweg can't restore {self._description}: it supports no resources but variables."
        return errors.UnimplementedError(None, None, message)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else self._refusal()

    def __getitem__(self, keys: Any) -> Any:
        raise self._refusal()

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        raise self._refusal()

    def __repr__(self) -> str:
        return f"<unsupported: {self._description}>"
