"""Python values for the messages that describe a saved function's parameters, arguments and results."""

from __future__ import annotations

import collections
import functools
import importlib
import operator
from inspect import Parameter, Signature
from typing import Any

import thalweg
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.shapes import as_shape
from thalweg._engine.core import spec_names
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.core.type_spec import NoneTensorSpec, TypeSpec
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import schemas, values
from thalweg._engine.formats.encoding import Malformed

_ANY_ARGUMENTS = Signature([Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)])


# By public name, so that each is imported only if a model uses it.
SPEC_CLASSES = {
    "SPARSE_TENSOR_SPEC": "SparseTensorSpec",
    "INDEXED_SLICES_SPEC": "IndexedSlicesSpec",
    "RAGGED_TENSOR_SPEC": "RaggedTensorSpec",
    "ROW_PARTITION_SPEC": "ragged._partition.RowPartitionSpec",
    "TENSOR_ARRAY_SPEC": "TensorArraySpec",
    "OPTIONAL_SPEC": "OptionalSpec",
    "DATA_DATASET_SPEC": "data.DatasetSpec",
    "DATA_ITERATOR_SPEC": "data.IteratorSpec",
}


class VariableSpec(TypeSpec):
    """Describes a variable that a saved function takes as an argument. Equal `alias_id`s mean the same variable."""

    _component_specs = (TensorSpec([], dtypes.resource),)
    value_type = Variable

    def __init__(self, shape: Any, dtype: Any, trainable: bool = True, alias_id: int | None = None) -> None:
        self.shape, self.dtype, self.trainable, self.alias_id = (
            as_shape(shape),
            dtypes.as_dtype(dtype),
            trainable,
            alias_id,
        )

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.trainable, self.alias_id

    def _to_components(self, value: Variable) -> tuple[Any]:
        value.note_use()
        return (value.handle,)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether a variable, or the spec of one, has this dtype and shape."""
        is_variable = isinstance(spec_or_value, Variable | VariableSpec)
        return is_variable and TensorSpec(self.shape, self.dtype).is_compatible_with(
            TensorSpec(spec_or_value.shape, spec_or_value.dtype)
        )


class UnsupportedSpec:
    """Stands for a spec whose class doesn't exist here, so that a function's other traces can be used."""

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
            return decode_type_spec(value)
        case "tensor_shape_value":
            return values.decode_shape(value)
        case "tensor_dtype_value":
            return values.decode_dtype(value)
        case "tensor_value":
            return decode_constant(value)
        case "numpy_value":
            return values.decode_tensor(value)
    return value


def decode_type_spec(proto: Any) -> Any:
    """The spec for a TypeSpecProto."""
    kind = schemas.enum_name("TypeSpecProto.TypeSpecClass", proto.type_spec_class)
    name, state = proto.type_spec_class_name or kind, decode_structure(proto.type_state)
    if (cls := _spec_class(kind, name)) is None or any(type(x) is UnsupportedSpec for x in nest.flatten(state)):
        return UnsupportedSpec(name)
    try:
        return cls._deserialize(state)
    except (AttributeError, LookupError, NotImplementedError, TypeError, ValueError) as problem:
        raise Malformed(f"it has an invalid {name}: {problem}") from None


def _spec_class(kind: str, name: str) -> Any:
    if kind == "VARIABLE_SPEC":
        return VariableSpec
    if kind in SPEC_CLASSES:
        return operator.attrgetter(SPEC_CLASSES[kind])(thalweg)
    if name == "tf.NoneTensorSpec":
        return NoneTensorSpec
    if name in ("tf.DynamicRaggedShape.Spec", "tf.StructuredTensor.Spec"):  # they get their names when first imported
        return operator.attrgetter(name.removeprefix("tf."))(thalweg.experimental)
    if (cls := spec_names.class_named(name)) is None and kind == "EXTENSION_TYPE_SPEC":
        return importlib.import_module("thalweg.experimental.extension_type._anonymous").AnonymousExtensionTypeSpec
    return cls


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
