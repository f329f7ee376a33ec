"""Keeps plans for the small eager calls that recur. `core/plans.py` says what a plan is."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from thalweg._engine.base.errors import BadOperand
from thalweg._engine.primitives.graph import Graph, Value, building
from thalweg._engine.runtime.straight_line import straight_line

Plan = Callable[..., Any]


class Plans:
    """Plans by key. Callers make the keys and look in `table` themselves, since each call of a function counts."""

    calls_before = 16  # making a plan takes about as long as this many calls would save
    kept = 1024

    def __init__(self) -> None:
        self.table: dict[Hashable, Plan | None] = {}  # None if the call can have no plan
        self.decisive: tuple[int, ...] = ()  # the op's inputs whose values, such as axes, belong in the key
        self._calls: dict[Hashable, int] = {}

    def note(self, key: Hashable, make: Callable[[], Plan | None]) -> None:
        """Counts a call that had no plan, and makes one when it is due."""
        if len(self._calls) >= self.kept:
            self._calls.clear()
        self._calls[key] = calls = self._calls.get(key, 0) + 1
        if calls >= self.calls_before:
            self._calls.pop(key, None)
            if len(self.table) >= self.kept:
                self.table.clear()
            try:
                self.table[key] = make()
            except Exception:  # the call itself doesn't depend on a plan, and reports its own faults
                self.table[key] = None


_plans = Plans()


def planned(function: Callable[..., Sequence[Value]], operands: Sequence[Value], **params: Any) -> Sequence[Value]:
    """Calls a composition of primitives that has no effect but checks, by a plan once such calls have recurred.

    It is for ops that can have no plan of their own. `function` and the parameters must be hashable, and hold no value.
    """
    if building() is None:
        key = (function, *params.items())
        for x in operands:
            key += x.dtype, x.shape
        if plan := _plans.table.get(key):
            try:
                return results if type(results := plan(*operands)) is tuple else (results,)
            except BadOperand:
                pass  # the function itself says more
        elif key not in _plans.table:
            _plans.note(key, lambda: _plan(function, operands, params))
    return function(*operands, **params)


def _plan(function: Callable[..., Sequence[Value]], operands: Sequence[Value], params: dict[str, Any]) -> Plan:
    with Graph(for_numpy=True).building() as graph:
        graph.outputs = list(function(*[graph.input(x.dtype, x.shape) for x in operands], **params))
    return straight_line(graph)
