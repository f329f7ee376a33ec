"""Layouts: what lowering knows of a value, apart from the nodes that hold the rest.

A value that crosses into a loop, out of a branch or into a list is split into a layout and nodes. Where several values
meet, their layouts are joined, and each one's nodes are converted to the result.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.sizes import NotStatic, Shape, Size
from thalweg._engine.functional.lists.elements import Elements
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import NumpyType, Typed


class Dense(NamedTuple):
    """An array, held by one node."""

    dtype: NumpyType
    shape: Shape


class Fixed(NamedTuple):
    """Sizes, flags or a handle that are known, and so need no node. They stay able to decide shapes."""

    dtype: NumpyType
    shape: Shape
    items: tuple[Any, ...]

    def value(self) -> Value:
        if self.dtype.kind != "i":
            return p.constant(np.fromiter(self.items, self.dtype).reshape(self.shape))
        return p.reshape(p.from_sizes(self.items, self.dtype), self.shape)


class Listed(NamedTuple):
    """A list, held by the nodes of its length and then one buffer `[capacity, ...]` for each node of an element."""

    elements: Elements
    length: Dense | Fixed
    bound: Size  # the length is at most this
    capacity: Size  # at least `bound`
    element: Layout | None = None  # None until one is written; any that there are count as zeros
    stale: bool = False  # rows past the length may not be zeros
    pushes: Size = 0  # at most this many more pushes than pops made it; a loop reads its growth per turn here


class Perhaps(NamedTuple):
    """An optional, held by the nodes of its flag and then those of its tensors."""

    present: Dense | Fixed
    parts: tuple[Layout, ...] | None  # None if it never has a value

    @property
    def dtype(self) -> NumpyType:
        return np.dtype(object)


Layout: TypeAlias = Dense | Fixed | Listed | Perhaps


def types_of(layout: Layout | None, lead: Shape = ()) -> list[Typed]:
    """The types of the layout's nodes, with more axes in front."""
    if isinstance(layout, Listed):
        return types_of(layout.length, lead) + types_of(layout.element, (*lead, layout.capacity))
    if isinstance(layout, Perhaps):
        return [typed for part in (layout.present, *(layout.parts or ())) for typed in types_of(part, lead)]
    return [(layout.dtype, lead + layout.shape)] if isinstance(layout, Dense) else []


def varying(layout: Any) -> Any:
    """The layout that holds any value of this one's type."""
    if isinstance(layout, Listed):
        return layout._replace(length=varying(layout.length), element=varying(layout.element))
    if isinstance(layout, Perhaps):
        return Perhaps(varying(layout.present), layout.parts and tuple(map(varying, layout.parts)))
    return layout and Dense(layout.dtype, layout.shape)


def join(a: Any, b: Any) -> Any:
    """The narrowest layout that holds the values of both. Raises NotStatic if their shapes differ."""
    if a is None or b is None:
        return b if a is None else a
    if any(isinstance(a, kind) != isinstance(b, kind) for kind in (Listed, Perhaps)):
        raise NotStatic
    if isinstance(a, Perhaps):
        if a.parts is None or b.parts is None:
            return Perhaps(join(a.present, b.present), b.parts if a.parts is None else a.parts)
        if len(a.parts) != len(b.parts):
            raise NotStatic
        return Perhaps(join(a.present, b.present), tuple(map(join, a.parts, b.parts)))
    if not isinstance(a, Listed):
        if a.dtype != b.dtype or a.shape != b.shape:
            raise NotStatic
        return a if a == b else varying(a)
    if a.elements.dtype is not b.elements.dtype:
        raise NotStatic
    element = join(a.element, b.element)
    if any(x.element is None and x.bound != 0 for x in (a, b)):
        element = varying(element)
    return Listed(
        a.elements if a.elements == b.elements else Elements(a.elements.dtype),
        join(a.length, b.length),
        max(a.bound, b.bound),
        max(a.capacity, b.capacity),
        element,
        a.stale or b.stale,
        max(a.pushes, b.pushes),
    )


def convert(nodes: Sequence[Value], old: Any, new: Any, lead: Shape = ()) -> list[Value]:
    """The nodes for a wider layout. From None, they are zeros."""
    if old is None:
        return [p.full(shape, 0, dtype) for dtype, shape in types_of(new, lead)]
    if isinstance(new, Listed):
        count = len(types_of(old.length))
        if old.element is None:
            buffers = convert((), None, new.element, (*lead, new.capacity))
        else:
            buffers = convert(nodes[count:], old.element, new.element, (*lead, old.capacity))
            buffers = [resized(buffer, len(lead), new.capacity) for buffer in buffers]
        return convert(nodes[:count], old.length, new.length, lead) + buffers
    if isinstance(new, Perhaps):
        rest = iter(nodes)
        pairs = itertools.zip_longest((old.present, *(old.parts or ())), (new.present, *(new.parts or ())))
        return [x for a, b in pairs for x in convert([next(rest) for _ in types_of(a)], a, b, lead)]
    if isinstance(old, Fixed) and isinstance(new, Dense):
        return [p.broadcast_to(old.value(), lead + new.shape) if lead else old.value()]
    return list(nodes)


def resized(buffer: Value, axis: int, size: Size) -> Value:
    """Crops an axis, or adds zeros to it."""
    if size == buffer.shape[axis]:
        return buffer
    if size <= buffer.shape[axis]:
        return p.slice_axis(buffer, axis, 0, size)
    return p.pad(buffer, [(0, size - length if i == axis else 0) for i, length in enumerate(buffer.shape)])
