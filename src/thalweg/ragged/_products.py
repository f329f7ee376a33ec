"""`tf.matmul` of ragged tensors: a batch of matrices that differ in size."""

from typing import Any

import thalweg as tf
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._partition import RowPartition
from thalweg.ragged._rows import known_rank, matched, ragged_rank, require_same_rows, rooted
from thalweg.ragged._tensor import RaggedTensor, levels, wrap
from thalweg.ragged._vectors import require, take


class _Matrices:
    """All the matrices of an operand, padded to one size, and their own sizes once they are transposed."""

    def __init__(self, x: Any, transposed: bool, dtype: DType) -> None:
        flat, (*self.batch, rows, columns) = levels(rooted(x, dtype), x.shape.rank)
        self.padded = wrap(flat, [rows, columns]).to_tensor()
        heights, widths = rows.row_lengths(), self._widths(rows, columns)
        self.heights, self.widths = (widths, heights) if transposed else (heights, widths)
        self.empty = heights == 0  # then a ragged matrix doesn't tell its width
        self.width = (rows if transposed else columns).static_uniform_row_length

    @staticmethod
    def _widths(rows: RowPartition, columns: RowPartition) -> Tensor:
        if columns.is_uniform():
            return raw.ZerosLike(rows.row_lengths()) + columns._uniform
        lengths, ids = columns.row_lengths(), rows.value_rowids()
        widths = raw.Maximum(raw.UnsortedSegmentMax(lengths, ids, rows.nrows()), 0)
        require(take(widths, ids) == lengths, "The rows of each matrix must have one length.")
        return widths


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    *others: Any,
) -> Any:
    """`tf.matmul`."""

    def product(x: Tensor, y: Tensor) -> Tensor:
        return tf.matmul(x, y, transpose_a, transpose_b, adjoint_a, adjoint_b, *others)

    (a, b), dtype = matched([a, b], one_dtype=True)
    rank, flips = known_rank(a, "a"), (transpose_a or adjoint_a, transpose_b or adjoint_b)
    if known_rank(b, "b") == 2 and not ragged_rank(b) and ragged_rank(a) < rank - 1 - flips[0]:
        return wrap(product(a._flat, b), a._partitions)
    if rank != b.shape.rank or rank < 2:
        raise ValueError(f"a and b must have one rank, of at least 2, but have shapes {a.shape} and {b.shape}.")
    if (depth := max(ragged_rank(a), ragged_rank(b))) < rank - 2:
        (x, ours), (y, theirs) = levels(a, depth, dtype), levels(b, depth, dtype)
        require_same_rows(ours, theirs, "The batch axes of a and b")
        return wrap(product(x, y), ours)
    left, right = _Matrices(a, flips[0], dtype), _Matrices(b, flips[1], dtype)
    require_same_rows(left.batch, right.batch, "The batch axes of a and b")
    require((left.widths == right.heights) | left.empty | right.empty, "The matrices' inner sizes must be equal.")
    x_axis, y_axis = 2 - flips[0], 1 + flips[1]
    common = raw.Minimum(raw.Shape(left.padded)[x_axis], raw.Shape(right.padded)[y_axis])
    x, y = (m.padded[(slice(None),) * axis + (slice(common),)] for m, axis in ((left, x_axis), (right, y_axis)))
    padded = product(x, y)
    if rank == 2:
        return padded[0]
    if right.width is None:
        ids = RowPartition.from_row_lengths(left.heights, validate=False).value_rowids()
        lengths: Any = [left.heights, take(right.widths, ids)]
    else:
        lengths = left.heights
    return wrap(RaggedTensor.from_tensor(padded, lengths, row_splits_dtype=dtype), left.batch[1:])
