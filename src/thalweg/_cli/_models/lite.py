"""TFLite files."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from thalweg._cli._models.model import (
    DEFAULT_KEY,
    MISSING,
    Box,
    Function,
    Model,
    Obstacle,
    Port,
    Shapes,
    Signature,
    Stored,
    shape_text,
)
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.formats import tflite
from thalweg._engine.formats.tflite_values import encode
from thalweg._engine.lite import rules
from thalweg._engine.lite.machine import Machine, ModelError
from thalweg._engine.lite.survey import survey_subgraph
from thalweg._engine.primitives.survey import Survey
from thalweg.lite._interpreter import SignatureRunner
from thalweg.lite._tensors import Tensors


def _implied_signature(main: tflite.Subgraph) -> tflite.Signature:
    sides = [{main.tensors[i].name: i for i in indices} for indices in (main.inputs, main.outputs)]
    if [len(side) for side in sides] != [len(main.inputs), len(main.outputs)]:  # names needn't differ
        sides = [{f"{n:03}": i for n, i in enumerate(indices)} for indices in (main.inputs, main.outputs)]
    return tflite.Signature(0, *sides)


def _sizes(tensor: tflite.Tensor) -> list[int | None]:
    return [None if n < 0 else n for n in tensor.shape_signature or tensor.shape]


def _port(tensor: tflite.Tensor, is_batch_fixed: bool) -> Port:
    sizes, steps = _sizes(tensor), tensor.quantization if rules.is_quantised(tensor) else None
    if is_batch_fixed:
        sizes[:1] = tensor.shape[:1]
    quantization = (steps.scale.item(), steps.zero_point.item()) if steps and steps.scale.size == 1 else None
    return Port(as_dtype(tensor.dtype), TensorShape(sizes), usual=tensor.shape, quantization=quantization)


def _is_known(code: str) -> bool:
    return code in rules.PLAIN or code in rules.QUANTISED


class LiteModel(Model):
    format = "TFLite"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            self._model = model = tflite.read(path.read_bytes())
        except ValueError as problem:
            raise ValueError(f"{path}: {problem}") from None
        self._signatures = model.signatures or {DEFAULT_KEY: _implied_signature(model.subgraphs[0])}
        self._tensors = [tensor for subgraph in model.subgraphs for tensor in subgraph.tensors]
        self.keeps_state = any(x.is_variable for x in self._tensors) or "ASSIGN_VARIABLE" in self.ops()

    def details(self) -> dict[str, Any]:
        return {"description": self._model.description, "metadata": list(self._model.metadata)}

    def signatures(self) -> dict[str, Signature]:
        found = {}
        for key, (index, *sides) in sorted(self._signatures.items()):
            tensors = self._model.subgraphs[index].tensors
            is_batch_fixed = any(x.is_variable for x in tensors)  # a layer's state has room for just so many rows
            ports = ({name: _port(tensors[i], is_batch_fixed) for name, i in sorted(side.items())} for side in sides)
            found[key] = Signature(key, *ports)
        return found

    def variables(self) -> list[Stored]:
        return [_stored(x) for x in self._tensors if x.is_variable]

    def constants(self) -> list[Stored]:
        return [_stored(x) for x in self._tensors if x.data is not None and not x.is_variable]

    def ops(self) -> Counter[str]:
        return Counter(x.code for subgraph in self._model.subgraphs for x in subgraph.operators)

    def obstacles(self) -> list[Obstacle]:
        # One missing op stops the whole model from loading.
        missing = [Obstacle(code, MISSING, self._signatures) for code in self.ops().elements() if not _is_known(code)]
        if missing:
            return missing
        machine, found = Machine(self._model), []
        for key, signature in self._signatures.items():
            try:
                Tensors(machine.functions[signature.subgraph], keep_all=False, alone=False).allocate()
            except ModelError as fault:  # such as an option that a rule lacks
                found.append(Obstacle(str(fault).partition(" ")[0], str(fault).removesuffix("."), [key]))
        return found

    def boxes(self, signature: Signature) -> list[Box]:
        index, inputs, outputs = self._signatures[signature.key]
        subgraph = self._model.subgraphs[index]
        boxes = [Box("input", [name, str(signature.inputs[name])], []) for name in inputs]
        makers = {tensor: box for box, tensor in enumerate(inputs.values())}

        def sources(tensors: Collection[int]) -> list[tuple[int, str]]:
            return [(makers[i], shape_text(_sizes(subgraph.tensors[i]))) for i in tensors if i in makers]

        for operator in subgraph.operators:
            if (arrows := sources(operator.inputs)) or not _is_known(operator.code) or not inputs:
                activation = operator.options.get("fused_activation_function", "NONE")
                lines = [operator.code] + [str(activation)] * (activation != "NONE")
                makers |= dict.fromkeys(operator.outputs, len(boxes))
                boxes.append(Box("op" if _is_known(operator.code) else "unsupported", lines, arrows))
        return boxes + [
            Box("output", [name, str(signature.outputs[name])], sources([i])) for name, i in outputs.items()
        ]

    def function(self, signature: Signature, given: Collection[str], forgets: bool = False) -> Function:
        if forgets and "ASSIGN_VARIABLE" in self.ops():
            raise ValueError("--reset-state can't reset this model's resource variables.")
        stored, machine = self._signatures[signature.key], Machine(self._model)
        runner = SignatureRunner(Tensors(machine.functions[stored.subgraph], keep_all=False, alone=False), stored)

        def run(inputs: Mapping[str, Array]) -> dict[str, Array]:
            if forgets:
                machine.reset_variable_tensors(self._tensors)
            return runner(**inputs)

        return run

    def survey(self, signature: Signature, shapes: Shapes) -> Survey:
        return survey_subgraph(self._model, self._signatures[signature.key], shapes)


def _stored(tensor: tflite.Tensor) -> Stored:
    if tensor.data is None:
        count = math.prod(tensor.shape) * tensor.dtype.itemsize
    else:
        count = len(encode(tensor.data, tensor.type))
    return Stored(tensor.name, tensor.type.lower(), tensor.shape, count)
