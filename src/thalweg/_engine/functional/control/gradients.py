"""The gradients of If, Case and While, which are ops of the same kinds, and so have gradients in their turn."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS, dense
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied, FuncGraph
from thalweg._engine.core.raw_op import Selective
from thalweg._engine.core.tensor import SymbolicTensor, Tensor, static_value
from thalweg._engine.functional.control import bodies, branches, loops
from thalweg._engine.functional.control.backward import Backward, Forward, zero_gradient, zeros_for
from thalweg._engine.functional.control.while_loop import flat_loop

_SCALAR = TensorShape([])


def _position(tensors: Sequence[Tensor], x: Tensor) -> int | None:
    return next((i for i, candidate in enumerate(tensors) if candidate is x), None)


def _branch_gradient(applied: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    op = Forward(applied)
    attrs, outputs = op.operation.attrs, op.operation.outputs
    seeds = {i: dense(grad) for i, grad in enumerate(grads) if grad is not None}
    sources = [i for i, flag in enumerate(wanted[1:]) if flag]
    forwards = [op.copy_of(graph) for graph in branches.branches_in(attrs)]
    backwards = [Backward(op, graph, range(len(graph.inputs)), recompute=False) for graph in forwards]
    found = [
        backward.gradients(
            [
                (forward.outputs[i], bodies.add_input(backward, grad, forward.outputs[i].shape))
                for i, grad in seeds.items()
            ],
            sources,
        )
        for forward, backward in zip(forwards, backwards)
    ]
    reached = {}  # a source's gradient in each branch, if it has one in any
    for source, column in zip(sources, zip(*found)):
        if (some := next((x for x in column if x is not None), None)) is not None:
            reached[source] = column, some
    if not reached:
        return []
    for number, (forward, backward) in enumerate(zip(forwards, backwards)):
        with backward.as_default():
            for source, (column, some) in reached.items():
                grad = zero_gradient(forward.inputs[source], some) if column[number] is None else column[number]
                backward.outputs.append(backward.capture(grad))

    def output_for(x: Any) -> Tensor:
        """The op's output that gives a tensor of one of its branches."""
        if _position(x.graph.outputs, x) is None:
            for forward in forwards:
                with forward.as_default():
                    forward.outputs.append(x if x.graph is forward else raw.FakeParam(dtype=x.dtype, shape=x.shape))
            op.extend((), [x.shape], **branches.attributes(forwards, "branches" in attrs))
        return outputs[_position(x.graph.outputs, x) or 0]

    needed = [output_for(x) if any(b.is_kept(x) for b in backwards) else x for x in bodies.close(backwards)]
    op.publish(needed)
    selector = op.inputs[0] if "branches" in attrs else branches.as_bool(op.inputs[0])
    results = branches.branch_op(selector, backwards, [*seeds.values(), *needed], "branch_gradient")
    gradients = dict(zip(reached, results))
    return [None, *(gradients.get(i) for i in range(len(wanted) - 1))]


def _affected(body: FuncGraph, starts: Collection[int]) -> set[int]:
    """The loop variables that these can affect, in any number of turns."""
    reached, count = {id(body.inputs[i]) for i in starts}, -1
    while count != len(reached):
        count = len(reached)
        for operation in body.get_operations():
            if operation.bound.op.differentiable and not reached.isdisjoint(map(id, operation.inputs)):
                reached.update(id(y) for y in operation.outputs if y.dtype in CARRIES_GRADIENTS)
        reached.update([id(x) for x, y in zip(body.inputs, body.outputs) if id(y) in reached])
    return {i for i, x in enumerate(body.inputs) if id(x) in reached}


def _affecting(body: FuncGraph, ends: Collection[int]) -> set[int]:
    """The loop variables that can affect these, in any number of turns."""
    reached, count = {id(body.inputs[i]) for i in ends}, -1
    while count != len(reached):
        count = len(reached)
        reached.update([id(y) for x, y in zip(body.inputs, body.outputs) if id(x) in reached])
        for operation in reversed(body.get_operations()):
            if operation.bound.op.differentiable and not reached.isdisjoint(map(id, operation.outputs)):
                reached.update(id(x) for x in operation.inputs if x.dtype in CARRIES_GRADIENTS)
    return {i for i, x in enumerate(body.inputs) if id(x) in reached}


class _Loop(Forward):
    """A While whose gradient is being built. It gains loop variables, unless it has ones that will do."""

    def __init__(self, applied: Applied) -> None:
        super().__init__(applied)
        self.cond, self.body = (self.copy_of(self.operation.attrs[role]) for role in ("cond", "body"))

    def _updated_by(self, op_type: str) -> dict[int, SymbolicTensor]:
        """The loop variables that an op of this type updates, each with the op's other input."""
        pairs = enumerate(zip(self.body.inputs, self.body.outputs))
        return {i: y.op.inputs[1] for i, (x, y) in pairs if y.op.type == op_type and y.op.inputs[0] is x}

    def _carry(self, initial: SymbolicTensor, update: Any, operand: Any) -> int:
        bodies.add_input(self.cond, initial, _SCALAR)
        with self.body.as_default():
            self.body.outputs.append(update(bodies.add_input(self.body, initial, _SCALAR), operand))
        self.extend([initial], [_SCALAR], cond=self.cond, body=self.body)
        return len(self.body.outputs) - 1

    def turns(self) -> Tensor:
        """How many turns the loop took."""
        for i, step in self._updated_by("AddV2").items():
            is_scalar = step.dtype is dtypes.int32 and step.shape.rank == self.inputs[i].shape.rank == 0
            if is_scalar and static_value(step) == 1 and static_value(self.inputs[i]) == 0:
                return self.operation.outputs[i]
        return self.operation.outputs[self._carry(self.before(convert_to_tensor, 0), raw.AddV2, 1)]

    def history(self, x: SymbolicTensor) -> Tensor:
        """A list that ends with the values that a tensor of the body had in each turn."""
        i = next((i for i, item in self._updated_by("TensorListPushBack").items() if item is x), None)
        if i is None:
            i = self._carry(self.before(raw.EmptyTensorList, -1, -1, element_dtype=x.dtype), raw.TensorListPushBack, x)
        return self.operation.outputs[i]


def _loop_gradient(applied: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    op = _Loop(applied)
    body, outputs, steady = op.body, op.operation.outputs, loops.unchanged(op.body)
    seeds = {i: dense(grad) for i, grad in enumerate(grads) if grad is not None}
    active = _affected(body, [i for i, flag in enumerate(wanted) if flag]) & _affecting(body, seeds)
    carried, summed = sorted(active - steady), sorted(active & steady)
    if any(body.inputs[i].dtype is dtypes.resource for i in carried):
        raise LookupError("A loop that changes which variable a loop variable refers to has no gradient.")

    # One turn backwards: from the carried values' gradients after it, to those before it and the steady values' shares.
    step = Backward(op, body, steady, recompute=True)
    shapes = [body.inputs[i].shape for i in carried]
    found = step.gradients(
        [(body.outputs[i], bodies.add_input(step, body.outputs[i], body.outputs[i].shape)) for i in carried],
        carried + summed,
    )
    shares = {i: grad for i, grad in zip(summed, found[len(carried) :]) if grad is not None}
    with step.as_default():
        earlier = [zeros_for(body.inputs[i]) if grad is None else grad for i, grad in zip(carried, found)]
        step.outputs = [step.capture(x) for x in (*earlier, *shares.values())]
    captured = bodies.close([step])
    kept: list[Any] = [x for x in captured if step.is_kept(x)]
    histories, turns = [op.history(x) for x in kept], op.turns()
    op.publish([*captured, *histories])

    def turn(count: Tensor, *values: Tensor) -> list[Tensor]:
        later, totals, lists = values[: len(carried)], values[len(carried) :], values[len(carried) + len(shares) :]
        popped = [raw.TensorListPopBack(items, -1, element_dtype=x.dtype) for items, x in zip(lists, kept)]
        for (_, value), x in zip(popped, kept):
            value.set_shape(x.shape)
        recalled = {id(x): value for (_, value), x in zip(popped, kept)}
        results = lowering.replay(step, [*later, *(recalled.get(id(x), x) for x in captured)])
        sums = [raw.AddN([total, share]) for total, share in zip(totals, results[len(carried) :])]
        return [count + 1, *results[: len(carried)], *sums, *(rest for rest, _ in popped)]

    gradients = dict(seeds)
    if carried:
        initial = [seeds[i] if i in seeds else zeros_for(outputs[i]) for i in carried]
        initial += [seeds[i] if i in seeds else zero_gradient(op.inputs[i], share) for i, share in shares.items()]
        shapes += [x.shape for x in (*initial[len(carried) :], *histories)]
        values = [convert_to_tensor(0), *initial, *histories]
        results = flat_loop(lambda count, *_: count < turns, turn, values, [_SCALAR, *shapes], "while_gradient")
        gradients.update(zip([*carried, *shares], results[1:]))
    for i, x in enumerate(op.inputs[: len(wanted)]):  # as in TensorFlow, a loop connects all its inputs to its outputs
        if wanted[i] and i not in gradients and x.dtype in dtypes.INEXACT:
            gradients[i] = zeros_for(x)
    return [gradients.get(i) for i in range(len(wanted))]


for _op in branches.OPS:
    _op.gradient(Selective(_branch_gradient))
for _op in loops.OPS:
    _op.gradient(Selective(_loop_gradient))
