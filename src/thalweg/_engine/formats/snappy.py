"""Snappy's raw blocks, and TensorFlow's framing, in which each follows its size in four big-endian bytes.

Few files are compressed so, and cramjam is imported only for them.
"""

from __future__ import annotations

from thalweg._engine.base import errors
from thalweg._engine.formats import files
from thalweg._engine.formats.encoding import Malformed

_CHUNK = 1 << 17  # TensorFlow can't read one that passes 256 KiB, before compression or after
_MOST_GROWTH = 22  # three bytes can stand for 64


def expanded(block: bytes) -> bytes:
    """What a raw block stands for. Raises Malformed if it is not one."""
    import cramjam

    try:
        if (size := cramjam.snappy.decompress_raw_len(block)) > _MOST_GROWTH * len(block):
            raise Malformed(f"its {len(block)} compressed bytes can't hold {size}")
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError as problem:
        raise Malformed(f"it can't be expanded: {problem}") from None


class Compressor:
    """Like one of zlib's, but it keeps nothing back."""

    def compress(self, data: bytes | bytearray) -> bytes:
        import cramjam

        chunks = [bytes(cramjam.snappy.compress_raw(data[at : at + _CHUNK])) for at in range(0, len(data), _CHUNK)]
        return b"".join([len(chunk).to_bytes(4, "big") + chunk for chunk in chunks])

    def flush(self, mode: int) -> bytes:
        return b""


class Expander:
    """The bytes that such a file stands for."""

    def __init__(self, file: files.File) -> None:
        self._file, self._unread, self._offset = file, b"", 0
        self._cause: object = None  # of the damage, which every later read must report too

    def _chunk(self, header: bytes) -> bytes:
        size = int.from_bytes(header, "big")
        if len(header) < 4 or self._offset + 4 + size > self._file.size():
            raise Malformed("the chunk is cut short")
        data = expanded(self._file.read(size))
        self._offset += 4 + size
        return data

    def read(self, size: int) -> bytes:
        """Up to `size` bytes. There are none only at the end."""
        try:
            while not (self._unread or self._cause) and (header := self._file.read(4)):
                self._unread = self._chunk(header)
        except Malformed as problem:
            self._cause = str(problem)
        if self._cause:
            message = f"{self._file.name} is damaged at offset {self._offset}: it is not valid SNAPPY ({self._cause})."
            raise errors.DataLossError(None, None, message)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data
