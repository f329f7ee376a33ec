"""A TFLite model as plain objects, and its file. What `read` returns is consistent: every index and size is checked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats import tflite_values as values
from thalweg._engine.formats.flatbuffer import Fields
from thalweg._engine.formats.tflite_schema import BUILTINS, OPTIONS_NUMBER, OPTIONS_TABLE, SCHEMA

ABSENT = -1  # stands for an optional input that an operator isn't given
_IDENTIFIER, _VERSION = b"TFL3", 3
_LAST_SHORT_CODE = 127
_MOST_AXES, MOST_ELEMENTS = 32, 2**31 - 1
_BUILTIN_CODES = {name: code for code, name in enumerate(BUILTINS)}


class Quantization(NamedTuple):
    """A stored integer q stands for `scale * (q - zero_point)`."""

    scale: Array  # float32: one number, or one for each index along `axis`
    zero_point: Array  # int64, as many
    axis: int = 0


@dataclass(eq=False)
class Tensor:
    name: str
    type: str  # the schema's name, such as "FLOAT32"
    shape: tuple[int, ...]
    data: Array | None = None  # a constant's value, always dense
    quantization: Quantization | None = None
    shape_signature: tuple[int, ...] | None = None  # the shape, with -1 for the sizes that may change
    is_variable: bool = False  # it keeps its value from one run to the next
    sparsity: Fields | None = None  # how the file held `data`. Writing ignores it

    @property
    def dtype(self) -> np.dtype[Any]:
        return values.dtype_of(self.type)


@dataclass(eq=False)
class Operator:
    code: str  # a builtin's name, such as "CONV_2D", or else a custom op's
    inputs: Sequence[int]
    outputs: Sequence[int]
    options: Fields = field(default_factory=dict)  # by the schema's names. An enum's value is its name
    version: int = 1
    custom_options: bytes = b""
    intermediates: Sequence[int] = ()


@dataclass(eq=False)
class Subgraph:
    tensors: list[Tensor]
    inputs: Sequence[int]
    outputs: Sequence[int]
    operators: list[Operator]
    name: str = ""


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(eq=False)
class Model:
    subgraphs: list[Subgraph]
    signatures: dict[str, Signature] = field(default_factory=dict)
    metadata: dict[str, bytes] = field(default_factory=dict)
    description: str = ""


def read(content: bytes) -> Model:
    """The model in a file. Its weights are views of `content`. Raises ValueError if the file is damaged."""
    try:
        return _Reading(content).model()
    except ValueError as cause:
        raise ValueError(f"This is not a valid TFLite model: {cause}.") from None


def _numbers(vector: Array | None) -> tuple[int, ...]:
    return () if vector is None else tuple(vector.tolist())


def _item(items: Sequence[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise ValueError(f"it refers to {what} {index}, but has {len(items)}")
    return items[index]


class _Reading:
    def __init__(self, content: bytes) -> None:
        self._content, self._root = content, SCHEMA.read("Model", content, _IDENTIFIER)

    def model(self) -> Model:
        root = self._root
        if root["version"] != _VERSION:
            raise ValueError(f"its schema's version is {root['version']}, not {_VERSION}")
        if not root["subgraphs"]:
            raise ValueError("it has no subgraph")
        subgraphs = list(map(self._subgraph, root["subgraphs"]))
        signatures = {x["signature_key"] or "": _signature(x, subgraphs) for x in root["signature_defs"] or ()}
        metadata = {x["name"] or "": self._buffer(x["buffer"]).tobytes() for x in root["metadata"] or ()}
        return Model(subgraphs, signatures, metadata, root["description"] or "")

    def _bytes(self, inline: Array | None, offset: int, size: int) -> Array:
        """Large files keep their bytes after the flatbuffer."""
        if offset <= 1:
            return np.empty(0, np.uint8) if inline is None else inline
        if offset + size > len(self._content):
            raise ValueError(f"{size} bytes at offset {offset} lie outside its {len(self._content)} bytes")
        return np.frombuffer(self._content, np.uint8, size, offset)

    def _buffer(self, index: int) -> Array:
        return self._bytes(*_item(self._root["buffers"] or (), index, "buffer").values())

    def _subgraph(self, fields: Fields) -> Subgraph:
        tensors = list(map(self._tensor, fields["tensors"] or ()))
        operators = list(map(self._operator, fields["operators"] or ()))
        inputs, outputs = _numbers(fields["inputs"]), _numbers(fields["outputs"])
        used = [i for x in operators for i in (*x.inputs, *x.intermediates) if i != ABSENT]
        for index in (*inputs, *outputs, *used, *(i for x in operators for i in x.outputs)):
            _item(tensors, index, "tensor")
        return Subgraph(tensors, inputs, outputs, operators, fields["name"] or "")

    def _tensor(self, fields: Fields) -> Tensor:
        name, type, shape = fields["name"] or "", fields["type"], _numbers(fields["shape"])
        signature = _numbers(fields["shape_signature"]) or None
        if len(shape) > _MOST_AXES or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MOST_ELEMENTS:
            raise ValueError(f"the tensor {name!r} has the shape {list(shape[:_MOST_AXES])}")
        if signature and len(signature) != len(shape):
            raise ValueError(f"the tensor {name!r} has {len(shape)} axes, but its signature has {len(signature)}")
        if fields["external_buffer"]:
            raise ValueError(f"the tensor {name!r} is stored in another file, which Thalweg doesn't support")
        stored = self._buffer(fields["buffer"]) if fields["buffer"] else np.empty(0, np.uint8)
        try:
            data = values.decode(stored, type, shape, fields["sparsity"]) if stored.size else None
            quantization = _quantization(fields["quantization"], shape)
        except ValueError as cause:
            raise ValueError(f"the tensor {name!r} {cause}") from None
        return Tensor(name, type, shape, data, quantization, signature, fields["is_variable"], fields["sparsity"])

    def _operator(self, fields: Fields) -> Operator:
        entry = _item(self._root["operator_codes"] or (), fields["opcode_index"], "operator code")
        number = max(entry["builtin_code"], entry["deprecated_builtin_code"])
        code = BUILTINS[number] if 0 <= number < len(BUILTINS) else f"builtin op {number}"
        if code == "CUSTOM":
            code = entry["custom_code"] or code
        member, options = fields["options"] or (0, {})
        if member != (wanted := OPTIONS_NUMBER.get(code)):
            options = SCHEMA.defaults(OPTIONS_TABLE[wanted]) if wanted else {}
        options = {name: tuple(x.tolist()) if isinstance(x, np.ndarray) else x for name, x in options.items()}
        custom = self._bytes(fields["custom_options"], fields["custom_offset"], fields["custom_size"]).tobytes()
        inputs, outputs, intermediates = (_numbers(fields[name]) for name in ("inputs", "outputs", "intermediates"))
        return Operator(code, inputs, outputs, options, entry["version"], custom, intermediates)


def _quantization(fields: Fields | None, shape: tuple[int, ...]) -> Quantization | None:
    if fields and fields["details_type"]:
        raise ValueError("is quantised in blocks or in a custom way, which Thalweg doesn't support")
    if not fields or fields["scale"] is None or not fields["scale"].size:
        return None
    scale, zero_point, axis = fields["scale"], fields["zero_point"], fields["quantized_dimension"]
    if zero_point is None or zero_point.size not in (1, scale.size):
        raise ValueError(f"has {scale.size} scales, but not as many zero points")
    if scale.size > 1 and not (0 <= axis < len(shape) and shape[axis] == scale.size):
        if shape != (scale.size,):
            raise ValueError(f"of shape {list(shape)} has {scale.size} scales along axis {axis}")
        axis = 0  # old converters gave a bias the axis of its filter
    return Quantization(scale, np.broadcast_to(zero_point, scale.shape), axis)


def _signature(fields: Fields, subgraphs: Sequence[Subgraph]) -> Signature:
    subgraph = _item(subgraphs, fields["subgraph_index"], "subgraph")
    inputs, outputs = ({x["name"] or "": x["tensor_index"] for x in fields[end] or ()} for end in ("inputs", "outputs"))
    for index in (*inputs.values(), *outputs.values()):
        _item(subgraph.tensors, index, "tensor")
    return Signature(fields["subgraph_index"], inputs, outputs)


def write(model: Model) -> bytes:
    """The model's file. Equal constants are stored once."""
    buffers: dict[bytes, int] = {b"": 0}
    codes: dict[tuple[str, int], int] = {}

    def buffer(content: bytes) -> int:
        return buffers.setdefault(content, len(buffers))

    def tensor(x: Tensor) -> Fields:
        q = x.quantization
        return {
            "name": x.name,
            "type": x.type,
            "shape": x.shape,
            "has_rank": True,
            "shape_signature": x.shape_signature,
            "is_variable": x.is_variable,
            "buffer": 0 if x.data is None else buffer(values.encode(x.data, x.type)),
            "quantization": q and {"scale": q.scale, "zero_point": q.zero_point, "quantized_dimension": q.axis},
        }

    def operator(x: Operator) -> Fields:
        return {
            "opcode_index": codes.setdefault((x.code, x.version), len(codes)),
            "inputs": x.inputs,
            "outputs": x.outputs,
            "intermediates": x.intermediates or None,
            "options": (OPTIONS_NUMBER[x.code], x.options) if x.options or x.code in OPTIONS_NUMBER else None,
            "custom_options": x.custom_options or None,
        }

    def named(indices: dict[str, int]) -> list[Fields]:
        return [{"name": name, "tensor_index": index} for name, index in indices.items()]

    root: Fields = {"version": _VERSION, "description": model.description}
    root["subgraphs"] = [
        vars(x) | {"tensors": list(map(tensor, x.tensors)), "operators": list(map(operator, x.operators))}
        for x in model.subgraphs
    ]
    root["signature_defs"] = [
        {"signature_key": key, "subgraph_index": x.subgraph, "inputs": named(x.inputs), "outputs": named(x.outputs)}
        for key, x in model.signatures.items()
    ]
    root["metadata"] = [{"name": name, "buffer": buffer(content)} for name, content in model.metadata.items()]
    root["buffers"] = [{"data": content or None} for content in buffers]
    root["operator_codes"] = [_operator_code(*key) for key in codes]
    return SCHEMA.write("Model", root, _IDENTIFIER)


def _operator_code(name: str, version: int) -> Fields:
    number = _BUILTIN_CODES.get(name, _BUILTIN_CODES["CUSTOM"])
    return {
        "builtin_code": number,
        "deprecated_builtin_code": min(number, _LAST_SHORT_CODE),
        "custom_code": None if name in _BUILTIN_CODES else name,
        "version": version,
    }
