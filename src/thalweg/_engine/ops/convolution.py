"""Two-dimensional convolutions and their gradients."""

import math
from collections.abc import Mapping
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.windows import (
    ONES,
    Ints,
    Layout,
    Padding,
    channels_last,
    in_layout,
    in_nhwc_order,
    per_window,
    slides_over,
)
from thalweg._engine.primitives import Value

_RANKS = {"input": 4, "filter": 4, "out_backprop": 4, "input_sizes": 1, "filter_sizes": 1}


def _grouping(channels: Size, filter_shape: Shape, depthwise: bool) -> tuple[Size, Shape]:
    """The number of groups, and the filter's shape as [height, width, channels in a group, features]."""
    if len(filter_shape) != 4 or any(size < 1 for size in filter_shape):
        raise BadOperand(f"the filter must have 4 axes, none of them empty, but has shape {list(filter_shape)}")
    *taps, width, features = filter_shape
    if depthwise:
        (groups,) = sizes.merge((channels,), (width,), "the channels of the input and of the filter")
        return groups, (*taps, 1, groups * features)
    if channels == 0 or channels % width != 0:
        raise BadOperand(f"the input's {channels} channels must be a positive multiple of the filter's {width}")
    groups = channels // width
    if features % groups != 0:
        raise BadOperand(f"the filter's {features} features can't be shared equally among {groups} groups")
    return groups, filter_shape


def _work(images: Array, filter_shape: Any, data_format: Layout, **_: Any) -> int:
    """Half the multiply-adds of applying the filter at each pixel."""
    return images.size // max(images.shape[data_format.index("C")], 1) * math.prod(map(int, filter_shape)) // 2


def _define(names: tuple[str, str, str], depthwise: bool, allowed: frozenset[DType], hints: Mapping[str, Any]) -> None:
    """Defines a convolution and its two gradients. Each is bilinear, so its own gradients are the other two."""

    @raw_op(
        f"{names[0]}(input: T, filter: T) -> output: T",
        T=allowed,
        ranks=_RANKS,
        hints=hints,
        work=lambda x, filter, **attrs: _work(x, filter.shape, **attrs) // math.prod(attrs["strides"]),
    )
    def forward(
        input: Value,
        filter: Value,
        *,
        strides: Ints,
        padding: Padding,
        explicit_paddings: Ints = (),
        data_format: Layout = "NHWC",
        dilations: Ints = ONES,
    ) -> Value:
        x = channels_last(p.widened(input), data_format)
        groups, grouped = _grouping(x.shape[3], filter.shape, depthwise)
        slides = slides_over(x.shape, grouped[:2], strides, padding, explicit_paddings, data_format, dilations)
        y = p.convolve(x, p.reshape(p.widened(filter), grouped), slides, groups)
        return in_layout(p.cast(y, input.dtype), data_format)

    @raw_op(
        f"{names[1]}(input_sizes: int32, filter: T, out_backprop: T) -> output: T",
        T=allowed,
        ranks=_RANKS,
        hints=hints,
        shape=of_rank(4),
        work=lambda _, filter, grad, **attrs: _work(grad, filter.shape, **attrs),
    )
    def to_input(
        input_sizes: Value,
        filter: Value,
        out_backprop: Value,
        *,
        strides: Ints,
        padding: Padding,
        explicit_paddings: Ints = (),
        data_format: Layout = "NHWC",
        dilations: Ints = ONES,
    ) -> Value:
        shape = p.checked_shape(p.to_sizes(input_sizes))
        if len(shape) == 2:  # only the height and width
            shape = (out_backprop.shape[0], *shape, filter.shape[2])
        else:
            shape = in_nhwc_order(shape, data_format, "input_sizes")
        groups, grouped = _grouping(shape[3], filter.shape, depthwise)
        slides = slides_over(shape, grouped[:2], strides, padding, explicit_paddings, data_format, dilations)
        grad = per_window(p.widened(out_backprop), shape[0], slides, grouped[3], data_format)
        x = p.convolve_input_gradient(grad, p.reshape(p.widened(filter), grouped), slides, groups)
        return in_layout(p.cast(p.reshape(x, sizes.merge(x.shape, shape)), filter.dtype), data_format)

    @raw_op(
        f"{names[2]}(input: T, filter_sizes: int32, out_backprop: T) -> output: T",
        T=FLOATS,
        ranks=_RANKS,
        hints=hints,
        shape=of_rank(4),
        work=lambda _, filter_sizes, grad, **attrs: _work(grad, filter_sizes, **attrs),
    )
    def to_filter(
        input: Value,
        filter_sizes: Value,
        out_backprop: Value,
        *,
        strides: Ints,
        padding: Padding,
        explicit_paddings: Ints = (),
        data_format: Layout = "NHWC",
        dilations: Ints = ONES,
    ) -> Value:
        x, shape = channels_last(p.widened(input), data_format), p.checked_shape(p.to_sizes(filter_sizes))
        groups, grouped = _grouping(x.shape[3], shape, depthwise)
        slides = slides_over(x.shape, grouped[:2], strides, padding, explicit_paddings, data_format, dilations)
        grad = per_window(p.widened(out_backprop), x.shape[0], slides, grouped[3], data_format)
        return p.cast(p.reshape(p.convolve_filter_gradient(x, grad, slides, groups), shape), input.dtype)

    @forward.gradient
    def _(op: Applied, grad: Tensor) -> Any:
        (x, filter), attrs = op.inputs, op.bound.parameters
        return (
            lambda: to_input(shape_of(x), filter, grad, **attrs),
            lambda: to_filter(x, shape_of(filter), grad, **attrs),
        )

    @to_input.gradient
    def _(op: Applied, grad: Tensor) -> Any:
        (_, filter, y), attrs = op.inputs, op.bound.parameters
        return None, lambda: to_filter(grad, shape_of(filter), y, **attrs), lambda: forward(grad, filter, **attrs)

    @to_filter.gradient
    def _(op: Applied, grad: Tensor) -> Any:
        (x, _, y), attrs = op.inputs, op.bound.parameters
        return lambda: to_input(shape_of(x), grad, y, **attrs), None, lambda: forward(x, grad, **attrs)


_define(
    ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    depthwise=False,
    allowed=FLOATS | {dtypes.int32},
    hints={"use_cudnn_on_gpu": True},
)
_define(
    ("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"),
    depthwise=True,
    allowed=FLOATS,
    hints={},
)
