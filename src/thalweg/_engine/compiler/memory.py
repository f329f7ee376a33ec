"""Places a region's temporary buffers in one arena."""

import bisect
import itertools
from collections.abc import Sequence

from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import CACHE_LINE
from thalweg._engine.compiler.schedule import Buffer, Kernel, Role

# Buffers whose sizes are powers of two would otherwise all compete for the same cache sets.
_SKEW = 3 * CACHE_LINE


class MemoryPlan:
    """When each temporary is needed. That is the same for all sizes; the offsets are not."""

    def __init__(self, kernels: Sequence[Kernel], role: Role = Role.TEMPORARY) -> None:
        self._role = role
        self._lifetimes: dict[Buffer, list[int]] = {}
        self._clock = itertools.count()
        self._visit(kernels)

    def _visit(self, kernels: Sequence[Kernel]) -> None:
        for kernel in kernels:
            self._touch(kernel)
            for body in kernel.bodies:
                self._visit(body)
                self._touch(kernel)  # what a loop or branch borrows lives through all of it

    def _touch(self, kernel: Kernel) -> None:
        time = next(self._clock)
        for buffer in kernel.buffers():
            if buffer.owner.role is self._role:
                self._lifetimes.setdefault(buffer.owner, [time, time])[1] = time

    def place(self, symbol_values: Sequence[int]) -> tuple[dict[Buffer, int], int]:
        """Each buffer's offset in bytes, and the arena's size. Taking the lowest gap reuses memory that is in cache."""
        offsets, total = {}, 0
        live: list[tuple[int, int, int]] = []  # (start, end, last use), by address
        for buffer, (first, last) in self._lifetimes.items():
            size = sizes.evaluate(buffer.count, symbol_values) * buffer.dtype.itemsize
            size = sizes.ceil_div(size, CACHE_LINE) * CACHE_LINE + _SKEW * (size > 4 * CACHE_LINE)
            live = [block for block in live if block[2] >= first]
            offset = 0
            for start, end, _ in live:
                if start - offset >= size:
                    break
                offset = end
            bisect.insort(live, (offset, offset + size, last))
            offsets[buffer], total = offset, max(total, offset + size)
        return offsets, total
