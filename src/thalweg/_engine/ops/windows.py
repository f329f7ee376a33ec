"""The attributes that convolutions and pools share: layout, strides, dilations and padding."""

from collections.abc import Sequence
from typing import Literal

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import Value

Layout = Literal["NHWC", "NCHW"]
Padding = Literal["SAME", "VALID", "EXPLICIT"]
Ints = tuple[int, ...]
ONES = (1, 1, 1, 1)


def channels_last(x: Value, data_format: str) -> Value:
    """Views an array in the given layout as one with its channels last."""
    return p.move_axis(x, 1, -1) if data_format[1] == "C" else x


def in_layout(x: Value, data_format: str) -> Value:
    """The inverse of `channels_last`."""
    return p.move_axis(x, -1, 1) if data_format[1] == "C" else x


def in_nhwc_order(items: Sequence[Size], data_format: Layout, what: str) -> Shape:
    """One item for each axis, from the layout's order to batch, height, width, channels."""
    if len(items) != 4:
        raise BadOperand(f"{what} must have one entry for each of 4 axes, but is {list(items)}")
    return tuple(items[data_format.index(axis)] for axis in "NHWC")


def spatial(attribute: Ints, data_format: Layout, what: str) -> Ints:
    """The height and width entries of strides, dilations or a window's size."""
    batch, height, width, channels = in_nhwc_order(attribute, data_format, what)
    if min(attribute) < 1:
        raise BadOperand(f"{what} must be positive, but is {list(attribute)}")
    if batch != 1 or channels != 1:
        raise Unsupported(f"{what} must be 1 along the batch and channel axes, but is {list(attribute)}")
    return height, width


def _explicit_pairs(padding: Padding, widths: Ints, data_format: Layout) -> Sequence[tuple[int, int]]:
    if len(widths) != (8 if padding == "EXPLICIT" else 0):
        raise BadOperand(f"explicit_paddings must have 8 entries if padding is EXPLICIT, or else none: {list(widths)}")
    if not widths:
        return (0, 0), (0, 0)
    batch, *pairs, channels = in_nhwc_order(list(zip(widths[::2], widths[1::2])), data_format, "explicit_paddings")
    if min(widths) < 0 or any(batch + channels):
        raise BadOperand(f"explicit_paddings can't be negative, or pad the batch or channels: {list(widths)}")
    return pairs


def slides_over(
    shape: Shape,
    taps: Shape,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints,
    data_format: Layout,
    dilations: Ints = ONES,
) -> list[p.Slide]:
    """How a window of `taps` moves over images of an NHWC shape. The attributes are in `data_format`'s order."""
    slides = []
    for size, tap_count, stride, dilation, (before, after) in zip(
        shape[1:3],
        taps,
        spatial(strides, data_format, "strides"),
        spatial(dilations, data_format, "dilations"),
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


def per_window(y: Value, batch: Size, slides: Sequence[p.Slide], channels: Size, data_format: Layout) -> Value:
    """An operand that must be shaped like the forward op's output, with its channels last."""
    y = channels_last(y, data_format)
    expected = (batch, *(slide.count for slide in slides), channels)
    return p.reshape(y, sizes.merge(y.shape, expected, "in NHWC order, the given and the computed output shapes"))
