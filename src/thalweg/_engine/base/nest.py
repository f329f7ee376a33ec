"""Nests: sequences, mappings and attrs objects, to any depth, with anything else as a leaf.

A mapping's leaves come in the order of its sorted keys. With `expand_composites`, an object is opened too if it has
`__tf_flatten__() -> (metadata, components)` and a classmethod `__tf_unflatten__(metadata, components)`, where
`components` is a tuple of nests.
"""

from __future__ import annotations

import reprlib
from collections import OrderedDict, defaultdict
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    MappingView,
    MutableMapping,
    Sequence,
)
from functools import lru_cache
from typing import Any

# None for a leaf, otherwise (class, what else rebuilding needs, the children's TreeDefs).
# Plain tuples, so that hashing and comparing never enter Python code.
TreeDef = tuple[type, Any, tuple["TreeDef", ...]] | None
Path = tuple[Hashable, ...]

_MAX_DEPTH = 200  # well inside Python's recursion limit


class _Kind:
    """How to open and rebuild one family of containers. This base serves sequences."""

    def open(self, node: Any) -> tuple[Any, Collection[Any]]:
        """What `build` will need apart from the class and the children, and the children."""
        return None, node

    def build(self, cls: Any, extra: Any, children: list[Any]) -> Any:
        return cls(children)

    def labels(self, node: Any) -> Iterable[Hashable]:
        """The step in a path that leads to each child."""
        return range(len(self.open(node)[1]))

    def family(self, cls: type) -> object:
        """Equal for classes that pass as each other when types are checked."""
        return list if issubclass(cls, list) else cls


class _View(_Kind):
    """Ranges and mapping views can't be made from their items, so they come back as lists."""

    def build(self, cls: Any, extra: Any, children: list[Any]) -> Any:
        return children


class _NamedTuple(_Kind):
    def build(self, cls: Any, extra: Any, children: list[Any]) -> Any:
        return cls(*children)

    def labels(self, node: Any) -> Iterable[Hashable]:
        return node._fields

    def family(self, cls: Any) -> object:
        return cls.__name__, tuple(cls._fields)


class _Attrs(_Kind):
    def open(self, node: Any) -> tuple[Any, Collection[Any]]:
        return None, [getattr(node, field.name) for field in node.__attrs_attrs__]

    def build(self, cls: Any, extra: Any, children: list[Any]) -> Any:
        fields = list(zip(cls.__attrs_attrs__, children))
        return cls(
            *[child for field, child in fields if not field.kw_only],
            **{field.alias: child for field, child in fields if field.kw_only},
        )

    def labels(self, node: Any) -> Iterable[Hashable]:
        return [field.name for field in node.__attrs_attrs__]


class _Reordered(tuple[Any, ...]):
    """Sorted keys that remember the order of insertion, which comparisons don't see."""

    inserted: tuple[Any, ...]


def _sorted_keys(mapping: Any) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError(f"The keys of a mapping in a nest must be sortable: {reprlib.repr(list(mapping))}.") from None


class _Mapping(_Kind):
    def open(self, node: Any) -> tuple[Any, Collection[Any]]:
        keys, inserted = tuple(_sorted_keys(node)), tuple(node)
        if keys != inserted:
            keys = _Reordered(keys)
            keys.inserted = inserted
        factory = node.default_factory if isinstance(node, defaultdict) else None
        compared_order = inserted if isinstance(node, OrderedDict) else None
        return (keys, factory, compared_order), [node[key] for key in keys]

    def build(self, cls: Any, extra: Any, children: list[Any]) -> Any:
        keys, factory, _ = extra
        items = dict(zip(keys, children))
        if type(keys) is _Reordered:
            items = {key: items[key] for key in keys.inserted}
        if cls is dict:
            return items
        if not issubclass(cls, MutableMapping):
            return cls(items)
        mapping = cls()
        if isinstance(mapping, defaultdict):
            mapping.default_factory = factory
        for key, child in items.items():  # not update(), to which Counter gives another meaning
            mapping[key] = child
        return mapping

    def labels(self, node: Any) -> Iterable[Hashable]:
        return _sorted_keys(node)

    def family(self, cls: type) -> object:
        return Mapping


class _Composite(_Kind):
    def open(self, node: Any) -> tuple[Any, Collection[Any]]:
        return node.__tf_flatten__()

    def build(self, cls: Any, extra: Any, children: list[Any]) -> Any:
        return cls.__tf_unflatten__(extra, tuple(children))


_SEQUENCE, _VIEW, _NAMED_TUPLE = _Kind(), _View(), _NamedTuple()
_ATTRS, _MAPPING, _COMPOSITE = _Attrs(), _Mapping(), _Composite()


@lru_cache(maxsize=1024)  # bounded, since classes can be made in a loop
def _kind(cls: type, expand_composites: bool) -> _Kind | None:
    """How instances of `cls` open, or None if they are leaves."""
    if hasattr(cls, "__tf_flatten__"):
        return _COMPOSITE if expand_composites else None
    if issubclass(cls, Mapping):
        return _MAPPING
    if hasattr(cls, "__attrs_attrs__"):
        return _ATTRS
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return _NAMED_TUPLE
    if issubclass(cls, range | MappingView):
        return _VIEW
    return _SEQUENCE if issubclass(cls, Sequence) and not issubclass(cls, str | bytes) else None


def _too_deep() -> ValueError:
    return ValueError(f"The structure contains itself, or is nested more than {_MAX_DEPTH} levels deep.")


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container that `flatten` would open."""
    return _kind(seq.__class__, False) is not None


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of `structure`, in order."""
    leaves: list[Any] = []
    _gather((structure,), expand_composites, leaves, 0)
    return leaves


def _gather(nodes: Iterable[Any], expand: bool, leaves: list[Any], depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise _too_deep()
    for node in nodes:
        cls = node.__class__
        if cls is list or cls is tuple:
            _gather(node, expand, leaves, depth + 1)
        elif cls is dict:
            _gather([node[key] for key in _sorted_keys(node)], expand, leaves, depth + 1)
        elif (kind := _kind(cls, expand)) is None:
            leaves.append(node)
        else:
            _gather(kind.open(node)[1], expand, leaves, depth + 1)


def flatten_with_paths(structure: Any, expand_composites: bool = False) -> list[tuple[Path, Any]]:
    """Each leaf, in order, after the indices, keys and field names that lead to it."""
    return list(_walk(structure, expand_composites, ()))


def _walk(node: Any, expand: bool, path: Path) -> Iterator[tuple[Path, Any]]:
    kind = _kind(node.__class__, expand)
    if kind is None:
        yield path, node
        return
    if len(path) >= _MAX_DEPTH:
        raise _too_deep()
    for label, child in zip(kind.labels(node), kind.open(node)[1]):
        yield from _walk(child, expand, (*path, label))


def split(structure: Any, expand_composites: bool = False) -> tuple[list[Any], TreeDef]:
    """The leaves, and a description from which `join` rebuilds the rest.

    The description is hashable if composites' metadata is. Descriptions of mappings that differ only in order of
    insertion are equal, except for OrderedDicts.
    """
    leaves: list[Any] = []
    return leaves, _split((structure,), expand_composites, leaves, 0)[0]


def _split(nodes: Iterable[Any], expand: bool, leaves: list[Any], depth: int) -> tuple[TreeDef, ...]:
    if depth > _MAX_DEPTH:
        raise _too_deep()
    treedefs: list[TreeDef] = []
    for node in nodes:
        cls = node.__class__
        if cls is list or cls is tuple:
            treedefs.append((cls, None, _split(node, expand, leaves, depth + 1)))
        elif (kind := _kind(cls, expand)) is None:
            leaves.append(node)
            treedefs.append(None)
        else:
            extra, children = kind.open(node)
            treedefs.append((cls, extra, _split(children, expand, leaves, depth + 1)))
    return tuple(treedefs)


def join(treedef: TreeDef, leaves: Sequence[Any]) -> Any:
    """The inverse of `split`. Raises ValueError unless there are just enough leaves."""
    stack = list(leaves)
    stack.reverse()
    try:
        structure = stack.pop() if treedef is None else _join(treedef, stack.pop)
    except IndexError:
        if len(leaves) >= _count(treedef):  # so it came from a container's constructor
            raise
    else:
        if not stack:
            return structure
    raise ValueError(f"The structure has {_count(treedef)} leaves, but {len(leaves)} values were given to fill it.")


def _join(treedef: Any, next_leaf: Callable[[], Any]) -> Any:
    cls, extra, treedefs = treedef
    children = [next_leaf() if child is None else _join(child, next_leaf) for child in treedefs]
    if cls is list:
        return children
    if cls is tuple:
        return tuple(children)
    kind = _kind(cls, True)
    assert kind is not None
    return kind.build(cls, extra, children)


def _count(treedef: TreeDef) -> int:
    return 1 if treedef is None else sum(map(_count, treedef[2]))


def check_flat(flat_sequence: Any) -> None:
    """Raises TypeError unless this could be a list of leaves."""
    if not is_nested(flat_sequence) or not isinstance(flat_sequence, Sequence):
        raise TypeError(f"flat_sequence must be a list or another sequence, but got a {type(flat_sequence).__name__}.")


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """A nest like `structure`, with the items of `flat_sequence` as its leaves."""
    check_flat(flat_sequence)
    return join(split(structure, expand_composites)[1], flat_sequence)


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    """A nest like the first, holding the result of `func` on the corresponding leaves of all."""
    if not callable(func):
        raise TypeError(f"func must be callable, but got {func!r}.")
    if not structure:
        raise ValueError("map_structure needs at least one structure.")
    leaves, treedef = split(structure[0], expand_composites)
    columns = [leaves]
    for other in structure[1:]:
        _compare(structure[0], other, check_types, expand_composites, ())
        columns.append(flatten(other, expand_composites))
    # Not map(), which would take a StopIteration from `func` for the end of the leaves.
    return join(treedef, [func(*row) for row in zip(*columns)])


def map_down_to(func: Callable[[Any], Any], structure: Any, is_leaf: Callable[[Any], bool]) -> Any:
    """Like `map_structure` on one nest, where some containers count as leaves."""
    if (kind := _kind(structure.__class__, False)) is None or is_leaf(structure):
        return func(structure)
    extra, children = kind.open(structure)
    return kind.build(structure.__class__, extra, [map_down_to(func, child, is_leaf) for child in children])


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raises ValueError if the nests differ in form.

    With `check_types`, mappings must have the same keys, and containers of different types raise TypeError. All
    lists count as one type, as do all mappings, and namedtuples with the same name and fields.
    """
    _compare(nest1, nest2, check_types, expand_composites, ())


def _compare(a: Any, b: Any, check_types: bool, expand: bool, path: Path) -> None:
    kind, other_kind = _kind(a.__class__, expand), _kind(b.__class__, expand)
    if kind is None and other_kind is None:
        return
    if kind is None or other_kind is None:
        raise ValueError(_difference(a, b, path, "only one is a leaf"))
    if len(path) >= _MAX_DEPTH:
        raise _too_deep()
    if a.__class__ is not b.__class__:
        cause = f"their types are {type(a).__name__} and {type(b).__name__}"
        if check_types and kind.family(a.__class__) != other_kind.family(b.__class__):
            raise TypeError(_difference(a, b, path, cause))
        if _COMPOSITE in (kind, other_kind):  # components of unlike composites don't correspond
            raise ValueError(_difference(a, b, path, cause))
    if check_types and kind is _MAPPING and set(a) != set(b):
        raise ValueError(_difference(a, b, path, "their keys differ"))
    ours, theirs = kind.open(a)[1], other_kind.open(b)[1]
    if len(ours) != len(theirs):
        raise ValueError(_difference(a, b, path, f"their lengths are {len(ours)} and {len(theirs)}"))
    for label, x, y in zip(kind.labels(a), ours, theirs):
        _compare(x, y, check_types, expand, (*path, label))


def _difference(a: Any, b: Any, path: Path, cause: str) -> str:
    place = "".join(f"[{label!r}]" for label in path) or "the top level"
    return f"The structures differ at {place}: of {reprlib.repr(a)} and {reprlib.repr(b)}, {cause}."
