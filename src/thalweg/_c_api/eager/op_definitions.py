"""Ops that are defined in C, and their shape functions. Each becomes a raw op that runs between compiled regions."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from thalweg._c_api.declaring import Header
from thalweg._c_api.eager.execution import invalid
from thalweg._c_api.eager.kernels import KERNELS, Call, Kernel
from thalweg._c_api.eager.op_specs import DeclaredSignature
from thalweg._c_api.handles import existing, handle, release
from thalweg._c_api.header import C_API
from thalweg._c_api.status import Draft, Status
from thalweg._engine import primitives as p
from thalweg._engine.base import errors, nest
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import registry
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.signature import Argument
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.formats.values import encode_attr
from thalweg._engine.ops.rules import no_work

OPS = Header(
    "tensorflow/c/ops.h",
    [C_API],
    opaque="TF_OpDefinitionBuilder TF_ShapeInferenceContext TF_ShapeHandle TF_DimensionHandle",
)


def _dtypes(arguments: Sequence[Argument], attrs: dict[str, Any]) -> list[DType]:
    return [dtype for argument in arguments for dtype in argument.dtypes(attrs)]


class _Definition(Draft):
    """A TF_OpDefinitionBuilder, and then the meaning and shape rule of its op."""

    def __init__(self, name: str) -> None:
        self.name, self.is_stateful = name, False
        self.specs: dict[str, list[str]] = {"Input": [], "Output": [], "Attr": []}
        self.shape_function: Any = None
        self._kernels: Lru[Kernel] = Lru(256)  # of a stateless op, by attributes

    def register(self) -> None:
        release(self)
        self.check()
        self._signature = DeclaredSignature(self.name, *self.specs.values())
        state = (lambda **attrs: Kernel(self.name, attrs)) if self.is_stateful else None
        op = RawOp(self._signature, self._meaning, {}, self._shapes, no_work, state)
        if registry.find(self.name) or registry.OPS.setdefault(self.name, op) is not op:
            raise errors.AlreadyExistsError(None, None, f"There already is an op named {self.name}.")
        op.gradient_function = registry.GRADIENTS.get(self.name)
        registry.USER_OPS.add(self.name)
        KERNELS.setdefault(self.name, [])

    def _meaning(self, /, *inputs: Any, state: Kernel | None = None, **attrs: Any) -> Any:
        p.require_eager()
        if state is None:
            key = tuple([encode_attr(value).SerializeToString() for value in attrs.values()])
            state = self._kernels.get(key) or self._kernels.put(key, Kernel(self.name, attrs))
        outputs = self._signature.outputs
        typed = list(zip(nest.flatten(inputs), _dtypes(self._signature.inputs, attrs)))
        results = iter(state.run(typed, _dtypes(outputs, attrs)))
        groups = [[next(results) for _ in x.dtypes(attrs)] if x.is_list else next(results) for x in outputs]
        return groups[0] if len(groups) == 1 else groups

    def _shapes(self, /, *inputs: Any, **attrs: Any) -> Any:
        tensors, outputs = nest.flatten(inputs), self._signature.outputs
        # The engine asks about eager tensors only to explain a failure, which the kernel has done itself.
        if not self.shape_function or any(isinstance(x, EagerTensor) for x in tensors):
            return None
        call, status = Call(self.name, attrs, [x.shape for x in tensors], _dtypes(outputs, attrs)), Status()
        with call.lent() as context:
            self.shape_function(context, handle(status))
            release(status)
            call.fail(status)
        shapes = [call.outputs.get(index) for index in range(len(call.output_dtypes))]
        return shapes[0] if len(outputs) == 1 and not outputs[0].is_list else shapes


OPS.function("TF_OpDefinitionBuilder* TF_NewOpDefinitionBuilder(const char* name)")(_Definition)
OPS.function("void TF_RegisterOpDefinition(TF_OpDefinitionBuilder* builder, TF_Status* status)")(_Definition.register)
OPS.function("void TF_DeleteOpDefinitionBuilder(TF_OpDefinitionBuilder* builder?)")(release)
for _part in ("Input", "Output", "Attr"):
    OPS.function(f"void TF_OpDefinitionBuilderAdd{_part}(TF_OpDefinitionBuilder* builder, const char* spec)")(
        lambda definition, spec, part=_part: definition.specs[part].append(spec)
    )
# These permit rewrites that we don't make, or concern references, which an op from C can't take.
for _flag in ("IsCommutative", "IsAggregate", "AllowsUninitializedInput"):
    OPS.ignored(f"void TF_OpDefinitionBuilderSet{_flag}(TF_OpDefinitionBuilder* builder, bool value)")


@OPS.function("void TF_OpDefinitionBuilderSetIsStateful(TF_OpDefinitionBuilder* builder, bool value)")
def _(definition: _Definition, value: bool) -> None:
    definition.is_stateful = value


@OPS.function("""void TF_OpDefinitionBuilderSetShapeInferenceFunction(TF_OpDefinitionBuilder* builder,
    void (*function)(TF_ShapeInferenceContext* ctx, TF_Status* status))""")
def _(definition: _Definition, function: Any) -> None:
    definition.shape_function = function


@dataclasses.dataclass
class _Cell:
    """A TF_ShapeHandle or a TF_DimensionHandle."""

    value: Any = None


OPS.function("TF_ShapeHandle* TF_NewShapeHandle(void)")(lambda: _Cell(TensorShape(None)))
OPS.function("TF_DimensionHandle* TF_NewDimensionHandle(void)")(_Cell)
OPS.function("void TF_DeleteShapeHandle(TF_ShapeHandle* shape?)")(release)
OPS.function("void TF_DeleteDimensionHandle(TF_DimensionHandle* size?)")(release)
OPS.function("int TF_DimensionHandleValueKnown(TF_DimensionHandle* size)")(lambda size: size.value is not None)
OPS.function("int64_t TF_DimensionHandleValue(TF_DimensionHandle* size)")(lambda x: -1 if x.value is None else x.value)


def _query(result: str, name: str, *parameters: str) -> Any:
    listed = ", ".join(["TF_ShapeInferenceContext* ctx", *parameters])
    return OPS.function(f"{result} TF_ShapeInferenceContext{name}({listed})")


_SHAPE, _RESULT, _STATUS = "TF_ShapeHandle* shape", "TF_ShapeHandle* result", "TF_Status* status"
_query("int64_t", "NumInputs")(lambda call: len(call.inputs))
_query("TF_ShapeHandle*", "Scalar")(lambda call: _Cell(TensorShape([])))
_query("TF_ShapeHandle*", "VectorFromSize", "size_t size")(
    lambda call, size: _Cell(TensorShape([size if size < 2**63 else None]))  # -1, unsigned
)
_query("int64_t", "Rank", _SHAPE)(lambda call, shape: -1 if shape.value.rank is None else shape.value.rank)
_query("int", "RankKnown", _SHAPE)(lambda call, shape: shape.value.rank is not None)
_query("void", "SetUnknownShape", _STATUS)(lambda call: call.outputs.clear())


@_query("void", "GetInput", "int index", _RESULT, _STATUS)
def _(call: Call, index: int, result: _Cell) -> None:
    if not 0 <= index < len(call.inputs):
        raise invalid(f"{call.op_name} has no input {index}.")
    result.value = call.inputs[index]


@_query("void", "SetOutput", "int index", _SHAPE, _STATUS)
def _(call: Call, index: int, shape: _Cell) -> None:
    if not 0 <= index < len(call.output_dtypes):
        raise invalid(f"{call.op_name} has no output {index}.")
    call.outputs[index] = shape.value


@_query("void", "_GetAttrType", "const char* name", "TF_DataType* value", _STATUS)
def _(call: Call, name: str, place: Any) -> None:
    existing(place)[0] = call.attr(name, DType, is_list=False).as_datatype_enum


def _rank_check(name: str, method: Any) -> None:
    @_query("void", name, _SHAPE, "int64_t rank", _RESULT, _STATUS)
    def _(call: Call, shape: _Cell, rank: int, result: _Cell) -> None:
        result.value = method(shape.value, rank)


_rank_check("WithRank", TensorShape.with_rank)
_rank_check("WithRankAtLeast", TensorShape.with_rank_at_least)
_rank_check("WithRankAtMost", TensorShape.with_rank_at_most)


@_query("void", "Dim", _SHAPE, "int64_t index", "TF_DimensionHandle* result")
def _(call: Call, shape: _Cell, index: int, result: _Cell) -> None:
    rank = shape.value.rank or 0
    result.value = shape.value[index] if -rank <= index < rank else None


@_query("void", "Subshape", _SHAPE, "int64_t start", "int64_t end", _RESULT, _STATUS)
def _(call: Call, shape: _Cell, start: int, end: int, result: _Cell) -> None:
    if (rank := shape.value.rank) is not None:
        first, last = (min(x, rank) if x >= 0 else x + rank for x in (start, end))
        if not 0 <= first <= last:
            raise invalid(f"A shape of rank {rank} has no part from {start} to {end}.")
    result.value = shape.value if rank is None else shape.value[start:end]


@_query("void", "ConcatenateShapes", _SHAPE, "TF_ShapeHandle* second", _RESULT, _STATUS)
def _(call: Call, first: _Cell, second: _Cell, result: _Cell) -> None:
    result.value = first.value.concatenate(second.value)
