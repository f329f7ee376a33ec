"""The chain rule, over a list of applied raw ops. It calls raw ops itself, so it works eagerly and in graphs."""

from collections.abc import Collection, Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import Tensor

CARRIES_GRADIENTS = dtypes.INEXACT | {dtypes.resource}


def _total(terms: list[Tensor]) -> Tensor:
    if len(terms) > 1:
        terms[:] = [raw.AddN(terms)]
    return terms[0]


def _depending_on(applications: Sequence[Applied], sources: Sequence[Tensor]) -> Collection[int]:
    reached = {id(source) for source in sources if source._dtype in CARRIES_GRADIENTS}
    for applied in applications:
        if not reached.isdisjoint(map(id, applied.inputs)):
            reached.update([id(x) for x in applied.outputs if x._dtype in CARRIES_GRADIENTS])
    return reached


def backpropagate(
    applications: Sequence[Applied], seeds: Sequence[tuple[Tensor, Tensor]], sources: Sequence[Tensor]
) -> list[Tensor | None]:
    """The gradient at each source, given (tensor, its gradient) pairs. None where no path leads to the source."""
    wanted = _depending_on(applications, sources)
    kept = set(map(id, sources))
    terms: dict[int, list[Tensor]] = {}
    for tensor, gradient in seeds:
        if id(tensor) in wanted:
            terms.setdefault(id(tensor), []).append(gradient)
    for applied in reversed(applications):
        if not any(id(x) in terms for x in applied.outputs) or not any(id(x) in wanted for x in applied.inputs):
            continue
        function = applied.bound.op.gradient_function
        if function is None:
            raise LookupError(f"The op {applied.type} has no gradient. If none is needed, use tf.stop_gradient.")
        incoming = [_total(terms[id(x)]) if id(x) in terms else raw.ZerosLike(x) for x in applied.outputs]
        for x in applied.outputs:
            if id(x) not in kept:
                terms.pop(id(x), None)  # frees eager gradients as soon as they are used
        outgoing: Any = function(applied, *incoming)
        for x, gradient in zip(applied.inputs, outgoing if isinstance(outgoing, tuple | list) else (outgoing,)):
            if id(x) in wanted and (gradient := gradient() if callable(gradient) else gradient) is not None:
                if x._dtype is not dtypes.resource:
                    gradient.set_shape(x.shape)
                terms.setdefault(id(x), []).append(gradient)
    return [_total(terms[id(source)]) if id(source) in terms else None for source in sources]
