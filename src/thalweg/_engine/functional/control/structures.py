"""Takes apart the nests that branches return and loops carry, and says where two of them differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import Tensor


def as_tensors(structure: Any, role: str, like: Sequence[Tensor | None] = ()) -> list[Tensor | None]:
    """The leaves and composites' components, as tensors or None. Python numbers take the dtypes of `like`."""
    tensors: list[Tensor | None] = []
    for index, (path, leaf) in enumerate(nest.flatten_with_paths(structure, expand_composites=True)):
        hint = getattr(like[index], "dtype", None) if like else None
        try:
            leaf = True if isinstance(leaf, Operation) else leaf
            tensors.append(None if leaf is None else convert_to_tensor(leaf, dtype_hint=hint))
        except (TypeError, ValueError) as problem:
            raise TypeError(f"{role}{_spelled(path)} must be a tensor, a composite or None, not {leaf!r}.") from problem
    return tensors


def _spelled(path: nest.Path) -> str:
    return "".join(f"[{label!r}]" for label in path)


def place_of(structure: Any, index: int) -> str:
    """The subscripts that lead to one of the tensors."""
    return _spelled(nest.flatten_with_paths(structure, expand_composites=True)[index][0])


def check_alike(a: Any, b: Any, problem: str) -> None:
    """Raises an error, which starts with `problem`, unless the nests have one form. Lists pass for tuples."""
    try:
        nest.assert_same_structure(_plain(a), _plain(b), expand_composites=True)
    except (TypeError, ValueError) as difference:
        raise type(difference)(f"{problem} {difference}") from None


def _plain(structure: Any) -> Any:
    if type(structure) in (list, tuple):
        return [_plain(item) for item in structure]
    return {key: _plain(item) for key, item in structure.items()} if type(structure) is dict else structure


def present(tensors: Sequence[Tensor | None]) -> list[Tensor]:
    """The tensors without the Nones."""
    return [x for x in tensors if x is not None]


def rebuilt(alternatives: Sequence[Any], tensors: Sequence[Tensor]) -> Any:
    """A nest like the first, which holds these tensors. Its composites claim only what holds for all alternatives."""
    leaves = [
        column[0].__tf_join__(column[1:]) if hasattr(column[0], "__tf_join__") else column[0]
        for column in zip(*map(nest.flatten, alternatives))
    ]
    leaves, structure = nest.split(nest.join(nest.split(alternatives[0])[1], leaves), expand_composites=True)
    remaining = iter(tensors)
    return nest.join(structure, [None if leaf is None else next(remaining) for leaf in leaves])


def kind_of(tensor: Tensor | None) -> str:
    """The dtype, for a message."""
    return "None" if tensor is None else tensor.dtype.name
