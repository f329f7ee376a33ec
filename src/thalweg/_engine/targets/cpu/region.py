"""A compiled region, as a Python callable."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.compiler.memory import MemoryPlan
from thalweg._engine.compiler.schedule import Buffer, Role, Schedule
from thalweg._engine.targets.cpu import codegen, convention, interrupts, jit, pool
from thalweg._engine.targets.cpu.machine import host

_ARENA_KEPT = 2**30  # bytes; a larger arena is given back after the call


class _Arena(NamedTuple):
    """Memory for the temporaries of one running call."""

    block: Array
    size: int
    start: int


_free_arenas: list[_Arena] = []  # all regions share these, so there are only as many as calls have run at once


def _take_arena(size: int) -> _Arena:
    with contextlib.suppress(IndexError):
        if (arena := _free_arenas.pop()).size >= size:
            return arena
        del arena  # before its replacement is allocated
    block = arrays.empty((max(size, 2**16),), np.dtype(np.uint8))
    return _Arena(block, block.size, arrays.address(block))


class Region:
    """Native code for one stage of a program, for any sizes that pass the program's guards."""

    def __init__(self, schedule: Schedule, name: str, timed: bool = False) -> None:
        self.schedule, self.name, self.machine, self.timed = schedule, name, host(), timed
        self.code = codegen.generate(schedule, self.machine, self.timed)
        self.memory = MemoryPlan(schedule.kernels)

    @functools.cached_property
    def library(self) -> Any:
        """The loaded code. That of a region for another machine is never asked for."""
        return jit.load(self.code.source, self.machine, ["region"])

    @functools.cached_property
    def with_timers(self) -> Region:
        """The same kernels. A call gives one more result: the ticks and the runs of each of `code.timed_kernels()`."""
        return Region(self.schedule, self.name, True)

    def slots(self, role: Role) -> list[tuple[int, Buffer]]:
        """The buffers of one role that the code uses."""
        return [(slot, key) for key, slot in self.code.slots.items() if isinstance(key, Buffer) and key.role is role]

    def bind(self, symbol_values: Sequence[int]) -> Callable[..., list[Array]]:
        """A function of (the prologue's results, *arguments), for particular sizes. Its caller locks the variables."""
        return _Call(self, symbol_values).run


class _Frame:
    """A context, and what its addresses were last filled in for."""

    __slots__ = ("address", "arena", "caught", "hoisted", "poll", "poll_address", "slots")

    def __init__(self, template: Sequence[int], loops: bool) -> None:
        self.slots = (ctypes.c_uint64 * len(template))(*template)
        self.address, self.arena = ctypes.addressof(self.slots), 0
        self.hoisted: Any = None
        self.caught: list[BaseException] = []
        self.poll = interrupts.listen(self.slots, self.caught) if loops else None
        self.poll_address = ctypes.cast(self.poll or 0, ctypes.c_void_p).value or 0


class _Call:
    def __init__(self, region: Region, symbol_values: Sequence[int]) -> None:
        code, schedule, self._region, self._pool = region.code, region.schedule, region, pool.shared()
        self._entry, self._parallel, self._loops = region.library["region"], code.parallel, code.loops
        offsets, scratch = region.memory.place(symbol_values)
        stride = sizes.ceil_div(code.scratch_bytes, 4096) * 4096
        self._arena_bytes = scratch + stride * region.machine.threads
        self._in_arena = [
            (convention.SCRATCH, scratch),
            *((code.slots[b], at) for b, at in offsets.items() if b in code.slots),
        ]
        self._arguments = [(code.slots[b], i) for i, b in enumerate(schedule.arguments) if b in code.slots]
        self._variables = [(slot, buffer.source) for slot, buffer in region.slots(Role.VARIABLE)]
        self._results = [
            (code.slots[b], sizes.evaluate(b.source.shape, symbol_values), b.dtype) for b in schedule.results
        ]
        self._template = [0] * (convention.FIXED_SLOTS + len(code.slots))
        self._template[convention.LAUNCH], self._template[convention.SCRATCH_STRIDE] = self._pool.launch_address, stride
        for key, slot in code.slots.items():
            if isinstance(key, sizes.Symbolic):
                self._template[slot] = sizes.evaluate(key, symbol_values)
        timers = [code.slots[codegen.Timer(kernel, runs)] for kernel in code.timed_kernels() for runs in (False, True)]
        self._timers = np.array(timers, np.intp).reshape(-1, 2) if region.timed else None
        self._frames: list[_Frame] = []  # one for each thread that has called at the same time

    def run(self, hoisted: Sequence[Array], *arguments: Array) -> list[Array]:
        try:
            frame = self._frames.pop()
        except IndexError:
            frame = _Frame(self._template, self._loops)
        slots, address = frame.slots, arrays.address
        arena = _take_arena(self._arena_bytes)
        if frame.arena != arena.start:
            frame.arena = arena.start
            for slot, offset in self._in_arena:
                slots[slot] = frame.arena + offset
        if frame.hoisted is not hoisted[-1]:  # a token that changes when the arrays do
            frame.hoisted = hoisted[-1]
            for slot, buffer in self._region.slots(Role.HOISTED):
                slots[slot] = address(hoisted[buffer.source])
        dense = [arrays.dense(argument) for argument in arguments]
        for slot, index in self._arguments:
            slots[slot] = address(dense[index])
        results = []
        for slot, shape, dtype in self._results:
            results.append(result := arrays.empty(shape, dtype))
            slots[slot] = address(result)
        for slot, storage in self._variables:
            slots[slot] = storage.claim()
        if self._loops and threading.current_thread() is threading.main_thread():
            self._run_interruptibly(frame)
        else:
            self._pool.run(self._entry, frame.address, self._parallel)
        if arena.size <= _ARENA_KEPT:
            _free_arenas.append(arena)
        if status := slots[convention.STATUS]:
            raise frame.caught.pop() if status == convention.CANCELLED else self._failure(status, slots)
        if self._timers is not None:
            results.append(_taken(slots, self._timers))
        self._frames.append(frame)
        return results

    def _run_interruptibly(self, frame: _Frame) -> None:
        """Only the main thread runs signal handlers. One may read or replace a variable while the code holds it."""
        held = [(storage, storage.array) for _, storage in self._variables]
        frame.slots[convention.POLL] = frame.poll_address
        for storage, _ in held:
            storage.running += 1
        try:
            self._pool.run(self._entry, frame.address, self._parallel)
        finally:
            frame.slots[convention.POLL] = 0
            for storage, _ in held:
                storage.running -= 1
                storage.version += 1

    def _failure(self, status: int, slots: Any) -> BadOperand:
        details = [ctypes.c_int64(x).value for x in slots[convention.DETAILS : convention.FIXED_SLOTS]]
        return self._region.code.checks[status - 1].failure(details)


def _taken(slots: Any, timers: Array) -> Array:
    """Reads these slots, and zeroes them for the next call."""
    numbers = np.frombuffer(slots, np.int64)
    readings, numbers[timers] = numbers[timers], 0
    return readings
