"""Ragged ops for preparing features: counting, crossing and filling rows. The last two reuse the sparse ops."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import INDICES, NUMBERS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import ragged, sparse_crosses, sparse_layout
from thalweg._engine.ops.rules import no_work, shape_held_by
from thalweg._engine.primitives import Value
from thalweg._engine.routines.rows import counted_in_rows
from thalweg._engine.routines.text import splits_of


def _column(splits: Value, values: Value) -> sparse_crosses.Column:
    if values.ndim != 1:
        raise BadOperand(f"the values of a ragged input must be a vector, but have rank {values.ndim}")
    lengths = ragged.lengths_of(splits, len(values))
    return sparse_crosses.Column(np.arange(len(lengths)).repeat(lengths), values, len(lengths))


def _bincount_shape(splits: Tensor, values: Tensor, size: Tensor, weights: Tensor, binary_output: bool) -> list[Any]:
    count = splits.shape[0]
    return [count and count - 1, *(shape_held_by(size) or [None])]


@raw_op(
    "RaggedBincount(splits: int64, values: Tidx, size: Tidx, weights: T) -> output: T",
    Tidx=INDICES,
    T=INDICES | {dtypes.float32, dtypes.float64},
    ranks={"splits": 1, "size": 0},
    shape=_bincount_shape,
    work=no_work,
    differentiable=False,
)
def bincount(splits: Value, values: Value, size: Value, weights: Value, *, binary_output: bool = False) -> Value:
    p.require_eager()
    lengths = ragged.lengths_of(splits, values.size)
    shape = p.checked_shape([len(lengths), int(size)])
    if weights.size not in (0, values.size) or values.min(initial=0) < 0:
        raise BadOperand("the values must not be negative, and must have one weight each or none")
    values, weights = values.reshape(-1), weights.reshape(-1)
    weighted = bool(weights.size) and not binary_output
    if values.size >= ragged.MANY:
        counts = counted_in_rows(splits, values, weights, int(size), weighted)
    else:
        counts, kept = np.zeros(shape, np.float64 if p.is_float(weights) else np.int64), values < size
        np.add.at(
            counts, (np.arange(len(lengths)).repeat(lengths)[kept], values[kept]), weights[kept] if weighted else 1
        )
    return counts > 0 if binary_output else counts


def _cross_shapes(*inputs: list[Tensor], **attrs: Any) -> list[Any]:
    counts = [x.shape[0] for x in inputs[1]] + [x.shape[0] and x.shape[0] + 1 for x in inputs[5]]
    return [[None], [next(filter(None, counts), None)]]


@raw_op(
    "RaggedCross(ragged_values: *ragged_values_types, ragged_row_splits: *ragged_splits_types,"
    " sparse_indices: Nsparse * int64, sparse_values: *sparse_values_types, sparse_shape: Nsparse * int64,"
    " dense_inputs: *dense_types) -> output_values: out_values_type, output_row_splits: out_row_splits_type",
    out_values_type={dtypes.int64, dtypes.string},
    out_row_splits_type=INDICES,
    ranks={"dense_inputs": 2},
    shape=_cross_shapes,
    work=no_work,
    differentiable=False,
)
def cross(
    *inputs: list[Value],
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_values_type: DType,
    out_row_splits_type: DType,
) -> tuple[Value, Value]:
    p.require_eager()
    kinds = "RRSSSD"  # of the inputs
    if [input_order.count(kind) for kind in kinds] != list(map(len, inputs)) or set(input_order) - set(kinds):
        raise BadOperand(f"input_order is {input_order!r}, but must have an R, S or D for each input of that kind")
    if not input_order:
        raise BadOperand("there must be at least one input")
    waiting = {
        "R": map(_column, inputs[1], inputs[0]),
        "S": map(sparse_crosses.sparse_column, *inputs[2:5]),
        "D": map(sparse_crosses.dense_column, inputs[5]),
    }
    columns = [next(waiting[kind]) for kind in input_order]
    crosses = sparse_crosses.text_or_hashes(columns, hashed_output, num_buckets, hash_key, out_values_type)
    lengths = np.zeros(crosses.batch, np.int64)
    lengths[crosses.rows] = crosses.lengths
    return crosses.values, splits_of(lengths)


@raw_op(
    "RaggedFillEmptyRows(value_rowids: int64, values: T, nrows: int64, default_value: T)"
    " -> output_value_rowids: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
    ranks={"value_rowids": 1, "values": 1, "nrows": 0, "default_value": 0},
    shape=lambda ids, values, nrows, default: [[None], [None], shape_held_by(nrows) or [None], [ids.shape[0]]],
    work=no_work,
)
def fill_empty_rows(ids: Value, values: Value, nrows: Value, default: Value) -> tuple[Value, ...]:
    p.require_eager()
    indices, *others = sparse_layout.fill_empty_rows.meaning(ids[:, None], values, nrows[None], default)
    return indices[:, 0], *others


@fill_empty_rows.gradient
def _(op: Applied, *grads: Tensor) -> tuple[Any, ...]:
    at_values, at_default = raw.RaggedFillEmptyRowsGrad(op.outputs[3], grads[1])
    return None, at_values, None, at_default


raw_op(
    "RaggedFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T) -> d_values: T, d_default_value: T",
    T=NUMBERS,
    ranks={"reverse_index_map": 1, "grad_values": 1},
)(
    sparse_layout.fill_empty_rows_gradient.meaning
).gradient_function = sparse_layout.fill_empty_rows_gradient.gradient_function
