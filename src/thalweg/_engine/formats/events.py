"""TensorBoard's events: the queue in which they wait, and the TFRecord files that hold them."""

from __future__ import annotations

import atexit
import itertools
import logging
import os
import platform
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import errors
from thalweg._engine.formats import files, schemas, tfrecord

_CANNOT_APPEND = ("gs://", "gcs://")  # their plug-in overwrites instead
_sinks: weakref.WeakSet[EventSink] = weakref.WeakSet()
_serials = itertools.count()


def event(step: int = 0, **fields: Any) -> Any:
    """An Event that happens now."""
    return schemas.message("Event")(wall_time=time.time(), step=step, **fields)


class EventSink:
    """Where a writer's events go. A subclass defines `store`, and `release` if it holds anything open.

    Events wait until there are more than `max_queue`, but never for longer than `flush_seconds` or past the end of the
    process. Threads may share a sink: only one at a time is in `store` or `release`.
    """

    _queue: list[bytes]
    _timer: threading.Timer | None

    def __init__(self, max_queue: int, flush_seconds: float) -> None:
        self._max_queue = max_queue if flush_seconds > 0 else 0
        self._flush_seconds, self.closed = min(flush_seconds, threading.TIMEOUT_MAX), False
        self._start_afresh()
        _sinks.add(self)

    def store(self, events: Sequence[bytes]) -> None:
        """Lets readers see some serialised Events. If it raises an OpError, it is given them again later."""
        raise NotImplementedError

    def release(self) -> None:
        """Lets go of what `store` needs. It is called once, last."""

    def add(self, event: Any) -> None:
        """Queues a copy of an Event."""
        with self._lock:
            if self.closed:
                raise errors.FailedPreconditionError(None, None, "The summary writer is closed.")
            self._queue.append(event.SerializeToString())
            if len(self._queue) > self._max_queue:
                self.flush()
            elif self._timer is None:
                self._timer = threading.Timer(self._flush_seconds, self._flush_unattended)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        """Stores the events that are waiting."""
        with self._lock:
            events, self._queue = self._queue, []
            try:
                if events:
                    self.store(events)
            except BaseException:
                self._queue[:0] = events
                raise

    def close(self) -> None:
        """Flushes, and refuses further events."""
        with self._lock:
            if self.closed:
                return
            try:
                self.flush()
            finally:
                if self._timer is not None:
                    self._timer.cancel()
                self.closed, self._queue = True, []
                self.release()

    def close_with(self, owner: object) -> None:
        """Arranges to close when an object dies."""
        weakref.finalize(owner, self._unattended, self.close).atexit = False

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()  # a signal's handler, or the collector, may come in on the same thread
        self._queue = []
        self._timer = None

    def _flush_unattended(self) -> None:
        with self._lock:
            self._timer = None
            self._unattended(self.flush)

    @staticmethod
    def _unattended(action: Any) -> None:
        try:
            action()
        except errors.OpError as error:  # there is no caller to tell
            logging.getLogger("thalweg").warning("Some summaries were not written. %s", error.message)


class EventFile(EventSink):
    """A new event file in a directory. It is open only during a flush, since an object store shows nothing sooner."""

    def __init__(self, directory: files.Name, max_queue: int, flush_seconds: float, suffix: str = "") -> None:
        super().__init__(max_queue, flush_seconds)
        files.make_directories(directory, durable=False)
        self._directory, self._suffix = files.absolute(directory), suffix
        self._path: str | None = None
        self.store([])

    def store(self, events: Sequence[bytes]) -> None:
        # Readers stop at a torn record, so after a failure the events go to another file.
        path, self._path = self._path, None
        if is_new := path is None:
            name = f"events.out.tfevents.{int(time.time()):010}.{platform.node()}.{os.getpid()}.{next(_serials)}"
            path = files.join(self._directory, name + self._suffix)
            first = event(file_version="brain.Event:2", source_metadata={"writer": "thalweg"})
            events = [first.SerializeToString(), *events]
        data = b"".join(map(tfrecord.framed, events))
        if path.startswith(_CANNOT_APPEND):
            files.write(path, data if is_new else files.read(path) + data)
        else:
            with files.open_file(path, "ab") as file:
                file.write(data)
        self._path = path


@atexit.register
def _flush_at_exit() -> None:
    for sink in list(_sinks):
        sink._max_queue = 0  # for the exit handlers that run after this one
        sink._flush_unattended()


def _leave_queues_to_parent() -> None:
    for sink in list(_sinks):
        sink._start_afresh()
        sink._max_queue = 0  # a forked child usually ends without running exit handlers


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_queues_to_parent)
