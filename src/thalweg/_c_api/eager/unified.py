"""The unified API, whose ops run at once or are traced to a function, as their context decides."""

from __future__ import annotations

import dataclasses
import threading
from typing import Any

from thalweg._c_api.declaring import Header
from thalweg._c_api.eager.contexts import EAGER, add_function
from thalweg._c_api.eager.execution import Context, Handle, Op, Options, invalid
from thalweg._c_api.eager.ops import static_shape
from thalweg._c_api.functions import CFunction
from thalweg._c_api.handles import item_at, release
from thalweg._c_api.status import failure
from thalweg._engine.base import errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core.context import entered
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.functional.exporter import Exporter

UNIFIED = Header(
    "tensorflow/c/eager/c_api_unified_experimental.h",
    [EAGER],
    opaque="TF_ExecutionContext TF_AbstractTensor TF_AbstractOp TF_AbstractFunction TF_OutputList",
    types="typedef struct TF_Shape { int num_dims; int64_t* dim_sizes; } TF_Shape;",
)


class _Trace(Context):
    """A context that adds its ops to a function."""

    def __init__(self, name: str) -> None:
        super().__init__(Options())
        with entered(None):
            self.graph = FuncGraph(name)
        self.lock = threading.Lock()

    def own(self, handles: list[Handle]) -> list[Any]:
        if any(isinstance(x.tensor, EagerTensor) or x.tensor.graph is not self.graph for x in handles):
            raise invalid(f"{self.graph.name} can use only its own tensors. Pass others as parameters.")
        return [x.tensor for x in handles]


@dataclasses.dataclass
class _AbstractOp:
    context: Context
    op: Op | None = None
    name: str | None = None

    def typed(self) -> Op:
        if self.op is None:
            raise failure(errors.FAILED_PRECONDITION, "Call TF_AbstractOpSetOpType first.")
        return self.op


@dataclasses.dataclass
class _OutputList:
    items: list[Handle] = dataclasses.field(default_factory=list)
    expected: int | None = None


def _tracing(context: Context) -> _Trace:
    if not isinstance(context, _Trace):
        raise invalid("This needs a context from TF_CreateFunction, not an eager one.")
    return context


@UNIFIED.function("TFE_Context* TF_ExecutionContextGetTFEContext(TF_ExecutionContext* ctx, TF_Status* status)")
def _eager(context: Context) -> Context:
    if isinstance(context, _Trace):
        raise invalid("This needs an eager context, not one from TF_CreateFunction.")
    return context


@UNIFIED.function("TFE_TensorHandle* TF_AbstractTensorGetEagerTensor(TF_AbstractTensor* tensor, TF_Status* status)")
def with_value(handle: Handle) -> Handle:
    if not isinstance(handle.tensor, EagerTensor):
        raise invalid(f"The traced tensor {handle.tensor.name} has no value.")
    return handle


UNIFIED.function("TF_AbstractTensor* TF_CreateAbstractTensorFromEagerTensor(TFE_TensorHandle* h, TF_Status* status)")(
    with_value
)
UNIFIED.function("TF_ExecutionContext* TF_NewEagerExecutionContext(TFE_ContextOptions* o, TF_Status* status)")(Context)
UNIFIED.function("TF_ExecutionContext* TF_CreateFunction(const char* name, TF_Status* status)")(_Trace)
UNIFIED.function("TF_AbstractOp* TF_NewAbstractOp(TF_ExecutionContext* ctx)")(_AbstractOp)
UNIFIED.function("TF_OutputList* TF_NewOutputList(void)")(_OutputList)
UNIFIED.function("int TF_OutputListNumOutputs(TF_OutputList* list)")(lambda outputs: len(outputs.items))
UNIFIED.function("TF_AbstractTensor* TF_OutputListGet(TF_OutputList* list, int i)")(lambda x, i: item_at(x.items, i))
for _kind in UNIFIED.opaque:
    UNIFIED.function(f"void TF_Delete{_kind.removeprefix('TF_')}({_kind}* value?)")(release)


@UNIFIED.function("void TF_SetTracingImplementation(const char* name, TF_Status* status)")
def _(name: str) -> None:
    if name not in ("graphdef", "mlir"):  # either ends in a FunctionDef
        raise invalid(f"The tracing implementation must be 'graphdef' or 'mlir', not {name!r}.")


@UNIFIED.function("""TF_AbstractTensor* TF_AddFunctionParameter(TF_ExecutionContext* ctx, TF_DataType dtype,
    TF_Shape shape, TF_Status* status)""")
def _(context: Context, dtype: DType, shape: Any) -> Handle:
    trace = _tracing(context)
    with trace.lock:
        parameter = trace.graph.placeholder(dtype, static_shape(shape.dim_sizes, shape.num_dims), "parameter")
        trace.graph.inputs.append(parameter)
    return Handle(parameter)


@UNIFIED.function("void TF_AbstractOpSetOpType(TF_AbstractOp* op, const char* type, TF_Status* status)")
def _(op: _AbstractOp, name: str) -> None:
    op.op = Op(op.context, name)


@UNIFIED.function("void TF_AbstractOpSetOpName(TF_AbstractOp* op, const char* name, TF_Status* status)")
def _(op: _AbstractOp, name: str) -> None:
    op.typed()
    op.name = name


@UNIFIED.function(
    "void TF_AbstractOpSetAttrType(TF_AbstractOp* op, const char* name, TF_DataType t, TF_Status* status)"
)
def _(op: _AbstractOp, name: str, dtype: DType) -> None:
    op.typed().attrs[name] = dtype


@UNIFIED.function("void TF_OutputListSetNumOutputs(TF_OutputList* list, int count, TF_Status* status)")
def _(outputs: _OutputList, count: int) -> None:
    outputs.expected = count


@UNIFIED.function("void TF_OutputListPushBack(TF_OutputList* list, TF_AbstractTensor* tensor, TF_Status* status)")
def _(outputs: _OutputList, tensor: Handle) -> None:
    outputs.items.append(tensor)


@UNIFIED.function("""void TF_ExecuteOperation(TF_AbstractOp* op, int count, TF_AbstractTensor* const* inputs[count],
    TF_OutputList* outputs, TF_Status* status)""")
def _(abstract: _AbstractOp, inputs: list[Handle], outputs: _OutputList) -> None:
    op, context = abstract.typed(), abstract.context
    if isinstance(context, _Trace):
        with context.lock, context.graph.as_default():
            outputs.items = list(map(Handle, op.apply(context.own(inputs), abstract.name, outputs.expected)))
    else:
        op.inputs = list(map(with_value, inputs))
        outputs.items = op.execute(outputs.expected)


@UNIFIED.function("""TF_AbstractFunction* TF_FinalizeFunction(TF_ExecutionContext* ctx, TF_OutputList* outputs,
    TF_Status* status)""")
def _(context: Context, outputs: _OutputList) -> CFunction:
    trace = _tracing(context)
    release(trace)  # this call ends the context, even if it fails
    trace.graph.outputs = trace.own(outputs.items)
    exporter = Exporter()
    definition = exporter.function_def(trace.graph)
    used = [function for function in exporter._functions.values() if function is not definition]
    definition.signature.name = trace.graph.name
    return CFunction(definition, used)


@UNIFIED.function("""void TF_ExecutionContextRegisterFunction(TF_ExecutionContext* ctx, TF_AbstractFunction* function,
    TF_Status* status)""")
def _(context: Context, function: CFunction) -> None:
    add_function(context, function)
