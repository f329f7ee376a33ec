"""Stopping a group of threads together."""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from thalweg._engine.base import errors


class Coordinator:
    """Lets any thread ask all to stop, and carries the first exception to the thread that joins them.

    Exceptions of `clean_stop_exception_types`, by default OutOfRangeError, stop the threads but are not raised again.
    """

    def __init__(self, clean_stop_exception_types: Iterable[type[BaseException]] | None = None) -> None:
        given = clean_stop_exception_types
        self._clean = (errors.OutOfRangeError,) if given is None else tuple(given)
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._threads: set[threading.Thread] = set()
        self._problem: BaseException | None = None
        self._joined = False

    @property
    def joined(self) -> bool:
        return self._joined

    def request_stop(self, ex: Any = None) -> None:
        """Makes `should_stop` true. `ex` is the reason: an exception, or the triple from `sys.exc_info()`."""
        problem = ex[1] if isinstance(ex, tuple) and len(ex) == 3 else ex
        if isinstance(problem, self._clean):
            problem = None
        elif not isinstance(problem, BaseException | None):
            problem = ValueError(f"request_stop takes an exception or the result of sys.exc_info(), not {ex!r}.")
        with self._lock:
            if self._joined and problem is not None:
                raise problem  # nobody else is left to report it
            if not self._stop.is_set():
                self._problem = problem
                self._stop.set()

    def clear_stop(self) -> None:
        """Forgets any request to stop, so that the coordinator can be used again."""
        with self._lock:
            self._joined, self._problem = False, None
            self._stop.clear()

    def should_stop(self) -> bool:
        """Whether a stop has been requested."""
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Waits until a stop is requested or the time is up, and returns `should_stop()`."""
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Hands any exception in the block to `request_stop`."""
        try:
            yield
        except BaseException as problem:
            self.request_stop(problem)

    def register_thread(self, thread: threading.Thread) -> None:
        """Adds a thread to those that `join` waits for."""
        with self._lock:
            self._threads.add(thread)

    def raise_requested_exception(self) -> None:
        """Raises the exception that was given to `request_stop`, if any was."""
        if self._problem is not None:
            raise self._problem

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits for these threads and the registered ones, and then raises the exception that stopped them, if any.

        Raises RuntimeError if some still run `stop_grace_period_secs` after a stop was requested.
        """
        with self._lock:
            waiting = self._threads | set(threads or ())
        for thread in waiting:
            while thread.is_alive() and not self.should_stop():
                thread.join(0.05)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, waiting):
            thread.join(max(deadline - time.monotonic(), 0))
        with self._lock:
            self._joined, self._threads = True, set()
        self.raise_requested_exception()
        if (alive := sorted(thread.name for thread in waiting if thread.is_alive())) and not ignore_live_threads:
            raise RuntimeError(f"These threads were asked to stop, but still run: {', '.join(alive)}.")
