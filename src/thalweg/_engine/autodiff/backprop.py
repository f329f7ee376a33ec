"""The chain rule, over a list of applied raw ops. It calls raw ops itself, so it works eagerly and in graphs."""

from collections.abc import Collection, Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.indexed_slices import Gradient, IndexedSlices
from thalweg._engine.core.raw_op import Selective
from thalweg._engine.core.tensor import EagerTensor, Tensor

CARRIES_GRADIENTS = dtypes.INEXACT | {dtypes.resource, dtypes.variant}


def dense(gradient: Any) -> Any:
    """IndexedSlices as a tensor, and anything else as it is."""
    return convert_to_tensor(gradient) if type(gradient) is IndexedSlices else gradient


def filled(applied: Applied, grads: Sequence[Any]) -> list[Tensor]:
    """The gradients at an op's outputs as plain tensors, with zeros where there is none."""
    return [raw.ZerosLike(y) if grad is None else dense(grad) for y, grad in zip(applied.outputs, grads)]


def _total(terms: list[Any]) -> Gradient:
    """The sum, which stays sparse only if all the terms are."""
    if len(terms) > 1:
        if all(type(term) is IndexedSlices for term in terms):
            indices = [term.indices for term in terms]
            if len({x.dtype for x in indices}) > 1:
                indices = [raw.Cast(x, DstT=dtypes.int64) for x in indices]
            values = raw.ConcatV2([term.values for term in terms], 0)
            terms[:] = [IndexedSlices(values, raw.ConcatV2(indices, 0), terms[0].dense_shape)]
        else:
            terms[:] = [raw.AddN(list(map(dense, terms)))]
    return terms[0]


def pull_back(applied: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    """The gradients at the inputs of one op, from those at its outputs. None stands for zero, or for not wanted."""
    function = applied.bound.op.gradient_function
    if function is None:
        raise LookupError(f"The op {applied.type} has no gradient. If none is needed, use tf.stop_gradient.")
    if isinstance(function, Selective):
        found = function.function(applied, grads, wanted)
    elif len(grads) == 1 and type(grads[0]) is EagerTensor:
        found = function(applied, grads[0])
    else:
        found = function(applied, *filled(applied, grads))
    results: list[Any] = [None] * len(wanted)
    for index, gradient in enumerate(found if isinstance(found, (tuple, list)) else (found,)):
        if wanted[index]:
            results[index] = gradient = gradient() if callable(gradient) else gradient
            x: Any = applied.inputs[index]
            if type(gradient) is type(x) is EagerTensor and gradient._array.shape == x._array.shape:
                continue
            if isinstance(gradient, Tensor) and x._dtype is not dtypes.resource:
                gradient.set_shape(x.shape)
    return results


def _paths(applications: Sequence[Applied], reached: set[int]) -> list[tuple[Applied, list[bool]]]:
    """The applications that depend on the reached tensors, and through which inputs. Adds their outputs to the set."""
    paths = []
    for applied in applications:
        wanted = [id(x) in reached for x in applied.inputs]
        if True in wanted and applied.bound.op.differentiable:
            paths.append((applied, wanted))
            for x in applied.outputs:
                if x._dtype in CARRIES_GRADIENTS:
                    reached.add(id(x))
    return paths


def backpropagate(
    applications: Sequence[Applied],
    seeds: Sequence[tuple[Tensor, Gradient]],
    sources: Sequence[Tensor | None],
    *,
    stops: Collection[Tensor] = (),
    keep_slices: bool = False,
) -> list[Any]:
    """The gradient at each source, given (tensor, its gradient) pairs. None where no path leads to the source.

    No gradient goes further back than a tensor in `stops`. The results are tensors, unless `keep_slices` is set.
    """
    kept, stopped = {id(x) for x in sources if x is not None and x._dtype in CARRIES_GRADIENTS}, set(map(id, stops))
    reached = set(kept)
    paths = _paths(applications, reached)
    terms: dict[int, list[Gradient]] = {}
    for tensor, gradient in seeds:
        if id(tensor) in reached:
            terms.setdefault(id(tensor), []).append(gradient)
    for applied, wanted in reversed(paths):
        grads: list[Any] = []
        needed = False
        for key in map(id, applied.outputs):
            if key in terms and key not in stopped:
                found = terms[key] if key in kept else terms.pop(key)  # frees eager gradients as soon as they are used
                grads.append(found[0] if len(found) == 1 else _total(found))
                needed = True
            else:
                grads.append(None)
        if needed:
            for x, gradient in zip(applied.inputs, pull_back(applied, grads, wanted)):
                if gradient is not None:
                    terms.setdefault(id(x), []).append(gradient)
    totals = [_total(terms[id(x)]) if id(x) in terms else None for x in sources]
    return totals if keep_slices else list(map(dense, totals))
