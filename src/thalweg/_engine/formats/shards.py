"""The directory that holds a saved dataset.

    snapshot.metadata                       names the run that is complete
    dataset_spec.pb                         the elements' spec, if `Dataset.save` wrote it
    RUN/00000000.shard/00000000.snapshot    TFRecords: each component of each element, as a TensorProto

Each writer has a run of its own, and replacing the metadata is what publishes it. Since two files can't be replaced at
once, a run also has a copy of the spec, which TensorFlow ignores and we prefer.
"""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import time
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf.message import DecodeError

from thalweg._engine.base import errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.formats import files, schemas, tfrecord

VERSION = 2
_METADATA, _SPEC = "snapshot.metadata", "dataset_spec.pb"
_Metadata = schemas.message("data.experimental.SnapshotMetadataRecord")


def metadata_in(directory: str) -> Any:
    """The SnapshotMetadataRecord. Raises NotFoundError if there is none, or its writer didn't finish."""
    name = files.join(directory, _METADATA)
    try:
        metadata = _Metadata.FromString(files.read(name))
        if not re.fullmatch(r"\w+", metadata.run_id) or metadata.num_elements < 0:
            raise DecodeError("its run or its count is not valid")
    except DecodeError as problem:
        raise errors.DataLossError(None, None, f"{name} is damaged at offset 0 or later: {problem}.") from None
    if not metadata.finalized:
        raise errors.NotFoundError(None, None, f"{name} is truncated, or describes a dataset that was never finished.")
    if metadata.version != VERSION:
        raise errors.UnimplementedError(None, None, f"{name} has version {metadata.version}, and not {VERSION}.")
    return metadata


def is_published(directory: str) -> bool:
    """Whether a writer has finished."""
    try:
        return metadata_in(directory).finalized
    except errors.NotFoundError:
        return False


def spec_file(directory: str) -> str:
    """The name of the StructuredValue that describes the elements."""
    own = files.join(directory, metadata_in(directory).run_id, _SPEC)
    return own if files.exists(own) else files.join(directory, _SPEC)


def _numbered(directory: str, kind: str) -> list[str]:
    names = files.list_directory(directory) if files.exists(directory) else ()
    return [files.join(directory, name) for name in names if re.fullmatch(rf"[0-9]+\.{kind}", name)]


def shards_of(directory: str, run: str) -> list[str]:
    """A run's shards, in the order in which they are read."""
    return _numbered(files.join(directory, run), "shard")


def pieces_of(shard: str) -> list[str]:
    """A shard's files, in order."""
    return _numbered(shard, "snapshot")


def _clean_up(writers: dict[int, tfrecord.Writer], unwanted: list[str], process: int) -> None:
    if os.getpid() == process:  # a forked child leaves its parent's work alone
        for writer in writers.values():
            with contextlib.suppress(errors.OpError):
                writer.close()
        for name in unwanted:
            with contextlib.suppress(errors.OpError):
                files.remove_tree(name)


class RunWriter:
    """Writes a new run. If it is dropped, the run is removed, unless it was published or a checkpoint needs it."""

    def __init__(self, directory: str, compression: str) -> None:
        self._directory, self._compression = files.absolute(directory), compression
        self.run, self.piece = str(secrets.randbits(64)), 0
        self._home = files.join(self._directory, self.run)
        self._writers: dict[int, tfrecord.Writer] = {}
        files.make_directories(self._home)
        self._unwanted = [self._home]
        self.discard = weakref.finalize(self, _clean_up, self._writers, self._unwanted, os.getpid())

    def _name(self, shard: int) -> str:
        return files.join(self._home, f"{shard % 2**64:08}.shard", f"{self.piece:08}.snapshot")

    def write(self, shard: int, records: Iterable[bytes]) -> None:
        if shard not in self._writers:
            files.make_directories(os.path.dirname(self._name(shard)))
            self._writers[shard] = tfrecord.Writer(self._name(shard), self._compression)
        write = self._writers[shard].write
        for record in records:
            write(record)

    def settle(self) -> None:
        """Makes all that has been written durable. What follows goes in new files."""
        for shard, writer in self._writers.items():
            writer.close()
            files.sync(self._name(shard))
            files.sync(os.path.dirname(self._name(shard)))
        self.piece += bool(self._writers)
        self._writers.clear()
        self._unwanted.clear()

    def resume(self, run: str, piece: int) -> None:
        """Takes over what another run had when it settled. That run may since have been published, so it is left."""
        for shard in shards_of(self._directory, run):
            for name in pieces_of(shard):
                if int(os.path.basename(name).partition(".")[0]) < piece:
                    files.make_directories(own := files.join(self._home, os.path.basename(shard)))
                    files.link(name, files.join(own, os.path.basename(name)))
                    files.sync(own)
                    self.piece = piece
        if self.piece != piece:
            message = f"The checkpoint needs the files that were in {files.join(self._directory, run)}."
            raise errors.NotFoundError(None, None, message)

    def publish(self, types: Sequence[DType], count: int, spec: bytes = b"", graph_hash: str = "") -> None:
        """Makes this the run that readers find. Earlier ones stay, since they may be in use."""
        self.settle()
        metadata = _Metadata(
            graph_hash=graph_hash, run_id=self.run, version=VERSION, num_elements=count, finalized=True
        )
        metadata.creation_timestamp = time.time_ns() // 1000
        metadata.dtype.extend([dtype.as_datatype_enum for dtype in types])
        shared = files.join(self._directory, _SPEC)
        with files.locked(self._directory):
            if spec:
                files.write(files.join(self._home, _SPEC), spec)
            if spec and not files.exists(shared):
                files.write(shared, spec)
            files.write(files.join(self._directory, _METADATA), metadata.SerializeToString())
            if spec and files.read(shared) != spec:
                files.write(shared, spec)
