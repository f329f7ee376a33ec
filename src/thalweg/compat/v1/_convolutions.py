"""TensorFlow 1's names for the gradients of convolutions, and for the depthwise op."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.compat.v1._arguments import either

_UNDILATED = (1, 1, 1, 1)


def _attrs(strides: Any, padding: Any, data_format: str, dilations: Any) -> dict[str, Any]:
    """The 2-D ops' attributes. `padding` is a word, or a pair for each axis."""
    attrs = {"strides": strides, "padding": padding, "data_format": data_format, "dilations": dilations}
    if not isinstance(padding, str | bytes):
        attrs |= {"padding": "EXPLICIT", "explicit_paddings": [size for pair in padding for size in pair]}
    return attrs


def conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = _UNDILATED,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` at its filter."""
    attrs = _attrs(strides, padding, data_format, dilations)
    return raw.Conv2DBackpropFilter(input, filter_sizes, out_backprop, name=name, **attrs)


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any = None,
    out_backprop: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = _UNDILATED,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """The gradient of `conv2d` at its input."""
    filters, attrs = either(filter=filter, filters=filters), _attrs(strides, padding, data_format, dilations)
    return raw.Conv2DBackpropInput(input_sizes, filters, out_backprop, name=name, **attrs)


def conv3d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` at its filter."""
    attrs = _attrs(strides, padding, data_format, dilations)
    return raw.Conv3DBackpropFilterV2(input, filter_sizes, out_backprop, name=name, **attrs)


def depthwise_conv2d_native(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = _UNDILATED,
    name: str | None = None,
) -> Tensor:
    """Convolves each channel with filters of its own."""
    return raw.DepthwiseConv2dNative(input, filter, name=name, **_attrs(strides, padding, data_format, dilations))


def depthwise_conv2d_native_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = _UNDILATED,
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d_native` at its filter."""
    attrs = _attrs(strides, padding, data_format, dilations)
    return raw.DepthwiseConv2dNativeBackpropFilter(input, filter_sizes, out_backprop, name=name, **attrs)


def depthwise_conv2d_native_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = _UNDILATED,
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d_native` at its input."""
    attrs = _attrs(strides, padding, data_format, dilations)
    return raw.DepthwiseConv2dNativeBackpropInput(input_sizes, filter, out_backprop, name=name, **attrs)


conv3d_backprop_filter_v2 = conv3d_backprop_filter
