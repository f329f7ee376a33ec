"""The TFRecord format, and its writer. The reader is `routines.tfrecord.TFRecordReader`.

A record is its length in 8 bytes, a checksum of those, its data, and a checksum of that. Compression covers the whole
file.
"""

from __future__ import annotations

import functools
import struct
import threading
import zlib
from typing import Any

from thalweg._engine.base import errors
from thalweg._engine.formats import files, snappy
from thalweg._engine.formats.blocks import BLOCK_BYTES, SNAPPY, WINDOW_BITS, check_compression
from thalweg._engine.formats.encoding import Malformed, masked_crc32c

HEADER, FOOTER = 12, 4
_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


@functools.lru_cache(4096)
def _header(length: int) -> bytes:
    return (packed := _LENGTH.pack(length)) + _CHECKSUM.pack(masked_crc32c(packed))


def framed(record: bytes) -> bytes:
    """A record as a file holds it."""
    return b"".join((_header(len(record)), record, _CHECKSUM.pack(masked_crc32c(record))))


def record_end(data: bytes, start: int) -> int:
    """Where the record at `start` ends; or where its header does, if the data stops before that."""
    if start + HEADER > len(data):
        return start + HEADER
    (length,) = _LENGTH.unpack_from(data, start)
    if not data.startswith(_header(length), start):
        raise Malformed("a record's length doesn't match its checksum (is it a TFRecord file, and is it compressed?)")
    return start + HEADER + length + FOOTER


def contents(data: bytes, start: int, end: int) -> bytes:
    """The verified data of a whole record."""
    record = data[start + HEADER : end - FOOTER]
    if _CHECKSUM.unpack_from(data, end - FOOTER)[0] != masked_crc32c(record):
        raise Malformed("a record's data doesn't match its checksum")
    return record


class Writer:
    """Writes a new file, in place so that it can be read as it grows. Threads may share it.

    Records are gathered until they fill `buffer_bytes`, and then compressed with zlib's `flush_mode`. `tuning` is for
    `zlib.compressobj`.
    """

    def __init__(
        self,
        target: files.Name | files.File,
        compression: str = "",
        buffer_bytes: int = BLOCK_BYTES,
        flush_mode: int = zlib.Z_NO_FLUSH,
        **tuning: int,
    ) -> None:
        self._deflater: Any = snappy.Compressor() if check_compression(compression) == SNAPPY else None
        if compression in WINDOW_BITS:
            window = tuning.pop("wbits", zlib.MAX_WBITS)
            if window <= zlib.MAX_WBITS:  # zlib takes the kind of header from the same number
                window += WINDOW_BITS[compression] - zlib.MAX_WBITS
            try:
                if not zlib.Z_NO_FLUSH <= flush_mode <= zlib.Z_FULL_FLUSH:
                    raise ValueError(f"flush_mode is {flush_mode}")
                self._deflater = zlib.compressobj(wbits=window, **tuning)  # type: ignore[arg-type]
            except (ValueError, zlib.error) as problem:
                raise errors.InvalidArgumentError(None, None, f"zlib refuses these options: {problem}.") from None
        self._file = target if isinstance(target, files.File) else files.open_file(target, "wb")
        self._lock, self._closed = threading.Lock(), False
        self._pending, self._buffer_bytes, self._flush_mode = bytearray(), buffer_bytes, flush_mode

    def _check_open(self) -> None:
        if self._closed:
            raise errors.FailedPreconditionError(None, None, f"The writer of {self._file.name} is closed.")

    def _drain(self, flush_mode: int) -> None:
        data, self._pending = self._pending, bytearray()
        self._file.write(self._deflater.compress(data) + self._deflater.flush(flush_mode) if self._deflater else data)

    def write(self, record: bytes) -> None:
        data = framed(record)
        with self._lock:
            self._check_open()
            self._pending += data
            if len(self._pending) >= self._buffer_bytes:
                self._drain(self._flush_mode)

    def flush(self) -> None:
        """Lets readers see the records so far."""
        with self._lock:
            self._check_open()
            self._drain(zlib.Z_SYNC_FLUSH)
            self._file.flush()

    def finish(self) -> None:
        """Ends the records in place of `close`, for a caller that gave an open file and will close it."""
        self._closed = True
        self._drain(zlib.Z_FINISH)

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                with self._file:
                    self.finish()
