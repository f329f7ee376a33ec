"""The order of the steps in a kernel around reductions of the middle axis of [outer, length, inner].

A kernel makes one pass along the axis for each round of reductions that depend on each other, and one more if a result
is spread back.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel, Step
from thalweg._engine.primitives.elementwise import add, multiply
from thalweg._engine.primitives.reductions import identity_of
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.evaluation import BufferFunction, Evaluator
from thalweg._engine.targets.language import Type, Val, Variable

_COSTLY = 20  # instructions, from which a row's later passes load a step's result instead of computing it again

# `visit(number, evaluator, mask)` handles one position along the axis, for the result of that number.
Visit = Callable[[int, Evaluator, Val | None], None]
Walk = Callable[[Visit], None]  # visits every position
Join = Callable[[Step, Val], Val]  # combines the totals of the lanes, or the threads, that shared an axis


class Passes:
    """The order of a kernel's steps. `full` steps run at each position along the axis; the others, once."""

    def __init__(self, f: BufferFunction, kernel: Kernel) -> None:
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

    def emit(self, onces: Sequence[Evaluator], lanes: int, walk: Walk, join: Join | None) -> None:
        """Emits all passes, for one result with each of `onces`, with accumulators of so many lanes."""
        for number in range(self.count + 1):
            for once in onces:
                once.compute(step for step in self.small if self._pass[step] == number)
            if goals := self._goals(number):
                for once, totals in zip(onces, self._one_pass(goals, onces, lanes, walk, join is not None)):
                    for step, total in totals.items():
                        once.provide(step, join(step, total.get()) if join else total.get())

    def emit_unrolled(self, once: Evaluator, places: Sequence[Evaluator]) -> None:
        """Emits all passes over a few places, with the sums that a vector across them would make: half plus half."""

        def walk(visit: Visit) -> None:
            for number, here in enumerate(places):
                visit(number, here, None)

        for number in range(self.count + 1):
            once.compute(step for step in self.small if self._pass[step] == number)
            if goals := self._goals(number):
                totals = self._one_pass(goals, [once] * len(places), once.lanes, walk, True)
                for step in totals[0]:
                    values = [own[step].get() for own in totals]
                    while half := (1 << (len(values) - 1).bit_length()) // 2:
                        sums = [elementwise.emit(step.params["combine"], x, y) for x, y in zip(values, values[half:])]
                        values = sums + values[len(sums) : half]
                    once.provide(step, values[0])

    def _goals(self, number: int) -> list[Step]:
        return [s for s in self.full if self._pass[s] == number and (s.is_reduction or s in self._kernel.stored)]

    def store(self, onces: Sequence[Evaluator]) -> None:
        """Stores what `emit` has computed once for each result."""
        for once in onces:
            once.store(step for step in self._kernel.steps if step.is_reduction or step in self.small)

    def _factors(self, step: Step) -> Sequence[Access]:
        """The operands of the product that a step sums, if nothing else needs that product."""
        buffer = step.operands[0].buffer
        source = next((x for x in self.full if x.result.buffer is buffer and x not in self._kernel.stored), None)
        is_product = source and source.primitive is multiply and buffer.dtype.kind == "f" and buffer.dtype.itemsize >= 4
        return source.operands if source and is_product and step.params["combine"] is add else ()

    def _one_pass(
        self, goals: Sequence[Step], onces: Sequence[Evaluator], lanes: int, walk: Walk, is_shared: bool
    ) -> list[dict[Step, Variable]]:
        f, reductions = self._f, [step for step in goals if step.is_reduction]
        totals = [{step: Variable(_identity(f, step).widen(lanes)) for step in reductions} for _ in onces]
        factors = {step: self._factors(step) for step in reductions if not is_shared}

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


def _identity(f: BufferFunction, step: Step) -> Val:
    dtype = step.result.buffer.dtype
    return f.value(identity_of(step.params["combine"], dtype), Type.of(dtype))


def block_range(f: BufferFunction, anchor: Step, block_index: Any) -> tuple[Any, Any]:
    """Where a block starts along the axis, and its length."""
    length, block = anchor.extents[1], anchor.params["block"]
    if block is None:
        return 0, length
    begin = block_index * block
    return begin, block if sizes.divides(block, length) else f.smaller(f.value(length) - begin, block)
