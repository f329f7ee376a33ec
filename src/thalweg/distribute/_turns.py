"""Runs a function once for each replica, so that the replicas can meet in the middle of it.

Each has a thread, which serves only as a coroutine: one runs at a time, in order, until it ends or asks to meet the
others. So results are deterministic, and all replicas can add ops to one graph, which compiles as one program.
"""

from __future__ import annotations

import contextvars
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from thalweg._engine.core.context import context
from thalweg._engine.core.creators import creators

Combine = Callable[[list[Any]], Sequence[Any]]  # from what each replica brings, to what each takes away

_GRAPH_SCOPES = ("_control_inputs", "_devices", "_gradient_names", "_container")  # a graph keeps these, not a thread


class _Meeting(NamedTuple):
    purpose: str
    combine: Combine
    brought: Any
    is_poll: bool  # whether it goes ahead without the replicas that have passed it by


class _Abandoned(BaseException):
    """Unwinds a replica that is waiting for one that has failed."""


def _thread_settings() -> list[tuple[threading.local, dict[str, Any]]]:
    """What a replica takes over from the thread that runs it."""
    summaries = sys.modules.get("thalweg.summary._recording")  # if it isn't imported, nothing is set
    return [(local, dict(vars(local))) for local in (context, creators, *([summaries.defaults] if summaries else []))]


class Turn:
    """One replica's run of the function."""

    def __init__(self, work: Callable[[Turn], Any]) -> None:
        self.meeting: _Meeting | None = None
        self.result: Any = None
        self.error: BaseException | None = None
        self._graph, self._reply = context.graph, None
        self._outer_scopes = self._graph_scopes()
        self._is_abandoned = False
        self._wake, self._paused = threading.Semaphore(0), threading.Event()
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._run, work, _thread_settings()), daemon=True
        )

    def _graph_scopes(self) -> dict[str, Any]:
        return {name: getattr(self._graph, name) for name in _GRAPH_SCOPES} if self._graph else {}

    def _run(self, work: Callable[[Turn], Any], settings: list[tuple[threading.local, dict[str, Any]]]) -> None:
        for local, values in settings:
            vars(local).update(values)
        context.set(self._graph, ())  # a tape knows a variable by one of its copies, so it can't follow them all
        try:
            self.result = work(self)
        except BaseException as error:
            self.error = error
        self._paused.set()

    @contextmanager
    def _out_of_own_scopes(self) -> Iterator[None]:
        own, state = self._graph_scopes(), vars(self._graph) if self._graph else {}
        state.update(self._outer_scopes)
        try:
            yield
        finally:
            state.update(own)

    def can_meet(self) -> bool:
        """Whether the replica is in the graph that all share, if in any."""
        return context.graph is self._graph

    def meet(self, purpose: str, combine: Combine, brought: Any, is_poll: bool = False) -> Any:
        """Called by the replica: waits until all have come, and gives its share of what `combine` makes."""
        if not self.can_meet():
            raise RuntimeError(
                f"Replicas can't meet for {purpose} inside a tf.function, branch, loop or init_scope that they entered "
                "separately. Put Strategy.run inside the tf.function, and the branch or loop inside merge_call."
            )
        if not self._is_abandoned:
            with self._out_of_own_scopes():
                self.meeting = _Meeting(purpose, combine, brought, is_poll)
                self._paused.set()
                self._wake.acquire()
        if self._is_abandoned:
            raise _Abandoned
        return self._reply

    def resume(self, reply: Any) -> None:
        """Lets the replica go on until it next meets the others, or ends. Raises what it raises."""
        self._reply, self.meeting = reply, None
        self._paused.clear()
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._wake.release()
        self._paused.wait()
        if self.error is not None:
            raise self.error

    def close(self) -> None:
        """Ends the thread. One that Ctrl-C has left running can't be stopped, and ends at its next meeting."""
        self._is_abandoned = True
        self._wake.release()
        if self._paused.is_set():
            self._thread.join()


def take_turns(works: Sequence[Callable[[Turn], Any]]) -> list[Any]:
    """What each replica's work gives."""
    turns = list(map(Turn, works))
    going_on = turns
    replies: Sequence[Any] = [None] * len(turns)
    try:
        while True:
            for turn, reply in zip(going_on, replies, strict=True):
                turn.resume(reply)
            if not any(turn.meeting for turn in turns):
                return [turn.result for turn in turns]
            going_on = [turn for turn in turns if turn.meeting and turn.meeting.is_poll] or turns
            purposes = [turn.meeting.purpose if turn.meeting else "the end" for turn in going_on]
            if len(set(purposes)) > 1:
                raise RuntimeError(f"All replicas must meet at the same points, but they have reached {purposes}.")
            meetings = [turn.meeting for turn in going_on if turn.meeting]
            replies = meetings[0].combine([meeting.brought for meeting in meetings])
    finally:
        for turn in turns:
            turn.close()
