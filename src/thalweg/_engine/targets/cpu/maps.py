"""Kernels with no reduction: elementwise chains, copies and fills."""

import contextlib
import functools
import math
from collections.abc import Sequence

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.compiler.layout import Layout, Levels, stride_of
from thalweg._engine.compiler.schedule import Access, Kernel
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.transposing import transposer
from thalweg._engine.targets.cpu.vectors import cycles_per_vector, sweep
from thalweg._engine.targets.evaluation import Evaluator, Piece, Position, accesses

_ITEM_ELEMENTS = 1024
_BLOCK = 64
_CHAINS, _MOST_UNROLLED_STEPS = (p.exp, p.expm1, p.log, p.log1p, p.tanh, p.erf, p.erfc), 32


def common_run(parts: Sequence[Levels], count: Size) -> Size:
    """The length of the runs within which each of several views has one stride."""
    return functools.reduce(sizes.common_divisor, (part[-1].size for part in parts if len(part) > 1), count)


def inner_extents(layouts: Sequence[Layout], count: Size, most_elements: float) -> list[Size]:
    """Loops, outermost first, within which offsets need no division."""
    extents: list[Size] = []
    while count != 1:
        parts = [layout.factor((count, math.prod(extents))) for layout in layouts]
        run = common_run([part[0] for part in parts if part], count)
        if run == 1 or (extents and sizes.typical(run * math.prod(extents)) > most_elements):
            break
        extents.insert(0, run)
        count //= run
    return extents or [1]


def _transposed_loads(kernel: Kernel, extents: Shape) -> tuple[int, list[Access]]:
    """An outer loop, and the operands whose memory runs along it instead of along the innermost."""
    found: dict[int, list[Access]] = {}
    for x in dict.fromkeys(x for _, x in kernel.loads() if x.buffer.in_memory and x.buffer.dtype.itemsize >= 4):
        *outer, last = map(stride_of, x.layout.factor(extents) or ())
        if last not in (0, 1):
            for axis, stride in enumerate(outer):
                if stride == 1 and min(map(sizes.typical, (extents[axis], extents[-1]))) >= 8:
                    found.setdefault(axis, []).append(x)
    return next(iter(found.items()), (0, []))


def _emit_blocks(f: KernelFunction, kernel: Kernel, extents: Shape, axis: int, transposed: Sequence[Access]) -> Work:
    """An item is a block of one outer loop by the innermost. Transposed operands are first turned, into scratch."""
    lanes, room = f.machine.lanes(), _BLOCK * _BLOCK * 8
    counts = [sizes.ceil_div(n, _BLOCK) if i in (axis, len(extents) - 1) else n for i, n in enumerate(extents)]
    with f.loop(f.first, f.stop) as item:
        *indices, begin = (item // math.prod(counts[i + 1 :]) % count for i, count in enumerate(counts))
        indices[axis], begin = indices[axis] * _BLOCK, begin * _BLOCK
        rows, columns = (
            f.smaller(f.value(n) - at, _BLOCK) for n, at in ((extents[axis], indices[axis]), (extents[-1], begin))
        )
        blocks = {}
        for number, x in enumerate(transposed):
            source, stride = Position(extents, indices, Piece(begin, lanes)).locate(f, x)
            blocks[x] = f.scratch(source.element).at(number * room // x.buffer.dtype.itemsize)
            turn = transposer(f.module, source.element, f.machine.lanes(source.element), _BLOCK, whole=False)
            f.call(turn, blocks[x].address, source.address, stride, columns, rows)
        with f.loop(0, rows) as row:

            def body(piece: Piece) -> None:
                here = [index + row if i == axis else index for i, index in enumerate(indices)]
                evaluator = Evaluator(f, kernel, Position(extents, here, piece._replace(start=begin + piece.start)))
                evaluator.loaded |= {x: block.at(row * _BLOCK + piece.start).load(lanes) for x, block in blocks.items()}
                evaluator.compute(kernel.steps)
                evaluator.store(kernel.steps)

            sweep(f, columns, lanes, body, whole=sizes.divides(lanes, extents[-1]))
    cycles = _BLOCK * _BLOCK / lanes * cycles_per_vector(kernel, kernel.steps)
    return Work(math.prod(counts), cycles, room * len(transposed))


def emit_map(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates the steps at every position."""
    (count,), layouts = kernel.steps[0].extents, [x.layout for x in accesses(kernel, kernel.steps)]
    nest = inner_extents(layouts, count, math.inf)
    extents = (count // math.prod(nest), *nest)
    axis, transposed = _transposed_loads(kernel, extents)
    if transposed:
        return _emit_blocks(f, kernel, extents, axis, transposed)
    return _emit_runs(f, kernel, count, inner_extents(layouts, count, _ITEM_ELEMENTS))


def _emit_runs(f: KernelFunction, kernel: Kernel, count: Size, inner: Sequence[Size]) -> Work:
    """An item is the inner loops, or a segment of the innermost if that is long."""
    (*middle, run), lanes = inner, f.machine.lanes()
    extents = (count // math.prod(inner), *inner)
    split = not middle and (not isinstance(run, int) or run > _ITEM_ELEMENTS)
    segments = sizes.ceil_div(run, _ITEM_ELEMENTS) if split else 1
    # The polynomial of a function such as exp is one long chain, and a second vector fills its gaps.
    waits = any(step.primitive in _CHAINS for step in kernel.steps) and len(kernel.steps) <= _MOST_UNROLLED_STEPS
    unroll = 2 if waits and sizes.typical(count) >= 2 * _ITEM_ELEMENTS else 1
    with f.loop(f.first, f.stop) as item, contextlib.ExitStack() as loops:
        indices = [item // segments, *(loops.enter_context(f.loop(0, extent)) for extent in middle)]
        begin = item % segments * _ITEM_ELEMENTS if split else 0

        def body(piece: Piece) -> None:
            evaluator = Evaluator(f, kernel, Position(extents, indices, piece._replace(start=begin + piece.start)))
            evaluator.compute(kernel.steps)
            evaluator.store(kernel.steps)

        length = run if not split else _ITEM_ELEMENTS if sizes.divides(_ITEM_ELEMENTS, run) else None
        length = f.smaller(f.value(run) - begin, _ITEM_ELEMENTS) if length is None else length
        sweep(f, length, lanes, body, unroll, whole=sizes.divides(lanes, run))
    vectors = sizes.typical(math.prod(middle)) * sizes.ceil_div(min(sizes.typical(run), _ITEM_ELEMENTS), lanes)
    return Work(extents[0] * segments, vectors * cycles_per_vector(kernel, kernel.steps))
