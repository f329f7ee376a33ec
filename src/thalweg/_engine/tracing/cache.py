"""The traces of one function, and how a call finds one."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.core.spec import TypeSpec
from thalweg._engine.tracing.arguments import Weak, family_key, weakened
from thalweg._engine.tracing.concrete import ConcreteFunction

_TRACES_KEPT = _CALLS_KEPT = 1024


class Request:
    """Flat arguments with specs in place of tensors. Those of one family differ only in their shapes."""

    def __init__(self, leaves: list[Any], structure: Any) -> None:
        self.leaves, self.structure = leaves, structure
        self.family = (structure, *map(family_key, leaves))
        self.specs = tuple(leaf for leaf in leaves if isinstance(leaf, TypeSpec))


class _Entry(NamedTuple):
    concrete: ConcreteFunction
    watchers: list[Weak]  # each drops the entry when an argument dies


def _admits(wide: Sequence[TypeSpec], narrow: Sequence[TypeSpec]) -> bool:
    return all(a.is_subtype_of(b) for a, b in zip(narrow, wide))


class TraceCache:
    """Holds traces until an object that they depend on dies, or many newer ones have come."""

    def __init__(self) -> None:
        self._entries: dict[tuple[Hashable, tuple[TypeSpec, ...]], _Entry] = {}
        # For each call as it was spelled: its trace, and the order of its tensors if that isn't the trace's.
        self.calls: dict[Hashable, tuple[ConcreteFunction, list[int] | None]] = {}

    def remember(self, call: Hashable, concrete: ConcreteFunction, order: list[int] | None) -> None:
        """Adds to `calls`. That is cheap to refill and read on every call, so it is a plain dict, emptied when full."""
        if len(self.calls) >= _CALLS_KEPT:
            self.calls.clear()
        self.calls[call] = concrete, order

    def traces(self) -> list[ConcreteFunction]:
        """All traces, oldest first."""
        return [entry.concrete for entry in list(self._entries.values())]

    def _relatives(self, request: Request) -> list[tuple[tuple[TypeSpec, ...], ConcreteFunction]]:
        entries = self._entries.copy().items()  # the garbage collector may drop one at any time
        return [(specs, entry.concrete) for (family, specs), entry in entries if family == request.family]

    def find(self, request: Request) -> ConcreteFunction | None:
        """The narrowest trace that admits the arguments."""
        if (entry := self._entries.get((request.family, request.specs))) is not None:
            return entry.concrete
        narrowest, found = None, None
        for specs, concrete in self._relatives(request):
            if _admits(specs, request.specs) and (narrowest is None or _admits(narrowest, specs)):
                narrowest, found = specs, concrete
        return found

    def widened(self, request: Request) -> Request:
        """The request, without the sizes in which it differs from any trace of its family."""
        relatives = [specs for specs, _ in self._relatives(request)]
        wide = (x.most_specific_common_supertype(others) or x for x, *others in zip(request.specs, *relatives))
        return Request([next(wide) if isinstance(x, TypeSpec) else x for x in request.leaves], request.structure)

    def add(self, request: Request, concrete: ConcreteFunction) -> None:
        """Keeps a trace."""
        key = request.family, request.specs
        watchers = [weakened(leaf, lambda _: self._drop(key)) for leaf in request.leaves]
        self._entries[key] = _Entry(concrete, [watcher for watcher in watchers if type(watcher) is Weak])
        if len(self._entries) > _TRACES_KEPT:
            self._drop(next(iter(self._entries.copy())))

    def _drop(self, key: Any) -> None:
        self._entries.pop(key, None)
        self.calls.clear()  # their keys may hold the ids of dead objects, which new objects can take
