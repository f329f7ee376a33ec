"""Convolutions: plain, transposed, depthwise and dilated."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.shapes import shape_of
from thalweg.nn._axes import merge_batch, split_batch
from thalweg.nn._windows import movement, spatial_axes, with_height, without_height


def _flat_filters(filters: Any, images: Tensor) -> Tensor:
    return raw.ExpandDims(convert_to_tensor(filters, dtype_hint=images.dtype), 0)


def _convolve(
    spatial: int,
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str | None,
    dilations: Any,
    name: str | None,
) -> Tensor:
    x, attrs = convert_to_tensor(input), movement(spatial, padding, data_format, strides=strides, dilations=dilations)
    if spatial == 1:
        x, filters = with_height(x, attrs), _flat_filters(filters, x)
    op, kept = (raw.Conv3D, 4) if spatial == 3 else (raw.Conv2D, 3)
    if (x.shape.rank or 0) <= kept + 1:
        y = op(x, filters, name=name, **attrs)
    else:
        y = split_batch(op(merge_batch(x, kept), filters, name=name, **attrs), x, kept)
    return without_height(y, attrs) if spatial == 1 else y


def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Like `conv2d`, with filters of shape [width, channels, features]."""
    return _convolve(1, input, filters, stride, padding, data_format, dilations, name)


def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Correlates images with filters of shape [height, width, channels, features].

    Images with a multiple of the filters' channels are split into that many groups, each with its share of the
    features. `padding` is 'SAME', 'VALID', or a (before, after) pair for each axis. There may be several batch axes.
    """
    return _convolve(2, input, filters, strides, padding, data_format, dilations, name)


def conv3d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Like `conv2d`, with filters of shape [depth, height, width, channels, features], and no explicit padding."""
    return _convolve(3, input, filters, strides, padding, data_format, dilations, name)


def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """`conv1d`, `conv2d` or `conv3d`, as the rank of the filters says. It takes strides or dilations, not both."""
    if strides is not None and dilations is not None and max(np.ravel(strides)) > 1 and max(np.ravel(dilations)) > 1:
        raise ValueError(f"strides ({strides}) and dilations ({dilations}) can't both be above 1. conv2d allows that.")
    x = convert_to_tensor(input)
    filters = convert_to_tensor(filters, dtype_hint=x.dtype)
    return _convolve(spatial_axes(data_format, filters, x), x, filters, strides, padding, data_format, dilations, name)


def atrous_conv2d(value: Any, filters: Any, rate: int, padding: str, name: str | None = None) -> Tensor:
    """`conv2d` with the filters' taps `rate` apart."""
    return conv2d(value, filters, 1, padding, dilations=rate, name=name)


def _transposed(
    spatial: int,
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any,
    data_format: str | None,
    dilations: Any,
    name: str | None,
) -> Tensor:
    attrs = movement(spatial, padding, data_format, strides=strides, dilations=dilations)
    if spatial > 1:
        op = raw.Conv3DBackpropInputV2 if spatial == 3 else raw.Conv2DBackpropInput
        return op(output_shape, filters, input, name=name, **attrs)
    images, shape, height = (
        with_height(input, attrs),
        convert_to_tensor(output_shape, dtypes.int32),
        attrs["data_format"].index("H"),
    )
    shape = raw.ConcatV2([shape[:height], [1], shape[height:]], 0)
    return without_height(
        raw.Conv2DBackpropInput(shape, _flat_filters(filters, images), images, name=name, **attrs), attrs
    )


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d` with these arguments, for an input of `output_shape`."""
    return _transposed(1, input, filters, output_shape, strides, padding, data_format, dilations, name)


def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv2d` with these arguments, for images of `output_shape`: its gradient at them."""
    return _transposed(2, input, filters, output_shape, strides, padding, data_format, dilations, name)


def conv3d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv3d` with these arguments, for an input of `output_shape`."""
    return _transposed(3, input, filters, output_shape, strides, padding, data_format, dilations, name)


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `convolution`, over as many spatial axes as `output_shape` has."""
    shape, x = convert_to_tensor(output_shape, dtype_hint=dtypes.int32), convert_to_tensor(input)
    rank = shape.shape.with_rank(1)[0]
    spatial = spatial_axes(data_format, x) if rank is None else rank - 2
    return _transposed(spatial, x, filters, shape, strides, padding, data_format, dilations, name)


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: str, name: str | None = None
) -> Tensor:
    """The transpose of `atrous_conv2d`."""
    return conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate, name=name)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Correlates each channel alone with its own filters, of shape [height, width, channels, filters a channel]."""
    attrs = movement(2, padding, data_format, strides=strides, dilations=dilations)
    return raw.DepthwiseConv2dNative(input, filter, name=name, **attrs)


def depthwise_conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` at its input."""
    attrs = movement(2, padding, data_format, strides=strides, dilations=dilations)
    return raw.DepthwiseConv2dNativeBackpropInput(input_sizes, filter, out_backprop, name=name, **attrs)


def depthwise_conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` at its filter."""
    attrs = movement(2, padding, data_format, strides=strides, dilations=dilations)
    return raw.DepthwiseConv2dNativeBackpropFilter(input, filter_sizes, out_backprop, name=name, **attrs)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """`depthwise_conv2d`, and then a 1 by 1 convolution that mixes the channels."""
    spread = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    pointwise = convert_to_tensor(pointwise_filter, dtype_hint=spread.dtype)
    pointwise.shape.assert_is_compatible_with([1, 1, None, None])
    return _convolve(2, spread, pointwise, 1, "VALID", data_format, None, name)


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Any = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Dilates any windowed `op(input, number of spatial axes, padding)`, by running it on interleaved sub-grids.

    'SAME' padding needs the window's sizes, at the start of `filter_shape`.
    """
    x, rates = convert_to_tensor(input), static_value(convert_to_tensor(dilation_rate))
    if rates is None or rates.ndim != 1 or (rates < 1).any():
        raise ValueError(f"dilation_rate must be a constant vector of positive integers, not {dilation_rate!r}.")
    first = 2 if data_format and data_format.startswith("NC") else 1
    axes = list(range(first, first + len(rates)) if spatial_dims is None else spatial_dims)
    if len(axes) != len(rates) or axes != sorted(set(axes)) or min(axes) < 1:
        raise ValueError(f"spatial_dims must rise from 1 or more, with an axis for each rate, but is {axes}.")
    if (rates == 1).all():
        return op(x, len(axes), padding)
    if padding != "VALID" and (padding != "SAME" or filter_shape is None):
        raise ValueError(f"padding must be 'VALID', or 'SAME' with a filter_shape, but is {padding!r}.")
    blocks, shape = np.ones(axes[-1], np.int32), shape_of(x)
    widths: list[Any] = [[0, 0]] * axes[-1]
    crops = list(widths)
    for i, (axis, rate) in enumerate(zip(axes, rates.tolist())):
        margin = raw.Cast(filter_shape[i] - 1, DstT=dtypes.int32) * rate if padding == "SAME" else 0
        spare = -(shape[axis] + margin) % rate
        blocks[axis - 1], widths[axis - 1], crops[axis - 1] = (
            rate,
            [margin // 2, margin - margin // 2 + spare],
            [0, spare],
        )

    def moved(move: Any, source: Tensor, margins: list[Any]) -> Tensor:
        result: Tensor = move(source, blocks, margins)
        if source.shape.rank is not None:  # the other axes keep their sizes, even if the margins aren't known yet
            result.set_shape([None if i in (0, *axes) else size for i, size in enumerate(source.shape)])
        return result

    return moved(raw.BatchToSpaceND, op(moved(raw.SpaceToBatchND, x, widths), len(axes), "VALID"), crops)
