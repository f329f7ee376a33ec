"""Primitives whose addresses come from data.

Both are safe for any index. Raw ops call `check_indices` first, so that a bad index is an error and not a clamped read.
"""

import numpy as np

from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives import assembly
from thalweg._engine.primitives.graph import Node, Primitive, Typed, Value


def _gather(x: Value, indices: Value) -> Value:
    if x.shape[1] == 0:
        return np.zeros((x.shape[0], len(indices), x.shape[2]), x.dtype)
    return x.take(indices.astype(np.intp), 1, mode="clip")


def _gather_rule(x: Node, indices: Node) -> Typed:
    (outer, _, inner), (count,) = x.shape, indices.shape
    return x.dtype, (outer, count, inner)


def _scatter(x: Value, indices: Value, rows: Value, add: bool, distinct: bool = False) -> Value:
    result, inside = np.array(x, order="C"), (indices >= 0) & (indices < len(x))
    if not inside.all():
        indices, rows = indices[inside], rows[inside]
    if add:  # `at` is only fast on vectors
        places = indices if x.shape[1] == 1 else indices.astype(np.intp)[:, None] * x.shape[1] + np.arange(x.shape[1])
        np.add.at(result.reshape(-1), places.reshape(-1), rows.reshape(-1))
    else:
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
