"""The structure of elements, and how they become the flat lists of tensors that the ops pass.

The encoding is TensorFlow's. A sparse or ragged tensor is one variant, so that stages can stack it like any other.
`TypeSpec` has the methods for that.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, SparseTensorValue
from thalweg._engine.core.spec import TensorSpec, is_composite, type_spec_from_value
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.core.type_spec import NoneTensorSpec, TypeSpec, from_tensor_lists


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
        return tf.RaggedTensor.from_nested_row_splits(leaf.flat_values, leaf.nested_row_splits)
    if isinstance(leaf, list) and leaf and all(hasattr(x, "_variant_tensor") for x in leaf):
        specs = [x._type_spec for x in leaf]
        if (spec := specs[0].most_specific_common_supertype(specs[1:])) is None:
            raise TypeError(f"The datasets in a list must have compatible elements, but they are {specs}.")
        return spec._batch(len(leaf))._from_components(raw.Pack([x._variant_tensor for x in leaf]))
    return leaf if leaf is None or is_composite(leaf) else convert_to_tensor(leaf, dtype)


def normalised(element: Any) -> Any:
    """The element with each leaf as a tensor, a composite or None."""
    return map_leaves(as_value, element)


class Layout:
    """An element's spec, and the flat tensors that stand for it."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        leaves, self.structure = nest.split(spec)
        self.leaves: list[Any] = [NoneTensorSpec() if leaf is None else leaf for leaf in leaves]
        if not all(isinstance(leaf, TypeSpec) for leaf in self.leaves):
            raise TypeError(f"An element's spec must be a TypeSpec, or a tuple or dict of them, not {spec!r}.")
        flat = [x for leaf in self.leaves for x in leaf._flat_tensor_specs]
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
        return [x for spec, y in pairs for x in (spec._to_batched_tensor_list if batched else spec._to_tensor_list)(y)]

    def decode(self, tensors: Sequence[Tensor]) -> Any:
        """The element that these tensors stand for."""
        if not self.is_dense:
            tensors = from_tensor_lists(self.leaves, tensors)
        return tensors[0] if self.structure is None else nest.join(self.structure, tensors)

    def from_arrays(self, arrays: Sequence[Array]) -> Any:
        """The eager element that a stage gave as these arrays."""
        return self.decode(list(map(EagerTensor, arrays, self.dtypes)))

    def with_leaves(self, leaves: Sequence[Any]) -> Layout:
        return Layout(nest.join(self.structure, leaves))

    def batched(self, size: int | None) -> Layout:
        """The layout of a batch of such elements."""
        return self.with_leaves([x._batch(size) for x in self.leaves])

    def unbatched(self) -> Layout:
        """The layout of one slice of such an element."""
        return self.with_leaves([x._unbatch() for x in self.leaves])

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
