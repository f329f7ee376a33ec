"""`tf.gradients`: differentiates the ops that a graph already holds, with no tape."""

from __future__ import annotations

import enum
from typing import Any

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS, backpropagate
from thalweg._engine.autodiff.tape import UnconnectedGradients, required, seed, wants_zeros
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph, Graph
from thalweg._engine.core.tensor import Operand, SymbolicTensor, Tensor


class AggregationMethod(enum.IntEnum):
    """How TensorFlow adds up a tensor's gradients. The compiler plans memory by itself, so all act alike."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def as_list(value: Any) -> list[Any]:
    """A list or tuple's items, or a list of the one value."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _inside(graph: Graph, tensor: Tensor) -> Tensor:
    """What the graph's ops take in place of a tensor, if that is from outside."""
    captures = graph.captures if isinstance(graph, FuncGraph) and getattr(tensor, "graph", None) is not graph else ()
    return next((stand_in for outside, stand_in in captures if outside is tensor), tensor)


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str | None = "gradients",
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Any]:
    """A list with the gradient of the sum of `ys` at each of `xs`. It only works while a graph is built.

    Args:
        ys: a tensor, or a list of them.
        xs: a tensor or variable, or a list of them.
        grad_ys: for each of `ys`, the gradient to start from. None stands for ones.
        name: the name scope of the new ops.
        gate_gradients: changes nothing, because ops always take effect in the order in which they were made.
        aggregation_method: changes nothing.
        stop_gradients: tensors to treat as if they didn't depend on anything.
        unconnected_gradients: whether to give None or zeros where `ys` don't depend on an `x`.
    """
    if context.graph is None:
        raise RuntimeError("tf.gradients only works in a tf.function or a graph. Eagerly, use tf.GradientTape.")
    zero, xs = wants_zeros(unconnected_gradients), as_list(xs)
    AggregationMethod(aggregation_method or 0)
    ys = list(map(convert_to_tensor, as_list(ys)))
    weights = [None] * len(ys) if grad_ys is None else as_list(grad_ys)
    if len(weights) != len(ys):
        raise ValueError(f"There are {len(ys)} ys, but {len(weights)} grad_ys.")
    for y, weight in zip(ys, weights):
        if isinstance(weight, Operand) and weight.dtype != y.dtype:
            raise TypeError(f"{y!r} needs a gradient of dtype {y.dtype.name} in grad_ys, not {weight.dtype.name}.")
    graphs = {y.graph for y in ys if isinstance(y, SymbolicTensor)} or {context.graph}
    if len(graphs) > 1:
        raise ValueError("All of ys must be in the same graph.")
    (graph,) = graphs
    operations = graph.get_operations()
    sources = [_inside(graph, required(x, "xs")) for x in xs]
    listed = [] if stop_gradients is None else as_list(stop_gradients)
    stops = [_inside(graph, required(x, "stop_gradients")) for x in listed]
    with (
        (context.graph if isinstance(context.graph, FuncGraph) else graph).as_default(),
        name_scope(name or "gradients"),
    ):
        seeds = [(_inside(graph, y), seed(y, w)) for y, w in zip(ys, weights) if y._dtype in CARRIES_GRADIENTS]
        found = backpropagate(operations, seeds, sources, stops=stops, keep_slices=True)
        return [raw.ZerosLike(x) if gradient is None and zero else gradient for x, gradient in zip(xs, found)]
