"""Makes updates in place safe, by adding copies, and cheap, by removing them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from thalweg._engine.compiler.schedule import MUTABLE, Buffer, Kernel, Role, Step
from thalweg._engine.primitives.elementwise import COPY


def _overwritten_by(kernel: Kernel) -> set[object]:
    return {step.result.buffer.source for step in kernel.stored if step.result.buffer.role in MUTABLE}


def with_snapshots(kernels: list[Kernel]) -> list[Kernel]:
    """First copies each variable or carried value that is still needed after it has been overwritten."""
    overwritten: set[object] = set()
    stale: dict[Buffer, None] = {}
    for kernel in kernels:
        writes = _overwritten_by(kernel)
        reduced = math.prod(kernel.anchor.extents) if kernel.anchor and kernel.anchor.is_reduction else None
        for step, x in kernel.loads():
            if x.buffer.role in MUTABLE:
                # A kernel may update in place if it reads each element once, where it then writes it. A reduction may
                # pass over its operands several times.
                in_place = step.is_elementwise and x.is_whole and step.extents[0] != reduced
                if x.buffer.source in overwritten or (x.buffer.source in writes and not in_place):
                    stale[x.buffer] = None
        overwritten |= writes
    snapshots = []
    for buffer in stale:
        original = Buffer(buffer.role, buffer.dtype, buffer.count, buffer.source)
        buffer.role = Role.TEMPORARY
        step = Step(COPY, {}, (buffer.count,), [original.whole()], buffer.whole(), buffer.readers[0].origin, -1)
        snapshots.append(Kernel([step], None, {step}))
    return snapshots + kernels


def _whole_copy(kernel: Kernel) -> tuple[Buffer, Buffer] | None:
    """The source and target, if the kernel does nothing but copy one buffer to another."""
    step = kernel.steps[0]
    if len(kernel.steps) == 1 and step.primitive is COPY and step.operands[0].is_whole and step.result.is_whole:
        return step.operands[0].buffer, step.result.buffer
    return None


def memory_of(buffer: Buffer) -> object:
    """Something that is the same for all buffers with the same memory."""
    return buffer.owner.source if buffer.owner.role is Role.VARIABLE else buffer.owner


def without_needless_copies(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Lets a scatter or loop take over the buffer that it starts from, if that is its last use."""
    last_use = {buffer: time for time, kernel in enumerate(kernels) for buffer in kernel.buffers()}
    writes: dict[object, list[int]] = defaultdict(list)
    for time, kernel in enumerate(kernels):
        for overwritten in _overwritten_by(kernel):
            writes[overwritten].append(time)
    taken_from: dict[Buffer, Buffer] = {}

    def may_take(source: Buffer, target: Buffer, time: int) -> bool:
        origin = taken_from.get(source, source)
        if target.role is not Role.TEMPORARY or not source.in_memory or last_use[source] > time:
            return False
        if origin.role not in MUTABLE:
            return origin.role is Role.TEMPORARY
        coming = [write for write in writes[origin.source] if write > time]
        written_back = bool(coming) and (_whole_copy(kernels[coming[0]]) or (None,))[0] is target
        # A variable must end up with the new value, and the region must not stop while it is half made.
        if origin.role is Role.VARIABLE and (not written_back or any(map(_may_stop, kernels[time : coming[0]]))):
            return False
        return all(write > last_use[target] for write in coming[written_back:])

    kept = []
    for time, kernel in enumerate(kernels):
        if copy := _whole_copy(kernel):
            source, target = copy
            if may_take(source, target, time):
                taken_from[target] = taken_from.get(source, source)
                target.role, target.source = Role.BORROWED, source
            if memory_of(source) is memory_of(target):
                continue
        kept.append(kernel)
    return kept


def _may_stop(kernel: Kernel) -> bool:
    return kernel.main_step.target is None  # a check, loop or branch
