"""Broadcasting, and undoing it in gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import INDICES, NUMBERS
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import from_array
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import given_by_input, no_work, of_rank
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.variants import boxed, unboxed
from thalweg._engine.primitives import Value


def _repeated_axes(shape: sizes.Shape, result: sizes.Shape) -> list[int]:
    added = len(result) - len(shape)
    return [axis for axis in range(len(result)) if axis < added or shape[axis - added] == 1]


def zero_for(x: Value) -> Value:
    """A scalar of the same dtype: zero, false or the empty string."""
    return p.constant(b"" if x.dtype == object else 0, x.dtype)


def unbroadcast(grad: Tensor, x: Tensor) -> Tensor:
    """Sums the gradient of a broadcast result down to the shape of its operand `x`."""
    shape: Any = x.shape._dims
    result: Any = grad.shape._dims
    if shape is None or result is None or None in shape or None in result:
        axes = raw.BroadcastGradientArgs(shape_of(x), shape_of(grad)).r0
        return raw.Reshape(raw.Sum(grad, axes), shape_of(x))
    if shape == result:
        return grad
    axes = from_array(np.array(_repeated_axes(shape, result), np.int32), dtypes.int32)
    total = raw.Sum(grad, axes, keep_dims=len(shape) == len(result))
    return total if total.shape._dims == shape else raw.Reshape(total, shape_of(x))


def summed_down(op: Applied, for_x: Callable[[], Tensor], for_y: Callable[[], Tensor]) -> Any:
    """The gradients of a broadcasting op, given each in the result's shape. Only those wanted are computed."""
    x, y = op.inputs
    return (
        for_x if y.ndim == 0 else lambda: unbroadcast(for_x(), x),
        for_y if x.ndim == 0 else lambda: unbroadcast(for_y(), y),
    )


@raw_op(
    "BroadcastTo(input: T, shape: Tidx) -> output: T",
    Tidx=INDICES,
    ranks={"shape": 1},
    shape=given_by_input(1),
    work=no_work,
)
def broadcast_to(input: Value, shape: Value) -> Value:
    return p.broadcast_to(input, p.to_sizes(shape))


@broadcast_to.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return unbroadcast(grad, op.inputs[0])


@raw_op("BroadcastArgs(s0: T, s1: T) -> r0: T", T=INDICES, ranks={"s0": 1, "s1": 1}, shape=of_rank(1))
def broadcast_args(s0: Value, s1: Value) -> Value:
    return p.from_sizes(sizes.broadcast(*(tuple(p.to_sizes(s)) for s in (s0, s1))), s0.dtype)


@raw_op(
    "BroadcastGradientArgs(s0: T, s1: T) -> r0: T, r1: T",
    T=INDICES,
    ranks={"s0": 1, "s1": 1},
    shape=lambda s0, s1: ([None], [None]),
)
def broadcast_gradient_args(s0: Value, s1: Value) -> tuple[Value, ...]:
    shapes = [tuple(p.to_sizes(s)) for s in (s0, s1)]
    if not all(map(sizes.is_known, shapes)):
        raise sizes.NotStatic
    result = sizes.broadcast(*shapes)
    return tuple(p.from_sizes([] if shapes[0] == shapes[1] else _repeated_axes(s, result), s0.dtype) for s in shapes)


@raw_op("ZerosLike(x: T) -> y: T", shape=lambda x, T: x.shape, work=no_work, differentiable=False)
def zeros_like(x: Value, *, T: dtypes.DType) -> Value:
    if T is dtypes.variant:
        return boxed(unboxed(x).zeros_like())
    return p.broadcast_to(zero_for(x), x.shape)


@raw_op("OnesLike(x: T) -> y: T", T=NUMBERS | {dtypes.bool}, work=no_work, differentiable=False)
def ones_like(x: Value) -> Value:
    return p.full(x.shape, 1, x.dtype)
