"""The two things done with a function's graph: lowering it to primitives, and replaying it op by op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.core.context import entered
from thalweg._engine.core.graph import FuncGraph, Operation, out_of_scope
from thalweg._engine.core.raw_op import FAULTS, dispatch, explain
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor, static_value
from thalweg._engine.primitives import graph as primitive


def lower(body: FuncGraph, types: Sequence[primitive.Typed]) -> primitive.Graph:
    """The body's primitives, for arguments of these types. Raises NotStatic if a shape depends on a value."""
    graph = primitive.Graph()

    def captured(tensor: Tensor) -> primitive.Node:
        if not isinstance(tensor, EagerTensor):
            raise out_of_scope(tensor)
        return graph.constant(tensor._array)

    def apply(operation: Operation, nodes: list[primitive.Node]) -> Sequence[primitive.Node]:
        graph.origin = f"{operation.type} at {operation.origin}"
        try:
            return operation.bound.lower(graph, nodes)
        except FAULTS as fault:
            if any(isinstance(size, sizes.Symbolic) for node in nodes for size in node.shape):
                nodes = [graph.input(node.dtype, tuple(map(sizes.hint, node.shape))) for node in nodes]
            raise explain(fault, operation.type, nodes, operation.origin) from None

    with graph.building():
        graph.outputs = body.evaluate([graph.input(*typed) for typed in types], captured, apply)
    graph.prune()
    return graph


def replay(body: FuncGraph, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Calls each of the body's ops in the current context: inlines it into a graph, or runs it eagerly."""
    for variable in body.variables:
        variable.note_use()

    def apply(operation: Operation, inputs: list[Any]) -> Sequence[Tensor]:
        outputs = dispatch(operation.bound, inputs, operation.name, operation.origin)
        for new, old in zip(outputs, operation.outputs):
            if isinstance(new, SymbolicTensor) and new.shape.is_compatible_with(old.shape):
                new.set_shape(old.shape)
        return outputs

    return body.evaluate(arguments, lambda tensor: tensor, apply)


def compute_now(tensor: Tensor) -> EagerTensor:
    """Eagerly runs the ops that a symbolic tensor depends on. It must not depend on a function's arguments."""
    if isinstance(tensor, EagerTensor):
        return tensor
    assert isinstance(tensor, SymbolicTensor)
    needed, waiting = set(), [tensor]
    while waiting:
        x = waiting.pop()
        if static_value(x) is None and x.op not in needed:
            needed.add(x.op)
            waiting += x.op.inputs
    captures = {stand_in.op: outside for outside, stand_in in getattr(tensor.graph, "captures", ())}
    values: dict[Operation, Sequence[Any]] = {}

    def value(x: SymbolicTensor) -> EagerTensor:
        known = static_value(x)
        return values[x.op][x.value_index] if known is None else EagerTensor(known, x._dtype)

    with entered(None):
        for operation in filter(needed.__contains__, tensor.graph.get_operations()):
            if operation in captures:
                values[operation] = [compute_now(captures[operation])]
            elif operation.type == "Placeholder":
                raise ValueError(f"{tensor!r} is needed while tracing, but depends on the argument {operation.name!r}.")
            else:
                values[operation] = dispatch(operation.bound, [value(x) for x in operation.inputs])
    return value(tensor)
