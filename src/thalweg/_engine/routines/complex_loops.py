"""Loops over complex numbers for the cases in which NumPy's are slow: short rows, and work on the two parts."""

import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.primitives.graph import Primitive
from thalweg._engine.routines.elimination import in_parts
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.elementwise import emit
from thalweg._engine.targets.language import Val

_BLOCK, _LANES = 1024, 16  # numbers that a thread takes at once, and that a vector holds
ARITHMETIC: dict[Primitive, Any] = {
    p.add: lambda a, b, c, d: (a + c, b + d),
    p.subtract: lambda a, b, c, d: (a - c, b - d),
    p.multiply: lambda a, b, c, d: (a * c - b * d, a * d + b * c),
}


def _parts(x: Array, *shape: int) -> Array:
    return in_parts(arrays.dense(np.asarray(x)).reshape(shape))


@routine
def _fold(f: Routine, x: Elements, out: Elements, *, combine: Primitive) -> None:
    with f.items() as i, f.range(0, x.shape[2]) as k:
        real, imag = f.variable(x[i, 0, k, 0]), f.variable(x[i, 0, k, 1])
        with f.range(1, x.shape[1]) as j:
            a, b = ARITHMETIC[combine](real.get(), imag.get(), x[i, j, k, 0], x[i, j, k, 1])
            real.set(a)
            imag.set(b)
        out[i, 0, k, 0], out[i, 0, k, 1] = real.get(), imag.get()


def folded(x: Array, combine: Primitive) -> Array:
    """Combines the elements along the middle one of three axes, in order."""
    out = arrays.empty((len(x), 1, x.shape[2]), x.dtype)
    _fold(_parts(x, *x.shape), in_parts(out), combine=combine, items=len(x), cycles=3 * x[0].size)
    return out


@routine
def _by_rows(f: Routine, x: Elements, y: Elements, out: Elements, *, combine: Primitive, width: int) -> None:
    with f.items() as i:
        for j in range(width):
            parts = [z[i, f.smaller(j, z.shape[1] - 1), part] for z in (x, y) for part in range(2)]
            out[i, j, 0], out[i, j, 1] = ARITHMETIC[combine](*parts)


def by_rows(x: Array, y: Array, combine: Primitive) -> Array:
    """Arithmetic on operands whose shapes differ only in a short last axis."""
    rows, width = math.prod(x.shape[:-1]), max(x.shape[-1], y.shape[-1])
    out = arrays.empty((*x.shape[:-1], width), x.dtype)
    _by_rows(*(_parts(z, rows, -1) for z in (x, y, out)), combine=combine, width=width, items=rows, cycles=3 * width)
    return out


def _load(x: Elements, i: Val, lanes: int) -> list[Val]:
    """The real and imaginary parts of so many numbers, or with no lanes, of one."""
    if lanes:
        return [x.vector(2 * i, 2 * lanes).shuffle(range(part, 2 * lanes, 2)) for part in range(2)]
    return [x[2 * i], x[2 * i + 1]]


def _each_vector(f: Routine, out: Elements, parts_at: Any) -> None:
    """Stores, in turn, the real and imaginary parts that `parts_at(index, lanes)` gives."""

    def store(offset: Val, lanes: int) -> None:
        i = start + offset
        real, imag = parts_at(i, lanes)
        if lanes:
            out[2 * i] = real.shuffle([lane + side for lane in range(lanes) for side in (0, lanes)], imag)
        else:
            out[2 * i], out[2 * i + 1] = real, imag

    with f.items() as block:
        start = block * _BLOCK
        f.sweep(f.smaller(out.shape[0] // 2 - start, _BLOCK), _LANES, store)


def _filled(loop: Any, shape: tuple[int, ...], dtype: Any, *operands: Array) -> Array:
    out = arrays.empty(shape, np.result_type(dtype, np.complex64))
    loop(*operands, in_parts(out).reshape(-1), items=-(-out.size // _BLOCK), cycles=2 * _BLOCK)
    return out


@routine
def _join(f: Routine, real: Elements, imag: Elements, out: Elements) -> None:
    _each_vector(f, out, lambda i, lanes: (real.vector(i, lanes), imag.vector(i, lanes)))


def joined(real: Array, imag: Array) -> Array:
    """The numbers with these parts, which have one shape."""
    return _filled(_join, real.shape, real.dtype, real.reshape(-1), imag.reshape(-1))


@routine
def _direct(f: Routine, x: Elements, out: Elements) -> None:
    def parts_at(i: Val, lanes: int) -> list[Val]:
        parts = _load(x, i, lanes)
        zero, scale = parts[0].equals(0) & parts[1].equals(0), f.larger(*map(abs, parts))
        a, b = (part / scale for part in parts)  # so that the squares neither overflow nor vanish
        inverse = f.select(scale.equals(math.inf), 1, 1 / f.math("sqrt", a * a + b * b))
        return [f.select(zero, 0, part * inverse) for part in (a, b)]

    _each_vector(f, out, parts_at)


def directions(x: Array) -> Array:
    """Each number over its magnitude, or zero for zero."""
    return _filled(_direct, x.shape, x.dtype, _parts(x, -1).reshape(-1))


@routine
def _clip(f: Routine, x: Elements, low: Elements, high: Elements, out: Elements) -> None:
    def parts_at(i: Val, lanes: int) -> list[Val]:
        limits = [(low[part].widen(lanes), high[part].widen(lanes)) for part in range(2)]
        return [
            emit(p.maximum, emit(p.minimum, z, top), bottom) for z, (bottom, top) in zip(_load(x, i, lanes), limits)
        ]

    _each_vector(f, out, parts_at)


def clipped(x: Array, low: Array, high: Array) -> Array:
    """Moves each part of each number between the same parts of two scalars."""
    return _filled(_clip, x.shape, x.dtype, *(_parts(z, -1).reshape(-1) for z in (x, low, high)))
