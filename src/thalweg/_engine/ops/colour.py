"""Hue, saturation and contrast."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import FLOATS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import like_input
from thalweg._engine.primitives import Value

_COMMON: dict[str, Any] = {"shape": like_input(0), "work": lambda images, *_: 8 * images.size}
_ADJUSTING: dict[str, Any] = _COMMON | {
    "T": {dtypes.float16, dtypes.float32},
    "ranks": {"delta": 0, "scale": 0, "contrast_factor": 0},
}


def _check_images(images: Value) -> None:
    if images.ndim < 3:
        raise BadOperand(f"an image has a height, a width and channels, but the shape is {list(images.shape)}")


# NumPy starts on a dense array three times sooner than on a view with several strides.
@p.on_numpy(lambda images, number: images[..., number].copy())
def _channel(images: Value, *, number: int) -> Value:
    return p.reshape(p.slice_axis(images, images.ndim - 1, number, 1), images.shape[:-1])


def _channels(images: Value) -> list[Value]:
    sizes.merge(images.shape[-1:], (3,), "the last axis and the three channels of a colour")
    return [p.widened(_channel(images, number=i)) for i in range(3)]


def _joined(channels: list[Value], like: Value) -> Value:
    return p.stack([p.cast(channel, like.dtype) for channel in channels], -1)


def _unit(x: Value) -> Value:
    return p.minimum(p.maximum(x, 0), 1)


def _ratio(x: Value, y: Value) -> Value:
    """Zero unless the divisor is positive."""
    return p.select(y > 0, x / y, p.constant(0, x.dtype))


def _extremes(red: Value, green: Value, blue: Value) -> tuple[Value, Value]:
    """The largest channel, and how far above the smallest it is."""
    value = p.maximum(p.maximum(red, green), blue)
    return value, value - p.minimum(p.minimum(red, green), blue)


def _hue(red: Value, green: Value, blue: Value, value: Value, chroma: Value) -> Value:
    """In sixths of a turn from red, between -1 and 5."""
    not_red = p.select(p.equal(green, value), blue - red + 2 * chroma, red - green + 4 * chroma)
    return _ratio(p.select(p.equal(red, value), green - blue, not_red), chroma)


def _rgb(hue: Value, value: Value, chroma: Value) -> list[Value]:
    """The hue is in sixths of a turn, between 0 and 6."""
    shortfalls = 2 - p.absolute(hue - 3), p.absolute(hue - 2) - 1, p.absolute(hue - 4) - 1
    return [value - chroma * _unit(shortfall) for shortfall in shortfalls]


@raw_op("RGBToHSV(images: T) -> output: T", T=FLOATS, batching="leading axes", **_COMMON)
def rgb_to_hsv(images: Value) -> Value:
    red, green, blue = _channels(images)
    value, chroma = _extremes(red, green, blue)
    hue = _hue(red, green, blue, value, chroma) / 6
    return _joined([p.select(hue < 0, hue + 1, hue), _ratio(chroma, value), value], images)


@rgb_to_hsv.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    rgb = op.inputs[0]
    largest, smallest = (raw.OneHot(pick(rgb, -1), 3, True, False) for pick in (raw.ArgMax, raw.ArgMin))
    at_hue, at_saturation, at_value = raw.Split(-1, grad, num_split=3)
    value = raw.Max(rgb, -1, keep_dims=True)
    chroma = value - raw.Min(rgb, -1, keep_dims=True)
    # The hue is a constant, plus (the channel after the largest - the one before it) / (6 * chroma).
    largest, smallest = raw.Cast(largest, DstT=rgb.dtype), raw.Cast(smallest, DstT=rgb.dtype)
    signs = raw.GatherV2(largest, [2, 0, 1], -1) - raw.GatherV2(largest, [1, 2, 0], -1)
    at_difference = raw.DivNoNan(at_hue, 6 * chroma)
    per_value = raw.DivNoNan(at_saturation, raw.Relu(value))
    at_chroma = per_value - at_difference * raw.DivNoNan(raw.Sum(signs * rgb, -1, keep_dims=True), chroma)
    at_value -= per_value * op.outputs[0][..., 1:2]
    return at_difference * signs + at_chroma * (largest - smallest) + at_value * largest


@raw_op("HSVToRGB(images: T) -> output: T", T=FLOATS, batching="leading axes", **_COMMON)
def hsv_to_rgb(images: Value) -> Value:
    hue, saturation, value = _channels(images)
    return _joined(_rgb(hue * 6, value, saturation * value), images)


@hsv_to_rgb.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    hue, saturation, value = raw.Split(-1, op.inputs[0], num_split=3)
    # As in `_rgb`, a channel is value * (1 - saturation * shortfall), with a shortfall that is clipped to [0, 1].
    offsets, signs = hue * 6 - [3, 2, 4], raw.OnesLike(hue) * [-1, 1, 1]
    unclipped = signs * raw.Abs(offsets) + [2, -1, -1]
    shortfalls = raw.Minimum(raw.Relu(unclipped), 1)
    slopes = 6 * signs * raw.Sign(offsets) * raw.Cast((unclipped > 0) & (unclipped < 1), DstT=hue.dtype)
    partials = -value * saturation * slopes, -value * shortfalls, 1 - saturation * shortfalls
    return raw.Pack([raw.Sum(grad * partial, -1) for partial in partials], axis=-1)


@raw_op("AdjustHue(images: T, delta: float32) -> output: T", **_ADJUSTING)
def adjust_hue(images: Value, delta: Value) -> Value:
    _check_images(images)
    red, green, blue = _channels(images)
    value, chroma = _extremes(red, green, blue)
    hue = _hue(red, green, blue, value, chroma) + delta * 6
    return _joined(_rgb(hue - p.floor(hue / 6) * 6, value, chroma), images)


@raw_op("AdjustSaturation(images: T, scale: float32) -> output: T", **_ADJUSTING)
def adjust_saturation(images: Value, scale: Value) -> Value:
    _check_images(images)
    channels = _channels(images)
    value, chroma = _extremes(*channels)
    # At one hue and value, each channel's distance below the largest is in proportion to the chroma.
    stretch = _ratio(_unit(_ratio(chroma, value) * scale) * value, chroma)
    return _joined([value - (value - channel) * stretch for channel in channels], images)


@raw_op("AdjustContrastv2(images: T, contrast_factor: float32) -> output: T", **_ADJUSTING)
def adjust_contrast(images: Value, contrast_factor: Value) -> Value:
    _check_images(images)
    wide, (*batch, height, width, channels) = p.widened(images), images.shape
    # Summing whole rows first keeps the vectors full, however few the channels.
    columns = p.reduce_sum(p.reshape(wide, (*batch, height, width * channels)), (len(batch),))
    totals = p.reduce_sum(p.reshape(columns, (*batch, 1, width, channels)), (len(batch) + 1,), keepdims=True)
    mean = totals / p.constant(height * width, np.float32)
    return p.cast((wide - mean) * contrast_factor + mean, images.dtype)


@adjust_contrast.gradient
def _(op: Applied, grad: Tensor) -> Any:
    images, factor = op.inputs

    def at_factor() -> Tensor:
        deviations = images - adjust_contrast(images, 0.0)
        return raw.Sum(raw.Reshape(raw.Cast(grad * deviations, DstT=dtypes.float32), [-1]), 0)

    return lambda: adjust_contrast(grad, factor), at_factor  # the map is linear in the images, and symmetric
