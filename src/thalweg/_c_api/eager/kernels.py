"""Kernels that are written in C: registering them, and what they may ask while they are made and run."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg._c_api.declaring import Header
from thalweg._c_api.eager.execution import invalid, not_found
from thalweg._c_api.handles import existing, ffi, handle, release, store, store_strings
from thalweg._c_api.header import C_API
from thalweg._c_api.status import Draft, Status, failure
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import registry

KERNEL = Header("tensorflow/c/kernels.h", [C_API], opaque="TF_KernelBuilder TF_OpKernelConstruction TF_OpKernelContext")


@dataclasses.dataclass
class _Builder(Draft):
    op_name: str
    device: str
    create: Any
    compute: Any
    delete: Any
    priority: int = 0
    types: dict[str, DType] = dataclasses.field(default_factory=dict)


KERNELS: dict[str, list[_Builder]] = {}  # by op


def find_kernel(op_name: str, attrs: Mapping[str, Any], device: str = "CPU") -> _Builder:
    """The kernel of highest priority among those whose constraints the attributes meet."""

    def fits(name: str, dtype: DType) -> bool:
        value = attrs.get(name)
        return all(item is dtype for item in (value if isinstance(value, tuple | list) else [value]))

    found = [x for x in KERNELS.get(op_name, ()) if x.device == device and all(map(fits, x.types, x.types.values()))]
    if not found:
        types = ", ".join(f"{name}={value.name}" for name, value in attrs.items() if isinstance(value, DType))
        raise not_found(f"No {device} kernel is registered for {op_name}({types}).")
    return max(found, key=lambda x: x.priority)


@dataclasses.dataclass
class Call:
    """What a C callback is given: the op's attributes, its inputs, and places for its outputs or its failure."""

    op_name: str
    attrs: Mapping[str, Any]
    inputs: Sequence[Any] = ()
    output_dtypes: Sequence[DType] = ()
    outputs: dict[int, Any] = dataclasses.field(default_factory=dict)
    error: errors.OpError | None = None

    @contextlib.contextmanager
    def lent(self) -> Iterator[int]:
        """A handle for the duration of a callback. Afterwards, raises what the callback reported."""
        try:
            yield handle(self)
        finally:
            release(self)
        if self.error is not None:
            raise self.error

    def fail(self, status: Status) -> None:
        try:
            status.check()
        except errors.OpError as error:
            # The class matters to a Python program that runs the op.
            classes = {cls.error_code: cls for cls in errors._CodedError.__subclasses__()}
            self.error = self.error or classes.get(error.error_code, errors.UnknownError)(None, None, error.message)

    def input(self, index: int) -> Any:
        return self.inputs[self._checked(index, self.inputs, "input")]

    def output_dtype(self, index: int) -> DType:
        return self.output_dtypes[self._checked(index, self.output_dtypes, "output")]

    def _checked(self, index: int, items: Sequence[Any], kind: str) -> int:
        if not 0 <= index < len(items):
            raise failure(errors.OUT_OF_RANGE, f"{self.op_name} has no {kind} {index}.")
        return index

    def attr(self, name: str, kind: type = object, is_list: bool | None = None) -> Any:
        if name not in self.attrs:
            raise not_found(f"{self.op_name} has no attribute {name!r}.")
        listed = type(value := self.attrs[name]) is tuple
        items = [x.encode() if isinstance(x, str) else x for x in (value if listed else [value])]
        if is_list not in (None, listed) or (kind is not object and any(type(x) is not kind for x in items)):
            raise invalid(f"The attribute {name} of {self.op_name} is {value!r}, which is not of the type asked for.")
        return items if listed else items[0]


class Kernel:
    """One instance of a C kernel. It is made when it first runs, since tracing needs none."""

    def __init__(self, op_name: str, attrs: Mapping[str, Any]) -> None:
        self._op_name, self._attrs, self._lock = op_name, attrs, threading.Lock()
        self._made: tuple[_Builder, Any] | None = None

    def _make(self) -> tuple[_Builder, Any]:
        builder = find_kernel(self._op_name, self._attrs)
        with Call(self._op_name, self._attrs).lent() as construction:
            state = builder.create(construction) if builder.create else ffi.NULL
            if builder.delete:
                weakref.finalize(self, builder.delete, state).atexit = False
        return builder, state

    def run(self, inputs: Sequence[tuple[Array, DType]], output_dtypes: Sequence[DType]) -> list[Array]:
        with self._lock:
            builder, state = self._made = self._made or self._make()
        call = Call(self._op_name, self._attrs, inputs, output_dtypes)
        with call.lent() as context:
            builder.compute(state, context)
        if unset := [i for i in range(len(output_dtypes)) if i not in call.outputs]:
            raise errors.InternalError(None, None, f"The kernel of {self._op_name} didn't set its outputs {unset}.")
        return [call.outputs[i].array() for i in range(len(output_dtypes))]


KERNEL.function("""TF_KernelBuilder* TF_NewKernelBuilder(const char* op_name, const char* device,
    void* (*create)(TF_OpKernelConstruction* construction), void (*compute)(void* kernel, TF_OpKernelContext* ctx),
    void (*destroy)(void* kernel))""")(_Builder)
KERNEL.function("void TF_DeleteKernelBuilder(TF_KernelBuilder* builder?)")(release)
KERNEL.ignored("void TF_KernelBuilder_HostMemory(TF_KernelBuilder* builder, const char* name)")  # all memory is


@KERNEL.function("""void TF_KernelBuilder_TypeConstraint(TF_KernelBuilder* builder, const char* name, TF_DataType dtype,
    TF_Status* status)""")
def _(builder: _Builder, name: str, dtype: DType) -> None:
    builder.types[name] = dtype


@KERNEL.function("void TF_KernelBuilder_Priority(TF_KernelBuilder* builder, int32_t priority)")
def _(builder: _Builder, priority: int) -> None:
    builder.priority = priority


@KERNEL.function("void TF_RegisterKernelBuilder(const char* name, TF_KernelBuilder* builder, TF_Status* status)")
def _(name: str, builder: _Builder) -> None:
    release(builder)
    builder.check()
    if builder.op_name not in KERNELS and registry.find(builder.op_name):
        raise NotImplementedError(f"{builder.op_name} wasn't defined in C, so it can't be given the kernel {name}.")
    if not builder.compute:
        raise invalid(f"The kernel {name} has no compute function.")
    KERNELS.setdefault(builder.op_name, []).append(builder)


KERNEL.function("void TF_OpKernelConstruction_Failure(TF_OpKernelConstruction* ctx, TF_Status* cause)")(Call.fail)
KERNEL.function("void TF_OpKernelContext_Failure(TF_OpKernelContext* ctx, TF_Status* cause)")(Call.fail)
KERNEL.function("int TF_NumInputs(TF_OpKernelContext* ctx)")(lambda call: len(call.inputs))
KERNEL.function("int TF_NumOutputs(TF_OpKernelContext* ctx)")(lambda call: len(call.output_dtypes))


@KERNEL.function("TF_DataType TF_InputDatatype(TF_OpKernelContext* ctx, int index)")
def _(call: Call, index: int) -> int:
    return call.input(index)[1].as_datatype_enum


@KERNEL.function("TF_DataType TF_ExpectedOutputDataType(TF_OpKernelContext* ctx, int index)")
def _(call: Call, index: int) -> int:
    return call.output_dtype(index).as_datatype_enum


@KERNEL.function("void TF_GetInput(TF_OpKernelContext* ctx, int index, TF_Tensor** tensor, TF_Status* status)")
def _(call: Call, index: int, place: Any) -> None:
    existing(place)[0] = handle(CTensor.of(*call.input(index)))


@KERNEL.function("void TF_SetOutput(TF_OpKernelContext* ctx, int index, const TF_Tensor* tensor, TF_Status* status)")
def _set_output(call: Call, index: int, tensor: CTensor) -> CTensor:
    if tensor.dtype is not (wanted := call.output_dtype(index)):
        raise invalid(f"Output {index} of {call.op_name} must be {wanted.name}, not {tensor.dtype.name}.")
    call.outputs[index] = tensor
    return tensor


@KERNEL.function("""TF_Tensor* TF_AllocateOutput(TF_OpKernelContext* ctx, int index, TF_DataType dtype!,
    const int64_t* dims[rank], int rank, size_t size, TF_Status* status)""")
def _allocate_output(call: Call, index: int, dtype: int, shape: list[int], size: int) -> CTensor:
    # As in TensorFlow, the op's signature and the shape decide, whatever `dtype` and `size` say.
    return _set_output(call, index, CTensor.allocate(call.output_dtype(index), shape))


@KERNEL.function("""TF_Tensor* TF_ForwardInputOrAllocateOutput(TF_OpKernelContext* ctx, const int* candidates[count],
    int count, int index, const int64_t* dims[rank], int rank, int* forwarded, TF_Status* status)""")
def _(call: Call, candidates: list[int], index: int, shape: list[int], forwarded: Any) -> CTensor:
    if forwarded:
        forwarded[0] = -1  # others may still be using any input
    return _allocate_output(call, index, 0, shape, 0)


@KERNEL.function("""TF_Tensor* TF_AllocateTemp(TF_OpKernelContext* ctx, TF_DataType dtype, const int64_t* dims[rank],
    int rank, TF_AllocatorAttributes* attributes, TF_Status* status)""")
def _(call: Call, dtype: DType, shape: list[int], attributes: Any) -> CTensor:
    return CTensor.allocate(dtype, shape)


def _getter(kind: str, parameters: str) -> Callable[..., Any]:
    return KERNEL.function(
        f"void TF_OpKernelConstruction_GetAttr{kind}(TF_OpKernelConstruction* ctx, const char* name, {parameters}, "
        "TF_Status* status)"
    )


def _plain_getters(kind: str, c_type: str, python_type: type, convert: Callable[[Any], Any]) -> None:
    @_getter(kind, f"{c_type}* value")
    def _(call: Call, name: str, place: Any) -> None:
        existing(place)[0] = convert(call.attr(name, python_type, is_list=False))

    @_getter(f"{kind}List", f"{c_type}* values, int room")
    def _(call: Call, name: str, places: Any, room: int) -> None:
        for index, item in zip(range(room), call.attr(name, python_type, is_list=True)):
            existing(places)[index] = convert(item)


_plain_getters("Type", "TF_DataType", DType, lambda dtype: dtype.as_datatype_enum)
_plain_getters("Int32", "int32_t", int, int)
_plain_getters("Int64", "int64_t", int, int)
_plain_getters("Float", "float", float, float)
_plain_getters("Bool", "TF_Bool", bool, int)
_plain_getters("Tensor", "TF_Tensor*", np.ndarray, lambda x: handle(CTensor.of(x.copy(), as_dtype(x.dtype))))


@_getter("String", "char* value, size_t room")
def _(call: Call, name: str, place: Any, room: int) -> None:
    store(ffi.cast("uint8_t*", place), room, call.attr(name, bytes, is_list=False))


@_getter("StringList", "char** values, size_t* sizes, int room, void* storage, size_t storage_size")
def _(call: Call, name: str, places: Any, sizes: Any, room: int, storage: Any, storage_size: int) -> None:
    store_strings(call.attr(name, bytes, is_list=True)[: max(room, 0)], places, sizes, storage, storage_size)


@_getter("Size", "int32_t* list_size, int32_t* total_size")
def _(call: Call, name: str, list_size: Any, total_size: Any) -> None:
    listed = type(value := call.attr(name)) is list
    items = value if listed else [value]
    sizes = [len(x) if isinstance(x, bytes) else x.rank for x in items if isinstance(x, bytes | TensorShape)]
    known = [size for size in sizes if size is not None]
    existing(list_size)[0], existing(total_size)[0] = len(items) if listed else -1, sum(known) if known else -1


@KERNEL.function(
    "bool TF_OpKernelConstruction_HasAttr(TF_OpKernelConstruction* c, const char* name, TF_Status* status)"
)
def _(call: Call, name: str) -> bool:
    return name in call.attrs
