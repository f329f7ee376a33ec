"""A traced function as StableHLO text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.compiler import stablehlo
from thalweg._engine.core.graph import FuncGraph, out_of_scope
from thalweg._engine.core.survey import survey_function
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.primitives import effects
from thalweg._engine.primitives.graph import Graph, Node


def _with_variables_passed(graph: Graph, storages: Sequence[effects.Storage]) -> Graph:
    """Makes each of these variables an input, and each that is assigned an output too."""
    values = {storage: graph.input(storage.array.dtype, storage.array.shape) for storage in storages}
    initial, moved, kept = dict(values), dict[Node, Node](), []
    for node in graph.nodes:
        node.operands = tuple(moved.get(x, x) for x in node.operands)
        storage = node.params.get("storage")
        if storage not in values:
            kept.append(node)
        elif node.primitive is effects.READ:
            moved[node] = values[storage]
        else:
            values[storage] = node.operands[0]
    graph.nodes = kept
    graph.outputs = [moved.get(x, x) for x in graph.outputs] + [x for at, x in values.items() if x is not initial[at]]
    return graph


def stablehlo_text(body: FuncGraph, shapes: Sequence[Any], locations: bool = False) -> str:
    """The module for inputs of these TensorShapes. Its `main` takes the inputs and then `body.variables`."""
    vague = [f"{x.op.name} has shape {shape}" for x, shape in zip(body.inputs, shapes) if not shape.is_fully_defined()]
    if vague:
        raise ValueError(f"StableHLO needs the sizes of all the arguments of {body.name}, but {', '.join(vague)}.")
    for tensor, _ in body.captures:
        if not isinstance(tensor, EagerTensor):
            raise out_of_scope(tensor)
    fixed = {str(number): tuple(shape.as_list()) for number, shape in enumerate(shapes)}
    survey = survey_function(body, fixed, list(map(str, range(len(body.outputs)))))
    graph, problems = survey.graph, list(map(" ".join, survey.obstacles))
    graph.outputs += survey.outputs.values()
    graph = stablehlo.prepared(_with_variables_passed(graph, [variable._storage for variable in body.variables]))
    problems += [node.origin for node in stablehlo.obstacles(graph) if node.origin]
    tensors = (*body.inputs, *body.outputs, *body.variables)
    problems += [f"{x.name}, of dtype {x.dtype.name}" for x in tensors if not stablehlo.is_expressible(x.dtype.numpy)]
    if problems or any(stablehlo.obstacles(graph)):
        raise ValueError(
            f"{body.name} can't be written as StableHLO, which has no strings, random state, calls into Python or "
            "shapes that depend on values, and lacks some special functions. These are in the way:\n  "
            + "\n  ".join(dict.fromkeys(problems))
        )
    return stablehlo.module_text(graph, body.name, locations)


def generator(body: FuncGraph, shapes: Sequence[Any]) -> Callable[..., str]:
    """What `experimental_get_compiler_ir` returns."""

    def compiler_ir(stage: str = "hlo", device_name: str | None = None, platform_name: str | None = None) -> str:
        """The function's text at a stage, which must be "stablehlo". That is the same for all devices and platforms."""
        if stage != "stablehlo":
            raise ValueError(f"Thalweg can't give a function's text at stage {stage!r}. Ask for stage='stablehlo'.")
        return stablehlo_text(body, shapes)

    return compiler_ir
