"""Ops that take each row of a tensor, along its last axis, as a set or as a sequence."""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.rules import shape_held_by
from thalweg._engine.ops.sparse_places import Groups, Sparse, sparse_op, sparse_shapes, static_rank, taken
from thalweg._engine.primitives import Value
from thalweg._engine.routines.edit_distance import edit_distances
from thalweg._engine.routines.routine import threads

MEMBERS = {dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64, dtypes.uint8, dtypes.uint16, dtypes.string}
Operation = Literal["a-b", "b-a", "intersection", "union"]
_FEW = 128  # values in an operand, up to which Python's sets are quicker than NumPy's many calls
_OF_SETS: dict[Operation, Callable[[set[Any], list[Any]], set[Any]]] = {
    "a-b": set.difference,
    "b-a": lambda a, b: set(b) - a,
    "intersection": set.intersection,
    "union": set.union,
}


def _with_rows(x: Sparse) -> Sparse:
    if len(x.shape) < 2:
        raise BadOperand(f"the rank must be 2 or more, but the shape is {x.shape}")
    return x


def _sets(parts: tuple[Value, ...], validate: bool) -> Sparse:
    """The sets in a dense tensor, or in the three parts of a sparse one."""
    if len(parts) == 1:
        p.require_eager()
        indices = np.array(np.ones(parts[0].shape or 1, bool).nonzero()).T
        return _with_rows(Sparse(indices, parts[0].reshape(-1), list(parts[0].shape)))
    x, keys = places.checked_with_keys(*parts)
    if validate:
        places.check_ordered(x.indices, keys)
    return _with_rows(x)


def _codes(values: Array) -> tuple[Array, int]:
    """Non-negative integers that are ordered as the values are, and a bound on them. Each NaN gets its own."""
    if values.dtype.kind in "iu" and len(values):
        low, high = values.item(values.argmin()), places.largest(values)
        if high - low < 2**32:
            return (values - low if values.itemsize == 8 else values.astype(np.int64) - low).view(
                np.int64
            ), high - low + 1
    if values.dtype == object:  # sorting compares objects slowly, so it only gets the distinct ones
        items = values.tolist()
        ranks = {item: rank for rank, item in enumerate(sorted(set(items)))}
        return np.fromiter(map(ranks.__getitem__, items), np.int64, len(items)), len(ranks)
    return np.unique(p.widened(values), return_inverse=True, equal_nan=False)[1], len(values)


def _members(indices: Array, values: Array, shape: list[int]) -> Groups:
    """The values grouped by row and then by value. It overwrites the indices' last column."""
    indices[:, -1], bound = _codes(values)
    return Groups(places.keys_of(indices, [*shape[:-1], bound]))


def _combined(a: Sparse, b: Sparse, operation: Operation) -> Sparse:
    sizes.merge(tuple(a.shape[:-1]), tuple(b.shape[:-1]), "the shapes apart from the last axis")
    indices, values = np.concatenate([a.indices, b.indices]), np.concatenate([a.values, b.values])
    kept, lasts = _members(indices, values, a.shape).outermost()
    cut = len(a.values)  # a member is in `a` if it first comes before this, and in `b` unless it last does
    if operation == "intersection":
        kept = kept[(kept < cut) & (lasts >= cut)]
    elif operation != "union":
        kept = kept[lasts < cut if operation == "a-b" else kept >= cut]
    indices = indices.take(kept, 0)
    rows = places.keys_of(indices[:, :-1], a.shape[:-1])
    indices[:, -1] = columns = np.arange(len(rows)) - rows.searchsorted(rows)
    return Sparse(indices, values.take(kept), [*a.shape[:-1], places.largest(columns + 1)])


def _few_combined(a: Array, b: Array, operation: Operation) -> Sparse:
    """As `_combined`, for dense tensors that have the same rows."""
    a_rows, b_rows = a.reshape(-1, a.shape[-1]).tolist(), b.reshape(-1, b.shape[-1]).tolist()
    rows = list(map(sorted, map(_OF_SETS[operation], map(set, a_rows), b_rows)))
    lengths = list(map(len, rows))
    present = np.arange(max(lengths)) < np.array(lengths).reshape(*a.shape[:-1], 1)
    values = np.fromiter(chain.from_iterable(rows), a.dtype)
    return Sparse(np.array(present.nonzero()).T.copy(), values, list(present.shape))


def _set_operation(*kinds: str) -> None:
    """Defines the op for one pair of kinds of operand, each "Dense" or "Sparse"."""
    inputs = ", ".join(
        f"{x}: T" if kind == "Dense" else f"{x}_indices: int64, {x}_values: T, {x}_shape: int64"
        for x, kind in zip(("set1", "set2"), kinds)
    )
    cut = 1 if kinds[0] == "Dense" else 3

    def shapes(*inputs: Tensor, **attrs: Any) -> Any:
        ranks = (x[0].shape.rank if len(x) == 1 else static_rank(x[0], x[2]) for x in (inputs[:cut], inputs[cut:]))
        return sparse_shapes(next(filter(None, ranks), None))

    @sparse_op(
        f"{'To'.join(kinds)}SetOperation({inputs}) -> result_indices: int64, result_values: T, result_shape: int64",
        T=MEMBERS,
        shape=shapes,
        differentiable=False,
    )
    def _(*operands: Value, set_operation: Operation, validate_indices: bool = True) -> Sparse:
        if len(operands) == 2:
            p.require_eager()
            x, y = operands
            if x.ndim > 1 and x.shape[:-1] == y.shape[:-1] and 0 < x.size <= _FEW and 0 < y.size <= _FEW:
                return _few_combined(x, y, set_operation)
        a, b = _sets(operands[:cut], validate_indices), _sets(operands[cut:], validate_indices)
        return _combined(a, b, set_operation)


_set_operation("Dense", "Dense")
_set_operation("Dense", "Sparse")
_set_operation("Sparse", "Sparse")


@sparse_op(
    "SetSize(set_indices: int64, set_values: T, set_shape: int64) -> size: int32",
    T=MEMBERS,
    shape=lambda indices, values, shape, **attrs: (dims := shape_held_by(shape)) and dims[:-1],
    differentiable=False,
)
def set_size(indices: Value, values: Value, shape: Value, *, validate_indices: bool = True) -> Value:
    x = _sets((indices, values, shape), validate_indices)
    count = math.prod(p.checked_shape(x.shape[:-1]))
    rows = _members(x.indices.copy(), x.values, x.shape).firsts(places.offsets_of(x.indices, x.shape[:-1]))
    return np.bincount(rows, minlength=count).reshape(x.shape[:-1])


def _distance_shape(*inputs: Tensor, normalize: bool) -> Any:
    a, b = shape_held_by(inputs[2]), shape_held_by(inputs[5])
    return a and b and [None if x is None or y is None else max(x, y) for x, y in zip(a[:-1], b[:-1])]


@sparse_op(
    "EditDistance(hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64,"
    " truth_indices: int64, truth_values: T, truth_shape: int64) -> output: float32",
    shape=_distance_shape,
    differentiable=False,
)
def edit_distance(*operands: Value, normalize: bool = True) -> Value:
    pairs = places.checked_with_keys(*operands[:3]), places.checked_with_keys(*operands[3:])
    hypothesis, truth = _with_rows(pairs[0][0]), _with_rows(pairs[1][0])
    sizes.merge(operands[2].shape, operands[5].shape, "the ranks")
    shape = list(map(max, hypothesis.shape[:-1], truth.shape[:-1]))
    distances = np.zeros(math.prod(p.checked_shape(shape)), np.int64)
    codes = _codes(np.concatenate([hypothesis.values, truth.values]))[0]
    sequences = []
    for (x, keys), own in zip(pairs, (codes[: len(hypothesis.values)], codes[len(hypothesis.values) :])):
        order = places.ordering(keys)
        rows = taken(places.offsets_of(x.indices, shape), order)
        sequences += [taken(own, order), places.row_ends(rows, len(distances))]
    lengths = sequences[3][1:] - sequences[3][:-1]
    scratch = np.empty((threads(), places.largest(lengths) + 8), np.int64)  # the spare keeps threads' rows apart
    cycles = 3 * len(hypothesis.values) * len(truth.values) / max(len(distances), 1) ** 2
    edit_distances(*sequences, scratch, distances, items=len(distances), cycles=cycles + 10)
    return (np.where(distances, distances / lengths, 0) if normalize else distances).reshape(shape)
