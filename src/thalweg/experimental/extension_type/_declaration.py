"""Reads the body of an ExtensionType's class, and gives it and its Spec their constructors."""

from __future__ import annotations

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from thalweg._engine.base import introspection
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.context import entered
from thalweg.experimental.extension_type._fields import Converter, converter

# Our own attributes have this prefix, which is the one that TensorFlow keeps users from.
_PREFIX = "_tf_extension_type"
_CONSTRUCTING = f"{_PREFIX}_constructing"
_RESERVED = frozenset(
    {"self", "value_type", "is_compatible_with", "most_specific_compatible_type", "_type_spec", "_keras_mask"}
    | {"_serialize", "_deserialize", "_component_specs", "_to_components", "_from_components"}
    | {"_flat_tensor_specs", "_to_tensor_list", "_from_compatible_tensor_list"}
)
_EMPTY = inspect.Parameter.empty


class Fields:
    """The fields of one ExtensionType, which its Spec shares."""

    def __init__(self, cls: type) -> None:
        self._cls = cls
        bases = [base for base in reversed(cls.__mro__) if base is not CompositeTensor]
        self.annotations = {name: x for base in bases for name, x in introspection.annotations_of(base).items()}
        self.defaults = {name: getattr(cls, name) for name in self.annotations if hasattr(cls, name)}

    @functools.cached_property
    def converters(self) -> dict[str, Converter]:
        """Raises NameError while an annotation mentions a class that isn't defined yet."""
        hints = typing.get_type_hints(self._cls, localns={self._cls.__name__: self._cls})
        return {name: converter(hints[name]) for name in self.annotations}

    def check(self) -> None:
        """Raises an error for a class that is badly declared."""
        own = vars(self._cls)
        check_names([*self.annotations, *own.keys() - {"Spec"}], self._cls.__name__, also={"Spec"})
        for name, value in own.items():
            is_method = callable(value) or isinstance(value, property | classmethod)
            is_alias = typing.get_origin(value) is not None
            if not (is_method or is_alias or name in self.annotations or name.startswith(("__", "_abc_"))):
                raise ValueError(f"The field {name} of {self._cls.__name__} needs a type annotation.")
        with contextlib.suppress(NameError), entered(None):
            for name, convert in self.converters.items():
                if name in self.defaults:
                    convert(self.defaults[name], f"The default of {name}", False)

    def signature(self, for_spec: bool) -> inspect.Signature:
        """One parameter for each field. From a required one that follows a default, they are keyword-only."""
        parameters, kind = [], inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(inspect.Parameter("self", kind))
        for name, annotation in self.annotations.items():
            default = _EMPTY if for_spec else self.defaults.get(name, _EMPTY)
            if default is _EMPTY and parameters[-1].default is not _EMPTY:
                kind = inspect.Parameter.KEYWORD_ONLY  # type: ignore[assignment]
            parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))
        return inspect.Signature(parameters)


def check_names(names: Iterable[str], owner: str, also: Iterable[str] = ()) -> None:
    """Raises ValueError if a class uses a name that it must leave alone."""
    taken = _RESERVED.union(also)
    for name in names:
        if name in taken or name.lower().startswith(_PREFIX):
            raise ValueError(f"{owner} can't define {name!r}: the name is reserved, or belongs to a field.")


class Immutable:
    """The base of values and specs. Only a constructor can set attributes, and only the fields."""

    if typing.TYPE_CHECKING:  # an annotation would declare a field
        _tf_extension_type_fields: typing.ClassVar[Fields]

    def __validate__(self) -> None:
        """Override this to check the fields, which have been converted. Every constructor ends by calling it."""

    @classmethod
    def _tf_extension_type_of(cls, fields: Any) -> Self:
        """An instance with fields that are known to be valid."""
        result = object.__new__(cls)
        vars(result).update(fields)
        return result

    def _tf_extension_type_items(self) -> dict[str, Any]:
        """The fields, in the order of their declaration."""
        return {name: vars(self)[name] for name in self._tf_extension_type_fields.annotations}

    def _tf_extension_type_may_change(self, name: str) -> None:
        own = _CONSTRUCTING in vars(self) and name in self._tf_extension_type_fields.annotations
        if not own and name != "_keras_mask":
            raise AttributeError(
                f"Can't change {name!r}: a {type(self).__name__} is immutable, and its constructor can only set fields."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        self._tf_extension_type_may_change(name)
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        self._tf_extension_type_may_change(name)
        object.__delattr__(self, name)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._tf_extension_type_items().items())
        return f"{type(self).__qualname__}({fields})"


def _assigning(signature: inspect.Signature, qualname: str) -> Callable[..., None]:
    def __init__(self: Any, /, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        vars(self).update(list(bound.arguments.items())[1:])

    __init__.__signature__, __init__.__qualname__ = signature, f"{qualname}.__init__"  # type: ignore[attr-defined]
    return __init__


def _convert(state: dict[str, Any], converters: Mapping[str, Converter], owner: str, for_spec: bool) -> None:
    if missing := converters.keys() - state.keys():
        raise ValueError(f"The constructor of {owner} must set the fields {sorted(missing)}.")
    for name, convert in converters.items():
        state[name] = convert(state[name], name, for_spec)


def give_constructor(cls: Any, for_spec: bool) -> None:
    """Makes the class's own `__init__`, or else one that takes each field, end by converting and validating."""
    assign = vars(cls).get("__init__") or _assigning(
        cls._tf_extension_type_fields.signature(for_spec), cls.__qualname__
    )

    @functools.wraps(assign)
    def construct(self: Any, /, *args: Any, **kwargs: Any) -> None:
        state = vars(self)
        if _CONSTRUCTING in state:  # a subclass's constructor has called this one, and will finish the work
            assign(self, *args, **kwargs)
            return
        state[_CONSTRUCTING] = True
        assign(self, *args, **kwargs)
        del state[_CONSTRUCTING]
        _convert(state, self._tf_extension_type_fields.converters, type(self).__name__, for_spec)
        self.__validate__()

    cls.__init__ = construct
