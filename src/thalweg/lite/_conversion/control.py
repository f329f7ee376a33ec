"""Rules for loops, branches and TensorLists.

A list is the stack of its elements. Until an element is written, sizes that aren't known are 1, and if their rank isn't
known either, the list is a vector. The first write broadcasts it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import shape_held_by
from thalweg.lite._conversion.builder import Builder, Refusal, expansion, like, rank, rule
from thalweg.lite._conversion.steps import Body, Value


def _is_passed_on(body: FuncGraph, index: int) -> bool:
    x = body.outputs[index]
    while x.op.type == "Identity":
        x = x.op.inputs[0]
    return x is body.inputs[index]


def _subgraph(
    outer: Builder, graph: FuncGraph, arguments: Sequence[Value], passed: Sequence[int], results: Sequence[int]
) -> Body:
    """Translates a graph whose arguments are constants, apart from those at the positions `passed`."""
    inner = [Value(x.dtype, x.shape) if i in passed else x for i, x in enumerate(arguments)]
    b = Builder(graph.name, [inner[i] for i in passed], outer.assigned)
    outputs = b.walk(graph, inner)
    return b.finish([outputs[i] for i in results])


def _widened(items: Tensor, element_sizes: Sequence[Any]) -> Tensor:
    """A list with room for elements of these sizes."""
    if rank(items) != len(element_sizes) + 1:
        items = raw.Reshape(items, [-1] + [1] * len(element_sizes))
    if all(type(size) is int and size == room for size, room in zip(element_sizes, items.shape[1:])):
        return items
    return raw.BroadcastTo(items, [raw.Shape(items)[0], *element_sizes])


@rule("While", "StatelessWhile")
def _while(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    cond, body, values = op.attrs["cond"], op.attrs["body"], list(inputs)
    carried = [i for i, x in enumerate(values) if x.data is None or not _is_passed_on(body, i)]
    lists = [i for i in carried if body.inputs[i]._dtype is dtypes.variant]
    arguments = list(values)
    for i in carried:
        arguments[i] = Value(values[i].dtype, values[i].shape) if i in lists else like(body.inputs[i])
    if lists:  # a trial turn shows what their elements are like
        after = dict(zip(lists, _subgraph(b, body, arguments, carried, lists).outputs))
        for i, y in after.items():
            if y.dtype != object and y.shape.rank and y.shape.as_list() != values[i].shape:
                sizes = [1 if size is None else size for size in y.shape[1:]]
                if values[i].data is not None or values[i].shape.rank != y.shape.rank:
                    (values[i],) = b.call(lambda x, sizes=sizes: _widened(x, sizes), values[i])
                arguments[i] = Value(y.dtype, y.shape)
    results = b.emit(
        "WHILE",
        [values[i] for i in carried],
        [arguments[i] for i in carried],
        cond_subgraph_index=_subgraph(b, cond, arguments, carried, [0]),
        body_subgraph_index=_subgraph(b, body, arguments, carried, carried),
    )
    for i, y in zip(carried, results):
        values[i] = y
    return values


@rule("If", "StatelessIf")
def _if(b: Builder, op: Operation, condition: Value, *inputs: Value) -> list[Value]:
    graphs = op.attrs["then_branch"], op.attrs["else_branch"]
    if condition.dtype != bool or condition.shape.rank:
        raise Refusal("needs a condition that is a bool scalar")
    if condition.data is not None:
        return b.walk(graphs[0 if condition.data else 1], inputs)
    passed = [i for i, x in enumerate(inputs) if x.data is None]
    then, otherwise = (_subgraph(b, graph, inputs, passed, range(len(op.outputs))) for graph in graphs)
    if not op.outputs and not then.steps and not otherwise.steps:  # it held only assertions
        return []
    results = [
        Value(x.dtype, x.shape.most_specific_compatible_shape(y.shape)) for x, y in zip(then.outputs, otherwise.outputs)
    ]
    operands = [condition, *(inputs[i] for i in passed)]
    return b.emit("IF", operands, results, then_subgraph_index=then, else_subgraph_index=otherwise)


@rule("PartitionedCall", "StatefulPartitionedCall")
def _call(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    return b.walk(op.attrs["f"], inputs)


@rule("TensorListFromTensor", "TensorListStack")
def _stack(b: Builder, op: Operation, items: Value, element_shape: Value) -> list[Value]:
    return [items]


@expansion("TensorListReserve")
def _reserve(op: Operation, element_shape: Tensor, count: Tensor) -> Tensor:
    shape = TensorShape(shape_held_by(op.inputs[0]) if element_shape.shape.rank == 1 else [])
    sizes = [1 if size is None else size for size in shape]
    return raw.Fill([count, *sizes], np.zeros((), op.attrs["element_dtype"].numpy))


@expansion("TensorListLength")
def _length(op: Operation, items: Tensor) -> Tensor:
    return raw.Shape(items)[0]


@expansion("TensorListGetItem", "TensorListGather")
def _get(op: Operation, items: Tensor, index: Tensor, element_shape: Tensor) -> Tensor:
    return raw.GatherV2(items, index, 0)


@rule("TensorListSetItem")
def _set(b: Builder, op: Operation, items: Value, index: Value, item: Value) -> list[Value]:
    if op.attrs["resize_if_index_out_of_bounds"]:
        raise Refusal("has no builtin for lists that grow")
    if items.dtype == object:
        raise Refusal("has no builtin for this list")
    zeros = [0] * rank(item)

    def operands(items: Tensor, index: Tensor, item: Tensor) -> list[Tensor]:
        sizes = [raw.Shape(item)[axis] if size is None else size for axis, size in enumerate(item.shape)]
        return [_widened(items, sizes), raw.ExpandDims(item, 0), raw.Pack([index, *zeros])]

    inputs = b.call(operands, items, index, item)
    return b.emit("DYNAMIC_UPDATE_SLICE", inputs, [Value(items.dtype, inputs[0].shape)])
