"""Reductions along some axes, and the position of an extreme along one."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import INDICES, NUMBERS, REALS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value


def _reduced_shape(input: Tensor, reduction_indices: Tensor, keep_dims: bool) -> Any:
    return [None] * input.shape.rank if keep_dims and input.shape.rank is not None else None


def _reduction(name: str, reduce: Callable[..., Value], allowed: Collection[DType] | None) -> RawOp:
    """Defines an op from `reduce(x, axes, keep_dims)`. With no dtypes given, it is for booleans."""
    dtype, types = ("T", {"T": allowed}) if allowed else ("bool", {})
    options: dict[str, Any] = {"Tidx": INDICES, "shape": _reduced_shape, **types}

    @raw_op(f"{name}(input: {dtype}, reduction_indices: Tidx) -> output: {dtype}", **options)
    def op(input: Value, reduction_indices: Value, *, keep_dims: bool = False) -> Value:
        listed = p.to_array(reduction_indices).ravel().tolist()
        axes = {p.axis_of(axis, input.ndim) for axis in listed}
        if len(axes) < len(listed):
            raise BadOperand(f"the axes {listed} name one axis twice")
        return reduce(input, axes, keep_dims)

    return op


def _mean(x: Value, axes: Collection[int], keep_dims: bool) -> Value:
    wide = p.widened(x) if p.is_float(x) else p.cast(x, f"{x.dtype.kind}8")
    total = p.reduce_sum(wide, axes, keep_dims)
    count = p.constant(math.prod([x.shape[axis] for axis in axes]), wide.dtype)
    if p.is_float(x):
        return p.cast(total / count, x.dtype)
    return p.cast(p.select(total < 0, total + count - 1, total) // count, x.dtype)  # rounds towards zero


sum_ = _reduction("Sum", p.reduce_sum, NUMBERS)
mean = _reduction("Mean", _mean, REALS)
prod = _reduction("Prod", p.reduce_prod, REALS)
max_ = _reduction("Max", p.reduce_max, REALS)
min_ = _reduction("Min", p.reduce_min, REALS)
all_ = _reduction("All", p.reduce_all, None)
any_ = _reduction("Any", p.reduce_any, None)


def _static_axes(op: Applied) -> list[int] | None:
    """The reduced axes in rising order, if they and the rank are known."""
    rank, axes = op.inputs[0].ndim, static_value(op.inputs[1])
    return None if rank is None or axes is None else sorted(axis % rank for axis in axes.reshape(-1).tolist())


def _aligned(op: Applied, reduced: Tensor) -> Tensor:
    """Makes a tensor of the output's shape broadcast against the input."""
    if reduced.ndim == 0 or op.attrs["keep_dims"]:
        return reduced
    axes = _static_axes(op)
    if axes is None:  # only this sum's shape is used, so compiled code never computes it
        return raw.Reshape(reduced, raw.Shape(sum_(*op.inputs, keep_dims=True)))
    while axes and axes[-1] >= len(axes):  # broadcasting supplies the leading axes
        reduced = raw.ExpandDims(reduced, axes.pop() - len(op.inputs[0].shape))
    return reduced


@sum_.gradient
def _spread(op: Applied, grad: Tensor) -> Tensor:
    return raw.BroadcastTo(_aligned(op, grad), shape_of(op.inputs[0]))


def _as(dtype: DType, x: Tensor) -> Tensor:
    return x if x.dtype is dtype else raw.Cast(x, DstT=dtype)


def _counting(x: Tensor) -> DType:
    """A dtype for counting the elements of `x`: half precision can't."""
    return dtypes.float32 if x.dtype.size == 2 else x.dtype


@mean.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, wide = op.inputs[0], _counting(grad)
    lengths: Any = x.shape._dims or ()
    if grad.ndim != 0 or x.ndim is None:
        axes = _static_axes(op)
        lengths = [None] if axes is None else [lengths[axis] for axis in axes]
    count: Tensor | int
    if None in lengths:
        before, after = (raw.Size(tensor, out_type=dtypes.int64) for tensor in (x, op.output))
        count = _as(wide, raw.Maximum(before // raw.Maximum(after, 1), 1))
    else:
        count = max(math.prod(lengths), 1)
    return _spread(op, _as(x.dtype, _as(wide, grad) / count))


@max_.gradient
@min_.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, axes = op.inputs
    winners = _as(_counting(x), raw.Equal(x, _aligned(op, op.output)))  # ties share the gradient
    return _as(x.dtype, winners / sum_(winners, axes, keep_dims=True)) * _aligned(op, grad)


@prod.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    def sum_of_others(terms: Tensor) -> Tensor:
        return sum_(terms, axes, keep_dims=True) - terms

    # Each element's slope is the product of the others. Dividing it out needs a wide range, and zeros set apart.
    x, axes = _as(dtypes.float64, op.inputs[0]), op.inputs[1]
    is_zero = raw.Equal(x, 0)
    nonzero = raw.SelectV2(is_zero, 1, x)
    other_zeros = sum_of_others(_as(dtypes.int32, is_zero))
    # A lone other zero stays a factor, so that second derivatives see it.
    lone_zero = raw.SelectV2(raw.Equal(other_zeros, 1), sum_of_others(raw.SelectV2(is_zero, x, 0)), 0)
    slope = prod(nonzero, axes, keep_dims=True) / nonzero * raw.SelectV2(other_zeros > 0, lone_zero, 1)
    return _as(grad.dtype, slope) * _aligned(op, grad)


def _position_shape(input: Tensor, dimension: Tensor, output_type: DType) -> Any:
    return [None] * (input.shape.rank - 1) if input.shape.rank else None


def _position(name: str, combine: Any) -> None:
    """Defines the op that finds the first element that `combine` would pick. It passes over NaN."""

    @raw_op(
        f"{name}(input: T, dimension: Tidx) -> output: output_type",
        T=REALS | {dtypes.bool},
        Tidx=INDICES | {dtypes.int16},
        output_type=INDICES | {dtypes.int16, dtypes.uint16},
        ranks={"dimension": 0},
        shape=_position_shape,
        differentiable=False,
    )
    def _(input: Value, dimension: Value, *, output_type: DType = dtypes.int64) -> Value:
        axis = p.axis_of(p.to_array(dimension).item(), input.ndim)
        length, last = input.shape[axis], output_type.max
        if length == 0:
            raise BadOperand(f"axis {axis} is empty")
        if length > last + 1:
            raise BadOperand(f"{output_type.name} can't hold positions along an axis of size {length}")
        x = p.cast(input, np.uint8) if input.dtype == bool else p.widened(input)
        if p.is_float(x):
            x = p.select(p.equal(x, x), x, p.identity_of(combine, x.dtype))
        positions = p.reshape(p.iota(length, output_type.numpy), (length, *[1] * (x.ndim - axis - 1)))
        return p.reduce_min(p.select(p.equal(x, p.reduce(combine, x, axis, True)), positions, last), axis)


_position("ArgMax", p.maximum)
_position("ArgMin", p.minimum)
