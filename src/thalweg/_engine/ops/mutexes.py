"""The ops behind `tf.CriticalSection`."""

import weakref

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.resources import Blocking, Home
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.variants import boxed
from thalweg._engine.primitives import Value


class Mutex(Blocking):
    """A lock that any thread may release."""

    _held = False

    def acquire(self) -> "Lock":
        """Waits until it is free."""
        with self._changed:
            self._wait_until(lambda: not self._held)
            lock, self._held = Lock(self), True
            return lock

    def release(self) -> None:
        """Lets the next caller in."""
        with self._changed:
            self._held = False
            self._changed.notify_all()


class Lock:
    """Holds a mutex until it is consumed or dropped, or until the function that has it fails and calls `abandon`."""

    def __init__(self, mutex: Mutex) -> None:
        self.abandon = weakref.finalize(self, mutex.release)  # which runs at most once


@raw_op(
    "MutexV2() -> resource: resource",
    shape=of_rank(0),
    state=lambda container, shared_name: Home("mutex", container, shared_name),
    differentiable=False,
)
def declare(*, container: str = "", shared_name: str = "", state: Home) -> Value:
    return state.handle(Mutex)


@raw_op("MutexLock(mutex: resource) -> mutex_lock: variant", shape=of_rank(0), differentiable=False)
def lock(mutex: Value) -> Value:
    return boxed(Mutex.behind(mutex).acquire())


@raw_op("ConsumeMutexLock(mutex_lock: variant) ->", ranks={"mutex_lock": 0}, differentiable=False)
def consume(mutex_lock: Value) -> None:
    p.require_eager()
    if not isinstance(mutex_lock.item(), Lock):
        raise BadOperand("mutex_lock is not the result of a MutexLock")
    mutex_lock.item().abandon()
