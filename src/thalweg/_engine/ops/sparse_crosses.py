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


class _Column(NamedTuple):
    """One input's values, and the row of each, in order of row."""

    rows: Array
    values: Array
    dense: bool


def _columns(*inputs: Sequence[Value]) -> tuple[list[_Column], int]:
    """The sparse inputs and then the dense ones, and their number of rows."""
    p.require_eager()
    if len(inputs[0]) != len(inputs[1]):
        raise BadOperand(f"there are {len(inputs[0])} matrices of indices, but {len(inputs[1])} vectors of values")
    columns, batch = [], set()
    for indices, values, shape in map(places.checked, *inputs[:3]):
        if len(shape) != 2:
            raise BadOperand(f"each input must be a matrix, but one has shape {shape}")
        order = places.ordering(indices[:, 0])
        columns.append(_Column(taken(indices[:, 0], order), taken(values, order), dense=False))
        batch.add(shape[0])
    for x in inputs[3]:
        columns.append(_Column(np.arange(x.size) // (x.shape[1] or 1), x.reshape(-1), dense=True))
        batch.add(len(x))
    if len(batch) > 1:
        raise BadOperand(f"the inputs must have equally many rows, but have {sorted(batch)}")
    if any(dtypes.as_dtype(x.values.dtype) not in _FEATURES for x in columns):
        raise BadOperand("the values must be int64 or strings")
    return columns, max(batch, default=0)


def _crossed(inputs: Sequence[Any], feature: Callable[[_Column], Array], join: Callable[..., Array]) -> Sparse:
    """Crosses the inputs' features, two at a time. The last input varies fastest."""
    columns, batch = _columns(*inputs)
    if not columns:
        return Sparse(np.zeros((0, 2), np.int64), np.zeros(0, np.uint64), [0, 0])
    rows = columns[0].rows.take(places.run_starts(columns[0].rows))
    firsts = [x.rows.searchsorted(rows) for x in columns]
    counts = [x.rows.searchsorted(rows, "right") - first for x, first in zip(columns, firsts)]
    totals = np.prod(counts, 0, np.float64)
    p.checked_shape([int(min(totals.sum(), 2**63))])
    owners, crosses = totals.nonzero()[0], None  # for each cross so far, which of `rows` it is in
    for column, first, count in zip(columns, firsts, counts):
        repeats = count.take(owners)
        owners = owners.repeat(repeats)
        features = feature(column).take(first.take(owners) + places.within_runs(repeats))
        crosses = features if crosses is None else join(crosses.repeat(repeats), features)
    assert crosses is not None
    indices = np.stack([rows.take(owners), places.within_runs(totals.astype(np.int64))], 1)
    return Sparse(indices, crosses, [batch, int(totals.max(initial=0))])


def _joined(inputs: Sequence[Any], separator: bytes) -> Sparse:
    def text(column: _Column) -> Array:
        return column.values if column.values.dtype == object else column.values.astype(bytes).astype(object)

    between = np.array(separator, object)
    return _crossed(inputs, text, lambda a, b: a + between + b)


def _number(column: _Column) -> Array:
    return hashing.hashes(column.values) if column.values.dtype == object else column.values.view(np.uint64)


def _in_buckets(crosses: Sparse, buckets: int) -> Sparse:
    if buckets < 0:
        raise BadOperand(f"num_buckets can't be negative, but is {buckets}")
    modulus = np.uint64(buckets or 2**63 - 1)  # NumPy divides by a scalar far faster than it takes a remainder
    return crosses._replace(values=crosses.values - crosses.values // modulus * modulus)


@sparse_op(
    f"SparseCross({_INPUTS}) -> output_indices: int64, output_values: out_type, output_shape: int64",
    out_type=_FEATURES,
    internal_type=_FEATURES,
    **_OPTIONS,
)
def cross(
    *inputs: Any, hashed_output: bool, num_buckets: int, hash_key: int, out_type: DType, internal_type: DType
) -> Sparse:
    if hashed_output != (out_type is dtypes.int64):
        raise BadOperand("out_type must be int64 for a hashed output, and string otherwise")
    if not hashed_output:
        return _joined(inputs, b"_X_")
    seeds = [np.full(1, hash_key % 2**64, np.uint64)]

    def feature(column: _Column) -> Array:
        return hashing.combine(seeds.pop(), _number(column)) if seeds else _number(column)

    return _in_buckets(_crossed(inputs, feature, hashing.combine), num_buckets)


@sparse_op(
    f"SparseCrossV2({_INPUTS}, sep: string) -> output_indices: int64, output_values: string, output_shape: int64",
    **_OPTIONS,
)
def cross_v2(*inputs: Any) -> Sparse:
    return _joined(inputs[:4], p.to_array(inputs[4]).item())


def _keyed_number(column: _Column, key: list[int] | None) -> Array:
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
    return _in_buckets(_crossed(inputs[:4], feature, hashing.combine), int(buckets))
