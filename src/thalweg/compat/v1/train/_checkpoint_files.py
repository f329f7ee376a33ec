"""TensorFlow 1's functions on checkpoints and the state file, and its form of Checkpoint."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import Any

from thalweg._engine.base import errors
from thalweg._engine.formats import bundle, bundle_writer, files
from thalweg.compat.v1._arguments import refuse
from thalweg.train import _checkpoint
from thalweg.train._readers import CheckpointReader
from thalweg.train._state import bundle_exists, is_absolute, map_paths, new_state, relative_to, state_path, write_state


class Checkpoint(_checkpoint.Checkpoint):
    """`tf.train.Checkpoint`, whose methods take the Session that holds the values."""

    def write(self, file_prefix: Any, session: Any = None, options: Any = None) -> Any:  # type: ignore[override]
        """As `tf.train.Checkpoint.write`."""
        return self._write(file_prefix, options, session=session)

    def save(self, file_prefix: Any, session: Any = None, options: Any = None) -> str:  # type: ignore[override]
        """As `tf.train.Checkpoint.save`."""
        return self._save(file_prefix, options, session)


def NewCheckpointReader(filepattern: files.Name) -> CheckpointReader:
    """A reader for the checkpoint at a prefix."""
    return CheckpointReader(filepattern)


def meta_graph_path(prefix: str, suffix: str) -> str:
    """The name of the meta graph that goes with a checkpoint."""
    return f"{prefix}.{suffix}"


def checkpoint_exists(checkpoint_prefix: files.Name) -> bool:
    """Whether there is a checkpoint at a prefix."""
    return bundle_exists(checkpoint_prefix)


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[files.Name]) -> list[float]:
    """When each of the checkpoints that exist was written, in seconds since 1970."""
    paths = [bundle.index_path(os.fsdecode(prefix)) for prefix in checkpoint_prefixes]
    return [files.stat(path).mtime_nsec / 1e9 for path in paths if files.exists(path)]


def remove_checkpoint(
    checkpoint_prefix: files.Name, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Deletes a checkpoint and its meta graph."""
    refuse(checkpoint_format_version=None if checkpoint_format_version == 2 else checkpoint_format_version)
    bundle_writer.remove_bundle(prefix := os.fsdecode(checkpoint_prefix))
    with contextlib.suppress(errors.NotFoundError):
        files.remove(meta_graph_path(prefix, meta_graph_suffix))


def generate_checkpoint_state_proto(
    save_dir: files.Name,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Sequence[str] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Any:
    """A CheckpointState. If `save_dir` is relative, so are the paths that were, but now to it."""
    folder, lists = os.fsdecode(save_dir), (all_model_checkpoint_paths or (), all_model_checkpoint_timestamps or ())
    state = new_state(model_checkpoint_path, *lists, last_preserved_timestamp)
    return map_paths(
        state, lambda path: path if is_absolute(folder) or is_absolute(path) else relative_to(folder, path)
    )


def update_checkpoint_state(
    save_dir: files.Name,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Sequence[str] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Replaces a folder's state file with `generate_checkpoint_state_proto`."""
    if model_checkpoint_path == state_path(save_dir, latest_filename):
        raise RuntimeError(f"{model_checkpoint_path!r} is the name of the state file, so a checkpoint can't have it.")
    times = all_model_checkpoint_timestamps, last_preserved_timestamp
    state = generate_checkpoint_state_proto(save_dir, model_checkpoint_path, all_model_checkpoint_paths, *times)
    write_state(save_dir, state, latest_filename)
