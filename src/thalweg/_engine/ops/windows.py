"""What ops with a sliding window share: layout, strides, dilations, padding, and choosing among a window's taps."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import Value

Layout = Literal["NHWC", "NCHW"]
VolumeLayout = Literal["NDHWC", "NCDHW"]
Implicit = Literal["SAME", "VALID"]
Padding = Literal["SAME", "VALID", "EXPLICIT"]
Ints = tuple[int, ...]
Slides = Sequence[p.Slide]


def channels_last(x: Value, data_format: str) -> Value:
    """Views an array in the given layout as one with its channels last."""
    return p.move_axis(x, 1, -1) if data_format[1] == "C" else x


def in_layout(x: Value, data_format: str) -> Value:
    """The inverse of `channels_last`."""
    return p.move_axis(x, -1, 1) if data_format[1] == "C" else x


def in_channels_last_order(items: Sequence[Size], data_format: str, what: str) -> Shape:
    """One item for each axis, from the layout's order to batch, spatial axes, channels."""
    if len(items) != len(data_format):
        raise BadOperand(f"{what} must have one entry for each of {len(data_format)} axes, but is {list(items)}")
    return (items[0], *items[2:], items[1]) if data_format[1] == "C" else tuple(items)


def spatial(attribute: Ints, data_format: str, what: str) -> Ints:
    """The spatial entries of strides, dilations or a window's size."""
    ordered = in_channels_last_order(attribute, data_format, what)
    if min(attribute) < 1 or max(attribute) >= 2**31:
        raise BadOperand(f"{what} must be positive and fit int32, but is {list(attribute)}")
    if ordered[0] != 1 or ordered[-1] != 1:
        raise Unsupported(f"{what} must be 1 along the batch and channel axes, but is {list(attribute)}")
    return ordered[1:-1]


def _explicit_pairs(padding: Padding, widths: Ints, data_format: str) -> Sequence[tuple[int, int]]:
    if len(widths) != (2 * len(data_format) if padding == "EXPLICIT" else 0):
        raise BadOperand(f"explicit_paddings must be two an axis if padding is EXPLICIT, or else empty: {list(widths)}")
    if not widths:
        return [(0, 0)] * (len(data_format) - 2)
    batch, *pairs, channels = in_channels_last_order(list(zip(widths[::2], widths[1::2])), data_format, "the padding")
    if min(widths) < 0 or any(batch + channels):
        raise BadOperand(f"explicit_paddings can't be negative, or pad the batch or channels: {list(widths)}")
    return pairs


def slides_over(
    shape: Shape,
    taps: Shape,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints | None = None,
) -> list[p.Slide]:
    """How a window of `taps` moves over a shape with its channels last. The attributes are in `data_format`'s order."""
    slides = []
    for size, tap_count, stride, dilation, (before, after) in zip(
        shape[1:-1],
        taps,
        spatial(strides, data_format, "strides"),
        [1] * len(taps) if dilations is None else spatial(dilations, data_format, "dilations"),
        _explicit_pairs(padding, explicit_paddings, data_format),
    ):
        span = (tap_count - 1) * dilation + 1
        if padding == "SAME":
            count = sizes.ceil_div(size, stride)
            before = sizes.larger((count - 1) * stride + span - size, 0) // 2
        else:
            count = (before + size + after - span) // stride + 1
            if count < 0:
                raise BadOperand(f"a window that spans {span} doesn't fit in a padded size of {before + size + after}")
        slides.append(p.Slide(size, tap_count, count, stride, dilation, before))
    return slides


def per_window(y: Value, batch: Size, slides: Slides, channels: Size, data_format: str = "NHWC") -> Value:
    """An operand that must be shaped like the forward op's output, with its channels last."""
    y = channels_last(y, data_format)
    expected = (batch, *(slide.count for slide in slides), channels)
    return p.reshape(y, sizes.merge(y.shape, expected, "with channels last, the given and the computed output shapes"))


def tap_axes(slides: Slides) -> range:
    """The axes of `p.patches` that run over a window."""
    return range(1 + len(slides), 1 + 2 * len(slides))


def for_each_tap(y: Value) -> Value:
    """Views a value for each window so that it broadcasts against `p.patches`."""
    return p.reshape(y, (*y.shape[:-1], *[1] * (y.ndim - 2), y.shape[-1]))


def tap_numbers(slides: Slides) -> Value:
    """0, 1, 2, ... over a window, shaped to broadcast against `p.patches`."""
    taps = [slide.taps for slide in slides]
    return p.reshape(p.iota(math.prod(taps), np.int32), (*taps, 1))


def first_marked(marks: Value, slides: Slides) -> Value:
    """For each window, the number of the first tap that is marked; or of taps, if none is."""
    numbers = tap_numbers(slides)
    return p.reduce_min(p.select(marks, numbers, p.constant(numbers.size, np.int32)), tap_axes(slides))


def send_to_taps(y: Value, chosen: Value, slides: Slides) -> Value:
    """For each input element, the sum of `y` over the windows whose chosen tap lies on it."""
    hits = p.equal(p.spread_windows(chosen, slides, fill=-1), p.spread_taps(tap_numbers(slides), slides, fill=-2))
    return p.collect(p.select(hits, p.spread_windows(y, slides), 0), slides)
