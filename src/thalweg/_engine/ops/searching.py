"""Ops whose results have sizes that depend on values. They run on NumPy, between a function's compiled segments."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, NUMBERS, REALS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.shapes import axis_in
from thalweg._engine.primitives import Value
from thalweg._engine.routines.ordering import grouped

_HASHABLE = REALS | {dtypes.bool, dtypes.string}


@raw_op(
    "Where(input: T) -> index: int64",
    T=NUMBERS | {dtypes.bool},
    shape=lambda input: [None, input.shape.rank],
    work=no_work,
    differentiable=False,
)
def where(input: Value) -> Value:
    array = p.to_array(input)
    if array.ndim == 0:
        return np.argwhere(array)
    (places,) = array.reshape(-1).astype(bool, copy=False).nonzero()  # far faster than at a higher rank
    if array.ndim == 1:
        return places[:, None]
    coordinates = np.empty((len(places), array.ndim), np.int64)
    for axis in range(array.ndim - 1, 0, -1):  # NumPy vectorises `//` by a scalar, but not `%` or `unravel_index`
        rest = places // array.shape[axis]
        places -= rest * array.shape[axis]
        coordinates[:, axis], places = places, rest
    coordinates[:, 0] = places
    return coordinates


def _distinct(x: Value, axis: Value | None = None) -> tuple[Array, Array]:
    """The distinct slices along an axis, in order of first appearance, and which of them each slice is."""
    array, listed = p.to_array(x), [] if axis is None else p.to_array(axis).tolist()
    if len(listed) > 1 or not (listed or array.ndim == 1):
        raise BadOperand(f"it needs one axis, or none for a vector, but got {listed}")
    index = p.axis_of(listed[0], array.ndim) if listed else 0
    firsts, groups = grouped(array.reshape(-1))
    if array.ndim > 1:  # a slice is known by the groups of its elements, then of pairs of those, and so on
        length = array.shape[index]
        labels = np.moveaxis(groups.reshape(array.shape), index, -1).reshape(array.size // max(length, 1), length)
        while len(labels) > 1:
            half = (len(labels) + 1) // 2  # an odd one in the middle is paired with itself
            firsts, groups = grouped((labels[:half] * np.int64(len(firsts)) + labels[-half:]).reshape(-1))
            labels = groups.reshape(half, length)
        if not array.size:  # empty slices are all alike
            firsts, groups = grouped(np.zeros(length))
    return array.take(firsts, index), groups


def _distinct_shapes(x: Tensor, axis: Tensor | None = None) -> tuple[Any, Any]:
    known = None if axis is None else static_value(axis)
    if axis is None or (known is not None and not known.size):
        return [None], x.shape.with_rank(1)
    if x.shape.rank is None or known is None:
        return x.shape.rank and [None] * x.shape.rank, [None]
    index = axis_in(known, x.shape.rank)
    return [*x.shape[:index], None, *x.shape[index + 1 :]], [x.shape[index]]


def _unique(name: str, has_axis: bool, counts: bool) -> None:
    inputs, options = ("x: T, axis: Taxis", {"Taxis": INDICES}) if has_axis else ("x: T", {})

    @raw_op(
        f"{name}({inputs}) -> y: T, idx: out_idx{', count: out_idx' * counts}",
        T=_HASHABLE,
        out_idx=INDICES,
        ranks={"axis" if has_axis else "x": 1},
        shape=lambda *inputs, out_idx: (*_distinct_shapes(*inputs), *[[None]] * counts),
        work=no_work,
        **options,  # type: ignore[arg-type]
    )
    def _(*operands: Value, out_idx: DType = dtypes.int32) -> tuple[Value, ...]:
        y, groups = _distinct(*operands)
        return (y, groups, np.bincount(groups)) if counts else (y, groups)


_unique("Unique", has_axis=False, counts=False)
_unique("UniqueV2", has_axis=True, counts=False)
_unique("UniqueWithCounts", has_axis=False, counts=True)
_unique("UniqueWithCountsV2", has_axis=True, counts=True)


@raw_op(
    "ListDiff(x: T, y: T) -> out: T, idx: out_idx",
    T=_HASHABLE,
    out_idx=INDICES,
    ranks={"x": 1, "y": 1},
    shape=lambda x, y, out_idx: ([None], [None]),
    work=no_work,
)
def list_diff(x: Value, y: Value, *, out_idx: DType = dtypes.int32) -> tuple[Value, Value]:
    firsts, groups = grouped(np.concatenate([p.to_array(y), p.to_array(x)]))
    (places,) = (groups[y.size :] >= firsts.searchsorted(y.size)).nonzero()  # those that first appear after y
    return p.to_array(x)[places], places
