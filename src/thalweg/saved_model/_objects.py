"""What a SavedModel's objects become, apart from plain variables, containers and functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.shapes import as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.outside_state import Asset as Asset, TrackableResource
from thalweg._engine.core.tensor import EagerTensor, Reference, Tensor
from thalweg._engine.core.trackable import AutoTrackable, Trackable
from thalweg._engine.core.variable import Variable
from thalweg._engine.ops.variables import Declared

_AS_DICT = ".TENSORS"


class UserObject(AutoTrackable):
    """A saved object of any class. It has the attributes that were tracked, and none of the class's Python code."""


class SavedValues(Trackable):
    """An object that keeps state outside variables, such as a table's entries, and has saved functions to reach it.

    There is a pair of those under each name. Under `_AS_DICT`, they give and take a dict. Otherwise the first gives a
    list of records, whose names start with a prefix that it is given, and the second takes their tensors in order.
    """

    _self_saveables: Mapping[str, tuple[Any, Any]] = {}

    @property
    def _saveable_name(self) -> str:  # type: ignore[override]
        name, *others = self._self_saveables
        return "" if others or name == _AS_DICT else name

    @cached_property
    def _self_keys(self) -> dict[str, list[str]]:
        """The names of each list's records. They are found eagerly, since a trace needs them as Python values."""
        with entered(None):
            return {
                name: [record["name"].numpy().decode() for record in save("" if self._saveable_name else name)]
                for name, (save, _) in self._self_saveables.items()
                if name != _AS_DICT
            }

    def _serialize_to_tensors(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, (save, _) in self._self_saveables.items():
            found.update(save() if name == _AS_DICT else zip(self._self_keys[name], [x["tensor"] for x in save("")]))
        return found

    def _restore_from_tensors(self, restored_tensors: dict[str, Any]) -> None:
        for name, (_, restore) in self._self_saveables.items():
            restore(*([restored_tensors] if name == _AS_DICT else map(restored_tensors.get, self._self_keys[name])))


@cache
def with_saved_values(cls: type) -> type:
    """The kind of `cls` that is also a SavedValues."""
    return type(cls.__name__, (SavedValues, cls), {"__module__": __name__})


class CallableObject(UserObject):
    """An object that was saved with a `__call__` function."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


class Optimizer(UserObject):
    """An object with slots: variables, such as momenta, that it keeps for other variables."""

    @cached_property
    def _self_slots(self) -> dict[tuple[Reference, str], Variable]:
        return {}

    def get_slot_names(self) -> list[str]:
        """The kinds of slot."""
        return list(dict.fromkeys(name for _, name in self._self_slots))

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        """The slot of one kind for a variable."""
        if (var.ref(), slot_name) not in self._self_slots:
            raise KeyError(f"The optimizer has no slot {slot_name!r} for {var.name}.")
        return self._self_slots[var.ref(), slot_name]


class SignatureMap(Mapping[str, Any], Trackable):
    """A model's signatures by key. They can't be changed."""

    _object_identifier = "signature_map"

    def __init__(self, signatures: Mapping[str, Any]) -> None:
        self._self_dependencies = dict(signatures)

    def __getitem__(self, key: str) -> Any:
        return self._trackable_children()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._trackable_children())

    def __len__(self) -> int:
        return len(self._trackable_children())

    def __repr__(self) -> str:
        return f"SignatureMap({dict(self)})"


class RestoredResource(UserObject, TrackableResource):
    """A table or other resource, made by its saved functions. It has `resource_handle`, and not its class's methods."""

    _self_problem: Exception | None = None  # why it can't be used

    @classmethod
    def running(cls, initialize: Callable[[], Any]) -> RestoredResource:
        """A resource that is only there so that, if its model is saved again, a loader will call this function."""
        made = cls()
        vars(made).update(_create_resource=lambda: raw.VarHandleOp(dtype=dtypes.bool, shape=[]), _initialize=initialize)
        return made

    @property
    def resource_handle(self) -> Tensor:
        if self._self_problem is not None:
            raise self._self_problem.with_traceback(None)
        if self._resource_handle is None:
            self._self_problem = ValueError("A resource in this model is needed for its own making.")
            try:
                return super().resource_handle
            finally:
                self._self_problem = None
        return self._resource_handle

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self.resource_handle

    def __del__(self) -> None:
        """Its resource goes when its handles do, which functions that outlive it may still hold."""


class UnsetVariable(Variable):
    """A variable that starts with no value, and raises FailedPreconditionError if it is read before it has one."""

    _storage: Declared

    def _create(self, initial_value: Declared, dtype: Any, shape: Any, validate_shape: bool, name: str) -> None:
        self._storage, self._dtype, self._shape, self._name = initial_value, dtype, as_shape(shape), f"{name}:0"
        self._handle = EagerTensor(np.array(self._storage, object), dtypes.resource)

    def read_value(self) -> Tensor:
        if context.graph is None:
            self._storage.require(self._storage.ready.read())
        return super().read_value()

    value = read_value

    def _value(self, wanted_for: str) -> Array:
        self._storage.require(self._storage.ready.read())
        return super()._value(wanted_for)
