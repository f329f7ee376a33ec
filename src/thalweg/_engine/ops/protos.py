"""Ops that read and write protobuf messages of any type."""

import functools
import math
from typing import Any, Literal

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes as size_rules
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats import descriptors, files
from thalweg._engine.ops.strings import STRING, each, elementwise_op, string_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.proto_fields import Codec
from thalweg._engine.routines.routine import Stopped
from thalweg._engine.routines.text import string_array


@elementwise_op("DecodeJSONExample(json_examples: string) -> binary_examples: string")
def decode_json_example(json_examples: Value) -> Value:
    return each(lambda x: string_array(map(descriptors.example_from_json, range(len(x)), x.tolist())), json_examples)


@functools.lru_cache(64)
def _codec(source: str | bytes, type_name: str, names: tuple[str, ...], dtypes: Any, access: Any) -> tuple[Any, Codec]:
    """`access` is part of the key, so that a descriptor file that one caller may read doesn't reach another."""
    if len(names) != len(dtypes):
        raise BadOperand(f"there are {len(names)} field_names, but {len(dtypes)} dtypes")
    descriptor = descriptors.find(source.encode() if isinstance(source, str) else source, type_name)
    return descriptor, Codec([descriptors.field_info(descriptor, *pair) for pair in zip(names, dtypes)])


def _decoded_shapes(records: Any, *, field_names: tuple[str, ...], output_types: Any, **attrs: Any) -> list[Any]:
    return [records.shape.concatenate([size]) for size in (len(field_names), *[None] * len(output_types))]


@string_op("DecodeProtoV2(bytes: string) -> sizes: int32, values: *output_types", shape=_decoded_shapes)
def decode_proto(
    records: Value,
    *,
    message_type: str,
    field_names: tuple[str, ...],
    output_types: tuple[DType, ...],
    descriptor_source: str | bytes = "local://",
    message_format: Literal["binary", "text"] = "binary",
    sanitize: bool = False,
) -> Any:
    p.require_eager()
    dtypes = tuple([dtype.numpy for dtype in output_types])
    descriptor, codec = _codec(descriptor_source, message_type, field_names, dtypes, files.restrictions())
    flat, is_text = records.reshape(-1), message_format == "text"
    try:
        sizes, columns = codec.decode(
            string_array(descriptors.rewritten(descriptor, flat, is_text)) if is_text or sanitize else flat
        )
    except Stopped as fault:
        raise descriptors.damage(fault.details[0], descriptor, fault) from None
    return sizes.reshape(*records.shape, len(field_names)), [x.reshape(*records.shape, x.shape[1]) for x in columns]


@string_op(
    "EncodeProto(sizes: int32, values: *Tinput_types) -> bytes: string",
    shape=lambda sizes, values, **attrs: sizes.shape[:-1] if sizes.shape.rank else None,
    batching="leading axes",
)
def encode_proto(
    sizes: Value,
    values: list[Value],
    *,
    field_names: tuple[str, ...],
    message_type: str,
    descriptor_source: str | bytes = "local://",
) -> Value:
    if not values or not all(x.ndim for x in (sizes, *values)):
        raise BadOperand("there must be some values, and they and sizes need a last axis")
    size_rules.merge(sizes.shape[-1:], (len(field_names),), "the last size of sizes and the number of fields")
    batch = sizes.shape[:-1]
    for x in values:
        batch = size_rules.merge(batch, x.shape[:-1], "the leading sizes of sizes and values")

    def encode(counts: Array, *columns: Array) -> Array:
        dtypes, total = tuple([x.dtype for x in columns]), math.prod(counts.shape[:-1])
        _, codec = _codec(descriptor_source, message_type, field_names, dtypes, files.restrictions())
        rows, *flat = [x.reshape(total, x.shape[-1]) for x in (counts, *columns)]
        return codec.encode(rows, flat).reshape(counts.shape[:-1])

    return p.host_value(encode, [sizes, *values], STRING, batch)
