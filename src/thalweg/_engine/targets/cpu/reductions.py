"""Kernels around reductions of the middle axis of [outer, length, inner]: sums, pooling, softmax, layer norm.

A kernel makes one pass along the axis for each round of reductions that depend on each other, and one more if a result
is spread back. Vectors run along `inner`, or along the axis itself when `inner` is 1: a row.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.layout import Layout, Levels
from thalweg._engine.compiler.schedule import MUTABLE, Access, Buffer, Kernel, Step
from thalweg._engine.primitives.elementwise import add, multiply
from thalweg._engine.primitives.reductions import ROW_BLOCK, identity_of
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.evaluation import (
    Evaluator,
    Piece,
    Position,
    Shifted,
    accesses,
    cycles_per_vector,
    sweep,
)
from thalweg._engine.targets.cpu.maps import common_run, inner_extents
from thalweg._engine.targets.language import Type, Val, Variable

_UNROLLED_LENGTH = 9  # covers 3x3 windows
_COLUMN_VECTORS = 4
_COSTLY = 20  # instructions, from which a row's later passes load a step's result instead of computing it again

# `visit(number, evaluator, mask)` handles one position along the axis, for the result of that number.
Visit = Callable[[int, Evaluator, Val | None], None]
Walk = Callable[[Visit], None]  # visits every position


class _Passes:
    """The order of a kernel's steps. `full` steps run at each position along the axis; the others, once."""

    def __init__(self, f: KernelFunction, kernel: Kernel) -> None:
        assert kernel.anchor is not None
        self._f, self._kernel = f, kernel
        count = math.prod(kernel.anchor.extents)
        self.full = [step for step in kernel.steps if math.prod(step.extents) == count]
        self.small = [step for step in kernel.steps if step not in self.full]
        ready: dict[Buffer, int] = {}
        self._pass: dict[Step, int] = {}
        for step in kernel.steps:
            self._pass[step] = max((ready.get(x.buffer, 0) for x in step.operands), default=0)
            ready[step.result.buffer] = self._pass[step] + step.is_reduction
        self.count = max(self._pass[step] for step in self.full) + 1

    def costly(self) -> list[Step]:
        """The full steps that take long, and that a later pass needs again."""
        again = {
            step for later in self.full for step in self._needed_by([later], ()) if self._pass[step] < self._pass[later]
        }
        return [step for step in self.full if step in again and elementwise.cost(step.primitive) >= _COSTLY]

    def _needed_by(self, goals: Sequence[Step], known: Collection[Buffer]) -> list[Step]:
        """The full elementwise steps that the goals need. Recomputing those of earlier passes saves storing them."""
        needed, buffers = [], set[Buffer]()
        for step in reversed(self.full):
            buffer = step.result.buffer
            if step in goals or (step.is_elementwise and buffer in buffers and buffer not in known):
                buffers.update(x.buffer for x in step.operands)
                needed.append(step)
        return [step for step in reversed(needed) if step.is_elementwise and step.result.buffer not in known]

    def emit(self, onces: Sequence[Evaluator], lanes: int, walk: Walk, is_row: bool) -> None:
        """Emits all passes, for one result with each of `onces`, with accumulators of so many lanes."""
        for number in range(self.count + 1):
            for once in onces:
                once.compute(step for step in self.small if self._pass[step] == number)
            goals = [s for s in self.full if self._pass[s] == number and (s.is_reduction or s in self._kernel.stored)]
            if goals:
                for once, totals in zip(onces, self._one_pass(goals, onces, lanes, walk, is_row)):
                    for step, total in totals.items():
                        once.provide(step, _across_lanes(step, total.get()) if is_row else total.get())
        for once in onces:
            once.store(step for step in self._kernel.steps if step.is_reduction or step in self.small)

    def _factors(self, step: Step) -> Sequence[Access]:
        """The operands of the product that a step sums, if nothing else needs that product."""
        buffer = step.operands[0].buffer
        source = next((x for x in self.full if x.result.buffer is buffer and x not in self._kernel.stored), None)
        is_product = source and source.primitive is multiply and buffer.dtype.kind == "f" and buffer.dtype.itemsize >= 4
        return source.operands if source and is_product and step.params["combine"] is add else ()

    def _one_pass(
        self, goals: Sequence[Step], onces: Sequence[Evaluator], lanes: int, walk: Walk, is_row: bool
    ) -> list[dict[Step, Variable]]:
        f, reductions = self._f, [step for step in goals if step.is_reduction]
        totals = [{step: Variable(_identity(f, step).widen(lanes)) for step in reductions} for _ in onces]
        factors = {step: self._factors(step) for step in reductions if not is_row}

        def visit(number: int, here: Evaluator, mask: Val | None) -> None:
            here.values.update(onces[number].values)
            here.compute(self._needed_by(goals, here.values))
            for step, total in totals[number].items():
                if factors.get(step):
                    x, y = map(here.operand, factors[step])
                    total.set(f.multiply_add(x, y, total.get()))
                    continue
                value = here.operand(step.operands[0]).widen(here.lanes)
                if mask is not None:
                    # LLVM takes 0 / 0 in the unused lanes for 0, and would drop the select.
                    value = f.math("arithmetic.fence", value) if value.type.kind == "f" else value
                    value = f.select(mask, value, _identity(f, step))
                for start in range(0, value.type.lanes or 1, lanes or 1):
                    part = value if value.type.lanes == lanes else value.shuffle(range(start, start + lanes))
                    total.set(elementwise.emit(step.params["combine"], total.get(), part))
            here.store(step for step in goals if step.is_elementwise)

        walk(visit)
        return totals


def _identity(f: KernelFunction, step: Step) -> Val:
    dtype = step.result.buffer.dtype
    return f.value(identity_of(step.params["combine"], dtype), Type.of(dtype))


def _across_lanes(step: Step, vector: Val) -> Val:
    while (half := vector.type.lanes // 2) > 0:
        low, high = vector.shuffle(range(half)), vector.shuffle(range(half, 2 * half))
        vector = elementwise.emit(step.params["combine"], low, high)
    return vector.lane(0)


def _block_range(f: KernelFunction, anchor: Step, block_index: Any) -> tuple[Any, Any]:
    """Where a block starts along the axis, and its length."""
    length, block = anchor.extents[1], anchor.params["block"]
    if block is None:
        return 0, length
    begin = block_index * block
    return begin, block if sizes.divides(block, length) else f.smaller(f.value(length) - begin, block)


def _emit_rows(f: KernelFunction, kernel: Kernel, anchor: Step, passes: _Passes) -> Work:
    (outer, length, _), blocks, lanes = anchor.extents, anchor.blocks, f.machine.lanes()
    in_registers = isinstance(length, int) and length <= lanes * f.machine.registers // 4
    room = (ROW_BLOCK + lanes) * 8  # bytes for a row of any dtype
    costly = [] if in_registers or anchor.params["block"] or length > ROW_BLOCK else passes.costly()
    with f.loop(f.first, f.stop) as item:
        begin, count = _block_range(f, anchor, item % blocks)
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
            sweep(f, count, lanes, body, unroll, whole=sizes.divides(lanes, length), narrow=False)

        passes.emit([Evaluator(f, kernel, Position((outer * blocks,), [], Piece(item)))], lanes, walk, is_row=True)
    vectors = sizes.ceil_div(sizes.typical(anchor.params["block"] or length), lanes) + 2
    return Work(outer * blocks, vectors * cycles_per_vector(kernel, passes.full), room * len(costly))


class _Columns:
    """A work item is some neighbouring rows of results, by a run of `inner` or a segment of one."""

    def __init__(self, f: KernelFunction, kernel: Kernel, passes: _Passes) -> None:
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
        return width, sizes.ceil_div(width, sizes.ceil_div(width, self.f.machine.registers // 4))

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
        begin, count = _block_range(f, self.anchor, row % self.blocks)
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
                for taps, number in itertools.product(
                    itertools.product(*map(range, self.nest[rolled:])), range(len(places))
                ):
                    position = Position(extents, [row // self.blocks, places[number], *indices, *taps, run], piece)
                    visit(number, kept.setdefault((taps, number), Evaluator(f, kernel, position, fetched)), None)

        results, shared = (self.outer * self.blocks // self.width, self.width, self.runs, self.run), dict[Any, Val]()
        onces = [Evaluator(f, kernel, Position(results, [row, at, run], piece), shared) for at in places]
        self.passes.emit(onces, piece.lanes, walk, is_row=False)


def emit_reduction(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates the reductions, and the steps before and after them."""
    anchor, passes = kernel.main_step, _Passes(f, kernel)
    return _emit_rows(f, kernel, anchor, passes) if anchor.extents[2] == 1 else _Columns(f, kernel, passes).emit()
