"""GIF. As in TensorFlow, each frame is painted over the one before, and the first over black."""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats.images.pixels import check_size, looked_up, reading, unpacked, with_channels

_IMAGE, _EXTENSION, _TRAILER, _GRAPHIC_CONTROL = 0x2C, 0x21, 0x3B, 0xF9
_HAS_PALETTE, _INTERLACED = 0x80, 0x40


class _Frame(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    interlaced: bool
    palette: Array
    transparent: int | None
    code_size: int
    blocks: bytes


def _fields(file: io.BytesIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _palette(file: io.BytesIO, flags: int, default: Array) -> Array:
    if not flags & _HAS_PALETTE:
        return default
    return np.array(_fields(file, f"{6 << (flags & 7)}B"), np.uint8).reshape(-1, 3)


def _blocks(file: io.BytesIO) -> bytes:
    """A run of blocks, with the byte that gives each one's length."""
    parts = []
    while (length := file.read(1))[0]:
        parts += [length, file.read(length[0])]
    return b"".join(parts)


def _frames(file: io.BytesIO, shared_palette: Array) -> Iterator[_Frame]:
    transparent = None
    while (kind := file.read(1)[0]) != _TRAILER:
        if kind == _EXTENSION:
            label, blocks = file.read(1)[0], _blocks(file)
            if label == _GRAPHIC_CONTROL:
                transparent = blocks[4] if blocks[1] & 1 else None
        elif kind == _IMAGE:
            left, top, width, height, flags = _fields(file, "<4HB")
            palette, interlaced = _palette(file, flags, shared_palette), bool(flags & _INTERLACED)
            yield _Frame(left, top, width, height, interlaced, palette, transparent, file.read(1)[0], _blocks(file))
            transparent = None
        else:
            raise ValueError(f"a block has the unknown type {kind}")


def decode(data: bytes, channels: int, first_only: bool) -> Array:
    """Frames of uint8, as large as the largest that the file holds."""
    file = io.BytesIO(data)
    with reading("GIF"):
        (flags,) = _fields(file, "<10xB2x")
        frames = list(_frames(file, _palette(file, flags, np.empty((0, 3), np.uint8))))
        height, width = max((f.height for f in frames), default=0), max((f.width for f in frames), default=0)
        frames = frames[:1] if first_only else frames
        check_size(height, width, len(frames))
        result = np.zeros((len(frames), height, width, 3), np.uint8)
        for number, frame in enumerate(frames):
            check_size(frame.height, frame.width)
            if number:
                result[number] = result[number - 1]
            indices = unpacked("P", frame.height, frame.width, frame.blocks, "gif", frame.code_size, frame.interlaced)
            target = result[number, frame.top : frame.top + frame.height, frame.left : frame.left + frame.width]
            indices = indices[: target.shape[0], : target.shape[1]]
            if frame.transparent is None and target.size:
                target[...] = looked_up(frame.palette, indices[..., 0])
            elif target.size:
                opaque = indices != frame.transparent
                np.copyto(target, looked_up(frame.palette, (indices * opaque)[..., 0]), where=opaque)
    return with_channels(result, channels)
