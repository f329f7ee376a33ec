"""The structure of elements, and how they become the flat lists of tensors that the ops pass.

The encoding is TensorFlow's. A sparse or ragged tensor is one variant, so that stages can stack it like any other.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, SparseTensorSpec, SparseTensorValue
from thalweg._engine.core.spec import CompositeSpec, TensorSpec, is_composite, type_spec_from_value
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor
from thalweg._engine.core.type_spec import NoneTensorSpec, TypeSpec

_ENCODED = TensorSpec(None, dtypes.variant)


def _is_leaf(value: Any) -> bool:
    """Lists are values here, not structure."""
    return isinstance(value, list | range | SparseTensorValue)


def map_leaves(function: Callable[[Any], Any], structure: Any) -> Any:
    """Like `nest.map_structure`, with lists as leaves."""
    return nest.map_down_to(function, structure, _is_leaf)


def leaves_of(like: Any, value: Any, role: str) -> list[Any]:
    """What a value holds in the place of each leaf of a structure."""
    if not nest.is_nested(like):
        return [value]
    if isinstance(like, dict):
        if isinstance(value, dict) and like.keys() == value.keys():
            return [leaf for key in sorted(like) for leaf in leaves_of(like[key], value[key], role)]
    elif isinstance(like, tuple | list):
        if isinstance(value, tuple) and len(like) == len(value):
            return [leaf for pair in zip(like, value) for leaf in leaves_of(*pair, role)]
    elif type(like) is type(value):
        leaves: list[Any] = []
        map_leaves(leaves.append, value)
        if len(leaves) == len(nest.flatten(like)):
            return leaves
    raise TypeError(f"{role} must have the structure of {like!r}, but is {value!r}.")


def is_ragged(spec: Any) -> bool:
    return hasattr(spec, "row_splits_dtype")  # programs with no ragged tensor don't import their module


def as_value(leaf: Any, dtype: Any = None) -> Any:
    """A tensor, a composite or None."""
    if isinstance(leaf, SparseTensorValue):
        return SparseTensor.from_value(leaf)
    if hasattr(leaf, "nested_row_splits") and not is_composite(leaf):  # a RaggedTensorValue
        import thalweg.ragged

        return thalweg.RaggedTensor.from_nested_row_splits(leaf.flat_values, leaf.nested_row_splits)
    if isinstance(leaf, list) and leaf and all(hasattr(x, "_variant_tensor") for x in leaf):
        specs = [x._type_spec for x in leaf]
        if (spec := specs[0].most_specific_common_supertype(specs[1:])) is None:
            raise TypeError(f"The datasets in a list must have compatible elements, but they are {specs}.")
        return spec._batch(len(leaf))._from_components(raw.Pack([x._variant_tensor for x in leaf]))
    return leaf if leaf is None or is_composite(leaf) else convert_to_tensor(leaf, dtype)


def normalised(element: Any) -> Any:
    """The element with each leaf as a tensor, a composite or None."""
    return map_leaves(as_value, element)


def _fields(spec: Any) -> list[Any] | None:
    """The specs in a composite that has sparse or ragged tensors among its own."""
    own = getattr(spec, "_component_specs", None) if hasattr(spec, "_to_components") else None
    return None if own is None else nest.flatten(own)


def _flat_specs(spec: Any) -> list[TensorSpec]:
    if isinstance(spec, SparseTensorSpec) or is_ragged(spec):
        return [_ENCODED]
    if (fields := _fields(spec)) is not None:
        return [flat for field in fields for flat in _flat_specs(field)]
    return [] if spec is None else spec.flatten()


def _encoded(spec: Any, value: Any, batched: bool) -> list[Tensor]:
    if isinstance(spec, SparseTensorSpec):
        op = raw.SerializeManySparse if batched else raw.SerializeSparse
        return [op(value.indices, value.values, value.dense_shape, out_type=dtypes.variant)]
    if is_ragged(spec):
        splits, values = (list(value.nested_row_splits), value.flat_values) if is_composite(value) else ([], value)
        return [raw.RaggedTensorToVariant(splits, values, batched_input=batched)]
    if (fields := _fields(spec)) is not None:
        parts = nest.flatten(spec._to_components(value))
        return [x for field, part in zip(fields, parts, strict=True) for x in _encoded(field, part, batched)]
    return [] if spec is None else spec.to_tensors(value)


def _decoded(spec: Any, tensors: Iterator[Tensor]) -> Any:
    if isinstance(spec, SparseTensorSpec):
        parts = list(raw.DeserializeSparse(next(tensors), dtype=spec.dtype))
    elif is_ragged(spec):
        ranks = {"input_ragged_rank": -1, "output_ragged_rank": spec.ragged_rank}
        splits, values = raw.RaggedTensorFromVariant(
            next(tensors), Tvalues=spec.dtype, Tsplits=spec.row_splits_dtype, **ranks
        )
        parts = [values, *splits]
    elif (fields := _fields(spec)) is not None:
        values = [_decoded(field, tensors) for field in fields]
        return spec._from_components(nest.pack_sequence_as(spec._component_specs, values))
    else:
        return spec and spec.from_tensors(tensors)
    for part, own in zip(parts, spec.flatten()):
        if isinstance(part, SymbolicTensor):
            part.set_shape(own.shape)
    return spec.from_tensors(iter(parts))


def _reshaped(spec: Any, change: Callable[[TensorShape], TensorShape], ranks: int, size: int | None) -> Any:
    """The spec with an axis more or less."""
    if spec is None or isinstance(spec, NoneTensorSpec):
        return spec
    if isinstance(spec, TensorSpec | SparseTensorSpec):
        return type(spec)(change(spec.shape), spec.dtype)
    if is_ragged(spec):
        if spec.ragged_rank + ranks < 0:
            raise ValueError(f"{spec} has no ragged axis to unbatch.")
        return type(spec)(change(spec.shape), spec.dtype, spec.ragged_rank + ranks, spec.row_splits_dtype)
    if hasattr(spec, "_batch"):
        return spec._batch(size) if ranks > 0 else spec._unbatch()
    if type(spec) is CompositeSpec:
        parts, structure = spec._split()
        return spec.of(structure, [_reshaped(x, change, ranks, size) if isinstance(x, TypeSpec) else x for x in parts])
    raise TypeError(f"Values of {spec} can't be batched or unbatched.")


def _without_first(shape: TensorShape) -> TensorShape:
    if shape.rank == 0:
        raise ValueError("A scalar has no first axis, so it can't be sliced or unbatched.")
    return shape[1:]


class Layout:
    """An element's spec, and the flat tensors that stand for it."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.leaves, self.structure = nest.split(spec)
        if not all(leaf is None or isinstance(leaf, TypeSpec) for leaf in self.leaves):
            raise TypeError(f"An element's spec must be a TypeSpec, or a tuple or dict of them, not {spec!r}.")
        flat = [x for leaf in self.leaves for x in _flat_specs(leaf)]
        self.dtypes, self.shapes = tuple([x.dtype for x in flat]), tuple([x.shape for x in flat])
        self.is_dense = all(type(leaf) is TensorSpec for leaf in self.leaves)

    @staticmethod
    def of(element: Any) -> Layout:
        """The layout of a normalised element."""
        return Layout(nest.map_structure(type_spec_from_value, element))

    @functools.cached_property
    def key(self) -> tuple[Any, ...]:
        """Equal for equal specs, and quick to compare."""
        return self.structure, *[x._key() if type(x) is TensorSpec else x for x in self.leaves]

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes with which most ops describe their elements."""
        return {"output_types": self.dtypes, "output_shapes": self.shapes}

    def encode(self, element: Any, batched: bool = False) -> list[Tensor]:
        """A normalised element's tensors. If `batched`, they can be sliced along their first axes."""
        pairs = zip(self.leaves, nest.flatten(element), strict=True)
        return [x for spec, value in pairs for x in _encoded(spec, value, batched)]

    def decode(self, tensors: Sequence[Tensor]) -> Any:
        """The element that these tensors stand for."""
        if not self.is_dense:
            rest = iter(tensors)
            tensors = [_decoded(spec, rest) for spec in self.leaves]
        return tensors[0] if self.structure is None else nest.join(self.structure, tensors)

    def from_arrays(self, arrays: Sequence[Array]) -> Any:
        """The eager element that a stage gave as these arrays."""
        return self.decode(list(map(EagerTensor, arrays, self.dtypes)))

    def with_leaves(self, leaves: Sequence[Any]) -> Layout:
        return Layout(nest.join(self.structure, leaves))

    def batched(self, size: int | None) -> Layout:
        """The layout of a batch of such elements."""
        return self.with_leaves([_reshaped(x, TensorShape([size]).concatenate, 1, size) for x in self.leaves])

    def unbatched(self) -> Layout:
        """The layout of one slice of such an element."""
        return self.with_leaves([_reshaped(x, _without_first, -1, None) for x in self.leaves])

    def joined(self, other: Layout, problem: str) -> Layout:
        """The narrowest layout that admits the elements of both. Raises TypeError, which starts with `problem`."""
        if self.structure == other.structure:
            leaves = [a.most_specific_common_supertype([b]) for a, b in zip(self.leaves, other.leaves)]
            if not any(leaf is None for leaf in leaves):
                return self.with_leaves(leaves)
        raise TypeError(f"{problem}, but they are {self.spec!r} and {other.spec!r}.")


class HolderSpec(TypeSpec):
    """Describes something that is one handle or variant, from which elements come."""

    def __init__(self, element_spec: Any) -> None:
        self._layout = element_spec if isinstance(element_spec, Layout) else Layout(element_spec)

    @property
    def element_spec(self) -> Any:
        """The spec of an element."""
        return self._layout.spec

    _element_spec = element_spec

    def _serialize(self) -> tuple[Any, ...]:
        return (self._layout.spec,)

    @staticmethod
    def from_value(value: Any) -> Any:
        """The spec of such a value."""
        return value._type_spec

    @functools.cached_property
    def _key(self) -> tuple[Any, ...]:
        return type(self), self._layout.key, *self._serialize()[1:]

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self._key)

    # A function that takes an iterator looks its spec up at every step.
    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HolderSpec) and self._key == other._key
