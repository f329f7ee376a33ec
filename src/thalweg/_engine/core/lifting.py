"""Work that is lifted out of a function while it is traced: `init_scope`, and the first values of variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.raw_op import dispatch
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor, static_value


class TracedGraph(FuncGraph):
    """The graph of a `tf.function`, as opposed to that of a branch or a loop's body."""

    may_create_variables = True
    created_variables = False
    runs_once = False  # it holds work that belongs to the first call alone
    arguments: Sequence[Tensor] = ()  # while it is traced for a call: that call's tensors, one for each input


def traced_graph() -> TracedGraph | None:
    """The graph of the innermost `tf.function` that is being traced."""
    graph = context.graph
    while isinstance(graph, FuncGraph) and not isinstance(graph, TracedGraph):
        graph = graph.enclosing
    return graph if isinstance(graph, TracedGraph) else None


def inside_function() -> bool:
    """Whether a function is being traced."""
    return isinstance(context.graph, FuncGraph)


@contextmanager
def init_scope() -> Iterator[None]:
    """Steps out of all functions that are being traced, and pauses all tapes. The ops inside run once, now."""
    graph = context.graph
    while isinstance(graph, FuncGraph):
        graph = graph.enclosing
    with entered(graph):
        if graph is None:
            yield
        else:
            with graph.control_dependencies(None):
                yield


def note_new_variable() -> None:
    """Tells the function being traced that it makes a variable. Raises ValueError if it is too late for that."""
    if (graph := traced_graph()) is not None:
        if not graph.may_create_variables:
            raise ValueError(
                f"{graph.name} makes a new tf.Variable each time it is traced, but only its first trace may. "
                "Make the variable outside the function, or only if it doesn't exist yet."
            )
        graph.created_variables = True


def _behind(tensor: SymbolicTensor) -> set[Operation]:
    """The operations that must run to give a tensor's value."""
    needed, waiting = set(), [tensor]
    while waiting:
        x = waiting.pop()
        if static_value(x) is None and x.op not in needed:
            needed.add(x.op)
            waiting += x.op.inputs
    return needed


def follows_a_write(tensor: SymbolicTensor) -> bool:
    """Whether a tensor reads a variable that its graph may have written, which `compute_now` would not see."""

    def takes_handle(operation: Operation) -> bool:
        return any(x._dtype is dtypes.resource for x in operation.inputs)

    return any(map(takes_handle, _behind(tensor))) and any(
        takes_handle(operation) and operation.type != "ReadVariableOp" for operation in tensor.graph.get_operations()
    )


def compute_now(tensor: Tensor) -> EagerTensor:
    """Eagerly runs the ops that a tensor depends on, with the arguments of the call that is being traced."""
    if isinstance(tensor, EagerTensor):
        return tensor
    assert isinstance(tensor, SymbolicTensor)
    graph, needed = tensor.graph, _behind(tensor)
    given = {stand_in.op: outside for outside, stand_in in getattr(graph, "captures", ())}
    if isinstance(graph, TracedGraph):
        given |= {x.op: argument for x, argument in zip(graph.inputs, graph.arguments)}
    values: dict[Operation, Sequence[Any]] = {}

    def value(x: SymbolicTensor) -> EagerTensor:
        known = static_value(x)
        return values[x.op][x.value_index] if known is None else EagerTensor(known, x._dtype)

    with entered(None):
        for operation in filter(needed.__contains__, graph.get_operations()):
            if operation in given:
                values[operation] = [compute_now(given[operation])]
            elif operation.type == "Placeholder":
                raise ValueError(
                    f"A variable's initial value depends on {operation.name!r}, which has no value yet. Call the "
                    "function on tensors before asking for a concrete function, and make variables outside loops."
                )
            else:
                values[operation] = dispatch(operation.bound, [value(x) for x in operation.inputs])
    return value(tensor)
