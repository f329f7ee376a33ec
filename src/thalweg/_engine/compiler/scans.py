"""Turns a loop that counts its way through arrays into a scan, which is handed their rows and stacks its results.

Index arithmetic, bounds checks and the copying of rows all go, and later passes can see which work the turns share.
"""

from __future__ import annotations

import functools
from collections import Counter as Tally
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives import assembly, control, counting, effects, indexing, views
from thalweg._engine.primitives.counting import Counter
from thalweg._engine.primitives.graph import (
    CONSTANT,
    Graph,
    Kind,
    Node,
    append_copy,
    building,
    fill_value,
    rewrite_deeply,
)

Results = Callable[[int], Node]  # of a loop that has been replaced, by their old index


def replace_loops(graph: Graph, replacement: Callable[[Node, Sequence[Node]], Results | None]) -> Graph:
    """Rewrites the loops for which `replacement(loop, operands)` builds something else."""
    replaced: dict[Node, Results] = {}

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node.primitive is effects.RESULT and operands[0] in replaced:
            return replaced[operands[0]](node.params["index"])
        if node.primitive in (control.WHILE, control.SCAN) and (results := replacement(node, operands)):
            replaced[mark := result.constant(0)] = results
            return mark
        return None

    return rewrite_deeply(graph, replace)


def unshaped(node: Node) -> Node:
    """The node whose reshape this is, or itself."""
    while node.primitive is views.RESHAPE:
        node = node.operands[0]
    return node


class ScanBuilder:
    """Collects the body and operands of a scan. `outer` nodes are of the graph around it."""

    def __init__(self, turns: Size) -> None:
        self.turns, self.body = turns, Graph()
        self._carried: dict[Node, Node] = {}  # each input of the body, and its operand
        self._scanned: dict[Node, Node] = {}
        self._invariant: dict[Node, Node] = {}
        self.updates: dict[Node, Node] = {}  # each carried input's next value
        self._stacked: dict[Node, None] = {}

    def carry(self, outer: Node) -> Node:
        self._carried[node := self.body.input(outer.dtype, outer.shape)] = outer
        return node

    def scan(self, outer: Node) -> Node:
        self._scanned[node := self.body.input(outer.dtype, outer.shape[1:])] = outer
        return node

    def share(self, outer: Node) -> Node:
        self._invariant[node := self.body.input(outer.dtype, outer.shape)] = outer
        return node

    def shared(self, node: Node) -> Node | None:
        """The outer value that a node of the body always is."""
        return self._invariant.get(node)

    def stack(self, node: Node) -> None:
        """Asks for a node's value in each turn."""
        self._stacked[node] = None

    def finish(self) -> None:
        """Adds the scan to the graph that is being built."""
        inputs = self._carried | self._scanned | self._invariant
        self.body.inputs, self.body.outputs = [*inputs], [*map(self.updates.__getitem__, self._carried), *self._stacked]
        self.body.prune()
        counts = {"turns": self.turns, "carried": len(self._carried), "scanned": len(self._scanned)}
        self._node = control.SCAN(*inputs.values(), graphs=(self.body,), **counts)

    def last(self, carried: Node) -> Node:
        """A carried input's value after the scan."""
        return effects.RESULT(self._node, index=[*self._carried].index(carried), typed=(carried.dtype, carried.shape))

    def stacked(self, node: Node) -> Node:
        """After the scan, the values of a node that `stack` was given."""
        index = len(self._carried) + [*self._stacked].index(node)
        return effects.RESULT(self._node, index=index, typed=(node.dtype, (self.turns, *node.shape)))


def _counters(body: Graph, operands: Sequence[Node]) -> dict[Node, Counter]:
    """The inputs that step evenly from a known value. Invariant ones step by 0."""
    found = {}
    for before, after, first in zip(body.inputs, [*body.outputs, *body.inputs[len(body.outputs) :]], operands):
        start = counting.known(first) if before.dtype.itemsize >= 4 else None
        if start is not None and (step := counting.step_between(before, after)) is not None:
            found[before] = Counter(start, step)
    return found


def _turns(first_test: Node, test: Node, counters: dict[Node, Counter]) -> Size | None:
    """How many turns a loop takes, if that is known and at least two. `test` ends each turn."""
    for leaf in counting.leaves(first_test, p.bitwise_and):
        gap = counting.margin(leaf, {})
        if not (gap.first > 0 if gap else fill_value(leaf)):
            return None
    limits = [counting.turns_while(x, counters) for x in counting.leaves(test, p.bitwise_and) if not fill_value(x)]
    if not limits or any(limit is None for limit in limits) or not min(limits) > 0:  # type: ignore[type-var, operator]
        return None
    return min(limits) + 1  # type: ignore[type-var, operator]


def _fit(values: Sequence[Size], dtype: np.dtype) -> bool:
    return all(np.iinfo(dtype).min <= x <= np.iinfo(dtype).max for x in values)


class _Conversion:
    def __init__(self, body: Graph, operands: Sequence[Node], counters: dict[Node, Counter], turns: Size) -> None:
        self._old, self._operands, self._old_counters = body, operands, counters
        self._scan, self._turns = ScanBuilder(turns), turns
        self._counters: dict[Node, Counter] = {}  # in the new body
        self._new: dict[Node, Node] = {}
        self._results: dict[int, Callable[[], Node]] = {}
        self._outer: Any = building()
        self.uses_rows = False

    def _counter(self, node: Node) -> Counter | None:
        """How a new node goes, if it is an integer that steps evenly and never wraps around."""
        if node.size != 1 or node.dtype.kind != "i":
            return None
        counter = counting.by_turn(counting.linear(node), self._counters)
        if counter is None or not _fit(self._ends(counter), node.dtype):
            return None
        return counter if counting.known(node) is not None or all(map(self._counter, node.operands)) else None

    def _ends(self, counter: Counter) -> tuple[Size, Size]:
        return counter.first, counter.after(self._turns - 1)

    def _outcome(self, test: Node) -> bool | None:
        """Whether a new comparison always holds, or never."""
        gap = counting.margin(test, self._counters) if all(map(self._counter, test.operands)) else None
        outcomes = {x > 0 for x in self._ends(gap)} if gap else set()
        return outcomes.pop() if len(outcomes) == 1 else None

    def _row_numbers(self, indices: Node, length: Size) -> Counter | None:
        counter = self._counter(indices)
        if counter is None or not isinstance(counter.step, int) or not counter.step:
            return None
        return counter if all(0 <= x < length for x in self._ends(counter)) else None

    def _values(self, counter: Counter, dtype: np.dtype) -> Node:
        turn = assembly.IOTA(count=self._turns, dtype=dtype)  # as a constant, it would keep an outer loop on the host
        return turn * p.constant(counter.step, dtype) + p.constant(counter.first, dtype)

    def _rewritten(self, node: Node, operands: Sequence[Node]) -> Node:
        primitive, body = node.primitive, self._scan.body
        if primitive is p.select and (choice := fill_value(operands[0])) is not None:
            return p.broadcast_to(operands[1 if choice else 2], node.shape) if node.ndim else operands[2 - bool(choice)]
        if primitive is effects.CHECK and fill_value(operands[0]):
            return operands[0]
        table = self._scan.shared(unshaped(operands[0])) if primitive is indexing.gather else None
        if table is not None and (rows := self._row_numbers(operands[1], operands[0].shape[1])):
            with self._outer.building():
                chosen = p.slice_axis(p.reshape(table, operands[0].shape), 1, rows.first, self._turns, rows.step)
                chosen = p.transpose(chosen, (1, 0, 2))
            self.uses_rows = True
            return p.reshape(self._scan.scan(chosen), node.shape)
        if node.dtype == bool and node.size == 1 and node.operands and primitive.kind is Kind.ELEMENTWISE:
            new = primitive(*operands, **node.params)
            outcome = None if new.primitive is CONSTANT else self._outcome(new)
            return new if outcome is None else body.constant(np.full(node.shape, outcome))
        return append_copy(body, node, operands)

    def _written_rows(self, before: Node, after: Node, uses: Tally[Node]) -> Node | None:
        """The scatter that makes a carried array's next value, if nothing else in the turn looks at either."""
        chain, scatter = [], None
        while after is not before and (
            after.primitive is views.RESHAPE or (after.primitive is indexing.scatter and scatter is None)
        ):
            scatter = scatter if after.primitive is views.RESHAPE else after
            chain.append(after)
            after = after.operands[0]
        return scatter if after is before and all(uses[x] == 1 for x in (*chain, before)) else None

    def _filled(self, initial: Node, scatter: Node, rows: Counter) -> Node:
        """The array after a scatter in each turn."""
        stacked = self._scan.stacked(self._new[scatter.operands[2]])
        stacked, table = p.reshape(stacked, (self._turns, scatter.shape[1])), p.reshape(initial, scatter.shape)
        if abs(rows.step) == 1 and scatter.shape[0] == self._turns:
            ordered = stacked if rows.step == 1 else p.reverse(stacked, 0)
            filled = table + ordered if scatter.params["add"] and fill_value(initial) != 0 else ordered
        else:
            filled = indexing.scatter(table, self._values(rows, np.dtype(np.int64)), stacked, add=scatter.params["add"])
        return p.reshape(filled, initial.shape)

    def run(self) -> Results | None:
        scan, old, new = self._scan, self._old, self._new
        updates = dict(zip(old.inputs, old.outputs))
        carried = {}
        for index, (x, outer) in enumerate(zip(old.inputs, self._operands)):
            if (counter := self._old_counters.get(x)) and _fit([counter.after(self._turns)], x.dtype):
                values = p.reshape(self._values(counter, x.dtype), (self._turns, *x.shape))
                new[x] = scan.share(outer) if counter.step == 0 else scan.scan(values)
                self._counters[new[x]] = counter
                last = p.reshape(p.constant(counter.after(self._turns), np.int64), x.shape)
                self._results[index] = lambda last=last, x=x: p.cast(last, x.dtype)  # type: ignore[misc]
            elif index == 0:
                self._results[0], new[x] = lambda: p.constant(False), scan.body.constant(True)
            elif updates.get(x, x) is x:
                self._results[index], new[x] = lambda outer=outer: outer, scan.share(outer)  # type: ignore[misc]
            else:
                new[x] = carried[index] = scan.carry(outer)
        with scan.body.building():
            for node in old.nodes:
                scan.body.origin = node.origin
                new[node] = self._rewritten(node, [new[x] for x in node.operands])
        tests = [x for x in counting.leaves(old.outputs[0], p.bitwise_and) if not fill_value(x)]
        if not all(self._counter(new[x]) for test in tests for x in test.operands):
            return None  # the turns were counted as if nothing wrapped around
        uses = Tally(x for node in old.nodes for x in node.operands) + Tally(old.outputs)
        for index, x in carried.items():
            scatter = self._written_rows(old.inputs[index], old.outputs[index], uses)
            if scatter is not None and (rows := self._row_numbers(new[scatter.operands[1]], scatter.shape[0])):
                scan.stack(new[scatter.operands[2]])
                self._results[index] = functools.partial(self._filled, self._operands[index], scatter, rows)
                scan.updates[x], self.uses_rows = x, True
            else:
                self._results[index], scan.updates[x] = functools.partial(scan.last, x), new[old.outputs[index]]
        if not self.uses_rows:
            return None
        scan.finish()
        return lambda index: self._results[index]()


def with_scans(graph: Graph, is_native: Callable[[Node], bool]) -> Graph:
    """Converts the native loops whose turns can be counted, and which read or write a row in each."""

    def converted(loop: Node, operands: Sequence[Node]) -> Results | None:
        (body,) = loop.params["graphs"]
        indexes = any(node.primitive in (indexing.gather, indexing.scatter) for node in body.nodes)
        if loop.primitive is not control.WHILE or not indexes or not is_native(loop):
            return None
        counters = _counters(body, operands)
        turns = _turns(operands[0], body.outputs[0], counters)
        return None if turns is None else _Conversion(body, operands, counters, turns).run()

    return replace_loops(graph, converted)
