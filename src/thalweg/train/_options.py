"""tf.train.CheckpointOptions."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import introspection
from thalweg._engine.checkpoints import saving
from thalweg.train._sharding import ShardingCallback, divide


@dataclasses.dataclass
class CheckpointOptions:
    """How to save and restore.

    Attributes:
        experimental_io_device: has no effect, since files are always reached from this process.
        experimental_write_callbacks: functions of the prefix, or of nothing, to call after each write.
        enable_async: whether an eager save returns once it has taken the values, and writes them in another thread.
        experimental_skip_slot_variables: whether a restore leaves optimisers' slots alone.
        experimental_sharding_callback: a ShardingCallback that divides the tensors among files.
    """

    experimental_io_device: str | None = None
    experimental_enable_async_checkpoint: bool = False
    experimental_write_callbacks: Sequence[Callable[..., Any]] | None = None
    enable_async: bool = False
    experimental_skip_slot_variables: bool = False
    experimental_sharding_callback: Any = None

    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        self.enable_async = self.enable_async or self.experimental_enable_async_checkpoint
        if any(len(introspection.signature(x).parameters) > 1 for x in self.experimental_write_callbacks or ()):
            raise AssertionError("A write callback takes the checkpoint's prefix, or no argument.")
        if not isinstance(callback := self.experimental_sharding_callback, ShardingCallback | None):
            raise ValueError(f"experimental_sharding_callback must be a ShardingCallback, not {callback!r}.")

    def _sharding(self) -> saving.Sharding | None:
        callback = self.experimental_sharding_callback
        return None if callback is None else functools.partial(divide, callback)

    def _announce(self, prefix: Any) -> None:
        for callback in self.experimental_write_callbacks or ():
            callback(*[prefix] * len(introspection.signature(callback).parameters))
