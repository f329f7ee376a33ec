"""Ops that name elements by their coordinates, which lie along the last axis of the indices."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, NUMBERS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import zero_for
from thalweg._engine.ops.gathering import ANY_INDICES, add_rows, take
from thalweg._engine.ops.rules import given_by_input, like_input, no_work
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import Primitive
from thalweg._engine.routines.folding import fold

Policy = Literal["", "DEFAULT", "ERROR", "IGNORE"]
Merge = Callable[[Value, Value, Value], Value]  # (table, places, rows) -> the changed table


def _places(indices: Value, shape: sizes.Shape, policy: Policy) -> tuple[Value, sizes.Size, sizes.Shape]:
    """Sees `shape` as rows, one for each coordinate. Gives the indices' rows (-1 if ignored), their count and shape."""
    if not indices.ndim or indices.shape[-1] > len(shape):
        raise BadOperand(f"the last axis of the indices must hold at most {len(shape)} coordinates")
    outer, depth = indices.shape[:-1], int(indices.shape[-1])
    places, inside = p.full(outer, 0, np.int64), p.constant(True)
    if depth == 1 and policy != "IGNORE":  # the commonest case needs no arithmetic
        p.check_indices(indices, shape[0], "on axis 0, index")
        return p.reshape(indices, outer), shape[0], shape[1:]
    for axis, size in enumerate(shape[:depth]):
        coordinate = p.cast(p.reshape(p.slice_axis(indices, len(outer), axis, 1), outer), np.int64)
        limit = p.constant(size, np.int64)
        if policy == "IGNORE":
            inside = inside & (coordinate >= 0) & (coordinate < limit)
        else:
            p.check_indices(coordinate, size, f"on axis {axis}, index")
        places = places * limit + coordinate if axis else coordinate
    return p.select(inside, places, -1) if policy == "IGNORE" else places, math.prod(shape[:depth]), shape[depth:]


def _gather_work(params: Array, indices: Array, bad_indices_policy: str) -> int:
    return indices.size * math.prod(params.shape[indices.shape[-1] :]) if indices.ndim else 0


@raw_op("GatherNd(params: Tparams, indices: Tindices) -> output: Tparams", Tindices=ANY_INDICES, work=_gather_work)
def gather_nd(params: Value, indices: Value, *, bad_indices_policy: Policy = "") -> Value:
    places, count, row = _places(indices, params.shape, bad_indices_policy)
    found = take(p.reshape(params, (count, *row)), places, 0)
    if bad_indices_policy != "IGNORE":
        return found
    return p.select(p.reshape(places >= 0, places.shape + (1,) * len(row)), found, zero_for(params))


@gather_nd.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    indices, shape = (raw.Cast(x, DstT=dtypes.int64) for x in (op.inputs[1], shape_of(op.inputs[0])))
    return raw.ScatterNd(indices, grad, shape, **op.bound.parameters)


def scattered(merge: Merge, tensor: Value, indices: Value, updates: Value, policy: Policy) -> Value:
    """The tensor, with the updates merged in at the coordinates."""
    places, count, row = _places(indices, tensor.shape, policy)
    sizes.merge(updates.shape, places.shape + row, "the shapes of the updates and of what the indices name")
    table, rows = p.reshape(tensor, (count, math.prod(row))), p.reshape(updates, (places.size, math.prod(row)))
    return p.reshape(merge(table, p.reshape(places, (places.size,)), rows), tensor.shape)


@raw_op(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> output: T",
    T=NUMBERS | {dtypes.bool, dtypes.string},
    Tindices=ANY_INDICES,
    ranks={"shape": 1},
    shape=given_by_input(2),
)
def scatter_nd(indices: Value, updates: Value, shape: Value, *, bad_indices_policy: Policy = "") -> Value:
    zeros = p.broadcast_to(zero_for(updates), p.to_sizes(shape))
    return scattered(add_rows, zeros, indices, updates, bad_indices_policy)


@scatter_nd.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    return None, raw.GatherNd(grad, op.inputs[0], **op.bound.parameters)


def _tensor_scatter(name: str, merge: Merge, allowed: Any, first: str = "tensor", **options: Any) -> RawOp:
    if allowed:
        options["T"] = allowed

    @raw_op(
        f"{name}({first}: T, indices: Tindices, updates: T) -> output: T",
        Tindices=ANY_INDICES,
        shape=like_input(0),
        **options,
    )
    def op(tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = "") -> Value:
        return scattered(merge, tensor, indices, updates, bad_indices_policy)

    return op


def _folding(combine: Primitive) -> Merge:
    def merge(table: Array, places: Array, rows: Array) -> Array:
        return fold(combine, table, places, rows).astype(table.dtype, copy=False)

    return lambda table, places, rows: p.host_value(merge, [table, places, rows], table.dtype, table.shape)


def _subtract_rows(table: Value, places: Value, rows: Value) -> Value:
    return add_rows(table, places, -rows)


scatter_update = _tensor_scatter("TensorScatterUpdate", partial(p.scatter, add=False), None)
scatter_add = _tensor_scatter("TensorScatterAdd", add_rows, NUMBERS)
scatter_add_copy = _tensor_scatter("ScatterNdNonAliasingAdd", add_rows, NUMBERS, first="input")
scatter_sub = _tensor_scatter("TensorScatterSub", _subtract_rows, NUMBERS)
scatter_min = _tensor_scatter("TensorScatterMin", _folding(p.minimum), REALS, work=no_work)
scatter_max = _tensor_scatter("TensorScatterMax", _folding(p.maximum), REALS, work=no_work)


def _at_indices(op: Applied, x: Tensor) -> Tensor:
    return gather_nd(x, op.inputs[1], **op.bound.parameters)


@scatter_update.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    def of_tensor() -> Tensor:
        return scatter_update(grad, op.inputs[1], raw.ZerosLike(op.inputs[2]), **op.bound.parameters)

    return of_tensor, None, lambda: _at_indices(op, grad)


@scatter_add.gradient
@scatter_add_copy.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    return grad, None, lambda: _at_indices(op, grad)


@scatter_sub.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    return grad, None, lambda: -_at_indices(op, grad)


@scatter_min.gradient
@scatter_max.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    x, indices, updates = op.inputs
    stays, wins = (
        raw.Cast(raw.Equal(*pair), DstT=x.dtype) for pair in ((x, op.output), (updates, _at_indices(op, op.output)))
    )
    share = raw.DivNoNan(grad, scatter_add(stays, indices, wins, **op.bound.parameters))  # among ties
    return share * stays, None, _at_indices(op, share) * wins


def _by_row(name: str, merge: Merge, **allowed: Any) -> None:
    """Tensors never change, so despite its name this op gives a new one. As in TensorFlow, indices wrap round."""

    @raw_op(f"{name}(x: T, i: int32, v: T) -> y: T", ranks={"i": 1}, shape=like_input(0), **allowed)
    def _(x: Value, i: Value, v: Value) -> Value:
        if x.ndim and x.shape[0] != 0:
            i = i % p.constant(x.shape[0], np.int32)
        return scattered(merge, x, p.expand_dims(i, 1), v, "")


_by_row("InplaceUpdate", partial(p.scatter, add=False))
_by_row("InplaceAdd", add_rows, T=NUMBERS)
_by_row("InplaceSub", _subtract_rows, T=NUMBERS)


@raw_op(
    "UnravelIndex(indices: Tidx, dims: Tidx) -> output: Tidx",
    Tidx=INDICES,
    ranks={"dims": 1},
    shape=lambda indices, dims: TensorShape([None]).concatenate(indices.shape),
    differentiable=False,
)
def unravel_index(indices: Value, dims: Value) -> Value:
    if indices.ndim > 1 or dims.size == 0:
        raise BadOperand("the indices must be a scalar or a vector, and dims can't be empty")
    p.check(dims > 0, "dims must be positive")
    p.check(indices >= 0, "the indices can't be negative")
    rest, coordinates = indices, []
    for axis in reversed(range(dims.size)):
        size = p.reshape(p.slice_axis(dims, 0, axis, 1), ())
        quotient = rest // size
        coordinates.append(rest - quotient * size)
        rest = quotient
    p.check(p.equal(rest, 0), "an index lies beyond the last element")
    return p.stack(coordinates[::-1], 0)


def with_own_coordinates(indices: Tensor, count: int) -> Tensor:
    """Puts before each row of coordinates its own position along the first `count` axes."""
    if indices.dtype is dtypes.int16:
        indices = raw.Cast(indices, DstT=dtypes.int32)
    shape = shape_of(indices)
    ones = [1] * indices.shape.rank if indices.shape.rank else raw.OnesLike(shape)
    column = raw.ConcatV2([shape[:-1], [1]], 0)
    columns = []
    for axis in range(count):
        positions = raw.Reshape(raw.Range(0, shape[axis], 1), raw.ConcatV2([[shape[axis]], ones[axis + 1 :]], 0))
        columns.append(raw.BroadcastTo(raw.Cast(positions, DstT=indices.dtype), column))
    return raw.ConcatV2([*columns, indices], -1)
