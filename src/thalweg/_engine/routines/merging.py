"""Matches and merges the rows of two sorted matrices, in one pass over both."""

import functools
import operator
from collections.abc import Sequence

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, INDEX, Val

BLOCK = 4096  # rows that one item of `look_up_rows` finds
_RUN = 8  # rows that it tries to settle at once


def _precedes(a: Sequence[Val], b: Sequence[Val]) -> Val:
    less = a[-1] < b[-1]
    for x, y in zip(a[-2::-1], b[-2::-1]):
        less = (x < y) | (x.equals(y) & less)
    return less


def _row(matrix: Elements, index: Val, width: int) -> list[Val]:
    return [matrix[index, axis] for axis in range(width)]


def _all(x: Val) -> Val:
    return x.f.intrinsic(f"vector.reduce.and.{x.type.suffix}", BOOL, x)


@routine
def look_up_rows(
    f: Routine,
    wanted: Elements,
    listed: Elements,
    shift: Elements,
    values: Elements,
    found: Elements,
    flags: Elements,
    *,
    width: int,
) -> None:
    """Sets found[i] to values[j] where wanted[i] == listed[j] + shift, or else to zero. `listed` must have a row.

    If any row is missed, it sets flags[0]: that is only right if `listed` is in order. If `wanted` is out of strict
    order where it matters, it sets flags[1].
    """
    shifts, last = [shift[axis] for axis in range(width)], listed.shape[0] - 1

    def sought(i: Val) -> list[Val]:
        return [x - by for x, by in zip(_row(wanted, i, width), shifts)]

    with f.items() as block:
        first, (j, high) = sought(block * BLOCK), (f.variable(0), f.variable(last))
        with f.repeat() as leave_if:
            leave_if(j.get() >= high.get())
            middle = (j.get() + high.get()) >> 1
            behind = _precedes(_row(listed, middle, width), first)
            j.set(f.select(behind, middle + 1, j.get()))
            high.set(f.select(behind, high.get(), middle))
        greatest, missed = _row(listed, last, width), f.variable(0, BOOL)

        def find(i: Val) -> None:
            ours, same = sought(i), f.variable(0, BOOL)
            found[i] = 0
            with f.when(~_precedes(greatest, ours)):
                with f.repeat() as leave_if:
                    theirs = _row(listed, j.get(), width)
                    same.set(functools.reduce(operator.and_, map(Val.equals, ours, theirs)))
                    leave_if(same.get())
                    leave_if(_precedes(ours, theirs))
                    j.set(j.get() + 1)
                with f.when(same.get()):
                    found[i] = values[j.get()]
                    j.set(f.smaller(j.get() + 1, last))
                with f.when(~same.get() & (j.get() > 0)), f.when(~_precedes(_row(listed, j.get() - 1, width), ours)):
                    flags[1] = 1
            missed.set(missed.get() | ~same.get())

        shifts_of_run = shift.vector(0, width).shuffle([*range(width)] * _RUN)
        end, lanes = f.smaller((block + 1) * BLOCK, wanted.shape[0]), _RUN * width
        with f.range(block * BLOCK, end, _RUN) as start:
            settled = f.variable(0, BOOL)
            with f.when(start + _RUN <= end):  # the rows of a slice match in long runs, and then lie past the end
                run = wanted.flat().vector(start * width, lanes) - shifts_of_run
                with f.when(_all(run.shuffle(range(0, lanes, width)) > greatest[0])):
                    found[start] = f.value(0, found.type.by(_RUN))
                    missed.set(1)
                    settled.set(1)
                at = j.get()
                with f.when(at + _RUN <= last), f.when(_all(run.equals(listed.flat().vector(at * width, lanes)))):
                    found[start] = values.vector(at, _RUN)
                    j.set(at + _RUN)
                    settled.set(1)
            with f.when(~settled.get()), f.range(start, f.smaller(start + _RUN, end)) as i:
                find(i)
        with f.when(missed.get()):
            flags[0] = 1


@routine
def find_disorder(f: Routine, matrix: Elements, found: Elements, *, width: int, strict: bool) -> None:
    """Sets found[0] if a row precedes the one before it; or, if `strict`, equals it. Each item is a block of rows."""
    with f.items() as block, f.range(block * BLOCK + 1, f.smaller((block + 1) * BLOCK + 1, matrix.shape[0])) as i:
        before, after = _row(matrix, i - 1, width), _row(matrix, i, width)
        with f.when(~_precedes(before, after) if strict else _precedes(after, before)):
            found[0] = 1


@routine
def add_rows(
    f: Routine,
    a: Elements,
    a_values: Elements,
    b: Elements,
    b_values: Elements,
    rows: Elements,
    sums: Elements,
    met: Elements,
    count: Elements,
    *,
    width: int,
) -> None:
    """Merges two matrices that have rows, in strict order. Where equal rows meet, their values are added."""
    cursors = f.variable(0), f.variable(0), f.variable(0)
    with f.repeat() as leave_if:
        i, j, k = (cursor.get() for cursor in cursors)
        has_a, has_b = i < a.shape[0], j < b.shape[0]
        leave_if(~(has_a | has_b))
        at_a, at_b = f.smaller(i, a.shape[0] - 1), f.smaller(j, b.shape[0] - 1)
        x, y = _row(a, at_a, width), _row(b, at_b, width)
        from_a, from_b = has_a & ~(has_b & _precedes(y, x)), has_b & ~(has_a & _precedes(x, y))
        for axis in range(width):
            rows[k, axis] = f.select(from_a, x[axis], y[axis])
        u, v = a_values[at_a], b_values[at_b]
        sums[k], met[k] = f.select(from_a, f.select(from_b, u + v, u), v), from_a & from_b
        for cursor, step in zip(cursors, (from_a.to(INDEX), from_b.to(INDEX), 1)):
            cursor.set(cursor.get() + step)
    count[0] = cursors[2].get()
