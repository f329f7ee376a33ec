"""Kernels around reductions of the middle axis of [outer, length, inner]: sums, pooling, softmax, layer norm.

Vectors run along `inner`, or along the axis itself when `inner` is 1: a row. Very short rows are the exception.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.layout import Layout, Levels, stride_of
from thalweg._engine.compiler.schedule import MUTABLE, Buffer, Kernel, Step
from thalweg._engine.primitives.reductions import ROW_BLOCK
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.maps import common_run, inner_extents
from thalweg._engine.targets.cpu.vectors import cycles_per_vector, for_panel, sweep
from thalweg._engine.targets.evaluation import Evaluator, Piece, Position, Shifted, accesses
from thalweg._engine.targets.language import Type, Val
from thalweg._engine.targets.passes import Passes, Visit, block_range

_UNROLLED_LENGTH = 9  # covers 3x3 windows
_COLUMN_VECTORS = 4
_SHORT_ROW, _MANY_ROWS = 7, 1024
_NEIGHBOURS = 8  # windows at once: enough totals to hide the latency of two multiply-adds a cycle


def _across_lanes(step: Step, vector: Val) -> Val:
    while (half := vector.type.lanes // 2) > 0:
        low, high = vector.shuffle(range(half)), vector.shuffle(range(half, 2 * half))
        vector = elementwise.emit(step.params["combine"], low, high)
    return vector.lane(0)


def _emit_rows(f: KernelFunction, kernel: Kernel, anchor: Step, passes: Passes) -> Work:
    (outer, length, _), blocks, lanes = anchor.extents, anchor.blocks, f.machine.lanes()
    in_registers = isinstance(length, int) and length <= lanes * f.machine.registers // 4
    room = (ROW_BLOCK + lanes) * 8  # bytes for a row of any dtype
    costly = [] if in_registers or anchor.params["block"] or length > ROW_BLOCK else passes.costly()
    whole = sizes.divides(lanes, length) and sizes.divides(lanes, anchor.params["block"] or length)
    with f.loop(f.first, f.stop) as item:
        begin, count = block_range(f, anchor, item % blocks)
        kept: list[Evaluator] = []
        saved: set[Buffer] = set()

        def walk(visit: Visit) -> None:
            earlier = set(saved)

            def body(piece: Piece) -> None:
                if not (in_registers and kept):  # a short row is one piece, which later passes reuse
                    position = Position((outer, length), [item // blocks], piece._replace(start=begin + piece.start))
                    kept[:] = [Evaluator(f, kernel, position)]
                places = {
                    x: f.scratch(Type.of(x.dtype)).at(number * room // x.dtype.itemsize + piece.start)
                    for number, x in enumerate(step.result.buffer for step in costly)
                }
                kept[0].values |= {x: place.load(piece.lanes) for x, place in places.items() if x in earlier}
                visit(0, kept[0], piece.mask)
                for x, place in places.items():
                    if x in kept[0].values and x not in earlier:
                        place.store(kept[0].values[x].widen(piece.lanes))
                        saved.add(x)

            unroll = sizes.ceil_div(length, lanes) if in_registers else 1
            sweep(f, count, lanes, body, unroll, whole=whole, narrow=False)

        onces = [Evaluator(f, kernel, Position((outer * blocks,), [], Piece(item)))]
        passes.emit(onces, lanes, walk, _across_lanes)
        passes.store(onces)
    vectors = sizes.ceil_div(sizes.typical(anchor.params["block"] or length), lanes) + 2
    return Work(outer * blocks, vectors * cycles_per_vector(kernel, passes.full), room * len(costly))


def _has_short_rows(f: KernelFunction, kernel: Kernel, passes: Passes) -> bool:
    """Whether rows are so short, and so many and evenly spaced, that vectors had better run across them."""
    (outer, length, _), totals = kernel.main_step.extents, [step.result for step in passes.full if step.is_reduction]
    if not isinstance(length, int) or length > _SHORT_ROW or sizes.typical(outer) < _MANY_ROWS:
        return False
    parts = [x.layout.factor((outer, length)) for x in accesses(kernel, passes.full) if x not in totals]
    parts += [x.layout.factor((outer,)) for x in (*accesses(kernel, passes.small), *totals)]
    return all(part and stride_of(part[0]) is not None for part in parts)


def _emit_short_rows(f: KernelFunction, kernel: Kernel, passes: Passes) -> Work:
    """A work item is a vector of rows. The bits are those that `_emit_rows` gives."""
    (outer, length, _), lanes = kernel.main_step.extents, f.machine.lanes()
    with f.loop(f.first, f.stop) as item:

        def body(piece: Piece) -> None:
            piece = piece._replace(start=item * lanes)
            once = Evaluator(f, kernel, Position((outer,), [], piece))
            places = [Evaluator(f, kernel, Position((outer, length), [k], piece, axis=0)) for k in range(length)]
            passes.emit_unrolled(once, places)
            passes.store([once])

        for_panel(f, outer, lanes, item, lambda count: sweep(f, count, lanes, body, narrow=False))
    return Work(sizes.ceil_div(outer, lanes), length * (lanes + cycles_per_vector(kernel, passes.full)))


class _Columns:
    """A work item is some neighbouring rows of results, by a run of `inner` or a segment of one."""

    def __init__(self, f: KernelFunction, kernel: Kernel, passes: Passes) -> None:
        self.f, self.kernel, self.passes, self.anchor = f, kernel, passes, kernel.main_step
        (self.outer, self.length, inner), self.blocks = self.anchor.extents, self.anchor.blocks
        totals = [step.result for step in passes.full if step.is_reduction]
        full = [x.layout.factor(self.anchor.extents) or [] for x in accesses(kernel, passes.full) if x not in totals]
        once = [x.layout.factor((self.outer * self.blocks, inner)) or [] for x in accesses(kernel, passes.small)]
        self.run = common_run([parts[-1] for parts in full + once], inner)
        self.runs = inner // self.run
        self.nest = self._nest([parts[1] for parts in full])
        self.width, self.together = self._neighbours([parts[0] for parts in full + once])
        # Where there are few rows of results, threads share out the columns too.
        self.span = f.machine.lanes() * _COLUMN_VECTORS
        few = sizes.typical(self.outer * self.blocks * self.runs) < 16 * f.machine.threads * self.together
        self.segments = sizes.ceil_div(self.run, self.span) if few and sizes.typical(self.run) > self.span else None

    def _nest(self, parts: Sequence[Levels]) -> list[Size]:
        """Inner loops along the axis, within which offsets need no division. A block holds a whole number of them."""
        nest, block = (
            inner_extents([Layout(0, part) for part in parts], self.length, math.inf),
            self.anchor.params["block"],
        )
        while block and nest and not sizes.divides(math.prod(nest), block):
            del nest[0]
        return nest

    def _neighbours(self, parts: Sequence[Levels]) -> tuple[Size, int]:
        """The length of the runs of evenly spaced windows, and how many to work on at once, sharing their loads.

        The last ones of a run may overlap those before them, so nothing may be updated in place.
        """
        width = common_run(parts, self.outer)
        slides = any(len(part) > 1 for part in parts) and self.blocks == 1 and isinstance(width, int)
        in_place = any(step.result.buffer.role in MUTABLE for step in self.kernel.stored)
        if not slides or in_place or len(self.passes.full) > 2 or len(self.passes.small) > 8:
            return 1, 1
        return width, sizes.ceil_div(width, sizes.ceil_div(width, _NEIGHBOURS))

    def emit(self) -> Work:
        f, segments, lanes = self.f, self.segments or 1, self.f.machine.lanes()
        groups = sizes.ceil_div(self.width, self.together)
        with f.loop(f.first, f.stop) as item:
            group, run = item // (self.runs * segments), item // segments % self.runs
            place = f.smaller(group % groups * self.together, self.width - self.together) if self.width > 1 else 0
            first, columns = 0, self.run
            if self.segments:
                first = item % segments * self.span
                columns = (
                    self.span if sizes.divides(self.span, self.run) else f.smaller(f.value(self.run) - first, self.span)
                )

            def body(piece: Piece) -> None:
                self._piece(group // groups, place, run, piece._replace(start=first + piece.start))

            is_short = self.together > 1 or (isinstance(self.length, int) and self.length <= _UNROLLED_LENGTH)
            sweep(f, columns, lanes, body, 1 if is_short else _COLUMN_VECTORS, whole=sizes.divides(lanes, self.run))
        vectors = _COLUMN_VECTORS if self.segments else sizes.ceil_div(sizes.typical(self.run), lanes)
        vectors *= self.together * sizes.typical(self.anchor.params["block"] or self.length)
        cycles = vectors * (cycles_per_vector(self.kernel, self.passes.full) if self.together == 1 else 1)
        return Work(self.outer * self.blocks // self.width * groups * self.runs * segments, cycles)

    def _piece(self, row: Val, place: Any, run: Val, piece: Piece) -> None:
        f, kernel, unit = self.f, self.kernel, math.prod(self.nest)
        places = [Shifted(place, k) for k in range(self.together)]
        extents = (self.outer // self.width, self.width, self.length // unit, *self.nest, self.runs, self.run)
        begin, count = block_range(f, self.anchor, row % self.blocks)
        rolled = len(self.nest)
        while (
            rolled and isinstance(self.nest[rolled - 1], int) and math.prod(self.nest[rolled - 1 :]) <= _UNROLLED_LENGTH
        ):
            rolled -= 1
        has_loops = rolled or self.length != unit
        kept: dict[Any, Evaluator] = {}

        def walk(visit: Visit) -> None:
            fetched: dict[Any, Val] = {}
            if has_loops:
                kept.clear()
            with contextlib.ExitStack() as loops:
                lead = begin // unit + loops.enter_context(f.loop(0, count // unit))
                indices = [lead, *(loops.enter_context(f.loop(0, n)) for n in self.nest[:rolled])]
                visits = itertools.product(itertools.product(*map(range, self.nest[rolled:])), range(len(places)))
                # Going by input, a row of weights and the totals stay in registers. Each total keeps its order.
                for taps, number in sorted(visits, key=lambda v: (v[0][:-1], sum(v[0][-1:]) + v[1])):
                    position = Position(extents, [row // self.blocks, places[number], *indices, *taps, run], piece)
                    visit(number, kept.setdefault((taps, number), Evaluator(f, kernel, position, fetched)), None)

        results, shared = (self.outer * self.blocks // self.width, self.width, self.runs, self.run), dict[Any, Val]()
        onces = [Evaluator(f, kernel, Position(results, [row, at, run], piece), shared) for at in places]
        self.passes.emit(onces, piece.lanes, walk, None)
        self.passes.store(onces)


def emit_reduction(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates the reductions, and the steps before and after them."""
    anchor, passes = kernel.main_step, Passes(f, kernel)
    if anchor.extents[2] != 1:
        return _Columns(f, kernel, passes).emit()
    return (
        _emit_short_rows(f, kernel, passes)
        if _has_short_rows(f, kernel, passes)
        else _emit_rows(f, kernel, anchor, passes)
    )
