"""Runs chains of kernels a strip of rows at a time, with each strip on one thread.

What passes between the kernels then stays in one core's cache, and threads wait for each other once for the chain
instead of once for each kernel: an image goes through several layers, attention is done head by head, and a recurrent
loop is split by batch. This decides only speed, so it goes by typical sizes.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size, ceil_div, typical
from thalweg._engine.compiler import cuts
from thalweg._engine.compiler.copies import memory_of
from thalweg._engine.compiler.schedule import STRIPS, Buffer, Kernel, Role, Shift, Step
from thalweg._engine.primitives import control, winograd
from thalweg._engine.primitives.elementwise import barrier

_LOOK_AHEAD = 24  # kernels in a row that don't join a chain, before it ends
_LEAST_WORK = 4000  # cycles in a strip
_MOST_LOOP_WORK = 2e9  # cycles, since nothing can interrupt a strip
# The rows that a strip of a product needs to repay reading the weights: from the core's cache, or from further away.
_ROWS, _ROWS_IN_A_LOOP, _ROWS_TO_PACK = (16, 64), (4, 24), (128, 128)
_STOPPING = object()  # stands for memory that checks write, and that assignments read


class Cores(NamedTuple):
    """What strips are fitted to."""

    threads: int
    near_bytes: int


def _bytes(buffer: Buffer) -> int:
    return typical(buffer.count) * buffer.dtype.itemsize


class _Effects:
    """The memory that some kernels read and write."""

    def __init__(self) -> None:
        self.reads: set[object] = set()
        self.writes: set[object] = set()

    def meets(self, other: _Effects) -> bool:
        return not (
            self.writes.isdisjoint(other.reads)
            and self.writes.isdisjoint(other.writes)
            and self.reads.isdisjoint(other.writes)
        )

    def include(self, other: _Effects) -> None:
        self.reads |= other.reads
        self.writes |= other.writes


class _Item(_Effects):
    """A kernel, and what is known about cutting it."""

    def __init__(self, kernel: Kernel, position: int) -> None:
        super().__init__()
        self.kernel, self.position, self.may_start = kernel, position, True
        # What follows a barrier is meant to run late, to save memory.
        self.is_barrier = any(step.primitive is barrier for step in kernel.steps)
        self._shifted = {x for inner in kernel.and_inner() for x in inner.main_step.shifted}
        for inner in kernel.and_inner():
            self.reads |= {memory_of(self.whole(x.buffer)[0]) for _, x in inner.loads() if x.buffer.in_memory}
            written = [self.whole(step.result.buffer)[0] for step in inner.stored]
            self.writes |= set(map(memory_of, written))
            if any(x.role is Role.VARIABLE for x in written):
                self.reads.add(_STOPPING)
            if inner.main_step.target is None and not inner.bodies:
                self.writes.add(_STOPPING)

    def whole(self, buffer: Buffer) -> tuple[Buffer, list[Shift]]:
        """The buffer outside this kernel that one inside it is part of, and the shifts that lead to it."""
        buffer, shifts = buffer.owner, []
        while buffer in self._shifted:
            shifts.append(buffer.source)
            buffer = buffer.source.buffer.owner
        return buffer, shifts

    @cached_property
    def most(self) -> Size:
        return cuts.most_strips(self.kernel) if not self.kernel.bodies or self.cycles < _MOST_LOOP_WORK else 1

    @cached_property
    def _steps(self) -> list[Step]:
        return [step for leaf in cuts.leaves(self.kernel) for step in leaf.steps]

    @cached_property
    def cycles(self) -> float:
        turns = math.prod(typical(x.main_step.extents[0]) for x in self.kernel.and_inner() if x.main_step.shifted)
        work = (
            typical(math.prod(step.extents)) * (4 if step.primitive is winograd.CONVOLVE else 1) for step in self._steps
        )
        return turns * sum(work) / 24

    @cached_property
    def periods(self) -> list[tuple[object, Size | None]]:
        found = []
        for (buffer, layout), is_cut in (view for step in self._steps for view in cuts.views_of(step)):
            if buffer.in_memory:
                whole, shifts = self.whole(buffer)
                found.append((memory_of(whole), cuts.period_of(layout, shifts) if is_cut else None))
        return found

    @cached_property
    def weights(self) -> set[Buffer]:
        return {x.buffer.owner for x in map(cuts.shared_operand, self._steps) if x}

    @cached_property
    def footprint(self) -> int:
        """The bytes of the buffers that are cut."""
        return max(
            sum(_bytes(x) for x in leaf.buffers() if x.owner not in self.weights) for leaf in cuts.leaves(self.kernel)
        )

    @cached_property
    def limits(self) -> list[float]:
        """The most strips that keep its products efficient, if the weights are near, and if they are not."""
        limits = [math.inf, math.inf]
        for step in filter(cuts.shared_operand, self._steps):
            rows = typical(math.prod(step.result_extents[:-1])) / (4 if step.primitive is winograd.CONVOLVE else 1)
            least = _ROWS_TO_PACK if "width" not in step.params else _ROWS_IN_A_LOOP if self.kernel.bodies else _ROWS
            limits = [min(limit, rows / n) for limit, n in zip(limits, least)]
        return limits


def _counts(most: Size) -> list[Size]:
    """The possible numbers of strips, in rising order."""
    whole = most if isinstance(most, int) else math.gcd(*most.terms.values())
    counts = [n for n in range(2, min(whole, 1024) + 1) if whole % n == 0]
    return counts if isinstance(most, int) else sorted([*counts, most // whole], key=typical)


class _Chain(_Effects):
    def __init__(self, cores: Cores) -> None:
        super().__init__()
        self.cores, self.items = cores, list[_Item]()
        self.periods: dict[object, Size | None] = {}
        self.count: Size = None
        self._most: Size = None
        self._weights: set[Buffer] = set()
        self._limits, self._footprint = [math.inf, math.inf], 0

    def _choose(self, most: Size, limit: float, footprint: int) -> Size | None:
        """The fewest strips that fit the cache and keep the threads equally busy, or else the most there can be."""
        threads, near = self.cores
        even = [n for n in _counts(most) if (k := typical(n)) <= limit and k >= 0.93 * ceil_div(k, threads) * threads]
        enough = (n for n in even if typical(n) >= max(footprint / (near / 2), 2 * threads))
        return next(enough, even[-1] if even else None)

    def join(self, item: _Item) -> bool:
        """Adds a kernel, if that is safe and doesn't make the strips too large."""
        if item.most == 1:
            return False
        periods: dict[object, Size | None] = {}
        for memory, period in item.periods:
            earlier = periods.get(memory, self.periods.get(memory, period))
            periods[memory] = period if earlier is not None and period is not None and earlier == period else None
        if any(period is None and (x in self.writes or x in item.writes) for x, period in periods.items()):
            return False
        most = item.most if self._most is None else sizes.common_divisor(self._most, item.most)
        weights, footprint = self._weights | item.weights, max(self._footprint, item.footprint)
        limits = list(map(min, self._limits, item.limits))
        count = self._choose(most, limits[sum(map(_bytes, weights)) > self.cores.near_bytes], footprint)
        if count is None:
            return False
        if self.items and footprint / typical(count) > 2 * self.cores.near_bytes:
            alone = self._choose(item.most, item.limits[1], item.footprint) or count
            if typical(count) < max(typical(self.count), typical(alone) / 2 if item.footprint == footprint else 0):
                return False
        self.count, self._most, self._weights, self._footprint, self._limits = count, most, weights, footprint, limits
        self.items.append(item)
        self.periods |= periods
        self.include(item)
        return True

    @property
    def pays(self) -> bool:
        several = len(self.items) > 1 or bool(self.items[0].kernel.bodies)
        gains = self.cores.threads > 1 or self._footprint > self.cores.near_bytes
        return several and gains and sum(item.cycles for item in self.items) >= _LEAST_WORK * typical(self.count)

    def kernel(self, uses: Counter[Buffer]) -> Kernel:
        """The chain as one kernel. `uses` counts each buffer's uses in the whole region."""
        kernels = [item.kernel for item in sorted(self.items, key=lambda item: item.position)]
        own = _uses(kernels)
        local = {
            x
            for x, count in own.items()
            if x.role is Role.TEMPORARY and count == uses[x] and self.periods.get(x) == x.count
        }
        private = {x for x in local if isinstance(x.count // self.count, int)}  # a thread's own room has a fixed size
        cutter = cuts.Cutter(self.count, private)
        body = list(map(cutter.kernel, kernels))
        moved = {x for kernel in kernels for inner in kernel.and_inner() for x in inner.main_step.shifted}
        operands = [x.whole() for x in own if x not in private and x not in moved]
        params, origin = {"local": local}, kernels[0].main_step.origin
        step = Step(STRIPS, params, (self.count,), operands, None, origin, 0, shifted=cutter.shifted)
        return Kernel([step], step, bodies=[body])


def _uses(kernels: Iterable[Kernel]) -> Counter[Buffer]:
    return Counter(x.owner for kernel in kernels for inner in kernel.and_inner() for x in inner.buffers())


def _grow(chain: _Chain, waiting: deque[_Item]) -> tuple[list[_Item], list[_Item], list[_Item]]:
    """Takes the kernels that the chain reaches. Gives them all, and those left out that go before it and after it."""
    taken, before, after, later, reached = list[_Item](), [], [], _Effects(), 0
    while waiting and len(taken) < reached + _LOOK_AHEAD and not waiting[0].is_barrier:
        taken.append(item := waiting.popleft())
        if not item.meets(later) and not item.meets(chain):
            before.append(item)
        elif not item.meets(later) and chain.join(item):
            reached = len(taken)
        else:
            after.append(item)
            later.include(item)
    waiting.extendleft(reversed(taken[reached:]))
    inside = set(taken[:reached])
    staying, left = _Effects(), list[_Item]()
    for item in reversed([item for item in before if item in inside]):  # such as the filling of a padded border
        if item.meets(staying) or not item.meets(chain) or not chain.join(item):
            left.insert(0, item)
            staying.include(item)
    return taken[:reached], left, [item for item in after if item in inside]


def _chained(kernels: Sequence[Kernel], cores: Cores, uses: Counter[Buffer]) -> list[Kernel]:
    waiting, done = deque(_Item(kernel, position) for position, kernel in enumerate(kernels)), []
    while waiting:
        first, chain = waiting.popleft(), _Chain(cores)
        if first.may_start and chain.join(first):
            taken, before, after = _grow(chain, waiting)
            for item in chain.items:
                item.may_start = False
            if not chain.pays:
                waiting.extendleft(reversed([first, *taken]))
                continue
            whole = _Item(chain.kernel(uses), first.position)
            whole.reads, whole.writes, whole.may_start = chain.reads, chain.writes, False
            waiting.extendleft(reversed([*before, whole, *after]))
            continue
        if first.kernel.main_step.primitive in (control.WHILE, control.SCAN, control.SWITCH):
            first.kernel.bodies = [_chained(body, cores, uses) for body in first.kernel.bodies]
        done.append(first.kernel)
    return done


def with_strips(kernels: Sequence[Kernel], cores: Cores) -> list[Kernel]:
    """The same work, with chains of kernels gathered into strips."""
    return _chained(kernels, cores, _uses(kernels))
