"""Plans: small eager calls that recur, turned into straight-line NumPy.

Most of such a call's time goes on converting Python operands, checking shapes and choosing what NumPy should do, and
the outcome is the same each time. A plan makes just the NumPy calls that remain, so its results have the same bits.
A call that can't be traced, because of its effects or because values decide its shapes, still skips the conversions.
"""

from __future__ import annotations

import contextlib
import marshal
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.core.bound_op import LARGE, SHAPE_LIKE, BoundOp, no_work
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.primitives.graph import QUIET, Graph, Kind
from thalweg._engine.runtime.recurring import Plan, Plans
from thalweg._engine.runtime.straight_line import Names, straight_line

_LONGEST_LITERAL = 1024  # bytes
_SCALARS = frozenset({int, float, bool, str})


class Undescribed(TypeError):
    """A call has an operand that no key can stand for."""


def described(value: Any) -> Hashable:
    """What a plan may assume about an operand: a tensor's type, a Python value exactly, or a list of those."""
    if (kind := type(value)) is list or kind is tuple:
        if len(value) > 4 * SHAPE_LIKE:
            raise Undescribed
        if value and type(value[0]) is EagerTensor:
            key: tuple[Any, ...] = ()
            for x in value:
                key += (x._dtype, x._array.shape) if type(x) is EagerTensor else (described(x),)
            return key
    elif kind is EagerTensor:
        return value._dtype, value._array.shape
    elif kind not in _SCALARS:
        raise Undescribed
    try:
        return marshal.dumps(value, 2)  # unlike `==`, it tells 1 from 1.0 and True, and 0.0 from -0.0
    except ValueError:
        raise Undescribed from None


def _is_literal(value: Any) -> bool:
    """Whether marshalling loses nothing. It takes a NumPy scalar in a list for its bytes."""
    return all(map(_is_literal, value)) if type(value) in (list, tuple) else type(value) in _SCALARS


class OpPlanner:
    """Makes the plan for one call of a raw op. It takes the inputs, and gives the results or else NotImplemented."""

    def __init__(
        self, plans: Plans, bound: BoundOp, inputs: Sequence[Any], tensors: Sequence[Any], report: Any
    ) -> None:
        """`report(bound, tensors, error)` raises what the general path would have raised, if that is another error."""
        self._report = report
        self._names = Names(Applied=Applied, Tensor=EagerTensor, bound=bound, context=context, quiet=QUIET.copy)
        self._names |= {"new_tuple": tuple.__new__, "asarray": np.asarray, "LARGE": LARGE}
        self._plans, self._bound, self._tensors, self._arity = plans, bound, tensors, len(inputs)
        # For each tensor: its input's position, how the plan's code reaches it, and what the caller gave.
        self._places = [
            (i, f"x{i}[{j}]" if argument.is_list else f"x{i}", item)
            for i, (argument, value) in enumerate(zip(bound.op.signature.inputs, inputs))
            for j, item in enumerate(value if argument.is_list else (value,))
        ]

    def plan(self) -> Plan | None:
        bound, op = self._bound, self._bound.op
        literals = [item for _, _, item in self._places if type(item) is not EagerTensor]
        if not all(map(_is_literal, literals)) or len(marshal.dumps(literals, 2)) > _LONGEST_LITERAL:
            return None
        if bound.work([x._array for x in self._tensors]) >= LARGE:
            return None
        has_handles = any(dtype.kind == "O" for dtype in (*bound.output_dtypes, *[x._dtype for x in self._tensors]))
        if not (has_handles or op.state or op.effects or op.unrolled or not bound.output_dtypes):
            with contextlib.suppress(Exception):  # such as a loop, which is no straight line
                return self._traced()
        return self._untraced()

    def _traced(self) -> Plan | None:
        small = {i for i, code, item in self._places if "[" not in code and _may_be_decisive(item)}
        if graph := self._lowered(small.intersection(self._plans.decisive)):
            self._names["compute"] = straight_line(graph)
            arrays = "".join(f"{code}._array, " for _, code, item in self._places if type(item) is EagerTensor)
            can_warn = any(node.primitive.kind is not Kind.VIEW and node.operands for node in graph.nodes)
            call = f"quiet().run(compute, {arrays})" if can_warn else f"compute({arrays})"
            outputs = [f"y{i}" for i in range(len(graph.outputs))]
            return self._written("False", f"{', '.join(outputs)} = {call}", "return NotImplemented", outputs)
        if not self._lowered(small):
            return self._untraced()
        for i in sorted(small):  # later calls will have longer keys, and get their plans then
            small -= {i} if self._lowered(small - {i}) else set()
        self._plans.decisive = tuple(sorted(small.union(self._plans.decisive)))
        return None

    def _untraced(self) -> Plan:
        """A plan that calls the meaning. That may have effects, so it can't leave a fault to the general path."""
        bound, op, names = self._bound, self._bound.op, self._names
        arrays = [f"{code}._array" for code in self._tensor_codes()]
        doubts = ["context.tapes" if op.unrolled else "False"]
        if op.work not in (None, no_work):  # it may depend on values
            doubts.append(f"bound.work([{', '.join(arrays)}]) >= LARGE")
        if op.state:  # the state lasts while it is among the most recently used
            doubts.append(f"{names.of(op.bound_ops.get)}(bound.shared_as) is not bound")
        targets = bound.grouped_outputs([f"y{i}" for i in range(len(bound.output_dtypes))])
        call = f"quiet().run({names.of(bound.meaning)}, {_listed(bound.grouped(arrays))})"
        outputs = [f"asarray(y{i}, {names.of(dtype.numpy)})" for i, dtype in enumerate(bound.output_dtypes)]
        failure = f"{names.of(self._report)}(bound, [{', '.join(self._tensor_codes())}], error); raise"
        return self._written(" or ".join(doubts), f"{_listed(targets) or '_'} = {call}", failure, outputs)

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

    def _tensor_codes(self) -> list[str]:
        pairs = zip(self._places, self._tensors)
        return [code if type(item) is EagerTensor else self._names.of(x) for (_, code, item), x in pairs]

    def _written(self, doubt: str, work: str, failure: str, arrays: Sequence[str]) -> Plan:
        bound, names, outputs = self._bound, self._names, [f"t{i}" for i in range(len(arrays))]
        returned = _listed(groups := bound.grouped_outputs(outputs))
        return names.define(
            _TEMPLATE.format(
                inputs=", ".join(f"x{i}" for i in range(self._arity)),
                doubt=doubt,
                work=work,
                failure=failure,
                tensors_made="".join(
                    f"{t} = Tensor({array}, {names.of(dtype)}); "
                    for t, array, dtype in zip(outputs, arrays, bound.output_dtypes)
                ),
                tapes="context.tapes" if bound.op.differentiable else "()",
                tensors=", ".join(self._tensor_codes()),
                outputs=", ".join(outputs),
                returned=f"new_tuple({names.of(bound.op.result_type)}, ({returned}))" if len(groups) > 1 else returned,
            )
        )


def _may_be_decisive(value: Any) -> bool:
    return type(value) is EagerTensor and value._array.size <= SHAPE_LIKE and not value._array.dtype.hasobject


def _listed(groups: Sequence[str | list[str]]) -> str:
    return ", ".join(group if isinstance(group, str) else f"[{', '.join(group)}]" for group in groups)


_TEMPLATE = """
def function({inputs}):
    if {doubt}:
        return NotImplemented
    try:
        {work}
    except Exception as error:
        {failure}
    {tensors_made}
    if tapes := {tapes}:
        applied = Applied(bound, [{tensors}], [{outputs}])
        for tape in tapes:
            tape.record(applied)
    return {returned}
"""
