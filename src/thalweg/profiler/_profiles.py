"""Starts and stops the one profile that a process can take at a time."""

import logging
import os
import sys
import threading
from typing import Any, NamedTuple, NoReturn

from thalweg._engine.base import errors, timeline
from thalweg._engine.base.timeline import RECORDINGS, Event, now
from thalweg._engine.core.observers import set_observer
from thalweg._engine.runtime.kernel_times import KernelTime, table, totals

_ROWS_PRINTED = 20
_ALL = frozenset(timeline.CATEGORIES)
_LEVELS = {0: frozenset[str](), 1: _ALL - {timeline.EAGER}, 2: _ALL, 3: _ALL}
_lock = threading.Lock()
_warn = logging.getLogger("thalweg").warning


class _State:
    logdir = ""  # of the profile that is being taken
    latest: list[KernelTime] | None = None


class ProfilerOptions(NamedTuple):
    """What to record.

    Attributes:
        host_tracer_level: 2 or 3 for everything; 1 to leave out eager ops, which then keep their speed; 0 for nothing.
        python_tracer_level: Python's own calls are never recorded, and asking for them logs a warning.
        device_tracer_level: has no effect, since there is only the CPU.
        delay_ms: how long after `start` the recording begins.
    """

    host_tracer_level: int = 2
    python_tracer_level: int = 0
    device_tracer_level: int = 1
    delay_ms: int | None = None


def start(logdir: str | os.PathLike[str], options: ProfilerOptions | None = None) -> None:
    """Starts to record what all threads do. `stop` writes it under `logdir`."""
    if not isinstance(logdir, str | bytes | os.PathLike):
        raise TypeError(f"logdir must be a path, not {logdir!r}.")
    if not isinstance(options := ProfilerOptions() if options is None else options, ProfilerOptions):
        raise TypeError(f"options must be a ProfilerOptions, not {options!r}.")
    if options.host_tracer_level not in _LEVELS:
        raise ValueError(f"host_tracer_level must be 0, 1, 2 or 3, not {options.host_tracer_level!r}.")
    if not isinstance(delay := options.delay_ms or 0, int | float) or not 0 <= delay < float("inf"):
        raise ValueError(f"delay_ms must be None or a number from 0 up, not {delay!r}.")
    if options.python_tracer_level:
        _warn("Thalweg's profiler doesn't record Python's calls, which python_tracer_level asks for. Use cProfile.")
    with _lock:
        if RECORDINGS:
            raise errors.AlreadyExistsError(None, None, "A profile is being taken already. Stop that one first.")
        _State.logdir, categories = os.fsdecode(logdir), _LEVELS[options.host_tracer_level]
        if timeline.EAGER in categories:  # while there is an observer, no eager op takes a shortcut past the timer
            set_observer("profiler", lambda applied: applied.outputs)
        RECORDINGS.append(timeline.Recording(categories, now() + int(delay * 1e6)))


def stop(save: bool = True) -> None:
    """Ends the profile. If `save`, writes the trace and the table, and prints the table's top to standard error."""
    with _lock:
        if not RECORDINGS:
            raise errors.UnavailableError(None, None, "There is no profile to stop. Call start first.")
        recording, logdir = RECORDINGS.pop(), _State.logdir
        set_observer("profiler", None)
    threads = recording.by_thread()
    rows = _State.latest = totals(events for _, events in threads)
    if recording.dropped:
        _warn(f"The profile was full, and left out its last {recording.dropped:,} events. Profile fewer steps.")
    if save:
        from thalweg.profiler import _trace_file  # a program that only marks its steps needs no file layer

        path = _trace_file.write(logdir, threads, recording.start, table(rows))
        print(table(rows, _ROWS_PRINTED), f"Open {path} in Perfetto.", sep="\n", file=sys.stderr)


def kernel_times() -> list[KernelTime]:
    """The kernels, host steps and eager ops of the profile that was stopped last, longest first. Thalweg's own."""
    if _State.latest is None:
        raise errors.UnavailableError(None, None, "No profile has been taken. Call start and stop first.")
    return list(_State.latest)


class Profile:
    """Takes a profile of the `with` block."""

    def __init__(self, logdir: str | os.PathLike[str], options: ProfilerOptions | None = None) -> None:
        self._logdir, self._options = logdir, options

    def __enter__(self) -> None:
        start(self._logdir, self._options)

    def __exit__(self, *exception: object) -> None:
        stop()


class Trace:
    """Shows the `with` block as a named span, if a profile is being taken. Keywords are shown with it."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name, self._details, self._start = name, kwargs, 0

    def __enter__(self) -> "Trace":
        self._start = now() if RECORDINGS else 0
        return self

    def set_metadata(self, **kwargs: Any) -> None:
        """Adds to what is shown with the span."""
        self._details |= kwargs

    def __exit__(self, *exception: object) -> None:
        if self._start:
            duration = now() - self._start
            details = {key: value if type(value) is int else str(value) for key, value in self._details.items()}
            timeline.add(Event(timeline.USER, str(self._name), self._start, duration, details=details))


def refuse_remote(name: str) -> NoReturn:
    """Raises the error for a function that serves or captures profiles over a network."""
    message = (
        f"Thalweg doesn't support tf.profiler.experimental.{name}: it has no profiler server or remote capture. "
        "Call tf.profiler.experimental.start and stop in the program itself."
    )
    raise errors.UnimplementedError(None, None, message)
