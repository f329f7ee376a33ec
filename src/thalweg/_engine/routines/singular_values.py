"""Singular values of stacks of tiny real matrices, for which a LAPACK call each would cost too much."""

import functools
import itertools
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, FLOAT64

MOST_SIDE = 4
_MOST_SWEEPS, _SKEW = 30, 1e-30  # the square of the cosine below which two rows count as orthogonal


def _dot(u: list[Any], v: list[Any]) -> Any:
    return functools.reduce(lambda total, term: total + term, [a * b for a, b in zip(u, v)])


@routine
def _jacobi(f: Routine, x: Elements, values: Elements, *, count: int, length: int) -> None:
    """Turns pairs of rows until all are orthogonal. Their lengths are then the singular values."""
    with f.items() as item:
        given = [[x[item, i, j].to(FLOAT64) for j in range(length)] for i in range(count)]
        scale = functools.reduce(f.larger, [abs(a) for row in given for a in row], f.value(1e-300, FLOAT64))
        rows, sweeps = [[f.variable(a / scale) for a in row] for row in given], f.variable(0)
        with f.repeat() as leave_if:
            turned = f.value(0, BOOL)
            for pair in itertools.combinations(rows, 2):
                u, v = ([a.get() for a in row] for row in pair)
                uu, vv, uv = _dot(u, u), _dot(v, v), _dot(u, v)
                skew = uv * uv > (uu * vv + _SKEW * _SKEW) * _SKEW
                turned |= skew
                with f.when(skew):
                    gap = (vv - uu) * 0.5
                    tangent = f.select(gap < 0, -uv, uv) / (abs(gap) + f.math("sqrt", gap * gap + uv * uv))
                    cosine = 1 / f.math("sqrt", tangent * tangent + 1)
                    for first, second, a, b in zip(*pair, u, v):
                        first.set((a - tangent * b) * cosine)
                        second.set((b + tangent * a) * cosine)
            sweeps.set(sweeps.get() + 1)
            leave_if(~turned | (sweeps.get() >= _MOST_SWEEPS))
        squares = [_dot(*[[a.get() for a in row]] * 2) for row in rows]
        for i, j in itertools.combinations(range(count), 2):
            squares[i], squares[j] = f.larger(squares[i], squares[j]), f.smaller(squares[i], squares[j])
        for i, square in enumerate(squares):
            values[item, i] = (f.math("sqrt", square) * scale).to(values.type)


def singular_values(x: Array) -> Array:
    """Those of each finite matrix, largest first."""
    x = x.mT if x.shape[-2] > x.shape[-1] else x
    count, length = x.shape[-2:]
    stack, values = x.reshape(-1, count, length), np.empty(x.shape[:-1], x.dtype)
    _jacobi(stack, values.reshape(-1, count), count=count, length=length, items=len(stack), cycles=50 * count**2)
    return values
