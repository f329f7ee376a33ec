"""Reading a TFRecord file without `tf.data`."""

from collections.abc import Iterator
from typing import Any, Self

from thalweg._engine.formats import files
from thalweg._engine.routines.tfrecord import TFRecordReader
from thalweg.io._records import TFRecordOptions


class _Records:
    """Unlike a generator, it can go on after it has stopped or failed, when the file has grown."""

    def __init__(self, reader: TFRecordReader) -> None:
        self._reader, self.close = reader, reader.close
        self._block: Iterator[bytes] = iter(())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        if (record := next(self._block, None)) is not None:
            return record
        self._block = iter(next(iter(self._reader)).records.tolist())
        return next(self._block)


def tf_record_iterator(path: files.Name, options: Any = None) -> Iterator[bytes]:
    """The records of a TFRecord file. `options` names its compression."""
    return _Records(TFRecordReader(path, TFRecordOptions.get_compression_type_string(options)))
