"""Reading the attributes of a TF_Operation."""

from __future__ import annotations

from typing import Any

from thalweg._c_api.buffers import fill, new_buffer
from thalweg._c_api.handles import ffi, handle, pack, store, store_strings
from thalweg._c_api.header import ATTR_TYPES, C_API, SCALAR_ATTRS
from thalweg._c_api.status import failure
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base import errors
from thalweg._engine.core.graph import Operation
from thalweg._engine.formats import values

_FIELDS = ("s", "i", "f", "b", "type", "shape", "tensor", "placeholder", "func")  # in the order of TF_AttrType


def _stored(operation: Operation, name: str, code: int = errors.INVALID_ARGUMENT) -> Any:
    attrs = operation.node_def.attr
    if name not in attrs:
        raise failure(code, f"The operation {operation.name!r} has no attribute {name!r}.")
    return attrs[name]


def _one(operation: Operation, name: str, field: str) -> Any:
    code = errors.INVALID_ARGUMENT if field == "s" else errors.NOT_FOUND  # as in TensorFlow
    if not (value := _stored(operation, name, code)).HasField(field):
        raise ValueError(f"The attribute {name!r} of {operation.name!r} is not one {ATTR_TYPES[_FIELDS.index(field)]}.")
    return getattr(value, field)


def _many(operation: Operation, name: str, field: str, room: int) -> list[Any]:
    value = _stored(operation, name)
    if not value.HasField("list") or any(present.name != field for present, _ in value.list.ListFields()):
        kind = ATTR_TYPES[_FIELDS.index(field)]
        raise ValueError(f"The attribute {name!r} of {operation.name!r} is not a list({kind}).")
    return list(getattr(value.list, field))[: max(room, 0)]


def _rank(shape: Any) -> int:
    return -1 if shape.unknown_rank else len(shape.dim)


def _tensor(proto: Any) -> int:
    return handle(CTensor.of(values.decode_tensor(proto), values.decode_dtype(proto.dtype)))


@C_API.function("TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper, const char* name, TF_Status* status)")
def _(operation: Operation, name: str) -> tuple[int, int, int, int]:
    value = _stored(operation, name)
    if (field := value.WhichOneof("value")) != "list":
        size = len(value.s) if field == "s" else _rank(value.shape) if field == "shape" else -1
        return False, -1, _FIELDS.index(field), size
    for present, items in value.list.ListFields():
        sizes = map(len, items) if present.name == "s" else [len(x.dim) for x in items if present.name == "shape"]
        return True, len(items), _FIELDS.index(present.name), sum(sizes) if present.name in ("s", "shape") else -1
    for attr in operation.op_def.attr:  # an empty list doesn't say what it would hold
        if attr.name == name:
            kind = attr.type.removeprefix("list(").removesuffix(")")
            return True, 0, ATTR_TYPES.index(kind), 0 if kind in ("string", "shape") else -1
    return True, 0, 0, 0


def _getter(kind: str, parameters: str) -> Any:
    name = f"TF_OperationGetAttr{kind}"
    return C_API.function(f"void {name}(TF_Operation* oper, const char* name, {parameters}, TF_Status* status)")


def _declare(kind: str, field: str, c_type: str, convert: Any = lambda value: value) -> None:
    _getter(kind, f"{c_type}* value")(lambda op, name, out: store(out, 1, [convert(_one(op, name, field))]))
    _getter(f"{kind}List", f"{c_type}* values, int max_values")(
        lambda op, name, out, room: store(out, room, list(map(convert, _many(op, name, field, room))))
    )


for _scalar in SCALAR_ATTRS:
    _declare(*_scalar)
_declare("Tensor", "tensor", "TF_Tensor*", _tensor)
_getter("ValueProto", "TF_Buffer* value")(lambda op, name, buffer: fill(buffer, _stored(op, name)))
_getter("TensorShapeProto", "TF_Buffer* value")(lambda op, name, buffer: fill(buffer, _one(op, name, "shape")))


@_getter("TensorShapeProtoList", "TF_Buffer** values, int max_values")
def _(operation: Operation, name: str, pointer: Any, room: int) -> None:
    store(pointer, room, list(map(new_buffer, _many(operation, name, "shape", room))))


@_getter("String", "void* value, size_t max_length")
def _(operation: Operation, name: str, pointer: Any, room: int) -> None:
    store(ffi.cast("uint8_t*", pointer), room, _one(operation, name, "s"))


@_getter("Shape", "int64_t* dims, int num_dims")
def _(operation: Operation, name: str, pointer: Any, room: int) -> None:
    store(pointer, room, [dim.size for dim in _one(operation, name, "shape").dim])


@_getter("StringList", "void** values, size_t* lengths, int max_values, void* storage, size_t storage_size")
def _(operation: Operation, name: str, starts: Any, lengths: Any, count: int, storage: Any, room: int) -> None:
    store_strings(_many(operation, name, "s", count), starts, lengths, storage, room)


@_getter("ShapeList", "int64_t** dims, int* num_dims, int num_shapes, int64_t* storage, int storage_size")
def _(operation: Operation, name: str, starts: Any, ranks: Any, count: int, storage: Any, room: int) -> None:
    shapes = _many(operation, name, "shape", count)
    pack([[dim.size for dim in shape.dim] for shape in shapes], starts, storage, room)
    store(ranks, count, list(map(_rank, shapes)))


def _name_at(operation: Operation, index: int) -> bytes:
    names = sorted(operation.node_def.attr)
    if not 0 <= index < len(names):
        raise failure(errors.OUT_OF_RANGE, f"{operation.name!r} has {len(names)} attributes, so none is {index}.")
    return names[index].encode()


C_API.function("int TF_OperationGetNumAttrs(TF_Operation* oper)")(lambda op: len(op.node_def.attr))
C_API.function("int TF_OperationGetAttrNameLength(TF_Operation* oper, int i)", -1)(lambda *at: len(_name_at(*at)))


@C_API.function("void TF_OperationGetAttrName(TF_Operation* oper, int i, char* output, TF_Status* status)")
def _(operation: Operation, index: int, pointer: Any) -> None:
    name = _name_at(operation, index)
    store(ffi.cast("uint8_t*", pointer), len(name), name)
