"""Counts of the integers in a sparse tensor, and counts that are themselves sparse."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.rules import shape_held_by
from thalweg._engine.ops.sparse_places import Sparse, checked, sparse_op, sparse_shapes, static_rank, taken
from thalweg._engine.primitives import Value

_WEIGHTS = INDICES | {dtypes.float32, dtypes.float64}
_COUNTS = "output_indices: int64, output_values: output_type, output_dense_shape: int64"


def _entries(rows: Array, values: Array, weights: Array, width: int) -> tuple[Array, Array, Array | None]:
    """The row, the value and any weight of each value that is below `width`."""
    if weights.size:
        sizes.merge(weights.shape, values.shape, "the shapes of the weights and the values")
    values, kept = values.reshape(-1), None
    if values.min(initial=0) < 0:
        raise BadOperand(f"the values can't be negative, but one is {values.min()}")
    if int(values.max(initial=0)) >= width:
        kept = (values < width).nonzero()[0]
    return taken(rows, kept), taken(values, kept), taken(weights.reshape(-1), kept) if weights.size else None


def _counted(rows: Array, batch: list[int], values: Array, weights: Array, width: int, binary: bool) -> Sparse:
    """The total weight of each value. The rows only matter if there is a `batch`, which is then their number."""
    rows, values, own = _entries(rows, values, weights, width)
    indices, shape = np.stack([rows, values], 1) if batch else values.astype(np.int64)[:, None], [*batch, width]
    groups = places.Groups(places.keys_of(indices, shape))
    totals = np.ones_like(groups.starts) if binary else groups.lengths() if own is None else groups.reduced(np.add, own)
    return Sparse(groups.firsts(indices), totals, shape)


def _rows_of(x: Sparse) -> tuple[Array, list[int]]:
    if not x.shape:
        raise BadOperand("the sparse tensor must have rank 1 or more")
    return x.indices[:, 0], x.shape[:1] if len(x.shape) > 1 else []


def _bincount_shape(indices: Tensor, values: Tensor, shape: Tensor, size: Tensor, *others: Any, **attrs: Any) -> Any:
    dims = shape_held_by(shape)
    return dims and [*dims[:-1], *(shape_held_by(size) or [None])]


@sparse_op(
    "SparseBincount(indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T) -> output: T",
    Tidx=INDICES,
    T=_WEIGHTS,
    ranks={"size": 0},
    shape=_bincount_shape,
    differentiable=False,
)
def bincount(
    indices: Value, values: Value, shape: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    x = checked(indices, values, shape)
    if len(x.shape) > 2:
        raise BadOperand(f"the sparse tensor must have rank 1 or 2, but has rank {len(x.shape)}")
    rows, batch = _rows_of(x)
    dims = p.checked_shape([*batch, width := int(size)])
    rows, values, own = _entries(rows, values, weights, width)
    totals = np.zeros(dims, weights.dtype if own is None or own.dtype.kind == "i" else np.float64)
    offsets = rows * width + values if batch else values
    if binary_output:
        totals.reshape(-1)[offsets] = 1
    elif own is None:
        return np.bincount(offsets, minlength=totals.size).reshape(dims)
    else:
        np.add.at(totals.reshape(-1), offsets, own.astype(totals.dtype, copy=False))
    return totals


def _width(values: Array, minlength: int, maxlength: int) -> int:
    if min(minlength, maxlength) < -1:
        raise BadOperand(f"minlength and maxlength must be -1 or more, but are {minlength} and {maxlength}")
    return maxlength if maxlength >= 0 else min(max(int(values.max(initial=0)) + 1, minlength), 2**63 - 1)


_OPTIONS: dict[str, Any] = {"T": INDICES, "output_type": _WEIGHTS, "differentiable": False}


@sparse_op(
    f"DenseCountSparseOutput(values: T, weights: output_type) -> {_COUNTS}",
    shape=lambda values, weights, **attrs: sparse_shapes(values.shape.rank),
    **_OPTIONS,
)
def count_dense(
    values: Value, weights: Value, *, binary_output: bool, minlength: int = -1, maxlength: int = -1
) -> Sparse:
    if values.ndim not in (1, 2):
        raise BadOperand(f"the values must have rank 1 or 2, but have rank {values.ndim}")
    p.require_eager()
    rows, width = np.arange(values.size) // (values.shape[-1] or 1), _width(values, minlength, maxlength)
    return _counted(rows, list(values.shape[:-1]), values, weights, width, binary_output)


@sparse_op(
    f"SparseCountSparseOutput(indices: int64, values: T, dense_shape: int64, weights: output_type) -> {_COUNTS}",
    shape=lambda indices, *others, **attrs: sparse_shapes((rank := static_rank(indices)) and min(rank, 2)),
    **_OPTIONS,
)
def count_sparse(
    indices: Value,
    values: Value,
    shape: Value,
    weights: Value,
    *,
    binary_output: bool,
    minlength: int = -1,
    maxlength: int = -1,
) -> Sparse:
    rows, batch = _rows_of(checked(indices, values, shape))
    return _counted(rows, batch, values, weights, _width(values, minlength, maxlength), binary_output)


@sparse_op(
    f"RaggedCountSparseOutput(splits: int64, values: T, weights: output_type) -> {_COUNTS}",
    ranks={"splits": 1, "values": 1},
    shape=lambda *inputs, **attrs: sparse_shapes(2),
    **_OPTIONS,
)
def count_ragged(
    splits: Value, values: Value, weights: Value, *, binary_output: bool, minlength: int = -1, maxlength: int = -1
) -> Sparse:
    p.require_eager()
    if not len(splits) or splits[0] or splits[-1] != len(values) or np.count_nonzero(splits[1:] < splits[:-1]):
        raise BadOperand(f"the splits must rise from 0 to the number of values, {len(values)}")
    rows, width = np.arange(len(splits) - 1).repeat(np.diff(splits)), _width(values, minlength, maxlength)
    return _counted(rows, [len(splits) - 1], values, weights, width, binary_output)
