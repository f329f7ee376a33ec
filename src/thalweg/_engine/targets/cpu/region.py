"""A compiled region, as a Python callable."""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, settings, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.compiler.memory import MemoryPlan
from thalweg._engine.compiler.schedule import Buffer, Role, Schedule
from thalweg._engine.targets.cpu import codegen, convention, jit, pool
from thalweg._engine.targets.cpu.machine import host

_ARENA_KEPT = 2**30  # bytes; a larger arena is given back after the call


class _Arena(threading.local):
    """Temporaries. Regions never call each other, so all that run on one thread share a block."""

    block: Array = np.empty(0, np.uint8)
    size = start = 0

    def grow(self, size: int) -> None:
        self.block, self.size = np.empty(0, np.uint8), 0  # frees the old block first
        self.block = arrays.empty((max(size, 4096),), np.dtype(np.uint8))
        self.size, self.start = size, arrays.address(self.block)


_arena = _Arena()


class Region:
    """Native code for one stage of a program, for any sizes that pass the program's guards."""

    def __init__(self, schedule: Schedule, name: str) -> None:
        self.schedule, self.name, self.machine = schedule, name, host()
        self.timed = settings.debugging("times")
        self.code = codegen.generate(schedule, self.machine, self.timed)
        self.library = jit.load(self.code.source, self.machine, ["region"])
        self.memory = MemoryPlan(schedule.kernels)

    def slots(self, role: Role) -> list[tuple[int, Buffer]]:
        """The buffers of one role that the code uses."""
        return [(slot, key) for key, slot in self.code.slots.items() if isinstance(key, Buffer) and key.role is role]

    def bind(self, symbol_values: Sequence[int]) -> Callable[..., list[Array]]:
        """A function of (the prologue's results, *arguments), for particular sizes. Its caller locks the variables."""
        return _Call(self, symbol_values).run


class _Frame:
    """A context, and what its addresses were last filled in for."""

    __slots__ = ("address", "arena", "hoisted", "slots")

    def __init__(self, template: Sequence[int]) -> None:
        self.slots = (ctypes.c_uint64 * len(template))(*template)
        self.address, self.arena = ctypes.addressof(self.slots), 0
        self.hoisted: Any = None


class _Call:
    def __init__(self, region: Region, symbol_values: Sequence[int]) -> None:
        code, schedule, self._region, self._pool = region.code, region.schedule, region, pool.shared()
        self._entry, self._parallel = region.library["region"], code.parallel
        offsets, scratch = region.memory.place(symbol_values)
        stride = sizes.ceil_div(code.scratch_bytes, 4096) * 4096
        self._arena_bytes = scratch + stride * region.machine.threads
        self._in_arena = [(convention.SCRATCH, scratch), *((code.slots[b], at) for b, at in offsets.items())]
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
        self._frames: list[_Frame] = []  # one for each thread that has called at the same time

    def run(self, hoisted: Sequence[Array], *arguments: Array) -> list[Array]:
        try:
            frame = self._frames.pop()
        except IndexError:
            frame = _Frame(self._template)
        slots, address = frame.slots, arrays.address
        if _arena.size < self._arena_bytes:
            _arena.grow(self._arena_bytes)
        if frame.arena != _arena.start:
            frame.arena = _arena.start
            for slot, offset in self._in_arena:
                slots[slot] = frame.arena + offset
        if frame.hoisted is not hoisted:
            frame.hoisted = hoisted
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
        start = time.perf_counter() if self._region.timed else 0
        self._pool.run(self._entry, frame.address, self._parallel)
        if self._arena_bytes > _ARENA_KEPT:
            _arena.grow(0)
        if slots[convention.STATUS]:
            check = self._region.code.checks[slots[convention.STATUS] - 1]
            details = [ctypes.c_int64(x).value for x in slots[convention.DETAILS : convention.FIXED_SLOTS]]
            raise BadOperand(f"{check.params['message'].format(*details)}. In {check.origin}")
        if start:
            self._report(slots, time.perf_counter() - start)
        self._frames.append(frame)
        return results

    def _report(self, slots: Any, seconds: float) -> None:
        ticks = {kernel: slots[self._region.code.slots[kernel]] for kernel in self._region.schedule.kernels}
        scale = 1e6 * seconds / max(sum(ticks.values()), 1)
        lines = [f"{count * scale:10.1f} us  {kernel.summary()}" for kernel, count in ticks.items()]
        settings.debug(
            "times", f"{self._region.name}: one native call, {1e6 * seconds:.1f} us", lambda: "\n".join(lines)
        )
