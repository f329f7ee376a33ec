"""Loads the library into a Python program, which then shares its tapes and ops with C."""

import ctypes
import sys
from ctypes import byref, c_int, c_void_p, py_object

import numpy as np
import pytest

import thalweg as tf

library = ctypes.CDLL(sys.argv[1])
library.TF_NewStatus.restype, library.TF_Message.restype = c_void_p, ctypes.c_char_p
status = c_void_p(library.TF_NewStatus())
# As a C++ client's static objects are, it is deleted after Python has ended.
ctypes.CDLL(None).__cxa_atexit(library.TF_DeleteStatus, status, None)


def call(name, *arguments):
    function = getattr(library, name)
    function.restype = c_void_p
    result = c_void_p(function(*arguments))
    assert library.TF_GetCode(status) == 0, library.TF_Message(status)
    return result


def square_in_c(x):
    op = call("TF_NewAbstractOp", call("TF_NewEagerExecutionContext", call("TFE_NewContextOptions"), status))
    call("TF_AbstractOpSetOpType", op, b"Square", status)
    outputs = call("TF_NewOutputList")
    call("TF_ExecuteOperation", op, 1, byref(call("Thalweg_HandleFromPython", py_object(x), status)), outputs, status)
    return ctypes.cast(call("Thalweg_HandleToPython", call("TF_OutputListGet", outputs, 0), status), py_object).value


def define(name, inputs, outputs, attrs):
    """Registers an op, and gives the status's code."""
    builder = call("TF_NewOpDefinitionBuilder", name)
    for part, specs in {"Input": inputs, "Output": outputs, "Attr": attrs}.items():
        for spec in specs:
            call(f"TF_OpDefinitionBuilderAdd{part}", builder, spec)
    library.TF_RegisterOpDefinition(builder, status)
    code = library.TF_GetCode(status)
    library.TF_SetStatus(status, 0, b"")
    return code


@ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
def pass_last(kernel, context):
    context, tensor = c_void_p(context), c_void_p()
    call("TF_GetInput", context, c_int(library.TF_NumInputs(context) - 1), byref(tensor), status)
    call("TF_SetOutput", context, 0, tensor, status)
    call("TF_DeleteTensor", tensor)


x = tf.Variable([1.0, 2.0])
with tf.GradientTape() as tape:
    y = 3 * square_in_c(x)
np.testing.assert_array_equal(tape.gradient(y, x), [6, 12])

last = [b"xs: N * T"], [b"y: T"], [b"N: int >= 2", b"T: {numbertype, string}", b"s: shape = { dim { size: 2 } }"]
assert define(b"Last", *last) == 0
assert define(b"Last", *last) == tf.errors.ALREADY_EXISTS
assert define(b"Bad", [b"x: Undeclared"], [], []) == tf.errors.INVALID_ARGUMENT
assert define(b"Bad", [], [], [b"n: int = 'text'"]) == tf.errors.INVALID_ARGUMENT
assert define(b"Bad", [b"x: Ref(float)"], [], []) == tf.errors.UNIMPLEMENTED
call("TF_RegisterKernelBuilder", b"Last", call("TF_NewKernelBuilder", b"Last", b"CPU", None, pass_last, None), status)
tf.RegisterGradient("Last")(lambda op, grad: [None] * (len(op.inputs) - 1) + [grad])

assert tf.raw_ops.Last(xs=["a", "b"]).numpy() == b"b"
with pytest.raises(tf.errors.InvalidArgumentError, match="N must be at least 2"):
    tf.raw_ops.Last(xs=[1.0])
with tf.GradientTape() as tape:
    y = tf.function(lambda: 2 * tf.raw_ops.Last(xs=[x + 1, x * x]))()
np.testing.assert_array_equal(y, [2, 8])
np.testing.assert_array_equal(tape.gradient(y, x), [4, 8])
