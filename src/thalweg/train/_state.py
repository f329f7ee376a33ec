"""The text file `checkpoint`, which names a folder's newest checkpoint and those that are kept."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from google.protobuf import text_format

from thalweg._engine.base import errors
from thalweg._engine.formats import bundle, files, schemas

CheckpointState = schemas.message("CheckpointState")


def state_path(folder: files.Name, latest_filename: str | None = None) -> str:
    """The name of a folder's state file."""
    return files.join(folder, latest_filename or "checkpoint")


def bundle_exists(prefix: files.Name) -> bool:
    """Whether there is a checkpoint at a prefix. Its index is the last file to appear and the first to go."""
    return files.exists(bundle.index_path(os.fsdecode(prefix)))


def is_absolute(path: str) -> bool:
    """Whether a name means the same from any folder."""
    return os.path.isabs(path) or "://" in path


def relative_to(folder: str, path: str) -> str:
    """A path as seen from a folder, so that the folder can be moved."""
    if files.is_local(folder) and files.is_local(path):
        inner = os.path.relpath(files.path_of(path), files.path_of(folder) or ".")
        leaves = inner.startswith(os.pardir)  # and then the system starts from where a linked folder really is
        return os.path.relpath(files.resolved(path), files.resolved(folder)) if leaves else inner
    return path.removeprefix(folder.rstrip("/") + "/")


def with_newest(times: dict[str, float], prefix: str) -> dict[str, float]:
    """Adds a checkpoint to those that are kept, and drops any other name for it, under which it would be deleted."""
    place = files.resolved(prefix)
    return {path: moment for path, moment in times.items() if files.resolved(path) != place} | {prefix: time.time()}


def new_state(
    latest: str, paths: Sequence[str] = (), timestamps: Sequence[float] = (), preserved: float | None = None
) -> Any:
    """A CheckpointState, whose list of paths ends with the latest."""
    paths = [*paths] if paths and paths[-1] == latest else [*paths, latest]
    if timestamps and len(timestamps) != len(paths):
        raise ValueError(f"There are {len(paths)} checkpoints, but {len(timestamps)} timestamps.")
    return CheckpointState(
        model_checkpoint_path=latest,
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=timestamps,
        last_preserved_timestamp=preserved,
    )


def map_paths(state: Any, function: Callable[[str], str]) -> Any:
    """Changes each path in a state, and returns it."""
    state.model_checkpoint_path = function(state.model_checkpoint_path)
    state.all_model_checkpoint_paths[:] = map(function, list(state.all_model_checkpoint_paths))
    return state


def write_state(folder: files.Name, state: Any, latest_filename: str | None = None) -> None:
    """Replaces a folder's state file, atomically and durably."""
    files.write(state_path(folder, latest_filename), text_format.MessageToString(state).encode())


def record(folder: str, state: Any, latest_filename: str | None = None) -> None:
    """`write_state`, with paths made relative to the folder."""
    write_state(folder, map_paths(state, lambda path: relative_to(folder, path)), latest_filename)


def get_checkpoint_state(checkpoint_dir: files.Name, latest_filename: str | None = None) -> Any:
    """A folder's CheckpointState, with paths that can be used as they are, or None if it has no state file.

    An absolute path that leads nowhere is looked for in the folder, in case that has been moved.
    """
    folder, path = os.fsdecode(checkpoint_dir), state_path(checkpoint_dir, latest_filename)
    if not files.is_file(path):
        return None
    try:
        state = text_format.Parse(files.read(path).decode(), CheckpointState())
    except (text_format.ParseError, UnicodeError) as problem:
        raise errors.DataLossError(None, None, f"{path} is damaged: {problem}") from None
    if not state.model_checkpoint_path:
        raise ValueError(f"{path} names no checkpoint.")

    def located(prefix: str) -> str:
        if not is_absolute(prefix):
            return files.join(folder, prefix)
        moved = files.join(folder, os.path.basename(prefix))
        return moved if files.is_local(prefix) and not bundle_exists(prefix) and bundle_exists(moved) else prefix

    return map_paths(state, located)


def latest_checkpoint(checkpoint_dir: files.Name, latest_filename: str | None = None) -> str | None:
    """The prefix of the newest checkpoint that a folder's state file names, or None if there is none."""
    missing = None
    while (state := get_checkpoint_state(checkpoint_dir, latest_filename)) is not None:
        if bundle_exists(prefix := state.model_checkpoint_path):
            return prefix
        if prefix == missing:
            logging.getLogger("thalweg").error("The newest checkpoint, %s, doesn't exist.", prefix)
            break
        missing = prefix  # a trainer may have just replaced it
    return None


def checkpoints_iterator(
    checkpoint_dir: files.Name,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Yields a folder's newest checkpoint whenever it changes, but at most once in `min_interval_secs`.

    It ends when none has come for `timeout` seconds, unless `timeout_fn` is given and returns false.
    """
    last, since = None, time.monotonic()
    while True:
        if (latest := latest_checkpoint(checkpoint_dir)) not in (None, last):
            last, start = latest, time.monotonic()
            yield str(latest)
            time.sleep(max(start + min_interval_secs - time.monotonic(), 0))
            since = time.monotonic()
        elif (left := float("inf") if timeout is None else since + timeout - time.monotonic()) > 0:
            time.sleep(min(left, 1))
        elif timeout_fn is None or timeout_fn():
            return
        else:
            since = time.monotonic()
