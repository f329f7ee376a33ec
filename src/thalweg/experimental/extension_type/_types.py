"""ExtensionType, and the spec that each of its subclasses gets."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from thalweg._engine.base import nest
from thalweg._engine.core import raw, spec_names
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import is_composite, type_spec_from_value
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.type_spec import TypeSpec
from thalweg._top import composite_gradients
from thalweg.experimental.extension_type._declaration import Fields, Immutable, check_names, give_constructor
from thalweg.experimental.extension_type._fields import ImmutableDict, with_mappings


class ExtensionTypeSpec(Immutable, TypeSpec):
    """The base of each ExtensionType's `Spec`, which has the same fields, with specs for the tensors and composites."""

    value_type: Any

    @classmethod
    def from_value(cls, value: Any) -> Any:
        """The narrowest spec of a value."""
        leaves, structure = nest.split(as_dict(value))
        specs = [type_spec_from_value(x) if isinstance(x, Tensor) or is_composite(x) else x for x in leaves]
        return cls._tf_extension_type_of(nest.join(structure, specs))

    def _serialize(self) -> tuple[Any, ...]:
        return with_mappings(tuple(self._tf_extension_type_items().items()), dict)

    @classmethod
    def _deserialize(cls, serialization: Any) -> Any:
        return cls._tf_extension_type_of(with_mappings(tuple(serialization), ImmutableDict))

    @functools.cached_property
    def _tf_extension_type_leaves(self) -> tuple[list[Any], nest.TreeDef]:
        return nest.split(tuple(self._tf_extension_type_items().values()))

    @property
    def _component_specs(self) -> tuple[TypeSpec, ...]:
        return tuple([x for x in self._tf_extension_type_leaves[0] if isinstance(x, TypeSpec)])

    def _to_components(self, value: Any) -> tuple[Any, ...]:
        leaves = nest.flatten([vars(value)[name] for name in self._tf_extension_type_items()])
        return tuple([x for x, own in zip(leaves, self._tf_extension_type_leaves[0]) if isinstance(own, TypeSpec)])

    def _from_components(self, components: Sequence[Any]) -> Any:
        if len(components) != len(self._component_specs):
            raise ValueError(f"{self} has {len(self._component_specs)} components, but got {len(components)}.")
        (leaves, structure), remaining = self._tf_extension_type_leaves, iter(components)
        values = nest.join(structure, [next(remaining) if isinstance(x, TypeSpec) else x for x in leaves])
        return self.value_type._tf_extension_type_of(zip(self._tf_extension_type_items(), values))

    @functools.cached_property
    def _tf_extension_type_key(self) -> tuple[Any, ...]:
        """Each call of a tf.function hashes and compares the specs of its arguments, so this must be quick."""
        leaves, structure = self._tf_extension_type_leaves
        return (*self._tf_extension_type_items(), structure, *leaves)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self._tf_extension_type_key == other._tf_extension_type_key

    def __hash__(self) -> int:
        return hash(self._tf_extension_type_key)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._deserialize, (self._serialize(),)


class ExtensionType(Immutable, CompositeTensor):
    """A base class for immutable values made of tensors, which functions, control flow and `tf.nest` can look into.

    A subclass declares its fields with annotations, like a dataclass, and gets a constructor that converts to them.
    Those that hold no tensors are static: a tf.function is traced for each of their values. `__validate__` may check
    the fields, a nested class `Spec` may add to the spec that is made for it, and `__name__` names it in SavedModels.
    """

    if TYPE_CHECKING:  # an annotation would declare a field
        Spec: ClassVar[Any]

    _tf_extension_type_spec_base = ExtensionTypeSpec

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "Spec" not in vars(type(self)):
            raise AssertionError(f"{type(self).__name__} has no values of its own. Make a subclass with fields.")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "_tf_extension_type_spec_base" in vars(cls):  # another of our own base classes
            return
        (fields := Fields(cls)).check()
        cls._tf_extension_type_fields = fields
        give_constructor(cls, for_spec=False)
        cls.Spec = _spec_class(cls)
        if "__name__" in vars(cls):
            spec_names.register(f"{vars(cls)['__name__']}.Spec", cls.Spec)
        composite_gradients.install()

    @functools.cached_property
    def _type_spec(self) -> Any:
        return self.Spec.from_value(self)

    def __tf_join__(self, others: Sequence[Any]) -> Any:
        specs = [other._type_spec for other in others]
        if (common := self._type_spec.most_specific_common_supertype(specs)) is None:
            raise TypeError(f"The values must agree in their dtypes and static fields: {[self._type_spec, *specs]}.")
        return self.__tf_loosened__(common)

    def __tf_loosened__(self, invariant: Any) -> Any:
        """A pattern to rebuild from, without our tensors, which could tell more than the spec does."""
        if type(invariant) is not type(self._type_spec):
            raise TypeError(f"The shape invariant of a {type(self).__name__} must be its Spec, not {invariant!r}.")
        parts, structure = invariant._split()
        pattern = nest.join(structure, [...] * len(parts))
        _describe(pattern, invariant)
        return pattern

    def __eq__(self, other: Any) -> Any:
        """False if the specs differ, and else a tensor that says whether all the tensors are equal."""
        if type(other) is not type(self) or self._type_spec != other._type_spec:
            return False
        equal = convert_to_tensor(True)
        for x, y in zip(*[nest.flatten(value, expand_composites=True) for value in (self, other)]):
            for pair in (raw.Shape(x), raw.Shape(y)), (x, y):
                equal &= raw.All(raw.Reshape(raw.Equal(*pair, incompatible_shape_error=False), [-1]), 0)
        return equal

    def __ne__(self, other: Any) -> Any:
        equal = self == other
        return raw.LogicalNot(equal) if isinstance(equal, Tensor) else not equal

    def __getstate__(self) -> dict[str, Any]:
        return as_dict(self)

    __tf_fields__ = __getstate__  # what `tf.print` shows


def _describe(pattern: Any, spec: TypeSpec) -> None:
    """Gives a pattern, and those inside it, the specs that they have no tensors to work out."""
    if isinstance(spec, ExtensionTypeSpec):
        vars(pattern)["_type_spec"] = spec
        for pair in zip(spec._to_components(pattern), spec._component_specs):
            _describe(*pair)


def _spec_class(cls: Any) -> Any:
    """A class with the fields of `cls`, and the members of its nested class `Spec` if there is one."""
    custom, base = vars(cls).get("Spec", type("Spec", (), {})), cls._tf_extension_type_spec_base
    if not isinstance(custom, type) or custom.__bases__ not in ((object,), (TypeSpec,)):
        raise ValueError(f"{cls.__name__}.Spec must be a class with no base but tf.TypeSpec.")
    members = {name: x for name, x in vars(custom).items() if name not in ("__dict__", "__weakref__")}
    check_names(members, f"{cls.__name__}.Spec", also=cls._tf_extension_type_fields.annotations)
    if hasattr(cls, "__batch_encoder__"):
        members.setdefault("__batch_encoder__", cls.__batch_encoder__)
    if "__batch_encoder__" in members and not hasattr(base, "__batch_encoder__"):
        raise ValueError(f"{cls.__name__} has a __batch_encoder__, so it must derive from BatchableExtensionType.")
    members.update(value_type=cls, _tf_extension_type_fields=cls._tf_extension_type_fields)
    members.update(__module__=cls.__module__, __qualname__=f"{cls.__qualname__}.Spec")
    spec = type(f"{cls.__name__}.Spec", (base,), members)
    give_constructor(spec, for_spec=True)
    return spec


def as_dict(value: ExtensionType) -> dict[str, Any]:
    """The fields of an ExtensionType, by name."""
    return value._tf_extension_type_items()
