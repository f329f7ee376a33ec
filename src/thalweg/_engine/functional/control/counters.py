"""Works out how many turns a loop takes, and how far its counters go. Lists that grow need that to get their room."""

from __future__ import annotations

import contextvars
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from thalweg._engine import primitives as p
from thalweg._engine.base.sizes import NotStatic, Size
from thalweg._engine.core import lowering
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.lowering import place
from thalweg._engine.primitives.counting import Counter, by_turn, known, leaves, linear, step_between, turns_while
from thalweg._engine.primitives.graph import Graph, Node

_STEPPING_OPS = frozenset({"Const", "Identity", "Add", "AddV2", "Sub", "Mul", "Neg", "Cast"})
_enclosing: contextvars.ContextVar[tuple[Counters, ...]] = contextvars.ContextVar("loops", default=())


class Counters:
    """The integer scalars of one loop that go up or down in even steps. Nothing is worked out until it is asked for.

    `arguments` are the body's in some turn, and `initial` are the loop's.
    """

    def __init__(self, cond: FuncGraph, body: FuncGraph, arguments: Sequence[Node], initial: Sequence[Node]) -> None:
        self._cond, self._body, self._arguments, self._initial = cond, body, arguments, initial

    @contextmanager
    def enclosing(self) -> Iterator[None]:
        """Lets `highest` use these counters."""
        token = _enclosing.set((*_enclosing.get(), self))
        try:
            yield
        finally:
            _enclosing.reset(token)

    @cached_property
    def _counters(self) -> dict[Node, Counter]:
        nodes = dict(zip(map(place, self._body.inputs), self._arguments))
        with Graph().building():  # the rest of the body may need the answer, so only the arithmetic is lowered
            for operation in self._body.get_operations():
                simple = operation.type in _STEPPING_OPS and operation.output.dtype.is_integer
                if simple and all(place(x) in nodes for x in operation.inputs):
                    lowering.lower_operations([operation], nodes)
        found = {}
        for argument, initial, output in zip(self._arguments, self._initial, self._body.outputs):
            first, after = known(initial), nodes.get(place(output))
            if first is not None and after is not None and (step := step_between(argument, after)) is not None:
                found[argument] = Counter(first, step)
        return found

    @cached_property
    def turns(self) -> tuple[Size | None, bool]:
        """The most turns that the loop can take, or None; and whether it takes just that many."""
        with Graph().building():
            (test,) = lowering.inline(self._cond, self._arguments)
        tests = [x for x in leaves(test, p.bitwise_and) if not (p.is_constant(x) and p.to_array(x).all())]
        limits = [0 if p.is_constant(x) else turns_while(x, self._counters) for x in tests]
        found = [limit for limit in limits if limit is not None]
        return min(found, default=None), bool(found) and len(found) == len(limits)

    def _highest(self, first: Size, step: Size) -> Size:
        if step <= 0:
            return first
        if self.turns[0] is None:
            raise NotStatic
        return first + step * max(self.turns[0] - 1, 0)

    def final(self, first: Size, before: Node, after: Node) -> Size | None:
        """What a carried integer ends as, if it steps evenly or is a running maximum of counters."""
        count, exact = self.turns
        if not exact:
            return None
        if (step := step_between(before, after)) is not None:
            return first + step * count
        candidates = leaves(after, p.maximum)
        others = [by_turn(linear(x), self._counters) for x in candidates if x is not before]
        if len(others) == len(candidates) or any(x is None for x in others):
            return None
        return first if count == 0 else max([first, *(self._highest(*x) for x in others if x)])


def highest(index: Node) -> Size:
    """A bound on an integer scalar that is known, or made from the counters of the loops around it."""
    bound, terms = linear(index)
    for loop in _enclosing.get() if terms else ():
        own = by_turn((0, {node: terms.pop(node) for node in list(terms) if node in loop._counters}), loop._counters)
        bound += loop._highest(*own) if own else 0
    if terms:
        raise NotStatic
    return bound
