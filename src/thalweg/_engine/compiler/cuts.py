"""Cuts a kernel into equal strips along the leading axis of its work.

Every view of the kernel then has its outermost level cut likewise, so a strip is the same kernel with smaller extents,
on buffers that start further along. No sum is cut, so no result changes.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.layout import Layout
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel, Role, Shift, Step
from thalweg._engine.primitives import control, indexing, winograd


class Axis(NamedTuple):
    """Which of a step's extents is cut, and into how many strips at most."""

    extent: int
    most: Size


def axis_of(step: Step) -> Axis | None:
    """None if the step can't be cut."""
    if step.is_elementwise or step.primitive in (winograd.CONVOLVE, indexing.gather):
        return Axis(0, step.extents[0])
    if not (step.is_product or step.is_reduction) or "parts" in step.params:
        return None
    if step.extents[0] != 1:
        return Axis(0, step.extents[0])
    if step.is_product:
        return Axis(1, step.extents[1])
    block = step.params["block"]
    return Axis(1, step.extents[1] // block) if block and sizes.divides(block, step.extents[1]) else None


def shared_operand(step: Step) -> Access | None:
    """The right operand of a product, if every strip needs all of it."""
    return (
        step.operands[1] if step.primitive is winograd.CONVOLVE or (step.is_product and step.extents[0] == 1) else None
    )


def views_of(step: Step) -> Iterator[tuple[Access, bool]]:
    """A step's operands and result, and whether each is cut."""
    shared = shared_operand(step) is not None or step.primitive is indexing.gather  # all blocks have the same indices
    for number, x in enumerate([*step.operands, step.result]):
        yield x, not (shared and number == 1)


def leaves(kernel: Kernel) -> list[Kernel]:
    """The kernel, or those within it if it is a scan."""
    is_scan = kernel.main_step.primitive is control.SCAN
    return [leaf for inner in kernel.bodies[0] for leaf in leaves(inner)] if is_scan else [kernel]


def most_strips(kernel: Kernel) -> Size:
    """A number such that any of its divisors is a possible count of strips."""
    counts = []
    for step in (step for leaf in leaves(kernel) for step in leaf.steps):
        if (axis := axis_of(step)) is None or step.result.buffer.role is Role.VARIABLE:
            return 1
        counts.append(axis.most)
        for (buffer, layout), is_cut in views_of(step):
            if is_cut and buffer.role is not Role.LITERAL:
                if not layout.levels or (buffer.role is Role.COUNTER and layout.levels[0].stride != 0):
                    return 1
                counts.append(layout.levels[0].size)
    return functools.reduce(sizes.common_divisor, counts) if counts else 1


def period_of(layout: Layout, shifts: Collection[Shift]) -> Size | None:
    """A length such that, cutting each stretch of a buffer that long into strips, each strip of the view is in its own.

    Views that have the same period can't meet in different strips. `shifts` are those of the scans around the view.
    """
    (size, stride), *inner = layout.levels
    if not stride > 0:
        return None
    period = size * stride
    if not all(sizes.divides(period, shift.stride) for shift in shifts):
        return None
    low = high = (layout.offset + sum(shift.start for shift in shifts)) % period
    for level in inner:
        if not sizes.divides(period, level.stride):
            reach = (level.size - 1) * level.stride
            low, high = (low, high + reach) if level.stride > 0 else (low + reach, high)
    return period if low >= 0 and high < stride else None


class Cutter:
    """Makes one strip's kernels. A buffer in `private` needs only one strip's room, in the thread's own memory."""

    def __init__(self, count: Size, private: Collection[Buffer]) -> None:
        self._count, self._private = count, private
        self._buffers: dict[tuple[Buffer, Size], Buffer] = {}
        self._strides: dict[Buffer, list[Size]] = {}
        self._scans: dict[Buffer, Step] = {}  # the new scan that moves the counterparts of each of these
        self.shifted: list[Buffer] = []

    def _buffer(self, old: Buffer, stride: Size) -> Buffer:
        if not old.in_memory:
            return old
        # Sizes that only a guard makes equal have different hashes.
        strides = self._strides.setdefault(old, [])
        stride = next((known for known in strides if known == stride), stride)
        if (old, stride) not in self._buffers:
            strides.append(stride)
            count = old.count // self._count if stride != 0 and sizes.divides(self._count, old.count) else old.count
            new = Buffer(Role.SHIFTED, old.dtype, count, assembled=old.assembled)
            if old.role in (Role.BORROWED, Role.CARRIED):
                new.role, new.source = old.role, self._buffer(old.source, stride)
            elif old in self._scans:
                new.source = old.source._replace(buffer=self._buffer(old.source.buffer, stride))
                self._scans[old].shifted.append(new)
            elif old in self._private:
                new.role = Role.PRIVATE
            else:
                new.source = Shift(old, 0, stride)
                self.shifted.append(new)
            self._buffers[old, stride] = new
        return self._buffers[old, stride]

    def _view(self, access: Access, is_cut: bool) -> Access:
        buffer, (offset, levels) = access
        if not is_cut:
            return Access(self._buffer(buffer, 0), access.layout)
        if buffer.role is Role.LITERAL:
            return Access(buffer, Layout.of(0, [(math.prod(level.size for level in levels) // self._count, 0)]))
        size, stride = levels[0].size // self._count, levels[0].stride
        return Access(self._buffer(buffer, size * stride), Layout.of(offset, [(size, stride), *levels[1:]]))

    def _step(self, step: Step) -> Step:
        axis, (*operands, target) = axis_of(step), (self._view(*view) for view in views_of(step))
        extents = tuple(n // self._count if axis and i == axis.extent else n for i, n in enumerate(step.extents))
        return dataclasses.replace(step, extents=extents, operands=operands, target=target)

    def kernel(self, old: Kernel) -> Kernel:
        """One strip of a kernel."""
        if old.main_step.primitive is control.SCAN:
            scan = dataclasses.replace(old.main_step, operands=[], shifted=[])
            self._scans |= dict.fromkeys(old.main_step.shifted, scan)
            body = list(map(self.kernel, old.bodies[0]))
            # What lives from turn to turn must be listed, for the plan of memory.
            own = {x.buffer.owner for x in old.main_step.operands}
            scan.operands = [new.whole() for (buffer, _), new in self._buffers.items() if buffer in own]
            return Kernel([scan], scan, bodies=[body])
        steps = {step: self._step(step) for step in old.steps}
        return Kernel([*steps.values()], old.anchor and steps[old.anchor], {steps[step] for step in old.stored})
