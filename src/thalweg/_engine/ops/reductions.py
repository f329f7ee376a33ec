"""Reductions along some axes, and the position of an extreme along one."""

import math
from collections.abc import Callable, Collection
from functools import partial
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
from thalweg._engine.ops.complex_numbers import conjugated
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
    inexact = x.dtype.kind not in "iu"
    wide = p.widened(x) if inexact else p.cast(x, f"{x.dtype.kind}8")
    total = p.reduce_sum(wide, axes, keep_dims)
    count = p.constant(math.prod([x.shape[axis] for axis in axes]), wide.dtype)
    if inexact:
        return p.cast(total / count, x.dtype)
    return p.cast(p.select(total < 0, total + count - 1, total) // count, x.dtype)  # rounds towards zero


def _norm(x: Value, axes: Collection[int], keep_dims: bool) -> Value:
    parts = [p.real(x), p.imag(x)] if x.dtype.kind == "c" else [x]
    wide = [p.cast(part, np.float64) for part in parts]  # so that a square doesn't overflow where the norm wouldn't
    return p.cast(p.sqrt(p.reduce_sum(sum(part * part for part in wide), axes, keep_dims)), x.dtype)


sum_ = _reduction("Sum", p.reduce_sum, NUMBERS)
mean = _reduction("Mean", _mean, NUMBERS)
prod = _reduction("Prod", p.reduce_prod, NUMBERS)
euclidean_norm = _reduction("EuclideanNorm", _norm, NUMBERS)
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


def as_type(dtype: DType, x: Tensor) -> Tensor:
    """For gradients: a cast that adds no op if it would change nothing."""
    return x if x.dtype is dtype else raw.Cast(x, DstT=dtype)


def doubled(x: Tensor) -> Tensor:
    """For gradients: in double precision."""
    return as_type(dtypes.complex128 if x.dtype.is_complex else dtypes.float64, x)


def counting_type(x: Tensor) -> DType:
    """A dtype for counting the elements of `x`: half precision can't."""
    return dtypes.float32 if x.dtype.size == 2 else x.dtype


@mean.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, wide = op.inputs[0], counting_type(grad)
    lengths: Any = x.shape._dims or ()
    if grad.ndim != 0 or x.ndim is None:
        axes = _static_axes(op)
        lengths = [None] if axes is None else [lengths[axis] for axis in axes]
    count: Tensor | int
    if None in lengths:
        before, after = (raw.Size(tensor, out_type=dtypes.int64) for tensor in (x, op.output))
        count = as_type(wide, raw.Maximum(before // raw.Maximum(after, 1), 1))
    else:
        count = max(math.prod(lengths), 1)
    return _spread(op, as_type(x.dtype, as_type(wide, grad) / count))


@max_.gradient
@min_.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, axes = op.inputs
    winners = as_type(counting_type(x), raw.Equal(x, _aligned(op, op.output)))  # ties share the gradient
    return as_type(x.dtype, winners / sum_(winners, axes, keep_dims=True)) * _aligned(op, grad)


def product_of_others(factors: Tensor, total: Callable[..., Tensor], product: Callable[..., Tensor]) -> Tensor:
    """A product's slope at each factor. `total` and `product` give each element the result for its whole group."""

    def of_others(terms: Tensor) -> Tensor:
        return total(terms) - terms

    def other_count(marks: Tensor) -> Tensor:
        return of_others(as_type(dtypes.int32, marks))

    # Dividing a factor out needs a wide range. Zeros, infinities and NaNs are set apart, and counted.
    x = conjugated(doubled(factors))
    is_zero = raw.Equal(x, 0)
    ordinary, zeros = raw.SelectV2(is_zero, 1, x), other_count(is_zero)
    # A lone other zero stays a factor, so that second derivatives see it.
    lone_zero = raw.SelectV2(raw.Equal(zeros, 1), of_others(raw.SelectV2(is_zero, x, 0)), 0)
    apart = raw.SelectV2(zeros > 0, lone_zero, 1)
    if x.dtype.is_floating:
        one = raw.OnesLike(x)
        ordinary = raw.SelectV2(raw.IsFinite(x), ordinary, raw.SelectV2(x < 0, -one, one))
        unbounded = raw.SelectV2(other_count(raw.IsInf(x)) > 0, math.inf, one)
        apart *= raw.SelectV2(other_count(raw.IsNan(x)) > 0, math.nan, unbounded)
    return as_type(factors.dtype, raw.MulNoNan(product(ordinary) / ordinary, apart))


@prod.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    def along_axes(reduce: RawOp, terms: Tensor) -> Tensor:
        return reduce(terms, op.inputs[1], keep_dims=True)

    x, slope, axes = op.inputs[0], _aligned(op, grad), _static_axes(op)
    if x.dtype not in (dtypes.float64, dtypes.complex128):
        return product_of_others(x, partial(along_axes, sum_), partial(along_axes, prod)) * slope
    # With no wider type to hold the whole product, the factors before and after each element are multiplied instead.
    x = raw.Conj(x) if x.dtype.is_complex else x
    if axes is None:  # the reduced axes become the last of two
        reduced = raw.OneHot(
            raw.Reshape(op.inputs[1], [-1]) % as_type(op.inputs[1].dtype, raw.Rank(x)), raw.Rank(x), 1, 0
        )
        order = raw.TopKV2(-sum_(reduced, 0), raw.Rank(x)).indices
        moved, count = raw.Transpose(x, order), raw.Size(op.output)
        others = _others(raw.Reshape(moved, [count, raw.Size(x) // raw.Maximum(count, 1)]), 1)
        return raw.Transpose(raw.Reshape(others, raw.Shape(moved)), raw.InvertPermutation(order)) * slope
    for axis in axes:
        slope, x = slope * _others(x, axis), prod(x, axis, keep_dims=True)
    return slope


def _others(x: Tensor, axis: int) -> Tensor:
    return raw.Cumprod(x, axis, exclusive=True) * raw.Cumprod(x, axis, exclusive=True, reverse=True)


@euclidean_norm.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    if grad.dtype.is_complex:  # the norm has no imaginary part
        grad = (grad + raw.Conj(grad)) / 2
    return raw.DivNoNan(op.inputs[0], _aligned(op, op.output)) * _aligned(op, grad)


def _position_shape(input: Tensor, dimension: Tensor, output_type: DType) -> Any:
    return [None] * (input.shape.rank - 1) if input.shape.rank else None


def _composed_pick(x: Value, *, combine: Any, axis: int, dtype: Any) -> Value:
    length, last = x.shape[axis], p.identity_of(p.minimum, dtype)
    numbers = p.select(p.equal(x, x), x, p.identity_of(combine, x.dtype)) if p.is_float(x) else x
    positions = p.reshape(p.iota(length, dtype), (length, *[1] * (x.ndim - axis - 1)))
    first = p.reduce_min(p.select(p.equal(x, p.reduce(combine, numbers, axis, True)), positions, last), axis)
    return p.select(first > p.constant(length - 1, first.dtype), 0, first)  # where all are NaN


def _pick_at_once(x: Value, *, combine: Any, axis: int, dtype: Any) -> Value:
    if x.dtype.kind not in "iu" and 1 in np.isnan(x).tobytes():  # NumPy would pick the NaN
        return _composed_pick(x, combine=combine, axis=axis, dtype=dtype)
    return (x.argmax(axis) if combine is p.maximum else x.argmin(axis)).astype(dtype, copy=False)


_first_pick = p.on_numpy(_pick_at_once)(_composed_pick)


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
        length = input.shape[axis]
        if length == 0:
            raise BadOperand(f"axis {axis} is empty")
        if length > output_type.max + 1:
            raise BadOperand(f"{output_type.name} can't hold positions along an axis of size {length}")
        x = p.cast(input, np.uint8) if input.dtype == bool else p.widened(input)
        return _first_pick(x, combine=combine, axis=axis, dtype=output_type.numpy)


_position("ArgMax", p.maximum)
_position("ArgMin", p.minimum)
