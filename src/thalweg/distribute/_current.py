"""Which strategy the current thread is in, and whether it acts for one replica or across them all."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from thalweg import distribute
from thalweg._engine.core.context import Replica, as_replica
from thalweg._engine.core.variable import Variable

if TYPE_CHECKING:
    from thalweg.distribute._replicas import ReplicaContext
    from thalweg.distribute._strategy import Strategy


class Place(NamedTuple):
    strategy: Strategy
    replica: ReplicaContext | None  # None across replicas


class _Current(threading.local):
    place: Place | None = None  # None until a strategy is entered


current = _Current()


@functools.cache
def outside() -> Place:
    """Code that has entered no strategy is the one replica of the default strategy."""
    strategy = distribute.Strategy._default()
    return Place(strategy, distribute.ReplicaContext(strategy, 0))


@contextmanager
def acting_as(strategy: Strategy, replica: ReplicaContext | None, updating: int | None = None) -> Iterator[None]:
    """Moves this thread to a strategy's replica, or with None, across them. `updating` picks one's copies."""
    group, number = strategy.extended._group, updating if replica is None else replica._id
    copies = None if group is None or number is None else Replica(group, number, alone=replica is None)
    outer, current.place = current.place, Place(strategy, replica)
    try:
        with as_replica(copies):
            yield
    finally:
        current.place = outer


def require_across(strategy: Strategy, what: str) -> None:
    """Raises unless the thread is outside all strategies, or across the replicas of this one."""
    if (place := current.place) is None:
        return
    if place.strategy is not strategy:
        raise RuntimeError(f"{what} of {strategy!r} can't be used inside another strategy, {place.strategy!r}.")
    if place.replica is not None:
        raise RuntimeError(f"{what} acts on all replicas, but this is inside one. Use ReplicaContext.merge_call.")


def job_of(objects: Iterable[Any]) -> Any:
    """The MPI job whose workers share some variable among these objects, if there is one."""
    strategies = (getattr(x, "_distribute_strategy", None) for x in objects if isinstance(x, Variable))
    return next((job for strategy in strategies if strategy and (job := strategy.extended._job)), None)


def get_strategy() -> Strategy:
    """The strategy whose scope this is, or else the default one, which has one replica and changes nothing."""
    return (current.place or outside()).strategy


def has_strategy() -> bool:
    """Whether this is inside a strategy other than the default one."""
    return get_strategy() is not outside().strategy


def get_replica_context() -> ReplicaContext | None:
    """The replica that this code runs for. It is None directly inside a strategy's scope, and in `merge_call`."""
    return (current.place or outside()).replica


def in_cross_replica_context() -> bool:
    """Whether this code acts for all replicas at once."""
    return get_replica_context() is None
