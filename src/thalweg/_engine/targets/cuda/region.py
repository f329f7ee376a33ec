"""A region on the GPU, as a Python callable. A call returns once its work is queued, unless it has checks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.gpu import GpuArray
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.compiler.memory import MemoryPlan
from thalweg._engine.compiler.schedule import Buffer, Role, Schedule
from thalweg._engine.targets.cuda import actions, codegen
from thalweg._engine.targets.cuda.actions import Addresses, Plan
from thalweg._engine.targets.cuda.codegen import STATUS
from thalweg._engine.targets.cuda.device import gpu

_ALIGNMENT = 256  # bytes; cuBLASLt needs this for its workspace


class Region:
    """Kernels for one stage of a program, for any sizes that pass the program's guards."""

    def __init__(self, schedule: Schedule, name: str) -> None:
        self.schedule, self.name = schedule, name
        self.code, self.memory = codegen.generate(schedule.kernels), MemoryPlan(schedule.kernels)
        kernels = [kernel for outer in schedule.kernels for kernel in outer.and_inner()]
        self._owners = list(dict.fromkeys(buffer.owner for kernel in kernels for buffer in kernel.buffers()))
        self.written = {storage for kernel in kernels for storage in codegen.written_variables(kernel)}
        self.constants: dict[int, GpuArray] = {}  # the prologue's results, which never change

    def buffers(self, role: Role) -> list[Buffer]:
        """Those of one role that the kernels use."""
        return [buffer for buffer in self._owners if buffer.role is role]

    def bind(self, symbol_values: Sequence[int]) -> Callable[..., list[GpuArray]]:
        """A function of (the prologue's results, *arguments), for particular sizes. Its caller locks the variables."""
        call_for, device = functools.cache(functools.partial(_Call, self, symbol_values)), gpu()

        def run(hoisted: Sequence[Array], *arguments: Array | GpuArray) -> list[GpuArray]:
            with device:
                depth = device.calls_in_progress  # a signal handler may make one in the middle of another
                try:
                    device.calls_in_progress = depth + 1
                    return call_for(PROCESS.tensor_float_32, depth).run(hoisted, arguments)
                finally:
                    device.calls_in_progress = depth

        return run


class _Call:
    """A graph holds addresses. So where one is replayed, arguments and results are copied through the arena."""

    def __init__(self, region: Region, symbol_values: Sequence[int], tensor_float: bool, depth: int) -> None:
        schedule, self._region, self._device, self._depth = region.schedule, region, gpu(), depth
        self._plan = Plan(schedule.kernels, region.code, symbol_values, tensor_float)
        used = set(region.buffers(Role.ARGUMENT))
        self._arguments = [(buffer, i) for i, buffer in enumerate(schedule.arguments) if buffer in used]
        self._results = [(buffer, sizes.evaluate(buffer.source.shape, symbol_values)) for buffer in schedule.results]
        self._variables = region.buffers(Role.VARIABLE)
        self._storages = list(dict.fromkeys(buffer.source for buffer in self._variables))
        self._offsets, self._arena_bytes = region.memory.place(symbol_values)
        staged = [buffer for buffer, _ in (*self._arguments, *self._results)] if self._plan.replays else []
        extents = {x: sizes.evaluate(x.count, symbol_values) * x.dtype.itemsize for x in (STATUS, *staged)}
        for buffer, size in (extents | self._plan.scratch_bytes).items():
            self._offsets[buffer] = sizes.ceil_div(self._arena_bytes, _ALIGNMENT) * _ALIGNMENT
            self._arena_bytes = self._offsets[buffer] + size
        self._homes: list[int] = []  # the addresses of the arena and the variables
        self._addresses: Addresses = {}

    def _move_in(self, homes: list[int], hoisted: Sequence[Array]) -> None:
        constants, variables = self._region.constants, dict(zip(self._storages, homes[1:]))
        addresses = {buffer: homes[0] + offset for buffer, offset in self._offsets.items()}
        addresses |= {buffer: variables[buffer.source] for buffer in self._variables}
        for buffer in self._region.buffers(Role.HOISTED):
            if buffer.source not in constants:
                constants[buffer.source] = self._device.upload(hoisted[buffer.source])
            addresses[buffer] = constants[buffer.source].block.address
        for replay in self._plan.replays:
            replay.graph = None
        self._homes, self._addresses = homes, addresses

    def _note_writes(self) -> None:
        for storage in self._region.written:
            storage.note_mirror_written()

    def run(self, hoisted: Sequence[Array], arguments: Sequence[Array | GpuArray]) -> list[GpuArray]:
        device, is_staged = self._device, bool(self._plan.replays)
        arena = device.arena(self._arena_bytes, self._depth)
        homes = [arena.address, *[storage.mirror_address(device) for storage in self._storages]]
        if homes != self._homes:
            self._move_in(homes, hoisted)
        addresses, uploaded = self._addresses, []
        results = [device.empty(shape, buffer.dtype) for buffer, shape in self._results]
        for buffer, index in self._arguments:
            if is_staged:
                device.put(addresses[buffer], arguments[index])
            else:
                uploaded.append(x if isinstance(x := arguments[index], GpuArray) else device.upload(x))
                addresses[buffer] = uploaded[-1].block.address
        if not is_staged:
            addresses.update((buffer, result.block.address) for (buffer, _), result in zip(self._results, results))
        self._note_writes()
        try:
            self._plan.queue(addresses)
        finally:
            self._note_writes()  # again, since a signal handler may have read them meanwhile
        if is_staged:
            for (buffer, _), result in zip(self._results, results):
                device.copy(result.block.address, addresses[buffer], result.nbytes)
        if checks := self._region.code.checks:
            number, *details = actions.status(addresses)
            if number:
                raise checks[number - 1].failure(details)
        return results
