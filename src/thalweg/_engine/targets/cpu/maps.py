"""Kernels with no reduction: elementwise chains, copies and fills."""

import contextlib
import functools
import math
from collections.abc import Sequence

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.layout import Layout, Levels
from thalweg._engine.compiler.schedule import Kernel
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.evaluation import Evaluator, Piece, Position, accesses, cycles_per_vector, sweep

_ITEM_ELEMENTS = 1024


def common_run(parts: Sequence[Levels], count: Size) -> Size:
    """The length of the runs within which each of several views has one stride."""
    return functools.reduce(sizes.common_divisor, (part[-1].size for part in parts if len(part) > 1), count)


def _inner_extents(layouts: Sequence[Layout], count: Size) -> list[Size]:
    """Loops, outermost first, within which offsets need no division. They make one work item, or split into several."""
    extents: list[Size] = []
    while count != 1:
        parts = [layout.factor((count, math.prod(extents))) for layout in layouts]
        run = common_run([part[0] for part in parts if part], count)
        if run == 1 or (extents and sizes.hint(run * math.prod(extents)) > _ITEM_ELEMENTS):
            break
        extents.insert(0, run)
        count //= run
    return extents or [1]


def emit_map(f: KernelFunction, kernel: Kernel) -> Work:
    """Evaluates the steps at every position."""
    (count,), lanes = kernel.steps[0].extents, f.machine.lanes()
    *middle, run = inner = _inner_extents([x.layout for x in accesses(kernel, kernel.steps)], count)
    extents = (count // math.prod(inner), *inner)
    split = not middle and (not isinstance(run, int) or run > _ITEM_ELEMENTS)
    segments = sizes.ceil_div(run, _ITEM_ELEMENTS) if split else 1
    with f.loop(f.first, f.stop) as item, contextlib.ExitStack() as loops:
        indices = [item // segments, *(loops.enter_context(f.loop(0, extent)) for extent in middle)]
        begin = item % segments * _ITEM_ELEMENTS if split else 0

        def body(piece: Piece) -> None:
            evaluator = Evaluator(f, kernel, Position(extents, indices, piece._replace(start=begin + piece.start)), {})
            evaluator.compute(kernel.steps)
            evaluator.store(kernel.steps)

        length = run if not split else _ITEM_ELEMENTS if sizes.divides(_ITEM_ELEMENTS, run) else None
        length = f.smaller(f.value(run) - begin, _ITEM_ELEMENTS) if length is None else length
        sweep(f, length, lanes, body, whole=sizes.divides(lanes, run))
    vectors = sizes.hint(math.prod(middle)) * sizes.ceil_div(min(sizes.hint(run), _ITEM_ELEMENTS), lanes)
    return Work(extents[0] * segments, vectors * cycles_per_vector(kernel, kernel.steps))
