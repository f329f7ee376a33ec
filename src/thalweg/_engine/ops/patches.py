"""Ops on whole windows that are neither convolutions nor pools: extracting patches, and grey-scale dilation."""

import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import NUMBERS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.windows import (
    Implicit,
    Ints,
    Slides,
    first_marked,
    for_each_tap,
    per_window,
    send_to_taps,
    slides_over,
    spatial,
    tap_axes,
    tap_numbers,
)
from thalweg._engine.primitives import Value


def _extract(x: Value, layout: str, ksizes: Ints, strides: Ints, padding: Implicit, rates: Ints | None) -> Value:
    slides = slides_over(x.shape, spatial(ksizes, layout, "ksizes"), strides, padding, (), layout, rates)
    return p.reshape(p.patches(x, slides), (x.shape[0], *(s.count for s in slides), math.prod(ksizes) * x.shape[-1]))


def _extraction_work(x: Array, *, ksizes: Ints, strides: Ints, **_: Any) -> int:
    return x.size * math.prod(ksizes) // math.prod(strides)


@raw_op(
    "ExtractImagePatches(images: T) -> patches: T",
    T=NUMBERS | {dtypes.bool},
    ranks={"images": 4},
    work=_extraction_work,
)
def extract_image_patches(images: Value, *, ksizes: Ints, strides: Ints, rates: Ints, padding: Implicit) -> Value:
    return _extract(images, "NHWC", ksizes, strides, padding, rates)


@raw_op("ExtractVolumePatches(input: T) -> patches: T", T=REALS, ranks={"input": 5}, work=_extraction_work)
def extract_volume_patches(input: Value, *, ksizes: Ints, strides: Ints, padding: Implicit) -> Value:
    return _extract(input, "NDHWC", ksizes, strides, padding, None)


@extract_image_patches.gradient
@extract_volume_patches.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    # The patches of an image of pixel numbers say where each tap came from. Padding becomes -1, which sums drop.
    shape = shape_of(op.inputs[0])
    pixels = raw.Prod(shape[1:-1], 0)
    numbered = raw.Reshape(raw.Range(1, pixels + 1, 1), raw.ConcatV2([[1], shape[1:-1], [1]], 0))
    sources = raw.Reshape(op.bound.op(numbered, **op.bound.parameters), [-1]) - 1
    rows = raw.Transpose(raw.Reshape(grad, [shape[0], raw.Size(sources), shape[-1]]), [1, 0, 2])
    return raw.Reshape(raw.Transpose(raw.UnsortedSegmentSum(rows, sources, pixels), [1, 0, 2]), shape)


def _raised(x: Value, filter: Value, strides: Ints, rates: Ints, padding: Implicit) -> tuple[Value, Value, Slides]:
    """The patches plus the filter, with the lowest value over padding; where the input is; and the slides."""
    sizes.merge(x.shape[3:], filter.shape[2:], "the channels of the input and of the filter")
    if filter.shape[0] < 1 or filter.shape[1] < 1:
        raise BadOperand(f"the filter's window is empty: it has shape {list(filter.shape)}")
    slides = slides_over(x.shape, filter.shape[:2], strides, padding, dilations=rates)
    inside = p.patches(p.full((1, *x.shape[1:3], 1), 1, np.int32), slides) > 0
    return p.select(inside, p.patches(x, slides) + filter, p.identity_of(p.maximum, x.dtype)), inside, slides


_DILATION: dict[str, Any] = {
    "T": REALS,
    "ranks": {"input": 4, "filter": 3, "out_backprop": 4},
    "work": lambda x, filter, *_, strides, **attrs: x.size * math.prod(filter.shape[:2]) // math.prod(strides),
}


@raw_op("Dilation2D(input: T, filter: T) -> output: T", **_DILATION)
def dilation(x: Value, filter: Value, *, strides: Ints, rates: Ints, padding: Implicit) -> Value:
    raised, _, slides = _raised(x, filter, strides, rates, padding)
    return p.reduce_max(raised, tap_axes(slides))


def _winners(x: Value, filter: Value, grad: Value, *movement: Any) -> tuple[Value, Value, Slides]:
    """The gradient with its shape checked, the tap at which each window is highest, and the slides."""
    raised, inside, slides = _raised(x, filter, *movement)
    winners = first_marked(p.equal(raised, for_each_tap(p.reduce_max(raised, tap_axes(slides)))) & inside, slides)
    return per_window(grad, x.shape[0], slides, x.shape[3]), winners, slides


@raw_op("Dilation2DBackpropInput(input: T, filter: T, out_backprop: T) -> in_backprop: T", **_DILATION)
def dilation_to_input(x: Value, filter: Value, grad: Value, *, strides: Ints, rates: Ints, padding: Implicit) -> Value:
    return send_to_taps(*_winners(x, filter, grad, strides, rates, padding))


@raw_op("Dilation2DBackpropFilter(input: T, filter: T, out_backprop: T) -> filter_backprop: T", **_DILATION)
def dilation_to_filter(x: Value, filter: Value, grad: Value, *, strides: Ints, rates: Ints, padding: Implicit) -> Value:
    grad, winners, slides = _winners(x, filter, grad, strides, rates, padding)
    won = p.equal(for_each_tap(winners), tap_numbers(slides))
    return p.reduce_sum(p.select(won, for_each_tap(grad), 0), range(3))


@dilation.gradient
def _(op: Applied, grad: Tensor) -> Any:
    operands, attrs = (*op.inputs, grad), op.bound.parameters
    return lambda: dilation_to_input(*operands, **attrs), lambda: dilation_to_filter(*operands, **attrs)
