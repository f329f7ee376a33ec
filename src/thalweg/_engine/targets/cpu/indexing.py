"""Kernels whose addresses come from data. Their operands are dense."""

from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.compiler.schedule import Access, Kernel
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.evaluation import Piece, sweep
from thalweg._engine.targets.language import INDEX, Pointer

_COLUMNS_PER_ITEM = 256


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


def emit_scatter(f: KernelFunction, kernel: Kernel) -> Work:
    """Threads share out the columns, so the rows keep their order."""
    step, lanes = kernel.main_step, f.machine.lanes()
    (length, count, inner), (indices, rows) = step.extents, step.operands
    with f.loop(f.first, f.stop) as item, f.loop(0, count) as i:
        begin, index = item * _COLUMNS_PER_ITEM, _start(f, indices).at(i).load().to(INDEX)

        def update(at: Piece) -> None:
            target = _start(f, step.result).at(index * inner + begin + at.start)
            row = _start(f, rows).at(i * inner + begin + at.start).load(at.lanes, at.mask)
            target.store(target.load(at.lanes, at.mask) + row if step.params["add"] else row, at.mask)

        with f.when((index >= 0) & (index < length)):
            if inner == 1:  # a load waits a long time for a masked store to the same place
                update(Piece(0))
            else:
                sweep(f, f.smaller(f.value(inner) - begin, _COLUMNS_PER_ITEM), lanes, update)
    vectors = sizes.ceil_div(min(sizes.typical(inner), _COLUMNS_PER_ITEM), lanes)
    return Work(sizes.ceil_div(inner, _COLUMNS_PER_ITEM), sizes.typical(count) * (4 + 4 * vectors))
