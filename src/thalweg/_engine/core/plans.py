"""Plans: small eager calls that recur, turned into straight-line NumPy.

Most of such a call's time goes on converting Python operands, checking shapes and choosing what NumPy should do, and
the outcome is the same each time. A plan makes just the NumPy calls that remain, so its results have the same bits.
"""

from __future__ import annotations

import marshal
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core.bound_op import LARGE, SHAPE_LIKE, BoundOp
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.primitives.graph import QUIET, Graph, Kind
from thalweg._engine.runtime.straight_line import Names, straight_line

Plan = Callable[..., Any]  # from an op's inputs to its results, or to None if the general path must find the fault

_LONGEST_LITERAL = 1024  # bytes


class Undescribed(TypeError):
    """A call has an operand that no key can stand for."""


def described(value: Any) -> Hashable:
    """What a plan may assume about an operand: a tensor's type, a Python value exactly, or a list of those."""
    if type(value) is EagerTensor:
        return value._dtype, value._array.shape
    if type(value) in (list, tuple):
        if len(value) > 4 * SHAPE_LIKE:
            raise Undescribed
        if value and type(value[0]) is EagerTensor:
            return tuple(map(described, value))
    elif type(value) not in (int, float, bool, str):
        raise Undescribed
    try:
        return marshal.dumps(value, 2)  # unlike `==`, it tells 1 from 1.0 and True, and 0.0 from -0.0
    except ValueError:
        raise Undescribed from None


def _is_literal(value: Any) -> bool:
    """Whether marshalling loses nothing. It takes a NumPy scalar in a list for its bytes."""
    return all(map(_is_literal, value)) if type(value) in (list, tuple) else type(value) in (int, float, bool, str)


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
        for table in (self._calls, self.table):
            if len(table) >= self.kept:
                table.clear()
        self._calls[key] = calls = self._calls.get(key, 0) + 1
        if calls >= self.calls_before:
            self._calls.pop(key, None)
            try:
                self.table[key] = make()
            except Exception:  # the call itself doesn't depend on a plan, and reports its own faults
                self.table[key] = None


def computation(graph: Graph, dtypes: Sequence[DType]) -> Callable[..., Any]:
    """A function from arrays to a graph's outputs as eager tensors: one, or a tuple of several."""
    graph.prune()
    if any(node.primitive.kind is Kind.CONTROL for node in graph.nodes):
        raise sizes.NotStatic
    names = Names(Tensor=EagerTensor)
    return straight_line(graph, names, lambda i, array: f"Tensor({array}, {names.of(dtypes[i])})")


def held(value: Any) -> bytes | None:
    """A decisive input's part of the key."""
    return value._array.tobytes() if type(value) is EagerTensor and value._array.size <= SHAPE_LIKE else None


class OpPlanner:
    """Makes the plan for one call of a raw op."""

    def __init__(self, plans: Plans, bound: BoundOp, inputs: Sequence[Any], tensors: Sequence[Any]) -> None:
        self._plans, self._bound, self._tensors, self._arity = plans, bound, tensors, len(inputs)
        # For each tensor: its input's position, how the plan's code reaches it, and what the caller gave.
        self._places = [
            (i, f"x{i}[{j}]" if argument.is_list else f"x{i}", item)
            for i, (argument, value) in enumerate(zip(bound.op.signature.inputs, inputs))
            for j, item in enumerate(value if argument.is_list else (value,))
        ]

    def plan(self) -> Plan | None:
        bound, arrays = self._bound, [x._array for x in self._tensors]
        literals = [item for _, _, item in self._places if type(item) is not EagerTensor]
        if not all(map(_is_literal, literals)) or len(marshal.dumps(literals, 2)) > _LONGEST_LITERAL:
            return None
        if any(dtype.kind == "O" for dtype in (*bound.output_dtypes, *[x._dtype for x in self._tensors])):
            return None
        if bound.work(arrays) >= LARGE:
            return None
        small = {i for i, code, item in self._places if "[" not in code and held(item) is not None}
        small -= {i for (i, _, _), array in zip(self._places, arrays) if array.dtype.hasobject}
        if graph := self._lowered(small.intersection(self._plans.decisive)):
            return self._written(graph)
        if self._lowered(small):  # later calls will have longer keys, and get their plans then
            for i in sorted(small):
                small -= {i} if self._lowered(small - {i}) else set()
            self._plans.decisive = tuple(small.union(self._plans.decisive))
        return None

    def _lowered(self, fixed: set[int]) -> Graph | None:
        with Graph(for_numpy=True).building() as graph:
            nodes = [
                graph.input(x._array.dtype, x._array.shape) if type(item) is EagerTensor else None
                for (_, _, item), x in zip(self._places, self._tensors)
            ]
            operands = [
                graph.constant(x._array) if node is None or i in fixed else node
                for (i, _, _), x, node in zip(self._places, self._tensors, nodes)
            ]
            try:
                graph.outputs = self._bound.lower(graph, operands)
            except sizes.NotStatic:
                return None
        return graph

    def _written(self, graph: Graph) -> Plan:
        bound, places = self._bound, self._places
        names = Names(Applied=Applied, context=context, quiet=QUIET.copy, bound=bound)
        names["compute"] = computation(graph, bound.output_dtypes)
        tensors = [
            code if type(item) is EagerTensor else names.of(x) for (_, code, item), x in zip(places, self._tensors)
        ]
        outputs = "(y,)" if len(bound.output_dtypes) == 1 else "y"
        return names.define(
            _TEMPLATE.format(
                inputs=", ".join(f"x{i}" for i in range(self._arity)),
                arrays="".join(f"{code}._array, " for _, code, item in places if type(item) is EagerTensor),
                tapes="context.tapes" if bound.op.differentiable else "()",
                tensors=", ".join(tensors),
                outputs=outputs,
                returned="y" if bound.single else f"bound.results({outputs})",
            )
        )


_TEMPLATE = """
def function({inputs}):
    try:
        y = quiet().run(compute, {arrays})
    except Exception:
        return None
    if tapes := {tapes}:
        applied = Applied(bound, [{tensors}], {outputs})
        for tape in tapes:
            tape.record(applied)
    return {returned}
"""
