"""JPEG, through libjpeg-turbo: simplejpeg exposes its fast DCT, and Pillow its options for encoding."""

import io
import re
import struct
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.formats.images.pixels import check_size, reading, with_channels

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")  # those that begin a segment with a length
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_HARMLESS = re.compile("extraneous bytes|JFIF revision|Adobe color transform|Invalid SOS|bad ICC")  # common in the wild
_DENSITY, _JFIF_END = slice(13, 18), 20  # in a file that libjpeg wrote
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_MAX_SIDE, _MAX_FIELD = 65500, 65535


class Options(NamedTuple):
    """How to decode, as DecodeJpeg's attributes say it."""

    ratio: int = 1
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    acceptable_fraction: float = 1
    dct_method: str = ""


def shape(data: bytes) -> tuple[int, int, int]:
    """The height, width and number of components."""
    if not data.startswith(b"\xff\xd8"):
        raise BadOperand("the data is not a JPEG file")
    position = 2
    with reading("JPEG"):
        while marker := _MARKER.search(data, position):
            if marker[1][0] in _FRAME_MARKERS:
                return struct.unpack_from(">3xHHB", data, marker.end())
            position = marker.end() + struct.unpack_from(">H", data, marker.end())[0]
        raise EOFError


def decode(data: bytes, channels: int, options: Options) -> Array:
    """One frame of uint8."""
    height, width, components = shape(data)
    check_size(height, width)
    space = "CMYK" if components == 4 else "GRAY" if (channels or components) == 1 else "RGB"
    settings = {"fastdct": options.dct_method != "INTEGER_ACCURATE", "fastupsample": not options.fancy_upscaling}
    smallest = {"min_height": -(-height // options.ratio), "min_width": -(-width // options.ratio)}
    arguments = settings | smallest if options.ratio > 1 else settings
    with reading("JPEG"):
        try:
            pixels = simplejpeg.decode_jpeg(data, space, **arguments)
        except ValueError as warning:
            whole = data.rfind(_END_OF_IMAGE) > data.rfind(_START_OF_SCAN)
            if not (options.try_recover_truncated or (whole and _HARMLESS.search(str(warning)))):
                if options.acceptable_fraction < 1:
                    raise Unsupported("acceptable_fraction can't save this data; use try_recover_truncated") from None
                raise warning if whole else EOFError from None
            pixels = simplejpeg.decode_jpeg(data, space, strict=False, **arguments)
    if space == "CMYK":
        light = (pixels if b"\xff\xee\x00\x0eAdobe" in data else ~pixels).astype(np.uint16)  # Adobe inverts the inks
        pixels = (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    return with_channels(pixels[None], channels)


def encode(
    pixels: Array,
    quality: int,
    progressive: bool = False,
    optimise: bool = False,
    subsample: bool = True,
    density: tuple[str, int, int] = ("in", 300, 300),
    xmp: bytes = b"",
) -> bytes:
    """A file from uint8 [height, width, 1 or 3]. The density is a unit, and pixels in it across and down."""
    height, width, channels = pixels.shape
    if not (0 < height <= _MAX_SIDE and 0 < width <= _MAX_SIDE):
        raise BadOperand(f"the height and width must lie in [1, {_MAX_SIDE}], but are {height} and {width}")
    if not 0 <= quality <= 100:
        raise BadOperand(f"the quality must lie in [0, 100], but is {quality}")
    unit, *counts = density
    if not all(0 <= field <= _MAX_FIELD for field in (*counts, 2 + len(_XMP + xmp))):
        raise BadOperand(f"the densities and the length of the XMP segment must lie in [0, {_MAX_FIELD}]")
    file, image = io.BytesIO(), Image.fromarray(pixels if channels == 3 else pixels[..., 0])
    subsampling = "4:2:0" if subsample and channels == 3 else "4:4:4"
    try:
        image.save(file, "JPEG", quality=quality, progressive=progressive, optimize=optimise, subsampling=subsampling)
    except OSError:  # with two passes, Pillow needs the whole file to fit in one or two bytes a pixel
        raise Unsupported("this image compresses too little for progressive or optimize_size") from None
    data = bytearray(file.getvalue())
    data[_DENSITY] = struct.pack(">BHH", 1 if unit == "in" else 2, *counts)
    if xmp:
        data[_JFIF_END:_JFIF_END] = struct.pack(">HH", 0xFFE1, 2 + len(_XMP + xmp)) + _XMP + xmp
    return bytes(data)
