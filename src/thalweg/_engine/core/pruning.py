"""Cuts out the part of a graph that some results need, as a function."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from thalweg._engine.base import errors
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.graph import FuncGraph, Graph, Operation
from thalweg._engine.core.tensor import SymbolicTensor


def needed_operations(
    graph: Graph, feeds: Sequence[SymbolicTensor], fetches: Sequence[SymbolicTensor], targets: Sequence[Operation] = ()
) -> list[Operation]:
    """The ops that the fetches and targets need through data and control edges, stopping at feeds, in order."""
    fed = set(map(id, feeds))
    needed: set[Operation] = set()
    waiting = [*targets, *(x.op for x in fetches if id(x) not in fed)]
    while waiting:
        operation = waiting.pop()
        is_fed = operation.type.startswith("Placeholder") and id(operation.output) in fed
        if operation not in needed and not is_fed:
            needed.add(operation)
            waiting += [x.op for x in operation.inputs if id(x) not in fed]
            waiting += operation.control_inputs
    return [operation for operation in graph.get_operations() if operation in needed]


def copy_operation(operation: Operation, inputs: Sequence[SymbolicTensor]) -> Sequence[SymbolicTensor]:
    """Adds a copy of an op, which shares its state, to the current graph."""
    return context.graph.add(operation.bound, inputs, operation.name, operation.origin).outputs


def prune(
    graph: Graph,
    feeds: Sequence[SymbolicTensor],
    fetches: Sequence[SymbolicTensor],
    targets: Sequence[Operation] = (),
    name: str = "pruned",
    copy: Callable[[Operation, list[SymbolicTensor]], Sequence[SymbolicTensor]] = copy_operation,
) -> FuncGraph:
    """A function from the feeds to the fetches, which also runs the targets. Its ops share state with the graph's."""
    with entered(None):
        body = FuncGraph(name)
    body.inputs = [body.placeholder(x.dtype, x.shape, x.op.name) for x in feeds]
    copies = dict(zip(map(id, feeds), body.inputs))
    captured = {}
    if isinstance(graph, FuncGraph):
        body.enclosing = graph.enclosing
        captured = {stand_in.op: outside for outside, stand_in in graph.captures}
        for variable in graph.variables:
            body.note_variable(variable)
    with body.as_default():
        for operation in needed_operations(graph, feeds, fetches, targets):
            if operation in captured:
                copies[id(operation.output)] = body.capture(captured[operation])
                continue
            if operation.type == "Placeholder":
                raise _not_fed(operation)
            inputs = [copies[id(x)] for x in operation.inputs]
            for new, old in zip(copy(operation, inputs), operation.outputs):
                if new.shape.is_compatible_with(old.shape):
                    new.set_shape(old.shape)
                copies.setdefault(id(old), new)
    body.outputs = [copies[id(x)] for x in fetches]
    return body


def _not_fed(placeholder: Operation) -> errors.InvalidArgumentError:
    x = placeholder.outputs[0]
    message = (
        f"The placeholder {placeholder.name!r}, made at {placeholder.origin}, is needed but has no value. "
        f"You must feed {x.name!r} a value of dtype {x.dtype.name} and shape {x.shape}."
    )
    return errors.InvalidArgumentError(None, placeholder, message)
