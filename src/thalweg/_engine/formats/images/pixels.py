"""What the decoders share: the size limit, unpacking, and changing the number of channels."""

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand

MAX_PIXELS = 2**28  # in all frames together
_LUMA = np.array([9797, 19234, 3737], np.uint32)  # Rec. 601, in libpng's 15-bit fixed point


def check_size(height: int, width: int, frames: int = 1) -> None:
    """Refuses what a header claims, before any memory is set aside for it."""
    if min(height, width, frames) <= 0:
        raise BadOperand(f"the image has no pixels: {frames} frames of {height} by {width}")
    if frames * height * width > MAX_PIXELS:
        raise BadOperand(f"{frames} frames of {height} by {width} are over the limit of {MAX_PIXELS} pixels")


@contextlib.contextmanager
def reading(format: str) -> Iterator[None]:
    """Turns the ways in which parsers fail into BadOperand."""
    try:
        yield
    except (struct.error, IndexError, EOFError):
        raise BadOperand(f"the {format} data is truncated") from None
    except (ValueError, OSError, SyntaxError) as problem:
        raise BadOperand(f"the {format} data is damaged or truncated: {problem}") from None
    except Image.DecompressionBombError:
        raise BadOperand(f"the {format} image is over the limit that PIL.Image.MAX_IMAGE_PIXELS sets") from None


def unpacked(mode: str, height: int, width: int, data: bytes, *decoder: Any) -> Array:
    """Runs one of Pillow's decompressors. Its file readers would lose bits, and obey the user's global settings."""
    return np.asarray(Image.frombytes(mode, (width, height), data, *decoder)).reshape(height, width, -1)


def looked_up(palette: Array, indices: Array) -> Array:
    """The palette's row for each index."""
    if (highest := indices.max()) >= len(palette):
        raise ValueError(f"a pixel has colour {highest}, but the palette has {len(palette)}")
    return palette.take(indices, 0)


def with_channels(pixels: Array, channels: int) -> Array:
    """Converts between grey, grey with alpha, RGB and RGBA. Zero keeps what there is."""
    have = pixels.shape[-1]
    if channels in (0, have):
        return pixels
    colour = pixels[..., : 3 if have > 2 else 1]
    if have > 2 >= channels:
        rounding = 2**14 * (pixels.itemsize == 2)  # libpng truncates at 8 bits
        colour = (colour @ _LUMA[:, None] + rounding) >> 15
    result = np.empty((*pixels.shape[:-1], channels), pixels.dtype)
    for channel in range(3 if channels > 2 else 1):  # NumPy is slow to copy short rows
        result[..., channel] = colour[..., channel % colour.shape[-1]]
    if channels % 2 == 0:
        result[..., -1] = np.iinfo(pixels.dtype).max if have % 2 else pixels[..., -1]
    return result
