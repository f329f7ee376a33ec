"""Convolutions and their gradients."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.ops.windows import (
    Implicit,
    Ints,
    Layout,
    Padding,
    VolumeLayout,
    channels_last,
    in_channels_last_order,
    in_layout,
    per_window,
    slides_over,
)
from thalweg._engine.primitives import Value

_ONES, _VOLUME_ONES = (1,) * 4, (1,) * 5
_CUDNN = {"use_cudnn_on_gpu": True}
_WITH_INT32 = FLOATS | {dtypes.int32}


def _grouping(shape: Shape, filter_shape: Shape, depthwise: bool) -> tuple[Size, Shape]:
    """The number of groups, and the filter's shape as [*taps, channels in a group, features]."""
    if len(filter_shape) != len(shape) or any(size < 1 for size in filter_shape):
        raise BadOperand(f"the filter must have {len(shape)} axes, none empty, but has shape {list(filter_shape)}")
    channels, (*taps, width, features) = shape[-1], filter_shape
    if channels == 0:
        raise BadOperand("the input has no channels")
    if depthwise:
        (groups,) = sizes.merge((channels,), (width,), "the channels of the input and of the filter")
        return groups, (*taps, 1, groups * features)
    if channels % width != 0:
        raise BadOperand(f"the input's {channels} channels must be a multiple of the filter's {width}")
    groups = channels // width
    if features % groups != 0:
        raise BadOperand(f"the filter's {features} features can't be shared equally among {groups} groups")
    return groups, filter_shape


# The three passes, at any rank. `movement` is strides, padding, explicit_paddings, data_format and dilations.


def _forward(input: Value, filter: Value, movement: tuple[Any, ...], depthwise: bool = False) -> Value:
    data_format = movement[3]
    x = channels_last(p.widened(input), data_format)
    groups, grouped = _grouping(x.shape, filter.shape, depthwise)
    y = p.convolve(x, p.reshape(p.widened(filter), grouped), slides_over(x.shape, grouped[:-2], *movement), groups)
    y = p.reshape(y, (*y.shape[:-1], grouped[-1]))  # the features are known even if the groups aren't
    return in_layout(p.cast(y, input.dtype), data_format)


def _to_input(shape: Shape, filter: Value, grad: Value, movement: tuple[Any, ...], depthwise: bool = False) -> Value:
    data_format = movement[3]
    shape = in_channels_last_order(p.checked_shape(shape), data_format, "the input's shape")
    groups, grouped = _grouping(shape, filter.shape, depthwise)
    slides = slides_over(shape, grouped[:-2], *movement)
    grad = per_window(p.widened(grad), shape[0], slides, grouped[-1], data_format)
    x = p.convolve_input_gradient(grad, p.reshape(p.widened(filter), grouped), slides, groups)
    return in_layout(p.cast(p.reshape(x, sizes.merge(x.shape, shape)), filter.dtype), data_format)


def _to_filter(input: Value, shape: Shape, grad: Value, movement: tuple[Any, ...], depthwise: bool = False) -> Value:
    data_format = movement[3]
    x = channels_last(p.widened(input), data_format)
    groups, grouped = _grouping(x.shape, p.checked_shape(shape), depthwise)
    slides = slides_over(x.shape, grouped[:-2], *movement)
    grad = per_window(p.widened(grad), x.shape[0], slides, grouped[-1], data_format)
    return p.cast(p.reshape(p.convolve_filter_gradient(x, grad, slides, groups), shape), input.dtype)


def _work(images: Array, filter_shape: Any, data_format: str, **_: Any) -> int:
    """Half the multiply-adds of applying the filter at each pixel."""
    return images.size // max(images.shape[data_format.index("C")], 1) * math.prod(map(int, filter_shape)) // 2


def _forward_work(x: Array, filter: Array, **attrs: Any) -> int:
    return _work(x, filter.shape, **attrs) // math.prod(attrs["strides"])


def _backward_work(_: Array, filter: Array, grad: Array, **attrs: Any) -> int:
    """The filter may be given by its sizes."""
    return _work(grad, filter if filter.ndim == 1 else filter.shape, **attrs)


def _options(rank: int, work: Any, **others: Any) -> dict[str, Any]:
    ranks = {"input": rank, "filter": rank, "out_backprop": rank, "input_sizes": 1, "filter_sizes": 1}
    return {"ranks": ranks, "shape": of_rank(rank), "work": work, **others}


def _link(forward: RawOp, to_input: RawOp, to_filter: RawOp) -> None:
    """Each of the three passes is bilinear, so its own gradients are the other two."""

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


def _define_2d(name: str, depthwise: bool, allowed: frozenset[DType], hints: Mapping[str, Any]) -> None:
    @raw_op(f"{name}(input: T, filter: T) -> output: T", **_options(4, _forward_work, T=allowed, hints=hints))
    def forward(
        input: Value, filter: Value, *, strides: Ints, padding: Padding, explicit_paddings: Ints = (),
        data_format: Layout = "NHWC", dilations: Ints = _ONES,
    ) -> Value:  # fmt: skip
        return _forward(input, filter, (strides, padding, explicit_paddings, data_format, dilations), depthwise)

    @raw_op(
        f"{name}BackpropInput(input_sizes: int32, filter: T, out_backprop: T) -> output: T",
        **_options(4, _backward_work, T=allowed, hints=hints),
    )
    def to_input(
        input_sizes: Value, filter: Value, grad: Value, *, strides: Ints, padding: Padding,
        explicit_paddings: Ints = (), data_format: Layout = "NHWC", dilations: Ints = _ONES,
    ) -> Value:  # fmt: skip
        shape = p.to_sizes(input_sizes)
        if len(shape) == 2:  # only the height and width
            shape = [grad.shape[0], *shape]
            shape.insert(data_format.index("C"), filter.shape[2])
        return _to_input(shape, filter, grad, (strides, padding, explicit_paddings, data_format, dilations), depthwise)

    @raw_op(
        f"{name}BackpropFilter(input: T, filter_sizes: int32, out_backprop: T) -> output: T",
        **_options(4, _backward_work, T=FLOATS, hints=hints),
    )
    def to_filter(
        input: Value, filter_sizes: Value, grad: Value, *, strides: Ints, padding: Padding,
        explicit_paddings: Ints = (), data_format: Layout = "NHWC", dilations: Ints = _ONES,
    ) -> Value:  # fmt: skip
        movement = strides, padding, explicit_paddings, data_format, dilations
        return _to_filter(input, p.to_sizes(filter_sizes), grad, movement, depthwise)

    _link(forward, to_input, to_filter)


_define_2d("Conv2D", depthwise=False, allowed=_WITH_INT32, hints=_CUDNN)
_define_2d("DepthwiseConv2dNative", depthwise=True, allowed=FLOATS, hints={})


@raw_op("Conv3D(input: T, filter: T) -> output: T", **_options(5, _forward_work, T=FLOATS))
def conv3d(
    input: Value, filter: Value, *, strides: Ints, padding: Implicit, data_format: VolumeLayout = "NDHWC",
    dilations: Ints = _VOLUME_ONES,
) -> Value:  # fmt: skip
    return _forward(input, filter, (strides, padding, (), data_format, dilations))


@raw_op(
    "Conv3DBackpropInputV2(input_sizes: Tshape, filter: T, out_backprop: T) -> output: T",
    **_options(5, _backward_work, T=FLOATS, Tshape=INDICES),
)
def conv3d_to_input(
    input_sizes: Value, filter: Value, grad: Value, *, strides: Ints, padding: Implicit,
    data_format: VolumeLayout = "NDHWC", dilations: Ints = _VOLUME_ONES,
) -> Value:  # fmt: skip
    return _to_input(p.to_sizes(input_sizes), filter, grad, (strides, padding, (), data_format, dilations))


@raw_op(
    "Conv3DBackpropFilterV2(input: T, filter_sizes: int32, out_backprop: T) -> output: T",
    **_options(5, _backward_work, T=FLOATS),
)
def conv3d_to_filter(
    input: Value, filter_sizes: Value, grad: Value, *, strides: Ints, padding: Implicit,
    data_format: VolumeLayout = "NDHWC", dilations: Ints = _VOLUME_ONES,
) -> Value:  # fmt: skip
    return _to_filter(input, p.to_sizes(filter_sizes), grad, (strides, padding, (), data_format, dilations))


_link(conv3d, conv3d_to_input, conv3d_to_filter)


def _define_by_example(operand: str, allowed: frozenset[DType]) -> None:
    """The version of a gradient that takes the operand itself, for its shape."""

    @raw_op(
        f"Conv2DBackprop{operand}V2(input: T, filter: T, out_backprop: T) -> output: T",
        **_options(4, _backward_work, T=allowed, hints=_CUDNN),
    )
    def backward(
        input: Value, filter: Value, grad: Value, *, strides: Ints, padding: Padding, explicit_paddings: Ints = (),
        data_format: Layout = "NHWC", dilations: Ints = _ONES,
    ) -> Value:  # fmt: skip
        movement = strides, padding, explicit_paddings, data_format, dilations
        if operand == "Input":
            return _to_input(input.shape, filter, grad, movement)
        return _to_filter(input, filter.shape, grad, movement)


_define_by_example("Input", _WITH_INT32)
_define_by_example("Filter", FLOATS)


@raw_op(
    "Conv(input: T, filter: T) -> output: T",
    T=_WITH_INT32,
    work=lambda x, filter, groups, **attrs: x.size * filter.size // max(filter.shape[-2] * groups, 1) // 2,
)
def conv(
    input: Value, filter: Value, *, strides: Ints, padding: Padding, explicit_paddings: Ints = (),
    data_format: Literal["CHANNELS_FIRST", "CHANNELS_LAST"] = "CHANNELS_LAST", dilations: Ints = (),
    batch_dims: int = 1, groups: int = 1,
) -> Value:  # fmt: skip
    count = input.ndim - batch_dims - 1
    if batch_dims < 0 or not 1 <= count <= 3:
        raise BadOperand(f"rank {input.ndim} with {batch_dims} batch axes leaves {count} spatial axes, not 1, 2 or 3")
    layout = f"NC{'DHW'[-count:]}" if data_format == "CHANNELS_FIRST" else f"N{'DHW'[-count:]}C"
    batch = input.shape[:batch_dims]
    x = p.reshape(input, (math.prod(batch), *input.shape[batch_dims:]))
    if (implied := _grouping(channels_last(x, layout).shape, filter.shape, False)[0]) != groups:
        raise BadOperand(f"groups is {groups}, but the channels of the input and the filter make {implied}")
    y = _forward(x, filter, (strides, padding, explicit_paddings, layout, dilations or None))
    return p.reshape(y, (*batch, *y.shape[1:]))
