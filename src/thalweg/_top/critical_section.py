"""Running a function while no other thread does."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.graph import Graph, Operation
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.tensor import Operand, SymbolicTensor
from thalweg._top.scopes import control_dependencies, group


class _Entered(threading.local):
    sections: tuple[Any, ...] = ()


_entered = _Entered()
# For each graph, by the name of a resource: the sections that use it, and whether each does so exclusively.
_users: weakref.WeakKeyDictionary[Graph, dict[str, set[tuple[Any, bool]]]] = weakref.WeakKeyDictionary()


def _settled(x: Any) -> Any:
    """A result as it is now, and in a graph as an op that obeys the current control dependencies."""
    return group(x) if isinstance(x, Operation) else raw.Identity(x) if isinstance(x, Operand) else x


class CriticalSection:
    """Runs functions one at a time, whichever threads call. Sections with one `shared_name` are the same section."""

    def __init__(
        self,
        name: str | None = None,
        shared_name: str | None = None,
        critical_section_def: None = None,
        import_scope: None = None,
    ) -> None:
        if critical_section_def is not None or import_scope is not None:
            raise ValueError("critical_section_def and import_scope are not supported, as in TensorFlow.")
        self._name, self._identity = name or "CriticalSection", shared_name or object()
        with init_scope():
            self._handle = raw.MutexV2(shared_name=shared_name, name=self._name)

    @property
    def name(self) -> str:
        return self._handle.op.name if isinstance(self._handle, SymbolicTensor) else self._name

    def execute(self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: str | None = None) -> Any:
        """Gives `fn()`, run while the section is held. Variables among the results are read before it is let go.

        With `exclusive_resource_access`, it is an error for another section in the graph to use the same resources.
        """
        outer = _entered.sections
        if self._identity in outer:
            raise ValueError(f"{self.name} is being entered from inside itself, which would wait for ever.")
        _entered.sections = (*outer, self._identity)
        try:
            with name_scope(name or "critical_section_execute"):
                return self._run(fn) if context.graph is None else self._add(fn, exclusive_resource_access)
        finally:
            _entered.sections = outer

    def _run(self, fn: Callable[[], Any]) -> Any:
        lock = raw.MutexLock(self._handle)
        try:
            return nest.map_structure(_settled, fn())
        finally:
            raw.ConsumeMutexLock(lock)

    def _add(self, fn: Callable[[], Any], exclusive: bool) -> Any:
        graph, lock = context.graph, raw.MutexLock(self._handle)
        start = len(graph.get_operations())
        with control_dependencies([lock]):
            leaves, structure = nest.split(fn(), expand_composites=True)
            leaves = list(map(_settled, leaves))
        self._claim(graph, graph.get_operations()[start:], exclusive)
        with control_dependencies([x for x in leaves if isinstance(x, Operand | Operation)]):
            released = raw.ConsumeMutexLock(lock)
        with control_dependencies([released]):
            return nest.join(structure, list(map(_settled, leaves)))

    def _claim(self, graph: Graph, operations: list[Operation], exclusive: bool) -> None:
        users = _users.setdefault(graph, {})
        inputs = (x for operation in operations if operation.type != "MutexLock" for x in operation.inputs)
        for resource in {x.name for x in inputs if x.dtype is dtypes.resource}:
            others = [alone for section, alone in users.setdefault(resource, set()) if section != self._identity]
            if others and (exclusive or any(others)):
                raise ValueError(
                    f"{self.name} uses the resource {resource}, as another CriticalSection does. "
                    "If that is meant, pass exclusive_resource_access=False to both."
                )
            users[resource].add((self._identity, exclusive))
