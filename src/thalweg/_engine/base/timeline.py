"""What happens while a profile is being taken: spans of time, by thread. Hot paths test `RECORDINGS` and no more."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter_ns as now
from typing import Any, NamedTuple

MOST_EVENTS = 500_000  # about 100 MB of trace
# What an event can be. HOST is a step of a function that runs on NumPy, and GROUP a loop, branch or chain of kernels.
USER, FUNCTION, COMPILE, EAGER, HOST, NATIVE, GROUP, KERNEL = CATEGORIES = (
    "user", "function", "compile", "eager", "host", "native", "group", "kernel"
)  # fmt: skip


class Work(NamedTuple):
    """What one run of a kernel, host step or eager op does. Only a kernel's `flops` and `bytes` are known."""

    shapes: str
    source: str  # the user's `file:line`
    flops: int = 0
    bytes: int = 0
    element_bytes: int = 4
    in_strips: bool = False  # each thread has a run of its own


class Event(NamedTuple):
    """A span of one thread's time, in nanoseconds."""

    category: str
    name: str
    start: int
    duration: int
    work: Work | None = None
    runs: int = 1
    details: dict[str, Any] | None = None


Later = Callable[[], Iterable[Event]]  # events that are worked out at the end, so as not to slow what is measured


class Recording:
    """Events of some categories, from a time on."""

    def __init__(self, categories: Collection[str], start: int) -> None:
        self.categories, self.start, self.dropped = categories, start, 0
        self._count = 0
        self._threads: dict[threading.Thread, list[Event | Later]] = {}

    def add(self, event: Event, inner: Later | None = None, inner_count: int = 0) -> None:
        if event.category not in self.categories or event.start < self.start:
            return
        if self._count >= MOST_EVENTS:
            self.dropped += 1 + inner_count
            return
        self._count += 1 + inner_count
        self._threads.setdefault(threading.current_thread(), []).extend([event] if inner is None else [inner, event])

    def by_thread(self) -> list[tuple[str, list[Event]]]:
        """Each thread's name and events. An event comes before those inside it."""
        found = []
        for thread, items in self._threads.copy().items():
            events = [event for item in items[::-1] for event in ([item] if isinstance(item, Event) else item())]
            found.append((thread.name, sorted(events, key=lambda event: (event.start, -event.duration))))
        return found


RECORDINGS: list[Recording] = []  # the one that is being made, if any


def add(event: Event, inner: Later | None = None, inner_count: int = 0) -> None:
    """Records an event that has just ended, and so many that lie inside it."""
    for recording in RECORDINGS:
        recording.add(event, inner, inner_count)


@contextmanager
def span(category: str, name: str, work: Work | None = None) -> Iterator[None]:
    """Records the time that the block takes."""
    start = now()
    try:
        yield
    finally:
        add(Event(category, name, start, now() - start, work))


def shapes_text(values: Iterable[tuple[Any, Iterable[int]]]) -> str:
    """The first few of some (dtype, shape) pairs."""
    texts = [f"{dtype.name}{list(shape)}" for dtype, shape in values]
    return ", ".join(texts[:3]) + ", ..." * (len(texts) > 3)
