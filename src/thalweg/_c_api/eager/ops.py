"""TFE_Op: its inputs and attributes, and running it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from thalweg._c_api.buffers import parse
from thalweg._c_api.eager.contexts import EAGER, EAGER_EXPERIMENTAL
from thalweg._c_api.eager.execution import Context, Handle, Op, invalid
from thalweg._c_api.handles import Text, existing, handle, held, read_bytes, read_items, release
from thalweg._c_api.header import ATTR_TYPES
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import devices
from thalweg._engine.formats.values import FunctionRef, decode_attr

EAGER.function("TFE_Op* TFE_NewOp(TFE_Context* ctx, const char* name, TF_Status* status)")(Op)
EAGER.function("const char* TFE_OpGetName(const TFE_Op* op, TF_Status* status)")(lambda op: _lent(op, op.name))
EAGER.function("const char* TFE_OpGetDevice(const TFE_Op* op, TF_Status* status)")(lambda op: _lent(op, op.device))
EAGER.function("TFE_Context* TFE_OpGetContext(const TFE_Op* op, TF_Status* status)")(lambda op: op.context)
EAGER.function("int TFE_OpGetFlatInputCount(const TFE_Op* op, TF_Status* status)", -1)(lambda op: len(op.inputs))
EAGER.function("void TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs[n], int n, TF_Status* status)")(
    Op.add_inputs
)


def _lent(op: Op, text: str) -> Any:
    return op.kept.setdefault(text, Text(text)).pointer


@EAGER.function("void TFE_DeleteOp(TFE_Op* op?)")
def _(op: Op | None) -> None:
    if op is not None:
        for value in (op, *op.kept.values()):
            release(value)


@EAGER.function("void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status)")
def _(op: Op, value: Handle) -> None:
    op.add_inputs((value,))


@EAGER.function("TFE_TensorHandle* TFE_OpGetFlatInput(const TFE_Op* op, int index, TF_Status* status)")
def _(op: Op, index: int) -> Handle:
    if not 0 <= index < len(op.inputs):
        raise invalid(f"{op.name} has {len(op.inputs)} inputs, so none at {index}.")
    if id(found := op.inputs[index]) not in held:  # the client has deleted it, so it lives only as long as the op
        op.kept[id(found)] = found
    return found


@EAGER.function("void TFE_OpSetDevice(TFE_Op* op, const char* device?, TF_Status* status)")
def _(op: Op, device: str | None) -> None:
    op.device = devices.merge("", device or "")


@EAGER.function("""TF_AttrType TFE_OpNameGetAttrType(TFE_Context* ctx, const char* op_name, const char* name,
    unsigned char* is_list, TF_Status* status)""")
def _attr_type(context: Context, op_name: str, name: str, is_list: Any) -> int:
    for attr in context.op_def(op_name).attr:
        if attr.name == name:
            existing(is_list)[0] = attr.type.startswith("list(")
            return ATTR_TYPES.index(attr.type.removeprefix("list(").removesuffix(")"))
    raise invalid(f"{op_name} has no attribute {name!r}.")


@EAGER.function(
    "TF_AttrType TFE_OpGetAttrType(TFE_Op* op, const char* name, unsigned char* is_list, TF_Status* status)"
)
def _(op: Op, name: str, is_list: Any) -> int:
    return _attr_type(op.context, op.name, name, is_list)


@EAGER.function("int TFE_OpGetInputLength(TFE_Op* op, const char* name, TF_Status* status)", failure=-1)
def _(op: Op, name: str) -> int:
    return op.length(op.context.op_def(op.name).input_arg, name)


@EAGER.function("int TFE_OpGetOutputLength(TFE_Op* op, const char* name, TF_Status* status)", failure=-1)
def _(op: Op, name: str) -> int:
    return op.length(op.context.op_def(op.name).output_arg, name)


@EAGER.function("void TFE_Execute(TFE_Op* op, TFE_TensorHandle** results, int* count, TF_Status* status)")
def _(op: Op, results: Any, count: Any) -> None:
    found = op.execute(count[0] if count and results else 0)
    for index, result in enumerate(found):
        results[index] = handle(result)
    if count:
        count[0] = len(found)
    op.inputs, op.groups = [], []  # as in TensorFlow, the op can be given new inputs and run again


def static_shape(dims: Any, rank: int) -> TensorShape:
    """The shape in a C array, where a negative rank or size is unknown."""
    if rank < 0:
        return TensorShape(None)
    return TensorShape([size if size >= 0 else None for size in read_items(dims, rank)])


def _function(op: Op) -> FunctionRef:
    return FunctionRef(op.name, dict(op.attrs))


def _setter(kind: str, parameters: str, convert: Callable[..., Any], header: Any = EAGER) -> None:
    @header.function(f"void TFE_OpSetAttr{kind}(TFE_Op* op, const char* name, {parameters})")
    def _(op: Op, name: str, *arguments: Any) -> None:
        op.attrs[name] = convert(*arguments)


def _array(tensor: CTensor) -> Any:
    return tensor.array().copy()


_setter("String", "const void* value[size], size_t size", bytes)
_setter("Int", "int64_t value", int)
_setter("Float", "float value", float)
_setter("Bool", "unsigned char value", bool)
_setter("Type", "TF_DataType value", lambda dtype: dtype)
_setter("Shape", "const int64_t* dims, const int rank, TF_Status* status", static_shape)
_setter("Tensor", "TF_Tensor* value, TF_Status* status", _array)
_setter("Function", "const TFE_Op* value", _function)
_setter("FunctionName", "const char* value[size], size_t size", lambda name: FunctionRef(name.decode(), {}))
_setter(
    "StringList",
    "const void* const* values[n], const size_t* sizes[n], int n",
    lambda *blocks: tuple(map(read_bytes, *blocks)),
)
_setter("IntList", "const int64_t* values[n], int n", tuple)
_setter("FloatList", "const float* values[n], int n", tuple)
_setter("BoolList", "const unsigned char* values[n], int n", lambda flags: tuple(map(bool, flags)))
_setter("TypeList", "const TF_DataType* values[n], int n", tuple)
_setter("FunctionList", "const TFE_Op** values[n], int n", lambda ops: tuple(map(_function, ops)))
_setter(
    "ShapeList",
    "const int64_t** dims[n], const int* ranks[n], int n, TF_Status* status",
    lambda dims, ranks: tuple(map(static_shape, dims, ranks)),
)
_setter(
    "ValueProto",
    "const void* proto[size], size_t size, TF_Status* status",
    lambda data: decode_attr(parse("AttrValue", data)),
    EAGER_EXPERIMENTAL,
)
