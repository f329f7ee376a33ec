"""Measures of images: how alike two are, and how fast one changes."""

import math
from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.image._checks import as_images, known, length, on_batch
from thalweg.image._pixels import convert_image_dtype

_IMAGE_AXES, _PLANE_AXES = [-3, -2, -1], [-3, -2]


def _comparable(a: Any, b: Any, max_val: Any) -> list[Tensor]:
    """Two images and their range, as float32 on one scale."""
    a, b = as_images(a), as_images(b)
    if a.shape.rank and b.shape.rank:
        a.shape[-3:].assert_is_compatible_with(b.shape[-3:])
    if not (a.shape.is_fully_defined() and b.shape.is_fully_defined()):
        shapes = raw.Shape(a)[-3:], raw.Shape(b)[-3:]
        raw.Assert(raw.All(raw.Equal(*shapes), 0), ["The images' shapes differ:", *shapes])
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, raw.Cast(max_val, DstT=a.dtype))]


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels. `max_val` is the range of a pixel."""
    a, b, peak = _comparable(a, b, max_val)
    error = raw.Mean(raw.SquaredDifference(a, b), _IMAGE_AXES)
    return raw.Mul(2 * raw.Log(peak) - raw.Log(error), 10 / math.log(10), name=name)


def _blurred(batch: Tensor, size: Any, sigma: Any) -> Tensor:
    """The Gaussian mean of each window that fits, one axis after the other."""
    steps, sigma = (raw.Cast(x, DstT=dtypes.float32) for x in (raw.Range(0, size, 1), sigma))
    weights = raw.Softmax(-0.5 * raw.Square((steps - raw.Mean(steps, 0)) / sigma))
    for shape in ([-1, 1, 1, 1], [1, -1, 1, 1]):
        kernel = raw.Tile(raw.Reshape(weights, shape), [1, 1, length(batch, 3), 1])
        batch = raw.DepthwiseConv2dNative(batch, kernel, strides=[1, 1, 1, 1], padding="VALID")
    return batch


def _similarity(a: Tensor, b: Tensor, peak: Tensor, size: Any, sigma: Any, k1: Any, k2: Any) -> tuple[Tensor, Tensor]:
    """At each window and channel, how alike the means are, and how alike the variations round them are."""
    size = known(size)
    if (fits := (length(a, -3) >= size) & (length(a, -2) >= size)) is not True:
        raw.Assert(fits, ["The images are smaller than the filter, of size", size])
    # Sums and differences have the broadcast shape, and the variance of a difference is exactly 0 for equal images.
    total, gap = a + b, a - b
    moments = raw.ConcatV2([total, gap, total * total, gap * gap], -1)
    total, gap, total_power, gap_power = raw.Split(
        -1, on_batch(lambda x: _blurred(x, size, sigma), moments), num_split=4
    )

    def likeness(shared: Tensor, differing: Tensor, k: Any) -> Tensor:
        return 1 - 2 * differing / (shared + differing + 2 * raw.Square(k * peak))

    total, gap = total * total, gap * gap
    return likeness(total, gap, k1), likeness(total_power - total, gap_power - gap, k2)


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: Any = 11,
    filter_sigma: Any = 1.5,
    k1: Any = 0.01,
    k2: Any = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity (Wang and others, 2004) of each pair of images, or with the map, of each window."""
    a, b, peak = _comparable(img1, img2, max_val)
    luminance, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
    return raw.Mean(luminance * structure, -1 if return_index_map else _IMAGE_AXES)


def _halved(batch: Tensor) -> Tensor:
    return raw.AvgPool(batch, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: Any = 11,
    filter_sigma: Any = 1.5,
    k1: Any = 0.01,
    k2: Any = 0.03,
) -> Tensor:
    """Multi-scale structural similarity (Wang and others, 2003). Each power weighs a scale, from the finest down."""
    a, b, peak = _comparable(img1, img2, max_val)
    if not len(power_factors):
        raise ValueError("power_factors is empty.")
    product: Any = 1.0
    for scale, power in enumerate(power_factors):
        if scale:
            a, b = on_batch(_halved, a), on_batch(_halved, b)
        luminance, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
        index = luminance * structure if scale == len(power_factors) - 1 else structure
        product *= raw.Relu(raw.Mean(index, _PLANE_AXES)) ** power
    return raw.Mean(product, -1)


def _steps(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]


def total_variation(images: Any, name: str | None = None) -> Tensor:
    """For each image, the sum of the absolute differences between neighbouring pixels. Narrow integers become int32."""
    x = as_images(images, batched=False)
    if x.dtype.is_integer and x.dtype.size < 4:
        x = raw.Cast(x, DstT=dtypes.int32)
    return raw.AddV2(*(raw.Sum(raw.Abs(steps), _IMAGE_AXES) for steps in _steps(x)), name=name)


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """For a batch, the step from each pixel to the one below, and to the one on its right. At the edge it is 0."""
    x = convert_to_tensor(image)
    if x.shape.rank not in (4, None):
        raise ValueError(f"A batch of images has rank 4, but this has shape {x.shape}.")
    down, across = _steps(x)
    return raw.Pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), raw.Pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def sobel_edges(image: Any) -> Tensor:
    """For a batch, the Sobel filters down and across, along a new last axis. The edges are reflected."""
    x = raw.MirrorPad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    down, across = x[:, 2:] - x[:, :-2], x[:, :, 2:] - x[:, :, :-2]
    down = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    return raw.Pack([down, across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]], axis=-1)
