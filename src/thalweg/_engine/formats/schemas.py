"""Message classes for TensorFlow's file formats.

They live in a private descriptor pool, so real TensorFlow can register the same names in the same process.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory, wrappers_pb2


def files() -> list[descriptor_pb2.FileDescriptorProto]:
    """The schemas, as `scripts/compile_protos.py` compiled them."""
    compiled = (Path(__file__).parent / "protos" / "schemas.binpb").read_bytes()
    return list(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)


def _load_pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    for well_known in (any_pb2, wrappers_pb2):
        pool.AddSerializedFile(well_known.DESCRIPTOR.serialized_pb)
    for file in files():
        pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _load_pool()


def file(name: str) -> Any:
    """The descriptor of a schema such as "graph.proto"."""
    return _POOL.FindFileByName(name)


@cache
def message(name: str) -> Any:
    """The class of a message such as "SavedModel" or "AttrValue.ListValue". Raises KeyError if there is none."""
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"tensorflow.{name}"))


def enum_name(enum: str, number: int) -> str:
    """The name of a value of an enum such as "DataType", or its number as text if it has no name."""
    value = _POOL.FindEnumTypeByName(f"tensorflow.{enum}").values_by_number.get(number)
    return str(number) if value is None else value.name
