"""The calling convention.

Generated code holds no address and no outside symbol. A region is `void region(context)`, where the context is an
array of 64-bit slots: the fixed ones below, and then one for each buffer's address and each symbolic size.

A kernel is `void kernel(context, table, first, stop, thread)`. It does the work items from `first` up to `stop`. Its
table lists the slots of its own arguments, so one compiled kernel serves every place that needs the same code.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from thalweg._engine.base.sizes import Size, Symbolic
from thalweg._engine.compiler.schedule import Buffer
from thalweg._engine.primitives.effects import MAX_CHECK_DETAILS
from thalweg._engine.targets.evaluation import BufferFunction
from thalweg._engine.targets.language import ADDRESS, INDEX, Function, Module, Pointer, Type, Val

if TYPE_CHECKING:  # importing it loads LLVM
    from thalweg._engine.targets.cpu.machine import Machine

STATUS = 0  # 0, or why the region stopped: CANCELLED, or the number of the check that failed
POOL = 1  # the thread pool's state, or 0 if the region runs alone
LAUNCH = 2  # `void launch(context, kernel, table, items, grain)` shares a kernel's items among the threads
SCRATCH, SCRATCH_STRIDE = 3, 4  # the address of thread 0's working space, and the bytes from it to the next
POLL = 5  # `void poll()`, which loops call now and then, and which may set the status; or 0
DETAILS = 6  # integers for a failed check's message
FIXED_SLOTS = DETAILS + MAX_CHECK_DETAILS
CANCELLED = 2**32
WAKING_CYCLES = 50_000  # less work than this is not worth waking a thread for


def ticks(f: Function) -> Val:
    """Reads a clock that runs at a steady rate: the time-stamp counter on x86, and CNTVCT_EL0 on AArch64."""
    return f.intrinsic("readcyclecounter", INDEX)


class Work(NamedTuple):
    """How a kernel divides."""

    items: Size
    cycles: float  # roughly, for one item
    scratch_bytes: int = 0  # for each thread


class KernelFunction(BufferFunction):
    """A kernel that is being written."""

    def __init__(self, module: Module, machine: Machine) -> None:
        super().__init__(module, ADDRESS, ADDRESS, INDEX, INDEX, INDEX)
        self.machine, self.has_quick_masks = machine, machine.vector_bits == 512
        self.context, self._table, self.first, self.stop, self._thread = self.parameters
        self.arguments: dict[Buffer | Symbolic, Val] = {}

    def _slot(self, number: Val | int, type: Type) -> Val:
        place = self.effect(ADDRESS, f"getelementptr i64, {self.context}, {self.value(number)}", depth=0)
        return self.effect(type, f"load {type}, {place}", depth=0)

    def _argument(self, key: Buffer | Symbolic, type: Type) -> Val:
        if key not in self.arguments:
            entry = self.effect(ADDRESS, f"getelementptr i64, {self._table}, i64 {len(self.arguments)}", depth=0)
            self.arguments[key] = self._slot(self.effect(INDEX, f"load i64, {entry}", depth=0), type)
        return self.arguments[key]

    def size(self, size: Symbolic) -> Val:
        return self._argument(size, INDEX)

    def pointer(self, buffer: Buffer) -> Pointer:
        return Pointer(self._argument(buffer.owner, ADDRESS), Type.of(buffer.dtype))

    def scratch(self, element: Type) -> Pointer:
        """This thread's working space, which starts on a cache line."""
        shared = Pointer(self._slot(SCRATCH, ADDRESS), Type("u", 8))
        return Pointer(shared.at(self._thread * self._slot(SCRATCH_STRIDE, INDEX)).address, element)
