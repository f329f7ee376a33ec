"""Changing an image's height and width."""

from collections.abc import Callable
from functools import partial
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.image._checks import as_images, known, length, on_batch, ranked, require
from thalweg.image._geometry import pad_to_bounding_box


class ResizeMethod:
    """The names of the ways to interpolate."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


Resizer = Callable[[Tensor, Tensor], Tensor]  # of a batch and its new size
_METHODS = [value for key, value in vars(ResizeMethod).items() if key.isupper()]
_PLAIN_OPS = {"bilinear": "ResizeBilinear", "bicubic": "ResizeBicubic", "nearest": "ResizeNearestNeighbor"}
_ANTIALIASING_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"}


def _floats(x: Any) -> Tensor:
    return raw.Cast(x, DstT=dtypes.float32)


def _filtered(kernel: str, antialias: bool, name: str | None, batch: Tensor, size: Tensor) -> Tensor:
    scale = _floats(size) / _floats([length(batch, 1), length(batch, 2)])
    return raw.ScaleAndTranslate(batch, size, scale, [0.0, 0.0], kernel_type=kernel, antialias=antialias, name=name)


def _resizer(method: str, antialias: bool, name: str | None = None) -> Resizer:
    if method not in _METHODS:
        raise ValueError(f"{method!r} is not a resize method. See tf.image.ResizeMethod.")
    if antialias:
        method = _ANTIALIASING_KERNELS.get(method, method)
    if method in _PLAIN_OPS:
        return partial(getattr(raw, _PLAIN_OPS[method]), half_pixel_centers=True, name=name)
    if method == "area":
        return partial(raw.ResizeArea, name=name)
    return partial(_filtered, method, antialias, name)


def resize_by(resizer: Resizer, images: Any, size: Any, preserve_aspect_ratio: bool = False) -> Tensor:
    """`resize`, for either version of the API."""
    images, size = as_images(images, batched=False), convert_to_tensor(size, dtype_hint=dtypes.int32)
    if size.dtype is not dtypes.int32 or not size.shape.is_compatible_with([2]):
        raise ValueError(f"The size must be a height and a width, as int32, not {size!r}.")
    if preserve_aspect_ratio:
        old = _floats([length(images, -3), length(images, -2)])
        size = raw.Cast(raw.Round(raw.Min(_floats(size) / old, 0) * old), DstT=dtypes.int32)
    return on_batch(lambda batch: resizer(batch, size), images)


def fit_by(resizer: Resizer, image: Any, target_height: Any, target_width: Any) -> Tensor:
    """`resize_with_pad`, for either version of the API."""
    x, height, width = ranked(image), known(target_height), known(target_width)
    require((height > 0) & (width > 0), "The target height and width must be positive.")
    old, target = _floats([length(x, -3), length(x, -2)]), _floats([height, width])
    fitted = old / raw.Max(old / target, 0)
    size, margins = (raw.Cast(n, DstT=dtypes.int32) for n in (raw.Maximum(fitted, 1), (target - fitted) / 2))
    return pad_to_bounding_box(resize_by(resizer, x, size), margins[0], margins[1], height, width)


def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image, or a batch of them, at a new height and width: as float32, except by the method "nearest".

    With `preserve_aspect_ratio`, the result is the largest that fits in `size`. `antialias` widens the filter when
    shrinking; "nearest" has none, and "area" always does so.
    """
    return resize_by(_resizer(method, antialias, name), images, size, preserve_aspect_ratio)


def resize_with_pad(
    image: Any, target_height: Any, target_width: Any, method: str = ResizeMethod.BILINEAR, antialias: bool = False
) -> Tensor:
    """Resizes to fit the target without stretching, and fills the rest evenly with zeros."""
    return fit_by(_resizer(method, antialias), image, target_height, target_width)
