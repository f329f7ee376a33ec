"""Questions about an op that don't run it: the shapes that it gives, and whether it has a kernel."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from thalweg._c_api.declaring import Header
from thalweg._c_api.eager.contexts import EAGER, new_handle
from thalweg._c_api.eager.execution import Handle, Op, invalid, not_found, raw_op_named
from thalweg._c_api.eager.kernels import KERNELS, find_kernel
from thalweg._c_api.eager.ops import static_shape
from thalweg._c_api.handles import allocate, ffi, held, lib, release
from thalweg._c_api.header import EXPERIMENTAL
from thalweg._c_api.status import Draft
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.sizes import UNKNOWN
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Graph
from thalweg._engine.core.signature import Signature
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.op_defs import to_op_def

QUERIES = Header(
    "tensorflow/c/eager/queries.h",
    [EAGER],
    opaque="TF_AttrBuilder",
    types="""typedef struct TF_ShapeAndType { int num_dims; int64_t* dims; TF_DataType dtype; } TF_ShapeAndType;
typedef struct TF_ShapeAndTypeList { int num_items; TF_ShapeAndType* items; } TF_ShapeAndTypeList;""",
)
EXPERIMENTAL.includes = [*EXPERIMENTAL.includes, QUERIES]


@QUERIES.function("TF_ShapeAndTypeList* TF_NewShapeAndTypeList(int count)")
def _new_list(count: int) -> Any:
    made = allocate("TF_ShapeAndTypeList")
    made[0] = count, allocate("TF_ShapeAndType", count) if count > 0 else ffi.NULL
    return made


def _item(shapes: Any, index: int) -> Any:
    if not shapes or not 0 <= index < shapes.num_items:
        raise invalid(f"The list of shapes has no item {index}.")
    return shapes.items[index]


@QUERIES.function(
    "void TF_ShapeAndTypeListSetShape(TF_ShapeAndTypeList* list, int index, const int64_t* dims[rank], int rank)"
)
@QUERIES.function("void TF_ShapeAndTypeListSetUnknownShape(TF_ShapeAndTypeList* list, int index)")
def _set_shape(shapes: Any, index: int, dims: list[int] | None = None) -> None:
    item = _item(shapes, index)
    lib.free(item.dims)
    item.num_dims, item.dims = -1 if dims is None else len(dims), ffi.NULL
    if dims:
        item.dims = allocate("int64_t", len(dims))
        item.dims[0 : len(dims)] = dims


@QUERIES.function("void TF_ShapeAndTypeListSetDtype(TF_ShapeAndTypeList* list, int index, TF_DataType dtype!)")
def _(shapes: Any, index: int, enum: int) -> None:
    _item(shapes, index).dtype = enum


@QUERIES.function("void TF_DeleteShapeAndTypeList(TF_ShapeAndTypeList* list)")
def _delete_list(shapes: Any) -> None:
    if shapes:
        for index in range(shapes.num_items):
            lib.free(shapes.items[index].dims)
        lib.free(shapes.items)
        lib.free(shapes)


@QUERIES.function("void TF_DeleteShapeAndTypeListArray(TF_ShapeAndTypeList** lists, int count)")
def _(lists: Any, count: int) -> None:
    for index in range(count if lists else 0):
        _delete_list(lists[index])
    lib.free(lists)


def _input_dtypes(op: Op, signature: Signature, total: int) -> list[DType]:
    """As the attributes say. Shapes seldom depend on dtypes, so one that isn't set is any that the op allows."""
    found: list[DType] = []
    for argument, count in zip(signature.inputs, op.counts(signature.inputs, total)):
        dtype: Any = argument.type
        if isinstance(dtype, str):
            allowed = signature.allowed.get(dtype, [dtypes.float32])
            guess = next(x for x in (dtypes.float32, dtypes.int32, *sorted(allowed, key=str)) if x in allowed)
            dtype = op.attrs.get(dtype, guess)
        found += dtype if type(dtype) is tuple else [dtype] * count
    return found


def _stand_in(item: Any, dtype: DType, value: CTensor | None, as_shape: Any) -> Tensor:
    if value is not None:
        return raw.Const(value=value.array(), dtype=value.dtype)
    dtype = dtypes.as_dtype(item.dtype) if item.dtype else dtype
    if as_shape is None or as_shape.num_dims < 0 or not dtype.is_integer:
        return raw.Placeholder(dtype=dtype, shape=static_shape(item.dims, item.num_dims))
    sizes = [UNKNOWN if size is None else size for size in static_shape(as_shape.dims, as_shape.num_dims)]
    tensor = raw.Placeholder(dtype=dtype, shape=[len(sizes)])
    tensor._known = np.array(sizes, object)
    return tensor


@QUERIES.function("""void TFE_InferShapes(TFE_Op* op, TF_ShapeAndTypeList* shapes, TF_Tensor** values,
    TF_ShapeAndTypeList* values_as_shapes, TF_ShapeAndTypeList** input_resources, TF_ShapeAndTypeList** results,
    TF_ShapeAndTypeList*** output_resources, TF_Status* status)""")
def _(
    op: Op, shapes: Any, values: Any, as_shapes: Any, input_resources: Any, results: Any, output_resources: Any
) -> None:
    if op.raw is None or input_resources or output_resources:
        raise NotImplementedError("TFE_InferShapes doesn't support functions, or the shapes inside resources.")
    if not shapes or not results:
        raise invalid("TFE_InferShapes needs a list of input shapes, and a place for the results.")
    with Graph().as_default():
        inputs = []
        for i, dtype in enumerate(_input_dtypes(op, op.raw.signature, shapes.num_items)):
            value = held[values[i]] if values and values[i] else None
            as_shape = as_shapes.items[i] if as_shapes and i < as_shapes.num_items else None
            inputs.append(_stand_in(shapes.items[i], dtype, value, as_shape))
        outputs = op.apply(inputs)
    results[0] = found = _new_list(len(outputs))
    for i, x in enumerate(outputs):
        _set_shape(found, i, None if x.shape.rank is None else [-1 if n is None else n for n in x.shape.as_list()])
        found.items[i].dtype = x.dtype.as_datatype_enum


@dataclasses.dataclass
class _AttrBuilder(Draft):
    op_name: str
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)

    def set(self, name: str, value: Any) -> None:
        self.attrs[name] = value


QUERIES.function("TF_AttrBuilder* TF_NewAttrBuilder(const char* op_name)")(_AttrBuilder)
QUERIES.function("void TF_DeleteAttrBuilder(TF_AttrBuilder* builder?)")(release)
QUERIES.function("void TF_AttrBuilderSetType(TF_AttrBuilder* b, const char* name, TF_DataType value)")(_AttrBuilder.set)
QUERIES.function(
    "void TF_AttrBuilderSetTypeList(TF_AttrBuilder* b, const char* name, const TF_DataType* xs[n], int n)"
)(_AttrBuilder.set)


@QUERIES.function("void TF_AttrBuilderCheckCanRunOnDevice(TF_AttrBuilder* b, const char* device, TF_Status* status)")
def _(builder: _AttrBuilder, device: str) -> None:
    builder.check()
    signature = raw_op_named(builder.op_name).signature
    if builder.op_name in KERNELS:
        find_kernel(builder.op_name, {**signature.defaults, **builder.attrs}, device)
    elif device != "CPU":
        raise not_found(f"{builder.op_name} runs only on the CPU, not on {device!r}.")
    for name, allowed in signature.allowed.items():
        if name in builder.attrs and builder.attrs[name] not in allowed:
            raise not_found(f"{builder.op_name} has no kernel for {name}={builder.attrs[name].name}.")


@QUERIES.function("int TF_OpIsStateful(const char* op_name, TF_Status* status)")
def _(name: str) -> bool:
    return to_op_def(raw_op_named(name)).is_stateful


@QUERIES.function("const char* TF_GetNumberAttrForOpListInput(const char* op_name, int index, TF_Status* status)")
def _(name: str, index: int) -> str:
    inputs = raw_op_named(name).signature.inputs
    if not 0 <= index < len(inputs):
        raise invalid(f"{name} has {len(inputs)} inputs, so none at {index}.")
    if (length := inputs[index].length) is None:
        raise not_found(f"No attribute holds the length of input {index} of {name}.")
    return length


@QUERIES.function("""TFE_TensorHandle* TFE_NewTensorHandleFromScalar(TF_DataType dtype, void* data[size], size_t size,
    TF_Status* status)""")
def _(dtype: DType, data: bytes) -> Handle:
    if dtype.kind == "O" or dtype is dtypes.string:
        raise invalid(f"A {dtype.name} scalar can't be made from bytes.")
    return new_handle(CTensor(dtype, (), np.frombuffer(bytearray(data), np.uint8)))
