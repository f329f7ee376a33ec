"""Working with nested lists, tuples and dictionaries."""

from typing import Any

from thalweg._engine.base import nest as _nest
from thalweg._engine.base.nest import assert_same_structure, is_nested, map_structure
from thalweg._engine.core.type_spec import split_specs as _split_specs
from thalweg._listing import listing

__dir__ = listing(__name__)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves, in order. With `expand_composites`, composites give their tensors, and their specs TensorSpecs."""
    return _split_specs(structure)[0] if expand_composites else _nest.flatten(structure)


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """The inverse of `flatten`. With `expand_composites`, a composite's spec becomes such a composite."""
    _nest.check_flat(flat_sequence)
    return _nest.join((_split_specs if expand_composites else _nest.split)(structure)[1], flat_sequence)
