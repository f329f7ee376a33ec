"""Walking an axis in vectors, and what that costs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.schedule import Kernel, Step
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.evaluation import Piece
from thalweg._engine.targets.language import Function


def sweep(
    f: Function,
    count: Any,
    lanes: int,
    body: Callable[[Piece], None],
    unroll: int = 1,
    *,
    whole: bool = False,
    narrow: bool = True,
) -> None:
    """Emits `body` for pieces that cover `count` elements, which must not be 0.

    Args:
        unroll: how many registers a piece may fill.
        whole: promises that the count is a multiple of `lanes`.
        narrow: whether a last piece may have fewer lanes than a register.
    """
    wide = lanes * unroll
    if isinstance(count, int):
        done, rest = count // wide * wide, count % wide
        if done:
            with f.loop(0, done, wide) as start:
                body(Piece(start, wide))
        if rest:
            last = 1 << (rest - 1).bit_length() if narrow and rest < lanes else sizes.ceil_div(rest, lanes) * lanes
            body(Piece(done, last if last > 1 else 0, f.first_lanes(rest, last) if rest < last else None))
        return
    count = f.value(count)
    done = count // wide * wide
    with f.when(done > 0), f.loop(0, done, wide) as start:
        body(Piece(start, wide))
    if unroll > 1 or not whole:
        with f.when(done < count), f.loop(done, count, lanes) as start:
            body(Piece(start, lanes, None if whole else f.first_lanes(count - start, lanes)))


def for_panel(f: Function, columns: Size, width: int, panel: Any, body: Callable[[Any], None]) -> None:
    """Emits `body(count)` for how many of the columns a panel holds, which is constant where it can be."""
    if sizes.divides(width, columns):
        body(width)
    elif not isinstance(columns, int):
        body(f.smaller(f.value(columns) - panel * width, width))
    elif columns < width:
        body(columns)
    else:
        with f.when(f.value(panel) < columns // width):
            body(width)
        with f.when(f.value(panel).equals(columns // width)):
            body(columns % width)


def cycles_per_vector(kernel: Kernel, steps: Sequence[Step]) -> float:
    """A rough cost of evaluating some of a kernel's steps once."""
    return 2 * len(kernel.buffers()) + sum(elementwise.cost(step.primitive) for step in steps) / 2


def useful_unroll(kernel: Kernel, steps: Sequence[Step]) -> int:
    """How many vectors to evaluate at once. That hides latency, but a long chain takes long to compile."""
    cycles = cycles_per_vector(kernel, steps)
    return 4 if cycles < 16 else 2 if cycles < 64 and sizes.typical(math.prod(kernel.main_step.extents)) >= 2**15 else 1
