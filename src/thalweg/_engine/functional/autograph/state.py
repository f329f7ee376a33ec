"""The variables, attributes and items of a running function, as things that can be read, set and watched."""

from __future__ import annotations

import contextlib
import copy
from collections import deque
from collections.abc import Iterator, MutableMapping, MutableSequence
from dataclasses import dataclass
from types import CellType, FunctionType
from typing import Any

import numpy as np

from thalweg._engine.base.errors import OperatorNotAllowedInGraphError
from thalweg._engine.functional.autograph.sites import GROWERS, Jump, Path, Plan, Read, Reads, Site
from thalweg._engine.functional.autograph.values import RUNNING, UNDEFINED, Pending, Undefined


@dataclass(eq=False)
class Slot:
    """A place that holds a value. This base is an attribute."""

    label: str
    holder: Any
    key: Any
    local: bool = False  # if not, there is no telling who will read it

    def get(self) -> Any:
        return getattr(self.holder, self.key, UNDEFINED)

    def put(self, value: Any) -> None:
        if type(value) is not Undefined:
            setattr(self.holder, self.key, value)
        elif hasattr(self.holder, self.key):
            delattr(self.holder, self.key)


class _Item(Slot):
    def get(self) -> Any:
        try:
            absent = isinstance(self.holder, MutableMapping) and self.key not in self.holder  # it may have defaults
            return UNDEFINED if absent else self.holder[self.key]
        except (LookupError, TypeError):
            return UNDEFINED

    def put(self, value: Any) -> None:
        if type(value) is not Undefined:
            self.holder[self.key] = value
        elif self.get() is not UNDEFINED:
            del self.holder[self.key]


class _Variable(Slot):
    """A variable in a cell. It remembers why it is unbound."""

    holder: CellType
    unbound = UNDEFINED

    def get(self) -> Any:
        try:
            return self.holder.cell_contents
        except ValueError:
            return self.unbound

    def put(self, value: Any) -> None:
        if type(value) is Undefined:
            self.unbound = value
            del self.holder.cell_contents
        else:
            self.holder.cell_contents = value


def restore(slots: list[Slot], values: list[Any]) -> None:
    """Sets those of the slots that differ."""
    for slot, value in zip(slots, values):
        if slot.get() is not value:
            slot.put(value)


class State:
    """All that one call of a function can change."""

    def __init__(self, plan: Plan, cells: FunctionType) -> None:
        self.plan, self._cells = plan, cells
        self.jump: Pending = RUNNING
        self.returned: Any = UNDEFINED
        self._variables: dict[str, Slot] | None = None

    @property
    def variables(self) -> dict[str, Slot]:
        """The local and nonlocal variables."""
        if self._variables is None:
            cells = zip(self._cells.__code__.co_freevars, self._cells.__closure__ or ())
            self._variables = {x: _Variable(x, cell, None, x not in self.plan.nonlocals) for x, cell in cells}
        return self._variables

    def _named(self, name: str) -> Slot:
        return self.variables.get(name) or _Item(name, self._cells.__globals__, name)

    def resolve(self, path: Path) -> list[Slot]:
        """The places that a path leads to now."""
        slots = [self._named(path[0])]
        for kind, key in path[1]:
            holders, slots = [(slot.label, x) for slot in slots if type(x := slot.get()) is not Undefined], []
            for label, holder in holders:
                if kind == "attribute":
                    slots.append(Slot(f"{label}.{key}", holder, key))
                elif isinstance(holder, MutableMapping | MutableSequence | tuple):
                    keys = _keys(
                        holder, None if kind == "any" else [self._named(key).get() if kind == "variable" else key]
                    )
                    slots += [_Item(f"{label}[{x!r}]", holder, x) for x in keys]
        return slots

    def assigned(self, site: Site) -> list[Slot]:
        """The places that the site's own code assigns."""
        places = {(id(x.holder), type(x), x.key): x for path in site.effects.stored for x in self.resolve(path)}
        return [*map(self._named, sorted(site.effects.assigned)), *places.values()]

    def slots(self, assigned: list[Slot]) -> list[Slot]:
        """Those places and all the variables, which a nested function might assign."""
        return list(dict.fromkeys([*self.variables.values(), *assigned]))

    def live(self, site: Site, jump: Pending) -> Reads | None:
        """What may be read after the site, when this jump is pending. None is anything."""
        return None if site.live is None else self.plan.captured.union(*(site.live[kind] for kind in jump.possible))

    def why_unbound(self, error: NameError) -> Exception | None:
        """The reason for an error about an unbound variable, if we unbound it."""
        slot = (self._variables or {}).get(str(error).partition("'")[2].partition("'")[0])
        value = slot.get() if slot else None
        return copy.copy(value.error) if type(value) is Undefined else None


def _keys(holder: Any, wanted: list[Any] | None) -> list[Any]:
    if isinstance(holder, MutableMapping):
        with contextlib.suppress(TypeError):  # an unhashable key is the user's error to meet
            return list(holder if wanted is None else set(wanted))
        return []
    if wanted and isinstance(wanted[0], int):
        return [wanted[0] + len(holder) if wanted[0] < 0 else wanted[0]]
    return list(range(len(holder)))


def is_live(slot: Slot, live: Reads | None) -> bool:
    """Whether the slot's value may be needed."""
    return live is None or not slot.local or any(read[0] == slot.label for read in live)


def may_return(jump: Pending) -> bool:
    """Whether `State.returned` means anything."""
    return Jump.RETURN in jump.possible


def _contents(container: Any) -> Any:
    if isinstance(container, np.ndarray):
        return container.tobytes()
    return list(map(id, [*container, *container.values()] if isinstance(container, dict) else container))


class Watch:
    """Notices changes to Python containers, which happen once while tracing, whatever the tensor condition."""

    def __init__(self, state: State, site: Site) -> None:
        self._site, self._parameters = site, state.plan.parameters
        # Any list may be passed to a function that appends to it. Dictionaries that others fill are usually caches.
        found: list[tuple[Read, Slot]] = [((x.label,), x) for x in state.variables.values() if type(x.get()) is list]
        stored_in = [(name, steps[:-1]) for name, steps in site.effects.stored if steps[-1].kind != "attribute"]
        for path in (*site.effects.mutated, *stored_in):
            found += [(tuple(_attributes(path)), slot) for slot in state.resolve(path)]
        self._watched = [
            (read, slot.label, x, copy.copy(x))
            for read, slot in found
            if isinstance(x := slot.get(), list | dict | set | deque | np.ndarray)
        ]

    def _changed(self) -> list[tuple[Read, str, Any, Any]]:
        return [entry for entry in self._watched if _differ(*entry[2:])]

    def check(self, live: Reads | None, advice: str) -> None:
        """Raises an error if a container has changed and may yet be read."""
        for read, label, container, _ in self._changed():
            if live is None or label in self._parameters or _is_read(read, live):
                raise OperatorNotAllowedInGraphError(
                    f"The Python {type(container).__name__} `{label}` is changed in the {self._site.what} on line "
                    f"{self._site.line}, which depends on a tensor. The change would happen exactly once, while "
                    f"tracing. {advice}"
                )

    def undo(self, live: Reads) -> None:
        """Takes back the changes that would be seen."""
        for read, _, container, earlier in self._changed():
            if not _is_read(read, live):
                continue
            if isinstance(container, np.ndarray):
                container[...] = earlier
            else:
                container.clear()
                (container.update if isinstance(container, dict | set) else container.extend)(earlier)


def _differ(a: Any, b: Any) -> bool:
    return a != b if isinstance(a, set) else _contents(a) != _contents(b)


def _attributes(path: Path) -> Iterator[str]:
    yield path[0]
    for kind, key in path[1]:
        if kind != "attribute":
            return
        yield key


def _is_read(container: Read, live: Reads) -> bool:
    """Adding to a container doesn't count: that is how programs count their traces."""
    size = len(container)
    return any(read[:size] == container[: len(read)] and GROWERS.isdisjoint(read[size : size + 1]) for read in live)
