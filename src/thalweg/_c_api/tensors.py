"""TF_DataType and TF_Tensor. A tensor's memory is shared with NumPy, and not copied."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._c_api.buffers import BUFFER, parse
from thalweg._c_api.declaring import READERS, Header
from thalweg._c_api.handles import ffi, item_at, lib, release
from thalweg._c_api.status import STATUS
from thalweg._c_api.strings import STRING
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.formats import values

ALIGNMENT = 64
_STRING_SIZE = 24
_TYPE_NAMES = [
    "FLOAT",
    "DOUBLE",
    "INT32",
    "UINT8",
    "INT16",
    "INT8",
    "STRING",
    "COMPLEX64",
    "INT64",
    "BOOL",
    "QINT8",
    "QUINT8",
    "QINT32",
    "BFLOAT16",
    "QINT16",
    "QUINT16",
    "UINT16",
    "COMPLEX128",
    "HALF",
    "RESOURCE",
    "VARIANT",
    "UINT32",
    "UINT64",
    "FLOAT8_E5M2",
    "FLOAT8_E4M3FN",
    "FLOAT8_E4M3FNUZ",
    "FLOAT8_E4M3B11FNUZ",
    "FLOAT8_E5M2FNUZ",
    "INT4",
    "UINT4",
    "INT2",
    "UINT2",
    "FLOAT4_E2M1FN",
]

DATA_TYPE = Header(
    "tensorflow/c/tf_datatype.h",
    types="typedef enum TF_DataType {\n"
    + "".join(f"  TF_{name} = {number},\n" for number, name in enumerate(_TYPE_NAMES, 1))
    + "  TF_COMPLEX = 8\n} TF_DataType;",
)
READERS["TF_DataType"] = values.decode_dtype
TENSOR = Header(
    "tensorflow/c/tf_tensor.h",
    [DATA_TYPE, STATUS, BUFFER, STRING],
    opaque="TF_Tensor",
    types="typedef unsigned char TF_Bool;\n"
    "typedef struct TF_AllocatorAttributes { size_t struct_size; TF_Bool on_host; } TF_AllocatorAttributes;",
    inline="#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE (offsetof(TF_AllocatorAttributes, on_host) + sizeof(TF_Bool))",
)


def _allocate(size: int) -> np.ndarray:
    block = np.zeros(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


def _string_cells(strings: np.ndarray) -> np.ndarray:
    """Memory that holds copies of the strings as TF_TStrings, and frees them with itself."""
    block, count = _allocate(strings.size * _STRING_SIZE), strings.size

    def free(cells: Any, block: np.ndarray = block) -> None:
        for index in range(count):
            lib.TF_StringDealloc(cells + index)

    cells = ffi.gc(ffi.cast("TF_TString*", block.ctypes.data), free)
    for index, item in enumerate(strings.flat):
        lib.TF_StringCopy(cells + index, item, len(item))
    return np.frombuffer(ffi.buffer(cells, block.size), np.uint8)


class CTensor:
    """A TF_Tensor. `memory` is a contiguous array with its bytes, or with the objects of a resource or variant."""

    __slots__ = ("_view", "dtype", "memory", "shape")

    def __init__(self, dtype: DType, shape: Sequence[int], memory: np.ndarray, view: np.ndarray | None = None) -> None:
        self.dtype, self.shape, self.memory, self._view = dtype, shape, memory, view

    @classmethod
    def of(cls, array: Any, dtype: DType) -> CTensor:
        """A tensor that shares an array's memory where it can."""
        if dtype is dtypes.string:
            array = np.asarray(array, object)
            return cls(dtype, array.shape, _string_cells(array))
        array = np.asarray(array, order="C")
        return cls(dtype, array.shape, array, array)

    @classmethod
    def allocate(cls, dtype: DType, shape: Sequence[int], size: int | None = None) -> CTensor:
        """A tensor of zeros, in `size` bytes or else just enough."""
        needed = _size_needed(dtype, shape)
        if size is None and dtype is dtypes.string:  # as in TensorFlow, these free their strings
            return cls.of(np.full(shape, b"", object), dtype)
        return cls(dtype, shape, _allocate(needed if size is None else size))

    @property
    def pointer(self) -> Any:
        return ffi.cast("char*", self.memory.ctypes.data)

    def array(self) -> np.ndarray:
        """The value. It shares the tensor's memory, unless it holds strings."""
        if self._view is not None:
            return self._view
        if (needed := _size_needed(self.dtype, self.shape)) > self.memory.nbytes:
            raise ValueError(f"A tensor of shape {list(self.shape)} needs {needed} bytes, not {self.memory.nbytes}.")
        if self.dtype is dtypes.string:
            cells, strings = ffi.cast("TF_TString*", self.pointer), np.empty(math.prod(self.shape), object)
            for i in range(strings.size):
                strings[i] = ffi.unpack(lib.TF_StringGetDataPointer(cells + i), lib.TF_StringGetSize(cells + i))
            return strings.reshape(self.shape)
        if self.dtype.kind == "O":
            raise NotImplementedError(f"A {self.dtype.name} tensor can't be made from bytes.")
        raw = self.memory.reshape(-1).view(np.uint8)[:needed]
        self._view = raw.view(self.dtype.as_numpy_dtype).reshape(self.shape)
        return self._view

    def become(self, other: CTensor) -> None:
        self.dtype, self.shape, self.memory, self._view = other.dtype, other.shape, other.memory, other._view


def _size_needed(dtype: DType, shape: Sequence[int] | None) -> int:
    if shape is None or min(shape, default=0) < 0:
        raise ValueError(f"A tensor's shape must be fully known, unlike {shape}.")
    return math.prod(shape) * (_STRING_SIZE if dtype is dtypes.string else _item_size(dtype))


def _item_size(dtype: DType) -> int:
    return 0 if dtype.kind == "O" or dtype is dtypes.string else dtype.size


@DATA_TYPE.function("size_t TF_DataTypeSize(TF_DataType dtype!)")
def _(enum: int) -> int:
    return _item_size(values.decode_dtype(enum)) if 0 < enum <= len(_TYPE_NAMES) else 0


@TENSOR.function("""TF_Tensor* TF_NewTensor(TF_DataType dtype!, const int64_t* dims[num_dims], int num_dims, void* data,
    size_t len, void (*deallocator)(void* data, size_t len, void* arg), void* deallocator_arg)""")
def _(enum: int, shape: list[int], data: Any, size: int, deallocator: Any, argument: Any) -> CTensor | None:
    owner = ffi.gc(data, lambda pointer: deallocator(pointer, size, argument)) if deallocator else data
    memory = np.frombuffer(ffi.buffer(owner, size if data else 0), np.uint8)
    dtype = values.decode_dtype(enum)
    if _size_needed(dtype, shape) > memory.size and dtype is not dtypes.string:
        return None
    if int(ffi.cast("uintptr_t", data)) % ALIGNMENT and _item_size(dtype):
        given, memory = memory, _allocate(size)
        memory[:] = given
    return CTensor(dtype, shape, memory)


@TENSOR.function("TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims[rank], int rank, size_t len)")
def _(dtype: DType, shape: list[int], size: int) -> CTensor | None:
    fits = _size_needed(dtype, shape) <= size or dtype is dtypes.string
    return CTensor.allocate(dtype, shape, size) if fits else None


@TENSOR.function("void TF_SetShape(TF_Tensor* tensor, const int64_t* dims[num_dims], int num_dims)")
def _(tensor: CTensor, shape: list[int]) -> None:
    _size_needed(tensor.dtype, shape)  # refuses unknown sizes
    tensor.become(CTensor(tensor.dtype, shape, tensor.memory))


@TENSOR.function("""void TF_TensorBitcastFrom(const TF_Tensor* source, TF_DataType dtype, TF_Tensor* to,
    const int64_t* dims[num_dims], int num_dims, TF_Status* status)""")
def _(source: CTensor, dtype: DType, target: CTensor, shape: list[int]) -> None:
    if not _item_size(dtype) or not _item_size(source.dtype):
        raise ValueError(f"The bytes of {source.dtype.name} can't be read as {dtype.name}.")
    if (size := _size_needed(source.dtype, source.shape)) != _size_needed(dtype, shape):
        raise ValueError(f"{size} bytes don't make a {dtype.name} tensor of shape {shape}.")
    target.become(CTensor(dtype, shape, source.memory))


@TENSOR.function("void TF_TensorFromProto(const TF_Buffer* proto, TF_Tensor* to, TF_Status* status)")
def _(buffer: Any, target: CTensor) -> None:
    proto = parse("TensorProto", buffer)
    target.become(CTensor.of(values.decode_tensor(proto), values.decode_dtype(proto.dtype)))


TENSOR.function("int64_t TF_Dim(const TF_Tensor* tensor, int index)", -1)(lambda x, index: item_at(x.shape, index))
TENSOR.function("size_t TF_TensorDefaultAlignment(void)", failure=ALIGNMENT)(lambda: ALIGNMENT)
# Whether the engine still shares the memory isn't known, and NULL is the answer that means "keep using the original".
TENSOR.ignored("TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor)")
TENSOR.function("void TF_DeleteTensor(TF_Tensor* tensor?)")(release)
TENSOR.function("TF_DataType TF_TensorType(const TF_Tensor* tensor)")(lambda x: x.dtype.as_datatype_enum)
TENSOR.function("int TF_NumDims(const TF_Tensor* tensor)")(lambda x: len(x.shape))
TENSOR.function("size_t TF_TensorByteSize(const TF_Tensor* tensor)")(lambda x: x.memory.nbytes)
TENSOR.function("void* TF_TensorData(const TF_Tensor* tensor)")(lambda x: x.pointer)
TENSOR.function("int64_t TF_TensorElementCount(const TF_Tensor* tensor)")(lambda x: math.prod(x.shape))
TENSOR.function("bool TF_TensorIsAligned(const TF_Tensor* tensor)")(lambda x: not x.memory.ctypes.data % ALIGNMENT)
