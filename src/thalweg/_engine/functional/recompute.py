"""`tf.recompute_grad`: trades a second forward pass for the memory of the first."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS, backpropagate
from thalweg._engine.autodiff.recorder import Recorder, WeakTensorMap, heard_by
from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import dispatch
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.core.variable import Variable
from thalweg._engine.functional.custom_gradient import with_gradient


class _Step(NamedTuple):
    """An op, with numbers in place of its tensors."""

    bound: BoundOp
    inputs: list[int]
    outputs: list[int]
    originals: list[weakref.ref[Tensor]]  # the outputs of the first pass
    saved: Sequence[Tensor]  # keeps them alive, if running the op again might give others


class _Recipe(Recorder):
    """Notes how tensors are computed, without keeping them. It keeps only what it can't compute again.

    That is all that recorded ops take from elsewhere, random draws included, and the values read from variables.
    """

    inlines_calls = True

    def __init__(self) -> None:
        self.kept: dict[int, Tensor] = {}
        self.variables: dict[int, Variable] = {}
        self.steps: list[_Step] = []
        self._numbers: WeakTensorMap[int] = WeakTensorMap()
        self._count = 0

    def _new(self, tensor: Tensor) -> int:
        self._count += 1
        self._numbers.put(tensor, self._count)
        return self._count

    def number(self, tensor: Tensor) -> int:
        """The tensor's number. A tensor from elsewhere is kept."""
        number = self._numbers.get(tensor)
        if number is None:
            number = self._new(tensor)
            self.kept[number] = tensor
        return number

    def note_variable(self, variable: Variable) -> None:
        self.variables[id(variable)] = variable

    def record(self, applied: Applied) -> None:
        if not all(any(x._dtype in CARRIES_GRADIENTS for x in side) for side in (applied.inputs, applied.outputs)):
            return
        unrepeatable = lowering.has_effects(applied) or any(x._dtype is dtypes.resource for x in applied.inputs)
        inputs, outputs = list(map(self.number, applied.inputs)), list(map(self._new, applied.outputs))
        originals = [weakref.ref(y) for y in applied.outputs]
        self.steps.append(_Step(applied.bound, inputs, outputs, originals, applied.outputs if unrepeatable else ()))


def _repeat(steps: Sequence[_Step], values: dict[int, Tensor]) -> list[Applied]:
    """Runs the steps again, and tells the tapes.

    Outputs that are still alive are used again, so that tapes can follow a custom gradient that holds them.
    """
    applications = []
    for step in steps:
        inputs = [values[number] for number in step.inputs]
        outputs: list[Any] = [original() for original in step.originals]
        if any(y is None for y in outputs):
            with heard_by():
                outputs = [new if old is None else old for old, new in zip(outputs, dispatch(step.bound, inputs))]
        applied = Applied(step.bound, inputs, outputs)
        for tape in context.tapes:
            tape.record(applied)
        values.update(zip(step.outputs, applied.outputs))
        applications.append(applied)
    return applications


def _in_graph(call: Callable[[], Any]) -> Any:
    """A graph keeps all its tensors, so here the compiler must be stopped from merging the two passes."""
    recipe = _Recipe()
    with heard_by(*context.tapes, recipe):
        leaves, structure = nest.split(returned := call(), expand_composites=True)
    results = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    if not results or any(step.bound.op.unrolled for step in recipe.steps):  # their gradients extend the first op
        return returned
    ends, steps, starts = list(map(recipe.number, results)), recipe.steps, list(recipe.kept)
    saved = {number: y for step in steps for number, y in zip(step.outputs, step.saved)}

    def backward(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
        values = dict(zip([*starts, *saved], op.inputs[len(ends) :]))
        for number in starts:
            if values[number].dtype in dtypes.INEXACT and static_value(values[number]) is None:
                values[number] = raw.Snapshot(values[number])
        applications = []
        for step in steps:
            inputs = [values[number] for number in step.inputs]
            outputs = [values[number] for number in step.outputs] if step.saved else dispatch(step.bound, inputs)
            values.update(zip(step.outputs, outputs))
            applications.append(Applied(step.bound, inputs, outputs))
        seeds = [(values[end], grad) for end, grad in zip(ends, grads) if grad is not None]
        sources = [values[number] if flag else None for number, flag in zip(starts, wanted[len(ends) :])]
        return [None] * len(ends) + backpropagate(applications, seeds, sources, keep_slices=True) + [None] * len(saved)

    outputs = iter(with_gradient(results, [*recipe.kept.values(), *saved.values()], backward))
    return nest.join(structure, [next(outputs) if isinstance(leaf, Tensor) else leaf for leaf in leaves])


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Makes tapes drop the function's intermediate results, and compute them again for its gradient.

    Its ops are repeated, not its Python code: random draws and variables have the same values, and effects happen once.
    In a graph, a function that holds a loop or branch keeps its intermediate results.
    """

    @functools.wraps(f, updated=())
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        if context.graph is not None:
            return _in_graph(functools.partial(f, *args, **kwargs))
        if not context.tapes:
            return f(*args, **kwargs)
        recipe = _Recipe()
        with heard_by(recipe):
            leaves, structure = nest.split(f(*args, **kwargs), expand_composites=True)
        for variable in recipe.variables.values():
            variable.note_use()
        results = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        ends, steps, starts = list(map(recipe.number, results)), recipe.steps, list(recipe.kept)
        first_tapes = [weakref.ref(tape) for tape in context.tapes]  # they will hold `backward`

        def backward(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
            kept = op.inputs[len(ends) :]
            values = dict(zip(starts, kept))
            # An eager Jacobian traces this function, out of the hearing of the tapes that may differentiate it.
            tapes = context.tapes if context.graph is None else filter(None, [tape() for tape in first_tapes])
            with entered(None), heard_by(*tapes):
                applications = _repeat(steps, values)
            seeds = [(values[end], grad) for end, grad in zip(ends, grads) if grad is not None]
            sources = [x if flag else None for x, flag in zip(kept, wanted[len(ends) :])]
            return [None] * len(ends) + backpropagate(applications, seeds, sources, keep_slices=True)

        outputs = iter(with_gradient(results, list(recipe.kept.values()), backward))
        return nest.join(structure, [next(outputs) if isinstance(leaf, Tensor) else leaf for leaf in leaves])

    return wrapped
