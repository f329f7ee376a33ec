"""Dense and sparse tensors to and from TensorProto messages.

A sparse tensor becomes three items: its indices, its values and its shape. Each is a message, or a variant that boxes
the array.
"""

import functools
import math
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.formats import schemas
from thalweg._engine.formats.values import decode_tensor, encode_shape, encode_tensor
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.sparse_places import Sparse, checked, sparse_op, sparse_shapes, taken
from thalweg._engine.primitives import Value

_CONTENT_TAG = b"\x22"  # field 4, tensor_content, which has a length
_CONTAINERS = {dtypes.string, dtypes.variant}
_SPARSE = "sparse_indices: int64, sparse_values: {}, sparse_shape: int64"


@functools.lru_cache(maxsize=1024)
def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """All of a numeric tensor's message that comes before the bytes of its elements."""
    fields = {"dtype": dtypes.as_dtype(dtype).as_datatype_enum, "tensor_shape": encode_shape(TensorShape.of(shape))}
    size = math.prod(shape) * dtype.itemsize
    varint = [size >> at & 0x7F | 0x80 * (size >> at + 7 > 0) for at in range(0, size.bit_length(), 7)]
    return schemas.message("TensorProto")(**fields).SerializeToString() + (
        _CONTENT_TAG + bytes(varint) if size else b""
    )


def _message(array: Array) -> bytes:
    if array.dtype == object:
        if not set(map(type, array.flat)) <= {bytes}:
            raise Unsupported("handles and variants can't be serialised")
        return encode_tensor(array).SerializeToString()
    return _header(array.dtype, array.shape) + np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _parsed(item: Any, dtype: DType) -> Array:
    if isinstance(item, bytes):
        try:
            item = decode_tensor(schemas.message("TensorProto").FromString(item))
        except (DecodeError, errors.InvalidArgumentError) as problem:
            raise BadOperand(f"the string isn't a valid TensorProto ({problem})") from None
    if not isinstance(item, np.ndarray):
        raise BadOperand("the variant doesn't hold a tensor")
    if dtypes.as_dtype(item.dtype) is not dtype:
        raise BadOperand(f"expected a tensor of {dtype.name}, but found one of {dtypes.as_dtype(item.dtype).name}")
    return item


@sparse_op("SerializeTensor(tensor: T) -> serialized: string", shape=of_rank(0), differentiable=False)
def serialize_tensor(tensor: Value) -> Value:
    return p.host_call(lambda x: [np.array(_message(x), object)], [tensor], [(np.dtype(object), ())])[0]


@sparse_op("ParseTensor(serialized: string) -> output: out_type", ranks={"serialized": 0}, differentiable=False)
def parse_tensor(serialized: Value, *, out_type: DType) -> Value:
    p.require_eager()
    return _parsed(serialized.item(), out_type)


def _items(parts: list[Array], out_type: DType) -> Array:
    return np.fromiter(map(_message, parts) if out_type is dtypes.string else parts, object, len(parts))


@sparse_op(
    f"SerializeSparse({_SPARSE.format('T')}) -> serialized_sparse: out_type",
    out_type=_CONTAINERS,
    shape=lambda *inputs, out_type: [3],
    differentiable=False,
)
def serialize_sparse(*operands: Value, out_type: DType = dtypes.string) -> Value:
    checked(*operands)
    return _items(list(operands), out_type)


@sparse_op(
    f"SerializeManySparse({_SPARSE.format('T')}) -> serialized_sparse: out_type",
    out_type=_CONTAINERS,
    shape=lambda *inputs, out_type: [None, 3],
    differentiable=False,
)
def serialize_many_sparse(*operands: Value, out_type: DType = dtypes.string) -> Value:
    indices, values, shape = checked(*operands)
    if len(shape) < 2:
        raise BadOperand(f"the rank must be 2 or more, but the shape is {shape}")
    result, order = places.filled([shape[0], 3], None, object), places.ordering(indices[:, 0])
    indices, values = taken(indices, order), taken(values, order)
    ends = places.row_ends(indices[:, 0], shape[0]).tolist()
    rows = list(map(slice, ends, ends[1:]))
    result[:, 0] = _items([indices[row, 1:] for row in rows], out_type)
    result[:, 1] = _items([values[row] for row in rows], out_type)
    result[:, 2] = _items([operands[2][1:]], out_type)
    return result


def _stacked(serialized: Value, dtype: DType) -> Sparse:
    """One sparse tensor with the leading axes of `serialized`, and on the others the largest size of any item."""
    if serialized.ndim == 0 or serialized.shape[-1] < 3 or serialized.shape[-1] > 3:
        raise BadOperand(f"the last axis must have size 3, but the shape is {list(serialized.shape)}")
    p.require_eager()
    batch, types = list(serialized.shape[:-1]), (dtypes.int64, dtype, dtypes.int64)
    if not math.prod(batch):
        raise BadOperand("there is no sparse tensor to tell the rank")
    parts = []
    for column, own in zip(serialized.reshape(-1, 3).T.tolist(), types):
        parsed = {item: _parsed(item, own) for item in {x for x in column if type(x) is bytes}}  # many are equal
        parts.append([parsed[item] if type(item) is bytes else _parsed(item, own) for item in column])
    counts, ranks = zip(*map(places.count_and_rank, *parts))
    if len(set(ranks)) > 1:
        raise BadOperand(f"the sparse tensors must have one rank, but have {sorted(set(ranks))}")
    owners = places.places_of(np.arange(len(counts)), batch).repeat(counts, 0)
    indices = np.concatenate([owners, np.concatenate(parts[0])], 1)
    return checked(indices, np.concatenate(parts[1]), np.concatenate([np.array(batch, np.int64), np.max(parts[2], 0)]))


_OPTIONS: dict[str, Any] = {"shape": lambda serialized, dtype: sparse_shapes(None), "differentiable": False}


@sparse_op(
    f"DeserializeSparse(serialized_sparse: Tserialized) -> {_SPARSE.format('dtype')}",
    Tserialized=_CONTAINERS,
    **_OPTIONS,
)
def deserialize_sparse(serialized: Value, *, dtype: DType) -> Sparse:
    return _stacked(serialized, dtype)


@sparse_op(
    f"DeserializeManySparse(serialized_sparse: string) -> {_SPARSE.format('dtype')}",
    ranks={"serialized_sparse": 2},
    **_OPTIONS,
)
def deserialize_many_sparse(serialized: Value, *, dtype: DType) -> Sparse:
    return _stacked(serialized, dtype)
