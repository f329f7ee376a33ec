"""Kernels whose addresses come from data. Their operands are dense."""

from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.compiler.schedule import Access, Kernel
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.evaluation import Piece, sweep
from thalweg._engine.targets.language import INDEX, Pointer

_COLUMNS_PER_ITEM = 64


def _start(f: KernelFunction, access: Access) -> Pointer:
    return f.pointer(access.buffer).at(access.layout.offset)


def _count(indices: Access) -> Any:
    return indices.layout.levels[0].size if indices.layout.levels else 1


def emit_gather(f: KernelFunction, kernel: Kernel) -> Work:
    """Copies one row for each index."""
    step, lanes = kernel.main_step, f.machine.lanes()
    (outer, length, inner), (x, indices) = step.extents, step.operands
    count = _count(indices)
    with f.loop(f.first, f.stop) as item:
        index = f.smaller(f.larger(_start(f, indices).at(item % count).load().to(INDEX), 0), length - 1)
        source, target = _start(f, x).at((item // count * length + index) * inner), _start(f, step.result).at(item * inner)
        sweep(f, inner, lanes, lambda at: target.at(at.start).store(source.at(at.start).load(at.lanes, at.mask), at.mask))
    return Work(outer * count, 4 + 4 * sizes.hint(inner) / lanes)


def emit_segment_sum(f: KernelFunction, kernel: Kernel) -> Work:
    """Threads share out the columns, so each sum keeps the order of the rows."""
    step, lanes = kernel.main_step, f.machine.lanes()
    (count, inner), (rows, indices), segments = step.extents, step.operands, step.params["segments"]
    with f.loop(f.first, f.stop) as item:
        begin = item * _COLUMNS_PER_ITEM
        columns = f.smaller(f.value(inner) - begin, _COLUMNS_PER_ITEM)
        result = _start(f, step.result).at(begin)
        with f.loop(0, segments) as segment:
            row = result.at(segment * inner)
            sweep(f, columns, lanes, lambda at: row.at(at.start).store(f.value(0, row.element.by(lanes)), at.mask))
        with f.loop(0, count) as i:
            index = _start(f, indices).at(i).load().to(INDEX)

            def add(at: Piece) -> None:
                target, source = result.at(index * inner + at.start), _start(f, rows).at(i * inner + begin + at.start)
                target.store(target.load(at.lanes, at.mask) + source.load(at.lanes, at.mask), at.mask)

            with f.when((index >= 0) & (index < segments)):
                sweep(f, columns, lanes, add)
    return Work(sizes.ceil_div(inner, _COLUMNS_PER_ITEM), 16 * sizes.hint(count + segments))
