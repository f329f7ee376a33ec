"""Work that threads do ahead of a stage's consumer: the one mechanism behind prefetch and `num_parallel_calls`."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from thalweg._engine.base import errors, settings
from thalweg._engine.core.context import context
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.stage import Item, Stage, worker

_POLL = 0.25  # seconds; on Windows, Ctrl-C doesn't end a wait
_WORTH_A_THREAD = 1.5e-4  # seconds for a job; below this, handing it over and sharing the GIL cost more than they save
_BYTES_A_SECOND = 5e9  # what a job makes must also move to the consumer's core
_TRIAL_JOBS = 3  # slow ones in a row. The first jobs of any pipeline include compiling
_PATIENCE = 2.0  # seconds that a fork or an exit waits for jobs in progress

_running: weakref.WeakKeyDictionary[Ahead, None] = weakref.WeakKeyDictionary()
_registering = threading.Lock()


class _Slot:
    """The place of one job's results in the order."""

    __slots__ = ("items", "nbytes", "size")

    def __init__(self, size: int) -> None:
        self.items: list[Item] | None = None
        self.size, self.nbytes = size, 0


class Ahead:
    """Takes jobs from `fetch()`, one at a time, and turns each into items with `work(job)`, on several threads.

    It stays at most `jobs` jobs, `elements` elements and `nbytes` bytes ahead, apart from what the last job adds. If
    it is `hesitant`, it does the jobs on demand until they prove slow. Neither function may refer to the owner, whose
    death stops the threads.
    """

    def __init__(
        self,
        owner: Stage,
        fetch: Callable[[], Block | None],
        work: Callable[[Block], list[Item]] | None = None,
        *,
        threads: int = 1,
        jobs: int = 64,
        elements: int = 2**62,
        nbytes: int = 2**62,
        ordered: bool = True,
        hesitant: bool = False,
    ) -> None:
        self._fetch, self._work, self._threads, self._ordered = fetch, work, threads, ordered
        self._run, self._limits = owner.run, (jobs, elements, nbytes)
        self._trials = _TRIAL_JOBS * hesitant
        self._slots: deque[_Slot] = deque()
        self._elements = self._nbytes = self._pauses = 0
        self._exhausted = self._stopped = self._broken = False
        self._reset()
        weakref.finalize(owner, self._stop).atexit = False

    def _reset(self) -> None:
        # A thread that wakes for nothing takes a core and the GIL from a job, so the workers wait apart from the rest.
        lock = threading.RLock()
        self._changed, self._may_fetch = threading.Condition(lock), threading.Condition(lock)
        self._workers: list[threading.Thread] = []
        self._busy: set[int] = set()  # the threads that are in a job
        self._fetching = False

    def _stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._slots.clear()
            self._may_fetch.notify_all()

    def _has_room(self) -> bool:
        jobs, elements, nbytes = self._limits
        return len(self._slots) < jobs and self._elements < elements and self._nbytes < nbytes

    def start(self) -> None:
        """Starts the threads, unless they run or it is still hesitant."""
        if self._workers or self._trials or not self._threads or self._exhausted or settings.PROCESS.debug_datasets:
            return
        with _registering:
            _running[self] = None
        for _ in range(self._threads):
            thread = threading.Thread(target=self._serve, name="thalweg-data", daemon=True)
            try:
                thread.start()
            except RuntimeError:  # no more threads are allowed, or the interpreter is closing
                break
            self._workers.append(thread)

    def _serve(self) -> None:
        context.set(None, ())
        worker.run, worker.is_abandoned = self._run, lambda: self._stopped
        settings.THREAD.alone = self._threads >= settings.cores()  # the pool's workers would only compete with ours
        while True:
            with self._changed:
                while not (self._stopped or self._exhausted) and (
                    self._pauses or self._fetching or not self._has_room()
                ):
                    self._may_fetch.wait()
                if self._stopped or self._exhausted:
                    return
                self._fetching = True
                self._busy.add(threading.get_ident())
            self._do_job()

    def _do_job(self) -> None:
        job = _attempt(self._fetch)
        slot = _Slot(job.size if isinstance(job, Block) else 1)
        with self._changed:
            self._fetching, self._exhausted = False, job is None
            if job is not None and not self._stopped:
                self._slots.append(slot)
                self._elements += slot.size
            self._may_fetch.notify_all()
        items = _attempt(self._work, job) if self._work and isinstance(job, Block) else job
        items = items if isinstance(items, list) else [] if items is None else [items]
        nbytes = _bytes_in(items)
        with self._changed:
            slot.items, slot.nbytes = items, nbytes
            self._nbytes += nbytes
            self._busy.discard(threading.get_ident())
            if self._pauses or self._exhausted or self._ready():
                self._changed.notify_all()
        del job, items, slot  # an error's traceback keeps this frame, which must not keep the error

    def _ready(self) -> _Slot | None:
        for slot in self._slots:
            if slot.items is not None:
                return slot
            if self._ordered:
                break
        return None

    def would_wait(self) -> bool:
        """Whether `get` would have to wait for a thread."""
        with self._changed:
            return bool(self._workers) and self._ready() is None and (bool(self._slots) or not self._exhausted)

    def get(self) -> list[Item] | None:
        """The items of the next job, or None at the end."""
        if self._broken:
            message = "This iterator was in the middle of a step when the process forked. Make a new one."
            raise errors.FailedPreconditionError(None, None, message)
        self.start()
        if not (self._workers or self._slots):
            return self._on_demand()
        while True:
            worker.check(self._run)
            with self._changed:
                if slot := self._ready():
                    self._slots.remove(slot)
                    self._elements, self._nbytes = self._elements - slot.size, self._nbytes - slot.nbytes
                    self._may_fetch.notify_all()
                    return slot.items
                if self._exhausted and not self._slots:
                    return None
                if not self._pauses or self._slots or self._fetching:
                    self._changed.wait(_POLL)
                    continue
                self._fetching = True
            self._do_job()  # the caller may be a thread that the same pause is waiting for

    def _on_demand(self) -> list[Item] | None:
        began = time.perf_counter()
        if (job := self._fetch()) is None:
            return None
        if self._work:
            began = time.perf_counter()  # only the work could be shared out
        items: list[Item] = self._work(job) if self._work else [job]
        if self._trials and self._threads:
            excess = time.perf_counter() - began - _WORTH_A_THREAD
            is_slow = excess > 0 and excess > _bytes_in(items) / _BYTES_A_SECOND
            self._trials = self._trials - 1 if is_slow else _TRIAL_JOBS
        return items

    def _pause(self, deadline: float | None = None) -> bool:
        """Lets no job start, and waits for those in progress. False if that takes too long. `_resume` must follow."""
        with self._changed:
            self._pauses += 1
            self._changed.notify_all()
            while self._busy:
                if deadline and (time.monotonic() > deadline or threading.get_ident() in self._busy):
                    return False
                self._changed.wait(_POLL)
        return True

    def _resume(self) -> None:
        with self._changed:
            self._pauses -= 1
            self._may_fetch.notify_all()

    @contextlib.contextmanager
    def paused(self) -> Iterator[list[Item]]:
        """Keeps the threads still, so that the stages upstream can be saved. Gives the items that are waiting."""
        try:
            self._pause()
            yield [item for slot in self._slots for item in slot.items or ()]
        finally:
            self._resume()


def _bytes_in(items: list[Item]) -> int:
    return sum([item.nbytes for item in items if isinstance(item, Block)])


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except BaseException as error:  # the consumer raises it, at its place in the order
        return error


_forking = threading.local()


def _pause_all() -> None:
    deadline = time.monotonic() + _PATIENCE
    _forking.paused = paused = {}
    while True:  # a job in progress may start more
        with _registering:
            waiting = [ahead for ahead in _running if ahead not in paused]
        if not waiting:
            return
        for ahead in waiting:
            paused[ahead] = ahead._pause(deadline)


def _resume_in_parent() -> None:
    for ahead in vars(_forking).pop("paused"):
        ahead._resume()


def _resume_in_child() -> None:
    global _registering
    _registering = threading.Lock()
    for ahead, is_still in vars(_forking).pop("paused").items():
        ahead._reset()  # the threads are gone. The next call of `get` starts new ones
        ahead._pauses, ahead._broken = 0, not is_still


atexit.register(_pause_all)  # brings the threads out of generated code before the interpreter frees it
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause_all, after_in_parent=_resume_in_parent, after_in_child=_resume_in_child)
