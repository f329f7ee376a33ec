"""Runs a program's invariant work, and keeps the results until a variable that it reads changes."""

from __future__ import annotations

import weakref
from typing import Any

from thalweg._engine.base import arrays, timeline
from thalweg._engine.compiler.hoist import PACKINGS
from thalweg._engine.primitives import effects
from thalweg._engine.primitives.graph import CONSTANT, FOLD_LIMIT, Graph
from thalweg._engine.runtime import interpreter

# Packing pays if its result is used this many times. So many poor runs in a row show that it doesn't.
_USES_TO_REPAY, _POOR_RUNS = 4, 3
_WORK = timeline.Work("constants and unwritten variables", "")


def storages_of(graph: Graph) -> list[effects.Storage]:
    """The variables that a graph reads or writes, in the order in which they must be locked."""
    found = {node.params["storage"] for node in graph.nodes if "storage" in node.params}
    return sorted(found, key=lambda storage: storage.serial)


class Prologue:
    """Invariant work. It runs on NumPy: usually it runs once, and so would not repay compiling."""

    def __init__(self, graph: Graph, family: Prologues) -> None:
        self._graph, self._storages, self._family = graph, storages_of(graph), family
        steps = [interpreter.numpy_step(node, ()) for node in graph.nodes if node.primitive is not CONSTANT]
        self._run = interpreter.runnable((), steps, graph.outputs)
        self._latest: tuple[list[int] | None, tuple[Any, ...]] = None, ()
        self._packs = any(node.primitive in PACKINGS for node in graph.nodes)
        self._uses = self._poor_runs = 0
        for storage in self._storages:
            with storage.lock:
                storage.caches = storage.caches or weakref.WeakSet()
                storage.caches.add(self)

    def forget(self) -> None:
        """Lets go of the results, which may hold a variable's buffer."""
        self._latest = None, ()

    def results(self) -> tuple[Any, ...]:
        """The arrays, and then a token for them, by which a caller can tell a change without keeping them."""
        versions, latest = [storage.version for storage in self._storages], self._latest
        if versions != latest[0]:
            with timeline.span(timeline.HOST, "prologue", _WORK):
                self._latest = latest = versions, (*map(arrays.dense, self._run(())), object())
            self._poor_runs, self._uses = (self._poor_runs + 1) * (self._uses < _USES_TO_REPAY), 0
            if self._packs and self._poor_runs > _POOR_RUNS:
                self._family.packing_pays = False
        self._uses += 1
        return latest[1]


class Prologues:
    """The prologues of one function's programs. Equal ones are shared, so weights are packed once."""

    def __init__(self) -> None:
        self._live: weakref.WeakValueDictionary[Any, Prologue] = weakref.WeakValueDictionary()
        # False once the weights turn out to change between most calls. Packing never changes a result's bits.
        self.packing_pays = True

    def get(self, graph: Graph) -> Prologue:
        # A prologue keeps its graph, so the ids of its constants stay unique.
        constants = [node.known for node in graph.nodes if node.known is not None and node.primitive is CONSTANT]
        key = str(graph), *(x.tobytes() if x.size <= FOLD_LIMIT else id(x) for x in constants)
        return self._live.get(key) or self._live.setdefault(key, Prologue(graph, self))
