"""Gaussian elimination on stacks of small or banded matrices, for which a LAPACK call each would cost too much.

Arrays have one more axis, of size 1 for real numbers or 2 for complex ones: see `in_parts`.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import Val


def in_parts(x: Array) -> Array:
    """A view of a dense array that has each number's real and imaginary parts along a last axis."""
    return x[..., None].view(x.real.dtype)


class Number(NamedTuple):
    """A real number, or the two parts of a complex one."""

    parts: tuple[Val, ...]

    def minus(self, other: Number) -> Number:
        return Number(tuple(a - b for a, b in zip(self.parts, other.parts)))

    def times(self, other: Number) -> Number:
        if len(self.parts) == 1:
            return Number((self.parts[0] * other.parts[0],))
        (a, b), (c, d) = self.parts, other.parts
        return Number((a * c - b * d, a * d + b * c))

    def over(self, other: Number) -> Number:
        if len(self.parts) == 1:
            return Number((self.parts[0] / other.parts[0],))
        c, d = (part / other.size for part in other.parts)  # scaled, so that the squares don't overflow
        square = c * other.parts[0] + d * other.parts[1]
        return Number(tuple(part / square for part in self.times(Number((c, -d))).parts))

    @property
    def size(self) -> Val:
        """A cheap magnitude, for choosing pivots."""
        return sum(map(abs, self.parts[1:]), abs(self.parts[0]))

    def unless(self, condition: Val, other: Number) -> Number:
        return Number(tuple(condition.f.select(condition, b, a) for a, b in zip(self.parts, other.parts)))


class _Matrix(NamedTuple):
    """One matrix of a stack."""

    f: Routine
    stack: Elements
    item: Val
    parts: int

    def get(self, i: Any, j: Any) -> Number:
        return Number(tuple(self.stack[self.item, i, j, part] for part in range(self.parts)))

    def set(self, i: Any, j: Any, number: Number) -> None:
        for part, value in enumerate(number.parts):
            self.stack[self.item, i, j, part] = value

    def real(self, value: Any) -> Number:
        return Number(tuple(self.f.value(part, self.stack.type) for part in (value, 0)[: self.parts]))

    def subtract_row(self, target: Val, factor: Number, source: Val, start: Any = 0) -> None:
        with self.f.range(start, self.stack.shape[2]) as j:
            self.set(target, j, self.get(target, j).minus(factor.times(self.get(source, j))))

    def divide_row(self, row: Val, divisor: Number) -> None:
        with self.f.range(0, self.stack.shape[2]) as j:
            self.set(row, j, self.get(row, j).over(divisor))

    def swap_rows(self, a: Val, b: Val) -> None:
        with self.f.range(0, self.stack.shape[2]) as j:
            first, second = self.get(a, j), self.get(b, j)
            self.set(a, j, second)
            self.set(b, j, first)


@routine
def substitute_narrow(
    f: Routine, matrices: Elements, which: Elements, xs: Elements, *, lanes: int, lower: bool, flip: bool
) -> None:
    """As `substitute`, for full real matrices and right-hand sides whose rows are one vector, kept in a register."""
    order = xs.shape[1]
    with f.items() as item, f.range(0, order) as step:
        i, direction = (step, 1) if lower != flip else (order - 1 - step, -1)
        matrix, x = matrices.row(which[item]), xs.row(item)
        total = f.variable(x.vector((i, 0), lanes))
        with f.range(step, 0, -1) as distance:
            j = i - distance * direction
            total.set(total.get() - x.vector((j, 0), lanes) * matrix[(j, i) if flip else (i, j)])
        xs[item, i, 0] = total.get() / matrix[i, i]


@routine
def substitute(
    f: Routine, matrices: Elements, which: Elements, xs: Elements, *, parts: int, lower: bool, flip: bool, banded: bool
) -> None:
    """Solves triangular systems in place. `which` says which matrix goes with each right-hand side.

    With `flip` the matrices are transposed. Banded ones have a row for each diagonal, and a column for each row.
    """
    reach, order = matrices.shape[1], xs.shape[1]
    with f.items() as item:
        matrix, x = _Matrix(f, matrices, which[item], parts), _Matrix(f, xs, item, parts)

        def element(i: Val, j: Val) -> Number:
            i, j = (j, i) if flip else (i, j)
            return matrix.get(i - j + (0 if lower else reach - 1), i) if banded else matrix.get(i, j)

        with f.range(0, order) as step:
            i, direction = (step, 1) if lower != flip else (order - 1 - step, -1)
            with f.range(f.smaller(step, reach - 1), 0, -1) as distance:
                x.subtract_row(i, element(i, i - distance * direction), i - distance * direction)
            x.divide_row(i, element(i, i))


@routine
def factor_lu(f: Routine, matrices: Elements, orders: Elements, *, parts: int) -> None:
    """LU factors with partial pivoting, in place. The elements of `orders` are swapped along with the rows."""
    order = matrices.shape[1]
    with f.items() as item, f.range(0, order) as k:
        a = _Matrix(f, matrices, item, parts)
        best, largest = f.variable(k), f.variable(a.get(k, k).size)
        with f.range(k + 1, order) as i, f.when((size := a.get(i, k).size) > largest.get()):
            best.set(i)
            largest.set(size)
        a.swap_rows(k, row := best.get())
        orders[item, k], orders[item, row] = orders[item, row], orders[item, k]
        with f.range(k + 1, order) as i:
            a.set(i, k, factor := a.get(i, k).over(a.get(k, k)))
            a.subtract_row(i, factor, k, k + 1)


_ABOVE, _MAIN, _BELOW = range(3)


@routine
def solve_tridiagonal(
    f: Routine, diagonals: Elements, floors: Elements, xs: Elements, *, parts: int, pivot: bool
) -> None:
    """Solves in place, and spoils the diagonals.

    A pivot no larger than its matrix's floor is raised to it, or makes the solution NaN if the floor is zero.
    """
    order = xs.shape[1]
    with f.items() as item:
        a, x, floor = _Matrix(f, diagonals, item, parts), _Matrix(f, xs, item, parts), floors[item]

        def settled(number: Number) -> Number:
            return number.unless(number.size <= floor, a.real(f.select(floor > 0, floor, math.nan)))

        a.set(_ABOVE, order - 1, a.real(0))
        with f.range(1, order) as i:
            top = [a.get(_MAIN, i - 1), a.get(_ABOVE, i - 1), a.real(0)]
            bottom = [a.get(_BELOW, i), a.get(_MAIN, i), a.get(_ABOVE, i)]
            if pivot:
                with f.when(swap := bottom[0].size > top[0].size):
                    x.swap_rows(i - 1, i)
                top, bottom = ([u.unless(swap, v) for u, v in zip(*rows)] for rows in ((top, bottom), (bottom, top)))
            a.set(_MAIN, i - 1, divisor := settled(top[0]))
            a.set(_ABOVE, i - 1, top[1])
            a.set(_BELOW, i, top[2])  # the place is free now, and a swap can fill a second superdiagonal
            factor = bottom[0].over(divisor)
            a.set(_MAIN, i, bottom[1].minus(factor.times(top[1])))
            a.set(_ABOVE, i, bottom[2].minus(factor.times(top[2])))
            x.subtract_row(i, factor, i - 1)
        a.set(_MAIN, order - 1, settled(a.get(_MAIN, order - 1)))
        with f.range(order - 1, -1, -1) as i:
            with f.when(i + 1 < order):
                x.subtract_row(i, a.get(_ABOVE, i), i + 1)
            if pivot:
                with f.when(i + 2 < order):
                    x.subtract_row(i, a.get(_BELOW, i + 1), i + 2)
            x.divide_row(i, a.get(_MAIN, i))
