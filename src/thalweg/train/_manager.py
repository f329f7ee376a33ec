"""Numbered checkpoints in a folder, of which only some are kept."""

import time
from collections.abc import Callable
from typing import Any

from thalweg._engine.formats import bundle_writer, files
from thalweg.train._checkpoint import Checkpoint, value_now
from thalweg.train._options import CheckpointOptions
from thalweg.train._state import get_checkpoint_state, new_state, record, with_newest


class CheckpointManager:
    """Saves a Checkpoint in a folder, and deletes old ones. It carries on from any manager that used the folder before.

    The newest `max_to_keep` are kept, or all if that is None. Of the others, one in every
    `keep_checkpoint_every_n_hours` is kept for good. With `checkpoint_interval`, `save` does nothing until
    `step_counter` has advanced that far. `init_fn` is for `restore_or_initialize`.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Any,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive, or None to keep all, but is {max_to_keep}.")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("checkpoint_interval needs a step_counter.")
        self._checkpoint, self._directory, self._prefix = checkpoint, directory, files.join(directory, checkpoint_name)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._step_counter, self._interval, self._last_step = step_counter, checkpoint_interval, last_checkpoint_step
        self._init_fn = init_fn
        self._read_state()

    def _read_state(self) -> None:
        now, directory = time.time(), self._directory
        self._latest: str | None = None
        self._times: dict[str, float] = {}  # of those that may be deleted, from the oldest
        self._last_preserved = now - 1
        if (state := get_checkpoint_state(directory)) is not None:
            self._latest, self._last_preserved = state.model_checkpoint_path, min(state.last_preserved_timestamp, now)
            for path, moment in zip(state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps):
                # The state of a copied folder may name the original's files, which are not ours to delete.
                if min(moment, now) > self._last_preserved and files.is_inside(path, directory):
                    self._times[path] = min(moment, now)

    @property
    def checkpoint(self) -> Checkpoint:
        return self._checkpoint

    @property
    def directory(self) -> Any:
        return self._directory

    @property
    def checkpoint_interval(self) -> int | None:
        return self._interval

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest checkpoint, or None."""
        self.sync()
        return self._latest

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes from oldest to newest, without those that are kept for good."""
        self.sync()
        return list(self._times)

    def save(
        self, checkpoint_number: Any = None, check_interval: bool = True, options: CheckpointOptions | None = None
    ) -> str | None:
        """Writes a checkpoint, by default numbered by `save_counter`. Returns its prefix, or None if too soon."""
        step = None if self._interval is None else value_now(self._step_counter)
        since = None if step is None or self._last_step is None else step - self._last_step
        if since == 0 or (since is not None and check_interval and since < (self._interval or 0)):
            return None
        count = self._checkpoint._count()
        prefix = f"{self._prefix}-{count if checkpoint_number is None else value_now(checkpoint_number)}"
        self._checkpoint._write(prefix, options, lambda: self._adopt(prefix))
        if self._latest != prefix and "_pending" not in vars(self._checkpoint):  # another worker has written it
            self._read_state()
        self._last_step = step
        return prefix

    def _adopt(self, prefix: str) -> None:
        """The state file names the new checkpoint before any is deleted, and an old one until it has been."""
        self._times, self._latest = with_newest(self._times, prefix), prefix
        self._record(prefix)
        surplus = list(self._times.items())[: -self._max_to_keep] if self._max_to_keep else []
        for path, moment in surplus:
            if self._hours and moment - self._hours * 3600 >= self._last_preserved:
                self._last_preserved = moment
            else:
                bundle_writer.remove_bundle(path)
            del self._times[path]
        if surplus:
            self._record(prefix)

    def _record(self, latest: str) -> None:
        state = new_state(latest, list(self._times), list(self._times.values()), self._last_preserved)
        record(files.join(self._directory), state)

    def restore_or_initialize(self) -> str | None:
        """Restores the newest checkpoint and returns its prefix. If there is none, calls `init_fn` and returns None."""
        if (latest := self.latest_checkpoint) is not None:
            self._checkpoint.restore(latest)
            if self._interval is not None:
                self._last_step = value_now(self._step_counter)
        elif self._init_fn is not None:
            self._init_fn()
        return latest

    def sync(self) -> None:
        """Waits for a save that is being written in the background."""
        self._checkpoint.sync()
