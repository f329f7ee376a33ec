"""The components of elements as TensorProto messages, with sparse, ragged and optional ones in TensorFlow's forms."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import Unsupported
from thalweg._engine.formats import encoding, schemas, values
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.lists.optionals import Maybe
from thalweg._engine.ops.ragged_variants import Boxed
from thalweg._engine.ops.serialisation import numeric_header
from thalweg._engine.pipelines.block import Column, loose

_DENSE, _RAGGED, _OPTIONAL = "tensorflow::Tensor", "RaggedTensorVariant", "tensorflow::data::Optional"
_Tensor, _Variant = schemas.message("TensorProto"), schemas.message("VariantTensorDataProto")
_DEEPEST = 16  # variants within variants
_MOST_FILLED = 1 << 20  # bytes. The writers of these files list every value


def dtype_of(array: Array) -> DType:
    """An array's dtype, telling variants from strings."""
    is_variant = array.dtype.hasobject and array.size and type(array.flat[0]) is not bytes
    return dtypes.variant if is_variant else dtypes.as_dtype(array.dtype)


def _variant(item: Any) -> bytes:
    metadata = b""
    if isinstance(item, np.ndarray):
        name, parts = _DENSE, [item]
    elif isinstance(item, Boxed):
        name, parts = _RAGGED, [*item.nested, item.values]
    elif isinstance(item, Maybe):
        name, parts, metadata = _OPTIONAL, list(item.parts or ()) if item.present else [], bytes([bool(item.present)])
    else:
        raise Unsupported("only dense, sparse, ragged and optional values can be written, not datasets or handles")
    return _Variant(
        type_name=name, metadata=metadata, tensors=[_message(x, dtype_of(x)) for x in parts]
    ).SerializeToString()


def _message(array: Array, dtype: DType) -> Any:
    if dtype not in (dtypes.variant, dtypes.resource):
        return values.encode_tensor(array, dtype=dtype)
    items = list(map(_variant, array.flat))
    content = encoding.varints(*map(len, items)) + b"".join(items)
    shape = {"dim": [{"size": size} for size in array.shape]}
    return _Tensor(dtype=dtype.as_datatype_enum, tensor_shape=shape, tensor_content=content)


def encode(column: Column, dtype: DType) -> list[bytes]:
    """A message for each row."""
    if isinstance(column, list) or column.dtype.hasobject or not column.size or dtypes.as_dtype(column.dtype) != dtype:
        return [_message(row, dtype).SerializeToString() for row in loose(column)]
    header, rows = numeric_header(column.dtype, column.shape[1:]), np.ascontiguousarray(column).reshape(len(column), -1)
    return [header + row for row in rows.view(f"V{rows[0].nbytes}").ravel().tolist()]


def _item(message: Any, depth: int) -> Any:
    parts = [_array(part, depth + 1) for part in message.tensors]
    if message.type_name == _DENSE and len(parts) == 1:
        return parts[0]
    if message.type_name == _OPTIONAL:
        return Maybe.of(parts if message.metadata == b"\1" else None)
    if message.type_name != _RAGGED or not parts:
        raise Malformed(f"it holds a variant of type {message.type_name!r} with {len(parts)} tensors")
    for splits, inner in itertools.pairwise(parts):
        rows = len(inner) - (inner is not parts[-1]) if inner.ndim else -1
        is_vector = splits.dtype.kind == "i" and splits.ndim == 1 and splits.size
        if not is_vector or splits[0] or splits[-1] != rows or (np.diff(splits) < 0).any():
            raise Malformed("a ragged tensor's row splits don't fit its values")
    return Boxed(parts[:-1], parts[-1])


def _array(message: Any, depth: int = 0) -> Array:
    if message.dtype != dtypes.variant.as_datatype_enum:
        return values.decode_tensor(message, _MOST_FILLED)
    shape, items = values.array_shape(message.tensor_shape), message.variant_val
    count, content = int(np.prod(shape)), message.tensor_content
    if content:
        lengths, position = encoding.read_varints(content, 0, count)
        items = list(map(_Variant.FromString, encoding.split_strings(content, position, lengths)))
    if len(items) != count or depth > _DEEPEST:
        raise Malformed(f"it has {len(items)} variants at depth {depth}, for the shape {list(shape)}")
    return np.fromiter([_item(item, depth) for item in items], object, count).reshape(shape)


def _decoded(record: bytes) -> Array:
    try:
        return _array(_Tensor.FromString(record))
    except (DecodeError, errors.OpError) as problem:
        raise Malformed(f"a record is not a valid tensor ({problem})") from None


def decode(records: list[bytes]) -> Column:
    """The inverse of `encode`. Raises Malformed."""
    first = _decoded(records[0])
    if first.size and not first.dtype.hasobject:
        header, length = numeric_header(first.dtype, first.shape), len(records[0])
        is_alike = length == len(header) + first.nbytes and set(map(len, records)) == {length}
        if is_alike and all(map(operator.methodcaller("startswith", header), records)):
            table = np.frombuffer(b"".join(records), np.uint8).reshape(-1, length)
            return encoding.view_elements(table[:, len(header) :].flatten(), first.dtype).reshape(-1, *first.shape)
    return [first, *map(_decoded, records[1:])]
