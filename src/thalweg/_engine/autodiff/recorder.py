"""What can stand in `context.tapes`, where it hears of each differentiable op and of each trainable variable used."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar

from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable

V = TypeVar("V")


class Recorder:
    """Listens inside a `with` block. Recorders are told of an op in the order in which they were entered."""

    sees_own_gradients = False  # whether it may differentiate the gradients of what it recorded
    inlines_calls = False  # whether it needs to hear of each op in a tf.function

    def note_variable(self, variable: Variable) -> None:
        """Called before a trainable variable is read."""

    def record(self, applied: Applied) -> None:
        """Called after each differentiable op."""

    def catch_up(self, applied: Applied) -> None:
        """Called for an op on watched tensors that was added, or given more outputs, out of the recorder's hearing."""
        self.record(applied)

    def watches(self, tensor: Tensor) -> bool:
        """Whether it may want derivatives with respect to this tensor."""
        return False

    def __enter__(self) -> Self:
        if self in (tapes := context.tapes):
            raise ValueError(f"This {type(self).__name__} is already recording.")
        context.set(context.graph, (*tapes, self))
        return self

    def __exit__(self, *exception: object) -> None:
        if self in (tapes := context.tapes):
            index = tapes.index(self)
            context.set(context.graph, tapes[:index] + tapes[index + 1 :])


@contextmanager
def heard_by(*recorders: Recorder) -> Iterator[None]:
    """Tells only these recorders of the ops called inside."""
    outer = context.tapes
    context.set(context.graph, recorders)
    try:
        yield
    finally:
        context.set(context.graph, outer)


def tracked(value: Any) -> Tensor | None:
    """The tensor that recorders know a value by: itself, or a variable's handle. None for other values."""
    if isinstance(value, Tensor):
        return value
    return value.handle if isinstance(value, Variable) or hasattr(value, "_should_act_as_resource_variable") else None


class WeakTensorMap(Generic[V]):
    """A value for each of some tensors, for as long as the tensor lives."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[V, Any]] = {}

    def get(self, tensor: Tensor) -> V | None:
        """The tensor's value, or None."""
        entry = self._entries.get(id(tensor))
        return None if entry is None else entry[0]

    def put(self, tensor: Tensor, value: V) -> None:
        """Sets the tensor's value."""
        key, owner = id(tensor), weakref.ref(self)  # a strong reference would make a cycle, and delay freeing values

        def forget(_: object) -> None:
            if (live := owner()) is not None:
                live._entries.pop(key, None)

        self._entries[key] = value, weakref.ref(tensor, forget)
