"""Our additions: a tape for C, and the exchange of tensors with a Python program that has loaded the library."""

from __future__ import annotations

import ctypes
from typing import Any

from thalweg._c_api.declaring import Header
from thalweg._c_api.eager.execution import Handle, invalid
from thalweg._c_api.eager.unified import UNIFIED, with_value
from thalweg._c_api.handles import existing, ffi, handle, release
from thalweg._c_api.status import failure
from thalweg._engine.autodiff.tape import GradientTape
from thalweg._engine.base import errors
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor

TAPE = Header("thalweg/tape.h", [UNIFIED], opaque="Thalweg_Tape")


@TAPE.function("""Thalweg_Tape* Thalweg_StartTape(TF_AbstractTensor* const* sources[count], int count,
    TF_Status* status)""")
def _(sources: list[Handle]) -> tuple[GradientTape, list[Any]]:
    tensors = [with_value(x).tensor for x in sources]
    tape = GradientTape(watch_accessed_variables=False)
    tape.watch(tensors)
    return tape.__enter__(), tensors


@TAPE.function("""void Thalweg_FinishTape(Thalweg_Tape* tape, TF_AbstractTensor* target?, TF_AbstractTensor** gradients,
    TF_Status* status)""")
def _(started: tuple[GradientTape, list[Any]], target: Handle | None, gradients: Any) -> None:
    tape, sources = started
    if tape not in context.tapes:
        raise failure(errors.FAILED_PRECONDITION, "A tape must be finished by the thread that started it.")
    release(started)
    tape.__exit__(None, None, None)
    if target is not None:
        for index, found in enumerate(tape.gradient(with_value(target).tensor, sources)):
            existing(gradients)[index] = 0 if found is None else handle(Handle(convert_to_tensor(found)))


@TAPE.function("TFE_TensorHandle* Thalweg_HandleFromPython(void* object, TF_Status* status)")
def _(address: Any) -> Handle:
    if not address:
        raise invalid("The Python object is NULL.")
    return with_value(
        Handle(convert_to_tensor(ctypes.cast(int(ffi.cast("uintptr_t", address)), ctypes.py_object).value))
    )


@TAPE.function("void* Thalweg_HandleToPython(TFE_TensorHandle* h, TF_Status* status)")
def _(value: Handle) -> Any:
    return ffi.cast("void*", id(value.tensor))  # borrowed from the handle
