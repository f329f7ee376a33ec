"""Arithmetic between a sparse tensor and another, sparse or dense; and reductions of one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, NUMBERS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.rules import like_input, shape_held_by
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.sparse_places import Groups, Sparse, checked, sparse_op, sparse_shapes, static_rank
from thalweg._engine.primitives import Value

_PAIR = "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64"
_OPERAND = "sp_indices: int64, sp_values: T, sp_shape: int64"
_RANKS = {f"{x}_{part}": rank for x in ("a", "b", "sp") for part, rank in (("indices", 2), ("values", 1), ("shape", 1))}


def _pair(*operands: Value) -> tuple[Sparse, Sparse]:
    """Two sparse tensors of one shape."""
    sizes.merge(operands[2].shape, operands[5].shape, "the ranks")
    a, b = checked(*operands[:3]), checked(*operands[3:])
    sizes.merge(tuple(a.shape), tuple(b.shape), "the dense shapes")
    return a, b


def _union_shapes(*inputs: Tensor) -> list[Any]:
    return sparse_shapes(static_rank(inputs[0], inputs[2], inputs[3], inputs[5]))


@sparse_op(
    f"SparseAdd({_PAIR}, thresh: Treal) -> sum_indices: int64, sum_values: T, sum_shape: int64",
    T=NUMBERS,
    Treal=REALS,
    ranks={**_RANKS, "thresh": 0},
    shape=_union_shapes,
)
def add(*operands: Value) -> tuple[Value, ...]:
    indices, sums, met = places.added(*_pair(*operands[:6]))
    if operands[6] > 0:  # it only applies where two values met
        kept = (~((np.abs(sums) < operands[6]) & met)).nonzero()[0]
        indices, sums = indices.take(kept, 0), sums.take(kept)
    return indices, sums, operands[2]


def _at_operands(grad: Tensor, op: Applied) -> list[Tensor]:
    return places.gradients_at(op.inputs[0], op.inputs[3], grad, op.outputs[0])


@add.gradient
def _(op: Applied, *grads: Tensor) -> tuple[Any, ...]:
    at_a, at_b = _at_operands(grads[1], op)
    return None, at_a, None, None, at_b


def _picked(grad: Array, a: Array, b: Array, sums: Array) -> list[Array]:
    return [places.looked_up(x, sums, grad, np.zeros(sums.shape[1], np.int64)) for x in (a, b)]


@sparse_op(
    "SparseAddGrad(backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64)"
    " -> a_val_grad: T, b_val_grad: T",
    T=NUMBERS,
    ranks={"backprop_val_grad": 1, "a_indices": 2, "b_indices": 2, "sum_indices": 2},
)
def add_gradient(grad: Value, a: Value, b: Value, sums: Value) -> list[Value]:
    for x in (a, b):
        sizes.merge(sums.shape, grad.shape + x.shape[1:], "the shape of sum_indices and [number of values, rank]")
    return p.host_call(_picked, [grad, a, b, sums], [(grad.dtype, x.shape[:1]) for x in (a, b)])


def _extremum(name: str, function: np.ufunc, first_wins: str) -> None:
    @sparse_op(
        f"SparseSparse{name}({_PAIR}) -> output_indices: int64, output_values: T",
        T=REALS,
        ranks=_RANKS,
        shape=lambda *inputs: _union_shapes(*inputs)[:2],
    )
    def extremum(*operands: Value) -> tuple[Value, Value]:
        a, b = _pair(*operands)
        indices, groups = places.united(a, b)
        values = groups.reduced(function, np.concatenate([a.values, b.values]))
        return indices, np.where(groups.lengths() == 1, function(values, values.dtype.type(0)), values)

    @extremum.gradient
    def _(op: Applied, _: Tensor, grad: Tensor) -> tuple[Any, ...]:
        a, b = op.inputs[:3], op.inputs[3:]
        pairs = (a, b), (b, a)
        wins = getattr(raw, first_wins)(*(add(*x, y[0], raw.ZerosLike(y[1]), y[2], 0)[1] for x, y in pairs))
        at_a, at_b = _at_operands(raw.SelectV2(wins, grad, 0), op)[0], _at_operands(raw.SelectV2(wins, 0, grad), op)[1]
        return None, at_a, None, None, at_b


_extremum("Maximum", np.maximum, "GreaterEqual")
_extremum("Minimum", np.minimum, "LessEqual")


def _added_to_dense(indices: Array, values: Array, shape: Array, dense: Array) -> tuple[Array]:
    x = checked(indices, values, shape)
    sizes.merge(tuple(x.shape), dense.shape, "the shapes of the operands")
    result = np.array(dense, order="C")
    np.add.at(result.reshape(-1), places.offsets_of(x.indices, x.shape), x.values)
    return (result,)


@sparse_op(
    "SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T) -> output: T",
    T=NUMBERS,
    Tindices=INDICES,
    ranks=_RANKS,
    shape=like_input(3),
)
def add_dense(indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    places.count_and_rank(indices, values, shape)
    return p.host_call(_added_to_dense, [indices, values, shape, dense], [(dense.dtype, dense.shape)])[0]


@add_dense.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    return None, lambda: raw.GatherNd(grad, op.inputs[0]), None, grad


def _with_dense(indices: Array, values: Array, shape: Array, dense: Array, function: Any) -> tuple[Array]:
    x = checked(indices, values, shape)
    skipped = len(x.shape) - dense.ndim
    if skipped < 0 or any(size not in (1, limit) for size, limit in zip(dense.shape, x.shape[skipped:])):
        raise BadOperand(f"the dense operand's shape {list(dense.shape)} must broadcast to the sparse one's, {x.shape}")
    axes = [axis for axis, size in enumerate(dense.shape, skipped) if size != 1]
    own = x.indices if len(axes) == len(x.shape) else x.indices[:, axes]
    return (function(x.values, dense.reshape(-1).take(places.offsets_of(own, [x.shape[axis] for axis in axes]))),)


def _quotient(x: Array, y: Array) -> Array:
    if x.dtype.kind not in "iu":
        return x / y
    if not y.all():
        raise BadOperand("integer division by zero")
    return (x - np.fmod(x, y)) // y  # towards zero


def _cwise(name: str, function: Any, partials: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]) -> None:
    """Defines an op on each value and the dense element at its place. `partials(grad, x, y)` gives their gradients."""

    @sparse_op(
        f"SparseDenseCwise{name}({_OPERAND}, dense: T) -> output: T",
        T=NUMBERS,
        ranks=_RANKS,
        shape=lambda indices, *others: [indices.shape[0]],
    )
    def combine(indices: Value, values: Value, shape: Value, dense: Value) -> Value:
        count = places.count_and_rank(indices, values, shape)[0]
        kernel = partial(_with_dense, function=function)
        return p.host_call(kernel, [indices, values, shape, dense], [(values.dtype, (count,))])[0]

    @combine.gradient
    def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
        indices, values, shape, dense = op.inputs
        size = raw.Size(dense)
        numbers = raw.Reshape(raw.Range(0, size, 1), shape_of(dense))
        met = raw.SparseDenseCwiseAdd(indices, raw.Fill(shape_of(values), 0), shape, numbers)
        at_values, at_met = partials(
            grad, conjugated(values), conjugated(raw.GatherV2(raw.Reshape(dense, [-1]), met, 0))
        )
        return None, at_values, None, lambda: raw.Reshape(raw.UnsortedSegmentSum(at_met, met, size), shape_of(dense))


_cwise("Add", np.add, lambda grad, x, y: (grad, grad))
_cwise("Mul", np.multiply, lambda grad, x, y: (grad * y, grad * x))
_cwise("Div", _quotient, lambda grad, x, y: (grad / y, -grad * (x / y / y)))


def _reduced(operands: tuple[Value, ...], function: np.ufunc, keep_dims: bool) -> Sparse:
    """One value for each place on the other axes that has any."""
    if operands[3].ndim > 1:
        raise BadOperand(f"the axes must be a scalar or a vector, but have rank {operands[3].ndim}")
    indices, values, shape = checked(*operands[:3])
    axes = {p.axis_of(axis, len(shape)) for axis in operands[3].reshape(-1).tolist()}
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    groups = Groups(places.keys_of(indices[:, kept], [shape[axis] for axis in kept]))
    indices, values = groups.firsts(indices), groups.reduced(function, values)
    if not keep_dims:
        return Sparse(indices[:, kept], values, [shape[axis] for axis in kept])
    indices[:, list(axes)] = 0
    return Sparse(indices, values, [1 if axis in axes else size for axis, size in enumerate(shape)])


def reduced_shape(shape: Any, axes: Tensor, keep_dims: bool) -> list[int | None] | None:
    """What is known of the shape that a reduction leaves."""
    if shape is None or (known := static_value(axes)) is None or not shape:
        return [None] * len(shape) if shape is not None and keep_dims else None
    gone = {axis % len(shape) for axis in known.reshape(-1).tolist()}
    return [1 if axis in gone else size for axis, size in enumerate(shape) if keep_dims or axis not in gone]


def _reduction(name: str, function: np.ufunc, allowed: Any) -> Any:
    inputs = "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32"

    def dense_shape(indices: Tensor, values: Tensor, shape: Tensor, axes: Tensor, keep_dims: bool) -> Any:
        return reduced_shape(shape_held_by(shape), axes, keep_dims)

    def sparse_shape(*inputs: Any, **attrs: Any) -> Any:
        shape = dense_shape(*inputs, **attrs)
        return sparse_shapes(None if shape is None else len(shape))

    @sparse_op(
        f"SparseReduce{name}Sparse({inputs}) -> output_indices: int64, output_values: T, output_shape: int64",
        T=allowed,
        shape=sparse_shape,
    )
    def _(*operands: Value, keep_dims: bool = False) -> Sparse:
        return _reduced(operands, function, keep_dims)

    @sparse_op(f"SparseReduce{name}({inputs}) -> output: T", T=allowed, shape=dense_shape)
    def to_dense(*operands: Value, keep_dims: bool = False) -> Value:
        indices, values, shape = _reduced(operands, function, keep_dims)
        dense = places.filled(shape, 0, values.dtype)
        dense.reshape(-1)[places.offsets_of(indices, shape)] = values
        return dense

    return to_dense


_reduction("Max", np.maximum, REALS)
reduce_sum = _reduction("Sum", np.add, NUMBERS)


@reduce_sum.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    indices, _, shape, axes = op.inputs
    rank = raw.Size(shape)
    kept = raw.All(raw.NotEqual(raw.Range(0, rank, 1), raw.Reshape(axes, [-1, 1]) % rank), 0)
    kept = raw.Cast(kept, DstT=dtypes.int64)
    return None, raw.GatherNd(raw.Reshape(grad, (shape - 1) * kept + 1), indices * kept)


def _softmax(*operands: Array) -> tuple[Array]:
    indices, values, shape = checked(*operands)
    groups, wide = Groups(places.keys_of(indices[:, :-1], shape[:-1])), p.widened(values)
    powers = np.exp(wide - groups.spread(groups.reduced(np.maximum, wide)))
    return ((powers / groups.spread(groups.reduced(np.add, powers))).astype(values.dtype, copy=False),)


@sparse_op(f"SparseSoftmax({_OPERAND}) -> output: T", T=FLOATS, ranks=_RANKS)
def softmax(indices: Value, values: Value, shape: Value) -> Value:
    count, rank = places.count_and_rank(indices, values, shape)
    if rank < 2:
        raise BadOperand(f"the sparse tensor must have rank 2 or more, but has rank {rank}")
    return p.host_call(_softmax, [indices, values, shape], [(values.dtype, (count,))])[0]


@softmax.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    rows, numbers = raw.UniqueV2(op.inputs[0][:, :-1], [0])
    sums = raw.UnsortedSegmentSum(grad * op.outputs[0], numbers, raw.Shape(rows)[0])
    return None, (grad - raw.GatherV2(sums, numbers, 0)) * op.outputs[0]
