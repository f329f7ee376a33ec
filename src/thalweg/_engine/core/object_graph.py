"""Walks the dependencies of a trackable object, and numbers and names them as TensorFlow's files do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from thalweg._engine.core.trackable import CHECKPOINT, as_trackable, identity

Children = Callable[[Any], Mapping[str, Any]]


class Slot(NamedTuple):
    """An optimiser's state for one variable. Both variables are given as node numbers."""

    variable: int
    name: str
    slot: int


def escaped(name: str) -> str:
    """A child's name as one step of a path."""
    return name.replace(".", "..").replace("/", ".S")


def slot_path(variable: str, optimiser: str, name: str) -> str:
    """The path of a slot, from those of its variable and its optimiser."""
    return f"{variable}/.OPTIMIZER_SLOT/{optimiser}/{escaped(name)}"


def children_of(node: Any, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
    """A trackable object's children by name, with containers as their views."""
    found = {name: as_trackable(child) for name, child in node._trackable_children(save_type, **kwargs).items()}
    return {name: child for name, child in found.items() if child is not None}


class ObjectGraph:
    """All that can be reached from a root: breadth first, and then the optimisers' slots for variables among that.

    `nodes[i]` is an object, or the view of a container; `children[i]` maps names to node numbers; `paths[i]` is the
    first of its shortest paths, as checkpoint keys spell it; and `slots[i]` is empty unless it is an optimiser.
    The function `children` may choose other edges than `children_of`, such as those for a SavedModel.
    """

    def __init__(self, root: Any, children: Children = children_of) -> None:
        if (start := as_trackable(root)) is None:
            raise ValueError(f"Expected a trackable object such as a tf.Module, but got a {type(root).__name__}.")
        self.nodes: list[Any] = []
        self.paths: list[str] = []
        self.children: list[dict[str, int]] = []
        self.slots: list[list[Slot]] = []
        self._numbers: dict[int, int] = {}
        self.add(start, "")
        for node, path, edges in zip(self.nodes, self.paths, self.children):  # these grow as the walk goes
            for name, child in children(node).items():
                edges[name] = self.add(child, f"{path}/{escaped(name)}" if node is not start else escaped(name))
        reached = list(self.nodes)
        for number, node in enumerate(reached):
            if hasattr(type(node), "get_slot_names"):
                self._add_slots(number, reached)

    def add(self, node: Any, path: str) -> int:
        """The number of an object, which becomes a node, with no children, unless it is one."""
        number = self._numbers.setdefault(identity(node), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
            self.paths.append(path)
            self.children.append({})
            self.slots.append([])
        return number

    def number_of(self, node: Any) -> int | None:
        """The number of an object or container, or None if it is not a node."""
        return self._numbers.get(identity(node))

    def _add_slots(self, number: int, reached: list[Any]) -> None:
        for name in self.nodes[number].get_slot_names():
            for owner, variable in enumerate(reached):
                if (slot := slot_of(self.nodes[number], variable, name)) is not None:
                    path = slot_path(self.paths[owner], self.paths[number], name)
                    self.slots[number].append(Slot(owner, name, self.add(slot, path)))


def slot_of(optimiser: Any, variable: Any, name: str) -> Any:
    """An optimiser's slot for an object, or None, as when the object is not a variable."""
    try:
        return optimiser.get_slot(variable, name)
    except (AttributeError, KeyError):
        return None
