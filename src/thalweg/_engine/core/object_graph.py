"""Walks the dependencies of a trackable object, and numbers and names them as TensorFlow's files do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from thalweg._engine.core.trackable import (
    CHECKPOINT,
    AutoTrackable,
    TrackableDataStructure,
    as_trackable,
    identity,
    untracked_view,
)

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


def untracked_of(node: Any) -> dict[str, Any]:
    """Views of the containers in an object that TensorFlow doesn't look into, those with public names first."""
    if isinstance(node, TrackableDataStructure):
        items = node._items()
    else:
        items = vars(node).items() if isinstance(node, AutoTrackable) else ()
    views = {name: view for name, value in items if (view := untracked_view(value)) is not None}
    return dict(sorted(views.items(), key=lambda item: item[0].startswith("_")))


def _items_of(view: Any) -> dict[str, Any]:
    return children_of(view) | untracked_of(view)


class ObjectGraph:
    """All that can be reached from a root: breadth first, and then the optimisers' slots for variables among that.

    `nodes[i]` is an object, or the view of a container; `children[i]` maps names to node numbers; `paths[i]` is the
    first of its shortest paths, as checkpoint keys spell it; and `slots[i]` is empty unless it is an optimiser.
    The function `children` may choose other edges than `children_of`, such as those for a SavedModel.
    With `thorough`, untracked containers follow all else, if they hold objects that would otherwise be left out.
    """

    def __init__(self, root: Any, children: Children = children_of, thorough: bool = False) -> None:
        if (start := as_trackable(root)) is None:
            raise ValueError(f"Expected a trackable object such as a tf.Module, but got a {type(root).__name__}.")
        self.nodes: list[Any] = []
        self.paths: list[str] = []
        self.children: list[dict[str, int]] = []
        self.slots: list[list[Slot]] = []
        self.untracked: list[tuple[int, range]] = []  # each such container's owner, and the nodes that it added
        self._numbers: dict[int, int] = {}
        self._walk(self.add(start, ""), children)
        for number, node in enumerate(self.nodes if thorough else ()):
            for name, view in untracked_of(node).items():
                if name not in self.children[number] and self._holds_new(view, set()):
                    first = len(self.nodes)
                    self._link(number, name, view)
                    self._walk(first, lambda x: _items_of(x) if isinstance(x, TrackableDataStructure) else children(x))
                    self.untracked.append((number, range(first, len(self.nodes))))
        reached = list(self.nodes)
        for number, node in enumerate(reached):
            if hasattr(type(node), "get_slot_names"):
                self._add_slots(number, reached)

    def _link(self, parent: int, name: str, child: Any) -> None:
        path = f"{self.paths[parent]}/{escaped(name)}" if parent else escaped(name)
        self.children[parent][name] = self.add(child, path)

    def _walk(self, number: int, children: Children) -> None:
        """Adds what can be reached from the nodes from this number on."""
        while number < len(self.nodes):
            for name, child in children(self.nodes[number]).items():
                self._link(number, name, child)
            number += 1

    def _holds_new(self, node: Any, seen: set[int]) -> bool:
        """Whether an object, or one in a container at any depth, is not a node yet."""
        if not isinstance(node, TrackableDataStructure):
            return self.number_of(node) is None
        if identity(node) in seen:
            return False
        seen.add(identity(node))
        return any(self._holds_new(x, seen) for x in _items_of(node).values())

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
