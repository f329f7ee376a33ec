"""Numbers the values and bodies, as the file format wants."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.formats import tflite
from thalweg._engine.formats.tflite_values import type_of
from thalweg.lite._conversion.steps import HANDLE, Body, Value

_OLDEST_VERSION = {"BROADCAST_TO": 2}  # that LiteRT accepts, where it isn't 1


def _tensor(x: Value, index: int) -> tflite.Tensor:
    sizes = x.shape.as_list() if x.shape.rank else []
    kind = "RESOURCE" if x.dtype == HANDLE else type_of(x.dtype)
    tensor = tflite.Tensor(x.name or str(index), kind, tuple(1 if n is None else n for n in sizes), x.data)
    if None in sizes:
        tensor.shape_signature = tuple(-1 if n is None else n for n in sizes)
    if x.grid:
        scale = np.array(x.grid.scale, np.float32)
        tensor.quantization = tflite.Quantization(scale, np.full(scale.shape, x.grid.zero, np.int64), x.grid.axis)
    return tensor


def numbered(body: Body) -> dict[Value, int]:
    """The index of each value in the body's subgraph."""
    used = (x for step in body.steps for x in (*step.inputs, *step.outputs))
    return {x: index for index, x in enumerate(dict.fromkeys([*body.inputs, *used, *body.outputs]))}


def to_model(entries: Sequence[Body]) -> tflite.Model:
    """A model whose first subgraphs are these bodies."""
    bodies = list(dict.fromkeys([*entries, *(inner for body in entries for inner in body.family())]))

    def option(value: Any) -> Any:
        if isinstance(value, np.dtype):
            return type_of(value)
        return bodies.index(value) if isinstance(value, Body) else value

    def subgraph(body: Body) -> tflite.Subgraph:
        index = numbered(body)
        operators = [
            tflite.Operator(
                step.op,
                [index[x] for x in step.inputs],
                [index[x] for x in step.outputs],
                {name: option(value) for name, value in step.options.items()},
                _OLDEST_VERSION.get(step.op, 1),
            )
            for step in body.steps
        ]
        inputs, outputs = ([index[x] for x in side] for side in (body.inputs, body.outputs))
        return tflite.Subgraph([_tensor(*item) for item in index.items()], inputs, outputs, operators, body.name)

    return tflite.Model(list(map(subgraph, bodies)), description="Converted by Thalweg")
