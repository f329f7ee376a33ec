"""Reads tensor bundles: the `.index` and `.data-*` files of a checkpoint or SavedModel."""

from __future__ import annotations

import math
import os
from collections.abc import KeysView
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.formats import encoding, files, schemas, table, values
from thalweg._engine.formats.encoding import Malformed

_FORMAT_VERSION = 1
_SLICE_PREFIX = b"\0"  # starts the keys under which the parts of a partitioned tensor are stored


class _Entry(NamedTuple):
    proto: Any
    shape: tuple[int, ...]


class BundleReader:
    """The tensors saved under a path prefix, such as "model/variables/variables".

    The index is read at once, and a data file only during `read`, so there is nothing to close and threads can share
    a reader. A missing file or key raises NotFoundError, and a damaged file DataLossError.
    """

    def __init__(self, prefix: str | os.PathLike[str]) -> None:
        self.prefix = os.fspath(prefix)
        path = f"{self.prefix}.index"
        rows = table.read_table(path)
        with table.locating_damage(path, 0, "the header"):
            if not rows or rows[0].key:
                raise Malformed("it is missing, so this table is not the index of a checkpoint")
            self._num_shards = self._read_header(rows[0].value)
        self._entries: dict[str, _Entry] = {}
        for row in rows[1:]:
            if not row.key.startswith(_SLICE_PREFIX):
                key = row.key.decode(errors="surrogateescape")
                with table.locating_damage(path, row.offset, f"the entry for {key!r}"):
                    self._entries[key] = self._read_entry(row.value)

    def _read_header(self, data: bytes) -> int:
        header = _parse("BundleHeaderProto", data)
        if header.endianness != header.LITTLE:
            raise self._unsupported("it is big-endian")
        if header.version.min_consumer > _FORMAT_VERSION or _FORMAT_VERSION in header.version.bad_consumers:
            raise self._unsupported(f"it has format version {header.version.producer}")
        return header.num_shards

    def _read_entry(self, data: bytes) -> _Entry:
        proto = _parse("BundleEntryProto", data)
        if proto.dtype <= 0:
            raise Malformed("it has no data type")
        if not 0 <= proto.shard_id < self._num_shards:
            raise Malformed(f"it names shard {proto.shard_id} of {self._num_shards}")
        if proto.offset < 0 or proto.size < 0:
            raise Malformed("its offset or size is negative")
        return _Entry(proto, values.array_shape(proto.shape))

    def _unsupported(self, cause: str) -> errors.UnimplementedError:
        return errors.UnimplementedError(None, None, f"Thalweg can't read from the checkpoint {self.prefix}: {cause}.")

    def _entry(self, key: str) -> _Entry:
        try:
            return self._entries[key]
        except KeyError:
            raise errors.NotFoundError(None, None, f"The checkpoint {self.prefix} has no tensor {key!r}.") from None

    def keys(self) -> KeysView[str]:
        """The tensors' keys, sorted."""
        return self._entries.keys()

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def dtype(self, key: str) -> DType:
        """The type of a tensor's elements."""
        enum = self._entry(key).proto.dtype
        try:
            return values.decode_dtype(enum)
        except errors.UnimplementedError:
            raise self._unsupported(f"{key!r} has the data type {schemas.enum_name('DataType', enum)}") from None

    def shape(self, key: str) -> TensorShape:
        """The shape of a tensor."""
        return TensorShape.of(self._entry(key).shape)

    def read(self, key: str) -> np.ndarray:
        """A tensor's verified value in a new, writable array. Strings come as an object array of bytes."""
        proto, shape = self._entry(key)
        dtype = self.dtype(key)
        if proto.slices:
            raise self._unsupported(f"{key!r} is partitioned into slices")
        if not dtype.is_numpy_compatible:
            raise self._unsupported(f"{key!r} is a {dtype.name} tensor")
        count = math.prod(shape)
        path = f"{self.prefix}.data-{proto.shard_id:05d}-of-{self._num_shards:05d}"
        with table.locating_damage(path, proto.offset, f"the tensor {key!r}"):
            if dtype is dtypes.string:
                data = files.read_range(path, proto.offset, proto.size).tobytes()
                return _decode_strings(data, count, proto.crc32c).reshape(shape)
            if proto.size != count * dtype.size:
                raise Malformed(f"its shape needs {count * dtype.size} bytes, but the index gives it {proto.size}")
            raw = files.read_range(path, proto.offset, proto.size)
            encoding.check_crc32c(proto.crc32c, raw)
            return encoding.view_elements(raw, dtype.numpy).reshape(shape)


def _parse(name: str, data: bytes) -> Any:
    try:
        return schemas.message(name).FromString(data)
    except DecodeError:
        raise Malformed(f"it is not a valid {name}") from None


def _decode_strings(data: bytes, count: int, crc: int) -> np.ndarray:
    """Decodes varint lengths, a checksum of the lengths, and then the strings themselves."""
    lengths, position = encoding.read_varints(data, 0, count)
    strings = encoding.split_strings(data, position + 4, lengths)
    # The checksum takes the lengths at fixed width, not as stored. It covers their own checksum too.
    fixed_width = b"".join([length.to_bytes(8 if length >> 32 else 4, "little") for length in lengths])
    encoding.check_crc32c(crc, fixed_width, np.frombuffer(data, np.uint8)[position:])
    return strings
