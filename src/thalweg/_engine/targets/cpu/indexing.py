"""Kernels whose addresses come from data. Their operands are dense."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.compiler.schedule import Access, Kernel
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.vectors import sweep
from thalweg._engine.targets.evaluation import Piece
from thalweg._engine.targets.language import INDEX, Pointer, Variable

_COLUMNS_PER_ITEM = 256
_DEALT_AT_ONCE, _NEIGHBOURS = 512, 16  # neighbouring rows go to one thread, since they share cache lines


def _start(f: KernelFunction, access: Access) -> Pointer:
    return f.pointer(access.buffer).at(access.layout.offset)


def _count(indices: Access) -> Any:
    return indices.layout.levels[0].size if indices.layout.levels else 1


def _copy_row(f: KernelFunction, source: Pointer, target: Pointer, size: Any, lanes: int) -> None:
    """The last vector overlaps the one before it, which is quicker than one with a mask."""

    def copy(at: Piece) -> None:
        target.at(at.start).store(source.at(at.start).load(at.lanes, at.mask), at.mask)

    if not isinstance(size, int):
        with f.when(f.value(size) < lanes):
            sweep(f, size, f.machine.lanes(), copy)
        with f.when(f.value(size) >= lanes), f.loop(0, size, lanes) as start:
            copy(Piece(f.smaller(start, f.value(size) - lanes), lanes))
        return
    width = min(1 << size.bit_length() - 1, lanes)
    if size < 2 * width:
        copy(Piece(0, width if width > 1 else 0))
    else:
        sweep(f, size // width * width, width, copy)
    if size % width:
        copy(Piece(size - width, width))


def emit_gather(f: KernelFunction, kernel: Kernel) -> Work:
    """Copies one row for each index."""
    step = kernel.main_step
    (outer, length, inner), (x, indices) = step.extents, step.operands
    count, lanes = _count(indices), f.machine.lanes() * max(4 // x.buffer.dtype.itemsize, 1)
    # A short row costs less than its index does, so several blocks share each index.
    is_short = isinstance(inner, int) and inner < lanes
    together = next((n for n in (4, 2) if is_short and sizes.divides(n, outer)), 1)
    run = max(1, _COLUMNS_PER_ITEM // sizes.typical(inner))  # short rows are taken many to an item
    runs = sizes.ceil_div(count, run)
    with f.loop(f.first, f.stop) as item:
        first, begin = item // runs * together, item % runs * run
        sources, targets = _start(f, x).at(first * length * inner), _start(f, step.result).at(first * count * inner)
        with f.loop(begin, f.smaller(begin + run, count)) as i:
            index = f.smaller(f.larger(_start(f, indices).at(i).load().to(INDEX), 0), length - 1)
            source, target = sources.at(index * inner), targets.at(i * inner)
            for block in range(together):
                _copy_row(f, source.at(block * length * inner), target.at(block * count * inner), inner, lanes)
    cycles = min(run, sizes.typical(count)) * (2 + 4 * together * sizes.typical(inner) / lanes)
    return Work(outer // together * runs, cycles)


def _dealt(f: KernelFunction, indices: Pointer, count: Any, hands: int, hand: Any, body: Callable[[Any], None]) -> None:
    """Emits `body(i)`, in order, for the positions whose rows fall to one of several hands."""
    if hands == 1:
        with f.loop(0, count) as i:
            body(i)
        return
    chosen = f.scratch(INDEX)
    with f.loop(0, count, _DEALT_AT_ONCE) as begin:
        found = Variable(f.value(0))
        with f.loop(begin, f.smaller(begin + _DEALT_AT_ONCE, count)) as i:  # with no branch to mispredict
            chosen.at(found.get()).store(i)
            found.set(found.get() + (indices.at(i).load().to(INDEX) // _NEIGHBOURS % hands).equals(hand).to(INDEX))
        with f.when(found.get() > 0), f.loop(0, found.get()) as k:
            body(chosen.at(k).load())


def emit_scatter(f: KernelFunction, kernel: Kernel) -> Work:
    """Threads share out the columns, or the rows of the target, so the updates of each element keep their order."""
    step, lanes = kernel.main_step, f.machine.lanes()
    (length, count, inner), (indices, rows) = step.extents, step.operands
    segments, vectors = sizes.ceil_div(inner, _COLUMNS_PER_ITEM), sizes.ceil_div(sizes.typical(inner), lanes)
    is_large = sizes.typical(count) * vectors >= 4096 and sizes.typical(length) >= 1024 and vectors > 1
    hands = max(f.machine.threads // sizes.typical(segments), 1) if is_large else 1
    with f.loop(f.first, f.stop) as item:
        begin = item // hands * _COLUMNS_PER_ITEM
        columns = (
            inner if isinstance(inner, int) and segments == 1 else f.smaller(f.value(inner) - begin, _COLUMNS_PER_ITEM)
        )

        def update_row(i: Any) -> None:
            index = _start(f, indices).at(i).load().to(INDEX)

            def update(at: Piece) -> None:
                target = _start(f, step.result).at(index * inner + begin + at.start)
                row = _start(f, rows).at(i * inner + begin + at.start).load(at.lanes, at.mask)
                target.store(target.load(at.lanes, at.mask) + row if step.params["add"] else row, at.mask)

            with f.when((index >= 0) & (index < length)):
                sweep(f, columns, lanes, update)

        _dealt(f, _start(f, indices), count, hands, item % hands, update_row)
    cycles = sizes.typical(count) * (4 + 4 * min(vectors, _COLUMNS_PER_ITEM // lanes)) / hands
    return Work(segments * hands, cycles, 8 * (_DEALT_AT_ONCE + 1) * (hands > 1))
