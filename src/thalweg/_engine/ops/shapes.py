"""Ops that ask for a shape, give elements a new one, or rearrange axes."""

import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import from_array
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.rules import given_by_input, like_input, no_work, of_rank, ranked_by
from thalweg._engine.primitives import Value


def shape_of(x: Tensor) -> Tensor:
    """For gradients: the shape as an int32 vector. It doesn't keep `x` alive if the shape is static."""
    if (shape := x.shape).is_fully_defined():
        return from_array(np.array(shape._dims, np.int32), dtypes.int32)
    return raw.Shape(x)


def size_of(x: Tensor, axis: Tensor | int) -> Any:
    """For gradients: the size of one axis, as an int if it is static and otherwise as an int32 scalar."""
    known = axis if isinstance(axis, int) else static_value(axis)
    if known is not None and (rank := x.shape.rank) is not None and not -rank <= known < rank:
        raise ValueError(f"A tensor of shape {x.shape} has no axis {known}.")
    size = None if known is None else x.shape[int(known)]
    return shape_of(x)[axis] if size is None else size


def checked_below(indices: Tensor, count: Tensor) -> Tensor:
    """The same indices, from an op that fails unless each is in [0, count)."""
    return raw.GatherV2(raw.Range(raw.ZerosLike(count), count, raw.OnesLike(count)), indices, 0)


def axis_in(operand: Value, rank: int) -> int:
    """The axis that an operand of one element names."""
    if operand.size != 1:
        raise BadOperand(f"the axis must be one integer, but has shape {list(operand.shape)}")
    return p.axis_of(p.to_array(operand).item(), rank)


def sizes_in(operand: Value) -> list[sizes.Size]:
    """The sizes that a vector holds. A scalar stands for a vector of one."""
    if operand.ndim > 1:
        raise BadOperand(f"the shape must be a vector, but has rank {operand.ndim}")
    return p.to_sizes(operand) if operand.ndim else [p.to_sizes(operand)]


def iota_along(axis: int, rank: int, count: sizes.Size, dtype: Any) -> Value:
    """0, 1, ..., count - 1 along one axis, ready to broadcast along the others."""
    return p.reshape(p.iota(count, dtype), [count if i == axis else 1 for i in range(rank)])


def _fitting(size: sizes.Size, out_type: DType) -> sizes.Size:
    if out_type is dtypes.int32 and size >= 2**31:
        raise BadOperand(f"the size {size} doesn't fit in int32; use out_type=tf.int64")
    return size


@raw_op("Shape(input: T) -> output: out_type", out_type=INDICES, shape=of_rank(1), work=no_work)
def shape(input: Value, *, out_type: DType = dtypes.int32) -> Value:
    return p.from_sizes([_fitting(size, out_type) for size in input.shape], out_type.numpy)


@raw_op(
    "ShapeN(input: N * T) -> output: N * out_type",
    out_type=INDICES,
    shape=lambda input, out_type: [[x.shape.rank] for x in input],
    work=no_work,
)
def shape_n(input: list[Value], *, out_type: DType = dtypes.int32) -> list[Value]:
    return [shape.meaning(x, out_type=out_type) for x in input]


@raw_op("Size(input: T) -> output: out_type", out_type=INDICES, shape=of_rank(0), work=no_work)
def size_(input: Value, *, out_type: DType = dtypes.int32) -> Value:
    return p.constant(_fitting(input.size, out_type), out_type.numpy)


@raw_op("Rank(input: T) -> output: int32", shape=of_rank(0), work=no_work)
def rank_(input: Value) -> Value:
    return p.constant(input.ndim, np.int32)


@raw_op("Reshape(tensor: T, shape: Tshape) -> output: T", Tshape=INDICES, shape=given_by_input(1), work=no_work)
def reshape(tensor: Value, shape: Value) -> Value:
    target = sizes_in(shape)
    free = [axis for axis, size in enumerate(target) if type(size) is int and size == -1]
    if len(free) > 1:
        raise BadOperand(f"only one size of the shape {target} may be -1")
    if free:
        others = p.checked_shape(target[: free[0]] + target[free[0] + 1 :])
        rest = math.prod(others)
        if rest == 0:  # any size would do, so the axes that aren't empty decide
            target[free[0]] = _nonzero_product(tensor.shape) // _nonzero_product(others)
        elif sizes.is_known((tensor.size, rest)) and tensor.size % rest != 0:
            raise BadOperand(f"the {tensor.size} elements of shape {list(tensor.shape)} don't fit shape {target}")
        else:
            target[free[0]] = tensor.size // rest
    return p.reshape(tensor, p.checked_shape(target))


def _nonzero_product(shape: sizes.Shape) -> sizes.Size:
    return math.prod(1 if size == 0 else size for size in shape)


@raw_op(
    "ExpandDims(input: T, dim: Tdim) -> output: T",
    Tdim=INDICES,
    shape=lambda input, dim: None if input.shape.rank is None else [None] * (input.shape.rank + 1),
    work=no_work,
)
def expand_dims(input: Value, dim: Value) -> Value:
    return p.expand_dims(input, axis_in(dim, input.ndim + 1))


@raw_op("Squeeze(input: T) -> output: T", work=no_work)
def squeeze(input: Value, *, squeeze_dims: tuple[int, ...] = ()) -> Value:
    if not squeeze_dims and not sizes.is_known(input.shape):
        raise sizes.NotStatic
    axes = {p.axis_of(axis, input.ndim) for axis in squeeze_dims}
    for axis in axes:
        if input.shape[axis] != 1:
            raise BadOperand(f"axis {axis} can't be removed: its size is {input.shape[axis]}, not 1")
    return p.reshape(
        input, [size for axis, size in enumerate(input.shape) if (axis not in axes if axes else size != 1)]
    )


@reshape.gradient
@expand_dims.gradient
@squeeze.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.Reshape(grad, shape_of(op.inputs[0]))


@raw_op("Transpose(x: T, perm: Tperm) -> y: T", Tperm=INDICES, ranks={"perm": 1}, shape=ranked_by(1))
def transpose(x: Value, perm: Value) -> Value:
    return p.transpose(x, [p.axis_of(axis, x.ndim) for axis in p.to_array(perm).tolist()])


@transpose.gradient
def transpose_gradient(op: Applied, grad: Tensor) -> Tensor:
    perm = op.inputs[1]
    if (known := static_value(perm)) is not None:
        return raw.Transpose(grad, np.argsort(known % max(known.size, 1)).astype(np.int32))
    return raw.Transpose(
        grad, raw.InvertPermutation(raw.SelectV2(perm < 0, perm + raw.Size(perm, out_type=perm.dtype), perm))
    )


@raw_op("InvertPermutation(x: T) -> y: T", T=INDICES, ranks={"x": 1})
def invert_permutation(x: Value) -> Value:
    positions = p.expand_dims(p.iota(x.size, x.dtype), 1)
    inverse = p.reshape(p.scatter(p.full(positions.shape, -1, x.dtype), x, positions, add=False), x.shape)
    p.check(inverse >= 0, "x must hold each index below its length once")
    return inverse


@raw_op(
    "ReverseV2(tensor: T, axis: Tidx) -> output: T", Tidx=INDICES, ranks={"axis": 1}, shape=like_input(0), work=no_work
)
def reverse(tensor: Value, axis: Value) -> Value:
    axes = [p.axis_of(listed, tensor.ndim) for listed in p.to_array(axis).tolist()]
    if len(set(axes)) < len(axes):
        raise BadOperand(f"the axes {axes} repeat")
    for listed in axes:
        tensor = p.reverse(tensor, listed)
    return tensor


@raw_op("Reverse(tensor: T, dims: bool) -> output: T", ranks={"dims": 1}, shape=like_input(0), work=no_work)
def reverse_v1(tensor: Value, dims: Value) -> Value:
    if dims.size != tensor.ndim:
        raise BadOperand(f"dims must have a flag for each of the {tensor.ndim} axes, but has {dims.size}")
    return reverse.meaning(tensor, np.flatnonzero(p.to_array(dims)))


reverse.gradient(lambda op, grad: reverse(grad, op.inputs[1]))
reverse_v1.gradient(lambda op, grad: reverse_v1(grad, op.inputs[1]))
