"""TF_OperationDescription: a NodeDef that is filled in and then added to a graph.

Most setters have no status, so they store what they are given, and TF_FinishOperation checks it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from thalweg._c_api.buffers import parse
from thalweg._c_api.graphs import CGraph, tensor_at
from thalweg._c_api.handles import held, read_bytes, read_items, release
from thalweg._c_api.header import C_API, SCALAR_ATTRS
from thalweg._c_api.status import Draft
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base import errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import registry
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.signature import Signature
from thalweg._engine.formats import schemas, values
from thalweg._engine.functional.importer import Builder
from thalweg._engine.functional.library import Body, Library
from thalweg._engine.functional.translations import HOLDERS, composition

_NAME = re.compile(r"[A-Za-z0-9.][\w.\-/>]*", re.ASCII)


class Description(Draft):
    """An op that hasn't been added yet. Each of `arguments` says whether it is a list, and holds TF_Outputs' fields."""

    def __init__(self, graph: CGraph, op_type: str, name: str) -> None:
        self.graph, self.proto = graph, schemas.message("NodeDef")(name=name, op=op_type)
        self.arguments: list[tuple[bool, list[tuple[int, int]]]] = []
        self.after: list[int] = []

    def set(self, name: str, **fields: Any) -> None:
        self.proto.attr[name].CopyFrom(schemas.message("AttrValue")(**fields))

    def set_list(self, name: str, field: str, items: Iterable[Any] | None) -> None:
        self.set(name, list={field: list(items or ())})

    def _note_lists(self, inputs: list[Any]) -> None:
        """Checks the arguments against the op's, and sets the attributes that give the lengths of lists."""
        if (op := registry.find(self.proto.op)) is None:
            raise ValueError(f"Thalweg doesn't have the op {self.proto.op}, and the graph has no such function.")
        refuse_integer_types(op.signature, [name for name, x in self.proto.attr.items() if x.HasField("i")])
        declared, start = op.signature.inputs, 0
        if len(declared) != len(self.arguments):
            raise ValueError(f"{self.proto.op} takes {len(declared)} inputs, but is given {len(self.arguments)}.")
        for argument, (is_list, items) in zip(declared, self.arguments):
            if argument.is_list != is_list:
                setter = "TF_AddInputList" if argument.is_list else "TF_AddInput"
                raise ValueError(f"The input {argument.name!r} of {self.proto.op} must be given with {setter}.")
            if argument.mixed and argument.type not in self.proto.attr:
                types = [x.dtype.as_datatype_enum for x in inputs[start : start + len(items)]]
                self.set_list(argument.type, "type", types)
            elif argument.length and argument.length not in self.proto.attr:
                self.set(argument.length, i=len(items))
            start += len(items)

    def finish(self) -> Operation:
        release(self)
        self.check()
        graph, proto = self.graph, self.proto
        try:
            inputs = [tensor_at(*item) for _, items in self.arguments for item in items]
        except errors.OpError as error:  # here, TensorFlow's code for a bad index is not OUT_OF_RANGE
            raise ValueError(error.message) from None
        after = [held[operation] for operation in self.after]
        proto.input[:] = [f"{index}:0" for index in range(len(inputs))]
        with graph.editing():
            graph.own(inputs + after)
            if not _NAME.fullmatch(proto.name) or graph.has_name(proto.name):
                raise ValueError(f"{proto.name!r} is taken, or can't be an op's name: use letters, digits and . _ - /")
            functions = schemas.message("FunctionDefLibrary")()
            if proto.op in graph.functions or any(x.HasField("func") or x.list.func for x in proto.attr.values()):
                graph.complete(functions)
            library = Library(functions, "the graph")
            node = library.decode_node(proto, f"node {proto.name!r}")
            if node.problem:
                raise NotImplementedError(node.problem)
            for name in node.functions:
                library.used_by(name)
            if node.callee is None and not _is_rewritten(node):
                self._note_lists(inputs)
                node = library.decode_node(proto, node.origin)
            builder, start = Builder(library, Body([], [node], [], node.origin), whole_graph=True), graph.version
            builder.tensors.update(zip(proto.input, inputs))
            with graph.control_dependencies(after):
                builder.build(node, f"{proto.name}/")
            made = graph.last_operation
            if "_class" in proto.attr:
                made.private_attrs["_class"] = proto.attr["_class"]
            graph.note_expansion(start)
        return made


def refuse_integer_types(signature: Signature, integers: Iterable[str]) -> None:
    """Refuses these attributes if they should be types. Python's API would read an integer as one."""
    if wrong := [name for name in integers if signature.parameters.get(name) is DType]:
        raise ValueError(f"The attributes {wrong} of {signature.name} must be set as types, not as integers.")


def _is_rewritten(node: Any) -> bool:
    """Whether the importer has its own way to build a node, which has no signature here."""
    return registry.find(node.op) is None and (node.op in HOLDERS or composition(node) is not None)


for _form in ("", "Locked"):
    C_API.function(
        f"TF_OperationDescription* TF_NewOperation{_form}(TF_Graph* graph, const char* op_type, const char* name)"
    )(Description)
    C_API.function(f"TF_Operation* TF_FinishOperation{_form}(TF_OperationDescription* desc, TF_Status* status)")(
        Description.finish
    )


@C_API.function("void TF_SetDevice(TF_OperationDescription* desc, const char* device)")
def _(description: Description, device: str) -> None:
    description.proto.device = device


@C_API.function("void TF_AddInput(TF_OperationDescription* desc, TF_Output input!)")
def _(description: Description, x: Any) -> None:
    description.arguments.append((False, [(x.oper, x.index)]))


@C_API.function("void TF_AddInputList(TF_OperationDescription* desc, const TF_Output* inputs[count]!, int count)")
def _(description: Description, inputs: list[Any]) -> None:
    description.arguments.append((True, [(x.oper, x.index) for x in inputs]))


@C_API.function("void TF_AddControlInput(TF_OperationDescription* desc, TF_Operation* input!)")
def _(description: Description, operation: int) -> None:
    description.after.append(operation)


@C_API.function("void TF_ColocateWith(TF_OperationDescription* desc, TF_Operation* oper)")
def _(description: Description, other: Operation) -> None:
    groups = {*description.proto.attr["_class"].list.s, f"loc:@{other.name}".encode()}
    description.set_list("_class", "s", sorted(groups))


def _setter(kind: str, parameters: str) -> Any:
    return C_API.function(f"void TF_SetAttr{kind}(TF_OperationDescription* desc, const char* name, {parameters})")


def _declare_scalar(kind: str, field: str, c_type: str) -> None:
    cast = bool if field == "b" else lambda value: value
    _setter(kind, f"{c_type} value!")(lambda d, name, value: d.set(name, **{field: cast(value)}))
    _setter(f"{kind}List", f"const {c_type}* values[count]!, int count")(
        lambda d, name, items: d.set_list(name, field, map(cast, items))
    )


for _scalar in SCALAR_ATTRS:
    _declare_scalar(*_scalar)


def _shape(dims: list[int] | None) -> dict[str, Any]:
    return {"unknown_rank": True} if dims is None else {"dim": [{"size": size} for size in dims]}


def _tensor(tensor: CTensor) -> Any:
    return values.encode_tensor(tensor.array(), dtype=tensor.dtype)


_BYTES, _STATUS = "const void* value[length], size_t length", ", TF_Status* status"
_BLOCKS = "const void* const* values[count], const size_t* lengths[count], int count"

_setter("String", _BYTES)(lambda d, name, value: d.set(name, s=value))
_setter("StringList", _BLOCKS)(lambda d, name, *blocks: d.set_list(name, "s", map(read_bytes, *blocks)))
_setter("Placeholder", "const char* placeholder")(lambda d, name, value: d.set(name, placeholder=value))
_setter("FuncName", "const char* value[length], size_t length")(lambda d, name, x: d.set(name, func={"name": x}))
_setter("Shape", "const int64_t* dims[rank], int rank")(lambda d, name, dims: d.set(name, shape=_shape(dims)))
_setter("Tensor", "TF_Tensor* value" + _STATUS)(lambda d, name, value: d.set(name, tensor=_tensor(value)))


@_setter("ShapeList", "const int64_t* const* dims[count], const int* ranks[count], int count")
def _(description: Description, name: str, pointers: list[Any], ranks: list[int]) -> None:
    description.set_list(name, "shape", map(_shape, map(read_items, pointers, ranks)))


@_setter("TensorShapeProto", _BYTES + _STATUS)
def _(description: Description, name: str, data: bytes) -> None:
    description.set(name, shape=parse("TensorShapeProto", data))


@_setter("TensorShapeProtoList", _BLOCKS + _STATUS)
def _(description: Description, name: str, pointers: list[Any], lengths: list[int]) -> None:
    description.set_list(
        name, "shape", [parse("TensorShapeProto", data) for data in map(read_bytes, pointers, lengths)]
    )


@_setter("TensorList", "TF_Tensor* const* values[count], int count" + _STATUS)
def _(description: Description, name: str, tensors: list[CTensor]) -> None:
    description.set_list(name, "tensor", map(_tensor, tensors))


@_setter("ValueProto", _BYTES + _STATUS)
def _(description: Description, name: str, data: bytes) -> None:
    value = parse("AttrValue", data)
    description.proto.attr[name].CopyFrom(value)
