"""Combining elements one after another: running totals, and rows that meet in a table.

Sums and products of floats are kept in double precision, so they stay accurate over millions of terms.
"""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.primitives.graph import NumpyType, Primitive
from thalweg._engine.primitives.indexing import combine_at
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.elementwise import emit
from thalweg._engine.targets.language import Val

_NATIVE_FROM = 2**13  # elements; NumPy does fewer
_LANES, _COLUMNS = 8, 512


def total_type(combine: Any, dtype: NumpyType) -> NumpyType:
    """The dtype in which elements are combined."""
    if dtype.kind in "iu":
        return dtype
    if combine in (p.maximum, p.minimum):
        return np.dtype(np.float32) if dtype.itemsize == 2 else dtype
    return np.dtype(np.complex128 if dtype.kind == "c" else np.float64)


@routine
def _scan(
    f: Routine, x: Elements, totals: Elements, out: Elements, *, combine: Primitive, exclusive: bool, reverse: bool
) -> None:
    """`x` is [outer, length, inner], or [outer, length]. `totals` starts as the identity, and lacks the length."""
    length = x.shape[1]
    steps = (length - 1, -1, -1) if reverse else (0, length)

    def advance(total: Val, place: tuple[Val, ...]) -> Val:
        new = emit(combine, total, x.vector(place, total.type.lanes).to(totals.type))
        out[place] = (total if exclusive else new).to(out.type)
        return new

    with f.items() as item:
        if len(x.shape) == 2:
            total = f.variable(totals[item])
            with f.range(*steps) as i:
                total.set(advance(total.get(), (item, i)))
            return
        blocks = (x.shape[2] + (_COLUMNS - 1)) // _COLUMNS
        row, first = item // blocks, item % blocks * _COLUMNS
        with f.range(*steps) as i:

            def columns(j: Val, lanes: int) -> None:
                totals[row, first + j] = advance(totals.vector((row, first + j), lanes), (row, i, first + j))

            f.sweep(f.smaller(x.shape[2] - first, _COLUMNS), _LANES, columns)


def scan(combine: Any, identity: Any, exclusive: bool, reverse: bool, x: Array) -> Array:
    """Running totals along the middle axis of [outer, length, inner]. `combine` is a primitive or a ufunc."""
    (outer, length, inner), wide = x.shape, total_type(combine, x.dtype)
    out = np.empty(x.shape, x.dtype)
    if x.size >= _NATIVE_FROM and x.dtype.kind != "c" and isinstance(combine, Primitive):
        operands = (x, np.full((outer, inner), identity, wide), out)
        if inner == 1:
            operands = tuple(array[..., 0] for array in operands)  # type: ignore[assignment]
        items = outer * -(-inner // _COLUMNS)
        _scan(*operands, items=items, cycles=2 * x.size / items, combine=combine, exclusive=exclusive, reverse=reverse)
        return out
    source, target = (x[:, ::-1], out[:, ::-1]) if reverse else (x, out)
    if exclusive and length:
        target[:, 0] = identity
        source, target = source[:, :-1], target[:, 1:]
    target[...] = getattr(combine, "numpy", combine).accumulate(source, 1, wide)
    return out


@routine
def _fold(f: Routine, table: Elements, places: Elements, rows: Elements, *, combine: Primitive) -> None:
    with f.range(0, places.shape[0]) as i:
        place = places[i].to(table.shape[0].type)

        def merge(lanes: int, *column: Val) -> None:
            row = rows.vector((i, *column), lanes).to(table.type)
            table[(place, *column)] = emit(combine, table.vector((place, *column), lanes), row)

        with f.when((place >= 0) & (place < table.shape[0])):
            if len(rows.shape) == 1:
                merge(0)
            else:
                f.sweep(rows.shape[1], _LANES, lambda column, lanes: merge(lanes, column))


def fold(combine: Primitive, table: Array, places: Array, rows: Array) -> Array:
    """A copy of `table`, in the `total_type`, with each row combined into the one at its place, if there is one."""
    table = table.astype(total_type(combine, table.dtype), order="C")
    if rows.size >= _NATIVE_FROM and rows.dtype.kind != "c":
        target, rows = (table[:, 0], rows[:, 0]) if table.shape[1] == 1 else (table, rows)
        _fold(target, places, p.widened(rows), combine=combine)
    else:
        combine_at(combine.numpy, table, places, rows.astype(table.dtype, copy=False))
    return table
