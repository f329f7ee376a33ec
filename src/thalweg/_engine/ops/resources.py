"""Where tables, queues and mutexes live, and how ops find them by name."""

import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.context import context
from thalweg._engine.ops.variants import boxed
from thalweg._engine.primitives import Value

_POLL = 0.25  # seconds; on Windows, Ctrl-C doesn't end a wait
_named: weakref.WeakValueDictionary[tuple[str, str, str], Any] = weakref.WeakValueDictionary()
_descriptions: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_naming, _serials = threading.Lock(), itertools.count()


class Home:
    """The state of an op that declares a resource. It keeps that alive, so a Session's resources go when it does."""

    def __init__(self, kind: str, container: str, name: str, as_strings: bool = False, description: str = "") -> None:
        """Ops that give one name must also give one `description`."""
        self._as_strings, self._key = as_strings, (kind, container, name or f"_{kind}{next(_serials)}")
        self._description = description
        # Eager calls with equal attributes share their state, which only a name may ask for.
        self._keeps = bool(name) or as_strings or context.graph is not None
        self._resource: Any = None

    def handle(self, make: Callable[..., Any], *arguments: Any) -> Value:
        """The handle of the resource, which is made if it doesn't exist yet."""
        if not self._keeps:
            return fresh(make, *arguments)
        p.require_eager()
        with _naming:
            self._resource = self._resource or _named.get(self._key) or _named.setdefault(self._key, make(*arguments))
            if (first := _descriptions.setdefault(self._resource, self._description)) != self._description:
                raise BadOperand(f"the {self._key[0]} {self._key[2]!r} was declared otherwise before, as {first}")
        return (
            np.array([part.encode() for part in self._key[1:]], object) if self._as_strings else boxed(self._resource)
        )


def fresh(make: Callable[..., Any], *arguments: Any) -> Value:
    """The handle of a new resource that has no name."""
    p.require_eager()
    return boxed(make(*arguments))


def find(kind: str, container: str, name: str) -> Any:
    """The live resource with this name, or None."""
    return _named.get((kind, container, name))


class Blocking:
    """A resource for which ops may wait. They run between a function's programs, so they hold no variable's lock."""

    def __init__(self) -> None:
        self._changed, self._cancelled = threading.Condition(), False

    @classmethod
    def behind(cls, handle: Value) -> Any:
        """The resource in a handle, which must be of this class."""
        p.require_eager()
        if handle.ndim or not isinstance(handle.item(), cls):
            raise BadOperand(f"the resource is not a {cls.__name__.lower()}")
        return handle.item()

    def _wait_until(self, ready: Callable[[], Any]) -> None:
        """The caller holds `_changed`, which is let go meanwhile."""
        while not ready():
            if self._cancelled:
                raise errors.CancelledError(None, None, "The session was closed while an op was waiting.")
            self._changed.wait(_POLL)

    def cancel(self) -> None:
        """Makes all waits fail, now and later."""
        with self._changed:
            self._cancelled = True
            self._changed.notify_all()


def cancel_within(suffix: str) -> None:
    """Ends the waits for the resources in the containers whose names end like this."""
    with _naming:
        found = [resource for (_, container, _), resource in _named.items() if container.endswith(suffix)]
    for resource in found:
        if isinstance(resource, Blocking):
            resource.cancel()
