"""Works out how many turns a loop takes, and how far its counters go. Lists that grow need that to get their room."""

from __future__ import annotations

import contextvars
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import NotStatic, Size
from thalweg._engine.core import lowering
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.lowering import place
from thalweg._engine.primitives import elementwise, views
from thalweg._engine.primitives.graph import Graph, Node, Primitive

Linear = tuple[Size, dict[Node, Size]]  # a constant, and the coefficient of each node that is not understood

_STEPPING_OPS = frozenset({"Const", "Identity", "Add", "AddV2", "Sub", "Mul", "Neg", "Cast"})
_MAX_DEPTH = 12  # of the arithmetic on a counter
_enclosing: contextvars.ContextVar[tuple[Counters, ...]] = contextvars.ContextVar("loops", default=())


def _known(node: Node) -> Size | None:
    if node.dtype.kind != "i" or node.known is None or node.known.size != 1 or node.known.item() is sizes.UNKNOWN:
        return None
    return node.known.item()


def _sum(a: Linear, b: Linear, scale: Size) -> Linear:
    terms = {node: a[1].get(node, 0) + scale * b[1].get(node, 0) for node in a[1] | b[1]}
    return a[0] + scale * b[0], {node: k for node, k in terms.items() if k != 0}


def _linear(node: Node, depth: int = 0) -> Linear:
    """A scalar as a linear function of other nodes."""
    if (value := _known(node)) is not None:
        return value, {}
    kind, operands = node.primitive, node.operands
    if depth < _MAX_DEPTH and all(x.dtype.kind == "i" and x.dtype.itemsize >= 4 for x in (node, *operands)):
        if kind in (elementwise.CAST, views.RESHAPE):
            return _linear(operands[0], depth + 1)
        if kind in (p.add, p.subtract, p.multiply):
            a, b = (_linear(x, depth + 1) for x in operands)
            if kind is not p.multiply:
                return _sum(a, b, 1 if kind is p.add else -1)
            if not (a[1] and b[1]):
                return _sum((0, {}), a, b[0]) if a[1] else _sum((0, {}), b, a[0])
    return 0, {node: 1}


def _leaves(node: Node, primitive: Primitive) -> list[Node]:
    """The operands of a tree of one associative primitive."""
    if node.primitive is not primitive and not (node.primitive is views.RESHAPE and node.size == 1):
        return [node]
    return [leaf for x in node.operands for leaf in _leaves(x, primitive)]


def step_between(before: Node, after: Node) -> Size | None:
    """How much more `after` is, if that is a constant."""
    step, terms = _linear(after)
    return step if terms == {before: 1} else None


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
    def _counters(self) -> dict[Node, tuple[Size, Size]]:
        """The first value and the step of each."""
        nodes = dict(zip(map(place, self._body.inputs), self._arguments))
        with Graph().building():  # the rest of the body may need the answer, so only the arithmetic is lowered
            for operation in self._body.get_operations():
                simple = operation.type in _STEPPING_OPS and operation.output.dtype.is_integer
                if simple and all(place(x) in nodes for x in operation.inputs):
                    lowering.lower_operations([operation], nodes)
        found = {}
        for argument, initial, output in zip(self._arguments, self._initial, self._body.outputs):
            first, after = _known(initial), nodes.get(place(output))
            if first is not None and after is not None and (step := step_between(argument, after)) is not None:
                found[argument] = first, step
        return found

    def _by_turn(self, linear: Linear) -> tuple[Size, Size] | None:
        """The value in the first turn and the step, if it depends on counters alone."""
        first, terms = linear
        if not terms.keys() <= self._counters.keys():
            return None
        return (
            first + sum(k * self._counters[node][0] for node, k in terms.items()),
            sum(k * self._counters[node][1] for node, k in terms.items()),
        )

    def _turns_while(self, test: Node) -> Size | None:
        if test.primitive not in (p.less, p.less_equal):
            return None
        gap = self._by_turn(_sum(_linear(test.operands[1]), _linear(test.operands[0]), -1))
        if gap is None or gap[1] >= 0:
            return None
        return max(sizes.ceil_div(gap[0] + (test.primitive is p.less_equal), -gap[1]), 0)

    @cached_property
    def turns(self) -> tuple[Size | None, bool]:
        """The most turns that the loop can take, or None; and whether it takes just that many."""
        with Graph().building():
            (test,) = lowering.inline(self._cond, self._arguments)
        tests = [x for x in _leaves(test, p.bitwise_and) if not (p.is_constant(x) and p.to_array(x).all())]
        limits = [0 if p.is_constant(x) else self._turns_while(x) for x in tests]
        known = [limit for limit in limits if limit is not None]
        return min(known, default=None), bool(known) and len(known) == len(limits)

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
        leaves = _leaves(after, p.maximum)
        others = [self._by_turn(_linear(x)) for x in leaves if x is not before]
        if len(others) == len(leaves) or any(x is None for x in others):
            return None
        return first if count == 0 else max([first, *(self._highest(*x) for x in others if x)])


def highest(index: Node) -> Size:
    """A bound on an integer scalar that is known, or made from the counters of the loops around it."""
    bound, terms = _linear(index)
    for loop in _enclosing.get() if terms else ():
        own = loop._by_turn((0, {node: terms.pop(node) for node in list(terms) if node in loop._counters}))
        bound += loop._highest(*own) if own else 0
    if terms:
        raise NotStatic
    return bound
