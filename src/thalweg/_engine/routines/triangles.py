"""Cholesky factors and triangular solutions of real matrices, a tile of registers at a time.

BLAS would start threads of its own for these, from a few dozen rows on, and those would fight ours for the cores.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Read, Routine, routine, running_machine
from thalweg._engine.targets.language import Type, Val

_ROWS = 6  # of a tile


def _strips(x: Array) -> Array:
    """Room for each thread to hold a strip of one matrix's columns, as wide as a tile."""
    machine = running_machine()
    lanes = machine.lanes(Type.of(x.dtype))
    vectors = machine.registers // (_ROWS + 2) if x.shape[-1] > lanes else 1
    strips = arrays.empty((machine.threads, x.shape[-2], vectors * lanes), x.dtype)
    strips.fill(0)  # lanes beyond the last column are computed too, and subnormal numbers there would be slow
    return strips


def _substitute(
    f: Routine,
    strips: Elements,
    width: int,
    count: Val,
    element: Callable[[Val, Val], Read],
    finish: Callable[[Val], None],
) -> None:
    """From each of the first `count` rows of this thread's strip, takes `element(i, j)` times each row j before it.

    `finish(i)` is called once that is done for row i, and before any later row uses it.
    """
    lanes = f.machine.lanes(strips.type)
    columns = range(0, width, lanes)

    def reduce(rows: list[Val], start: Any, stop: Val) -> None:
        def reads(j: Val) -> list[Read]:
            return [*(Read(strips, (f.thread, j, column), lanes) for column in columns), *(element(i, j) for i in rows)]

        totals = [[f.variable(0, strips.type.by(lanes)) for _ in columns] for _ in rows]
        with f.walk(start, stop, reads) as values:
            for factor, vectors in zip(values[len(columns) :], totals):
                for total, solved in zip(vectors, values):
                    total.set(f.multiply_add(solved, factor, total.get()))
        for i, vectors in zip(rows, totals):
            for column, total in zip(columns, vectors):
                total.set(strips.vector((f.thread, i, column), lanes) - total.get())
        for i, vectors in zip(rows, totals):  # only now, since a row may be there twice
            for column, total in zip(columns, vectors):
                strips[f.thread, i, column] = total.get()

    with f.range(0, count, _ROWS) as first:
        reduce([f.smaller(first + k, count - 1) for k in range(_ROWS)], 0, first)  # the last row may be done twice
        with f.range(first, f.smaller(first + _ROWS, count)) as i:
            reduce([i], first, i)
            finish(i)


def _divide_row(f: Routine, strips: Elements, width: int, i: Val, divisor: Val) -> None:
    strips[f.thread, i, 0] = strips.vector((f.thread, i, 0), width) / divisor


@routine
def _solve(
    f: Routine, stack: Elements, which: Elements, xs: Elements, strips: Elements, *, width: int, lower: bool, flip: bool
) -> None:
    order, columns = xs.shape[1:]
    each = (columns + (width - 1)) // width

    def row(step: Val) -> Val:
        return step if lower != flip else order - 1 - step

    with f.items() as item:
        number, start = item // each, item % each * width
        matrix, used = stack.row(which[number]), f.smaller(columns - start, width)

        def element(i: Val, j: Val) -> Read:
            return Read(matrix, (row(j), row(i)) if flip else (row(i), row(j)))

        def copy(source: Elements, at: tuple[Val, Val, Any], target: Elements, to: tuple[Val, Val, Any]) -> None:
            def move(k: Val, lanes: int) -> None:
                target[*to[:2], to[2] + k] = source.vector((*at[:2], at[2] + k), lanes)

            f.sweep(used, f.machine.lanes(xs.type), move)

        def finish(i: Val) -> None:
            _divide_row(f, strips, width, i, matrix[row(i), row(i)])
            copy(strips, (f.thread, i, 0), xs, (number, row(i), start))

        with f.range(0, order) as i:
            copy(xs, (number, row(i), start), strips, (f.thread, i, 0))
        _substitute(f, strips, width, order, element, finish)


def solve_triangular(stack: Array, which: Array, xs: Array, *, lower: bool, flip: bool) -> None:
    """Solves in place. `which` says which matrix goes with each right-hand side. With `flip` they are transposed."""
    strips = _strips(xs)
    order, width = strips.shape[1:]
    items = len(xs) * -(-xs.shape[-1] // width)
    _solve(stack, which, xs, strips, width=width, lower=lower, flip=flip, items=items, cycles=order * (order + 64))


@routine
def _factor(f: Routine, stack: Elements, factors: Elements, strips: Elements, *, width: int) -> None:
    """A band of the factor's rows solves a triangular system, whose matrix is the rows above it and the band itself."""
    order = stack.shape[1]
    with f.items() as item, f.range(0, order, width) as start:
        stop, factor = f.smaller(start + width, order), factors.row(item)

        def finish(i: Val) -> None:
            divisor = f.variable(factor[i, i])
            with f.when(i >= start):
                pivot = strips[f.thread, i, i - start]
                divisor.set(f.select(pivot <= 0, 0, f.math("sqrt", pivot)))
                factors[item, i, i] = divisor.get()
            _divide_row(f, strips, width, i, divisor.get())
            with f.range(f.larger(i + 1, start), stop) as below:
                factors[item, below, i] = strips[f.thread, i, below - start]

        with f.range(0, stop) as i, f.range(start, stop) as below:
            strips[f.thread, i, below - start] = stack[item, below, f.smaller(i, below)]
        _substitute(f, strips, width, stop, lambda i, j: Read(factor, (i, j)), finish)


def factor_cholesky(stack: Array) -> Array:
    """The lower factors. One whose matrix is not positive definite is all NaN in that triangle."""
    strips, factors = _strips(stack), arrays.empty(stack.shape, stack.dtype)
    factors.fill(0)
    order, width = strips.shape[1:]
    _factor(stack, factors, strips, width=width, items=len(stack), cycles=order**2 * (order // 32 + 4))
    if not (diagonals := factors.diagonal(0, 1, 2)).all():
        factors[~diagonals.all(1)] = np.tril(np.full((order, order), np.nan))
    return factors
