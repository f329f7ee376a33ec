"""Two-dimensional max and average pooling, and their gradients."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.windows import (
    Ints,
    Layout,
    Padding,
    channels_last,
    in_layout,
    in_nhwc_order,
    per_window,
    slides_over,
    spatial,
)
from thalweg._engine.primitives import Value

_Implicit = Literal["SAME", "VALID"]
_Slides = Sequence[p.Slide]
_TAP_AXES = (3, 4)  # of patches
_GRAD_RANKS = {"orig_input": 4, "orig_output": 4, "grad": 4}


def _slides(shape: Shape, ksize: Ints, strides: Ints, padding: Padding, widths: Ints, data_format: Layout) -> _Slides:
    slides = slides_over(shape, spatial(ksize, data_format, "ksize"), strides, padding, widths, data_format)
    if any(width >= ksize[i // 2] for i, width in enumerate(widths)):
        raise BadOperand(f"explicit_paddings {list(widths)} must be less than ksize, or a window would be all padding")
    return slides


def _work_from_input(x: Array, *_: Array, ksize: Ints, strides: Ints, **attrs: Any) -> int:
    return x.size * math.prod(ksize) // math.prod(strides)


def _max_patches(x: Value, slides: _Slides) -> Value:
    return p.patches(x, slides, p.identity_of(p.maximum, x.dtype))


def _tap_numbers(slides: _Slides) -> Value:
    taps = [slide.taps for slide in slides]
    return p.reshape(p.iota(math.prod(taps), np.int32), (*taps, 1))


def _winning_taps(x: Value, maxima: Value, slides: _Slides, data_format: Layout) -> Value:
    """The number of the first tap at which each window has its maximum."""
    maxima = per_window(maxima, x.shape[0], slides, x.shape[3], data_format)
    wins = p.equal(_max_patches(x, slides), _for_each_tap(maxima))
    numbers = _tap_numbers(slides)
    return p.reduce_min(p.select(wins, numbers, numbers.size), _TAP_AXES)


def _for_each_tap(y: Value) -> Value:
    return p.reshape(y, (*y.shape[:3], 1, 1, y.shape[3]))


@raw_op("MaxPool(input: T) -> output: T", T=REALS, ranks={"input": 4}, work=_work_from_input)
def max_pool(
    input: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    data_format: Layout = "NHWC",
) -> Value:
    x = channels_last(input, data_format)
    slides = _slides(x.shape, ksize, strides, padding, explicit_paddings, data_format)
    return in_layout(p.reduce_max(_max_patches(x, slides), _TAP_AXES), data_format)


@raw_op(
    "MaxPoolGrad(orig_input: T, orig_output: T, grad: T) -> output: T",
    T=REALS,
    ranks=_GRAD_RANKS,
    work=_work_from_input,
)
def max_pool_grad(
    orig_input: Value,
    orig_output: Value,
    grad: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    data_format: Layout = "NHWC",
) -> Value:
    x = channels_last(orig_input, data_format)
    slides = _slides(x.shape, ksize, strides, padding, explicit_paddings, data_format)
    grad = per_window(grad, x.shape[0], slides, x.shape[3], data_format)
    winners = p.spread_windows(_winning_taps(x, orig_output, slides, data_format), slides, fill=-1)
    won = p.equal(winners, p.spread_taps(_tap_numbers(slides), slides, fill=-2))
    return in_layout(p.collect(p.select(won, p.spread_windows(grad, slides), 0), slides), data_format)


@raw_op(
    "MaxPoolGradGrad(orig_input: T, orig_output: T, grad: T) -> output: T",
    T=REALS,
    ranks=_GRAD_RANKS,
    work=_work_from_input,
)
def max_pool_grad_grad(
    orig_input: Value,
    orig_output: Value,
    grad: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: _Implicit,
    data_format: Layout = "NHWC",
) -> Value:
    sizes.merge(orig_input.shape, grad.shape, "the shapes of orig_input and grad")
    x, grad = channels_last(orig_input, data_format), channels_last(grad, data_format)
    slides = _slides(x.shape, ksize, strides, padding, (), data_format)
    won = p.equal(_for_each_tap(_winning_taps(x, orig_output, slides, data_format)), _tap_numbers(slides))
    return in_layout(p.reduce_sum(p.select(won, p.patches(grad, slides), 0), _TAP_AXES), data_format)


@max_pool.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return max_pool_grad(op.inputs[0], op.output, grad, **op.bound.parameters)


@max_pool_grad.gradient
@max_pool_grad_grad.gradient
def _(op: Applied, grad: Tensor) -> Any:
    # Each is linear in `grad`, and is the other's transpose.
    x, y, _ = op.inputs
    other = max_pool_grad_grad if op.bound.op is max_pool_grad else max_pool_grad
    attrs = {name: op.attrs[name] for name in max_pool_grad_grad.signature.parameters}
    return lambda: raw.ZerosLike(x), lambda: raw.ZerosLike(y), lambda: other(x, y, grad, **attrs)


def _populations(slides: _Slides, padding: _Implicit, dtype: Any) -> Value:
    """How many elements each window holds. Padding doesn't count."""
    if padding == "VALID":
        return p.constant(math.prod(slide.taps for slide in slides), dtype)
    return p.reduce_sum(p.patches(p.full((1, *(slide.size for slide in slides), 1), 1, dtype), slides), _TAP_AXES)


@raw_op("AvgPool(value: T) -> output: T", T=FLOATS, ranks={"value": 4}, work=_work_from_input)
def avg_pool(value: Value, *, ksize: Ints, strides: Ints, padding: _Implicit, data_format: Layout = "NHWC") -> Value:
    x = channels_last(p.widened(value), data_format)
    slides = _slides(x.shape, ksize, strides, padding, (), data_format)
    means = p.reduce_sum(p.patches(x, slides), _TAP_AXES) / _populations(slides, padding, x.dtype)
    return in_layout(p.cast(means, value.dtype), data_format)


@raw_op(
    "AvgPoolGrad(orig_input_shape: int32, grad: T) -> output: T",
    T=FLOATS,
    ranks={"orig_input_shape": 1, "grad": 4},
    shape=of_rank(4),
    work=lambda _, grad, ksize, **attrs: grad.size * math.prod(ksize),
)
def avg_pool_grad(
    orig_input_shape: Value,
    grad: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: _Implicit,
    data_format: Layout = "NHWC",
) -> Value:
    shape = in_nhwc_order(p.checked_shape(p.to_sizes(orig_input_shape)), data_format, "orig_input_shape")
    slides = _slides(shape, ksize, strides, padding, (), data_format)
    shares = per_window(p.widened(grad), shape[0], slides, shape[3], data_format)
    shares = p.spread_windows(shares / _populations(slides, padding, shares.dtype), slides)
    covered = p.spread_taps(_tap_numbers(slides), slides, fill=-1) >= 0
    return in_layout(p.cast(p.collect(p.select(covered, shares, 0), slides), grad.dtype), data_format)


@avg_pool.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return avg_pool_grad(shape_of(op.inputs[0]), grad, **op.bound.parameters)


@avg_pool_grad.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return None, avg_pool(grad, **op.bound.parameters)
