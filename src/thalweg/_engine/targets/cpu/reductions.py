"""Kernels around reductions of the middle axis of [outer, length, inner]: sums, pooling, softmax, layer norm.

A kernel makes one pass along the axis for each round of reductions that depend on each other, and one more if a result
is spread back. Vectors run along `inner`, or along the axis itself when `inner` is 1: a row.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.compiler.schedule import Buffer, Kernel, Step
from thalweg._engine.primitives.reductions import identity_of
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.evaluation import Evaluator, Piece, Position, accesses, cycles_per_vector, sweep
from thalweg._engine.targets.cpu.maps import common_run
from thalweg._engine.targets.language import Type, Val, Variable

_UNROLLED_LENGTH = 9  # covers 3x3 windows
_COLUMN_VECTORS = 4

# Calls its argument with an evaluator for each position along the axis, and that position's mask.
Walk = Callable[[Callable[[Evaluator, Val | None], None]], None]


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

    def _needed_by(self, goals: Sequence[Step]) -> list[Step]:
        """The full elementwise steps that the goals need. Recomputing those of earlier passes saves storing them."""
        needed, buffers = [], set[Buffer]()
        for step in reversed(self.full):
            if step in goals or (step.is_elementwise and step.result.buffer in buffers):
                buffers.update(x.buffer for x in step.operands)
                needed.append(step)
        return [step for step in reversed(needed) if step.is_elementwise]

    def emit(self, once: Evaluator, lanes: int, walk: Walk, is_row: bool) -> None:
        """Emits all passes, with accumulators of so many lanes."""
        for number in range(self.count + 1):
            once.compute(step for step in self.small if self._pass[step] == number)
            goals = [s for s in self.full if self._pass[s] == number and (s.is_reduction or s in self._kernel.stored)]
            if goals:
                for step, total in self._one_pass(goals, once, lanes, walk).items():
                    once.provide(step, _across_lanes(step, total.get()) if is_row else total.get())
        once.store(step for step in self._kernel.steps if step.is_reduction or step in self.small)

    def _one_pass(self, goals: Sequence[Step], once: Evaluator, lanes: int, walk: Walk) -> dict[Step, Variable]:
        f, needed = self._f, self._needed_by(goals)
        totals = {step: Variable(_identity(f, step).widen(lanes)) for step in goals if step.is_reduction}

        def visit(here: Evaluator, mask: Val | None) -> None:
            here.values.update(once.values)
            here.compute(step for step in needed if step.result.buffer not in here.values)
            for step, total in totals.items():
                value = here.operand(step.operands[0]).widen(here.lanes)
                if mask is not None:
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


def _emit_rows(f: KernelFunction, kernel: Kernel, anchor: Step, passes: _Passes) -> tuple[Any, int]:
    (outer, length, _), blocks, lanes = anchor.extents, anchor.blocks, f.machine.lanes()
    in_registers = isinstance(length, int) and length <= lanes * f.machine.registers // 4
    with f.loop(f.first, f.stop) as item:
        begin, count = _block_range(f, anchor, item % blocks)
        kept: list[Evaluator] = []

        def walk(visit: Callable[[Evaluator, Val | None], None]) -> None:
            def body(piece: Piece) -> None:
                if not (in_registers and kept):  # a short row is one piece, which later passes reuse
                    position = Position((outer, length), [item // blocks], piece._replace(start=begin + piece.start))
                    kept[:] = [Evaluator(f, kernel, position, {})]
                visit(kept[0], piece.mask)

            unroll = sizes.ceil_div(length, lanes) if in_registers else 1
            sweep(f, count, lanes, body, unroll, whole=sizes.divides(lanes, length), narrow=False)

        passes.emit(Evaluator(f, kernel, Position((outer * blocks,), [], Piece(item)), {}), lanes, walk, is_row=True)
    return outer * blocks, sizes.ceil_div(sizes.typical(anchor.params["block"] or length), lanes) + 2


def _emit_columns(f: KernelFunction, kernel: Kernel, anchor: Step, passes: _Passes) -> tuple[Any, int]:
    (outer, length, inner), blocks, lanes = anchor.extents, anchor.blocks, f.machine.lanes()
    views = accesses(kernel, kernel.steps)
    factored = [x.layout.factor((math.prod(level.size for level in x.layout.levels) // inner, inner)) for x in views]
    run = common_run([parts[1] for parts in factored if parts], inner)
    runs, span = inner // run, lanes * _COLUMN_VECTORS
    # Where there are few rows of results, threads share out the columns too.
    split = sizes.typical(outer * blocks * runs) < 16 * f.machine.threads and sizes.typical(run) > span
    segments = sizes.ceil_div(run, span) if split else 1
    unrolled = isinstance(length, int) and length <= _UNROLLED_LENGTH
    with f.loop(f.first, f.stop) as item:
        row, run_index = item // (runs * segments), item // segments % runs
        begin, count = _block_range(f, anchor, row % blocks)
        first_column = item % segments * span if split else 0

        def body(piece: Piece) -> None:
            piece = piece._replace(start=first_column + piece.start)
            kept: dict[int, Evaluator] = {}

            def at(index: Any) -> Evaluator:
                return Evaluator(
                    f, kernel, Position((outer, length, runs, run), [row // blocks, index, run_index], piece), {}
                )

            def walk(visit: Callable[[Evaluator, Val | None], None]) -> None:
                if unrolled:
                    for index in range(length):
                        visit(kept.setdefault(index, at(index)), None)
                else:
                    with f.loop(0, count) as index:
                        visit(at(begin + index), None)

            once = Evaluator(f, kernel, Position((outer * blocks, runs, run), [row, run_index], piece), {})
            passes.emit(once, piece.lanes, walk, is_row=False)

        columns = (
            run if not split else span if sizes.divides(span, run) else f.smaller(f.value(run) - first_column, span)
        )
        sweep(f, columns, lanes, body, 1 if unrolled else _COLUMN_VECTORS, whole=sizes.divides(lanes, run))
    vectors = _COLUMN_VECTORS if split else sizes.ceil_div(sizes.typical(run), lanes)
    return outer * blocks * runs * segments, vectors * sizes.typical(anchor.params["block"] or length)


def emit_reduction(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates the reductions, and the steps before and after them."""
    anchor, passes = kernel.main_step, _Passes(f, kernel)
    items, vectors = (_emit_rows if anchor.extents[2] == 1 else _emit_columns)(f, kernel, anchor, passes)
    return Work(items, vectors * cycles_per_vector(kernel, passes.full))
