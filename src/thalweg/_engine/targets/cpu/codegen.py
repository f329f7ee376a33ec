"""Writes a region's module: its kernels, and the function that runs them in order."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size, Symbolic
from thalweg._engine.compiler.memory import MemoryPlan
from thalweg._engine.compiler.schedule import STRIPS, Access, Buffer, Kernel, Role, Schedule, Shift, Step
from thalweg._engine.primitives import control, effects, indexing, reductions, winograd
from thalweg._engine.targets.cpu import convention
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.indexing import emit_gather, emit_scatter
from thalweg._engine.targets.cpu.machine import Machine
from thalweg._engine.targets.cpu.maps import emit_map
from thalweg._engine.targets.cpu.products import emit_product
from thalweg._engine.targets.cpu.reductions import emit_reduction
from thalweg._engine.targets.cpu.winograd import emit_convolution, emit_filter_gradient, emit_packing
from thalweg._engine.targets.evaluation import Evaluator, Piece, Position
from thalweg._engine.targets.language import ADDRESS, BYTE, INDEX, Function, Module, Pointer, Type, Val, Variable

_CHUNK_CYCLES = 3000  # less work than this is not worth handing to another thread
_POLL_CYCLES = 50_000_000  # between chances for signal handlers to run: some tens of milliseconds
_EMITTERS = {
    reductions.REDUCE: emit_reduction,
    **dict.fromkeys(reductions.PRODUCTS, emit_product),
    winograd.PACK_FILTERS: emit_packing,
    winograd.CONVOLVE: emit_convolution,
    winograd.FILTER_GRADIENT: emit_filter_gradient,
    indexing.gather: emit_gather,
    indexing.scatter: emit_scatter,
}


class Timer(NamedTuple):
    """Names a slot to which timed code adds a kernel's ticks, or the number of its runs."""

    kernel: Kernel
    counts_runs: bool


@dataclasses.dataclass
class Code:
    """A region's IR, and what its caller must know."""

    source: str = ""
    slots: dict[Buffer | Symbolic | Timer, int] = dataclasses.field(default_factory=dict)
    checks: list[Step] = dataclasses.field(default_factory=list)  # status n means that check n - 1 failed
    scratch_bytes: int = 0
    parallel: bool = False
    loops: bool = False
    _variables: dict[object, Buffer] = dataclasses.field(default_factory=dict)

    def slot(self, key: Buffer | Symbolic | Timer) -> int:
        if isinstance(key, Buffer) and key.role is Role.VARIABLE:  # its reads and its writes share one
            key = self._variables.setdefault(key.source, key)
        return self.slots.setdefault(key, convention.FIXED_SLOTS + len(self.slots))

    def timed_kernels(self) -> list[Kernel]:
        return [key.kernel for key in self.slots if isinstance(key, Timer) and key.counts_runs]


def _emit_check(f: KernelFunction, kernel: Kernel, number: int) -> Work:
    evaluator = Evaluator(f, kernel, Position((1,), [], Piece(0)))
    ok, *details = map(evaluator.operand, kernel.main_step.operands)
    context = Pointer(f.context, INDEX)
    with f.when(~ok):
        context.at(convention.STATUS).store(number)
        for index, detail in enumerate(details):
            context.at(convention.DETAILS + index).store(detail)
    return Work(1, 1)


class _RegionFunction(Function):
    """`(context)` runs kernels in order: a region's, or those of one strip."""

    def __init__(self, module: Module, machine: Machine, timed: bool) -> None:
        super().__init__(module, ADDRESS)
        self.code, self._machine, self._timed = Code(), machine, timed
        self._context = Pointer(self.parameters[0], INDEX)
        self._written: dict[Hashable, tuple[str, Work, list[tuple[int, Size] | Symbolic]]] = {}
        self._cycles_to_poll = Variable(self.value(_POLL_CYCLES))

    def size(self, size: Symbolic) -> Val:
        return self._context.at(self.code.slot(size)).load()

    def _address(self, slot: int) -> Val:
        return Pointer(self._context.at(slot).address, ADDRESS).load()

    def _scalar(self, access: Access) -> Val:
        buffer = Pointer(self._address(self.code.slot(access.buffer.owner)), Type.of(access.buffer.dtype))
        return buffer.at(access.layout.offset).load()

    def _stop_if_told(self) -> None:
        self.return_if(self._context.at(convention.STATUS).load().differs(0))

    def run(self, kernels: Sequence[Kernel]) -> Size:
        """Emits the kernels in order, and returns roughly how many cycles they take, apart from while loops."""
        cycles: Size = 0
        for kernel in kernels:
            if kernel.main_step.primitive is control.WHILE:
                self._loop(kernel)
            elif kernel.main_step.primitive is control.SCAN:
                cycles += self._scan(kernel)
            elif kernel.main_step.primitive is control.SWITCH:
                index = self._scalar(kernel.main_step.operands[0])
                for number, body in enumerate(kernel.bodies):
                    with self.when(index.equals(number)):
                        cycles += self.run(body)
            else:
                cycles += self._launch(kernel)
        return cycles

    def _loop(self, kernel: Kernel) -> None:
        with self.repeat() as leave_if:
            leave_if(~self._scalar(kernel.main_step.operands[0]))
            self._turn(kernel)

    def _scan(self, kernel: Kernel) -> Size:
        with self.loop(0, kernel.main_step.extents[0]) as turn:
            for buffer in kernel.main_step.shifted:
                self._shift(buffer, turn)
            return kernel.main_step.extents[0] * self._turn(kernel)

    def _turn(self, kernel: Kernel) -> Size:
        self.code.loops = True
        cycles = self.run(kernel.bodies[0]) + 10
        self._cycles_to_poll.set(self._cycles_to_poll.get() - cycles)
        with self.when(self._cycles_to_poll.get() < 0):
            self._cycles_to_poll.set(_POLL_CYCLES)
            with self.when(self._context.at(convention.POLL).load().differs(0)):
                self.call(self._address(convention.POLL))
            self._stop_if_told()
        return cycles

    def _emit_strips(self, f: KernelFunction, kernel: Kernel) -> Work:
        """A work item is a strip. It runs on one thread, with a context of its own."""
        strip, shifted = (
            _RegionFunction(self.module, self._machine._replace(threads=1), self._timed),
            kernel.main_step.shifted,
        )
        cycles = strip.run(kernel.bodies[0])
        offsets, private_bytes = MemoryPlan(kernel.bodies[0], Role.PRIVATE).place(())
        count, scratch = convention.FIXED_SLOTS + len(strip.code.slots), f.scratch(BYTE)
        numbers = Pointer(f.effect(ADDRESS, f"alloca i64, i64 {count}", depth=0), INDEX)
        addresses = numbers._replace(element=ADDRESS)
        for slot in (convention.STATUS, convention.POLL, convention.SCRATCH_STRIDE):
            numbers.at(slot).store(0)
        addresses.at(convention.SCRATCH).store(scratch.at(private_bytes).address)
        timers = {key: slot for key, slot in strip.code.slots.items() if isinstance(key, Timer)}
        for key, slot in strip.code.slots.items():
            if not isinstance(key, Buffer):
                numbers.at(slot).store(0 if isinstance(key, Timer) else key)
            elif key in offsets:
                addresses.at(slot).store(scratch.at(offsets[key]).address)
        with f.loop(f.first, f.stop) as item:
            for buffer in filter(strip.code.slots.__contains__, shifted):
                whole, _, stride = buffer.source
                # What no other kernel reads can stay in the room of this thread's first strip, which is in cache.
                room = f.first if whole in kernel.main_step.params["local"] else item
                addresses.at(strip.code.slots[buffer]).store(f.pointer(whole).at(room * stride).address)
            f.call(strip, numbers.address)
        for timed, slot in timers.items():
            total = Pointer(f.context, INDEX).at(self.code.slot(timed)).address
            f.effect(INDEX, f"atomicrmw add {total}, {numbers.at(slot).load()} monotonic")
        return Work(kernel.main_step.extents[0], sizes.typical(cycles), private_bytes + strip.code.scratch_bytes)

    def _kernel_function(self, kernel: Kernel) -> tuple[str, Work, Sequence[Buffer | Symbolic]]:
        """The function's name, how its work divides, and its arguments. A network's layers often share one."""
        f = KernelFunction(self.module, self._machine)
        if kernel.main_step.primitive is effects.CHECK:
            self.code.checks.append(kernel.main_step)
            work = _emit_check(f, kernel, len(self.code.checks))
            return f.finish(), work, list(f.arguments)
        if kernel.main_step.primitive is STRIPS:
            work = self._emit_strips(f, kernel)
            return f.finish(), work, list(f.arguments)
        key, starts = kernel.pattern()
        buffers = list(starts)
        if key not in self._written:
            work = _EMITTERS.get(kernel.main_step.primitive, emit_map)(f, kernel)
            places = [(buffers.index(x), starts[x]) if isinstance(x, Buffer) else x for x in f.arguments]
            self._written[key] = f.finish(), work, places
        name, work, places = self._written[key]
        return (
            name,
            work,
            [self._moved(buffers[x[0]], starts[buffers[x[0]]] - x[1]) if isinstance(x, tuple) else x for x in places],
        )

    def _moved(self, buffer: Buffer, distance: Size) -> Buffer:
        """Lets a kernel serve another part of a buffer than it was written for, as in an unrolled loop."""
        if isinstance(distance, int) and distance == 0:
            return buffer
        moved = Buffer(Role.SHIFTED, buffer.dtype, buffer.count, Shift(buffer, distance, 0))
        self._shift(moved, 0)
        return moved

    def _shift(self, buffer: Buffer, turn: Val | int) -> None:
        whole, start, stride = buffer.source
        first = Pointer(self._address(self.code.slot(whole.owner)), Type.of(buffer.dtype))
        place = Pointer(self._context.at(self.code.slot(buffer)).address, ADDRESS)
        place.store(first.at(turn * stride + start).address)

    def _launch(self, kernel: Kernel) -> Size:
        code, (name, work, arguments) = self.code, self._kernel_function(kernel)
        slots = [f"i64 {code.slot(key)}" for key in arguments]
        table_name = self.module.define(f"@NAME = private constant [{len(slots)} x i64] [{', '.join(slots)}]")
        function, table = (Val(self, ADDRESS, symbol, 0) for symbol in (name, table_name))
        grain = math.ceil(_CHUNK_CYCLES / work.cycles)
        code.scratch_bytes = max(code.scratch_bytes, work.scratch_bytes)
        start = convention.ticks(self) if self._timed else None
        if self._machine.threads > 1 and (isinstance(work.items, Symbolic) or work.items >= 2 * grain):
            code.parallel = True
            self.call(self._address(convention.LAUNCH), self._context.address, function, table, work.items, grain)
        else:
            self.call(function, self._context.address, table, 0, work.items, 0)
        if start is not None:
            for counts_runs, amount in ((False, convention.ticks(self) - start), (True, 1)):
                timer = self._context.at(code.slot(Timer(kernel, counts_runs)))
                timer.store(timer.load() + amount)
        if kernel.main_step.primitive is effects.CHECK:
            self._stop_if_told()
        return work.items * math.ceil(work.cycles)


def generate(schedule: Schedule, machine: Machine, timed: bool = False) -> Code:
    """The code for a schedule. If timed, it adds each kernel's ticks and runs to the slots of its Timers."""
    region = _RegionFunction(Module(), machine, timed)
    region.run(schedule.kernels)
    region.finish("region")
    region.code.source = str(region.module)
    return region.code
