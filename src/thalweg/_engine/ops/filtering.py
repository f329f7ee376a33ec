"""Resizing with wide filters. Each method only says how much every old pixel gives to every new one along an axis.

That makes a sparse matrix for the rows and one for the columns. One routine applies them, or their transposes for a
gradient.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.resampling import RESIZE_RANKS, check_grid, new_size, resize_gradient, resize_gradient_gradient
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value
from thalweg._engine.routines.images import few_channels, filter_separably
from thalweg._engine.routines.routine import threads

_Taps = tuple[Array, Array]  # old pixels and their weights, both [new, taps]
_Method = Callable[..., _Taps]  # of the old length, the new length and its own settings
_Kernel = Literal["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
_CUBIC_STEPS = 1024  # TensorFlow looks bicubic weights up in a table of this many steps a pixel
_COMMON: dict[str, Any] = {"ranks": RESIZE_RANKS | {"scale": 1, "translation": 1}, "work": no_work}


def _cubic(x: Array, b: float, c: float) -> Array:
    """Mitchell and Netravali's family of kernels. With b = 0 they are Keys's."""
    near = ((12 - 9 * b - 6 * c) * x + (12 * b + 6 * c - 18)) * x * x + (6 - 2 * b)
    far = (((-b - 6 * c) * x + (6 * b + 30 * c)) * x - (12 * b + 48 * c)) * x + (8 * b + 24 * c)
    return np.where(x < 1, near, far) * (x < 2) / 6


def _lanczos(radius: int) -> tuple[float, Callable[[Array], Array]]:
    return radius, lambda x: np.sinc(x) * np.sinc(x / radius) * (x <= radius)


_KERNELS: dict[str, tuple[float, Callable[[Array], Array]]] = {  # the radius, and the weight at each distance
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: (np.sign(0.5 - x) + 1) / 2),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, lambda x: _cubic(x, 0, 0.5)),
    "mitchellcubic": (2, lambda x: _cubic(x, 1 / 3, 1 / 3)),
}


def _step(old: int, new: int, align_corners: bool) -> np.float32:
    ends = align_corners and new > 1
    return np.float32(old - ends) / np.float32(new - ends)


def _counting(count: int) -> Array:
    """A column. Positions are reckoned in float32, as in TensorFlow, since rounding decides which pixels count."""
    return np.arange(count, dtype=np.float32)[:, None]


def _normalised(pixels: Array, weights: Array, old: int) -> _Taps:
    """Shares the weight of the taps that leave the image among the others."""
    weights = weights * ((pixels >= 0) & (pixels < old))
    totals = weights.sum(1, keepdims=True)
    return pixels, weights / np.where(totals == 0, 1, totals)


def _bicubic(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> _Taps:
    shift, offsets = 0.5 * half_pixel_centers, np.arange(-1, 3)
    centres = (_counting(new) + shift) * _step(old, new, align_corners) - shift
    whole = np.floor(centres)
    distances = abs(np.rint((centres - whole) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    if half_pixel_centers:
        return _normalised(whole + offsets, _cubic(distances, 0, 0.5), old)
    return whole + offsets, _cubic(distances, 0, 0.75)


def _area(old: int, new: int, align_corners: bool) -> _Taps:
    step = _step(old, new, align_corners)
    if step == 0:
        return np.zeros((new, 1)), np.ones((new, 1))
    edges = _counting(new + 1) * step
    pixels = np.floor(edges[:-1]) + np.arange(math.ceil(step) + 1)
    return pixels, np.maximum(np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1]), 0) / step


def _scaled(old: int, new: int, kernel_type: str, antialias: bool, scale: float, translation: float) -> _Taps:
    if not (np.finfo(np.float32).tiny <= scale < math.inf and math.isfinite(translation)):
        raise BadOperand(f"a scale must be positive and a translation finite, but they are {scale} and {translation}")
    (radius, kernel), step = _KERNELS[kernel_type], np.float32(1 / scale)
    stretch = max(float(step), 1) if antialias else 1
    centres = (_counting(new) + 0.5) * step - step * np.float32(translation)
    inside = (centres >= 0) & (centres <= old)
    centres, reach = np.where(inside, centres, 0), min(radius * stretch, old)
    pixels = np.maximum(np.ceil(centres - reach - 0.5), 0) + np.arange(min(2 * math.ceil(reach) + 1, old))
    return _normalised(pixels, kernel(abs(pixels + 0.5 - centres) / stretch) * inside, old)


@functools.lru_cache(64)
def _matrix(method: _Method, old: int, new: int, transposed: bool, *settings: Any) -> tuple[Array, Array, Array]:
    """A method's weights in compressed rows. Taps beyond an edge read the edge."""
    pixels, weights = method(old, new, *settings)
    rows, taps = weights.nonzero()
    columns, weights = pixels[rows, taps].clip(0, old - 1).astype(np.int64), weights[rows, taps]
    if transposed:
        order = columns.argsort(kind="stable")
        rows, columns, weights = columns[order], rows[order], weights[order]
    starts = rows.searchsorted(np.arange((old if transposed else new) + 1))
    return starts, columns, weights.astype(np.float32)


def _filtered(
    images: Value, size: list[Size], method: _Method, *settings: Any, by_axis: Any = (), transposed: bool = False
) -> Value:
    """Resizes. The method gets `settings`, and then its axis's element of each vector in `by_axis`."""

    def run(images: Array, size: Array, *vectors: Array) -> list[Array]:
        batch, height, width, channels = images.shape
        taps: list[Array] = []
        for axis, lengths in enumerate(zip((height, width), size.tolist())):
            old, new = reversed(lengths) if transposed else lengths
            taps += _matrix(method, old, new, transposed, *settings, *(vector.item(axis) for vector in vectors))
        result = np.empty((batch, *size, channels), np.float32)
        filter_separably(
            p.widened(images).reshape(batch, height, width * channels),
            result,
            np.empty((threads(), width * channels), np.float32),
            *taps,
            few=few_channels(channels),
            items=batch * size[0],
            cycles=(width + len(taps[-1])) * channels,
        )
        return [result]

    for vector in by_axis:
        sizes.merge(vector.shape, (2,), "the shape of the scale or translation and that of a pair")
    shape = p.checked_shape((images.shape[0], *size, images.shape[3]))
    operands = [images, p.from_sizes(size, np.dtype(np.int64)), *by_axis]
    return p.host_call(run, operands, [(np.dtype(np.float32), shape)])[0]


def _spread(grads: Value, original_image: Value, method: _Method, *settings: Any, by_axis: Any = ()) -> Value:
    """The gradient of `_filtered`."""
    shape = original_image.shape
    sizes.merge(grads.shape[::3], shape[::3], "the batch and channel sizes of the gradient and the image")
    if any(length <= 0 for length in (*grads.shape[1:3], *shape[1:3])):
        return p.full(shape, 0, original_image.dtype)
    spread = _filtered(grads, list(shape[1:3]), method, *settings, by_axis=by_axis, transposed=True)
    return p.cast(p.reshape(spread, shape), original_image.dtype)


@raw_op("ResizeArea(images: T, size: int32) -> resized_images: float32", T=REALS, **_COMMON)
def resize_area(images: Value, size: Value, *, align_corners: bool = False) -> Value:
    return _filtered(images, new_size(images, size), _area, align_corners)


@raw_op("ResizeBicubic(images: T, size: int32) -> resized_images: float32", T=REALS, **_COMMON)
def resize_bicubic(
    images: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    check_grid(align_corners, half_pixel_centers)
    return _filtered(images, new_size(images, size), _bicubic, align_corners, half_pixel_centers)


@raw_op(
    "ResizeBicubicGrad(grads: float32, original_image: T) -> output: T", T={dtypes.float32, dtypes.float64}, **_COMMON
)
def resize_bicubic_grad(
    grads: Value, original_image: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    check_grid(align_corners, half_pixel_centers)
    return _spread(grads, original_image, _bicubic, align_corners, half_pixel_centers)


resize_bicubic.gradient(resize_gradient(resize_bicubic_grad))
resize_bicubic_grad.gradient(resize_gradient_gradient(resize_bicubic))


@raw_op(
    "ScaleAndTranslate(images: T, size: int32, scale: float32, translation: float32) -> resized_images: float32",
    T=REALS,
    **_COMMON,
)
def scale_and_translate(
    images: Value, size: Value, *placement: Value, kernel_type: _Kernel = "lanczos3", antialias: bool = True
) -> Value:
    return _filtered(images, new_size(images, size), _scaled, kernel_type, antialias, by_axis=placement)


@raw_op(
    "ScaleAndTranslateGrad(grads: T, original_image: T, scale: float32, translation: float32) -> output: T",
    T={dtypes.float32},
    **_COMMON,
)
def scale_and_translate_grad(
    grads: Value, original_image: Value, *placement: Value, kernel_type: _Kernel = "lanczos3", antialias: bool = True
) -> Value:
    return _spread(grads, original_image, _scaled, kernel_type, antialias, by_axis=placement)


scale_and_translate.gradient(resize_gradient(scale_and_translate_grad))
scale_and_translate_grad.gradient(resize_gradient_gradient(scale_and_translate))
