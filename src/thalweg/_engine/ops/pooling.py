"""Max and average pooling, and their gradients."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, REALS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import like_input, of_rank
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.windows import (
    Implicit,
    Ints,
    Layout,
    Padding,
    Slides,
    VolumeLayout,
    channels_last,
    first_marked,
    for_each_tap,
    in_channels_last_order,
    in_layout,
    per_window,
    send_to_taps,
    slides_over,
    spatial,
    tap_axes,
    tap_numbers,
)
from thalweg._engine.primitives import Value

_GRAD_INPUTS = "orig_input: T, orig_output: T, grad: T"


def _slides(shape: Shape, data_format: str, ksize: Ints, strides: Ints, padding: Padding, widths: Ints = ()) -> Slides:
    """Below, `window` stands for the arguments from `ksize` on."""
    slides = slides_over(shape, spatial(ksize, data_format, "ksize"), strides, padding, widths, data_format)
    if any(width >= ksize[i // 2] for i, width in enumerate(widths)):
        raise BadOperand(f"explicit_paddings {list(widths)} must be less than ksize, or a window would be all padding")
    return slides


def _work_from_input(x: Array, *_: Array, ksize: Ints, strides: Ints, **attrs: Any) -> int:
    return x.size * math.prod(ksize) // math.prod(strides)


def _work_from_output(_: Array, grad: Array, *, ksize: Ints, **attrs: Any) -> int:
    return grad.size * math.prod(ksize)


def _options(rank: int, allowed: Any, work: Any = _work_from_input, **others: Any) -> dict[str, Any]:
    ranks = dict.fromkeys(("input", "value", "orig_input", "orig_output", "grad", "argmax"), rank)
    ranks |= dict.fromkeys(("orig_input_shape", "ksize", "strides"), 1)
    return {"T": allowed, "ranks": ranks, "work": work, **others}


def _max_patches(x: Value, slides: Slides) -> Value:
    return p.patches(x, slides, p.identity_of(p.maximum, x.dtype))


def _winning_taps(x: Value, maxima: Value, slides: Slides, data_format: str) -> Value:
    maxima = per_window(maxima, x.shape[0], slides, x.shape[-1], data_format)
    return first_marked(p.equal(_max_patches(x, slides), for_each_tap(maxima)), slides)


def _max(input: Value, data_format: str, *window: Any) -> Value:
    x = channels_last(input, data_format)
    slides = _slides(x.shape, data_format, *window)
    return in_layout(p.reduce_max(_max_patches(x, slides), tap_axes(slides)), data_format)


def _max_grad(input: Value, maxima: Value, grad: Value, data_format: str, *window: Any) -> Value:
    x = channels_last(input, data_format)
    slides = _slides(x.shape, data_format, *window)
    grad = per_window(grad, x.shape[0], slides, x.shape[-1], data_format)
    return in_layout(send_to_taps(grad, _winning_taps(x, maxima, slides, data_format), slides), data_format)


def _max_grad_grad(input: Value, maxima: Value, grad: Value, data_format: str, *window: Any) -> Value:
    sizes.merge(input.shape, grad.shape, "the shapes of orig_input and grad")
    x, grad = channels_last(input, data_format), channels_last(grad, data_format)
    slides = _slides(x.shape, data_format, *window)
    won = p.equal(for_each_tap(_winning_taps(x, maxima, slides, data_format)), tap_numbers(slides))
    return in_layout(p.reduce_sum(p.select(won, p.patches(grad, slides), 0), tap_axes(slides)), data_format)


def _link_max(forward: RawOp, backward: RawOp, transposed: RawOp) -> None:
    """The two gradient ops are linear in `grad`, and each is the other's transpose."""

    @forward.gradient
    def _(op: Applied, grad: Tensor) -> Tensor:
        return backward(op.inputs[0], op.output, grad, *op.inputs[1:], **op.bound.parameters)

    @backward.gradient
    @transposed.gradient
    def _(op: Applied, grad: Tensor) -> Any:
        x, y, _, *window = op.inputs
        other = transposed if op.bound.op is backward else backward
        attrs = {name: op.attrs[name] for name in transposed.signature.parameters}
        return lambda: raw.ZerosLike(x), lambda: raw.ZerosLike(y), lambda: other(x, y, grad, *window, **attrs)


@raw_op("MaxPool(input: T) -> output: T", **_options(4, REALS))
def max_pool(
    x: Value, *, ksize: Ints, strides: Ints, padding: Padding, explicit_paddings: Ints = (),
    data_format: Layout = "NHWC",
) -> Value:  # fmt: skip
    return _max(x, data_format, ksize, strides, padding, explicit_paddings)


@raw_op(f"MaxPoolGrad({_GRAD_INPUTS}) -> output: T", **_options(4, REALS))
def max_pool_grad(
    x: Value, y: Value, grad: Value, *, ksize: Ints, strides: Ints, padding: Padding, explicit_paddings: Ints = (),
    data_format: Layout = "NHWC",
) -> Value:  # fmt: skip
    return _max_grad(x, y, grad, data_format, ksize, strides, padding, explicit_paddings)


def _over_images(text: str, meaning: Callable[..., Value], allowed: Any, **options: Any) -> RawOp:
    @raw_op(text, **_options(4, allowed, **options))
    def op(*inputs: Value, ksize: Ints, strides: Ints, padding: Implicit, data_format: Layout = "NHWC") -> Value:
        return meaning(*inputs, data_format, ksize, strides, padding)

    return op


def _over_volumes(text: str, meaning: Callable[..., Value], allowed: Any, **options: Any) -> RawOp:
    @raw_op(text, **_options(5, allowed, **options))
    def op(*inputs: Value, ksize: Ints, strides: Ints, padding: Implicit, data_format: VolumeLayout = "NDHWC") -> Value:
        return meaning(*inputs, data_format, ksize, strides, padding)

    return op


def _with_window_inputs(head: str, meaning: Callable[..., Value], shape: Any) -> RawOp:
    def work(*inputs: Array, **_: Any) -> int:
        return _work_from_input(inputs[0], ksize=inputs[-2].tolist(), strides=inputs[-1].tolist())

    @raw_op(f"{head}, ksize: int32, strides: int32) -> output: T", **_options(4, REALS, work, shape=shape))
    def op(*inputs: Value, padding: Implicit, data_format: Layout = "NHWC") -> Value:
        return meaning(*inputs[:-2], data_format, *(p.to_array(x).tolist() for x in inputs[-2:]), padding)

    return op


_link_max(max_pool, max_pool_grad, _over_images(f"MaxPoolGradGrad({_GRAD_INPUTS}) -> output: T", _max_grad_grad, REALS))
_link_max(
    _over_volumes("MaxPool3D(input: T) -> output: T", _max, FLOATS),
    _over_volumes(
        "MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T) -> output: T", _max_grad, FLOATS, TInput=FLOATS
    ),
    _over_volumes(f"MaxPool3DGradGrad({_GRAD_INPUTS}) -> output: T", _max_grad_grad, REALS),
)
_link_max(
    _with_window_inputs("MaxPoolV2(input: T", _max, of_rank(4)),
    _with_window_inputs(f"MaxPoolGradV2({_GRAD_INPUTS}", _max_grad, like_input(0)),
    _with_window_inputs(f"MaxPoolGradGradV2({_GRAD_INPUTS}", _max_grad_grad, like_input(1)),
)


def _image_starts(shape: Shape, dtype: Any) -> Value:
    """Where each image begins in the flattened batch."""
    return p.reshape(p.iota(shape[0], dtype) * p.constant(math.prod(shape[1:]), dtype), (shape[0], 1, 1, 1))


@raw_op("MaxPoolWithArgmax(input: T) -> output: T, argmax: Targmax", **_options(4, REALS, Targmax=INDICES))
def max_pool_with_argmax(
    x: Value, *, ksize: Ints, strides: Ints, padding: Implicit, Targmax: DType = dtypes.int64,
    include_batch_in_index: bool = False,
) -> tuple[Value, Value]:  # fmt: skip
    slides, index, (_, height, width, channels) = _slides(x.shape, "NHWC", ksize, strides, padding), np.int32, x.shape
    if (x.size if include_batch_in_index else math.prod(x.shape[1:])) > Targmax.max:
        raise BadOperand(f"the positions in shape {list(x.shape)} don't fit in {Targmax.name}")
    seen, nowhere = _max_patches(x, slides), np.iinfo(index).max
    maxima = p.reduce_max(seen, tap_axes(slides))
    # Padding lies nowhere, so it doesn't win even against -inf.
    pixels = p.patches(p.reshape(p.iota(height * width, index), (1, height, width, 1)), slides, nowhere)
    wins = p.equal(seen, for_each_tap(maxima)) | p.not_equal(seen, seen)
    winners = p.cast(p.reduce_min(p.select(wins, pixels, nowhere), tap_axes(slides)), Targmax.numpy)
    argmax = winners * p.constant(channels, winners.dtype) + p.iota(channels, winners.dtype)
    return maxima, argmax + _image_starts(x.shape, argmax.dtype) if include_batch_in_index else argmax


def _define_by_argmax(name: str, transposed: bool) -> RawOp:
    @raw_op(f"{name}(input: T, grad: T, argmax: Targmax) -> output: T", **_options(4, REALS, Targmax=INDICES))
    def op(
        x: Value, grad: Value, argmax: Value, *, ksize: Ints, strides: Ints, padding: Implicit,
        include_batch_in_index: bool = False,
    ) -> Value:  # fmt: skip
        slides = _slides(x.shape, "NHWC", ksize, strides, padding)
        argmax = per_window(p.cast(argmax, np.int64), x.shape[0], slides, x.shape[3])
        p.check_indices(argmax, x.size if include_batch_in_index else math.prod(x.shape[1:]), "the argmax")
        places = argmax if include_batch_in_index else argmax + _image_starts(x.shape, np.int64)
        places = p.reshape(places, (places.size,))
        sizes.merge(grad.shape, x.shape if transposed else argmax.shape, "the given and the expected shapes of grad")
        if transposed:
            return p.reshape(p.gather(p.reshape(grad, (1, grad.size, 1)), places), argmax.shape)
        sums = p.segment_sum(p.reshape(p.widened(grad), (grad.size, 1)), places, x.size)
        return p.cast(p.reshape(sums, x.shape), grad.dtype)

    return op


_to_argmax = _define_by_argmax("MaxPoolGradWithArgmax", transposed=False)
_from_argmax = _define_by_argmax("MaxPoolGradGradWithArgmax", transposed=True)


@max_pool_with_argmax.gradient
def _(op: Applied, grad: Tensor, _: Tensor) -> Tensor:
    return _to_argmax(op.inputs[0], grad, op.outputs[1], **{k: op.attrs[k] for k in _to_argmax.signature.parameters})


@_to_argmax.gradient
@_from_argmax.gradient
def _(op: Applied, grad: Tensor) -> Any:
    other = _from_argmax if op.bound.op is _to_argmax else _to_argmax
    return None, other(op.inputs[0], grad, op.inputs[2], **op.bound.parameters)


def _populations(slides: Slides, padding: Implicit, dtype: Any) -> Value:
    """How many elements each window holds. Padding doesn't count."""
    if padding == "VALID":
        return p.constant(math.prod(slide.taps for slide in slides), dtype)
    ones = p.full((1, *(slide.size for slide in slides), 1), 1, dtype)
    return p.reduce_sum(p.patches(ones, slides), tap_axes(slides))


def _average(value: Value, data_format: str, ksize: Ints, strides: Ints, padding: Implicit) -> Value:
    x = channels_last(p.widened(value), data_format)
    slides = _slides(x.shape, data_format, ksize, strides, padding)
    means = p.reduce_sum(p.patches(x, slides), tap_axes(slides)) / _populations(slides, padding, x.dtype)
    return in_layout(p.cast(means, value.dtype), data_format)


def _average_grad(sizes: Value, grad: Value, data_format: str, ksize: Ints, strides: Ints, padding: Implicit) -> Value:
    shape = in_channels_last_order(p.checked_shape(p.to_sizes(sizes)), data_format, "orig_input_shape")
    slides = _slides(shape, data_format, ksize, strides, padding)
    shares = per_window(p.widened(grad), shape[0], slides, shape[-1], data_format)
    shares = p.spread_windows(shares / _populations(slides, padding, shares.dtype), slides)
    covered = p.spread_taps(tap_numbers(slides), slides, fill=-1) >= 0
    return in_layout(p.cast(p.collect(p.select(covered, shares, 0), slides), grad.dtype), data_format)


def _define_average(name: str, operand: str, rank: int, over: Callable[..., RawOp]) -> None:
    forward = over(f"{name}({operand}: T) -> output: T", _average, FLOATS)
    text = f"{name}Grad(orig_input_shape: int32, grad: T) -> output: T"
    backward = over(text, _average_grad, FLOATS, work=_work_from_output, shape=of_rank(rank))
    forward.gradient(lambda op, grad: backward(shape_of(op.inputs[0]), grad, **op.bound.parameters))
    backward.gradient(lambda op, grad: (None, forward(grad, **op.bound.parameters)))


_define_average("AvgPool", "value", 4, _over_images)
_define_average("AvgPool3D", "input", 5, _over_volumes)
