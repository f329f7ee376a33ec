"""Feature crosses: for each row, every way to take one value from each input, joined as text or hashed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.sparse_places import Sparse, sparse_op, sparse_shapes, taken
from thalweg._engine.primitives import Value
from thalweg._engine.routines import hashing

_INPUTS = "indices: N * int64, values: *sparse_types, shapes: N * int64, dense_inputs: *dense_types"
_FEATURES = {dtypes.int64, dtypes.string}
_OPTIONS: dict[str, Any] = {
    "ranks": {"indices": 2, "values": 1, "shapes": 1, "dense_inputs": 2, "sep": 0, "num_buckets": 0, "strong_hash": 0},
    "shape": lambda *inputs, **attrs: sparse_shapes(2),
    "differentiable": False,
}


class Column(NamedTuple):
    """One input's values, and the row of each, in order of row."""

    rows: Array
    values: Array
    batch: int
    dense: bool = False


class Crosses(NamedTuple):
    """Some rows of a batch, how many crosses each has, and those crosses."""

    rows: Array
    lengths: Array
    values: Array
    batch: int

    def sparse(self) -> Sparse:
        indices = np.empty((len(self.values), 2), np.int64)
        indices[:, 0], indices[:, 1] = self.rows.repeat(self.lengths), places.within_runs(self.lengths)
        return Sparse(indices, self.values, [self.batch, places.largest(self.lengths)])


def sparse_column(*parts: Value) -> Column:
    """The column for a sparse matrix's indices, values and shape."""
    indices, values, shape = places.checked(*parts)
    if len(shape) != 2:
        raise BadOperand(f"each input must be a matrix, but one has shape {shape}")
    order = places.ordering(rows := indices[:, 0])
    return Column(taken(rows, order), taken(values, order), shape[0])


def dense_column(x: Array) -> Column:
    """The column for a dense matrix."""
    return Column(np.arange(x.size) // (x.shape[1] or 1), x.reshape(-1), len(x), dense=True)


def _columns(*inputs: Sequence[Value]) -> list[Column]:
    """The sparse inputs and then the dense ones."""
    p.require_eager()
    if len(inputs[0]) != len(inputs[1]):
        raise BadOperand(f"there are {len(inputs[0])} matrices of indices, but {len(inputs[1])} vectors of values")
    return [*map(sparse_column, *inputs[:3]), *map(dense_column, inputs[3])]


def _runs(features: Array, starts: Array, lengths: Array) -> Array:
    return features.take(starts.repeat(lengths) + places.within_runs(lengths))


def _crossed(columns: Sequence[Column], feature: Callable[[Column], Array], join: Callable[..., Array]) -> Crosses:
    """Crosses the inputs' features, two at a time. The last input varies fastest.

    `join(crosses, features, starts, lengths)` extends each cross by each feature in its run of them.
    """
    if len(batches := {x.batch for x in columns}) > 1:
        raise BadOperand(f"the inputs must have equally many rows, but have {sorted(batches)}")
    if any(dtypes.as_dtype(x.values.dtype) not in _FEATURES for x in columns):
        raise BadOperand("the values must be int64 or strings")
    if not columns:
        return Crosses(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.uint64), 0)
    rows = columns[0].rows.take(places.run_starts(columns[0].rows))
    firsts = [x.rows.searchsorted(rows) for x in columns]
    counts = [x.rows.searchsorted(rows, "right") - first for x, first in zip(columns, firsts)]
    totals = functools.reduce(np.multiply, counts[1:], counts[0].astype(np.float64))
    p.checked_shape([int(min(totals.sum(), 2**63))])
    lengths, crosses = (totals > 0).astype(np.int64), None  # each row's number of crosses so far
    for column, first, count in zip(columns, firsts, counts):
        runs = feature(column), first.repeat(lengths), count.repeat(lengths)
        crosses, lengths = _runs(*runs) if crosses is None else join(crosses, *runs), lengths * count
    assert crosses is not None
    return Crosses(rows, lengths, crosses, columns[0].batch)


def _joined(columns: Sequence[Column], separator: bytes) -> Crosses:
    def text(column: Column) -> Array:
        return column.values if column.values.dtype == object else column.values.astype(bytes).astype(object)

    between = np.array(separator, object)
    return _crossed(columns, text, lambda crosses, *runs: (crosses + between).repeat(runs[2]) + _runs(*runs))


def _number(column: Column) -> Array:
    return hashing.hashes(column.values) if column.values.dtype == object else column.values.view(np.uint64)


def _in_buckets(crosses: Crosses, buckets: int) -> Crosses:
    if buckets < 0:
        raise BadOperand(f"num_buckets can't be negative, but is {buckets}")
    modulus = np.uint64(buckets or 2**63 - 1)  # NumPy divides by a scalar far faster than it takes a remainder
    whole = crosses.values // modulus
    whole *= modulus
    return crosses._replace(values=np.subtract(crosses.values, whole, whole))


def text_or_hashes(columns: Sequence[Column], hashed: bool, buckets: int, key: int, out_type: DType) -> Crosses:
    """The crosses as SparseCross and RaggedCross make them."""
    if hashed != (out_type is dtypes.int64):
        raise BadOperand("out_type must be int64 for a hashed output, and string otherwise")
    if not hashed:
        return _joined(columns, b"_X_")
    seeds = [np.array([key % 2**64], np.uint64)]

    def feature(column: Column) -> Array:
        return hashing.combine(seeds.pop(), _number(column)) if seeds else _number(column)

    return _in_buckets(_crossed(columns, feature, hashing.combined_with_runs), buckets)


@sparse_op(
    f"SparseCross({_INPUTS}) -> output_indices: int64, output_values: out_type, output_shape: int64",
    out_type=_FEATURES,
    internal_type=_FEATURES,
    **_OPTIONS,
)
def cross(
    *inputs: Any, hashed_output: bool, num_buckets: int, hash_key: int, out_type: DType, internal_type: DType
) -> Sparse:
    return text_or_hashes(_columns(*inputs), hashed_output, num_buckets, hash_key, out_type).sparse()


@sparse_op(
    f"SparseCrossV2({_INPUTS}, sep: string) -> output_indices: int64, output_values: string, output_shape: int64",
    **_OPTIONS,
)
def cross_v2(*inputs: Any) -> Sparse:
    return _joined(_columns(*inputs[:4]), p.to_array(inputs[4]).item()).sparse()


def _keyed_number(column: Column, key: list[int] | None) -> Array:
    strings = column.values
    if strings.dtype != object:
        if column.dense and key is None:
            return _number(column)
        strings = strings.astype("<u4").view("V4").astype(object)  # trained models depend on just these bytes counting
    return hashing.hashes(strings) if key is None else hashing.hashes(strings, hashing.siphash24, key)


@sparse_op(
    f"SparseCrossHashed({_INPUTS}, num_buckets: int64, strong_hash: bool, salt: int64)"
    " -> output_indices: int64, output_values: int64, output_shape: int64",
    **_OPTIONS,
)
def cross_hashed(*inputs: Any) -> Sparse:
    p.require_eager()
    buckets, strong, salt = inputs[4:]
    if salt.shape != (2,):
        raise BadOperand(f"the salt must be two integers, but has shape {list(salt.shape)}")
    feature = functools.partial(_keyed_number, key=salt.tolist() if strong else None)
    return _in_buckets(_crossed(_columns(*inputs[:4]), feature, hashing.combined_with_runs), int(buckets)).sparse()
