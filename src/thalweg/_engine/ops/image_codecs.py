"""Ops that decode and encode image files. Every decoder reads every format; they differ in the shape that they give."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, DType, float32, int32, uint8, uint16
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats.images import bmp, gif, jpeg, png, webp
from thalweg._engine.ops.rules import no_work, shape_held_by
from thalweg._engine.primitives import Value

_Dct = Literal["", "INTEGER_FAST", "INTEGER_ACCURATE"]
_DECODER: dict[str, Any] = {"ranks": {"contents": 0, "crop_window": 1}, "work": no_work, "differentiable": False}
_ENCODER: dict[str, Any] = {"work": no_work, "differentiable": False}
_DEFAULT_OPTIONS = jpeg.Options()


def _is_webp(data: bytes) -> bool:
    return data.startswith(b"RIFF") and data[8:12] == b"WEBP"


def _data(contents: Value, channels: int) -> bytes:
    if not 0 <= channels <= 4:
        raise BadOperand(f"channels must lie in [0, 4], but is {channels}")
    p.require_eager()
    return contents.item()


def _frames(
    data: bytes, channels: int, dtype: DType = uint8, options: jpeg.Options = _DEFAULT_OPTIONS, first_only: bool = False
) -> Array:
    is_png = data.startswith(png.SIGNATURE)
    if is_png:
        frames = png.decode(data, channels)
    elif data.startswith(b"\xff\xd8\xff"):
        frames = jpeg.decode(data, channels, options)
    elif data.startswith(b"GIF8"):
        frames = gif.decode(data, channels, first_only)
    elif data.startswith(b"BM"):
        frames = bmp.decode(data, channels)
    elif _is_webp(data):
        frames = webp.decode(data, channels, first_only)
    else:
        raise BadOperand(f"the data is not JPEG, PNG, GIF, BMP or WebP: it begins {data[:12]!r}")
    if frames.dtype == dtype.numpy:
        return frames
    if dtype is uint8:
        return (frames >> 8).astype(np.uint8)
    if is_png and frames.itemsize == 1:  # only PNG widens white to 65535
        frames = frames * np.uint16(257)
    if dtype is float32:
        return frames * np.float32(1 / np.iinfo(frames.dtype).max)
    return frames if is_png else frames * np.uint16(256)


def _still(frames: Array) -> Array:
    if len(frames) > 1:
        raise BadOperand(f"the file has {len(frames)} frames; use tf.io.decode_image")
    return frames[0]


def _still_shape(*inputs: Tensor, channels: int, **_: Any) -> list[int | None]:
    return [None, None, channels or None]


def _jpeg(contents: Value, channels: int, options: jpeg.Options) -> Array:
    if options.ratio not in (1, 2, 4, 8):
        raise BadOperand(f"ratio must be 1, 2, 4 or 8, but is {options.ratio}")
    return _still(_frames(_data(contents, channels), channels, options=options))


@raw_op(
    "DecodeImage(contents: string) -> image: dtype",
    dtype={uint8, uint16, float32},
    shape=lambda contents, expand_animations, **attrs: None if expand_animations else _still_shape(**attrs),
    **_DECODER,
)
def decode_image(contents: Value, *, channels: int = 0, dtype: DType = uint8, expand_animations: bool = True) -> Value:
    data = _data(contents, channels)
    frames = _frames(data, channels, dtype, first_only=not expand_animations)
    return frames if expand_animations and (data.startswith(b"GIF8") or _is_webp(data)) else frames[0]


@raw_op("DecodeJpeg(contents: string) -> image: uint8", shape=_still_shape, **_DECODER)
def decode_jpeg(
    contents: Value,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: _Dct = "",
) -> Value:
    options = jpeg.Options(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    return _jpeg(contents, channels, options)


@raw_op(
    "DecodeAndCropJpeg(contents: string, crop_window: int32) -> image: uint8",
    shape=lambda _, window, channels, **attrs: [*(shape_held_by(window) or [None] * 4)[2:], channels or None],
    **_DECODER,
)
def decode_and_crop_jpeg(
    contents: Value,
    crop_window: Value,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: _Dct = "",
) -> Value:
    sizes.merge(crop_window.shape, (4,), "the shape of crop_window and that of a top, left, height and width")
    options = jpeg.Options(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    image = _jpeg(contents, channels, options)
    top, left, height, width = window = crop_window.tolist()
    if not (0 <= top < top + height <= image.shape[0] and 0 <= left < left + width <= image.shape[1]):
        raise BadOperand(f"crop_window {window} is empty or leaves the image, of shape {list(image.shape)}")
    return image[top : top + height, left : left + width].copy()


@raw_op("DecodePng(contents: string) -> image: dtype", dtype={uint8, uint16}, shape=_still_shape, **_DECODER)
def decode_png(contents: Value, *, channels: int = 0, dtype: DType = uint8) -> Value:
    return _still(_frames(_data(contents, channels), channels, dtype))


@raw_op("DecodeBmp(contents: string) -> image: uint8", shape=_still_shape, **_DECODER)
def decode_bmp(contents: Value, *, channels: int = 0) -> Value:
    return _still(_frames(_data(contents, channels), channels))


@raw_op("DecodeGif(contents: string) -> image: uint8", shape=lambda contents: [None, None, None, 3], **_DECODER)
def decode_gif(contents: Value) -> Value:
    return _frames(_data(contents, 3), 3)


@raw_op(
    "DecodeWebP(contents: string) -> image: dtype",
    dtype={uint8},
    shape=lambda contents, **attrs: [None, *_still_shape(**attrs)],
    **_DECODER,
)
def decode_webp(contents: Value, *, channels: int = 0, dtype: DType = uint8) -> Value:
    return _frames(_data(contents, channels), channels, dtype)


@raw_op("ExtractJpegShape(contents: string) -> image_shape: output_type", output_type=INDICES, **_DECODER)
def extract_jpeg_shape(contents: Value, *, output_type: DType = int32) -> Value:
    dtype = output_type.numpy
    return p.host_call(lambda data: [np.array(jpeg.shape(data.item()), dtype)], [contents], [(dtype, (3,))])[0]


def _encoded(encode: Callable[..., bytes], channels: tuple[int, ...], images: Value, *settings: Value) -> Value:
    """One string for each image."""
    if images.ndim < 3:
        raise BadOperand(f"an image has a height, a width and channels, but the shape is {list(images.shape)}")
    if sizes.is_known(images.shape[-1:]) and images.shape[-1] not in channels:
        raise BadOperand(f"the number of channels must be one of {list(channels)}, but is {images.shape[-1]}")
    if any(size <= 0 for size in images.shape[-3:]):
        raise BadOperand(f"an image of shape {list(images.shape[-3:])} has no pixels")

    def each(images: Array, *settings: Array) -> list[Array]:
        files = [encode(image, *map(int, settings)) for image in images.reshape(-1, *images.shape[-3:])]
        return [np.array(files, object).reshape(images.shape[:-3])]

    return p.host_call(each, [images, *settings], [(np.dtype(object), images.shape[:-3])])[0]


@raw_op("EncodeJpeg(image: uint8) -> contents: string", ranks={"image": 3}, **_ENCODER)
def encode_jpeg(
    image: Value,
    *,
    format: Literal["", "grayscale", "rgb"] = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: Literal["in", "cm"] = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> Value:
    density = density_unit, x_density, y_density
    settings = quality, progressive, optimize_size, chroma_downsampling, density, xmp_metadata.encode()
    channels = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}[format]
    return _encoded(lambda pixels: jpeg.encode(pixels, *settings), channels, image)


@raw_op(
    "EncodeJpegVariableQuality(images: uint8, quality: int32) -> contents: string",
    ranks={"images": 3, "quality": 0},
    **_ENCODER,
)
def encode_jpeg_variable_quality(images: Value, quality: Value) -> Value:
    return _encoded(jpeg.encode, (1, 3), images, quality)


@raw_op("EncodePng(image: T) -> contents: string", T={uint8, uint16}, batching="leading axes", **_ENCODER)
def encode_png(image: Value, *, compression: int = -1) -> Value:
    if not -1 <= compression <= 9:
        raise BadOperand(f"compression must lie in [-1, 9], but is {compression}")
    return _encoded(lambda pixels: png.encode(pixels, compression), (1, 2, 3, 4), image)
