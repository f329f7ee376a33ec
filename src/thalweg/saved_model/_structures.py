"""Python values for the messages that describe a saved function's parameters, arguments and results."""

from __future__ import annotations

import collections
import functools
from inspect import Parameter, Signature
from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.formats import values
from thalweg._engine.formats.encoding import Malformed

_ANY_ARGUMENTS = Signature([Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)])


class UnsupportedSpec:
    """Stands for the spec of a ragged tensor, a variable or another value that is not a plain tensor."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name


@functools.lru_cache(maxsize=256)  # so that equal descriptions give one class
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    try:
        return collections.namedtuple(name, fields)
    except ValueError as problem:
        raise Malformed(str(problem)) from None


def decode_structure(proto: Any) -> Any:
    """The nest that a StructuredValue describes."""
    kind = proto.WhichOneof("kind")
    if kind is None:
        raise Malformed("a value in its signature is unset")
    value = getattr(proto, kind)
    match kind:
        case "none_value":
            return None
        case "list_value":
            return [decode_structure(item) for item in value.values]
        case "tuple_value":
            return tuple(decode_structure(item) for item in value.values)
        case "dict_value":
            return {key: decode_structure(value.fields[key]) for key in sorted(value.fields)}
        case "named_tuple_value":
            cls = _named_tuple(value.name, tuple(pair.key for pair in value.values))
            return cls(*[decode_structure(pair.value) for pair in value.values])
        case "tensor_spec_value" | "bounded_tensor_spec_value":
            return TensorSpec(values.decode_shape(value.shape), values.decode_dtype(value.dtype), value.name or None)
        case "type_spec_value":
            return UnsupportedSpec(value.type_spec_class_name or "TypeSpec")
        case "tensor_shape_value":
            return values.decode_shape(value)
        case "tensor_dtype_value":
            return values.decode_dtype(value)
        case "tensor_value":
            return decode_constant(value)
        case "numpy_value":
            return values.decode_tensor(value)
    return value


def decode_constant(proto: Any) -> EagerTensor:
    """The tensor for a TensorProto."""
    array = values.decode_tensor(proto)
    return EagerTensor(array, dtypes.as_dtype(array.dtype))


def decode_arguments(proto: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The `(args, kwargs)` that a function was traced for."""
    match decode_structure(proto):
        case (tuple() | list() as args, dict() as kwargs):
            return tuple(args), kwargs
    raise Malformed("its input signature is not a pair of arguments and keywords")


def decode_parameters(function_spec: Any) -> Signature:
    """The Python signature in a FunctionSpec. Old files may have none, which allows any arguments."""
    if not function_spec.HasField("fullargspec"):
        return _ANY_ARGUMENTS
    spec = decode_structure(function_spec.fullargspec)
    try:
        defaults = dict(zip(reversed(spec.args), reversed(spec.defaults or ()))) | (spec.kwonlydefaults or {})
        kinds = [
            (Parameter.POSITIONAL_OR_KEYWORD, spec.args[int(function_spec.is_method) :]),
            (Parameter.VAR_POSITIONAL, [spec.varargs] if spec.varargs else []),
            (Parameter.KEYWORD_ONLY, spec.kwonlyargs),
            (Parameter.VAR_KEYWORD, [spec.varkw] if spec.varkw else []),
        ]
        return Signature(
            [
                Parameter(name, kind, default=defaults.get(name, Parameter.empty))
                for kind, names in kinds
                for name in names
            ]
        )
    except (AttributeError, IndexError, TypeError, ValueError) as problem:
        raise Malformed(f"its parameters are not those of a Python function: {problem}") from None


def specs_in(structure: Any) -> list[TensorSpec]:
    """The TensorSpecs among a nest's leaves."""
    return [leaf for leaf in nest.flatten(structure) if isinstance(leaf, TensorSpec)]
