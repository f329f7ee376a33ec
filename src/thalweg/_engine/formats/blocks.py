"""Streams the records of a plain or compressed file in blocks: lines of text, or records of one length.

`TFRecordReader`, in `routines.tfrecord`, is a third such reader.
"""

from __future__ import annotations

import abc
import weakref
import zlib
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.formats import files, snappy
from thalweg._engine.formats.encoding import Malformed

BLOCK_BYTES = 1 << 18
LONGEST = 1 << 31  # bytes in one record
WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
SNAPPY = "SNAPPY"
_COMPRESSED_PIECE = 1 << 16


def check_compression(compression: str) -> str:
    """Raises InvalidArgumentError unless this names a way to compress a file, or is empty."""
    if compression not in ("", SNAPPY, *WINDOW_BITS):
        message = f"compression_type must be '', ZLIB, GZIP or SNAPPY, not {compression!r}."
        raise errors.InvalidArgumentError(None, None, message)
    return compression


class Block(NamedTuple):
    """An object vector of one or more records, and for each the `position` from which the next one is read."""

    records: Array
    ends: Array


class _Inflater:
    """The bytes that a compressed file stands for. It may hold several streams, end to end."""

    def __init__(self, file: files.File, compression: str) -> None:
        self._file, self._compression = file, compression
        self._stream = zlib.decompressobj(WINDOW_BITS[compression])
        self._unread, self._offset = b"", 0

    def read(self, size: int) -> bytes:
        """Up to `size` bytes. There are none only at the end."""
        while True:
            if not self._unread:
                self._unread = self._file.read(_COMPRESSED_PIECE)
            if self._stream.eof and not self._unread:
                return b""
            if self._stream.eof:
                self._stream = zlib.decompressobj(WINDOW_BITS[self._compression])
            given, stream = self._unread, self._stream
            try:
                data = stream.decompress(given, size)
            except zlib.error as problem:
                raise self._damage(f"or soon after: it is not valid {self._compression} ({problem})") from None
            self._unread = stream.unused_data if stream.eof else stream.unconsumed_tail
            self._offset += len(given) - len(self._unread)
            if data:
                return data
            if not (given or stream.eof):
                raise self._damage(f"where it is truncated: its {self._compression} stream has no end")

    def _damage(self, cause: str) -> errors.DataLossError:
        return errors.DataLossError(None, None, f"{self._file.name} is damaged at offset {self._offset}, {cause}.")


class BlockReader(abc.ABC):
    """Reads from `position` on, holding about `block_bytes` or one record, whichever is more.

    A position is an offset in the uncompressed data. Records that could be read are given out before damage
    raises DataLossError. At the end of a file that is still growing, `read` may be called again.
    """

    def __init__(
        self, name: files.Name, compression: str = "", position: int = 0, block_bytes: int = BLOCK_BYTES
    ) -> None:
        check_compression(compression)
        self._file = files.open_file(name)
        self.close = weakref.finalize(self, self._file.close)
        self._source: files.File | _Inflater | snappy.Expander = self._file
        if compression:
            self._source = snappy.Expander(self._file) if compression == SNAPPY else _Inflater(self._file, compression)
        self._block_bytes, self._buffer, self.position = max(block_bytes, 1), b"", 0
        self._skip(position)

    @abc.abstractmethod
    def _split(self, data: bytes) -> Block | int:
        """The whole records that start the data, with their ends in it; or else the least size that could hold one."""

    @abc.abstractmethod
    def _finish(self, rest: bytes) -> Block | None:
        """Deals with the bytes after the last whole record."""

    def _skip(self, position: int) -> None:
        if self._source is not self._file:
            while self.position < position and (data := self._source.read(min(position - self.position, BLOCK_BYTES))):
                self.position += len(data)
        elif position > 0:
            self.position = self._file.seek(min(position, self._file.size()))
        if self.position != position:
            raise self._damage(f"reading was to start at offset {position}, which the file doesn't reach")

    def _damage(self, cause: object) -> errors.DataLossError:
        place = f"offset {self.position}{'' if self._source is self._file else ' of its uncompressed data'}"
        return errors.DataLossError(None, None, f"{self._file.name} is damaged at {place}: {cause}.")

    def _fill(self, needed: int) -> bool:
        """Grows the buffer to this size or more, and says whether it could. Only bytes that exist take memory."""
        if needed > LONGEST:
            if self._source is self._file and self.position + needed > self._file.size():
                raise self._damage(f"the record takes {needed} bytes, but the file is truncated at {self._file.size()}")
            cause = f"has a record at offset {self.position} that is over the limit of {LONGEST} bytes"
            raise errors.ResourceExhaustedError(None, None, f"{self._file.name} {cause}.")
        pieces, size = [self._buffer] if self._buffer else [], len(self._buffer)
        goal = max(needed, min(2 * size, LONGEST))  # doubling, so that a long line isn't searched over and over
        try:
            while size < goal and (piece := self._source.read(max(min(goal - size, 1 << 24), self._block_bytes))):
                pieces.append(piece)
                size += len(piece)
        except errors.DataLossError:
            if size < needed:  # otherwise it can wait for the next read
                raise
        finally:
            self._buffer = b"".join(pieces)
        return size >= needed

    def read(self) -> Block | None:
        """The next records, or None at the end."""
        try:
            block: Block | int | None = self._split(self._buffer)
            while isinstance(block, int):
                block = self._split(self._buffer) if self._fill(block) else self._finish(self._buffer)
        except Malformed as cause:
            raise self._damage(cause) from None
        if block is None:
            return None
        start, used = self.position, int(block.ends[-1])
        self._buffer, self.position = self._buffer[used:], start + used
        return Block(block.records, block.ends + start)

    def __iter__(self) -> Iterator[Block]:
        while (block := self.read()) is not None:
            yield block

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class LineReader(BlockReader):
    """Lines without their ends. As in TensorFlow, carriage returns are dropped wherever they are."""

    def _split(self, data: bytes) -> Block | int:
        if b"\n" not in data:
            return len(data) + 1
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
        return Block(np.fromiter(data.replace(b"\r", b"").split(b"\n"), object, len(ends)), ends)

    def _finish(self, rest: bytes) -> Block | None:
        line = rest.replace(b"\r", b"")
        return Block(np.array([line], object), np.array([len(rest)])) if line else None


class FixedLengthReader(BlockReader):
    """Records of `record_bytes` each, between a header and a footer."""

    def __init__(
        self,
        name: files.Name,
        compression: str = "",
        position: int = 0,
        block_bytes: int = BLOCK_BYTES,
        *,
        record_bytes: int,
        header_bytes: int = 0,
        footer_bytes: int = 0,
    ) -> None:
        if record_bytes <= 0 or min(header_bytes, footer_bytes) < 0:
            raise errors.InvalidArgumentError(
                None, None, "record_bytes must be positive, and header_bytes and footer_bytes must not be negative."
            )
        super().__init__(name, compression, position or header_bytes, block_bytes)
        self._size, self._footer = record_bytes, footer_bytes

    def _split(self, data: bytes) -> Block | int:
        count = (len(data) - self._footer) // self._size
        if count <= 0:
            return self._size + self._footer
        return Block(np.frombuffer(data, f"V{self._size}", count).astype(object), np.arange(1, count + 1) * self._size)

    def _finish(self, rest: bytes) -> None:
        if len(rest) != self._footer:
            raise Malformed(
                f"it ends after {len(rest)} more bytes, but a record takes {self._size} and the footer {self._footer}"
            )
