"""Uncompressed BMP, of 8, 24 or 32 bits a pixel."""

import struct

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats.images.pixels import check_size, looked_up, reading, unpacked, with_channels

_FILE_HEADER = 14
_PLAIN, _BIT_FIELDS = 0, 3
_USUAL_FIELDS = 0xFF0000, 0xFF00, 0xFF
_LAYOUTS = {8: ("L", "L"), 24: ("RGB", "BGR"), 32: ("RGBA", "BGRA")}


def decode(data: bytes, channels: int) -> Array:
    """One frame of uint8."""
    with reading("BMP"):
        start, header, width, height, bits, compression = struct.unpack_from("<10xIIii2xHI", data)
        check_size(abs(height), width)
        if compression == _BIT_FIELDS and struct.unpack_from("<54x3I", data) == _USUAL_FIELDS:
            compression = _PLAIN
        if bits not in _LAYOUTS or compression != _PLAIN:
            raise BadOperand(f"a BMP needs 8, 24 or 32 bits and compression 0, but has {bits} and {compression}")
        (mode, layout), stride = _LAYOUTS[bits], (width * bits + 31) // 32 * 4
        if start + stride * abs(height) > len(data):
            raise EOFError
        pixels = unpacked(mode, abs(height), width, data[start:], "raw", layout, stride, -1 if height > 0 else 1)
        if bits == 8 and (table := data[_FILE_HEADER + header : start]):
            palette = np.frombuffer(table, np.uint8, len(table) // 4 * 4).reshape(-1, 4)[:, 2::-1]
            pixels = looked_up(palette[:, :1] if (palette == palette[:, :1]).all() else palette, pixels[..., 0])
    return with_channels(pixels[None], channels)
