"""Layouts: where in a buffer each element of a view lives.

A layout maps an element's position in row-major order to an offset. It writes the position in a mixed radix, and gives
each digit a stride. It doesn't mention the view's shape, so a reshape leaves it as it is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import views
from thalweg._engine.primitives.graph import Kind, Node


class Level(NamedTuple):
    """One digit of a position."""

    size: Size
    stride: Size


Levels = tuple[Level, ...]  # outermost first


class Layout(NamedTuple):
    """The first element's offset, and levels that are as few as they can be."""

    offset: Size
    levels: Levels

    @classmethod
    def of(cls, offset: Size, levels: Iterable[tuple[Size, Size]]) -> Layout:
        merged: list[Level] = []
        for size, stride in levels:
            if size == 1:
                continue
            if merged and merged[-1].stride == size * stride:
                size *= merged.pop().size
            merged.append(Level(size, stride))
        return cls(offset, tuple(merged))

    @classmethod
    def dense(cls, count: Size) -> Layout:
        """All of a buffer, in order."""
        return cls.of(0, [(count, 1)])

    def factor(self, extents: Sequence[Size]) -> list[Levels] | None:
        """The levels that belong to each axis of a shape, or None if some level straddles two axes unevenly."""
        left, parts = list(self.levels), []
        for axis in reversed(range(len(extents))):
            needed, taken = extents[axis], []
            while left and needed != 1:
                size, stride = left.pop()
                if not left:  # the last level must cover all that remains, even where algebra can't show it
                    left, size = [Level(math.prod(extents[:axis]), stride * needed)], needed
                elif not _divides(size, needed):
                    # What is fused or copied can change a sum's rounding, so a refusal is guarded too.
                    if not (_divides(needed, size) or size % needed == 0 or needed % size == 0):
                        return None
                    left.append(Level(size // needed, stride * needed))
                    size = needed
                taken.append(Level(size, stride))
                needed //= size
            parts.append(tuple(reversed(taken)))
        return parts[::-1]


def _divides(divisor: Size, size: Size) -> bool:
    """As for constant sizes. Where algebra can't show it, that costs a guard."""
    return sizes.divides(divisor, size) or (sizes.hint(size) % sizes.hint(divisor) == 0 and size % divisor == 0)


def _flat(parts: Iterable[Iterable[tuple[Size, Size]]]) -> list[tuple[Size, Size]]:
    return [level for part in parts for level in part]


def stride_of(part: Levels) -> Size | None:
    """The step between neighbours along an axis, if it is always the same."""
    return None if len(part) > 1 else part[0].stride if part else 0


def broadcast(layout: Layout, old: Shape, new: Shape) -> Layout | None:
    """The layout after broadcasting from one shape to another."""
    old = (1,) * (len(new) - len(old)) + old
    if old == new:
        return layout
    if not layout.levels:
        return Layout.of(layout.offset, [(math.prod(new), 0)])
    # Only the borders of repeated axes have to fall between levels.
    runs: list[list[Size]] = []
    for before, after in zip(old, new):
        if before != 1 and runs and runs[-1][0] != 1:
            runs[-1] = [runs[-1][0] * before] * 2
        elif after != 1:
            runs.append([before, after])
    parts = layout.factor([before for before, _ in runs])
    if parts is None:
        return None
    return Layout.of(layout.offset, _flat(part or [(after, 0)] for part, (_, after) in zip(parts, runs)))


def sliced(layout: Layout, old: Shape, starts: Shape, shape: Shape, steps: Sequence[int]) -> Layout | None:
    """The layout of a strided slice."""
    parts = layout.factor(old)
    if parts is None:
        return None
    offset = layout.offset
    for axis, (start, size, step) in enumerate(zip(starts, shape, steps)):
        if size != old[axis] or step != 1:
            stride = stride_of(parts[axis])
            if stride is None:
                return None
            offset += start * stride
            parts[axis] = (Level(size, stride * step),)
    return Layout.of(offset, _flat(parts))


def viewed(layout: Layout, view: Node) -> Layout | None:
    """The layout of a view, given its operand's. None if there is none; a dense operand always has one."""
    old, params = view.operands[0].shape, view.params
    if view.primitive is views.RESHAPE:
        return layout
    if view.primitive is views.BROADCAST:
        return broadcast(layout, old, view.shape)
    if view.primitive is views.SLICE:
        return sliced(layout, old, **params)
    parts = layout.factor(old)
    if parts is None:
        return None
    if view.primitive is views.TRANSPOSE:
        return Layout.of(layout.offset, _flat(parts[axis] for axis in params["order"]))
    assert view.primitive is views.WINDOWS
    stride = stride_of(parts[params["axis"]])
    if stride is None:
        return None
    parts[params["axis"]] = (
        Level(params["count"], stride * params["stride"]),
        Level(params["taps"], stride * params["dilation"]),
    )
    return Layout.of(layout.offset, _flat(parts))


def layout_of(node: Node) -> Layout | None:
    """The layout that a node will have, if it is a view of something dense."""
    chain = []
    while node.primitive.kind is Kind.VIEW:
        chain.append(node)
        node = node.operands[0]
    layout: Layout | None = Layout.dense(node.size)
    for view in reversed(chain):
        layout = layout and viewed(layout, view)
    return layout


def in_words(layout: Layout, group: int) -> Layout | None:
    """The layout of the words that each hold a group of neighbouring elements, if the view is made of such."""
    if group == 1:
        return layout
    *outer, (size, stride) = layout.levels or (Level(1, 1),)
    if stride != 1 or not all(_divides(group, n) for n in (layout.offset, size, *(level.stride for level in outer))):
        return None
    return Layout.of(layout.offset // group, [*((n, step // group) for n, step in outer), (size // group, 1)])


def runs_across(layout: Layout) -> bool:
    """Whether a large view's memory runs along an outer level. Vectors then load well only after a transposition."""
    *outer, (size, stride) = [Level(*map(sizes.typical, level)) for level in layout.levels or (Level(1, 1),)]
    is_large = size * math.prod(level.size for level in outer) >= 4096
    return is_large and min(size, stride) >= 8 and any(level.stride == 1 and level.size >= 8 for level in outer)
