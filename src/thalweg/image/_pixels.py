"""Changing pixels' values: their dtype, colour space and tone. Floats run from 0 to 1, integers to their largest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.image._checks import as_images, known, length, require

# One row for each channel of the result. YIQ and YUV are NTSC's and PAL's.
_GREY = np.array([[0.2989, 0.587, 0.114]])
_YIQ = np.array([[0.299, 0.587, 0.114], [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]])
_YUV = np.array([[0.299, 0.587, 0.114], [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]])
_FROM_YIQ = np.array([[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]])
_FROM_YUV = np.array([[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]])


def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    """Casts, and scales so that white stays white. `saturate` clips what the new dtype can't hold."""
    x, new = convert_to_tensor(image), dtypes.as_dtype(dtype)
    old = x.dtype
    if not all(kind.is_floating or kind.is_integer for kind in (old, new)):
        raise AttributeError(f"An image holds floats or integers, so {old.name} can't become {new.name}.")
    if old is new:
        return x

    saturate = saturate or (old.is_floating and new.size >= 4)  # there, white is rounded up to one past the largest

    def cast(x: Tensor) -> Tensor:
        return dtypes.saturate_cast(x, new, name) if saturate and new.is_integer else raw.Cast(x, DstT=new, name=name)

    if old.is_floating:
        if new.is_floating:
            return cast(x)
        # Half precision would round 255.5 up, and white would wrap round to black.
        return cast((raw.Cast(x, DstT=dtypes.float32) if old.size == 2 else x) * (new.max + 0.5))
    if new is dtypes.float16 and old.size > 1:  # the integers would overflow
        return cast(convert_image_dtype(x, dtypes.float32))
    if new.is_floating:
        return cast(x) * (1 / old.max)
    if old.max > new.max:
        return cast(x // ((old.max + 1) // (new.max + 1)))
    return cast(x) * ((new.max + 1) // (old.max + 1))


def _as_floats(adjust: Callable[[Tensor], Tensor], image: Any) -> Tensor:
    x = convert_to_tensor(image)
    if x.dtype in (dtypes.float16, dtypes.float32):
        return adjust(x)
    return convert_image_dtype(adjust(convert_image_dtype(x, dtypes.float32)), x.dtype, saturate=True)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Adds `delta`, on the scale from 0 to 1."""
    return _as_floats(lambda x: x + raw.Cast(delta, DstT=x.dtype), image)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Multiplies each pixel's distance from the mean of its image and channel."""
    return _as_floats(lambda x: raw.AdjustContrastv2(x, contrast_factor), images)


def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`, on the scale from 0 to 1."""
    require(known(gamma) >= 0, "gamma can't be negative.")
    return _as_floats(lambda x: gain * x**gamma, image)


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Moves RGB colours round the colour wheel by `delta` of a turn, between -1 and 1."""
    require(abs(known(delta)) <= 1, "delta must lie in [-1, 1].")
    return _as_floats(lambda x: raw.AdjustHue(x, delta, name=name), image)


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """Multiplies the saturation of RGB colours, which stays between 0 and 1."""
    return _as_floats(lambda x: raw.AdjustSaturation(x, saturation_factor, name=name), image)


def adjust_jpeg_quality(image: Any, jpeg_quality: Any, dct_method: str = "", name: str | None = None) -> Tensor:
    """One image, as it would be after saving it as a JPEG of this quality, from 0 to 100."""
    x = convert_to_tensor(image)
    file = raw.EncodeJpegVariableQuality(convert_image_dtype(x, dtypes.uint8, saturate=True), jpeg_quality)
    decoded = raw.DecodeJpeg(file, channels=x.shape[-1] if x.shape.rank else 0, dct_method=dct_method, name=name)
    return convert_image_dtype(decoded, x.dtype, saturate=True)


def per_image_standardization(image: Any) -> Tensor:
    """Each image as float32 of mean 0 and variance 1. The divisor is at least 1 / sqrt(number of elements)."""
    x, axes = raw.Cast(as_images(image), DstT=dtypes.float32), [-3, -2, -1]
    count = raw.Cast(length(x, -3) * length(x, -2) * length(x, -1), DstT=x.dtype)
    centred = x - raw.Mean(x, axes, keep_dims=True)
    # The floor comes before the root, whose gradient is infinite for a flat image.
    return centred * raw.Rsqrt(raw.Maximum(raw.Mean(raw.Square(centred), axes, keep_dims=True), 1 / count))


def _mixed(images: Any, matrix: Any) -> Tensor:
    x = convert_to_tensor(images)
    if x.shape.rank == 0:
        raise ValueError("The last axis must hold a colour, but this is a scalar.")
    if not x.dtype.is_floating:
        raise TypeError(f"The colours must be floats, but are {x.dtype.name}. Use tf.image.convert_image_dtype.")
    mixed = raw.MatMul(raw.Reshape(x, [-1, length(x, -1)]), convert_to_tensor(matrix.T.astype(x.dtype.numpy)))
    return raw.Reshape(mixed, raw.ConcatV2([raw.Shape(x)[:-1], [len(matrix)]], 0))


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """The brightness of RGB colours, as one channel of the same dtype."""
    x = convert_to_tensor(images)
    return convert_image_dtype(_mixed(convert_image_dtype(x, dtypes.float32), _GREY), x.dtype, name=name)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """Repeats the one channel three times."""
    x = convert_to_tensor(images)
    require(x.shape.rank not in (0, 1) and length(x, -1) == 1, "A grey image has 2 or more axes, the last of size 1.")
    if x.shape.rank and x.shape[-1] is None:
        x = raw.EnsureShape(x, shape=[*x.shape[:-1], 1])
    return raw.ConcatV2([x, x, x], -1, name=name)


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each from 0 to 1."""
    return raw.RGBToHSV(images, name=name)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    return raw.HSVToRGB(images, name=name)


def rgb_to_yiq(images: Any) -> Tensor:
    """NTSC's brightness and two colour differences."""
    return _mixed(images, _YIQ)


def yiq_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mixed(images, _FROM_YIQ)


def rgb_to_yuv(images: Any) -> Tensor:
    """PAL's brightness and two colour differences."""
    return _mixed(images, _YUV)


def yuv_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(images, _FROM_YUV)
