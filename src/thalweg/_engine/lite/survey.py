"""Lowers a subgraph for compiling ahead of time, and notes each operator that can't be lowered."""

from __future__ import annotations

from collections.abc import Mapping

from thalweg._engine.base.sizes import NotStatic
from thalweg._engine.formats.tflite import Model, Signature
from thalweg._engine.lite.machine import Machine, ModelError
from thalweg._engine.primitives.survey import Survey


def survey_subgraph(model: Model, signature: Signature, shapes: Mapping[str, tuple[int, ...]]) -> Survey:
    """A signature's primitives for inputs of these shapes, as far as it has any."""
    function, survey = Machine(model).functions[signature.subgraph], Survey()
    if not set(function.subgraph.inputs) <= set(signature.inputs.values()):
        raise ModelError("The signature leaves out an input of its subgraph.")
    with survey.graph.building():
        values = {}
        for name, shape in shapes.items():
            index = signature.inputs[name]
            values[index] = survey.input(name, function.tensors[index].dtype, shape)
        for position, operator in enumerate(function.subgraph.operators):
            try:
                function.evaluate([position], values)
            except NotStatic:
                survey.stalled(f"{operator.code} at operator {position}")
            except ModelError as fault:
                survey.failed(f"{operator.code} at operator {position}", fault)
            else:
                continue
            survey.keep(map(values.get, operator.inputs))
            for index in operator.outputs:
                tensor = function.tensors[index]
                sizes = [None if size < 0 else size for size in tensor.shape_signature or tensor.shape]
                values[index] = survey.stand_in(tensor.dtype, sizes)
        survey.outputs = {name: function.value(index, values) for name, index in sorted(signature.outputs.items())}
    return survey
