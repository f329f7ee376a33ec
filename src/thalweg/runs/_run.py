"""`Run`, and the sink through which its events reach the queue."""

from __future__ import annotations

import atexit
import logging
import operator
import os
import platform
import struct
import sys
import threading
import time
import uuid
import weakref
from collections.abc import Mapping
from typing import Any, Self

import thalweg as tf
from thalweg._engine.core.context import context
from thalweg._engine.formats import artifacts, events, files
from thalweg._engine.formats.paths import HIDDEN
from thalweg.runs import _records
from thalweg.runs._address import Address, is_secret, is_secret_flag, without_secrets
from thalweg.runs._artifacts import Artifact, identify
from thalweg.runs._courier import Courier, see_all_off
from thalweg.runs._queue import Journal
from thalweg.summary._recording import defaults
from thalweg.summary._writers import ResourceWriter

LAST_WAIT = 5.0  # seconds that closing a run, or exiting, may wait for the database
_open: weakref.WeakKeyDictionary[_Sink, threading.Thread] = weakref.WeakKeyDictionary()  # with who made each


def _plain(value: Any, address: Address) -> Any:
    """A setting as JSON can hold it, and without passwords."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):  # as SQLAlchemy's URL is
        value = value._asdict()
    if isinstance(value, Mapping):
        return {
            address.without_passwords(str(key)): HIDDEN if is_secret(str(key)) else _plain(item, address)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [HIDDEN if is_secret_flag(last) else _plain(x, address) for last, x in zip([None, *value], value)]
    if hasattr(value, "__array__") and not isinstance(value, type):
        return _plain(value.__array__().tolist(), address)
    if isinstance(value, float):
        return _records.spelled(value)
    if isinstance(value, int | None):
        return value
    return without_secrets(address.without_passwords(str(value)))


class _Sink(events.EventSink):
    """Passes each event straight to this process's journal."""

    def __init__(self, address: Address, run: dict[str, Any]) -> None:
        self._address, self._run, self._owner = address, run, os.getpid()
        self.step: int | None = None  # the latest that was logged
        self.status: str | None = "finished"  # what its end will record, or None once that is done
        self._last_link: Any = None
        self._earlier_failure = getattr(sys, "last_value", None)
        self._journal = Journal(address.queue, {"run": run, "is_owner": True})
        self._journal.begin_file()
        self._courier: Courier | None = Courier.serving(address, self._journal)
        super().__init__(0, 0)
        _open[self] = threading.current_thread()

    def _start_afresh(self) -> None:
        super()._start_afresh()
        if os.getpid() != self._owner:
            self._journal.abandon()
            self._become_guest()

    def _become_guest(self) -> None:
        """Any further records go in files whose end says nothing about the run's."""
        self._journal = Journal(self._address.queue, {"run": self._run, "is_owner": False})
        self._courier, self.status = None, None

    def put(self, record: bytes) -> None:
        with self._lock:
            self._journal.append(record)
            if self._courier is None:
                self._courier = Courier.serving(self._address, self._journal)
            if self.closed:  # a save in the background has outlasted the run
                self.release()

    def add(self, event: Any) -> None:
        for value in event.summary.value:
            if value.metadata.plugin_data.plugin_name == "text":
                texts = (text.decode(errors="surrogateescape") for text in value.tensor.string_val)
                hidden = map(self._address.without_passwords, texts)
                value.tensor.string_val[:] = [text.encode(errors="surrogateescape") for text in hidden]
        self.step = event.step
        self.put(_records.event(event))

    def link(self, role: str, artifact: Artifact) -> None:
        if (link := (role, artifact, self.step)) != self._last_link:  # a Saver may restore one variable at a time
            self._last_link = link
            path = self._address.without_passwords(artifact.path)
            self.put(_records.note(_records.LINK, role=role, step=self.step, **artifact._replace(path=path)._asdict()))

    def notice(self, role: str, path: files.Name, entries: artifacts.Entries | None) -> None:
        """Links what was just saved or restored, which must not fail on that account."""
        try:
            if artifact := identify(path, entries):
                self.link(role, artifact)
        except tf.errors.OpError as problem:
            logging.getLogger("thalweg").warning("The run log missed an artifact: %s.", self._address.cause(problem))

    def sync(self, seconds: float) -> bool:
        is_queued = self._journal.flush()
        return (self._courier is None or self._courier.wait(self._courier.ask(), seconds)) and is_queued

    def release(self) -> None:
        self.let_go()

    def let_go(self, is_exiting: bool = False) -> tuple[Courier, int] | None:
        """Ends the run, if it is this process's, and gives the delivery that will hold the last of its events."""
        with self._lock:
            if self.status is not None:
                has_failed = getattr(sys, "last_value", None) is not self._earlier_failure and not hasattr(sys, "ps1")
                status = _status_after(sys.last_value) if is_exiting and has_failed else self.status
                self._journal.append(_records.note(_records.END, status=status))
            journal, courier = self._journal, self._courier
            self._become_guest()
            journal.close()
            if is_exiting and courier:  # its process then outlasts the exit handlers that run after this one
                self._courier = Courier.serving(self._address, self._journal)
            return (courier, courier.release(journal)) if courier else None


def _status_after(problem: BaseException | None) -> str:
    if problem is None or (isinstance(problem, SystemExit) and not problem.code):
        return "finished"
    return "interrupted" if isinstance(problem, KeyboardInterrupt) else "failed"


class Run(ResourceWriter):
    """A new run, and the summary writer that records it. A `with` block makes it the default writer, and then ends it.

    Checkpoints and SavedModels that are saved or restored while it is open are linked to it.

    Args:
        name: what to call it. By default, the program's name.
        config: its settings, such as `vars(arguments)`. A value that JSON can't hold is kept as text.
        database: an SQLite file or a PostgreSQL URL. By default THALWEG_RUNS_DATABASE, or else "runs.db".
    """

    def __init__(self, name: str | None = None, config: Mapping[str, Any] | None = None, database: Any = None) -> None:
        if not isinstance(name, str | None) or not isinstance(config, Mapping | None):
            kinds = f"{type(name).__name__} and {type(config).__name__}"
            raise TypeError(f"A run's name must be a string and its config a dict, but they are {kinds}.")
        with tf.init_scope():
            if context.graph is not None:
                raise tf.errors.UnimplementedError(None, None, "A Run needs eager execution, and not a tf.Graph.")
            address = Address(database)
            self.name = address.without_passwords(name or os.path.basename(sys.argv[0]) or "run")
            self.uuid, settings = uuid.uuid4().hex, _plain(config or {}, address)
        run = {"uuid": self.uuid, "name": self.name, "started": time.time(), "host": platform.node()}
        self._sink = sink = _Sink(address, run | {"config": settings})
        self._blocks: list[Any] = []

        def open_(handle: Any) -> None:
            handle._array.item().open(lambda: sink)

        super().__init__(open_, "run")

    def __enter__(self) -> Self:
        self._blocks.append(block := self.as_default())
        block.__enter__()
        return self

    def __exit__(self, kind: object, problem: BaseException | None, traceback: object) -> None:
        self._blocks.pop().__exit__()
        self._sink.status = self._sink.status and _status_after(problem)
        self.close()

    def log(self, metrics: Mapping[str, Any], step: Any) -> None:
        """Records numbers by tag, as doubles. It needs no default writer, and ignores `record_if`."""
        if context.graph is not None:
            with self.as_default(), tf.summary.record_if(True):
                for tag, value in metrics.items():
                    tf.summary.scalar(tag, value, tf.cast(step, tf.int64))
            return
        if self._closed:
            self._check_usable()
        sink, step = self._sink, operator.index(step)
        for tag, value in metrics.items():
            try:
                record = _records.scalar(tag, step, value)
            except (AttributeError, struct.error):
                needed = "a string as its tag, one number as its value, and a step that fits in int64"
                raise ValueError(f"The metric {tag!r} at step {step} needs {needed}.") from None
            sink.step = step
            sink.put(record)

    def made(self, path: files.Name) -> None:
        """Links a file or folder that the run wrote in some other way, such as by Keras's `save`."""
        self._link(artifacts.MADE, path)

    def used(self, path: files.Name) -> None:
        """Links a file or folder that the run read in some other way."""
        self._link(artifacts.USED, path)

    def _link(self, role: str, path: files.Name) -> None:
        self._check_usable()
        if (artifact := identify(path)) is None:
            shown = self._sink._address.without_passwords(files.path_of(path))
            raise tf.errors.NotFoundError(None, None, f"There is nothing at {shown!r} to link to the run.")
        self._sink.link(role, artifact)

    def sync(self, timeout: float = 60) -> bool:
        """Waits until the events so far are in the database. Gives False if that fails, or takes over `timeout` s."""
        return self._sink.sync(timeout)

    def close(self) -> None:
        """Ends the run, and waits a few seconds at most for its events to be delivered."""
        if context.graph is not None:
            raise tf.errors.UnimplementedError(None, None, "A Run can't be closed inside a tf.function.")
        if not self._closed:
            last = self._sink.let_go()
            super().close()
            if last is not None:
                last[0].see_off(last[1], LAST_WAIT)


def _current_sink() -> _Sink | None:
    """That of the default writer if it is an open run, or else of this thread's newest, or else the main thread's."""
    if isinstance(writer := defaults.writer, Run) and not writer._sink.closed:
        return writer._sink
    newest = {thread: sink for sink, thread in _open_sinks()}
    return newest.get(threading.current_thread()) or newest.get(threading.main_thread())


def _open_sinks() -> list[tuple[_Sink, threading.Thread]]:
    sinks = (reference() for reference in _open.keyrefs())  # unlike iteration, this is safe beside other threads
    return [(sink, _open[sink]) for sink in sinks if sink is not None and not sink.closed]


def _listener() -> artifacts.Listener | None:
    return sink.notice if (sink := _current_sink()) else None


@atexit.register
def _end_runs() -> None:
    for sink, _ in _open_sinks():
        sink.let_go(is_exiting=True)
    see_all_off(LAST_WAIT)


artifacts.FINDERS.append(_listener)
