"""The messages that describe a function's parameters, arguments and results. `_structures` reads them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import spec_names
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.core.type_spec import NoneTensorSpec, TypeSpec
from thalweg._engine.formats import schemas, values
from thalweg.saved_model._structures import SPEC_CLASSES

_KINDS = {name.rpartition(".")[2]: kind for kind, name in SPEC_CLASSES.items()} | {"VariableSpec": "VARIABLE_SPEC"}


class NotEncodable(ValueError):
    """A SavedModel has no way to describe a value."""


def encode_structure(value: Any) -> Any:
    """The StructuredValue for a nest of specs and plain Python values."""
    return schemas.message("StructuredValue")(**dict([_field(value)]))


def _field(value: Any) -> tuple[str, Any]:
    match value:
        case None:
            return "none_value", {}
        case bool():
            return "bool_value", value
        case int() if -(2**63) <= value < 2**63:
            return "int64_value", value
        case float():
            return "float64_value", value
        case str():
            return "string_value", value
        case DType():
            return "tensor_dtype_value", value.as_datatype_enum
        case TensorShape():
            return "tensor_shape_value", values.encode_shape(value)
        case TensorSpec():
            return "tensor_spec_value", value.experimental_as_proto()
        case TypeSpec():
            return "type_spec_value", encode_type_spec(value)
        case EagerTensor() if value.dtype.is_numpy_compatible:
            return "tensor_value", values.encode_tensor(value._array)
        case np.ndarray() | np.generic() if value.dtype.kind in "biufc":
            return "numpy_value", values.encode_tensor(np.asarray(value))
        case tuple() if hasattr(value, "_fields"):
            pairs = [{"key": key, "value": encode_structure(item)} for key, item in zip(value._fields, value)]
            return "named_tuple_value", {"name": type(value).__name__, "values": pairs}
        case list() | tuple():
            return "list_value" if isinstance(value, list) else "tuple_value", {"values": map(encode_structure, value)}
        case Mapping() if all(isinstance(key, str) for key in value):
            return "dict_value", {"fields": {key: encode_structure(item) for key, item in value.items()}}
    raise NotEncodable(f"a SavedModel can't describe {value!r}")


def encode_type_spec(spec: TypeSpec) -> Any:
    """The TypeSpecProto for any spec but a TensorSpec."""
    cls = type(spec)
    if cls.__name__ in _KINDS and cls.__module__.startswith("thalweg."):
        kind, name = _KINDS[cls.__name__], cls.__name__
    elif registered := "tf.NoneTensorSpec" if cls is NoneTensorSpec else spec_names.name_of(cls):
        is_extension = any(base.__name__ == "ExtensionTypeSpec" for base in cls.__mro__)
        kind, name = "EXTENSION_TYPE_SPEC" if is_extension else "REGISTERED_TYPE_SPEC", registered
    else:
        raise NotEncodable(f"the class of {spec!r} has no registered name; give an ExtensionType a `__name__`")
    return schemas.message("TypeSpecProto")(
        type_spec_class=kind,
        type_spec_class_name=name,
        type_state=encode_structure(spec._serialize()),
        num_flat_components=len(spec.flatten()),
    )


def encode_parameters(signature: inspect.Signature, input_signature: Any = None) -> Any:
    """The FunctionSpec for a Python signature."""

    def named(*kinds: Any) -> dict[str, Any]:
        return {name: p.default for name, p in signature.parameters.items() if p.kind in kinds}

    kind = inspect.Parameter
    positional, keywords = named(kind.POSITIONAL_ONLY, kind.POSITIONAL_OR_KEYWORD), named(kind.KEYWORD_ONLY)
    is_method = next(iter(positional), "") == "self"  # TensorFlow drops a parameter of that name, so it gets a spare
    spec = inspect.FullArgSpec(
        ["self"] * is_method + list(positional),
        next(iter(named(kind.VAR_POSITIONAL)), None),
        next(iter(named(kind.VAR_KEYWORD)), None),
        tuple(default for default in positional.values() if default is not kind.empty) or None,
        list(keywords),
        {name: default for name, default in keywords.items() if default is not kind.empty} or None,
        {},
    )
    return schemas.message("FunctionSpec")(
        fullargspec=encode_structure(spec), is_method=is_method, input_signature=encode_structure(input_signature)
    )
