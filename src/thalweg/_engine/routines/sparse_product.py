"""The product of two sparse matrices, a row at a time (Gustavson, 1978). Sums that come to zero keep their places."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.elimination import Number, in_parts
from thalweg._engine.routines.routine import Elements, Routine, routine, threads
from thalweg._engine.routines.text import splits_of
from thalweg._engine.targets.language import INDEX, Val

_SPARE = 16  # elements that keep the threads' working rows apart


class Rows(NamedTuple):
    """A matrix in compressed rows."""

    splits: Array
    columns: Array
    values: Array


@contextmanager
def _terms(f: Routine, row: Val, places: Sequence[Elements]) -> Iterator[tuple[Val, Val, Val]]:
    """Runs the block for each term in a row of the product: the numbers of its two factors, and its column."""
    a_splits, a_columns, b_splits, b_columns = places
    with f.range(a_splits[row], a_splits[row + 1]) as i:
        inner = a_columns[i]
        with f.range(b_splits[inner], b_splits[inner + 1]) as j:
            yield i, j, b_columns[j]


@routine
def _count(f: Routine, seen: Elements, counts: Elements, *places: Elements) -> None:
    """`seen` holds, for each column, one more than the last row that had it."""
    with f.items() as row:
        count = f.variable(0)
        with _terms(f, row, places) as (_, _, column):
            count.set(count.get() + seen[f.thread, column].differs(row + 1).to(INDEX))
            seen[f.thread, column] = row + 1
        counts[row] = count.get()


@routine
def _list(f: Routine, seen: Elements, splits: Elements, keys: Elements, width: Val, *places: Elements) -> None:
    with f.items() as row:
        end = f.variable(splits[row])
        with _terms(f, row, places) as (_, _, column), f.when(seen[f.thread, column].differs(~row)):
            seen[f.thread, column], keys[end.get()] = ~row, row * width + column
            end.set(end.get() + 1)


@routine
def _multiply(f: Routine, *arguments: Any, parts: int) -> None:
    """Adds up a row in `sums`, which it leaves zero again."""
    sums, splits, keys, indices, values, height, width, a, b, *places = arguments
    with f.items() as row:
        with _terms(f, row, places) as (i, j, column):
            left, right = (Number(tuple(x[k, part] for part in range(parts))) for x, k in ((a, i), (b, j)))
            for part, term in enumerate(left.times(right).parts):
                sums[f.thread, column, part] += term
        matrix = row // height
        with f.range(splits[row], splits[row + 1]) as k:
            column = keys[k] - row * width
            indices[k, 0] = matrix  # the next line replaces it if there is no batch
            indices[k, indices.shape[1] - 2], indices[k, indices.shape[1] - 1] = row - matrix * height, column
            for part in range(parts):
                values[k, part], sums[f.thread, column, part] = sums[f.thread, column, part], 0


def product(a: Rows, b: Rows, shape: Sequence[int]) -> tuple[Array, Array]:
    """The ordered indices and the values of `a @ b`, as a matrix of this shape or as a batch of them."""
    rows, (height, width), places = len(a.splits) - 1, shape[-2:], (*a[:2], *b[:2])
    cycles = 10 + 4 * len(a.values) / max(rows, 1) * len(b.values) / len(b.splits)
    seen, counts = np.zeros((threads(), width + _SPARE), np.int64), np.empty(rows, np.int64)
    _count(seen, counts, *places, items=rows, cycles=cycles)
    splits = splits_of(counts)
    keys = arrays.empty((count := int(splits[-1]),), splits.dtype)
    _list(seen, splits, keys, width, *places, items=rows, cycles=cycles)
    keys.sort()
    indices, values = arrays.empty((count, len(shape)), keys.dtype), arrays.empty((count,), a.values.dtype)
    sums, results, *factors = map(in_parts, (np.zeros(seen.shape, values.dtype), values, a.values, b.values))
    arguments = sums, splits, keys, indices, results, height, width, *factors, *places
    _multiply(*arguments, items=rows, cycles=2 * cycles, parts=sums.shape[2])
    return indices, values
