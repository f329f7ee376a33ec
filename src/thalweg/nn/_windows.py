"""Convolution and pooling."""

import numbers
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.nn._axes import merge_batch, split_batch

# One-dimensional windows run over images of height 1.
_AS_IMAGES = {None: "NHWC", "NWC": "NHWC", "NCW": "NCHW", "NHWC": "NHWC", "NCHW": "NCHW"}


def _layout(data_format: str | None) -> str:
    if data_format not in _AS_IMAGES:
        raise ValueError(f"data_format must be NHWC or NCHW, or NWC or NCW in one dimension, not {data_format!r}.")
    return _AS_IMAGES[data_format]


def _per_axis(value: Any, layout: str, what: str, spatial: int = 2) -> list[int]:
    """A number, or one for each spatial axis, or one for each axis, as a raw op's four."""
    items: list[Any] = [1] if value is None else [value] if isinstance(value, numbers.Integral) else list(value)
    if len(items) not in (1, spatial, spatial + 2):
        raise ValueError(f"{what} must have 1, {spatial} or {spatial + 2} entries, but is {value!r}.")
    if len(items) <= spatial:
        items = [1, *items * (spatial // len(items))]
        items.insert(1 if layout == "NCHW" else len(items), 1)
    if spatial == 1:
        items.insert(layout.index("H"), 1)
    return items


def _movement(strides: Any, padding: Any, layout: str, spatial: int = 2) -> dict[str, Any]:
    """The attributes that every windowed op has."""
    attrs = {"strides": _per_axis(strides, layout, "strides", spatial), "padding": padding, "data_format": layout}
    if isinstance(padding, str | bytes):
        return attrs
    pairs = list(padding)
    if len(pairs) != spatial + 2 or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"padding must be 'SAME', 'VALID' or a pair for each of {spatial + 2} axes, not {padding!r}.")
    if spatial == 1:
        pairs.insert(layout.index("H"), (0, 0))
    return attrs | {"padding": "EXPLICIT", "explicit_paddings": [width for pair in pairs for width in pair]}


def _convolving(strides: Any, padding: Any, layout: str, dilations: Any, spatial: int = 2) -> dict[str, Any]:
    return _movement(strides, padding, layout, spatial) | {
        "dilations": _per_axis(dilations, layout, "dilations", spatial)
    }


def _conv2d(x: Tensor, filters: Any, name: str | None, attrs: dict[str, Any]) -> Tensor:
    if (x.shape.rank or 0) <= 4:
        return raw.Conv2D(x, filters, name=name, **attrs)
    return split_batch(raw.Conv2D(merge_batch(x, 3), filters, name=name, **attrs), x, 3)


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
    layout = _layout(data_format)
    height = layout.index("H") - 4
    attrs = _convolving(stride, padding, layout, dilations, 1)
    images = raw.ExpandDims(input, height)
    filters = raw.ExpandDims(convert_to_tensor(filters, dtype_hint=images.dtype), 0)
    return raw.Squeeze(_conv2d(images, filters, name, attrs), squeeze_dims=[height])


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
    attrs = _convolving(strides, padding, _layout(data_format), dilations)
    return _conv2d(convert_to_tensor(input), filters, name, attrs)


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
    attrs = _convolving(strides, padding, _layout(data_format), dilations)
    return raw.Conv2DBackpropInput(output_shape, filters, input, name=name, **attrs)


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
    attrs = _convolving(strides, padding, _layout(data_format), dilations)
    return raw.DepthwiseConv2dNative(input, filter, name=name, **attrs)


def _pool(
    op: Any, input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None, name: str | None, spatial: int
) -> Tensor:
    layout = _layout(data_format)
    attrs = _movement(strides, padding, layout, spatial) | {"ksize": _per_axis(ksize, layout, "ksize", spatial)}
    if spatial == 2:
        return op(input, name=name, **attrs)
    height = layout.index("H")
    return raw.Squeeze(op(raw.ExpandDims(input, height), name=name, **attrs), squeeze_dims=[height])


def _spatial_axes(x: Tensor, data_format: str | None) -> int:
    rank = len(data_format) if x.shape.rank is None and data_format else x.shape.rank
    if rank == 5:
        raise NotImplementedError("Pooling over three spatial axes isn't supported.")
    if rank not in (3, 4):
        raise ValueError(f"Pooling needs an input that is known to have rank 3 or 4, not one of shape {x.shape}.")
    return rank - 2


def max_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of each channel."""
    return _pool(raw.MaxPool, input, ksize, strides, padding, data_format, name, 2)


def avg_pool2d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The mean of each window of each channel. Padding doesn't count towards it."""
    return _pool(raw.AvgPool, input, ksize, strides, padding, data_format, name, 2)


def max_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`max_pool2d` over one or two spatial axes, as the input's rank says."""
    x = convert_to_tensor(input)
    return _pool(raw.MaxPool, x, ksize, strides, padding, data_format, name, _spatial_axes(x, data_format))


def avg_pool(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`avg_pool2d` over one or two spatial axes, as the input's rank says."""
    x = convert_to_tensor(input)
    return _pool(raw.AvgPool, x, ksize, strides, padding, data_format, name, _spatial_axes(x, data_format))
