"""Descriptions of tensors, and of the composite values that are made of tensors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import registry
from thalweg._engine.core.context import entered
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import Operand, Reference, Tensor
from thalweg._engine.core.type_spec import NoneTensorSpec, TypeSpec


def batched_shape(shape: TensorShape, batch_size: int | None) -> TensorShape:
    """The shape of a stack of values."""
    return TensorShape([batch_size]).concatenate(shape)


def row_shape(shape: TensorShape) -> TensorShape:
    """The shape of a value's rows."""
    if shape.rank == 0:
        raise ValueError("Rows are slices along the first axis, and scalars have none.")
    return shape[1:]


class TensorSpec(TypeSpec):
    """A dtype and a possibly partial shape, with an optional name."""

    __slots__ = ("_dtype", "_name", "_shape")

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self._shape, self._dtype, self._name = as_shape(shape), as_dtype(dtype), name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        """The spec that describes just this tensor."""
        if not isinstance(tensor, Operand):
            raise ValueError(f"Expected a tensor, but got a {type(tensor).__name__}.")
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy of a spec, perhaps with another name."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def value_type(self) -> type:
        return Tensor

    def _split(self) -> tuple[Sequence[Any], nest.TreeDef]:
        return (self,), None

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype, self._name

    @classmethod
    def experimental_type_proto(cls) -> Any:
        """The message class TensorSpecProto."""
        return registry.interchange().schemas.message("TensorSpecProto")

    @classmethod
    def experimental_from_proto(cls, proto: Any) -> TensorSpec:
        """The spec for a TensorSpecProto."""
        return cls(proto.shape, proto.dtype, proto.name or None)

    def experimental_as_proto(self) -> Any:
        """The spec as a TensorSpecProto."""
        fields = {"shape": self._shape.as_proto(), "dtype": self._dtype.as_datatype_enum, "name": self._name}
        return self.experimental_type_proto()(**fields)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        if is_composite(spec_or_tensor) or (isinstance(spec_or_tensor, TypeSpec) and spec_or_tensor._split()[1]):
            return False
        return self._dtype == spec_or_tensor.dtype and self._shape.is_compatible_with(spec_or_tensor.shape)

    def is_subtype_of(self, other: Any) -> bool:
        return (
            isinstance(other, TensorSpec)
            and (not self._name or not other._name or self._name == other._name)
            and self._dtype is other._dtype
            and self._shape.is_subtype_of(other._shape)
        )

    def _widened(self, other: Any) -> TensorSpec | None:
        if not isinstance(other, TensorSpec) or self._dtype is not other._dtype:
            return None
        name = self._name if self._name == other._name else None
        return TensorSpec(self._shape.most_specific_compatible_shape(other._shape), self._dtype, name)

    def _batch(self, batch_size: int | None) -> TensorSpec:
        return TensorSpec(batched_shape(self._shape, batch_size), self._dtype)

    def _unbatch(self) -> TensorSpec:
        return TensorSpec(row_shape(self._shape), self._dtype)

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Any]) -> Tensor:
        tensor_list[0].set_shape(self._shape)
        return tensor_list[0]

    def _key(self) -> tuple[Any, ...]:
        return self._shape._dims, self._dtype, self._name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorSpec, self._key()

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self._shape}, dtype={self._dtype!r}, name={self._name!r})"


def _shapes_in(structure: nest.TreeDef) -> list[TensorShape]:
    if structure is None:
        return []
    own = [structure[1]] if type(structure[1]) is TensorShape else []
    return own + [shape for child in structure[2] for shape in _shapes_in(child)]


def _with_shapes(structure: nest.TreeDef, shapes: Iterator[TensorShape | None]) -> nest.TreeDef:
    if structure is None:
        return None
    cls, metadata, children = structure
    metadata = next(shapes) if type(metadata) is TensorShape else metadata
    return cls, metadata, tuple([child and _with_shapes(child, shapes) for child in children])


def without_shapes(structure: nest.TreeDef) -> nest.TreeDef:
    """A structure apart from the static shapes that its composites have as metadata."""
    return _with_shapes(structure, itertools.repeat(None))


def shapes_fit(a: nest.TreeDef, b: nest.TreeDef) -> bool:
    """Whether two structures differ at most in how much they know of those shapes."""
    return a == b or (
        without_shapes(a) == without_shapes(b)
        and all(map(TensorShape.is_compatible_with, _shapes_in(a), _shapes_in(b)))
    )


class CompositeSpec(TypeSpec):
    """Describes any value that has `__tf_flatten__`: its class, its metadata, and a spec for each of its tensors.

    A subclass declared with `describes=SomeClass` gives that class's specs a constructor and attributes of their own.
    Metadata that is a TensorShape is the value's static shape, and is compared and widened like a tensor's.
    """

    _subclasses: ClassVar[dict[type, type[CompositeSpec]]] = {}
    _structure: Any
    _parts: tuple[Any, ...]

    def __init_subclass__(cls, describes: type) -> None:
        cls._subclasses[describes] = cls

    @staticmethod
    def of(structure: Any, parts: Iterable[Any]) -> CompositeSpec:
        """The spec with this structure, as `nest.split` gives it, and these leaves."""
        return CompositeSpec._subclasses.get(structure[0], CompositeSpec)._from_split(structure, tuple(parts))

    @classmethod
    def _from_split(cls, structure: nest.TreeDef, parts: tuple[Any, ...]) -> CompositeSpec:
        """A subclass overrides this to forget sizes that shouldn't cause a retrace, such as the number of values."""
        spec = object.__new__(cls)
        spec._structure, spec._parts = structure, parts
        return spec

    @property
    def value_type(self) -> type:
        return self._structure[0]

    def _split(self) -> tuple[Sequence[Any], nest.TreeDef]:
        return self._parts, self._structure

    def _key(self) -> tuple[Any, ...]:
        """All but the shapes and dtypes."""
        parts = (Reference(x) if isinstance(x, Operand) else isinstance(x, TensorSpec) or (x,) for x in self._parts)
        return without_shapes(self._structure), *parts

    def _pairs(self, other: Any) -> list[tuple[TensorSpec, TensorSpec]] | None:
        """The corresponding TensorSpecs, or None if the other differs in anything else."""
        if not isinstance(other, CompositeSpec) or self._key() != other._key():
            return None
        shapes = zip(*[map(TensorSpec, _shapes_in(spec._structure)) for spec in (self, other)])
        return [*shapes, *[pair for pair in zip(self._parts, other._parts) if isinstance(pair[0], TensorSpec)]]

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        pairs = self._pairs(type_spec_from_value(spec_or_value) if is_composite(spec_or_value) else spec_or_value)
        return pairs is not None and all(a.is_compatible_with(b) for a, b in pairs)

    def is_subtype_of(self, other: Any) -> bool:
        pairs = self._pairs(other)
        return pairs is not None and all(a.is_subtype_of(b) for a, b in pairs)

    def _widened(self, other: Any) -> CompositeSpec | None:
        pairs = self._pairs(other)
        if pairs is None or any(a.dtype is not b.dtype for a, b in pairs):
            return None
        parts = (a._widened(b) if isinstance(a, TensorSpec) else a for a, b in zip(self._parts, other._parts))
        return self.of(
            _with_shapes(self._structure, (a.shape.most_specific_compatible_shape(b.shape) for a, b in pairs)), parts
        )

    def _with_parts(self, change: Callable[[Any], Any]) -> CompositeSpec:
        if type(self) is not CompositeSpec:  # the parts of such as IndexedSlices don't share a first axis
            raise TypeError(f"The values of {self} can't be batched, or taken apart into rows.")
        return self.of(self._structure, [change(x) if isinstance(x, TypeSpec) else x for x in self._parts])

    def _batch(self, batch_size: int | None) -> CompositeSpec:
        return self._with_parts(lambda part: part._batch(batch_size))

    def _unbatch(self) -> CompositeSpec:
        return self._with_parts(lambda part: part._unbatch())

    def __eq__(self, other: object) -> bool:
        pairs = self._pairs(other)
        return pairs is not None and all(a == b for a, b in pairs)

    def __hash__(self) -> int:
        return hash((self._key(), *[x for x in self._parts if isinstance(x, TensorSpec)]))

    def __repr__(self) -> str:
        metadata = () if self._structure[1] is None else (self._structure[1],)
        return f"{self.value_type.__name__}Spec({', '.join(map(repr, (*metadata, *self._parts)))})"


class IndexedSlicesSpec(CompositeSpec, describes=IndexedSlices):
    """Describes IndexedSlices. They have a `dense_shape` if `dense_shape_dtype` is given."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        shape, rows = as_shape(shape), as_shape(indices_shape).with_rank(1)
        self._parts = TensorSpec(rows.concatenate(shape[1:]), dtype), TensorSpec(rows, indices_dtype)
        if dense_shape_dtype is not None:
            self._parts += (TensorSpec([shape.rank], dense_shape_dtype),)
        self._structure = IndexedSlices, None, (None,) * len(self._parts)

    @property
    def dtype(self) -> DType:
        return self._parts[0].dtype

    def _serialize(self) -> tuple[Any, ...]:
        rows, indices, *dense_shape = self._parts
        shape = TensorShape([None]).concatenate(rows.shape[1:])
        return shape, rows.dtype, indices.dtype, dense_shape[0].dtype if dense_shape else None, indices.shape


def is_composite(value: Any) -> bool:
    """Whether a value is made of tensors, which `expand_composites` would reach."""
    return hasattr(type(value), "__tf_flatten__")


def is_composite_or_spec(value: Any) -> bool:
    """Whether it is a composite, or any spec but a TensorSpec."""
    return is_composite(value) or (isinstance(value, TypeSpec) and not isinstance(value, TensorSpec))


def described(structure: Any) -> tuple[Any, Any]:
    """A nest with tensors for all its leaves but composites and None; and a nest of their specs."""
    values = nest.map_structure(lambda x: x if x is None or is_composite(x) else convert_to_tensor(x), structure)
    return values, nest.map_structure(type_spec_from_value, values)


def type_spec_from_value(value: Any) -> TypeSpec:
    """The narrowest spec of a tensor, a composite, or anything that converts to a tensor."""
    if value is None:
        return NoneTensorSpec()
    if hasattr(type(value), "__tf_spec__"):
        return value.__tf_spec__()
    if is_composite(value):
        parts, structure = nest.split(value, expand_composites=True)
        return CompositeSpec.of(structure, [TensorSpec.from_tensor(x) if isinstance(x, Tensor) else x for x in parts])
    try:
        if first_dtype(value) is None:
            with entered(None):
                value = convert_to_tensor(value)
        return TensorSpec.from_tensor(value if isinstance(value, Operand) else convert_to_tensor(value))
    except (TypeError, ValueError) as problem:
        raise TypeError(f"No TypeSpec describes {value!r}, which is neither a tensor nor made of tensors.") from problem
