"""TypeSpec, the base of all specs, with the behaviour that a user's subclass gets from its `_serialize`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import nest
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.trace_type import TraceType
from thalweg._engine.core import raw, registry
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.conversion import convert_to_tensor


def _grafted(structure: nest.TreeDef, subtrees: Iterator[nest.TreeDef]) -> nest.TreeDef:
    if structure is None:
        return next(subtrees)
    return structure[0], structure[1], tuple([_grafted(child, subtrees) for child in structure[2]])


def split_specs(structure: Any) -> tuple[list[Any], nest.TreeDef]:
    """`nest.split` with `expand_composites`, where each spec opens as its values would, down to TensorSpecs."""
    leaves, outline = nest.split(structure, expand_composites=True)
    opened = [leaf._split() if isinstance(leaf, TypeSpec) else ((leaf,), None) for leaf in leaves]
    return [part for parts, _ in opened for part in parts], _grafted(outline, (form for _, form in opened))


def to_tensor_lists(specs: Any, values: Any, batched: bool = False) -> list[Any]:
    """The lists of tensors that a nest of specs makes of a nest of values, end to end."""
    pairs = zip(nest.flatten(specs), nest.flatten(values), strict=True)
    return [x for spec, y in pairs for x in (spec._to_batched_tensor_list if batched else spec._to_tensor_list)(y)]


def from_tensor_lists(specs: Any, tensors: Iterable[Any]) -> Any:
    """The inverse of `to_tensor_lists`."""
    remaining = iter(tensors)
    return nest.map_structure(
        lambda spec: spec._from_compatible_tensor_list([next(remaining) for _ in spec._flat_tensor_specs]), specs
    )


def _comparable(item: Any) -> Any:
    return (item.shape, tuple(item.flat)) if isinstance(item, np.ndarray) else item


class TypeSpec(TraceType):
    """Describes a set of values.

    A subclass defines `value_type`; `_serialize`, which gives the arguments of its constructor; `_component_specs`, a
    nest of specs; and `_to_components` and `_from_components`, between a value and such a nest of tensors. The values
    derive from `tf.__internal__.CompositeTensor`. Shapes and specs among the serialised arguments are compared and
    widened as such, and all else must be equal.

    Inside the engine, a value that fits is `nest.join(structure, parts)`, with a tensor for each TensorSpec.
    """

    __slots__ = ()

    @property
    def value_type(self) -> type:
        """The class of the values."""
        raise NotImplementedError

    def _serialize(self) -> tuple[Any, ...]:
        raise NotImplementedError

    @classmethod
    def _deserialize(cls, serialization: Any) -> Any:
        return cls(*serialization)

    @classmethod
    def experimental_type_proto(cls) -> Any:
        """The message class TypeSpecProto."""
        return registry.interchange().schemas.message("TypeSpecProto")

    @classmethod
    def experimental_from_proto(cls, proto: Any) -> Any:
        """The spec for a TypeSpecProto. Raises ValueError if its class isn't registered in this process."""
        _, decode = registry.saved_specs()
        if not isinstance(spec := decode(proto), TypeSpec):
            raise ValueError(f"No spec class is registered as {spec!r}.")
        return spec

    def experimental_as_proto(self) -> Any:
        """The spec as a TypeSpecProto, as a SavedModel holds it."""
        encode, _ = registry.saved_specs()
        return encode(self)

    def _split(self) -> tuple[Sequence[Any], nest.TreeDef]:
        """The parts and the structure."""
        parts, structure = split_specs(self._component_specs)  # type: ignore[attr-defined]
        return parts, (CompositeTensor, self, (structure,))

    def _parts_of(self, value: Any) -> list[Any]:
        """What a value holds for each of the parts."""
        opened = getattr(self, "_to_components", None)
        return nest.flatten(opened(value) if opened else value, expand_composites=True)

    def _spec_of(self, value: Any) -> Any:
        """A value's spec. A spec is given back as it is."""
        return value.__tf_spec__() if hasattr(type(value), "__tf_spec__") else value

    def _paired(self, other: Any) -> tuple[list[tuple[Any, Any]], nest.TreeDef] | None:
        """The corresponding serialised items and their structure, or None if the two are not alike."""
        if type(other) is not type(self):
            return None
        (ours, structure), (theirs, found) = nest.split(self._serialize()), nest.split(other._serialize())
        return (list(zip(ours, theirs)), structure) if structure == found else None

    def _relates(self, other: Any, relation: Callable[[Any, Any], bool]) -> bool:
        def holds(a: Any, b: Any) -> bool:
            if isinstance(a, TensorShape | TypeSpec):
                return isinstance(b, TensorShape if isinstance(a, TensorShape) else TypeSpec) and relation(a, b)
            return _comparable(a) == _comparable(b)

        return (paired := self._paired(other)) is not None and all(holds(a, b) for a, b in paired[0])

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some value could fit both."""
        return self._relates(self._spec_of(spec_or_value), lambda a, b: a.is_compatible_with(b))

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every value that fits this spec fits the other."""
        return self._relates(other, lambda a, b: a.is_subtype_of(b))

    def _widened(self, other: Any) -> TypeSpec | None:
        """The narrowest spec that admits the values of both, if there is one."""
        if (paired := self._paired(other)) is None:
            return None
        items = []
        for a, b in paired[0]:
            if isinstance(a, TensorShape | TypeSpec):
                if (a := a.most_specific_common_supertype([b])) is None:
                    return None
            elif _comparable(a) != _comparable(b):
                return None
            items.append(a)
        return self._deserialize(nest.join(paired[1], items))

    def most_specific_common_supertype(self, others: Iterable[Any]) -> Any:
        """The narrowest spec that admits the values of this one and of all the others, or None."""
        common: TypeSpec | None = self
        for other in others:
            common = common and common._widened(other)
        return common

    def most_specific_compatible_type(self, other: Any) -> Any:
        """The narrowest spec that admits the values of both. Raises ValueError if there is none."""
        if (common := self.most_specific_common_supertype([other])) is None:
            raise ValueError(f"No spec admits the values of both {self} and {other}.")
        return common

    def flatten(self) -> list[Any]:
        """A TensorSpec for each tensor in a value."""
        return [part for part in self._split()[0] if isinstance(part, TypeSpec)]

    def to_tensors(self, value: Any) -> list[Any]:
        """The tensors in a value."""
        return [x for x, part in zip(self._parts_of(value), self._split()[0]) if isinstance(part, TypeSpec)]

    def from_tensors(self, tensors: Iterator[Any]) -> Any:
        """A value, made from as many of the next tensors as it needs."""
        parts, structure = self._split()
        return nest.join(structure, [next(tensors) if isinstance(part, TypeSpec) else part for part in parts])

    def placeholder_value(self, placeholder_context: Any) -> Any:
        """A value whose tensors are new placeholders in the current graph."""
        return self.from_tensors(raw.Placeholder(dtype=x.dtype, shape=x.shape, name=x.name) for x in self.flatten())

    def cast(self, value: Any, casting_context: Any) -> Any:
        """The value, converted to a tensor if this describes one. Raises TypeError if it doesn't fit."""
        parts, structure = self._split()
        if structure is None and not isinstance(value, TypeSpec):
            value = convert_to_tensor(value, dtype_hint=parts[0].dtype)
        if not self.is_compatible_with(value):
            raise TypeError(f"{value!r} doesn't fit {self}.")
        return value

    # Datasets and `tf.map_fn` carry a value as a list of tensors. For a spec that has `_batch` and `_unbatch`, stacking
    # the lists of some values gives a list for their batch, and each row of a batched list is the list of one value.

    @property
    def _flat_tensor_specs(self) -> list[Any]:
        """A TensorSpec for each tensor of the list."""
        return self.flatten()

    def _to_tensor_list(self, value: Any) -> list[Any]:
        return self.to_tensors(value)

    def _to_batched_tensor_list(self, value: Any) -> list[Any]:
        """A list whose rows stand for the rows of the value."""
        self._unbatch()
        return self._to_tensor_list(value)

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Any]) -> Any:
        """The value for either kind of list."""
        return self.from_tensors(iter(tensor_list))

    def _batch(self, batch_size: int | None) -> Any:
        """The spec of that many values, stacked."""
        raise TypeError(f"The values of {self} can't be batched.")

    def _unbatch(self) -> Any:
        """The spec of a value's rows."""
        raise TypeError(f"The values of {self} can't be taken apart into rows.")

    def __eq__(self, other: object) -> bool:
        return self._relates(other, lambda a, b: a == b)

    def __hash__(self) -> int:
        return hash((type(self), *map(_comparable, nest.flatten(self._serialize()))))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._serialize()))})"


class NoneTensorSpec(TypeSpec):
    """Describes None, which holds no tensors."""

    _component_specs = ()

    @staticmethod
    def from_value(value: None) -> NoneTensorSpec:
        """The one such spec."""
        return NoneTensorSpec()

    @property
    def value_type(self) -> type:
        return type(None)

    def _serialize(self) -> tuple[()]:
        return ()

    def _to_components(self, value: None) -> tuple[()]:
        return ()

    def _from_components(self, components: tuple[()]) -> None:
        return None

    def _batch(self, batch_size: int | None) -> NoneTensorSpec:
        return self

    def _unbatch(self) -> NoneTensorSpec:
        return self

    def _spec_of(self, value: Any) -> Any:
        return self if value is None else value

    def most_specific_compatible_shape(self, other: Any) -> NoneTensorSpec:
        """The same as `most_specific_compatible_type`."""
        return self.most_specific_compatible_type(other)
