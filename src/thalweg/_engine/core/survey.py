"""Lowers a function's graph for use outside Python, and notes each op that can't be lowered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.errors import OpError
from thalweg._engine.core import lowering
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.lowering import Place, Stalled, place
from thalweg._engine.core.passes import optimised
from thalweg._engine.core.tensor import static_value
from thalweg._engine.primitives.graph import Node
from thalweg._engine.primitives.survey import Survey


def _lowers(survey: Survey, operation: Operation, nodes: dict[Place, Node]) -> bool:
    try:
        lowering.lower_operations([operation], nodes)
    except Stalled as stall:
        while isinstance(stall.__cause__, Stalled):  # an op inside a loop, branch or call
            stall = stall.__cause__
        survey.stalled(f"{stall.operation.type} at {stall.operation.origin}")
    except (OpError, ValueError) as fault:
        survey.failed(f"{operation.type} at {operation.origin}", fault)
    else:
        return True
    return False


def _skip(survey: Survey, operation: Operation, nodes: dict[Place, Node]) -> None:
    """Looks inside an op that wasn't lowered, and adds stand-ins for those of its results that can have one."""
    operands = [nodes.get(place(x)) for x in operation.inputs]
    survey.keep(operands)
    for value in operation.attrs.values():
        for body in value if type(value) is tuple else (value,):
            if isinstance(body, FuncGraph) and (unused := len(operands) - len(body.inputs)) >= 0:
                survey.keep(_inline(survey, body, operands[unused:]))
    for x in operation.outputs:
        if x.shape.rank is not None and x.dtype not in (dtypes.resource, dtypes.variant):
            nodes[place(x)] = survey.stand_in(x.dtype.numpy, x.shape.as_list())


def _inline(survey: Survey, body: FuncGraph, arguments: Sequence[Node | None]) -> list[Node | None]:
    """The body's outputs, with None for those about which too little is known."""
    nodes = {place(x): node for x, node in zip(body.inputs, arguments) if node is not None}
    nodes |= {place(stand_in): p.constant(static_value(tensor)) for tensor, stand_in in body.captures}
    for operation in lowering.needed_operations(body):
        if not (all(place(x) in nodes for x in operation.inputs) and _lowers(survey, operation, nodes)):
            _skip(survey, operation, nodes)
    return [nodes.get(place(x)) for x in body.outputs]


def survey_function(body: FuncGraph, shapes: Mapping[str, tuple[int, ...]], output_names: Sequence[str]) -> Survey:
    """The body's primitives for inputs of these names and shapes, as far as it has any."""
    survey = Survey()
    with survey.graph.building():
        inputs = [survey.input(name, x.dtype.numpy, shape) for x, (name, shape) in zip(body.inputs, shapes.items())]
        results = _inline(survey, optimised(body), inputs)
    survey.outputs = {name: node for name, node in zip(output_names, results) if node is not None}
    return survey
