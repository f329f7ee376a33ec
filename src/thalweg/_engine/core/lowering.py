"""The two things done with a function's graph: lowering it to primitives, and replaying it op by op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.core.context import entered
from thalweg._engine.core.graph import Applied, FuncGraph, Operation, out_of_scope
from thalweg._engine.core.raw_op import FAULTS, dispatch, explain
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor
from thalweg._engine.primitives import graph as primitive

Place = tuple[Operation, int]  # a hashable name for a symbolic tensor


class Stalled(sizes.NotStatic):
    """An operation can't be lowered, because it needs a value."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation


def place(tensor: SymbolicTensor) -> Place:
    """The tensor's operation and index."""
    return tensor.op, tensor.value_index


def has_effects(operation: Applied) -> bool:
    """Whether the op may do more than compute its outputs from its inputs and from the values of variables."""
    op = operation.bound.op
    if op.effects or op.state or not operation.outputs:
        return True
    if op.name != "ReadVariableOp" and any(x._dtype is dtypes.resource for x in operation.inputs):
        return True
    held = [item for value in operation.attrs.values() for item in (value if type(value) is tuple else (value,))]
    return any(map(has_effects, (op for body in held if isinstance(body, FuncGraph) for op in body.get_operations())))


def needed_operations(body: FuncGraph) -> list[Operation]:
    """The operations that the body's outputs and effects need, in order, without those that stand for its inputs."""
    given = {x.op for x in body.inputs} | {stand_in.op for _, stand_in in body.captures}
    live, needed = {x.op for x in body.outputs}, []
    for operation in reversed(body.get_operations()):
        if operation not in given and (operation in live or has_effects(operation)):
            live.update([x.op for x in operation.inputs], getattr(operation, "control_inputs", ()))
            needed.append(operation)
    return needed[::-1]


def lower_operations(operations: Sequence[Operation], nodes: dict[Place, primitive.Node]) -> None:
    """Adds the operations' primitives to the graph that is being built, and their results to `nodes`."""
    graph = primitive.building()
    assert graph is not None
    outer_origin = graph.origin
    for operation in operations:
        graph.origin = f"{operation.type} at {operation.origin}"
        inputs = [nodes[x.op, x.value_index] for x in operation.inputs]
        try:
            results = operation.bound.lower(graph, inputs)
        except sizes.NotStatic as cause:
            raise Stalled(operation) from cause
        except FAULTS as fault:
            actual = [graph.input(node.dtype, tuple(map(sizes.hint, node.shape))) for node in inputs]
            with entered(None):
                raise explain(fault, operation.type, actual, operation.origin) from None
        for index, node in enumerate(results):
            nodes[operation, index] = node
    graph.origin = outer_origin


def inline(body: FuncGraph, arguments: Sequence[primitive.Node]) -> list[primitive.Node]:
    """Adds the body's primitives to the graph that is being built, and returns its outputs."""
    nodes = dict(zip(map(place, body.inputs), arguments, strict=True))
    for tensor, stand_in in body.captures:
        if not isinstance(tensor, EagerTensor):
            raise out_of_scope(tensor)
        nodes[place(stand_in)] = p.constant(tensor._array)
    lower_operations(needed_operations(body), nodes)
    return [nodes[place(x)] for x in body.outputs]


def lower(body: FuncGraph, types: Sequence[primitive.Typed]) -> primitive.Graph:
    """The body's primitives, for arguments of these types."""
    with primitive.Graph().building() as graph:
        graph.outputs = inline(body, [graph.input(*typed) for typed in types])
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
