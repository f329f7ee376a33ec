"""TFE_Context and TFE_TensorHandle."""

from __future__ import annotations

from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from thalweg._c_api.buffers import fill, parse
from thalweg._c_api.declaring import Header
from thalweg._c_api.eager.execution import Context, Handle, Options, invalid, not_found
from thalweg._c_api.functions import CFunction
from thalweg._c_api.handles import item_at, release
from thalweg._c_api.header import C_API
from thalweg._c_api.sessions import _REFUSED_IN_CONFIG, _refuse
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core.tensor import EagerTensor
from thalweg.compat.v1._config import DeviceAttributes

_DEVICE_COUNT = 1  # its field number in a ConfigProto
_MOST_CPUS = 4096

EAGER = Header(
    "tensorflow/c/eager/c_api.h",
    [C_API],
    opaque="TFE_ContextOptions TFE_Context TFE_TensorHandle TFE_TensorDebugInfo TFE_Op",
    types="""typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT,
  TFE_DEVICE_PLACEMENT_WARN,
  TFE_DEVICE_PLACEMENT_SILENT,
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32
} TFE_ContextDevicePlacementPolicy;""",
)
EAGER_EXPERIMENTAL = Header("tensorflow/c/eager/c_api_experimental.h", [EAGER])

EAGER.function("TFE_ContextOptions* TFE_NewContextOptions(void)")(Options)
EAGER.function("void TFE_DeleteContextOptions(TFE_ContextOptions* options?)")(release)
EAGER.function("TFE_Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status)")(Context)
EAGER.function("void TFE_DeleteContext(TFE_Context* ctx?)")(release)
EAGER.function("void TFE_ContextClearCaches(TFE_Context* ctx)")(Context.clear_caches)
# An asynchronous context may return before its op has run. Ours never does, so there is nothing to wait for.
EAGER.ignored("void TFE_ContextOptionsSetAsync(TFE_ContextOptions* options, unsigned char enable)")
EAGER_EXPERIMENTAL.ignored("void TFE_ContextAsyncWait(TFE_Context* ctx, TF_Status* status)")
EAGER_EXPERIMENTAL.ignored("void TFE_TensorHandleGetStatus(TFE_TensorHandle* h, TF_Status* status)")


def _fields(message: bytes) -> list[tuple[int, Any]]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [(field.field_number, field.data) for field in fields]


@EAGER.function("""void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options, const void* proto[size], size_t size,
    TF_Status* status)""")
def _(options: Options, data: bytes) -> None:
    _refuse(data, "ConfigProto", _REFUSED_IN_CONFIG)
    entries = [dict(_fields(value)) for number, value in _fields(data) if number == _DEVICE_COUNT]
    cpus = {entry.get(1): entry.get(2, 0) for entry in entries}.get(b"CPU", 1)
    if not 1 <= cpus <= _MOST_CPUS:
        raise invalid(f"ConfigProto.device_count must ask for 1 to {_MOST_CPUS} CPUs.")
    options.cpus = cpus


@EAGER.function("""void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions* options,
    TFE_ContextDevicePlacementPolicy policy)""")
def _(options: Options, policy: int) -> None:
    options.policy = policy


@EAGER.function("""void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context* ctx,
    TFE_ContextDevicePlacementPolicy policy)""")
def _(context: Context, policy: int) -> None:
    context.thread.policy = policy


@EAGER.function("TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context* ctx)")
def _(context: Context) -> int:
    return context.policy


@EAGER.function("TF_DeviceList* TFE_ContextListDevices(TFE_Context* ctx, TF_Status* status)")
def _(context: Context) -> list[DeviceAttributes]:
    return [DeviceAttributes(name, "CPU") for name in context.devices]


@EAGER.function("""void TFE_ContextSetServerDef(TFE_Context* ctx, int keep_alive_secs, const void* proto, size_t size,
    TF_Status* status)""")
def _(*arguments: Any) -> None:
    raise NotImplementedError("TFE_ContextSetServerDef: Thalweg runs ops only in this process.")


@EAGER.function("void TFE_ContextAddFunction(TFE_Context* ctx, TF_Function* function, TF_Status* status)")
def add_function(context: Context, function: CFunction) -> None:
    context.add_functions([*function.library, function.definition])


@EAGER.function("""void TFE_ContextAddFunctionDef(TFE_Context* ctx, const char* proto[size], size_t size,
    TF_Status* status)""")
def _(context: Context, data: bytes) -> None:
    context.add_functions([parse("FunctionDef", data)])


@EAGER.function("void TFE_ContextRemoveFunction(TFE_Context* ctx, const char* name, TF_Status* status)")
def _(context: Context, name: str) -> None:
    context.remove_function(name)


@EAGER.function("unsigned char TFE_ContextHasFunction(TFE_Context* ctx, const char* name)")
def _(context: Context, name: str) -> bool:
    return name in context.functions


@EAGER_EXPERIMENTAL.function("""void TFE_ContextGetFunctionDef(TFE_Context* ctx, const char* name, TF_Buffer* buffer,
    TF_Status* status)""")
def _(context: Context, name: str, buffer: Any) -> None:
    if name not in context.functions:
        raise not_found(f"The context has no function named {name!r}.")
    fill(buffer, context.functions[name])


@EAGER.function("TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status)")
def new_handle(tensor: CTensor) -> Handle:
    return Handle(EagerTensor(tensor.array(), tensor.dtype))


@EAGER_EXPERIMENTAL.function("""TFE_TensorHandle* TFE_NewTensorHandleFromTensor(TFE_Context* ctx, TF_Tensor* tensor,
    TF_Status* status)""")
def _(context: Context, tensor: CTensor) -> Handle:
    return new_handle(tensor)


@EAGER_EXPERIMENTAL.function("""TF_Tensor* TFE_AllocateHostTensor(TFE_Context* ctx, TF_DataType dtype,
    const int64_t* dims[rank], int rank, TF_Status* status)""")
def _(context: Context, dtype: DType, shape: list[int]) -> CTensor:
    return CTensor.allocate(dtype, shape)


@EAGER.function("TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* h, TF_Status* status)")
def _(handle: Handle) -> CTensor:
    tensor = handle.tensor
    array = np.asarray(tensor._array, order="C")
    if type(tensor) is EagerTensor:  # a view is written out once, and then shared like any other
        tensor._array = array
    return CTensor.of(array, tensor._dtype)


@EAGER.function("TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* h, TF_Status* status)")
def _(handle: Handle) -> Handle:
    return Handle(handle.tensor, handle.device)


@EAGER.function("""TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* h, TFE_Context* ctx,
    const char* device, TF_Status* status)""")
def _(handle: Handle, context: Context, device: str) -> Handle:
    return Handle(handle.tensor, context.device(device))


@EAGER.function("int64_t TFE_TensorHandleDim(TFE_TensorHandle* h, int index, TF_Status* status)", failure=-1)
def _(handle: Handle, index: int) -> int:
    return item_at(handle.tensor._array.shape, index)


def _handle_property(header: Header, result: str, name: str, read: Any) -> None:
    declaration = f"{result} TFE_TensorHandle{name}(TFE_TensorHandle* h, TF_Status* status)"
    header.function(declaration, failure=-result.startswith("int"))(read)


_handle_property(EAGER, "int", "NumDims", lambda h: h.tensor._array.ndim)
_handle_property(EAGER, "int64_t", "NumElements", lambda h: h.tensor._array.size)
_handle_property(EAGER, "const char*", "DeviceName", lambda h: h.device)
_handle_property(EAGER, "const char*", "BackingDeviceName", lambda h: h.device)
_handle_property(EAGER, "TFE_TensorDebugInfo*", "TensorDebugInfo", lambda h: list(h.tensor._array.shape))
_handle_property(EAGER_EXPERIMENTAL, "const char*", "DeviceType", lambda h: "CPU")
_handle_property(EAGER_EXPERIMENTAL, "int", "DeviceID", lambda h: int(h.device.rpartition(":")[2]))
EAGER.function("TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* h)")(lambda h: h.tensor._dtype.as_datatype_enum)
EAGER.function("void TFE_DeleteTensorHandle(TFE_TensorHandle* h?)")(release)
EAGER.function("void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo* info?)")(release)
EAGER.function("int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo* info)")(len)
EAGER.function("int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo* info, int index)", -1)(item_at)
