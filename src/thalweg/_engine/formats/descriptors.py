"""What the protobuf library knows of any message type: its fields, and its text and JSON forms."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message, message_factory, text_format
from google.protobuf.descriptor import FieldDescriptor as Field

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats import files, schemas

# By a field's type in C++, the dtypes that it may be read as, its own first.
_DTYPES = {
    Field.CPPTYPE_INT32: ("int32", "int64"),
    Field.CPPTYPE_INT64: ("int64",),
    Field.CPPTYPE_UINT32: ("uint32", "uint64"),
    Field.CPPTYPE_UINT64: ("uint64",),
    Field.CPPTYPE_FLOAT: ("float32", "float64"),
    Field.CPPTYPE_DOUBLE: ("float64",),
    Field.CPPTYPE_BOOL: ("bool",),
    Field.CPPTYPE_ENUM: ("int32",),
    Field.CPPTYPE_STRING: ("object",),
    Field.CPPTYPE_MESSAGE: ("object",),
}
_LOCAL, _INLINE = b"local://", b"bytes://"


@functools.lru_cache(16)
def _pool(file_set: bytes) -> Any:
    pool = descriptor_pool.DescriptorPool()

    def add(name: str) -> None:
        if file := waiting.pop(name, None):
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)

    try:
        waiting = {file.name: file for file in descriptor_pb2.FileDescriptorSet.FromString(file_set).file}
        for name in list(waiting):
            add(name)
    except (message.DecodeError, TypeError, RecursionError) as problem:
        raise BadOperand(f"descriptor_source is not a FileDescriptorSet with all that it imports: {problem}") from None
    return pool


def find(source: bytes, name: str) -> Any:
    """A message type's descriptor: among those imported, or in a FileDescriptorSet that is inline or in a file."""
    if source in (_LOCAL, b""):
        pools = [descriptor_pool.Default(), schemas.message("Example").DESCRIPTOR.file.pool]
    else:
        try:
            pools = [_pool(source.removeprefix(_INLINE) if source.startswith(_INLINE) else files.read(source))]
        except errors.NotFoundError as problem:
            raise BadOperand(f"descriptor_source must be local://, bytes:// or a file. {problem.message}") from None
    for pool in pools:
        try:
            return pool.FindMessageTypeByName(name)
        except KeyError:
            pass
    raise BadOperand(f"there is no message type {name!r}; import its module, or give a descriptor_source that has it")


def _field(descriptor: Any, name: str) -> Any:
    if name in descriptor.fields_by_name:
        return descriptor.fields_by_name[name]
    for extension in descriptor.file.pool.FindAllExtensions(descriptor):
        if extension.full_name == name:
            return extension
    raise BadOperand(f"{descriptor.full_name} has no field or extension {name!r}")


class FieldInfo(NamedTuple):
    """A field. `type` is as in a .proto file, or "enum" or "message". `default` is None if it is zero or empty."""

    name: str
    number: int
    type: str
    dtype: np.dtype[Any]
    is_repeated: bool
    is_packed: bool
    default: Array | None


def field_info(descriptor: Any, name: str, dtype: np.dtype[Any]) -> FieldInfo:
    """The field or extension with this name, which a tensor of this dtype must be able to hold."""
    field = _field(descriptor, name)
    if dtype.name not in (allowed := _DTYPES[field.cpp_type]):
        raise BadOperand(
            f"the field {field.full_name} needs the dtype {' or '.join(allowed).replace('object', 'string')}"
        )
    # Older versions of protobuf have only `label`, and newer ones only `is_repeated`.
    is_repeated = field.is_repeated if hasattr(field, "is_repeated") else field.label == Field.LABEL_REPEATED
    value = field.default_value
    default = np.array(value.encode() if isinstance(value, str) else value, allowed[0]) if value else None
    kind = descriptor_pb2.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    return FieldInfo(name, field.number, kind, np.dtype(allowed[0]), is_repeated, field.is_packed, default)


def damage(index: int, descriptor: Any, cause: object) -> errors.DataLossError:
    return errors.DataLossError(None, None, f"Record {index} is not a {descriptor.full_name}: {cause}")


def rewritten(descriptor: Any, records: Sequence[bytes], is_text: bool) -> list[bytes]:
    """Messages in text or binary, parsed whole and serialised again."""
    kind, results = message_factory.GetMessageClass(descriptor), list[bytes]()
    try:
        for record in records:
            parsed = text_format.Parse(record, kind()) if is_text else kind.FromString(record)
            results.append(parsed.SerializePartialToString())
    except (message.DecodeError, text_format.ParseError, UnicodeError, RecursionError) as problem:
        raise damage(len(results), descriptor, problem) from None
    return results


@functools.cache
def _unpacked_example() -> Any:
    """An Example that writes each number with a tag of its own, as TensorFlow does when it converts JSON."""
    pool = descriptor_pool.DescriptorPool()
    for file in (x for x in schemas.files() if x.name in ("feature.proto", "example.proto")):
        for kind in (x for x in file.message_type if x.name in ("FloatList", "Int64List")):
            kind.field[0].options.packed = False
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("tensorflow.Example"))


def example_from_json(index: int, text: bytes) -> bytes:
    """A serialised Example, from its JSON form."""
    try:
        return json_format.Parse(text, _unpacked_example()()).SerializeToString(deterministic=True)
    except (json_format.ParseError, UnicodeError) as problem:
        raise BadOperand(f"string {index} is not an Example in JSON: {problem}") from None
