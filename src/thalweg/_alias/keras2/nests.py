"""Nest functions that treat a structure's parts as leaves wherever a shallower structure has leaves."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from thalweg._engine.base import nest


def is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping)


def is_attrs(value: Any) -> bool:
    return hasattr(type(value), "__attrs_attrs__")


def _children(node: Any) -> tuple[list[Any], Any]:
    """A container's own items, and a container of the same kind with 0 in place of each."""
    items: list[Any] = []

    def collect(item: Any) -> int:
        items.append(item)
        return 0

    return items, nest.map_down_to(collect, node, lambda x: x is not node)


def sequence_like(instance: Any, args: Any) -> Any:
    """A container like `instance`, with these items."""
    return nest.pack_sequence_as(_children(instance)[1], list(args))


def list_to_tuple(structure: Any) -> Any:
    """The structure with tuples in place of its lists."""
    if not nest.is_nested(structure):
        return structure
    items = [list_to_tuple(item) for item in _children(structure)[0]]
    return tuple(items) if isinstance(structure, list) else sequence_like(structure, items)


def yield_flat_paths(nest_: Any, /) -> Iterator[nest.Path]:
    """The path to each leaf."""
    return (path for path, _ in nest.flatten_with_paths(nest_))


def flatten_up_to(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> list[Any]:
    """The parts of `input_tree` that are where `shallow_tree` has its leaves."""
    if not nest.is_nested(shallow_tree):
        return [input_tree]
    if not nest.is_nested(input_tree):
        raise TypeError(f"Expected a structure like {shallow_tree!r}, but got a {type(input_tree).__name__}.")
    (guides, guide_form), (parts, form) = _children(shallow_tree), _children(input_tree)
    nest.assert_same_structure(guide_form, form, check_types or (is_mapping(guide_form) and is_mapping(form)))
    return [leaf for guide, part in zip(guides, parts) for leaf in flatten_up_to(guide, part, check_types)]


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True) -> Any:
    """A structure like `shallow_tree`, holding the results of `func` on the corresponding parts of the inputs."""
    columns = [flatten_up_to(shallow_tree, tree, check_types) for tree in inputs]
    return nest.pack_sequence_as(shallow_tree, [func(*row) for row in zip(*columns)])


def get_traverse_shallow_structure(traverse_fn: Callable[[Any], Any], structure: Any) -> Any:
    """The structure with True for leaves, and False for all that `traverse_fn` refuses: whole, or item by item."""
    wanted = traverse_fn(structure)
    if wanted is False or not nest.is_nested(structure):
        return wanted
    items = _children(structure)[0]
    flags = [True] * len(items) if wanted is True else _children(wanted)[0]
    shallow = [
        flag and get_traverse_shallow_structure(traverse_fn, item) for flag, item in zip(flags, items, strict=True)
    ]
    return sequence_like(structure, shallow)
