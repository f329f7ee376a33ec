"""The graphs that branches and loops hold.

They are closed: each tensor and variable handle that they use from outside is an input, and so an input of the op.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.errors import BadOperand, OpError
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.sizes import NotStatic
from thalweg._engine.core import lowering
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg._engine.primitives import Value


def add_input(graph: FuncGraph, like: Tensor, shape: TensorShape | None = None) -> SymbolicTensor:
    """Adds an input for this very tensor or, given a shape, for any of its dtype."""
    graph.inputs.append(x := graph.placeholder(like._dtype, like.shape if shape is None else shape, "input"))
    if shape is None:
        x._known = like._known if isinstance(like, SymbolicTensor) else like._value("a constant")
    return x


def trace(graph: FuncGraph, function: Callable[..., Iterable[Tensor]]) -> FuncGraph:
    """Fills a graph by calling a function on its inputs."""
    with graph.as_default():
        graph.outputs = [graph.capture(x) for x in function(*graph.inputs)]
    return graph


def close(graphs: Sequence[FuncGraph]) -> list[Tensor]:
    """Makes all that any of the graphs captures into further inputs of each. Returns those outer tensors."""
    outer = {id(tensor): tensor for graph in graphs for tensor, _ in graph.captures}
    for graph in graphs:
        for key, tensor in outer.items():
            if key in graph._captures:
                graph.inputs.append(graph._captures.pop(key)[1])
            else:
                add_input(graph, tensor)
        for variable in graph.variables:
            variable.note_use()
    return list(outer.values())


def is_stateless(graphs: Sequence[FuncGraph]) -> bool:
    """Whether the graphs touch no variable and have no other effect."""
    if any(x._dtype is dtypes.resource for graph in graphs for x in graph.inputs):
        return False
    return not any(lowering.has_effects(operation) for graph in graphs for operation in graph.get_operations())


def bind(op: RawOp, inputs: Sequence[Tensor], counts: tuple[int, ...], **attrs: Any) -> BoundOp:
    """Settles an op's attributes, past the op's cache, which would keep the graphs and their variables alive."""
    return BoundOp(op, op.signature.resolve([x._dtype for x in inputs], counts, attrs), counts)


def check_types(role: str, expected: Iterable[Any], found: Iterable[Any]) -> None:
    """Refuses a graph that doesn't fit its op. The items are tensors or dtypes."""
    expected, found = ([getattr(x, "dtype", x).name for x in items] for items in (expected, found))
    if expected != found:
        raise BadOperand(f"{role} must be ({', '.join(expected)}), but are ({', '.join(found)})")


def inline_in_case(body: FuncGraph, arguments: Sequence[Value]) -> list[Value]:
    """Lowers a body that may never run. If these shapes don't suit it, that is an error only once it does."""
    try:
        return lowering.inline(body, arguments)
    except OpError as error:
        raise NotStatic from error


def truth(x: Value) -> Value:
    """TensorFlow's test: a scalar is true unless it is zero or empty, and anything else is true if it has elements."""
    if x.ndim:
        return p.constant(x.size != 0, bool)
    if x.dtype == object:
        return p.constant(bool(p.to_array(x).item()), bool)
    return x if x.dtype == bool else p.not_equal(x, p.constant(0, x.dtype))
