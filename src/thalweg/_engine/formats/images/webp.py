"""WebP, still or animated, through Pillow."""

import io
import struct

import numpy as np
from PIL import WebPImagePlugin

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats.images.pixels import check_size, reading, with_channels


def decode(data: bytes, channels: int, first_only: bool) -> Array:
    """Frames of uint8. Animations have alpha."""
    with reading("WebP"):
        length, kind, *sides = struct.unpack_from("<4xI4x4s8x3s3s", data)
        if len(data) < length + 8:
            raise EOFError
        if kind == b"VP8X":  # only this header can pass the limit, and opening the file allocates its canvas
            check_size(*(int.from_bytes(side, "little") + 1 for side in reversed(sides)))
        with WebPImagePlugin.WebPImageFile(io.BytesIO(data)) as image:
            count = 1 if first_only else image.n_frames
            check_size(image.height, image.width, count)
            channels = channels or (4 if image.n_frames > 1 else len(image.mode))
            result = np.empty((count, image.height, image.width, channels), np.uint8)
            for number in range(count):
                image.seek(number)
                result[number] = with_channels(np.asarray(image), channels)
    return result
