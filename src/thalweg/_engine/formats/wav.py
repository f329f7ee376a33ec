"""WAV files: a RIFF header, then chunks that each have a name and a size. One gives the format, and one the samples."""

import struct
from typing import NamedTuple

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand

_CHUNK, _FORMAT = struct.Struct("<4sI"), struct.Struct("<HHIIHH")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_WIDTHS = {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}  # in bits
_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")  # an extensible format's GUID is a plain tag, then this
_UNTIL_THE_END = 2**32 - 1  # the size that a program gives when it writes to a pipe
_CHUNKS_START = 12


class _Format(NamedTuple):
    tag: int
    channels: int
    rate: int
    width: int  # bytes in one sample of one channel


def _format(chunk: memoryview) -> _Format:
    if len(chunk) < _FORMAT.size:
        raise BadOperand(f"the WAV format chunk has {len(chunk)} bytes, but needs {_FORMAT.size}")
    tag, channels, rate, _, block, bits = _FORMAT.unpack_from(chunk)
    if tag == _EXTENSIBLE:
        if chunk[26:40] != _GUID_TAIL:
            raise BadOperand("the WAV file's extensible format has a missing or unknown subformat")
        tag = int.from_bytes(chunk[24:26], "little")
    if tag not in _WIDTHS:
        raise BadOperand(f"the WAV file is compressed, with format {tag:#x}; only PCM and float samples can be read")
    if bits not in _WIDTHS[tag]:
        raise BadOperand(f"the WAV file's samples have {bits} bits, not one of {list(_WIDTHS[tag])}")
    if not channels or block != channels * bits // 8:
        raise BadOperand(f"the WAV file claims {channels} channels of {bits} bits in blocks of {block} bytes")
    if not 0 < rate < 2**31:
        raise BadOperand(f"the WAV file claims a sample rate of {rate}")
    return _Format(tag, channels, rate, bits // 8)


def _parts(data: bytes) -> tuple[_Format, memoryview]:
    """The format and the samples' bytes. The RIFF header's own size is often wrong, and is not needed."""
    if data[:4] != b"RIFF" or data[8:_CHUNKS_START] != b"WAVE":
        raise BadOperand(f"the data is not a WAV file: it begins {data[:_CHUNKS_START]!r}")
    found: dict[bytes, memoryview] = {}
    rest = memoryview(data)[_CHUNKS_START:]
    while missing := [name for name in (b"fmt ", b"data") if name not in found]:
        if len(rest) < _CHUNK.size:
            raise BadOperand(f"the WAV file ends without a {missing[0].decode()!r} chunk")
        (name, size), rest = _CHUNK.unpack_from(rest), rest[_CHUNK.size :]
        if size > len(rest) and (name, size) != (b"data", _UNTIL_THE_END):
            raise BadOperand(f"the WAV file is truncated: its chunk {name!r} claims {size} bytes, but has {len(rest)}")
        if name in missing:
            found[name] = rest[:size]
        # A zero should pad a chunk to an even size, but some programs leave it out. No name begins with one.
        rest = rest[size + (size % 2 and rest[size : size + 1] == b"\0") :]
    return _format(found[b"fmt "]), found[b"data"]


def decode(data: bytes, most: int | None = None) -> tuple[Array, int]:
    """The first `most` samples, or all, as float32 [samples, channels]; and the sample rate."""
    (tag, channels, rate, width), body = _parts(data)
    block = channels * width
    stored = np.frombuffer(body, np.uint8, len(body) // block * block).reshape(-1, block)[:most]
    if tag == _FLOAT:
        return stored.view(f"<f{width}").astype(np.float32), rate
    if width == 1:  # only these are unsigned
        stored = stored ^ np.uint8(128)
    if width == 3:
        stored, width = np.pad(stored.reshape(-1, 3), [(0, 0), (1, 0)]).reshape(-1, 4 * channels), 4
    return np.multiply(stored.view(f"<i{width}"), 2.0 ** (1 - 8 * width), dtype=np.float32), rate


def encode(samples: Array, rate: int) -> bytes:
    """A file of int16 [samples, channels]."""
    channels, size = samples.shape[1], samples.nbytes
    total = len(b"WAVE") + 2 * _CHUNK.size + _FORMAT.size + size
    if not 0 < channels < 2**15 or not 0 < 2 * channels * rate < 2**32:
        raise BadOperand(f"a WAV file can't have {channels} channels at a sample rate of {rate}")
    if total >= 2**32:
        raise BadOperand(f"a WAV file can't hold {size} bytes of samples")
    format = _FORMAT.pack(_PCM, channels, rate, 2 * channels * rate, 2 * channels, 16)
    header = _CHUNK.pack(b"RIFF", total) + b"WAVE" + _CHUNK.pack(b"fmt ", len(format)) + format
    return header + _CHUNK.pack(b"data", size) + samples.astype("<i2", copy=False).tobytes()
