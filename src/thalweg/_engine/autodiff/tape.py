"""GradientTape: records the ops that depend on watched tensors."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS, backpropagate
from thalweg._engine.base import nest
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable


class UnconnectedGradients(enum.Enum):
    """What the gradient is at a source that the target doesn't depend on."""

    NONE = "none"
    ZERO = "zero"


def _tracked(value: Any, role: str) -> Tensor:
    if not isinstance(value, Tensor | Variable):
        raise (ValueError if role == "watch" else TypeError)(
            f"A tape can only {role} tensors and variables, not {value!r}."
        )
    return value.handle if isinstance(value, Variable) else value


class GradientTape:
    """Records ops, inside a `with` block, so that they can be differentiated."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watch_accessed_variables = persistent, watch_accessed_variables
        self._forget()

    def _forget(self) -> None:
        self._applications: list[Applied] = []
        self._tensors: dict[int, Tensor] = {}  # holding them keeps their ids unique
        self._variables: dict[int, Variable] = {}
        self._spent = False

    def __enter__(self) -> GradientTape:
        if self in context.tapes:
            raise ValueError("This tape is already recording.")
        if self._spent:
            self._forget()
        context.set(context.graph, (*context.tapes, self))
        return self

    def __exit__(self, *exception: object) -> None:
        context.set(context.graph, tuple(tape for tape in context.tapes if tape is not self))

    def watch(self, tensor: Any) -> None:
        """Records from now on the ops that depend on this tensor, variable or nest of them."""
        for leaf in nest.flatten(tensor):
            tracked = _tracked(leaf, "watch")
            self._tensors[id(tracked)] = tracked
            if isinstance(leaf, Variable):
                self._variables[id(leaf)] = leaf

    def watched_variables(self) -> tuple[Variable, ...]:
        """The watched variables, oldest first."""
        return tuple(sorted(self._variables.values(), key=lambda variable: variable._storage.serial))

    def note_variable(self, variable: Variable) -> None:
        """Called when a trainable variable is read."""
        if self._watch_accessed_variables:
            self._variables[id(variable)] = variable
            self._tensors[id(variable._handle)] = variable._handle

    def record(self, applied: Applied) -> None:
        """Called after each op."""
        if not self._tensors.keys().isdisjoint(map(id, applied.inputs)):
            self._applications.append(applied)
            self._tensors.update([(id(x), x) for x in applied.outputs if x._dtype in CARRIES_GRADIENTS])

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Hides the ops called inside from this tape."""
        if self not in context.tapes:
            raise RuntimeError("This tape is not recording, so it can't be paused.")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forgets all that was watched and recorded."""
        self._forget()

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of the targets at each source, in the structure of `sources`."""
        if self._spent:
            raise RuntimeError("This tape has given its gradients. Make it with persistent=True to ask more than once.")
        zero = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        targets, leaves = nest.flatten(target), nest.flatten(sources)
        tracked = [_tracked(leaf, "differentiate with respect to") for leaf in leaves]
        weights = [None] * len(targets) if output_gradients is None else nest.flatten(output_gradients)
        if len(weights) != len(targets):
            raise ValueError(f"There are {len(targets)} targets, but {len(weights)} output_gradients.")
        for value in targets:
            _tracked(value, "differentiate")
        if not self._persistent:
            self.__exit__()
        seeds = [(_tracked(value, "differentiate"), _seed(value, weight)) for value, weight in zip(targets, weights)]
        watched = [x for x in tracked if id(x) in self._tensors]
        found = dict(zip(map(id, watched), backpropagate(self._applications, seeds, watched, keep_slices=True)))
        if not self._persistent:
            self._applications, self._tensors, self._spent = [], {}, True
        gradients = [found.get(id(x)) for x in tracked]
        if zero:
            gradients = [raw.ZerosLike(x) if g is None else g for x, g in zip(leaves, gradients)]
        return nest.pack_sequence_as(sources, gradients) if nest.is_nested(sources) else gradients[0]


def _seed(target: Tensor | Variable, weight: Any) -> Tensor:
    if weight is None:
        return raw.OnesLike(target)
    seed = convert_to_tensor(weight, target.dtype)
    if seed.shape.is_fully_defined() and seed.shape == target.shape:
        return seed
    return raw.BroadcastTo(seed, raw.Shape(target))
