"""Users' graph-optimisation passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core.context import entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.passes import PASSES
from thalweg._engine.core.raw_op import dispatch
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.exporter import Exporter, node_names
from thalweg._engine.functional.graph_import import import_nodes


def register_graph_pass(name: str, function: Callable[..., Any], *, on_graph_def: bool = False) -> None:
    """Has a function rewrite the graph of each tf.function or Session.run, once, before it first runs.

    Passes run in the order of their registration. They don't reach functions that have already run.

    Args:
        name: names it in errors, and for `unregister_graph_pass`.
        function: takes a graph, which it must not change, and returns one with inputs and outputs of the same dtypes:
            that graph, or a new one from `rewrite_graph` or from a concrete function.
        on_graph_def: if true, it is called as `function(graph_def, outputs)` instead, and returns a GraphDef in which
            the tensors named by `outputs` still exist. The bodies of branches and loops are in its library.
    """
    if not callable(function):
        raise TypeError(f"A graph pass must be callable, not {function!r}.")
    if name in PASSES:
        raise ValueError(f"A graph pass named {name!r} is already registered.")
    PASSES[name] = partial(_through_graph_def, name, function) if on_graph_def else function


def unregister_graph_pass(name: str) -> None:
    """Removes a pass. The functions that it has rewritten stay so."""
    if PASSES.pop(name, None) is None:
        raise KeyError(f"No graph pass is registered as {name!r}.")


def _with_inputs_of(graph: FuncGraph) -> FuncGraph:
    with entered(None):
        new = FuncGraph(graph.name)
    new.inputs = [new.placeholder(x.dtype, x.shape, x.op.name) for x in graph.inputs]
    return new


def rewrite_graph(graph: FuncGraph, rule: Callable[[Operation, list[Tensor]], Any]) -> FuncGraph:
    """A copy of a function's graph, for use in a pass. The bodies of branches and loops are not visited.

    `rule(op, inputs)` gets each op in turn, with the copies of its inputs. It returns None to keep the op, or else
    the tensors that replace its outputs, which it computes with ordinary ops.
    """
    new = _with_inputs_of(graph)

    def apply(operation: Operation, inputs: list[Tensor]) -> Sequence[Tensor]:
        if (found := rule(operation, inputs)) is None:
            return dispatch(operation.bound, inputs, operation.name, operation.origin)
        outputs = list(map(convert_to_tensor, nest.flatten(found)))
        if [x.dtype for x in outputs] != [x.dtype for x in operation.outputs]:
            raise ValueError(f"{outputs} can't replace the outputs of {operation!r}, which are {operation.outputs}.")
        return outputs

    with new.as_default():
        new.outputs = list(map(new.capture, graph.evaluate(new.inputs, new.capture, apply)))
    return new


def _through_graph_def(name: str, function: Callable[..., Any], graph: FuncGraph) -> FuncGraph:
    names, new = node_names(graph), _with_inputs_of(graph)
    outputs = [f"{names[x.op]}:{x.value_index}" for x in graph.outputs]
    graph_def = function(Exporter().graph_def(graph), list(outputs))
    if not hasattr(graph_def, "node"):
        raise TypeError(f"The graph pass {name!r} must return a GraphDef, but returned {graph_def!r}.")
    placeholders = {node.name for node in graph_def.node if node.op == "Placeholder"}
    given = [*zip(new.inputs, graph.inputs), *graph.captures]
    mapped = {f"{names[x.op]}:0": new.capture(value) for value, x in given if names[x.op] in placeholders}
    elements = import_nodes(new, graph_def, "", mapped)
    if lost := [output for output in outputs if output not in elements]:
        raise ValueError(f"The graph pass {name!r} removed {lost}, which are outputs of {graph.name}.")
    new.outputs = [elements[output] for output in outputs]
    return new
