"""Moves products out of a scan, where the turns don't depend on them, and does them for all turns at once.

In a recurrent network, those are the input's projection and the gradients of the input and the weights. One tall or
deep product is faster than many thin ones, and the turns that remain share nothing between the examples of a batch.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence

from thalweg._engine import primitives as p
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.scans import Results, ScanBuilder, replace_loops, unshaped
from thalweg._engine.primitives import assembly, control, views
from thalweg._engine.primitives.graph import Graph, Node, append_copy, fill_value
from thalweg._engine.primitives.reductions import DOT, REDUCE

Later = Callable[[], Node]  # builds a value once the scan has been added
_GROWTH = 16  # how many times wider than the scan's rows a value may be, if it is to be kept for every turn
_REARRANGING = (views.RESHAPE, views.TRANSPOSE, views.SLICE, assembly.CONCATENATE)


def _tall_product(rows: Node, b: Node) -> Node:
    """[turns, m, k] by [k, n]."""
    tall = DOT(p.reshape(rows, (rows.shape[0] * rows.shape[1], rows.shape[2])), b)
    return p.reshape(tall, (*rows.shape[:2], b.shape[1]))


class _Batching:
    def __init__(self, loop: Node, operands: Sequence[Node]) -> None:
        (self._old,), self._operands, self._carried = loop.params["graphs"], operands, loop.params["carried"]
        self._changing, self._turns = control.changing_inputs(loop), loop.params["turns"]
        self._scan, self._new = ScanBuilder(self._turns), dict[Node, Node]()
        self._uses = Counter(x for node in self._old.nodes for x in node.operands) + Counter(self._old.outputs)
        rows = [*self._old.inputs[self._carried : self._changing], *self._old.outputs[self._carried :]]
        self._row_size = sum(x.size for x in rows)
        self._outer = dict(zip(self._old.inputs[self._changing :], operands[self._changing :]))
        self._ahead = dict(zip(self._old.inputs[self._carried : self._changing], operands[self._carried :]))

    def _may_keep(self, size: Size) -> bool:
        return size <= _GROWTH * self._row_size + 1024

    def _is_projection(self, node: Node) -> bool:
        return node.primitive is DOT and node.ndim == 2 and node.operands[1] in self._outer

    def _copy_body(self) -> None:
        """Rebuilds the body, with the projections of scanned rows as scanned rows themselves."""
        scan, old, new = self._scan, self._old, self._new
        for index, (x, outer) in enumerate(zip(old.inputs, self._operands)):
            new[x] = (scan.carry if index < self._carried else scan.scan if x in self._ahead else scan.share)(outer)
        for node in old.nodes:
            source = node.operands[0] if node.operands else None
            if source in self._ahead and node.primitive is views.RESHAPE:
                self._ahead[node] = p.reshape(self._ahead[source], (self._turns, *node.shape))
            if source in self._ahead and self._is_projection(node) and self._may_keep(node.size):
                self._ahead[node] = _tall_product(self._ahead[source], self._outer[node.operands[1]])
                new[node] = scan.scan(self._ahead[node])
            else:
                new[node] = append_copy(scan.body, node, [new[x] for x in node.operands])

    def _stacked(self, node: Node) -> Later:
        """A node's values in all turns."""
        if node in self._ahead:
            return lambda: self._ahead[node]
        if node in self._outer:
            return lambda: p.broadcast_to(self._outer[node], (self._turns, *node.shape))
        if node.primitive is views.RESHAPE:
            rows = self._stacked(node.operands[0])
            return lambda: p.reshape(rows(), (self._turns, *node.shape))
        if node.primitive is views.TRANSPOSE:
            rows = self._stacked(node.operands[0])
            return lambda: p.transpose(rows(), (0, *(axis + 1 for axis in node.params["order"])))
        self._scan.stack(self._new[node])
        return functools.partial(self._scan.stacked, self._new[node])

    def _row_result(self, output: Node) -> Later:
        node = unshaped(output)
        if self._uses[node] > 1 or self._uses[output] > 1 or not self._is_projection(node) or node in self._ahead:
            return self._stacked(output)
        if not self._may_keep(node.operands[0].size):
            return self._stacked(output)
        rows = self._stacked(node.operands[0])
        return lambda: p.reshape(_tall_product(rows(), self._outer[node.operands[1]]), (self._turns, *output.shape))

    def _is_summable(self, node: Node) -> bool:
        """Whether a node is made, linearly, of sums over rows that are worth keeping."""
        if node.primitive is DOT:
            return node.ndim == 2 and all(self._may_keep(x.size) for x in node.operands)
        if node.primitive is REDUCE:
            return node.params == {"combine": p.add, "block": None} and self._may_keep(node.operands[0].size)
        if node.primitive is assembly.EMBED:
            return fill_value(node.operands[1]) == 0 and self._is_summable(node.operands[0])
        if node.primitive is p.add and any(x.shape != node.shape for x in node.operands):
            return False
        return node.primitive in (p.add, *_REARRANGING) and all(map(self._is_summable, node.operands))

    def _summed(self, node: Node) -> Later:
        """The sum over the turns of a node that is summable."""
        if node.primitive is DOT:
            a, b = map(self._stacked, node.operands)
            (rows, depth), columns = node.operands[0].shape, node.shape[1]
            depth *= self._turns
            return lambda: DOT(p.reshape(p.transpose(a(), (1, 0, 2)), (rows, depth)), p.reshape(b(), (depth, columns)))
        if node.primitive is REDUCE:
            a = self._stacked(node.operands[0])
            return lambda: p.reshape(p.reduce_sum(a(), (0, 2)), node.shape)
        if node.primitive is assembly.EMBED:
            a = self._summed(node.operands[0])
            return lambda: assembly.EMBED(a(), p.constant(0, node.dtype), **node.params)
        parts = list(map(self._summed, node.operands))
        return lambda: node.primitive(*(part() for part in parts), **node.params)

    def _accumulated(self, before: Node, after: Node, initial: Node) -> Later | None:
        """A carried value's last, if each turn only adds something summable to it."""
        if after.primitive is not p.add or before not in after.operands or after.dtype.kind != "f":
            return None
        term = after.operands[after.operands[0] is before]
        if self._uses[before] > 1 or self._uses[after] > 1 or term.shape != after.shape or not self._is_summable(term):
            return None
        total = self._summed(term)
        return total if fill_value(initial) == 0 else lambda: p.add(initial, total())

    def run(self) -> Results | None:
        self._copy_body()
        scan, old, results = self._scan, self._old, []
        for before, after, initial in zip(old.inputs[: self._carried], old.outputs, self._operands):
            total = self._accumulated(before, after, initial)
            scan.updates[self._new[before]] = self._new[before if total else after]
            results.append(total or functools.partial(scan.last, self._new[before]))
        results += map(self._row_result, old.outputs[self._carried :])
        scan.finish()
        return lambda index: results[index]()


def with_batched_products(graph: Graph) -> Graph:
    """Rewrites every scan."""
    return replace_loops(
        graph, lambda loop, operands: _Batching(loop, operands).run() if loop.primitive is control.SCAN else None
    )
