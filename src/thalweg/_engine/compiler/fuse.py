"""Groups steps into kernels, and orders the kernels.

First, each elementwise step whose result has one consumer sinks into it. Then each group rises into the deepest of the
groups that it depends on, if they can share a loop nest. Its other dependencies are all shallower, so no cycle can
form, and neither pass searches the graph.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

from thalweg._engine.base.sizes import Shape, typical
from thalweg._engine.compiler import copies
from thalweg._engine.compiler.bufferise import bufferise
from thalweg._engine.compiler.layout import Layout, runs_across
from thalweg._engine.compiler.partition import Stage
from thalweg._engine.compiler.schedule import Access, Kernel, Role, Schedule, Step

_MOST_STEPS = 256  # in one kernel; it bounds the time that LLVM takes
_LARGE, _LATER = 2**18, 16  # elements, and steps


def fuse(stage: Stage) -> Schedule:
    """The kernels that compute a native stage."""
    steps, arguments, results = bufferise(stage)
    return Schedule(_kernels(steps), arguments, results)


def _kernels(steps: Sequence[Step]) -> list[Kernel]:
    home = _sink(steps)
    kernels = _order(_rise(steps, home), home)
    for kernel in kernels:
        kernel.steps.sort(key=lambda step: step.position)
        kernel.stored = {step for step in kernel.steps if step.target and _escapes(step, home)}
        kernel.bodies = [_kernels(body) for body in kernel.main_step.bodies]
    return copies.without_needless_copies(copies.with_snapshots(kernels))


def _escapes(step: Step, home: dict[Step, Kernel]) -> bool:
    buffer = step.result.buffer
    if buffer.role is not Role.TEMPORARY or buffer.assembled:
        return True
    return any(home[reader] is not home[step] for reader in buffer.readers)


def _splits(access: Access, extents: Shape, vectorised: bool) -> bool:
    """Whether a loop nest with these extents can address the view. A vectorised last axis needs one stride."""
    parts = access.layout.factor(extents)
    return parts is not None and not (vectorised and (len(parts[-1]) > 1 or runs_across(access.layout)))


def _fits(step: Step, anchor: Step | None, home: dict[Step, Kernel], together: Collection[Kernel]) -> bool:
    """Whether a step can run in the anchor's loop nest, along with the steps of some kernels."""
    inside = [x for x in step.operands if any(home.get(writer) in together for writer in x.buffer.writers)]
    if any(x.buffer.assembled for x in inside) or any(home.get(earlier) in together for earlier in step.after):
        return False
    outside = [x for x in step.operands if x not in inside] + ([step.result] if step.is_elementwise else [])
    if anchor is None:
        return all(x.is_whole for x in inside)
    if anchor.is_product:
        if step is anchor:
            return not inside
        aligned = step.is_elementwise and all(x.is_whole for x in inside)
        return aligned and all(_splits(x, anchor.result_extents, True) for x in outside)
    if not anchor.is_reduction or not (step.is_elementwise or step.is_reduction):
        return False
    outer, length, inner = anchor.extents
    if step.is_reduction and (step.extents, step.params["block"]) != (anchor.extents, anchor.params["block"]):
        return False
    if math.prod(step.extents) == outer * length * inner:
        spread = Layout.of(0, [(outer, inner), (length, 0), (inner, 1)]) if anchor.blocks == 1 else None
        extents = (outer, length) if inner == 1 else anchor.extents
        aligned = all(x.is_whole or (x.layout == spread and x.buffer.count == outer * inner) for x in inside)
        return aligned and all(_splits(x, extents, inner == 1) for x in outside)
    extents = (outer * anchor.blocks, inner)
    aligned = step.extents[0] == math.prod(extents) and all(x.is_whole for x in inside)
    return aligned and all(_splits(x, extents, False) for x in outside)


def _is_better_stored(step: Step) -> bool:
    """A test of a large array, such as ReLU's for its gradient, is cheaper to keep than the array."""
    arrays = [x for x in step.operands if x.buffer.in_memory]
    if step.result.buffer.dtype != bool or len(arrays) != 1 or typical(step.extents[0]) < _LARGE:
        return False
    buffer = arrays[0].buffer
    is_wide = buffer.role is Role.TEMPORARY and not buffer.assembled and buffer.dtype.itemsize >= 4
    is_old = is_wide and len(buffer.readers) > 1 and buffer.writers[0].position + _LATER < step.position
    return is_old and arrays[0].is_whole


def _sink(steps: Sequence[Step]) -> dict[Step, Kernel]:
    home: dict[Step, Kernel] = {}
    for step in reversed(steps):
        buffer = step.target.buffer if step.is_elementwise and step.target else None
        consumers = {home[reader] for reader in buffer.readers} if buffer and not buffer.assembled else set()
        if buffer and len(consumers) == 1:
            (kernel,) = consumers
            if (
                len(kernel.steps) < _MOST_STEPS
                and (kernel.anchor is None or kernel.anchor.is_reduction)
                and all(x.is_whole for reader in buffer.readers for x in reader.operands if x.buffer is buffer)
                and _fits(step, kernel.anchor, home, ())
                and not _is_better_stored(step)
            ):
                home[step] = kernel
                kernel.steps.append(step)
                continue
        home[step] = Kernel([step], None if step.is_elementwise else step)
    return home


def _dependencies(kernel: Kernel, home: dict[Step, Kernel]) -> list[Kernel]:
    earlier = [writer for step in kernel.steps for x in step.operands for writer in x.buffer.writers]
    earlier += [effect for step in kernel.steps for effect in step.after]
    return [other for other in dict.fromkeys(home[step] for step in earlier) if other is not kernel]


def _rise(steps: Sequence[Step], home: dict[Step, Kernel]) -> Iterable[Kernel]:
    depths: dict[Kernel, int] = {}
    for kernel in [home[step] for step in steps if home[step].steps[0] is step]:
        dependencies = _dependencies(kernel, home)
        depth = max((depths[other] for other in dependencies), default=-1)
        deepest = [other for other in dependencies if depths[other] == depth]
        if deepest and _merge([*deepest, kernel], home):
            for other in deepest[1:]:
                del depths[other]
        else:
            depths[kernel] = depth + 1
    return depths


def _merge(kernels: Sequence[Kernel], home: dict[Step, Kernel]) -> bool:
    """Moves all the steps into the first kernel, if they fit there."""
    anchor = next((kernel.anchor for kernel in kernels if kernel.anchor), None)
    if sum(len(kernel.steps) for kernel in kernels) > _MOST_STEPS:
        return False
    for kernel in kernels:
        if anchor and anchor.is_product and kernel.anchor is None and not _suits_epilogue(kernel, anchor):
            return False
        unchecked = kernel is kernels[-1] or kernel.anchor is not anchor
        if unchecked and not all(_fits(step, anchor, home, kernels) for step in kernel.steps):
            return False
    for kernel in kernels[1:]:
        kernels[0].steps += kernel.steps
        home.update(dict.fromkeys(kernel.steps, kernels[0]))
    kernels[0].anchor = anchor
    return True


def _suits_epilogue(kernel: Kernel, product: Step) -> bool:
    """A long chain is better off alone than on short rows, which leave lanes empty."""
    extents = product.result_extents
    narrow = typical(extents[-1]) < 48 and typical(extents[-1]) % 16 and len(kernel.steps) > 8
    return kernel.steps[0].extents == (math.prod(extents),) and not narrow


def _order(kernels: Iterable[Kernel], home: dict[Step, Kernel]) -> list[Kernel]:
    """Runs each kernel where its last step stood, unless one before needs it. So a variable is updated late."""

    def latest_first(unsorted: Iterable[Kernel]) -> list[Kernel]:
        return sorted(unsorted, key=lambda kernel: -max(step.position for step in kernel.steps))

    ordered: dict[Kernel, None] = {}
    waiting = latest_first(kernels)
    while waiting:
        needed = [] if waiting[-1] in ordered else [k for k in _dependencies(waiting[-1], home) if k not in ordered]
        if needed:
            waiting += latest_first(needed)
        else:
            ordered.setdefault(waiting.pop())
    return list(ordered)
