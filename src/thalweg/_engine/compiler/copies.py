"""Makes updates in place safe, by adding copies, and cheap, by removing them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from thalweg._engine.compiler.schedule import Buffer, Kernel, Role, Step
from thalweg._engine.primitives.elementwise import COPY

_MUTABLE = (Role.VARIABLE, Role.CARRIED)


def _overwritten_by(kernel: Kernel) -> set[object]:
    return {step.result.buffer.source for step in kernel.stored if step.result.buffer.role in _MUTABLE}


def with_snapshots(kernels: list[Kernel]) -> list[Kernel]:
    """First copies each variable or carried value that is still needed after it has been overwritten."""
    overwritten: set[object] = set()
    stale: dict[Buffer, None] = {}
    for kernel in kernels:
        writes = _overwritten_by(kernel)
        reduced = math.prod(kernel.anchor.extents) if kernel.anchor and kernel.anchor.is_reduction else None
        for step, x in kernel.loads():
            if x.buffer.role in _MUTABLE:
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


def without_needless_copies(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Lets a scatter or loop take over the buffer that it starts from, if that is its last use."""
    last_use = {buffer: time for time, kernel in enumerate(kernels) for buffer in kernel.buffers()}
    writes = {source: time for time, kernel in enumerate(kernels) for source in _overwritten_by(kernel)}
    taken_from: dict[Buffer, Buffer] = {}

    def may_take(source: Buffer, target: Buffer, time: int) -> bool:
        origin = taken_from.get(source, source)
        if target.role is not Role.TEMPORARY or not source.in_memory or last_use[source] > time:
            return False
        if origin.role is Role.CARRIED:  # then the next turn's value must not land on it too soon
            write = writes[origin.source]
            return write > last_use[target] or (_whole_copy(kernels[write]) or (None,))[0] is target
        return origin.role is Role.TEMPORARY

    kept = []
    for time, kernel in enumerate(kernels):
        if copy := _whole_copy(kernel):
            source, target = copy
            if may_take(source, target, time):
                taken_from[target] = taken_from.get(source, source)
                target.role, target.source = Role.BORROWED, source
            if source.owner is target.owner:
                continue
        kept.append(kernel)
    return kept
