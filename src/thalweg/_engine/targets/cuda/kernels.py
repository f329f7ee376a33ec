"""The kernels, in the kernel language. Each is the work of one thread, on scalars, in blocks of `BLOCK` threads.

No kernel uses atomics, so the order of every sum follows from the shapes.
"""

from __future__ import annotations

import contextlib
import math

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.schedule import Access, Buffer, Kernel, Step
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.evaluation import BufferFunction, Evaluator, Piece, Position
from thalweg._engine.targets.language import ADDRESS, INDEX, INT32, Module, Pointer, Type, Val
from thalweg._engine.targets.passes import Passes, Visit, block_range

BLOCK = 256
# (the longest axis, the threads that share it). Along columns, neighbouring threads take neighbouring results.
_ROW_TEAMS, _COLUMN_TEAMS = ((4, 1), (32, 8), (256, 32), (math.inf, BLOCK)), ((16, 1), (256, 8), (math.inf, 32))
_SCATTERING_THREADS = 2**16


class ThreadFunction(BufferFunction):
    """A kernel that is being written. Its parameters are the addresses of `buffers`, and then `sizes`."""

    convention = "ptx_kernel "
    attributes = f'nounwind "nvvm.reqntid"="{BLOCK}" "denormal-fp-math-f32"="preserve-sign"'
    keeps_subnormal_doubles = True  # PTX can flush only float32

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.buffers: dict[Buffer, Val] = {}
        self.block, self.thread = (
            self.intrinsic(f"nvvm.read.ptx.sreg.{name}.x", INT32).to(Type("u", 32)).to(INDEX)
            for name in ("ctaid", "tid")
        )

    def pointer(self, buffer: Buffer) -> Pointer:
        if buffer.owner not in self.buffers:
            self.buffers[buffer.owner] = Val(self, ADDRESS, self._fresh("%v"), 0)
            self.parameters.append(self.buffers[buffer.owner])
        return Pointer(self.buffers[buffer.owner], Type.of(buffer.dtype))

    def start(self, dense: Access) -> Pointer:
        """A dense view's first element."""
        return self.pointer(dense.buffer).at(dense.layout.offset)

    def item(self, count: Size) -> Val:
        """This thread's number in the grid. Those from `count` on return."""
        self.return_if((number := self.block * BLOCK + self.thread) >= count)
        return number

    def shared(self, element: Type) -> Pointer:
        """Room for an element from each thread of the block."""
        name = self.module.define(f"@NAME = internal addrspace(3) global [{BLOCK} x i64] undef, align 8")
        return Pointer(Val(self, ADDRESS, f"addrspacecast (ptr addrspace(3) {name} to ptr)", 0), element)

    def barrier(self) -> None:
        """Waits until all the block's threads are here, and their stores can be seen."""
        self.intrinsic("nvvm.barrier.cta.sync.aligned.all", None, self.value(0, INT32))


# Each emitter returns how many threads it needs.


def emit_map(f: ThreadFunction, kernel: Kernel) -> Size:
    """A thread evaluates the steps at one position."""
    (count,) = kernel.steps[0].extents
    evaluator = Evaluator(f, kernel, Position((count,), [], Piece(f.item(count))))
    evaluator.compute(kernel.steps)
    evaluator.store(kernel.steps)
    return count


def emit_reduction(f: ThreadFunction, kernel: Kernel) -> Size:
    """A team of threads walks the axis for one result, and joins its totals through shared memory."""
    anchor, passes = kernel.main_step, Passes(f, kernel)
    (outer, length, inner), blocks = anchor.extents, anchor.blocks
    teams = _ROW_TEAMS if inner == 1 else _COLUMN_TEAMS
    team = next(n for longest, n in teams if longest == math.inf or (anchor.params["block"] or length) <= longest)
    results, per_block = outer * blocks * inner, BLOCK // team
    place, member, apart = (
        (f.thread // team, f.thread % team, 1)
        if inner == 1
        else (f.thread % per_block, f.thread // per_block, per_block)
    )
    # All threads must reach the barriers, so those past the end stay, and do nothing.
    is_busy = (number := f.block * per_block + place) < results
    result = f.smaller(number, results - 1)
    row, column = result // inner, Piece(result % inner)
    begin, count = block_range(f, anchor, row % blocks)

    def walk(visit: Visit) -> None:
        with f.when(is_busy & (member < count)), f.loop(member, count, team) as index:
            visit(0, Evaluator(f, kernel, Position(anchor.extents, [row // blocks, begin + index], column)), None)

    def join(step: Step, total: Val) -> Val:
        own = f.shared(total.type).at(f.thread)
        f.barrier()  # the last join has been read
        own.store(total)
        for half in (team >> n for n in range(1, team.bit_length())):
            f.barrier()
            with f.when(member < half):
                own.store(elementwise.emit(step.params["combine"], own.load(), own.at(half * apart).load()))
        f.barrier()
        return own.at(0 - member * apart).load()

    onces = [Evaluator(f, kernel, Position((outer * blocks, inner), [row], column))]
    passes.emit(onces, 0, walk, join if team > 1 else None)
    if team > 1:
        f.barrier()  # the team has loaded what its first member may overwrite
    with f.when(is_busy & member.equals(0)):
        passes.store(onces)
    return sizes.ceil_div(results, per_block) * BLOCK


def emit_gather(f: ThreadFunction, kernel: Kernel) -> Size:
    """A thread copies one element."""
    step = kernel.main_step
    (outer, length, inner), (x, indices) = step.extents, step.operands
    count = math.prod(level.size for level in indices.layout.levels)
    item = f.item(outer * count * inner)
    row = item // inner
    index = f.smaller(f.larger(f.start(indices).at(row % count).load().to(INDEX), 0), length - 1)
    f.start(step.result).at(item).store(f.start(x).at((row // count * length + index) * inner + item % inner).load())
    return outer * count * inner


def emit_scatter(f: ThreadFunction, kernel: Kernel) -> Size:
    """A thread has one column of some of the target's rows, so the updates of each element keep their order."""
    step = kernel.main_step
    (length, count, inner), (indices, rows) = step.extents, step.operands
    distinct = step.params.get("distinct")
    most = min(sizes.typical(length), sizes.typical(count), sizes.ceil_div(_SCATTERING_THREADS, sizes.typical(inner)))
    hands = count if distinct else 1 << (most - 1).bit_length()
    item = f.item(hands * inner)
    hand, column = item // inner, item % inner
    with contextlib.nullcontext(hand) if distinct else f.loop(0, count) as i:
        index = f.start(indices).at(i).load().to(INDEX)
        is_inside = (index >= 0) & (index < length)
        with f.when(is_inside if distinct else is_inside & (index % hands).equals(hand)):
            target = f.start(step.result).at(index * inner + column)
            update = f.start(rows).at(column + i * inner).load()
            target.store(target.load() + update if step.params["add"] else update)
    return hands * inner


def emit_check(f: ThreadFunction, kernel: Kernel, status: Pointer, number: int) -> Size:
    """If the check fails, writes its number and then its details."""
    f.item(1)
    ok, *details = map(Evaluator(f, kernel, Position((1,), [], Piece(0))).operand, kernel.main_step.operands)
    with f.when(~ok):
        for index, value in enumerate([number, *details]):
            status.at(index).store(value)
    return 1
