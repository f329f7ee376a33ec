"""Writing TFRecord files."""

from __future__ import annotations

import dataclasses
import weakref
from typing import Any, Self

from thalweg._engine.formats import files, tfrecord


class TFRecordCompressionType:
    """TensorFlow 1's numbers for the kinds of compression."""

    NONE, ZLIB, GZIP = range(3)


_COMPRESSIONS = ("", "ZLIB", "GZIP")


@dataclasses.dataclass(eq=False)
class TFRecordOptions:
    """How a TFRecord file is compressed: "GZIP", "ZLIB" or not at all. The other fields tune zlib.

    `output_buffer_size` has no effect, since Python's zlib sizes its own output.
    """

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    compression_type_map = dict(enumerate(_COMPRESSIONS))  # noqa: RUF012

    def __post_init__(self) -> None:
        self.get_compression_type_string(self)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The name of the compression that some options, a name or a number stand for. It is empty for none."""
        while isinstance(options, TFRecordOptions):
            options = options.compression_type
        name = cls.compression_type_map.get(options or 0, options)
        if name not in _COMPRESSIONS:
            raise ValueError(f"compression_type must be one of {_COMPRESSIONS}, not {options!r}.")
        return name


class TFRecordWriter:
    """Writes records to a new file. As a context manager, it closes the file."""

    def __init__(self, path: files.Name, options: TFRecordOptions | str | None = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        tuning: dict[str, Any] = {
            "buffer_bytes": options.input_buffer_size,
            "flush_mode": options.flush_mode,
            "wbits": options.window_bits,
            "level": options.compression_level,
            "method": options.compression_method,
            "memLevel": options.mem_level,
            "strategy": options.compression_strategy,
        }
        given = {key: value for key, value in tuning.items() if value is not None}
        self._writer = tfrecord.Writer(path, options.get_compression_type_string(options), **given)
        self._close = weakref.finalize(self, self._writer.close)  # many programs never close their writers

    def write(self, record: bytes | str) -> None:
        """Adds a record."""
        if not isinstance(record, bytes):
            record = record.encode() if isinstance(record, str) else _as_bytes(record)
        self._writer.write(record)

    def flush(self) -> None:
        """Lets readers see the records so far, except on an object store, where the file appears when it is closed."""
        self._writer.flush()

    def close(self) -> None:
        """Finishes the file."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _as_bytes(record: Any) -> bytes:
    if not isinstance(record, bytearray | memoryview):
        raise TypeError(f"A record must be bytes or a string, not {type(record).__name__}.")
    return bytes(record)
