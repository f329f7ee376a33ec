"""Makes image files for tests."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def picture(height=21, width=30, channels=3, seed=0):
    """Slopes with a little noise, as uint8."""
    y, x, c = np.ogrid[:height, :width, :channels]
    noise = np.random.default_rng(seed).integers(0, 24, (height, width, channels))
    return (abs((y * (3 + c) + x * (5 - c) + 40 * seed) % 460 - 230) + noise).astype(np.uint8)


def saved(format, pixels=None, mode=None, frames=(), **options):
    """A file that Pillow wrote."""
    first, *rest = (Image.fromarray(x).convert(mode) for x in (picture() if pixels is None else pixels, *frames))
    file = io.BytesIO()
    first.save(file, format, **options, **({"save_all": True, "append_images": rest} if rest else {}))
    return file.getvalue()


def png(samples, depth, colour_type, interlaced=False, size=None, **chunks):
    """A PNG of any layout, unfiltered, from samples[height, width, count]."""
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    passes = [samples[y::down, x::across] for y, x, down, across in adam7] if interlaced else [samples]
    bits = [row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1 for part in passes for row in part if row.size]
    header = struct.pack(">IIBBxxB", *(size or samples.shape[1::-1]), depth, colour_type, interlaced)
    data = zlib.compress(b"".join(b"\0" + np.packbits(row).tobytes() for row in bits))
    parts = [kind.encode() + body for kind, body in {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part)) for part in parts
    )


def noise(depth, count):
    return np.random.default_rng(depth).integers(0, 2**depth, (9, 11, count))
