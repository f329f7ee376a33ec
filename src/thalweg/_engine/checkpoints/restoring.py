"""Matches objects with what a checkpoint holds, now and as they appear, and gives them their values."""

from __future__ import annotations

import collections
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from thalweg._engine.base import dtypes
from thalweg._engine.checkpoints.changes import Change, apply_all
from thalweg._engine.checkpoints.values import (
    OBJECT_GRAPH_KEY,
    PYTHON_STATE,
    PythonState,
    awaits_variable,
    has_values,
    holder_of,
    own_values,
    storages_of,
)
from thalweg._engine.core.context import context
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.object_graph import Children, ObjectGraph, slot_of, untracked_of
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.core.trackable import (
    ANY_CHILD,
    ANYWHERE,
    TrackableDataStructure,
    TupleWrapper,
    as_trackable,
    catch_up,
    identity,
    keep_looking,
    waiting_of,
)
from thalweg._engine.formats import bundle, schemas, table
from thalweg._engine.formats.bundle import BundleReader
from thalweg._engine.formats.encoding import Malformed

_serials = itertools.count(1)
_IGNORED = "OBJECT_CONFIG_JSON"  # old versions of Keras stored this for information only


def _warn(message: str, *values: object) -> None:
    import logging  # it would slow down every load

    logging.getLogger("thalweg").warning(message, *values)


def read_nodes(reader: BundleReader) -> Any:
    """The objects of a checkpoint. All the numbers by which they refer to each other are valid."""
    with table.locating_damage(bundle.index_path(reader.prefix), 0, "the graph of objects"):
        if reader.dtype(OBJECT_GRAPH_KEY) is not dtypes.string or reader.shape(OBJECT_GRAPH_KEY).rank:
            raise Malformed("it is not one string")
        try:
            nodes = schemas.message("TrackableObjectGraph").FromString(reader.read(OBJECT_GRAPH_KEY).item()).nodes
        except DecodeError:
            raise Malformed("it is not a valid message") from None
        numbers = [0, *(child.node_id for node in nodes for child in node.children)]
        for slot in (slot for node in nodes for slot in node.slot_variables):
            numbers += slot.original_variable_node_id, slot.slot_variable_node_id
        if not 0 <= min(numbers) <= max(numbers) < len(nodes):
            raise Malformed(f"it refers to objects that are not among its {len(nodes)}")
    return nodes


def is_view(node: Any) -> bool:
    """Whether a node stands for a list, tuple or dict."""
    return isinstance(node, TrackableDataStructure)


class _Place(NamedTuple):
    """An object, the node of the checkpoint that it matches, and how it was reached."""

    node: Any
    number: int
    parent: _Place | None = None
    name: str = ""

    def watched(self) -> Any:
        """The object, such that it will notice new children. For that, a container gives way to its view."""
        place = self
        while is_view(place.node) and place.parent is not None:
            child = place.node if place is self else place.node.__wrapped__
            if not place.parent.node._replace_child(place.name, child):
                break
            place = place.parent
        while is_view(place.node) and place.parent is not None:
            place = place.parent
        if place is not self and self.node._self_waiting is None:
            keep_looking(place.node, functools.partial(_look_into, self.node))
        return self.node


def _spare_updated(root: Any) -> None:
    """A restore that notices an object late must not undo the training that it has had since."""
    for node in map(holder_of, ObjectGraph(root).nodes):
        if any(storage.version for storage in storages_of([node])) and not waiting_of(node).restored_by:
            _warn("%s is not restored: it was updated before the restore could notice it.", node.name)
            waiting_of(node).restored_by = next(_serials)


def _look_into(view: Any) -> bool:
    """Restores what was added to a container but not through its view. Returns whether more is awaited."""
    for name, item in view._arrivals().items():
        _spare_updated(item)
        view._handle_deferred_dependencies(name, item)
    catch_up(view)
    return bool(waiting_of(view) or waiting_of(view).lookouts)


class _Waiter(NamedTuple):
    """Restores a child that has just appeared."""

    restore: Restore
    parent: Callable[[], Any]  # a weak reference
    name: str
    number: int

    def __call__(self, child: Any) -> None:
        self.restore.run(_Place(as_trackable(child), self.number, _Place(self.parent(), 0), self.name))


class Restore:
    """One call of `restore`. It lives as long as its status does, or any object that it waits for."""

    def __init__(self, reader: BundleReader, children: Children) -> None:
        self.reader, self.children, self.serial = reader, children, next(_serials)
        self.keys = frozenset(reader.keys())
        self.operations: list[Any] = []  # in a graph, those that do the restoring
        self.matched: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by id

    def start(self, root: Any, twin: Any = None) -> None:
        """Restores all that can be reached. What is later attached to `twin` counts as attached to the root."""
        self.run(_Place(as_trackable(root), 0), twin)

    def run(self, start: _Place, twin: Any = None) -> None:
        raise NotImplementedError

    def _is_due(self, node: Any) -> bool:
        return has_values(node) and waiting_of(node).restored_by < self.serial

    def _apply(self, changes: Iterable[Change]) -> None:
        changes = list(changes)
        self.operations += apply_all(changes)
        for change in changes:
            waiting_of(change.node).restored_by = self.serial

    def _wait(self, node: Any, key: Any, number: int) -> None:
        """An earlier restore of the same keys has nothing to add, and would pile up in a loop that evaluates."""
        waiters: list[Any] = waiting_of(node).setdefault(key, [])
        waiters[:] = [x for x in waiters if x.restore is self or x.restore.keys != self.keys]
        waiters.append(_Waiter(self, weakref.ref(node), key, number))


class ByName(Restore):
    """Restores from a checkpoint that a Saver wrote, which holds variables under their names."""

    def run(self, start: _Place, twin: Any = None) -> None:
        with init_scope():
            nodes = [x for x in ObjectGraph(start.node, self.children).nodes if not is_view(x)]
            changes = []
            for node in filter(self._is_due, nodes):
                before = {} if isinstance(node, PythonState) else own_values(node)
                keys = {name: getattr(x, "name", "").partition(":")[0] for name, x in before.items()}
                if keys and self.keys.issuperset(keys.values()):
                    changes.append(Change.read(node, before, keys, self.reader))
            self._apply(changes)
        self.matched.update({id(change.node): change.node for change in changes})
        for node in filter(lambda x: x is not None and not has_values(x), [*nodes, twin]):
            if all(x.restore is not self for x in waiting_of(node).get(ANY_CHILD, ())):  # type: ignore[attr-defined]
                self._wait(node, ANY_CHILD, 0)


class Leftovers:
    """The keys that no object has taken. They are reported when none can any more, unless that was expected."""

    def __init__(self, prefix: str, keys: Iterable[str]) -> None:
        self.prefix, self.keys, self.expected = prefix, dict.fromkeys(keys), False

    def report(self) -> None:
        if self.keys and not self.expected:
            _warn(
                "%d values in the checkpoint %s were not restored, because no object matched them: %s. If that is "
                "intended, call expect_partial() on the result of restore().",
                len(self.keys),
                self.prefix,
                listed(self.keys),
            )


def listed(names: Iterable[str], limit: int = 20) -> str:
    """The first few names, for a message."""
    names = list(names)
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


class ByObject(Restore):
    """Restores from a checkpoint that holds a graph of objects, by following edges of the same name."""

    def __init__(self, reader: BundleReader, children: Children, with_slots: bool = True) -> None:
        super().__init__(reader, children)
        self.nodes = read_nodes(reader)
        self.bound: dict[int, Callable[[], Any]] = {}  # a weak reference for each matched node, containers aside
        self._slots = collections.defaultdict(list)  # by the numbers of both the optimiser and the variable
        skipped = set()
        for number, node in enumerate(self.nodes):
            for slot in node.slot_variables:
                if with_slots:
                    self._slots[number].append((number, slot))
                    self._slots[slot.original_variable_node_id].append((number, slot))
                else:
                    skipped.add(slot.slot_variable_node_id)
        keys = (
            key for number in range(len(self.nodes)) if number not in skipped for key in self._keys(number).values()
        )
        self.leftovers = Leftovers(reader.prefix, keys)

    def _keys(self, number: int) -> dict[str, str]:
        return {x.name: x.checkpoint_key for x in self.nodes[number].attributes if x.name != _IGNORED}

    def run(self, start: _Place, twin: Any = None) -> None:
        with init_scope():
            places, missing, new_slots = self._match(start)
            places = self._restore(places, new_slots)
        if not self.bound:  # a restore that failed at once has nothing to report
            weakref.finalize(self, self.leftovers.report)
        for node, number, *_ in places:
            if not is_view(node):
                self.bound[number], self.matched[id(node)] = weakref.ref(node), node
        if not self.leftovers.keys:
            self.reader.release_files()
        for place, child in missing:
            for node in [place.watched(), twin] if place is start and twin is not None else [place.watched()]:
                self._wait(node, child.local_name, child.node_id)

    def warn_of_untracked(self, graph: ObjectGraph) -> None:
        """Reports the values that restored objects keep in containers which the checkpoint's writer passed over."""
        held = [
            number for owner, added in graph.untracked if id(graph.nodes[owner]) in self.matched for number in added
        ]
        lost = [graph.paths[i] for i in held if has_values(graph.nodes[i]) and id(graph.nodes[i]) not in self.matched]
        if lost:
            _warn(
                "%s has no values for %s. TensorFlow leaves a Keras model's lists and dicts of layers out of a "
                "checkpoint; model.save_weights keeps them.",
                self.reader.prefix,
                listed(lost),
            )

    def _restore(self, places: list[_Place], new_slots: list[tuple[Any, Any, Any]]) -> list[_Place]:
        """Reads and checks everything, and only then changes the objects. Returns the places that turned out to fit."""
        changes, states, fitting, taken = {}, {}, [], []
        for place in places:
            stored, node = self._keys(place.number), holder_of(place.node)
            if awaits_variable(node):
                keep_looking(ANYWHERE, functools.partial(self._look_at, weakref.ref(node), place.number))
                continue
            if stored and has_values(node):
                before = {PYTHON_STATE: None} if isinstance(node, PythonState) else own_values(node)
                if not (keys := self._keys_for(node, before, stored)):
                    kind, prefix = type(node).__name__, self.reader.prefix
                    _warn("A %s is not restored: it has no use for %s in %s.", kind, listed(stored.values()), prefix)
                    continue
                taken += [stored[name] for name in (node._saveable_name, *before) if name in stored]
                if self._is_due(node) and isinstance(node, PythonState):
                    states[id(node)] = node, self.reader.read_as(keys[PYTHON_STATE], "", dtypes.string).item()
                elif self._is_due(node) and id(node) not in changes:
                    changes[id(node)] = Change.read(node, before, keys, self.reader)
            fitting.append(place)
        slot_values = [self._first_value(optimiser, slot) for optimiser, _, slot in new_slots]

        for node, state in states.values():
            node.deserialize(state)
            waiting_of(node).restored_by = self.serial
        self._apply(changes.values())
        for (optimiser, variable, slot), value in zip(new_slots, slot_values):
            if value is None:
                self._wait(optimiser, (slot.slot_name, id(variable)), slot.slot_variable_node_id)
            else:
                made = optimiser._make_restored_slot(variable, slot.slot_name, value)
                fitting.append(_Place(made, slot.slot_variable_node_id))
                taken += self._keys(slot.slot_variable_node_id).values()
        for key in taken:
            self.leftovers.keys.pop(key, None)
        return fitting

    def _look_at(self, stand_in: Callable[[], Any], number: int) -> bool:
        """Restores an object that stands for a variable, once that exists. Returns whether it is still awaited."""
        if (node := stand_in()) is None or awaits_variable(node):
            return node is not None
        _spare_updated(node)
        self.run(_Place(node, number))
        return False

    def _keys_for(self, node: Any, values: Mapping[str, Any], stored: Mapping[str, str]) -> dict[str, str]:
        """The key for each of an object's values. If only some are stored, the reader will refuse the others.

        It is empty if none are, or if they are variants, such as the state of one of TensorFlow's iterators.
        """
        if node._saveable_name in stored:
            keys = {name: stored[node._saveable_name] + name for name in values}
        else:
            keys = {name: stored.get(name, name) for name in values} if stored.keys() & values.keys() else {}
        is_opaque = any(self.reader.dtype(key) is dtypes.variant for key in keys.values())
        return {} if is_opaque else keys

    def _first_value(self, optimiser: Any, slot: Any) -> Tensor | None:
        """What to make a slot from, if its optimiser can do so now."""
        key = self._keys(slot.slot_variable_node_id).get("VARIABLE_VALUE")
        if key is None or context.graph is not None or not hasattr(optimiser, "_make_restored_slot"):
            return None
        return EagerTensor(self.reader.read(key), self.reader.dtype(key))

    def _is_worth_waiting(self, parent: Any, number: int) -> bool:
        node = self.nodes[number]
        is_empty = node.HasField("has_checkpoint_values") and not node.has_checkpoint_values.value
        return not is_empty and type(parent) is not TupleWrapper

    def _match(self, start: _Place) -> tuple[list[_Place], list[tuple[_Place, Any]], list[tuple[Any, Any, Any]]]:
        """The new matches, the children that don't exist yet, and likewise the slots. It changes nothing."""
        places, missing, new_slots = [], [], []
        fresh: dict[int, Any] = {}
        seen, queue = set(), collections.deque([start])

        def known(number: int) -> Any:
            return fresh[number] if number in fresh else self.bound[number]() if number in self.bound else None

        while queue:
            place = queue.popleft()
            node, number = place.node, place.number
            if (number, identity(node)) in seen or known(number) is node:
                continue
            seen.add((number, identity(node)))
            if not is_view(node):
                if known(number) is not None and self._keys(number):
                    _warn(
                        "Two objects match %s in %s. Only the first is restored.",
                        listed(self._keys(number).values()),
                        self.reader.prefix,
                    )
                    continue
                fresh[number] = node
            places.append(place)
            children = {**untracked_of(node), **self.children(node)} if self.nodes[number].children else {}
            for child in self.nodes[number].children:
                if (found := children.get(child.local_name)) is not None:
                    queue.append(_Place(found, child.node_id, place, child.local_name))
                elif known(child.node_id) is None and self._is_worth_waiting(node, child.node_id):
                    missing.append((place, child))
            for owner, slot in self._slots.get(number, ()):
                optimiser, variable = known(owner), known(slot.original_variable_node_id)
                if hasattr(optimiser, "get_slot") and variable is not None:
                    if (found := slot_of(optimiser, variable, slot.slot_name)) is not None:
                        queue.append(_Place(found, slot.slot_variable_node_id))
                    else:
                        new_slots.append((optimiser, variable, slot))
        return places, missing, new_slots
