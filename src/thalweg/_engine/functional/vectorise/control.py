"""Batching rules for branches and loops.

Where elements disagree about running a graph, those that sit out are given the inputs of one that takes part, and
their results are dropped. So the graph never sees a value that its condition would have kept from it: it can't fail,
run for ever, or put NaN in a gradient on their account.
"""

import operator
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from thalweg._engine.autodiff.batching import Batch, Call, NoRule, Value, rule, trace
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.control.branches import branch_op, branches_in
from thalweg._engine.functional.control.loops import unchanged
from thalweg._engine.functional.control.while_loop import flat_loop

_BRANCHES, _LOOPS = "If StatelessIf Case StatelessCase", "While StatelessWhile"


def _probe(batch: Batch, body: FuncGraph, arguments: Sequence[Value], changing: Collection[int] = ()) -> list[bool]:
    """Which outputs are batched, found in a graph that is thrown away. Of `changing` arguments, only types count."""

    def any_like(x: Tensor, batched: bool = True) -> Value:
        return Value(raw.Placeholder(dtype=x.dtype, shape=batch.shape_like(x) if batched else x.shape), batched)

    pretending = Batch(batch.size, lambda call, reason: list(map(any_like, call.op.outputs)))
    with FuncGraph("probe").as_default():
        arguments = [any_like(x.tensor, x.batched) if i in changing else x for i, x in enumerate(arguments)]
        return [y.batched for y in pretending.run(body, arguments)]


def _tensors(batch: Batch, values: Sequence[Value], flags: Sequence[bool]) -> list[Tensor]:
    return [batch.stacked(x) if batched else x.shared for x, batched in zip(values, flags, strict=True)]


def _is_harmless(operation: Operation) -> bool:
    """Whether running it for an element twice is as good as once."""
    if operation.type in _BRANCHES.split():
        return all(map(_is_harmless, (op for graph in branches_in(operation.attrs) for op in graph.get_operations())))
    if operation.type in _LOOPS.split():
        return all(map(_is_harmless, (op for key in ("cond", "body") for op in operation.attrs[key].get_operations())))
    passive = operation.type in ("Assert", "NoOp", "ResourceGather", "CustomGradient", "Identity")
    return passive or operation.bound.op.state is not None or not lowering.has_effects(operation)


def _require_separable(call: Call, results: Sequence[Tensor]) -> None:
    """Checks that elements can take different paths, and that results can be chosen between by element."""
    if not _is_harmless(call.op):
        raise NoRule("its condition differs between elements, and it has side effects")
    if any(y.dtype in (dtypes.variant, dtypes.resource) or not y.shape.is_fully_defined() for y in results):
        raise NoRule("its condition differs between elements, and not all its results are tensors of static shape")


def _taking_part(batch: Batch, chosen: Tensor, values: Sequence[Value]) -> list[Value]:
    """The values, with those of the first chosen element in place of each that isn't chosen."""
    if any(x.batched and x.tensor.dtype is dtypes.variant for x in values):
        raise NoRule("its condition differs between elements, and so does a list that it takes")
    positions = raw.Range(0, batch.size, 1)
    sources = raw.SelectV2(chosen, positions, raw.Min(raw.SelectV2(chosen, positions, batch.size), 0))
    return [Value(raw.GatherV2(x.tensor, sources, 0), True) if x.batched else x for x in values]


def _branch(selector: Tensor, functions: Sequence[Any]) -> list[Tensor]:
    return branch_op(selector, [trace(function, ()) for function in functions])


def _scalar_condition(x: Value) -> Tensor:
    if x.shape.rank != 0:
        raise NoRule("its rule needs a scalar condition")
    return x.tensor if x.tensor.dtype is dtypes.bool else raw.NotEqual(x.tensor, raw.ZerosLike(x.tensor))


@rule(_BRANCHES)
def _branches(call: Call, selector: Value, arguments: list[Value]) -> Any:
    batch, graphs, is_case = call.batch, branches_in(call.op.attrs), "branches" in call.op.attrs
    choice = selector.tensor if is_case else _scalar_condition(selector)
    if not selector.batched:
        flags = list(map(any, zip(*(_probe(batch, graph, arguments) for graph in graphs))))

        def taken(graph: FuncGraph) -> list[Tensor]:
            values = zip(graph.outputs, batch.run(graph, arguments), flags)
            return [
                raw.FakeParam(dtype=y.dtype, shape=batch.shape_like(y) if batched else y.shape)
                if y.op.type == "FakeParam"
                else _tensors(batch, [value], [batched])[0]
                for y, value, batched in values
            ]

        return list(map(Value, _branch(choice, [partial(taken, graph) for graph in graphs]), flags))

    _require_separable(call, call.op.outputs)
    last = len(graphs) - 1
    index = raw.SelectV2((choice < 0) | (choice > last), last, choice) if is_case else raw.SelectV2(choice, 0, 1)

    def updated(graph: FuncGraph, chosen: Tensor, earlier: list[Tensor]) -> list[Tensor]:
        found = batch.run(graph, _taking_part(batch, chosen, arguments))
        return [raw.Select(chosen, batch.stacked(new), old) for new, old in zip(found, earlier)]

    results = [batch.stacked(Value(raw.FakeParam(dtype=y.dtype, shape=y.shape), False)) for y in call.op.outputs]
    for number, graph in enumerate(graphs):
        chosen = raw.Equal(index, number)
        results = _branch(raw.Any(chosen, 0), [partial(updated, graph, chosen, results), results.copy])
    return results


@rule(_LOOPS)
def _loop(call: Call, inputs: list[Value]) -> list[Value]:
    batch, cond, body = call.batch, call.op.attrs["cond"], call.op.attrs["body"]
    changing = sorted(set(range(len(inputs))) - unchanged(body))  # only these are carried from turn to turn

    def carried(items: Sequence[Any]) -> list[Any]:
        return [items[i] for i in changing]

    def variables(tensors: Sequence[Tensor]) -> list[Value]:
        own = dict(zip(changing, map(Value, tensors, flags)))
        return [own.get(i, x) for i, x in enumerate(inputs)]

    def probed(graph: FuncGraph) -> list[bool]:
        return _probe(batch, graph, variables(carried(body.inputs)), changing)

    def test(*tensors: Tensor) -> Tensor:
        return _scalar_condition(batch.run(cond, variables(tensors))[0])

    def turn(values: Sequence[Value]) -> list[Tensor]:
        return _tensors(batch, carried(batch.run(body, values)), flags)

    def turn_of_some(active: Tensor, *tensors: Tensor) -> list[Tensor]:
        found = turn(_taking_part(batch, active, variables(tensors)))
        after = [raw.Select(active, new, old) for new, old in zip(found, tensors)]
        return [active & test(*after), *after]

    flags = [x.batched for x in carried(inputs)]
    while (wider := list(map(operator.or_, flags, carried(probed(body))))) != flags:
        flags = wider
    (diverges,) = probed(cond)
    if diverges:
        _require_separable(call, carried(body.inputs))
        flags = [True] * len(flags)
    initial = _tensors(batch, carried(inputs), flags)
    shapes = [batch.shape_like(x) if batched else x.shape for x, batched in zip(carried(body.inputs), flags)]
    if not diverges:
        return variables(flat_loop(test, lambda *tensors: turn(variables(tensors)), initial, shapes))
    initial, shapes = [test(*initial), *initial], [TensorShape([batch.static_size]), *shapes]
    return variables(flat_loop(lambda active, *_: raw.Any(active, 0), turn_of_some, initial, shapes)[1:])
