"""The values that trackable objects hold, and reading or changing many variables at one moment."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from thalweg._engine.base import dtypes
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.object_graph import ObjectGraph, escaped
from thalweg._engine.core.trackable import Trackable
from thalweg._engine.core.variable import Variable
from thalweg._engine.primitives import Storage

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
PYTHON_STATE = "py_state"


class PythonState(Trackable, metaclass=abc.ABCMeta):
    """A base class for Python objects that checkpoints hold as a string."""

    @abc.abstractmethod
    def serialize(self) -> str | bytes:
        """The object's state."""

    @abc.abstractmethod
    def deserialize(self, string_value: bytes) -> None:
        """Takes back what `serialize` gave, as bytes."""

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {PYTHON_STATE: convert_to_tensor(self.serialize(), dtypes.string)}


class Value(NamedTuple):
    """A tensor or variable that belongs to a node. `spec` places it in a larger tensor, as SaveV2's slices do."""

    node: int
    name: str
    key: str
    tensor: Any
    spec: str = ""


def own_values(node: Trackable) -> Mapping[str, Any]:
    """An object's values by name. Each is a tensor, a variable, or a dict from slices to those."""
    try:
        return holder_of(node)._serialize_to_tensors()
    except NotImplementedError:
        return {}


def has_values(node: Trackable) -> bool:
    """Whether an object is of a kind that holds values itself."""
    return type(node)._serialize_to_tensors is not Trackable._serialize_to_tensors


def _variables_behind(node: Any) -> list[Variable] | None:
    """The variables in an object's attributes if it stands for one, as some libraries' weights do, or else None."""
    if isinstance(node, Variable) or getattr(type(node), "_should_act_as_resource_variable", False) is not True:
        return None
    return [x for x in vars(node).values() if isinstance(x, Variable)]


def holder_of(node: Any) -> Any:
    """The variable that an object stands for, or else the object. A stand-in's own methods may give only a cast."""
    behind = _variables_behind(node) or ()
    return behind[0] if len(behind) == 1 else node


def awaits_variable(node: Any) -> bool:
    """Whether an object stands for a variable that has yet to be made."""
    return (behind := _variables_behind(node)) is not None and not behind


def by_spec(value: Any) -> Mapping[str, Any]:
    """One of `own_values`, as a dict from slices even if it is whole."""
    return value if isinstance(value, Mapping) else {"": value}


def key_of(path: str, name: str) -> str:
    """The checkpoint key for a value of the object at a path."""
    return f"{path}/.ATTRIBUTES/{escaped(name)}"


def values_of(graph: ObjectGraph) -> list[Value]:
    """All that a checkpoint of a graph holds, apart from the graph itself. Variables are not yet read."""
    return [
        Value(number, name, key_of(path, node._saveable_name + name), tensor, spec)
        for number, (node, path) in enumerate(zip(graph.nodes, graph.paths))
        for name, value in own_values(node).items()
        for spec, tensor in by_spec(value).items()
    ]


def storages_of(tensors: Iterable[Any]) -> list[Storage]:
    """The storage of those that are eager variables, and of each copy of those that are distributed."""
    copies = [copy for x in tensors for copy in getattr(x, "_copies", (x,))]
    return [storage for x in copies if isinstance(storage := getattr(x, "_storage", None), Storage)]


@contextlib.contextmanager
def locked(storages: Iterable[Storage]) -> Iterator[None]:
    """Keeps other threads away from variables. A compiled step holds all that it uses, so none is half done."""
    with contextlib.ExitStack() as stack:
        for storage in sorted(set(storages), key=lambda storage: storage.serial):
            stack.enter_context(storage.lock)
        yield


@contextlib.contextmanager
def undone_on_failure(storages: Iterable[Storage]) -> Iterator[None]:
    """Gives variables their present values back if the block raises. Keeping those copies nothing."""
    before = {storage: (storage.version, storage.read()) for storage in storages}
    try:
        yield
    except BaseException:
        for storage, (version, array) in before.items():
            if storage.version != version:
                storage.write(array)
        raise
