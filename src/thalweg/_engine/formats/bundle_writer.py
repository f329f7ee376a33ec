"""Writes tensor bundles, so that a crash at any moment leaves the old bundle or the new one, whole.

A bundle is an index and data files, and only one file can be replaced at a time. But the index says how many shards
there are, and that number is in the data files' names. So new data goes under names that the old index doesn't use,
and replacing the index switches over. If the usual names were taken, the data is first claimed to have one more shard,
then linked to the usual names, and the index is replaced again. Each state on the way is a plain TensorFlow bundle.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.formats import boxes, bundle, encoding, files, schemas, table
from thalweg._engine.formats.artifacts import Entries
from thalweg._engine.formats.boxes import Box, Shape

_CHUNK = 1 << 19  # it is still in the cache when it has been checksummed and is written


class Piece(NamedTuple):
    """A tensor to store, or one `box` of a tensor of `full_shape`. Only a quantised `dtype` need be given."""

    key: str
    array: np.ndarray
    dtype: DType | None = None
    full_shape: Shape = ()
    box: Box = ()


def piece(key: str, spec: str, array: np.ndarray, dtype: DType) -> Piece:
    """A piece whose place is given as a text, which is empty for a whole tensor."""
    shape, box = boxes.parse_spec(spec)
    if box and boxes.sizes(box, shape) != array.shape:
        raise errors.BadOperand(f"{key!r} has the shape {array.shape}, which is not that of the slice {spec!r}")
    return Piece(key, array, dtype, shape, box)


class _Index:
    """The entries of a bundle that is being made."""

    def __init__(self) -> None:
        self.entries: dict[bytes, Any] = {}

    def add(self, key: bytes, entry: Any) -> None:
        """Adds an entry. Those that list slices of one tensor are joined."""
        known = self.entries.setdefault(key, entry)
        if known is not entry:
            if not (known.slices and entry.slices and (known.dtype, known.shape) == (entry.dtype, entry.shape)):
                raise errors.InvalidArgumentError(None, None, f"A checkpoint can't hold two tensors named {key!r}.")
            known.slices.extend(entry.slices)

    def declare(self, piece: Piece, shard: int) -> Any:
        """Adds the entry for a piece, and returns it to be told where the data is."""
        dtype, key = piece.dtype or dtypes.as_dtype(piece.array.dtype), bundle.encode_key(piece.key)
        if not key or not dtype.is_numpy_compatible:
            cause = f"{piece.key!r}, which is a {dtype.name} tensor" if key else "a tensor with no name"
            raise errors.InvalidArgumentError(None, None, f"A checkpoint can't hold {cause}.")
        entry = functools.partial(schemas.message("BundleEntryProto"), dtype=dtype.as_datatype_enum)
        if piece.box and piece.array.shape != piece.full_shape:
            self.add(key, entry(shape=_shape(piece.full_shape), slices=[boxes.to_fields(piece.box)]))
            key = boxes.slice_key(key, piece.box)
        self.add(key, stored := entry(shape=_shape(piece.array.shape), shard_id=shard))
        return stored

    def write(self, prefix: str, shards: int) -> None:
        header = schemas.message("BundleHeaderProto")(num_shards=shards, version={"producer": bundle.FORMAT_VERSION})
        rows = [(key, entry.SerializeToString()) for key, entry in [(b"", header), *self.entries.items()]]
        files.write(bundle.index_path(prefix), table.encode_table(rows))


def _shape(sizes: Shape) -> dict[str, Any]:
    return {"dim": [{"size": size} for size in sizes]}


def _write_array(file: files.File, array: np.ndarray) -> tuple[int, int]:
    """Writes a tensor's data, and returns its size and checksum."""
    if array.dtype.hasobject:
        strings = array.ravel().tolist()
        lengths = list(map(len, strings))
        fixed_width = bundle.fixed_width(lengths)
        rest = b"".join([encoding.masked_crc32c(fixed_width).to_bytes(4, "little"), *strings])
        return file.write(encoding.varints(*lengths)) + file.write(rest), encoding.masked_crc32c(fixed_width, rest)
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)

    def chunks() -> Iterable[np.ndarray]:
        for start in range(0, len(data), _CHUNK):
            yield (chunk := data[start : start + _CHUNK])
            file.write(chunk.data)

    return len(data), encoding.masked_crc32c_of(chunks())


def _write_shard(pieces: Sequence[tuple[np.ndarray, Any]], path: str) -> None:
    with files.open_file(path, "wb") as file:
        offset = 0
        for array, entry in pieces:
            entry.offset, (entry.size, entry.crc32c) = offset, _write_array(file, array)
            offset += entry.size
    files.sync(path)


def _discard(paths: Iterable[str]) -> None:
    for path in paths:
        with contextlib.suppress(errors.OpError):
            files.remove(path)


def _shard_count(prefix: str) -> int:
    """The number of shards that the index at a prefix claims. It is 0 if there is none that could be loaded."""
    try:
        return bundle.read_index(prefix)[0]
    except (errors.NotFoundError, errors.DataLossError, errors.UnimplementedError):
        return 0


def _switch(prefix: str, index: _Index, fillers: Sequence[Callable[[str], None]], claimed: int) -> None:
    """Makes data files under names that are not in use, and then the index that refers to them."""
    paths = bundle.data_paths(prefix, claimed)[: len(fillers)]
    try:
        for fill, path in zip(fillers, paths):
            with contextlib.suppress(errors.NotFoundError):
                files.remove(path)  # a crash may have left it as a second name for data that is in use
            fill(path)
        files.sync(os.path.dirname(prefix))
        index.write(prefix, claimed)
    except BaseException:
        if _shard_count(prefix) != claimed:  # or else the failure came just after the switch
            _discard(paths)
        raise


def _commit(prefix: str, index: _Index, fillers: Sequence[Callable[[str], None]]) -> None:
    """Replaces the bundle at a prefix. Each filler makes one shard's data file at the path that it is given."""
    count = len(fillers)
    files.make_directories(folder := os.path.dirname(prefix) or ".")
    with files.locked(folder):
        old_count, detour = _shard_count(prefix), bundle.data_paths(prefix, count + 1)
        if old_count != count:
            _switch(prefix, index, fillers, count)
        else:
            _switch(prefix, index, fillers, count + 1)
            try:
                _switch(prefix, index, [functools.partial(files.link, path) for path in detour[:count]], count)
            except errors.ResourceExhaustedError:
                return  # the new bundle is whole, if oddly named
        if old_count:
            _discard({*detour, *bundle.data_paths(prefix, old_count)} - {*bundle.data_paths(prefix, count)})


def write_bundle(prefix: files.Name, *shards: Mapping[str, np.ndarray] | Iterable[Piece]) -> Entries:
    """Stores arrays by key, or pieces, with one data file for each shard. Strings are object arrays of bytes."""
    index, fillers = _Index(), []
    for number, shard in enumerate(shards or [()]):
        pieces = [Piece(*item) for item in shard.items()] if isinstance(shard, Mapping) else shard
        fillers.append(functools.partial(_write_shard, [(x.array, index.declare(x, number)) for x in pieces]))
    _commit(files.path_of(prefix), index, fillers)
    return index.entries


def merge_bundles(sources: Sequence[str], prefix: str) -> Entries:
    """Makes one bundle out of several, which cease to exist."""
    index = _Index()
    paths: list[str] = []
    for source in sources:
        count, entries = bundle.read_index(source)
        places: dict[int, int] = {}
        for key, (entry, _) in entries.items():
            if not entry.slices:
                if entry.shard_id not in places:
                    places[entry.shard_id] = len(paths)
                    paths.append(bundle.data_path(source, entry.shard_id, count))
                entry.shard_id = places[entry.shard_id]
            index.add(key, entry)
    fillers = [functools.partial(files.link, path) for path in paths]
    _commit(prefix, index, fillers or [functools.partial(_write_shard, ())])
    for source in sources:
        if files.resolved(source) != files.resolved(prefix):
            remove_bundle(source)
    return index.entries


def remove_bundle(prefix: str) -> None:
    """Deletes a bundle, if it is there. The index goes first, so that a crash leaves nothing that seems to be one."""
    folder, name = os.path.split(prefix)
    with contextlib.suppress(errors.NotFoundError):
        files.remove(bundle.index_path(prefix))
    with contextlib.suppress(errors.NotFoundError):
        found = [x for x in files.list_directory(folder or ".") if bundle.is_data_file(x, name)]
        _discard(files.join(folder, x) for x in found)
