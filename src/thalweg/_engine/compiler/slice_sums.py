"""Turns a sum of slices that are padded with zeros into one concatenation.

The gradient of each slice of an array is such a term. An unrolled loop over `x[t]` would otherwise add a whole array
for each turn. Only terms that follow each other and don't overlap are joined, so no sum changes, but for the sign of
a zero.
"""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.primitives import assembly
from thalweg._engine.primitives.graph import Graph, Node, fill_value, rewrite_deeply


class _Slice(NamedTuple):
    """What a padded term covers, along the one axis that it doesn't fill."""

    axis: int
    start: int
    stop: int


def _slice_of(term: Node, total: Node) -> _Slice | None:
    if term.primitive is not assembly.EMBED or term.shape != total.shape or fill_value(term.operands[1]) != 0:
        return None
    inner, starts = term.operands[0].shape, term.params["starts"]
    axes = [axis for axis, size in enumerate(term.shape) if size != inner[axis]]
    if len(axes) != 1 or any(step != 1 for step in term.params["steps"]):
        return None
    (axis,) = axes
    is_fixed = all(isinstance(size, int) for size in (starts[axis], inner[axis], term.shape[axis]))
    return _Slice(axis, starts[axis], starts[axis] + inner[axis]) if is_fixed else None


class _Run:
    """Additions of padded terms, each to the result of the one before."""

    def __init__(self) -> None:
        self.additions: list[Node] = []
        self.slices: list[_Slice] = []  # in order along the axis
        self.has_base = True  # whether the first addition's left operand is something else

    def take(self, new: _Slice) -> bool:
        """Includes a slice, if it overlaps none of the others."""
        at = bisect.bisect(self.slices, new)
        neighbours = self.slices[max(at - 1, 0) : at + 1]
        if any(old.axis != new.axis or (old.start < new.stop and new.start < old.stop) for old in neighbours):
            return False
        self.slices.insert(at, new)
        return True


def _runs(graph: Graph) -> Iterator[_Run]:
    uses = Counter(x for node in graph.nodes for x in node.operands) + Counter(graph.outputs)
    ending: dict[Node, _Run] = {}
    for node in graph.nodes:
        for inner in node.params.get("graphs", ()):
            yield from _runs(inner)
        if node.primitive is not p.add or (new := _slice_of(node.operands[1], node)) is None:
            continue
        left = node.operands[0]
        if left in ending and uses[left] == 1 and left.shape == node.shape and ending[left].take(new):
            run = ending.pop(left)
        else:
            (run := _Run()).take(new)
            run.has_base = (first := _slice_of(left, node)) is None or not run.take(first)
        run.additions.append(node)
        ending[node] = run
    yield from (run for run in ending.values() if len(run.slices) > 1)


def _joined(terms: Sequence[Node], axis: int) -> Node:
    shape, dtype, parts, reached = terms[0].shape, terms[0].dtype, [], 0

    def zeros_up_to(stop: int) -> list[Node]:
        return [p.full((*shape[:axis], stop - reached, *shape[axis + 1 :]), 0, dtype)] if stop > reached else []

    for term in sorted(terms, key=lambda term: term.params["starts"][axis]):
        start, part = term.params["starts"][axis], term.operands[0]
        parts += [*zeros_up_to(start), part]
        reached = start + part.shape[axis]
    return p.concatenate([*parts, *zeros_up_to(shape[axis])], axis)


def with_slices_joined(graph: Graph) -> Graph:
    """The same graph, in which the gradients of an array's slices cost no more than the array."""
    runs = {run.additions[-1]: run for run in _runs(graph)}
    new_operands: dict[Node, Sequence[Node]] = {}

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        new_operands[node] = operands
        if (run := runs.get(node)) is None:
            return None
        first, terms = new_operands[run.additions[0]][0], [new_operands[x][1] for x in run.additions]
        axis = run.slices[0].axis
        return p.add(first, _joined(terms, axis)) if run.has_base else _joined([first, *terms], axis)

    return rewrite_deeply(graph, replace) if runs else graph
