"""GradientTape: records the ops that depend on watched tensors."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS
from thalweg._engine.autodiff.planned import gradients_of
from thalweg._engine.autodiff.recorder import Recorder, heard_by, tracked
from thalweg._engine.base import nest
from thalweg._engine.core import raw, registry
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import Gradient, IndexedSlices
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable

# Each may give some of a tape's ops other gradients. There are none until some strategy has several replicas.
REVISERS: set[Callable[[Sequence[Applied]], Sequence[Applied]]] = set()


class UnconnectedGradients(enum.Enum):
    """What the gradient is at a source that the target doesn't depend on."""

    NONE = "none"
    ZERO = "zero"


def wants_zeros(choice: UnconnectedGradients | str) -> bool:
    """Reads an `unconnected_gradients` argument."""
    return choice is not _NONE and UnconnectedGradients(choice) is UnconnectedGradients.ZERO


_NONE = UnconnectedGradients.NONE


def required(value: Any, role: str, problem: type[Exception] = TypeError) -> Tensor:
    """Like `tracked`, but other values are an error."""
    tensor = value._handle if type(value) is Variable else tracked(value)
    if tensor is None:
        raise problem(f"Only tensors and variables can be {role}, not {value!r}.")
    return tensor


def seed(target: Any, weight: Any) -> Gradient:
    """The gradient to start from at a target: ones, or a value that broadcasts to the target's shape."""
    if weight is None:
        return raw.OnesLike(target)
    if isinstance(weight, IndexedSlices):
        return weight
    weight = convert_to_tensor(weight, target.dtype)
    if weight.shape.is_fully_defined() and weight.shape == target.shape:
        return weight
    return raw.BroadcastTo(weight, raw.Shape(target))


class GradientTape(Recorder):
    """Records ops, inside a `with` block, so that they can be differentiated."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = self.sees_own_gradients = persistent
        self._watch_accessed_variables = watch_accessed_variables
        self.reset()

    def reset(self) -> None:
        """Forgets all that was watched and recorded."""
        self._applications: list[Applied] = []
        self._tensors: dict[int, Tensor] = {}  # holding them keeps their ids unique
        self._variables: dict[int, Variable] = {}
        self._spent = False

    def __enter__(self) -> Self:
        if self._spent:
            self.reset()
        return Recorder.__enter__(self)

    def watch(self, tensor: Any) -> None:
        """Records from now on the ops that depend on this tensor, variable or nest of them."""
        for leaf in nest.flatten(tensor, expand_composites=True):
            x = required(leaf, "watched", ValueError)
            self._tensors[id(x)] = x
            if isinstance(leaf, Variable):
                self._variables[id(leaf)] = leaf

    def watched_variables(self) -> tuple[Variable, ...]:
        """The watched variables, oldest first."""
        return tuple(sorted(self._variables.values(), key=lambda variable: variable._storage.serial))

    def watches(self, tensor: Tensor) -> bool:
        return id(tensor) in self._tensors

    def note_variable(self, variable: Variable) -> None:
        if self._watch_accessed_variables:
            self._variables[id(variable)] = variable
            self._tensors[id(variable._handle)] = variable._handle

    def record(self, applied: Applied) -> None:
        tensors = self._tensors
        for x in applied.inputs:
            if id(x) in tensors:
                self._applications.append(applied)
                for y in applied.outputs:
                    if y._dtype in CARRIES_GRADIENTS:
                        tensors[id(y)] = y
                return

    def catch_up(self, applied: Applied) -> None:
        if any(map(self.watches, applied.outputs)):  # it was recorded before it gained outputs
            self.watch([y for y in applied.outputs if y._dtype in CARRIES_GRADIENTS])
        else:
            self.record(applied)

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Hides the ops called inside from this tape."""
        if self not in context.tapes:
            raise RuntimeError("This tape is not recording, so it can't be paused.")
        with heard_by(*[tape for tape in context.tapes if tape is not self]):
            yield

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of the targets at each source, in the structure of `sources`.

        A gradient that only comes from gathering rows is an IndexedSlices.
        """
        if self._spent:
            raise RuntimeError("This tape has given its gradients. Make it with persistent=True to ask more than once.")
        zero = wants_zeros(unconnected_gradients)
        targets = [target] if isinstance(target, Tensor) else nest.flatten(target)
        weights = [None] * len(targets) if output_gradients is None else nest.flatten(output_gradients)
        if len(weights) != len(targets):
            raise ValueError(f"There are {len(targets)} targets, but {len(weights)} output_gradients.")
        leaves, structure = nest.split(sources)
        ends = [required(value, "targets") for value in targets]
        starts = [required(leaf, "sources") for leaf in leaves]
        if not self._persistent:
            self.__exit__()
        seeds = [(y, seed(value, w)) for y, value, w in zip(ends, targets, weights) if y._dtype in CARRIES_GRADIENTS]
        # A source that isn't watched may still be an input of some recorded ops, which would give a partial gradient.
        watched = [x if id(x) in self._tensors or id(x) in map(id, ends) else None for x in starts]
        applications: Sequence[Applied] = self._applications
        for revise in REVISERS:
            applications = revise(applications)
        gradients = gradients_of(applications, seeds, watched)
        if not self._persistent:
            self._applications, self._tensors, self._spent = [], {}, True
        if zero:
            gradients = [raw.ZerosLike(x) if g is None else g for x, g in zip(leaves, gradients)]
        return nest.join(structure, gradients)

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """For each source, the derivative of each element of the target, in shape `target.shape + source.shape`.

        The backward passes, one for each element, run `parallel_iterations` at a time, or all at once. With
        `experimental_use_pfor=False` they run in a loop.
        """
        pull_back = self._pull_back(target, sources, unconnected_gradients)
        return registry.jacobians().jacobian(pull_back, target, parallel_iterations, experimental_use_pfor)

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Tensor:
        """The Jacobian of each `target[i]` at `source[i]`, which must be the only row that it depends on."""
        pull_back = self._pull_back(target, source, unconnected_gradients)
        return registry.jacobians().batch_jacobian(
            pull_back, target, source, parallel_iterations, experimental_use_pfor
        )

    def _pull_back(self, target: Any, sources: Any, unconnected: UnconnectedGradients | str) -> Callable[[Tensor], Any]:
        required(target, "the target of a Jacobian")
        if not self._persistent:
            self.__exit__()  # `gradient` will be traced, and can't leave this context from there
        return lambda gradient: self.gradient(target, sources, gradient, unconnected)
