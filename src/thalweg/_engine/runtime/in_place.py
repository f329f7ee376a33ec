"""Changes variables by a function of their values: in place and compiled, even eagerly, if the work is large.

A program names the variables that it uses, so one that was cached for a variable would keep it alive. These programs
name stand-ins instead, which borrow the buffers for one call. So they also serve all variables of one shape.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from operator import attrgetter
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.lru import Lru
from thalweg._engine.primitives import Storage, Value
from thalweg._engine.primitives.graph import Graph, Typed, building
from thalweg._engine.runtime.recurring import planned
from thalweg._engine.runtime.specialiser import Specialiser

Change = Callable[..., Sequence[Value]]  # (*the variables' values, *operands, **parameters) -> their new values
_SERIAL = attrgetter("serial")
_programs: Lru[_Borrower] = Lru(256)


def update(change: Change, storages: Sequence[Storage], operands: Sequence[Value], large: bool, **params: Any) -> None:
    """Applies a change as one step. `change` must be the same object each time, because programs are kept by it."""
    held = []
    try:
        for storage in sorted(storages, key=_SERIAL) if len(storages) > 1 else storages:
            storage.lock.acquire()
            held.append(storage.lock)
        if not large or building() is not None or len(set(storages)) < len(storages):
            return _apply(change, storages, operands, params)
        key = change, *params.items(), *[(s.array.dtype, s.array.shape) for s in storages], *[x.dtype for x in operands]
        (_programs.get(key) or _programs.put(key, _Borrower(change, storages, params))).run(storages, operands)
    finally:
        for lock in held:
            lock.release()


def _apply(change: Change, storages: Sequence[Storage], operands: Sequence[Value], params: dict[str, Any]) -> None:
    for storage, value in zip(storages, planned(change, (*map(p.read, storages), *operands), **params)):
        p.write(storage, value)


class _Borrower:
    """The programs of one change, for variables of particular types."""

    def __init__(self, change: Change, like: Sequence[Storage], params: dict[str, Any]) -> None:
        stand_ins = [Storage(np.empty(0, storage.array.dtype), storage.array.shape) for storage in like]

        def lower(types: Sequence[Typed]) -> Graph:
            with Graph().building() as graph:
                _apply(change, stand_ins, [graph.input(*typed) for typed in types], params)
            return graph

        self._stand_ins, self._program, self._lock = stand_ins, Specialiser(lower, "update"), threading.Lock()

    def run(self, storages: Sequence[Storage], operands: Sequence[Value]) -> None:
        with self._lock, ExitStack() as loans:
            for storage, stand_in in zip(storages, self._stand_ins):
                loans.enter_context(storage.lent_to(stand_in))
            self._program(operands)
