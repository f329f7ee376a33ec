"""The raw ops that run one of several graphs: If and Case."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw, registry, segments
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import dispatch, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.control import bodies
from thalweg._engine.functional.lists import layouts, packed
from thalweg._engine.functional.lists.elements import Elements
from thalweg._engine.functional.lists.ops import blank_list
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variants import boxed, leave_shapes_to_rule
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import Graph, building


@raw_op("FakeParam() -> output: dtype", shape=lambda dtype, shape: shape)
def fake_param(*, dtype: DType, shape: TensorShape) -> Value:
    """A branch's result that matters only when another branch is taken."""
    leave_shapes_to_rule()
    if dtype is dtypes.variant:
        return boxed(blank_list(Elements(dtype)))
    return p.full([size or 0 for size in shape._dims or ()], b"" if dtype.kind in "SO" else 0, dtype.numpy)


def branches_in(attrs: Any) -> tuple[FuncGraph, ...]:
    """The graphs among the attributes of an If or a Case."""
    return attrs["branches"] if "branches" in attrs else (attrs["then_branch"], attrs["else_branch"])


def _chosen(selector: Value, attrs: Any) -> Value:
    return selector if "branches" in attrs else p.cast(~bodies.truth(selector), np.int32)


def _pick(index: Value, graphs: Sequence[FuncGraph]) -> FuncGraph:
    position = int(p.to_array(index))
    return graphs[position if 0 <= position < len(graphs) else -1]


def _lower(index: Value, graphs: Sequence[FuncGraph], arguments: list[Value]) -> list[Value]:
    # The nodes of each branch wait until all are lowered, because each result needs a layout that suits them all.
    waiting, results = [], []
    for body in graphs:
        with Graph().building() as graph:
            values = zip(body.outputs, bodies.inline_in_case(body, arguments))
            results.append([(None, []) if x.op.type == "FakeParam" else packed.split(value) for x, value in values])
        waiting.append(graph.nodes)
    shared = [functools.reduce(layouts.join, [layout for layout, _ in column]) for column in zip(*results)]

    def branch(number: int) -> list[Value]:
        graph: Any = building()
        graph.nodes += waiting[number]
        pairs = zip(results[number], shared)
        return [node for (own, nodes), layout in pairs for node in layouts.convert(nodes, own, layout)]

    nodes = iter(p.switch(index, [functools.partial(branch, number) for number in range(len(graphs))]))
    return [
        packed.assemble(layout, nodes) if layout else p.constant(0, x.dtype.numpy)
        for layout, x in zip(shared, graphs[0].outputs)
    ]


def _run(selector: Value, arguments: list[Value], **attrs: Any) -> list[Value]:
    leave_shapes_to_rule()
    index, graphs = _chosen(selector, attrs), branches_in(attrs)
    if not p.is_constant(index):
        return _lower(index, graphs, arguments)
    return (segments.run if building() is None else lowering.inline)(_pick(index, graphs), arguments)


def _shapes(selector: Tensor, arguments: list[Tensor], **attrs: Any) -> list[TensorShape]:
    graphs = branches_in(attrs)
    if not graphs:
        raise BadOperand("there must be at least one branch")
    for graph in graphs:
        bodies.check_types(f"the inputs of {graph.name}", arguments, graph.inputs)
        bodies.check_types(f"the outputs of {graph.name}", attrs["Tout"], graph.outputs)
    columns = zip(*([x.shape for x in graph.outputs] for graph in graphs))
    shapes = [functools.reduce(TensorShape.most_specific_compatible_shape, column) for column in columns]
    return list(attrs["output_shapes"]) if len(attrs["output_shapes"]) == len(shapes) else shapes


def _unrolled(selector: Tensor, arguments: list[Tensor], **attrs: Any) -> list[Tensor]:
    return lowering.replay(_pick(_chosen(selector._value("a condition"), attrs), branches_in(attrs)), arguments)


def _if(
    cond: Value,
    input: list[Value],
    *,
    Tout: tuple[DType, ...],
    then_branch: FuncGraph,
    else_branch: FuncGraph,
    output_shapes: tuple[TensorShape, ...] = (),
) -> list[Value]:
    return _run(cond, input, then_branch=then_branch, else_branch=else_branch)


def _case(
    branch_index: Value,
    input: list[Value],
    *,
    Tout: tuple[DType, ...],
    branches: tuple[FuncGraph, ...],
    output_shapes: tuple[TensorShape, ...] = (),
) -> list[Value]:
    return _run(branch_index, input, branches=branches)


OPS = [
    raw_op(f"{prefix}{name}({selector}, input: *Tin) -> output: *Tout", shape=_shapes, work=no_work, ranks=ranks)(run)
    for prefix in ("", "Stateless")
    for name, selector, ranks, run in (
        ("If", "cond: Tcond", {}, _if),
        ("Case", "branch_index: int32", {"branch_index": 0}, _case),
    )
]
for _op in OPS:
    _op.unrolled = _unrolled


def as_bool(cond: Tensor) -> Tensor:
    """A bool tensor that an If takes to be true just when it does this one."""
    if cond.dtype is dtypes.bool:
        return cond
    return raw.NotEqual(cond, raw.ZerosLike(cond))


def attributes(graphs: Sequence[FuncGraph], is_case: bool) -> dict[str, Any]:
    """Those of an If or a Case that holds these graphs."""
    held = {"branches": graphs} if is_case else dict(zip(("then_branch", "else_branch"), graphs, strict=True))
    return {"Tout": [x._dtype for x in graphs[0].outputs], **held}


def branch_op(
    selector: Tensor, graphs: Sequence[FuncGraph], arguments: Sequence[Tensor] = (), name: str | None = None
) -> list[Tensor]:
    """Adds an If, for a bool selector and two graphs (the first for true), or else a Case. Returns its outputs.

    The graphs take `arguments`, and are closed in place.
    """
    inputs, is_case = [selector, *arguments, *bodies.close(graphs)], selector._dtype is not dtypes.bool
    op = registry.op("Stateless" * bodies.is_stateless(graphs) + ("Case" if is_case else "If"))
    return list(dispatch(bodies.bind(op, inputs, (1, len(inputs) - 1), **attributes(graphs, is_case)), inputs, name))
