"""Changing an image's height and width."""

from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor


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


def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image, or a batch of them, as float32 at a new height and width.

    With `preserve_aspect_ratio`, the result is the largest that fits in `size`.
    """
    if method not in (value for key, value in vars(ResizeMethod).items() if key.isupper()):
        raise ValueError(f"{method!r} is not a resize method. See tf.image.ResizeMethod.")
    if method != ResizeMethod.BILINEAR or antialias:
        option = "antialias=True" if antialias else f"method={method!r}"
        raise errors.UnimplementedError(None, None, f"tf.image.resize doesn't support {option}.")
    images, size = convert_to_tensor(images), convert_to_tensor(size, dtype_hint=dtypes.int32)
    if images.shape.rank not in (3, 4, None):
        raise ValueError(f"The images must have a rank of 3 or 4, but have shape {images.shape}.")
    if size.dtype is not dtypes.int32 or not size.shape.is_compatible_with([2]):
        raise ValueError(f"The size must be a height and a width, as int32, not {size!r}.")
    if preserve_aspect_ratio:
        old, new = (raw.Cast(x, DstT=dtypes.float32) for x in (raw.Shape(images)[-3:-1], size))
        size = raw.Cast(raw.Round(raw.Min(new / old, 0) * old), DstT=dtypes.int32)
    if images.shape.rank == 4:
        return raw.ResizeBilinear(images, size, half_pixel_centers=True, name=name)
    shape = raw.Shape(images)
    batch = raw.Reshape(images, raw.ConcatV2([[raw.Prod(shape[:-3], 0)], shape[-3:]], 0))
    resized = raw.ResizeBilinear(batch, size, half_pixel_centers=True)
    return raw.Reshape(resized, raw.ConcatV2([shape[:-3], size, shape[-1:]], 0), name=name)
