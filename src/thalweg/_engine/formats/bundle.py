"""Reads tensor bundles: the `.index` and `.data-*` files of a checkpoint or SavedModel."""

from __future__ import annotations

import contextlib
import math
import re
import threading
import weakref
from collections.abc import Iterator, KeysView
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.formats import boxes, encoding, files, schemas, table, values
from thalweg._engine.formats.boxes import Box, Shape
from thalweg._engine.formats.encoding import Malformed

FORMAT_VERSION = 1
MAX_SHARDS = 99999  # their names have room for no more
_MAX_HELD = 64  # data files that one reader keeps open
_SLICE_PREFIX = b"\0"  # starts the keys under which the parts of a partitioned tensor are stored


class _Entry(NamedTuple):
    proto: Any
    shape: Shape


def index_path(prefix: str) -> str:
    """The name of a bundle's index."""
    return f"{prefix}.index"


def data_path(prefix: str, shard: int, count: int) -> str:
    """The name of one of a bundle's `count` data files."""
    return f"{prefix}.data-{shard:05d}-of-{count:05d}"


def data_paths(prefix: str, count: int) -> list[str]:
    """The names of all of a bundle's data files."""
    return [data_path(prefix, shard, count) for shard in range(count)]


def is_data_file(path: str, prefix: str) -> bool:
    """Whether `data_path` could give this name for this prefix."""
    return re.fullmatch(re.escape(prefix) + r"\.data-\d{5}-of-\d{5}", path) is not None


def encode_key(key: str) -> bytes:
    """A key as the index holds it."""
    return key.encode(errors="surrogateescape")


def decode_key(key: bytes) -> str:
    """The inverse of `encode_key`."""
    return key.decode(errors="surrogateescape")


def _unsupported(prefix: str, cause: str) -> errors.UnimplementedError:
    return errors.UnimplementedError(None, None, f"Thalweg can't read from the checkpoint {prefix}: {cause}.")


def read_index(prefix: str) -> tuple[int, dict[bytes, _Entry]]:
    """A bundle's number of shards, and its checked entries."""
    path = index_path(prefix)
    rows = table.read_table(path)
    with table.locating_damage(path, 0, "the header"):
        if not rows or rows[0].key:
            raise Malformed("it is missing, so this table is not the index of a checkpoint")
        header = _parse("BundleHeaderProto", rows[0].value)
        if not 0 <= header.num_shards <= MAX_SHARDS:
            raise Malformed(f"it claims {header.num_shards} shards")
    if header.endianness != header.LITTLE:
        raise _unsupported(prefix, "it is big-endian")
    if header.version.min_consumer > FORMAT_VERSION or FORMAT_VERSION in header.version.bad_consumers:
        raise _unsupported(prefix, f"it has format version {header.version.producer}")
    entries = {}
    for row in rows[1:]:
        with table.locating_damage(path, row.offset, f"the entry for {decode_key(row.key)!r}"):
            entries[row.key] = _read_entry(row.value, header.num_shards)
    return header.num_shards, entries


def _read_entry(data: bytes, shards: int) -> _Entry:
    proto = _parse("BundleEntryProto", data)
    if proto.dtype <= 0:
        raise Malformed("it has no data type")
    if not 0 <= proto.shard_id < shards:
        raise Malformed(f"it names shard {proto.shard_id} of {shards}")
    if proto.offset < 0 or proto.size < 0:
        raise Malformed("its offset or size is negative")
    shape = values.array_shape(proto.shape)
    if not all(boxes.fits(boxes.from_proto(part), shape) for part in proto.slices):
        raise Malformed("one of its slices lies outside it")
    return _Entry(proto, shape)


class BundleReader:
    """The tensors saved under a path prefix, such as "model/variables/variables".

    The index is read at once, and a data file only during `read`. There is nothing to close, and threads can share
    a reader. A missing file or key raises NotFoundError, and a damaged file DataLossError.
    """

    def __init__(self, prefix: files.Name) -> None:
        self.prefix = files.path_of(prefix)
        self._num_shards, self._all = read_index(self.prefix)
        self._entries = {decode_key(key): x for key, x in self._all.items() if not key.startswith(_SLICE_PREFIX)}
        self._held: dict[str, files.File] = {}
        self._lock = threading.Lock()

    def hold_files(self) -> None:
        """Keeps data files open while the reader lives, so that it outlasts their deletion or replacement."""
        for path in data_paths(self.prefix, self._num_shards)[:_MAX_HELD]:
            with contextlib.suppress(errors.OpError):  # if it is needed, reading will say what is wrong
                self._held[path] = files.open_file(path)
        weakref.finalize(self, _close_all, self._held)

    def release_files(self) -> None:
        """Undoes `hold_files`."""
        with self._lock:
            _close_all(self._held)

    def _path(self, proto: Any) -> str:
        return data_path(self.prefix, proto.shard_id, self._num_shards)

    def _entry(self, key: str) -> _Entry:
        try:
            return self._entries[key]
        except KeyError:
            raise errors.NotFoundError(None, None, f"The checkpoint {self.prefix} has no tensor {key!r}.") from None

    def keys(self) -> KeysView[str]:
        """The tensors' keys, sorted."""
        return self._entries.keys()

    def entries(self) -> dict[bytes, Any]:
        """The index's messages, by key."""
        return {key: entry.proto for key, entry in self._all.items()}

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def dtype(self, key: str) -> DType:
        """The type of a tensor's elements."""
        enum = self._entry(key).proto.dtype
        try:
            return values.decode_dtype(enum)
        except errors.UnimplementedError:
            cause = f"{key!r} has the data type {schemas.enum_name('DataType', enum)}"
            raise _unsupported(self.prefix, cause) from None

    def shape(self, key: str) -> TensorShape:
        """The shape of a tensor."""
        return TensorShape.of(self._entry(key).shape)

    def read(self, key: str, box: Box | None = None) -> np.ndarray:
        """A tensor's verified value, or a box that fits it, in a new array. Strings come as an object array."""
        entry, dtype = self._entry(key), self.dtype(key)
        if not dtype.is_numpy_compatible:
            raise _unsupported(self.prefix, f"{key!r} is a {dtype.name} tensor")
        wanted = boxes.slices(box or boxes.whole(entry.shape), entry.shape)
        if entry.proto.slices:
            return self._assemble(key, dtype, wanted)
        return self._stored(key, entry, dtype)[wanted].copy() if box else self._stored(key, entry, dtype)

    def check(self, key: str, spec: str, dtype: DType) -> tuple[Shape, Box]:
        """The full shape and the box for a slice given as text. Raises unless it has this dtype and full shape."""
        (wanted, box), shape = boxes.parse_spec(spec), self._entry(key).shape
        if self.dtype(key) is not dtype or (box and wanted != shape):
            found, asked = f"{self.dtype(key).name} {shape}", f"{dtype.name} {wanted if box else ''}".rstrip()
            message = f"{key!r} in the checkpoint {self.prefix} is {found}, but {asked} is needed."
            raise errors.InvalidArgumentError(None, None, message)
        return shape, box or boxes.whole(shape)

    def read_as(self, key: str, spec: str, dtype: DType) -> np.ndarray:
        """`read`, after `check`."""
        _, box = self.check(key, spec, dtype)
        return self.read(key, box if spec else None)

    def _assemble(self, key: str, dtype: DType, wanted: tuple[slice, ...]) -> np.ndarray:
        """Fills a box from the slices that meet it. They are read first, which shows that the size is real."""
        proto, shape = self._entry(key)
        found = []
        for box in set(map(boxes.from_proto, proto.slices)):
            held = boxes.slices(box, shape)
            common = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(held, wanted)]
            if all(start < stop for start, stop in common):
                part = self._all.get(boxes.slice_key(encode_key(key), box))
                with table.locating_damage(index_path(self.prefix), 0, f"the entry for {key!r}"):
                    if part is None or (part.shape, part.proto.dtype) != (boxes.sizes(box, shape), proto.dtype):
                        raise Malformed(f"the slice {boxes.format_spec(shape, box)!r} has no entry that fits it")
                found.append((_within(common, wanted), self._stored(key, part, dtype)[_within(common, held)]))
        sizes = tuple(axis.stop - axis.start for axis in wanted)
        if sum(part.size for _, part in found) >= math.prod(sizes):
            result, filled = np.empty(sizes, dtype.numpy), np.zeros(sizes, bool)
            for place, array in found:
                result[place], filled[place] = array, True
            if filled.all():
                return result
        message = f"The slices of {key!r} in the checkpoint {self.prefix} don't cover all that was asked for."
        raise errors.InvalidArgumentError(None, None, message)

    @contextlib.contextmanager
    def _opened(self, path: str) -> Iterator[files.File]:
        with self._lock:
            if path in self._held:
                yield self._held[path]
                return
        with files.open_file(path) as file:
            yield file

    def _stored(self, key: str, entry: _Entry, dtype: DType) -> np.ndarray:
        proto, count, path = entry.proto, math.prod(entry.shape), self._path(entry.proto)
        with table.locating_damage(path, proto.offset, f"the tensor {key!r}"):
            if dtype is not dtypes.string and proto.size != count * dtype.size:
                raise Malformed(f"its shape needs {count * dtype.size} bytes, but the index gives it {proto.size}")
            with self._opened(path) as file:
                raw = file.read_range(proto.offset, proto.size)
            if dtype is dtypes.string:
                return _decode_strings(raw.tobytes(), count, proto.crc32c).reshape(entry.shape)
            encoding.check_crc32c(proto.crc32c, raw)
            return encoding.view_elements(raw, dtype.numpy).reshape(entry.shape)


def _close_all(held: dict[str, files.File]) -> None:
    while held:
        held.popitem()[1].close()


def held_reader(prefix: files.Name) -> BundleReader:
    """A reader of one version of a bundle, even if another process replaces it. Only local files can be held."""
    path = index_path(files.path_of(prefix))
    if not files.is_local(path):
        return BundleReader(prefix)
    while True:
        before, reader = files.read(path), BundleReader(prefix)
        reader.hold_files()
        if files.read(path) == before:
            return reader


def _within(bounds: list[tuple[int, int]], outer: tuple[slice, ...]) -> tuple[Any, ...]:
    return *(slice(start - axis.start, stop - axis.start) for (start, stop), axis in zip(bounds, outer)), ...


def _parse(name: str, data: bytes) -> Any:
    try:
        return schemas.message(name).FromString(data)
    except DecodeError:
        raise Malformed(f"it is not a valid {name}") from None


def fixed_width(lengths: list[int]) -> bytes:
    """The lengths of strings as their checksums take them, which is not as they are stored."""
    return b"".join([length.to_bytes(8 if length >> 32 else 4, "little") for length in lengths])


def _decode_strings(data: bytes, count: int, crc: int) -> np.ndarray:
    """Decodes varint lengths, a checksum of the lengths, and then the strings themselves."""
    lengths, position = encoding.read_varints(data, 0, count)
    strings = encoding.split_strings(data, position + 4, lengths)
    encoding.check_crc32c(crc, fixed_width(lengths), np.frombuffer(data, np.uint8)[position:])
    return strings
