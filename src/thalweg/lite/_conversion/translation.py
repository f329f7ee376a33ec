"""A concrete function as a float body, with the names of its signature."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from thalweg._engine.base import nest
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.tracing.arguments import tensor_specs
from thalweg._engine.tracing.concrete import ConcreteFunction
from thalweg.lite._conversion import arithmetic, control, layers, movement, state  # noqa: F401  # these hold the rules
from thalweg.lite._conversion.builder import Assigned, Builder, like
from thalweg.lite._conversion.fusion import fuse
from thalweg.lite._conversion.steps import Body, Step


class ConverterError(Exception):
    """A model can't be converted."""


class Entry(NamedTuple):
    """What a signature runs, and its names for the body's inputs and outputs."""

    body: Body
    inputs: list[str]
    outputs: list[str]


def _keys(structure: Any) -> list[Any]:
    """The keys of a flat dictionary of tensors, in the graph's order. Other structures have none."""
    if isinstance(structure, Mapping) and all(isinstance(x, Tensor | TensorSpec) for x in structure.values()):
        return [str(key) for key in nest.flatten({key: key for key in structure})]
    return []


def _entry(key: str, function: ConcreteFunction, assigned: Assigned) -> Entry:
    graph = function.graph
    args, kwargs = function.structured_input_signature
    inputs = (not args and _keys(kwargs)) or [spec.name for spec in tensor_specs((args, kwargs))]
    if len(set(inputs) - {None}) != len(graph.inputs):
        inputs = [x.op.name for x in graph.inputs]
    if unranked := [name for name, x in zip(inputs, graph.inputs) if x.shape.rank is None]:
        raise ValueError(f"TFLite needs each input's rank, but {key} doesn't give that of {', '.join(unranked)}.")
    outputs = _keys(function.structured_outputs) or [f"output_{index}" for index in range(len(graph.outputs))]

    b = Builder(key, [like(x) for x in graph.inputs], assigned)
    body = b.finish(b.walk(graph, b.body.inputs))
    for inner in body.family():
        fuse(inner)
    for name, x in zip(inputs + outputs, body.inputs + body.outputs):
        x.name = f"{key}_{name}:0"
    return Entry(body, inputs, outputs)


def translate(functions: Mapping[str, ConcreteFunction]) -> dict[str, Entry]:
    """Translates and fuses each signature. Steps that LiteRT can't run are kept, with their problems."""
    assigned: Assigned = {}
    while True:
        count = len(assigned)
        entries = {key: _entry(key, function, assigned) for key, function in functions.items()}
        if len(assigned) == count:  # or else some reads of the variables that turned up have been folded
            break
    if assigned:
        state.initialise([entry.body for entry in entries.values()], assigned)
    return entries


def refuse(problems: Iterable[tuple[Step, str]], advice: str) -> None:
    """Raises one error for all these steps, if there are any."""
    origins: defaultdict[str, list[str]] = defaultdict(list)
    for step, problem in problems:
        origins[f"{step.source or step.op} {problem}"].append(step.origin)
    if origins:
        lines = [f"  {text} ({len(found)} found, the first at {found[0]})" for text, found in sorted(origins.items())]
        raise ConverterError("\n".join(["These ops can't be converted to TFLite:", *lines, advice]))
