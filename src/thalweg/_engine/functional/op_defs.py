"""A raw op's OpDef, derived from its signature."""

from __future__ import annotations

import typing
from typing import Any, Literal

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.signature import Argument
from thalweg._engine.formats import schemas
from thalweg._engine.formats.values import encode_attr

_KINDS = {
    int: "int",
    float: "float",
    bool: "bool",
    DType: "type",
    TensorShape: "shape",
    Array: "tensor",
    FuncGraph: "func",
}


def _kind(annotation: Any) -> str:
    if typing.get_origin(annotation) is tuple:
        return f"list({_kind(typing.get_args(annotation)[0])})"
    if annotation is tuple:  # a hint whose default is empty
        return "list(string)"
    return _KINDS.get(annotation, "string")


def _arg_def(argument: Argument) -> dict[str, Any]:
    if isinstance(argument.type, DType):
        typed: dict[str, Any] = {"type": argument.type.as_datatype_enum}
    else:
        typed = {"type_list_attr" if argument.mixed else "type_attr": argument.type}
    return {"name": argument.name, "number_attr": argument.length, **typed}


def to_op_def(op: RawOp) -> Any:
    """The OpDef of an op. Its allowed dtypes are those that Thalweg runs."""
    signature = op.signature
    arguments = (*signature.inputs, *signature.outputs)
    kinds = {name: _kind(type(default)) for name, default in signature.defaults.items()}
    kinds |= {name: _kind(annotation) for name, annotation in signature.parameters.items()}
    kinds |= {a.type: "list(type)" if a.mixed else "type" for a in arguments if isinstance(a.type, str)}
    kinds |= {a.length: "int" for a in arguments if a.length}
    proto = schemas.message("OpDef")(
        name=op.name,
        input_arg=map(_arg_def, signature.inputs),
        output_arg=map(_arg_def, signature.outputs),
        is_stateful=bool(op.state or op.effects or any(a.type is dtypes.resource for a in arguments)),
    )
    for name, kind in kinds.items():
        attr = proto.attr.add(name=name, type=kind)
        if signature.defaults.get(name) is not None:
            attr.default_value.CopyFrom(encode_attr(signature.defaults[name]))
        if name in signature.allowed:
            attr.allowed_values.list.type.extend(sorted(dtype.as_datatype_enum for dtype in signature.allowed[name]))
        elif typing.get_origin(annotation := signature.parameters.get(name)) is Literal:
            attr.allowed_values.CopyFrom(encode_attr(typing.get_args(annotation)))
    return proto
