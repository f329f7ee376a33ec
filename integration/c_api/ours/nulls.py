"""Calls every function with NULL for its plain pointers, with wrong numbers, and with each handle NULL in turn.

None may crash or fail with TF_INTERNAL, and one that needs a handle must say that it is missing.
"""

import itertools
import sys

import cffi
import numpy as np

import thalweg as tf
from thalweg._engine.base import errors

ffi = cffi.FFI()
ffi.cdef("uintptr_t TF_NewStatus(void);")
c = ffi.dlopen(sys.argv[1])
status = c.TF_NewStatus()

# These need the library to have started.
from thalweg._c_api import boundary, building, declaring  # noqa: E402
from thalweg._c_api.eager.kernels import Call  # noqa: E402
from thalweg._c_api.handles import handle, held  # noqa: E402

FUNCTIONS = [x for x in declaring.functions() if callable(x.body) and x.name != "TF_NewStatus"]
declared = [*(x.types for x in declaring.HEADERS.values()), *(f"{x.prototype()};" for x in FUNCTIONS)]
ffi.cdef(building._with_integer_handles("\n".join(declared)))
ATTRS = {"dtype": tf.float32, "value": np.ones(2, np.float32), "s": b"text", "strings": (b"a",), "i": 1, "ints": (1,)}
NAMES = [ffi.NULL, b"Neg", *(name.encode() for name in ATTRS)]


def operation():
    description = c.TF_NewOperation(graph, b"Const", b"op%d" % next(serials))
    c.TF_SetAttrType(description, b"dtype", 1)
    c.TF_SetAttrTensor(description, b"value", MAKERS["TF_Tensor"](), status)
    return c.TF_FinishOperation(description, status)


def call():
    return handle(Call("Mine", ATTRS, [(ATTRS["value"], tf.float32)], [tf.float32]))


def eager_tensor():
    return c.TFE_NewTensorHandle(MAKERS["TF_Tensor"](), status)


def traced():
    return c.TF_FinalizeFunction(c.TF_CreateFunction(b"f", status), c.TF_NewOutputList(), status)


def failed():
    c.TF_SetStatus(made := c.TF_NewStatus(), errors.ABORTED, b"")
    return made


MAKERS = {
    "TF_Status": failed,
    "TF_Tensor": lambda: c.TF_AllocateTensor(1, [2], 1, 8),
    "TF_Graph": lambda: graph,
    "TF_Operation": operation,
    "TF_OperationDescription": lambda: c.TF_NewOperation(graph, b"NoOp", b"new"),
    "TF_Function": traced,
    "TF_FunctionOptions": lambda: 0,
    "TF_ImportGraphDefResults": lambda: c.TF_GraphImportGraphDefWithResults(
        graph, c.TF_NewBuffer(), c.TF_NewImportGraphDefOptions(), status
    ),
    "TF_Session": lambda: c.TF_NewSession(graph, c.TF_NewSessionOptions(), status),
    "TF_DeviceList": lambda: c.TFE_ContextListDevices(MAKERS["TFE_Context"](), status),
    "TFE_ContextOptions": c.TFE_NewContextOptions,
    "TFE_Context": lambda: c.TFE_NewContext(c.TFE_NewContextOptions(), status),
    "TFE_TensorHandle": eager_tensor,
    "TFE_TensorDebugInfo": lambda: c.TFE_TensorHandleTensorDebugInfo(eager_tensor(), status),
    "TFE_Op": lambda: c.TFE_NewOp(MAKERS["TFE_Context"](), b"Const", status),
    "TF_ExecutionContext": lambda: c.TF_CreateFunction(b"f", status),
    "TF_AbstractTensor": eager_tensor,
    "TF_AbstractOp": lambda: c.TF_NewAbstractOp(MAKERS["TFE_Context"]()),
    "TF_AbstractFunction": traced,
    "TF_AttrBuilder": lambda: c.TF_NewAttrBuilder(b"Neg"),
    "TF_OpDefinitionBuilder": lambda: c.TF_NewOpDefinitionBuilder(b"Mine"),
    "TF_KernelBuilder": lambda: c.TF_NewKernelBuilder(b"Mine", b"CPU", ffi.NULL, ffi.NULL, ffi.NULL),
    "TF_OpKernelConstruction": call,
    "TF_OpKernelContext": call,
    "TF_ShapeInferenceContext": lambda: handle(Call("Mine", ATTRS, [tf.TensorShape([2])], [tf.float32])),
    "Thalweg_Tape": lambda: c.Thalweg_StartTape([eager_tensor()], 1, status),
}


def is_handle(x):
    return x.type[:-1] in declaring.OPAQUE and x.name != "status"


def argument(x, number, name):
    if is_handle(x):
        return (MAKERS.get(kind := x.type[:-1]) or getattr(c, kind.replace("TF_", "TF_New")))()
    if x.name == "status":
        return status
    if x.type == "char*" and "const" in x.text and not x.length:
        return name
    if x.type.endswith("*") or x.type in ("callback", "TF_PayloadVisitor"):
        return ffi.NULL
    if x.type in ("TF_Output", "TF_Input"):
        return operation(), number
    if x.type == "TF_Shape":
        return number, ffi.NULL
    return bool(number) if x.type == "bool" else abs(number) if x.type in ("size_t", "unsignedchar") else number


def attempt(function, number, name, missing=None):
    """The codes that a call fails with."""
    global graph
    graph = c.TF_NewGraph()
    arguments = [0 if x is missing else argument(x, number, name) for x in function.parameters]
    arguments = [
        x % 2**32 if kind.kind == "enum" else x
        for x, kind in zip(arguments, ffi.typeof(getattr(c, function.name)).args)
    ]
    failures.clear()
    getattr(c, function.name)(*arguments)
    if internal := [message for code, message in failures if code == errors.INTERNAL]:
        faults[function.name] = internal
    if function.status:
        assert [held[status].code] == ([code for code, _ in failures] or [errors.OK]), function.name
    return [code for code, _ in failures]


failures, faults, serials, describe = [], {}, itertools.count(), boundary.describe
boundary.describe = lambda error: failures.append(describe(error)) or failures[-1]
for function in FUNCTIONS:
    types = {x.type for x in function.parameters}
    numbers = (-1, 0, 1, 99) if any(x[-1] != "*" for x in types) else [0]
    if function.name != "TF_GetAllOpList":  # it has no parameters, and imports every op
        for number, name in itertools.product(numbers, NAMES if "char*" in types else [None]):
            attempt(function, number, name)
    for x in filter(is_handle, function.parameters):
        codes = attempt(function, 0, b"Neg", missing=x)
        assert x.mark or codes == [errors.INVALID_ARGUMENT], (function.name, x.name)
assert not faults, faults
