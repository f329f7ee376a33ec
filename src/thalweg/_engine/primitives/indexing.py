"""Primitives whose addresses come from data.

Both are safe for any index. Raw ops call `check_indices` first, so that a bad index is an error and not a clamped read.
"""

import numpy as np

from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives.graph import Node, Primitive, Typed, Value


def _gather(x: Value, indices: Value) -> Value:
    if x.shape[1] == 0:
        return np.zeros((x.shape[0], len(indices), x.shape[2]), x.dtype)
    return x.take(indices.astype(np.intp), 1, mode="clip")


def _gather_rule(x: Node, indices: Node) -> Typed:
    (outer, _, inner), (count,) = x.shape, indices.shape
    return x.dtype, (outer, count, inner)


def _segment_sum(rows: Value, indices: Value, segments: Size) -> Value:
    result = np.zeros((segments, rows.shape[1]), rows.dtype)
    inside = (indices >= 0) & (indices < segments)
    np.add.at(result, indices[inside], rows[inside])
    return result


# x[outer, length, inner] and indices[count] give [outer, count, inner]. Indices are clamped.
gather = Primitive("gather", _gather, _gather_rule, on_sizes=_gather)
# Adds rows[count, inner] into row indices[i] of zeros[segments, inner], in order. Rows with other indices are dropped.
segment_sum = Primitive("segment_sum", _segment_sum, lambda rows, _, segments: (rows.dtype, (segments, rows.shape[1])))
