"""Image files. Every decoder reads JPEG, PNG, GIF, BMP and WebP: the contents decide, not the function's name.

`channels` is 1 for grey, 3 for RGB, 4 for RGBA, or 0 for what the file holds.
"""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.image._pixels import convert_image_dtype


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """An image of rank 3. GIF and WebP have a leading axis of frames, or without `expand_animations`, the first."""
    dtype = dtypes.as_dtype(dtype)
    decoded = dtype if dtype in (dtypes.uint8, dtypes.float32) else dtypes.uint16
    image = raw.DecodeImage(contents, channels=channels, dtype=decoded, expand_animations=expand_animations, name=name)
    return image if dtype is decoded else convert_image_dtype(image, dtype)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """An image as uint8, made `ratio` times smaller. `dct_method` may be "INTEGER_ACCURATE"; the default is faster."""
    return raw.DecodeJpeg(
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The part of `decode_jpeg`'s result that `crop_window` names: top, left, height and width."""
    return raw.DecodeAndCropJpeg(
        contents,
        crop_window,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def decode_png(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Tensor:
    """An image as uint8 or uint16."""
    return raw.DecodePng(contents, channels=channels, dtype=dtype, name=name)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """All frames, as uint8 [frames, height, width, 3]."""
    return raw.DecodeGif(contents, name=name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """An image as uint8."""
    return raw.DecodeBmp(contents, channels=channels, name=name)


def decode_webp(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Tensor:
    """All frames, as uint8 [frames, height, width, channels]."""
    return raw.DecodeWebP(contents, channels=channels, dtype=dtype, name=name)


def extract_jpeg_shape(contents: Any, output_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """The height, width and number of channels, from the header alone."""
    return raw.ExtractJpegShape(contents, output_type=output_type, name=name)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Whether a string begins as a JPEG file does."""
    return raw.Equal(raw.Substr(contents, 0, 3), b"\xff\xd8\xff", name=name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """A uint8 image of 1 or 3 channels as a JPEG file. `format`, if given, must agree: "grayscale" or "rgb"."""
    return raw.EncodeJpeg(
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """Each uint8 or uint16 image of 1 to 4 channels as a PNG file. `compression` is zlib's level."""
    return raw.EncodePng(image, compression=compression, name=name)
