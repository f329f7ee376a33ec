"""Pooling, and the morphological filters that generalise it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.nn._convolution import with_space_to_batch
from thalweg.nn._windows import movement, spatial_axes, with_height, without_height
from thalweg.random._seeds import op_seeds


def _pool(
    kind: str,
    spatial: int,
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    attrs = movement(spatial, padding, data_format, ksize=ksize, strides=strides)
    if spatial == 3:
        return (raw.MaxPool3D if kind == "MAX" else raw.AvgPool3D)(input, name=name, **attrs)
    op = raw.MaxPool if kind == "MAX" else raw.AvgPool
    if spatial == 2:
        return op(input, name=name, **attrs)
    return without_height(op(with_height(input, attrs), name=name, **attrs), attrs)


def max_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of each channel, over sequences."""
    return _pool("MAX", 1, input, ksize, strides, padding, data_format, name)


def max_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of each channel, over images."""
    return _pool("MAX", 2, input, ksize, strides, padding, data_format, name)


def max_pool3d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """The maximum of each window of each channel, over volumes."""
    return _pool("MAX", 3, input, ksize, strides, padding, data_format, name)


def max_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`max_pool1d`, `max_pool2d` or `max_pool3d`, as the input's rank says."""
    x = convert_to_tensor(input)
    return _pool("MAX", spatial_axes(data_format, x), x, ksize, strides, padding, data_format, name)


def avg_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """The mean of each window of each channel, not counting padding, over sequences."""
    return _pool("AVG", 1, input, ksize, strides, padding, data_format, name)


def avg_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The mean of each window of each channel, not counting padding, over images."""
    return _pool("AVG", 2, input, ksize, strides, padding, data_format, name)


def avg_pool3d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """The mean of each window of each channel, not counting padding, over volumes."""
    return _pool("AVG", 3, input, ksize, strides, padding, data_format, name)


def avg_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`avg_pool1d`, `avg_pool2d` or `avg_pool3d`, as the input's rank says."""
    x = convert_to_tensor(input)
    return _pool("AVG", spatial_axes(data_format, x), x, ksize, strides, padding, data_format, name)


def pool(
    input: Any,
    window_shape: Sequence[int],
    pooling_type: str,
    strides: Any = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """'MAX' or 'AVG' pooling over as many axes as the window has. Dilations need 'VALID' padding and no strides."""
    spatial = len(window_shape)
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}.")

    def undilated(x: Tensor, _: int, padding: str) -> Tensor:
        return _pool(pooling_type, spatial, x, window_shape, strides, padding, data_format, name)

    if dilations is None or np.all(np.equal(dilations, 1)):
        return undilated(input, spatial, padding)
    if padding != "VALID" or (strides is not None and np.any(np.greater(strides, 1))):
        raise ValueError("Pooling with dilations needs 'VALID' padding and strides of 1.")
    return with_space_to_batch(input, np.broadcast_to(dilations, spatial), padding, undilated, data_format=data_format)


def _require_nhwc(data_format: str) -> None:
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', not {data_format!r}.")


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: Any = dtypes.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> Any:
    """`max_pool2d`, and where each maximum lies in its flattened image, or in the flattened batch."""
    _require_nhwc(data_format)
    attrs = movement(2, padding, data_format, ksize=ksize, strides=strides)
    del attrs["data_format"]
    return raw.MaxPoolWithArgmax(
        input, Targmax=output_dtype, include_batch_in_index=include_batch_in_index, name=name, **attrs
    )


def _fractional(op: Any, value: Any, ratio: Any, seed: int, **attrs: Any) -> Any:
    ratios = np.ravel(ratio).tolist()
    if len(ratios) not in (1, 2, 4) or not all(r >= 1 for r in ratios) or (len(ratios) == 4 and ratios[::3] != [1, 1]):
        raise ValueError(f"pooling_ratio must be 1 or more, and 1 along the batch and channels, but is {ratio!r}.")
    ratios = ratios if len(ratios) == 4 else [1, ratios[0], ratios[-1], 1]
    return op(value, pooling_ratio=tuple(ratios), deterministic=bool(seed), **(op_seeds(seed) if seed else {}), **attrs)


def fractional_max_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Any:
    """Shrinks images by any ratio, to the maxima of cells of random sizes. Also gives the cuts down and across.

    With a `seed` other than 0, the cuts are the same each time. Overlapping cells share the pixels at their borders.
    """
    return _fractional(
        raw.FractionalMaxPool,
        value,
        pooling_ratio,
        seed,
        pseudo_random=pseudo_random,
        overlapping=overlapping,
        name=name,
    )


def fractional_avg_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Any:
    """Like `fractional_max_pool`, with the cells' means."""
    return _fractional(
        raw.FractionalAvgPool,
        value,
        pooling_ratio,
        seed,
        pseudo_random=pseudo_random,
        overlapping=overlapping,
        name=name,
    )


def dilation2d(
    input: Any,
    filters: Any,
    strides: Sequence[int],
    padding: str,
    data_format: str,
    dilations: Sequence[int],
    name: str | None = None,
) -> Tensor:
    """The maximum of each window plus the filters, which have shape [height, width, channels]."""
    _require_nhwc(data_format)
    return raw.Dilation2D(input, filters, strides=strides, rates=dilations, padding=padding, name=name)


def erosion2d(
    value: Any,
    filters: Any,
    strides: Sequence[int],
    padding: str,
    data_format: str,
    dilations: Sequence[int],
    name: str | None = None,
) -> Tensor:
    """The minimum of each window less the reflected filters: the dual of `dilation2d`."""
    negated = raw.Neg(value)
    reflected = convert_to_tensor(filters, dtype_hint=negated.dtype)[::-1, ::-1]
    return raw.Neg(dilation2d(negated, reflected, strides, padding, data_format, dilations), name=name)
