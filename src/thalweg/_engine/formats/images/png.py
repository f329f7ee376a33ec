"""PNG: every colour type and depth, with palettes, transparency and interlacing."""

import struct
import zlib

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats.images.pixels import check_size, looked_up, reading, unpacked, with_channels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBxxB")  # width, height, depth, colour type, interlacing
_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_SAMPLES = {_GREY: 1, _GREY_ALPHA: 2, _RGB: 3, _RGBA: 4, _PALETTE: 1}
_DEPTHS = {_GREY: (1, 2, 4, 8, 16), _PALETTE: (1, 2, 4, 8), _RGB: (8, 16), _GREY_ALPHA: (8, 16), _RGBA: (8, 16)}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # Pillow's, by the bytes in a pixel


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """The contents of the chunks that decide the pixels, joined by type."""
    found: dict[bytes, list[memoryview]] = {b"IHDR": [], b"PLTE": [], b"tRNS": [], b"IDAT": []}
    position, view = len(SIGNATURE), memoryview(data)
    while True:
        length, kind = struct.unpack_from(">I4s4x", data, position)
        if kind == b"IEND":
            return {kind: b"".join(parts) for kind, parts in found.items()}
        start, end = position + 8, position + 8 + length
        if kind in found:
            if struct.unpack_from(">I", data, end)[0] != zlib.crc32(view[start - 4 : end]):
                raise ValueError(f"the checksum of the {kind.decode()} chunk is wrong")
            found[kind].append(view[start:end])
        position = end + 4


def _samples(data: bytes, height: int, width: int, count: int, depth: int, interlaced: int) -> Array:
    def inflated(mode: str, layout: str) -> Array:
        return unpacked(mode, height, width, data, "zip", layout, interlaced)

    if depth < 8:
        return inflated("P", f"P;{depth}")
    if mode := _MODES.get(count * depth // 8):
        octets = inflated(mode, mode)
        return octets if depth == 8 else octets.view(">u2").astype(np.uint16)
    # Pillow has no pixel this wide, and keeps the byte of each sample that it takes for the high one.
    high, low = (inflated(_MODES[count], f"{_MODES[count]};16{order}") for order in "BL")
    return high.astype(np.uint16) << 8 | low


def decode(data: bytes, channels: int) -> Array:
    """One frame of uint8, or of uint16 if the file has 16 bits."""
    with reading("PNG"):
        chunks = _chunks(data)
        width, height, depth, colour_type, interlaced = _HEADER.unpack(chunks[b"IHDR"])
        check_size(height, width)
        if depth not in _DEPTHS.get(colour_type, ()):
            raise ValueError(f"there is no colour type {colour_type} of depth {depth}")
        pixels = samples = _samples(chunks[b"IDAT"], height, width, _SAMPLES[colour_type], depth, interlaced)
        transparency = chunks[b"tRNS"]
        if colour_type == _PALETTE:
            palette = np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3)
            if transparency:
                alpha = np.frombuffer(transparency.ljust(len(palette), b"\xff"), np.uint8, len(palette))
                palette = np.column_stack([palette, alpha])
            return looked_up(with_channels(palette, channels), samples[None, ..., 0])
        if depth < 8:
            pixels = samples * np.uint8(255 // (2**depth - 1))
        pixels = with_channels(pixels, channels)
        if transparency and colour_type in (_GREY, _RGB) and channels in (2, 4):
            pixels[(samples == np.frombuffer(transparency, ">u2")).all(-1), -1] = 0
        return pixels[None]


def _filtered(rows: Array, step: int) -> Array:
    """Each row of bytes, after the number of the filter that leaves the smallest residuals, as those residuals."""
    padded = np.zeros((len(rows) + 1, rows.shape[1] + step), np.int16)
    padded[1:, step:] = rows
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    to_left, to_up, to_corner = abs(up - corner), abs(left - corner), abs(left + up - 2 * corner)
    paeth = np.where(to_left <= np.minimum(to_up, to_corner), left, np.where(to_up <= to_corner, up, corner))
    residuals = np.stack([rows, *(rows - guess.astype(np.uint8) for guess in (left, up, (left + up) >> 1, paeth))])
    best = abs(residuals.view(np.int8)).view(np.uint8).sum(2, np.uint32).argmin(0)
    return np.column_stack([best.astype(np.uint8), residuals[best, np.arange(len(rows))]])


def encode(pixels: Array, level: int) -> bytes:
    """A file from uint8 or uint16 [height, width, 1 to 4]."""
    height, width, count = pixels.shape
    rows = np.ascontiguousarray(pixels, f">u{pixels.itemsize}").view(np.uint8).reshape(height, -1)
    compressor = zlib.compressobj(level, strategy=zlib.Z_FILTERED)
    chunks = (
        b"IHDR" + _HEADER.pack(width, height, 8 * pixels.itemsize, (_GREY, _GREY_ALPHA, _RGB, _RGBA)[count - 1], 0),
        b"IDAT" + compressor.compress(_filtered(rows, count * pixels.itemsize).tobytes()) + compressor.flush(),
        b"IEND",
    )
    return SIGNATURE + b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
