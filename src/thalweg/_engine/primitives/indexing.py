"""Primitives whose addresses come from data.

Both are safe for any index. Raw ops call `check_indices` first, so that a bad index is an error and not a clamped read.
"""

from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives import assembly
from thalweg._engine.primitives.graph import FEW, FOLD_LIMIT, Node, Primitive, Typed, Value


def _gather(x: Value, indices: Value) -> Value:
    if x.shape[1] == 0:
        return np.zeros((x.shape[0], len(indices), x.shape[2]), x.dtype)
    return x.take(indices if indices.dtype.kind == "i" else indices.astype(np.intp), 1, None, "clip")


def _gather_rule(x: Node, indices: Node) -> Typed:
    (outer, _, inner), (count,) = x.shape, indices.shape
    return x.dtype, (outer, count, inner)


def _within(length: int, indices: Array, rows: Array) -> tuple[Array, Array]:
    """The indices that lie in [0, length), and their rows."""
    if 0 < len(indices) <= FEW and min(few := indices.tolist()) >= 0 and max(few) < length:
        return indices, rows
    inside = (indices >= 0) & (indices < length)
    return (indices, rows) if inside.all() else (indices[inside], rows[inside])


def element_places(indices: Array, length: int, width: int) -> Array:
    """The flat positions of the elements in these rows of a matrix. A ufunc's `at` is only fast on vectors."""
    if width == 1:
        return indices
    indices = indices.astype(np.intp, copy=False)
    if length * width <= FOLD_LIMIT:
        return np.arange(length * width).reshape(length, width).take(indices, 0).ravel()
    return (indices[:, None] * width + np.arange(width)).ravel()


def combine_at(ufunc: Any, table: Array, indices: Array, rows: Array) -> None:
    """Combines each row, in order, into the row of a dense matrix that its index names, if there is one."""
    indices, rows = _within(len(table), indices, rows)
    ufunc.at(table.ravel(), element_places(indices, *table.shape), rows.ravel())


def _scatter(x: Value, indices: Value, rows: Value, add: bool, distinct: bool = False) -> Value:
    result = x.copy()
    if add:
        combine_at(np.add, result, indices, rows)
    else:
        indices, rows = _within(len(x), indices, rows)
        result[indices] = rows
    return result


# x[outer, length, inner] and indices[count] give [outer, count, inner]. Indices are clamped.
gather = Primitive("gather", _gather, _gather_rule, on_sizes=_gather)
# x[length, inner], with rows[i] added to or replacing its row indices[i], in order. Rows with other indices are
# dropped. Compiled, it works in place if nothing needs x afterwards. `distinct=True` promises that no index repeats.
scatter = Primitive("scatter", _scatter, lambda x, indices, rows, **_: (x.dtype, x.shape))


def segment_sum(rows: Value, indices: Value, segments: Size, distinct: bool = False) -> Value:
    """Adds each of rows[count, inner] to the row of zeros[segments, inner] that its index names."""
    return scatter(assembly.full((segments, rows.shape[1]), 0, rows.dtype), indices, rows, add=True, distinct=distinct)
