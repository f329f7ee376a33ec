"""Checkpoints, which hold values and no graph."""

from __future__ import annotations

import math
from pathlib import Path

from thalweg._cli._models.model import Model, Signature, Stored
from thalweg._engine.base import dtypes
from thalweg._engine.formats import bundle

_OBJECT_GRAPH_KEY, _VALUE_SUFFIX = "_CHECKPOINTABLE_OBJECT_GRAPH", "/.ATTRIBUTES/VARIABLE_VALUE"


def checkpoint_files(prefix: Path) -> list[Path]:
    """The index and the data files."""
    shards, _ = bundle.read_index(str(prefix))
    return list(map(Path, [bundle.index_path(str(prefix)), *bundle.data_paths(str(prefix), shards)]))


def stored_variables(prefix: Path) -> list[Stored]:
    """What the index lists. No value is read."""
    reader, (_, entries) = bundle.BundleReader(prefix), bundle.read_index(str(prefix))
    found = []
    for key in sorted(reader.keys() - {_OBJECT_GRAPH_KEY}):
        dtype, (proto, shape) = reader.dtype(key), entries[bundle.encode_key(key)]
        is_sized = dtype is not dtypes.string and dtype.is_numpy_compatible
        count = dtype.size * math.prod(shape) if is_sized else proto.size  # which is 0 for a partitioned one
        found.append(Stored(key.removesuffix(_VALUE_SUFFIX), dtype.name, shape, count))
    return found


class Checkpoint(Model):
    """A checkpoint with no `.meta` file."""

    format = "checkpoint"

    def files(self) -> list[Path]:
        return checkpoint_files(self.path)

    def variables(self) -> list[Stored]:
        return stored_variables(self.path)

    def signature(self, key: str | None) -> Signature:
        raise ValueError(
            f"The checkpoint {self.path} holds values but no graph. Restore it in the program that made it, and export "
            "that with tf.saved_model.save."
        )
