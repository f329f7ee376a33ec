"""Dense and sparse tensors to and from TensorProto messages.

A sparse tensor becomes three items: its indices, its values and its shape. Each is a message, or a variant that boxes
the array.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.formats import schemas
from thalweg._engine.formats.values import decode_dtype, decode_tensor, encode_shape, encode_tensor
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.sparse_places import Sparse, checked, sparse_op, sparse_shapes, taken
from thalweg._engine.primitives import Value

_CONTENT_TAG = b"\x22"  # field 4, tensor_content, which has a length
_CONTAINERS = {dtypes.string, dtypes.variant}
_SPARSE = "sparse_indices: int64, sparse_values: {}, sparse_shape: int64"


@functools.lru_cache(maxsize=1024, typed=True)
def numeric_header(dtype: DType | np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """All of a numeric tensor's message that comes before the bytes of its elements."""
    dtype = dtypes.as_dtype(dtype)
    fields = {"dtype": dtype.as_datatype_enum, "tensor_shape": encode_shape(TensorShape.of(shape))}
    size = math.prod(shape) * dtype.numpy.itemsize
    varint = [size >> at & 0x7F | 0x80 * (size >> at + 7 > 0) for at in range(0, size.bit_length(), 7)]
    return schemas.message("TensorProto")(**fields).SerializeToString() + (
        _CONTENT_TAG + bytes(varint) if size else b""
    )


def _bytes_of(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _message(array: Array, dtype: DType) -> bytes:
    """The dtype must be given, since the array of a quantised one has plain integers."""
    if array.dtype == object:
        if not set(map(type, array.flat)) <= {bytes}:
            raise Unsupported("handles and variants can't be serialised")
        return encode_tensor(array).SerializeToString()
    return numeric_header(dtype, array.shape) + _bytes_of(array)


def _parsed(item: Any, dtype: DType) -> Array:
    if isinstance(item, np.ndarray):
        if item.dtype == dtype.numpy:
            return item
        found = dtypes.as_dtype(item.dtype)
    elif isinstance(item, bytes):
        try:
            proto = schemas.message("TensorProto").FromString(item)
            item, found = decode_tensor(proto), decode_dtype(proto.dtype)
        except (DecodeError, errors.InvalidArgumentError) as problem:
            raise BadOperand(f"the string isn't a valid TensorProto ({problem})") from None
    else:
        raise BadOperand("the variant doesn't hold a tensor")
    if found is not dtype:
        raise BadOperand(f"expected a tensor of {dtype.name}, but found one of {found.name}")
    return item


def _all_parsed(items: list[Any], dtype: DType) -> list[Array]:
    """Read-only arrays. A message of numbers with the length and the header of an earlier one needn't be parsed."""
    earlier: dict[int, tuple[bytes, tuple[int, ...]]] = {}
    numpy = dtype.numpy

    def parsed(item: Any) -> Array:
        if type(item) is not bytes:
            return _parsed(item, dtype)
        if (known := earlier.get(len(item))) and item.startswith(known[0]):
            return np.ndarray(known[1], numpy, item, len(known[0]))
        array = _parsed(item, dtype)
        if numpy.kind in "iufc" and len(header := numeric_header(dtype, array.shape)) + array.nbytes == len(item):
            earlier[len(item)] = header, array.shape
        return array

    return list(map(parsed, items))


@sparse_op("SerializeTensor(tensor: T) -> serialized: string", shape=of_rank(0), differentiable=False)
def serialize_tensor(tensor: Value, *, T: DType) -> Value:
    return p.host_call(lambda x: [np.array(_message(x, T), object)], [tensor], [(np.dtype(object), ())])[0]


@sparse_op("ParseTensor(serialized: string) -> output: out_type", ranks={"serialized": 0}, differentiable=False)
def parse_tensor(serialized: Value, *, out_type: DType) -> Value:
    p.require_eager()
    return _parsed(serialized.item(), out_type)


def _items(array: Array, ends: list[int], dtype: DType, out_type: DType) -> Array:
    """An item for the rows between each two of the ends."""
    runs = itertools.pairwise(ends)
    items: Iterator[Any]
    if out_type is not dtypes.string:
        items = (array[start:end] for start, end in runs)
    elif array.dtype == object:
        items = (_message(array[start:end], dtype) for start, end in runs)
    else:
        data, inner = _bytes_of(array), array.shape[1:]
        size = math.prod(inner) * array.itemsize
        headers = {n: numeric_header(dtype, (n, *inner)) for n in set(map(operator.sub, ends[1:], ends))}
        items = (headers[end - start] + data[start * size : end * size] for start, end in runs)
    return np.fromiter(items, object, len(ends) - 1)


@sparse_op(
    f"SerializeSparse({_SPARSE.format('T')}) -> serialized_sparse: out_type",
    out_type=_CONTAINERS,
    shape=lambda *inputs, **attrs: [3],
    differentiable=False,
)
def serialize_sparse(*operands: Value, T: DType, out_type: DType = dtypes.string) -> Value:
    checked(*operands)
    types = dtypes.int64, T, dtypes.int64
    return np.fromiter(map(_message, operands, types) if out_type is dtypes.string else operands, object, 3)


@sparse_op(
    f"SerializeManySparse({_SPARSE.format('T')}) -> serialized_sparse: out_type",
    out_type=_CONTAINERS,
    shape=lambda *inputs, **attrs: [None, 3],
    differentiable=False,
)
def serialize_many_sparse(*operands: Value, T: DType, out_type: DType = dtypes.string) -> Value:
    indices, values, shape = checked(*operands)
    if len(shape) < 2:
        raise BadOperand(f"the rank must be 2 or more, but the shape is {shape}")
    result, order = places.filled([shape[0], 3], None, object), places.ordering(indices[:, 0])
    indices, values = taken(indices, order), taken(values, order)
    ends = places.row_ends(indices[:, 0], shape[0]).tolist()
    result[:, 0] = _items(indices[:, 1:], ends, dtypes.int64, out_type)
    result[:, 1] = _items(values, ends, T, out_type)
    result[:, 2] = _items(operands[2], [1, len(shape)], dtypes.int64, out_type)
    return result


def _stacked(serialized: Value, dtype: DType) -> Sparse:
    """One sparse tensor with the leading axes of `serialized`, and on the others the largest size of any item."""
    if serialized.ndim == 0 or serialized.shape[-1] < 3 or serialized.shape[-1] > 3:
        raise BadOperand(f"the last axis must have size 3, but the shape is {list(serialized.shape)}")
    p.require_eager()
    batch, types = list(serialized.shape[:-1]), (dtypes.int64, dtype, dtypes.int64)
    if not math.prod(batch):
        raise BadOperand("there is no sparse tensor to tell the rank")
    parts = list(map(_all_parsed, serialized.reshape(-1, 3).T.tolist(), types))
    unlike = {(x.shape, y.shape, z.shape): (x, y, z) for x, y, z in zip(*parts)}.values()
    if len(ranks := {places.count_and_rank(*item)[1] for item in unlike}) > 1:
        raise BadOperand(f"the sparse tensors must have one rank, but have {sorted(ranks)}")
    values, counts, rank = np.concatenate(parts[1]), list(map(len, parts[1])), len(parts[2][0])
    indices = arrays.empty((len(values), len(batch) + rank), dtypes.int64.numpy)
    indices[:, : len(batch)] = places.places_of(np.arange(len(counts)), batch).repeat(counts, 0)
    np.concatenate(parts[0], out=indices[:, len(batch) :])
    largest = np.concatenate(parts[2]).reshape(len(counts), rank).max(0)
    return checked(indices, values, np.concatenate([np.array(batch, np.int64), largest]))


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
