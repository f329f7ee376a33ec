"""Forward-mode differentiation.

No op has a rule of its own for it. An op's gradient function is linear in the gradients that it is given, so
differentiating it with respect to those transposes it back into the op's Jacobian-vector product.
"""

from __future__ import annotations

from typing import Any

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS, backpropagate, dense, pull_back
from thalweg._engine.autodiff.recorder import Recorder, WeakTensorMap, heard_by
from thalweg._engine.autodiff.tape import GradientTape, UnconnectedGradients, required, seed, wants_zeros
from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import Tensor

Tangent = Tensor | LookupError  # the error of an op with no gradient, raised only if the tangent is asked for


def _push_forward(applied: Applied, tangents: list[Tangent | None]) -> list[Tangent | None]:
    """The tangents of an op's outputs, from those of its inputs."""
    dummies = [
        (raw.OnesLike if y._dtype in dtypes.INEXACT else raw.ZerosLike)(y)
        if y._dtype in CARRIES_GRADIENTS and y._dtype is not dtypes.resource
        else None
        for y in applied.outputs
    ]
    with GradientTape(watch_accessed_variables=False) as tape:
        tape.watch([dummy for dummy in dummies if dummy is not None])
        gradients = list(map(dense, pull_back(applied, list(dummies), [t is not None for t in tangents])))
    seeds: list[Any] = [pair for pair in zip(gradients, tangents) if pair[0] is not None]
    for _, tangent in seeds:
        if isinstance(tangent, LookupError):
            return [tangent] * len(dummies)
    return backpropagate(tape._applications, seeds, dummies)


class ForwardAccumulator(Recorder):
    """Computes, beside each op in a `with` block, how its outputs change as the primals move along the tangents.

    The tapes and accumulators that were entered before this one can differentiate its results.
    """

    sees_own_gradients = True

    def __init__(self, primals: Any, tangents: Any) -> None:
        nest.assert_same_structure(primals, tangents)
        self._tangents: WeakTensorMap[Tangent] = WeakTensorMap()
        for primal, tangent in zip(nest.flatten(primals), nest.flatten(tangents)):
            x = required(primal, "primals", ValueError)
            if self.watches(x):
                raise ValueError(f"{primal!r} is given twice as a primal. Give it once, with the sum of its tangents.")
            if tangent is None:
                raise ValueError(f"The tangent of {primal!r} is None.")
            self._tangents.put(x, dense(seed(primal, tangent)))

    def watches(self, tensor: Tensor) -> bool:
        return self._tangents.get(tensor) is not None

    def record(self, applied: Applied) -> None:
        tangents = list(map(self._tangents.get, applied.inputs))
        if all(t is None for t in tangents) or not any(y._dtype in CARRIES_GRADIENTS for y in applied.outputs):
            return
        try:
            with heard_by(*context.tapes[: context.tapes.index(self)]):
                found = _push_forward(applied, tangents)
        except LookupError as error:
            found = [error.with_traceback(None)] * len(applied.outputs)
        for y, tangent in zip(applied.outputs, found):
            if tangent is not None and y._dtype in CARRIES_GRADIENTS:
                self._tangents.put(y, tangent)

    def jvp(self, primals: Any, unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE) -> Any:
        """The Jacobian-vector product of each tensor in a nest."""
        zero = wants_zeros(unconnected_gradients)

        def tangent_of(value: Any) -> Tensor | None:
            tangent = self._tangents.get(required(value, "differentiated"))
            if isinstance(tangent, LookupError):
                raise tangent
            return raw.ZerosLike(value) if tangent is None and zero else tangent

        return nest.map_structure(tangent_of, primals)
