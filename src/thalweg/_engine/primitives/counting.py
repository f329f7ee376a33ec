"""Integer scalars as linear functions: of other nodes, and of the number of a loop's turn."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives import elementwise, views
from thalweg._engine.primitives.graph import Node, Primitive

Linear = tuple[Size, dict[Node, Size]]  # a constant, and the coefficient of each node that is not understood
_MAX_DEPTH = 12  # of the arithmetic on a counter


class Counter(NamedTuple):
    """A value in a loop's first turn, and what each turn adds."""

    first: Size
    step: Size

    def after(self, turns: Size) -> Size:
        return self.first + self.step * turns


def known(node: Node) -> Size | None:
    """The value of one integer, if it is a constant or a size."""
    if node.dtype.kind != "i" or node.known is None or node.known.size != 1 or node.known.item() is sizes.UNKNOWN:
        return None
    return node.known.item()


def _sum(a: Linear, b: Linear, scale: Size) -> Linear:
    terms = {node: a[1].get(node, 0) + scale * b[1].get(node, 0) for node in a[1] | b[1]}
    return a[0] + scale * b[0], {node: k for node, k in terms.items() if k != 0}


def linear(node: Node, depth: int = 0) -> Linear:
    """A scalar as a linear function of other nodes."""
    if (value := known(node)) is not None:
        return value, {}
    kind, operands = node.primitive, node.operands
    if depth < _MAX_DEPTH and all(x.dtype.kind == "i" and x.dtype.itemsize >= 4 for x in (node, *operands)):
        if kind in (elementwise.CAST, views.RESHAPE):
            return linear(operands[0], depth + 1)
        if kind in (elementwise.add, elementwise.subtract, elementwise.multiply):
            a, b = (linear(x, depth + 1) for x in operands)
            if kind is not elementwise.multiply:
                return _sum(a, b, 1 if kind is elementwise.add else -1)
            if not (a[1] and b[1]):
                return _sum((0, {}), a, b[0]) if a[1] else _sum((0, {}), b, a[0])
    return 0, {node: 1}


def leaves(node: Node, primitive: Primitive) -> list[Node]:
    """The operands of a tree of one associative primitive."""
    if node.primitive is not primitive and not (node.primitive is views.RESHAPE and node.size == 1):
        return [node]
    return [leaf for x in node.operands for leaf in leaves(x, primitive)]


def step_between(before: Node, after: Node) -> Size | None:
    """How much more `after` is, if that is a constant."""
    step, terms = linear(after)
    return step if terms == {before: 1} else None


def by_turn(function: Linear, counters: Mapping[Node, Counter]) -> Counter | None:
    """How a linear function goes, if it depends on counters alone."""
    first, terms = function
    if not terms.keys() <= counters.keys():
        return None
    return Counter(
        first + sum(k * counters[node].first for node, k in terms.items()),
        sum(k * counters[node].step for node, k in terms.items()),
    )


def margin(test: Node, counters: Mapping[Node, Counter]) -> Counter | None:
    """A number that is positive just when a comparison of counters holds."""
    if test.primitive not in (elementwise.less, elementwise.less_equal):
        return None
    gap = by_turn(_sum(linear(test.operands[1]), linear(test.operands[0]), -1), counters)
    return gap and Counter(gap.first + (test.primitive is elementwise.less_equal), gap.step)


def turns_while(test: Node, counters: Mapping[Node, Counter]) -> Size | None:
    """For how many turns a comparison of counters holds, if it ever stops."""
    gap = margin(test, counters)
    return None if gap is None or gap.step >= 0 else max(sizes.ceil_div(gap.first, -gap.step), 0)
