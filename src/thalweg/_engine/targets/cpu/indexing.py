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


def emit_gather(f: KernelFunction, kernel: Kernel) -> Work:
    """Copies one row for each index."""
    step, lanes = kernel.main_step, f.machine.lanes()
    (outer, length, inner), (x, indices) = step.extents, step.operands
    count = _count(indices)
    run = max(1, _COLUMNS_PER_ITEM // sizes.typical(inner))  # short rows are taken many to an item
    runs = sizes.ceil_div(count, run)
    with f.loop(f.first, f.stop) as item:
        block, begin = item // runs, item % runs * run
        with f.loop(begin, f.smaller(begin + run, count)) as i:
            index = f.smaller(f.larger(_start(f, indices).at(i).load().to(INDEX), 0), length - 1)
            source = _start(f, x).at(block * length * inner).at(index * inner)
            target = _start(f, step.result).at(block * count * inner).at(i * inner)

            def copy(at: Piece) -> None:
                target.at(at.start).store(source.at(at.start).load(at.lanes, at.mask), at.mask)

            if isinstance(inner, int) and inner < lanes:  # two overlapping copies are quicker than one with a mask
                width = 1 << inner.bit_length() - 1
                for start in {0, inner - width}:
                    copy(Piece(start, width if width > 1 else 0))
            else:
                sweep(f, inner, lanes, copy)
    return Work(outer * runs, min(run, sizes.typical(count)) * (2 + 4 * sizes.typical(inner) / lanes))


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
