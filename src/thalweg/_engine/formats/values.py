"""Python values to and from the protobuf messages for types, shapes, tensors and attributes.

A malformed message raises InvalidArgumentError, and one that needs a missing feature UnimplementedError.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import arrays, dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.formats import encoding, schemas
from thalweg._engine.formats.encoding import Malformed

GRAPH_VERSIONS = {"producer": 1882, "min_consumer": 12}  # of the GraphDef format, as in TensorFlow 2.17
_REFERENCE_OFFSET = 100
_NUMPY_MAX_RANK = 64

# The field that lists each type's values, and the type of that field's items.
_VALUE_FIELDS: dict[DType, tuple[str, type]] = {
    **dict.fromkeys((dtypes.int8, dtypes.int16, dtypes.int32, dtypes.uint8, dtypes.uint16), ("int_val", np.int32)),
    **dict.fromkeys(dtypes.QUANTIZED | dtypes.TINY_INTEGERS, ("int_val", np.int32)),
    **dict.fromkeys(dtypes.TINY_FLOATS, ("float8_val", np.uint8)),
    dtypes.int64: ("int64_val", np.int64),
    dtypes.uint32: ("uint32_val", np.uint32),
    dtypes.uint64: ("uint64_val", np.uint64),
    dtypes.float16: ("half_val", np.int32),
    dtypes.bfloat16: ("half_val", np.int32),
    dtypes.float32: ("float_val", np.float32),
    dtypes.float64: ("double_val", np.float64),
    dtypes.complex64: ("scomplex_val", np.float32),
    dtypes.complex128: ("dcomplex_val", np.float64),
    dtypes.bool: ("bool_val", np.bool_),
    dtypes.string: ("string_val", object),
}


class FunctionRef(NamedTuple):
    """An attribute that names a function of the graph's library."""

    name: str
    attrs: dict[str, Any]


def decode_dtype(enum: int) -> DType:
    """The DType for a DataType value. A reference type gives its base type."""
    try:
        return dtypes.as_dtype(enum - _REFERENCE_OFFSET if enum > _REFERENCE_OFFSET else enum)
    except TypeError:
        if enum <= 0:
            raise errors.InvalidArgumentError(None, None, "The data type is unset or invalid.") from None
        name = schemas.enum_name("DataType", enum)
        raise errors.UnimplementedError(None, None, f"Thalweg doesn't support the data type {name}.") from None


def decode_shape(proto: Any) -> TensorShape:
    """The TensorShape for a TensorShapeProto."""
    sizes = [dim.size for dim in proto.dim]
    if proto.unknown_rank:
        if sizes:
            raise errors.InvalidArgumentError(None, None, f"A shape of unknown rank lists the sizes {sizes}.")
        return TensorShape.of(None)
    if min(sizes, default=0) < -1:
        raise errors.InvalidArgumentError(None, None, f"The shape {sizes} has a size below -1.")
    return TensorShape.of(tuple([None if size == -1 else size for size in sizes]))


def array_shape(proto: Any) -> tuple[int, ...]:
    """The sizes in a TensorShapeProto. Raises Malformed unless an array could have them."""
    sizes = tuple([dim.size for dim in proto.dim])
    if len(sizes) > _NUMPY_MAX_RANK:
        raise Malformed(f"its rank is {len(sizes)}, and the most allowed is {_NUMPY_MAX_RANK}")
    if proto.unknown_rank or min(sizes, default=0) < 0:
        raise Malformed("its shape is not fully known")
    # NumPy refuses sizes whose strides overflow, even when another size is zero.
    if math.prod(filter(None, sizes)) * dtypes.complex128.size > sys.maxsize:
        raise Malformed(f"its shape {sizes} is too large to address")
    return sizes


def decode_tensor(proto: Any, max_fill_bytes: int = 2**31) -> np.ndarray:
    """A new array with the value of a TensorProto. Strings come as an object array of bytes.

    A message that lists too few values repeats its last, so a few bytes can claim any amount of memory. Filling
    more than `max_fill_bytes` that way raises ResourceExhaustedError. The default is the size limit of a message.
    """
    dtype = decode_dtype(proto.dtype)
    if dtype not in _VALUE_FIELDS:
        raise errors.UnimplementedError(None, None, f"Thalweg can't read a TensorProto of type {dtype.name}.")
    try:
        shape = array_shape(proto.tensor_shape)
        count = math.prod(shape)
        if content := proto.tensor_content:
            return _from_content(content, dtype, count).reshape(shape)
        listed = _listed_values(proto, dtype)[:count]  # tf.zeros([0]) lists a value that it has no room for
    except Malformed as cause:
        raise errors.InvalidArgumentError(None, None, f"Invalid {dtype.name} TensorProto: {cause}.") from None

    if (count - len(listed)) * listed.itemsize > max_fill_bytes:
        raise errors.ResourceExhaustedError(
            None, None, f"A {dtype.name} TensorProto of shape {shape} would fill more than {max_fill_bytes} bytes."
        )
    array = arrays.empty((count,), dtype.numpy)
    zero = b"" if dtype is dtypes.string else 0
    array[: len(listed)] = listed
    array[len(listed) :] = listed[-1] if len(listed) else zero
    return array.reshape(shape)


def _from_content(content: bytes, dtype: DType, count: int) -> np.ndarray:
    if dtype is dtypes.string:
        lengths, position = encoding.read_varints(content, 0, count)
        return encoding.split_strings(content, position, lengths)
    if len(content) != count * dtype.size:
        raise Malformed(f"its shape needs {count * dtype.size} bytes, but it has {len(content)}")
    return encoding.view_elements(arrays.copy(np.frombuffer(content, np.uint8)), dtype.numpy)


def _listed_values(proto: Any, dtype: DType) -> np.ndarray:
    field, item_type = _VALUE_FIELDS[dtype]
    items = getattr(proto, field)
    values: np.ndarray = np.fromiter(items, item_type, len(items))
    if field == "half_val":  # bit patterns
        return values.astype(np.uint16).view(dtype.numpy)
    if field == "float8_val":
        return values.view(dtype.numpy)
    if dtype.is_complex:  # real and imaginary parts alternate
        return values[: len(values) // 2 * 2].view(dtype.numpy)
    return values.astype(dtype.numpy, copy=False)


def decode_attr(proto: Any) -> Any:
    """The value of an AttrValue.

    That is bytes, an int, float or bool, a DType (None for DT_INVALID), TensorShape, array or FunctionRef, or a tuple
    of one of those.
    """
    field = proto.WhichOneof("value")
    if field == "placeholder":
        raise errors.UnimplementedError(
            None, None, f"Thalweg doesn't support attribute placeholders, such as {proto.placeholder!r}."
        )
    if field is not None and field != "list":
        return _ATTR_DECODERS[field](getattr(proto, field))
    filled = proto.list.ListFields()  # old graphs leave an empty list unset
    if len(filled) > 1:
        raise errors.InvalidArgumentError(None, None, "A list attribute mixes values of several types.")
    return tuple([_ATTR_DECODERS[descriptor.name](item) for descriptor, items in filled for item in items])


def decode_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The values of a map of AttrValues, in order of name."""
    return {name: decode_attr(attrs[name]) for name in sorted(attrs)}


_ATTR_DECODERS: dict[str, Callable[[Any], Any]] = {
    "s": bytes,
    "i": int,
    "f": float,
    "b": bool,
    "type": lambda enum: decode_dtype(enum) if enum else None,
    "shape": decode_shape,
    "tensor": decode_tensor,
    "func": lambda func: FunctionRef(func.name, decode_attrs(func.attr)),
}


def encode_shape(shape: TensorShape) -> Any:
    """The TensorShapeProto for a TensorShape."""
    message = schemas.message("TensorShapeProto")
    if shape._dims is None:
        return message(unknown_rank=True)
    return message(dim=[{"size": -1 if size is None else size} for size in shape._dims])


def encode_tensor(array: np.ndarray, shape: tuple[int, ...] | None = None, dtype: DType | None = None) -> Any:
    """The TensorProto for an array. If `shape` has room for more values than that, the last one fills it.

    A quantised `dtype` must be given, since its arrays are plain integers.
    """
    dtype = dtype or dtypes.as_dtype(array.dtype)
    sizes = TensorShape.of(array.shape if shape is None else shape)
    proto = schemas.message("TensorProto")(dtype=dtype.as_datatype_enum, tensor_shape=encode_shape(sizes))
    packable = dtype is not dtypes.string and dtype not in dtypes.TINY_INTEGERS
    if packable and array.size > 1 and array.size == sizes.num_elements():
        proto.tensor_content = array.tobytes()
        return proto
    field, item_type = _VALUE_FIELDS[dtype]
    if field == "float8_val":
        proto.float8_val = array.tobytes()
        return proto
    flat = np.ascontiguousarray(array).ravel()
    listed = flat.view(np.uint16) if field == "half_val" else flat.view(item_type) if dtype.is_complex else flat
    getattr(proto, field).extend(listed.tolist())
    return proto


def encode_attr(value: Any) -> Any:
    """The AttrValue for what `decode_attr` gives, or for text. Raises TypeError for anything else."""
    message = schemas.message("AttrValue")
    if type(value) not in (tuple, list):
        return message(**dict([_attr_item(value)]))
    items = [_attr_item(item) for item in value]
    if len({field for field, _ in items}) > 1:
        raise TypeError(f"The list attribute {value!r} mixes values of several types.")
    return message(list={items[0][0]: [item for _, item in items]} if items else {})


def _attr_item(value: Any) -> tuple[str, Any]:
    match value:
        case bool() | np.bool_():
            return "b", bool(value)
        case int() | np.integer():
            return "i", int(value)
        case float() | np.floating():
            return "f", float(value)
        case str() | bytes():
            return "s", value.encode() if isinstance(value, str) else value
        case DType():
            return "type", value.as_datatype_enum
        case None:
            return "type", 0
        case TensorShape():
            return "shape", encode_shape(value)
        case np.ndarray():
            return "tensor", encode_tensor(value)
        case FunctionRef():
            attrs = {name: encode_attr(item) for name, item in value.attrs.items()}
            return "func", schemas.message("NameAttrList")(name=value.name, attr=attrs)
    raise TypeError(f"A graph can't store {value!r} as an attribute.")
