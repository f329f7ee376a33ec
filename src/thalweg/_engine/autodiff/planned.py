"""Backpropagation for an eager tape, by a plan once a tape of the same form has recurred (see `core/plans.py`)."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.autodiff.backprop import backpropagate
from thalweg._engine.core import lowering
from thalweg._engine.core.bound_op import LARGE
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.graph import Applied, FuncGraph
from thalweg._engine.core.indexed_slices import Gradient
from thalweg._engine.core.raw_op import Selective
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.primitives.graph import QUIET, Graph
from thalweg._engine.runtime.recurring import Plan, Plans
from thalweg._engine.runtime.straight_line import straight_line

Seeds = Sequence[tuple[Tensor, Gradient]]

_LONGEST = 512  # applications
_FEW = 8  # elements of an integer tensor that may be axes or a shape, rather than data


class BackwardPlans(Plans):
    """These cost more to make, and to keep, than a single op's."""

    calls_before = kept = 64


_plans = BackwardPlans()


def gradients_of(applications: Sequence[Applied], seeds: Seeds, sources: Sequence[Tensor | None]) -> list[Any]:
    """The same as `backpropagate` with `keep_slices`."""
    if context.plain and len(applications) <= _LONGEST and (form := _form(applications, seeds, sources)):
        key, tensors = form
        if (plan := _plans.table.get(key)) and (gradients := plan(tensors)):
            return gradients
        if key not in _plans.table and all(map(_is_ours, applications)):
            _plans.note(key, lambda: _plan(applications, seeds, sources, tensors))
    return backpropagate(applications, seeds, sources, keep_slices=True)


def _form(applications: Sequence[Applied], seeds: Seeds, sources: Any) -> tuple[Hashable, list[Any]] | None:
    """All that decides which ops the backward pass calls, and the tensors that may differ between such passes."""
    key: list[Any] = []
    numbers: dict[int, int] = {id(None): -1}
    tensors = []
    groups: list[Any] = [*seeds, sources]
    for applied in applications:
        key.append(applied.bound)
        groups += applied.outputs, applied.inputs
    given = len(seeds) + 1
    for group in groups[given:] + groups[:given]:
        for x in group:
            if (number := numbers.get(id(x))) is not None:
                key.append(number)
                continue
            if type(x) is not EagerTensor or x._array.size >= LARGE:
                return None
            numbers[id(x)] = len(numbers)
            if x._array.size <= _FEW and x._dtype.is_integer:
                key.append((x._array.shape, x._dtype, x._array.tobytes()))
            else:
                key += x._array.shape, x._dtype
                tensors.append(x)
    return (*key, len(seeds)), tensors


def _is_ours(applied: Applied) -> bool:
    """Whether the gradient is a plain op's own. A user's may look at values, and a key would keep a call alive."""
    function = applied.bound.op.gradient_function
    function = function.function if isinstance(function, Selective) else function
    return getattr(function, "__module__", "").startswith("thalweg._engine.ops.")


def _plan(applications: Sequence[Applied], seeds: Seeds, sources: Any, tensors: list[EagerTensor]) -> Plan | None:
    body = FuncGraph("backward")
    body.inputs = [body.placeholder(x._dtype, x.shape, "recorded") for x in tensors]
    stand_ins = dict(zip(map(id, tensors), body.inputs))

    def symbolic(group: Any) -> Any:
        return [stand_ins.get(id(x), x) for x in group]

    with entered(body):
        copies = [Applied(a.bound, symbolic(a.inputs), symbolic(a.outputs)) for a in applications]
        found = backpropagate(copies, list(map(symbolic, seeds)), symbolic(sources), keep_slices=True)
        if body.missed_a_value or not all(g is None or isinstance(g, Tensor) for g in found):
            return None
        body.outputs = [body.capture(g) for g in found if g is not None]
    if not body.outputs or not all(map(_is_small_and_pure, lowering.needed_operations(body))):
        return None
    with Graph(for_numpy=True).building() as graph:
        graph.outputs = lowering.inline(body, [graph.input(x._array.dtype, x._array.shape) for x in tensors])
    compute, dtypes = straight_line(graph), [y.dtype for y in body.outputs]
    present = [g is not None for g in found]

    def plan(tensors: list[EagerTensor]) -> list[Any] | None:
        try:
            results = QUIET.copy().run(compute, *[x._array for x in tensors])
        except Exception:
            return None
        remaining = map(EagerTensor, results if type(results) is tuple else (results,), dtypes)
        return [next(remaining) if is_there else None for is_there in present]

    return plan


def _is_small_and_pure(operation: Any) -> bool:
    if lowering.has_effects(operation) or not all(x.shape.is_fully_defined() for x in operation.inputs):
        return False
    stand_ins = [
        np.broadcast_to(np.zeros((), x.dtype.numpy), x.shape) if x._known is None else x._known
        for x in operation.inputs
    ]
    return operation.bound.work(stand_ins) < LARGE
