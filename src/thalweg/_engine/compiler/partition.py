"""Splits a graph into stages that alternate between the host and native code."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from thalweg._engine.primitives import effects, views
from thalweg._engine.primitives.elementwise import COPY
from thalweg._engine.primitives.graph import CONSTANT, INPUT, Effect, Graph, Kind, Node


@dataclasses.dataclass
class Stage:
    """Nodes that run together. Views and constants are repeated in each stage that needs them."""

    native: bool
    nodes: dict[Node, None] = dataclasses.field(default_factory=dict)
    inputs: dict[Node, None] = dataclasses.field(default_factory=dict)
    outputs: dict[Node, None] = dataclasses.field(default_factory=dict)


def is_hoisted(node: Node) -> bool:
    """Whether the node picks one of the prologue's results."""
    return node.primitive is effects.RESULT and node.operands[0].primitive is INPUT


def _is_repeated(node: Node) -> bool:
    return node.primitive is CONSTANT or node.primitive.kind is Kind.VIEW or is_hoisted(node)


def _copy_strided_outputs(graph: Graph, is_native: Callable[[Node], bool]) -> None:
    """Callers would pay for each use of a transposed or sliced result, so native code gathers it once."""
    for index, output in enumerate(graph.outputs):
        base = output
        while base.primitive is views.RESHAPE:
            base = base.operands[0]
        if base.primitive.kind is Kind.VIEW:
            copy = Node(COPY, (output,), {}, (output.dtype, output.shape), output.origin)
            if is_native(copy):
                graph.nodes.append(copy)
                graph.outputs[index] = copy


def _scalars_for_the_host(graph: Graph, is_native: Callable[[Node], bool]) -> set[Node]:
    """Scalar work that leads to the host's, as in a float64 learning rate. It needn't wait for a native stage."""
    found: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in found or not (_is_repeated(node) or is_native(node)):
            found.update(
                x
                for x in node.operands
                if x.size == 1 and (x.primitive.kind in (Kind.ELEMENTWISE, Kind.VIEW) or x.primitive is effects.READ)
            )
    return set(filter(is_native, found))


def partition(graph: Graph, is_native: Callable[[Node], bool]) -> list[Stage]:
    """Puts each node in the earliest stage that its operands, and the effects before it, allow."""
    _copy_strided_outputs(graph, is_native)
    number = dict.fromkeys(graph.inputs, 0)  # even stages are the host's
    last_effect, either = 0, _scalars_for_the_host(graph, is_native)
    for node in graph.nodes:
        earliest = max((number[x] for x in node.operands), default=0)
        ordered = node.effect not in (Effect.PURE, Effect.READ)  # a read is its variable's first effect
        if not _is_repeated(node):
            earliest = max(earliest, last_effect * ordered)
            # A result stays with the node that it takes apart.
            if node.primitive is not effects.RESULT and node not in either:
                earliest += (earliest + is_native(node)) % 2
        number[node] = earliest
        if ordered:
            last_effect = earliest
    stages = [Stage(native=bool(i % 2)) for i in range(max(number.values(), default=0) // 2 * 2 + 3)]

    def supply(stage: Stage, needed: Node) -> None:
        chain = []
        while needed not in stage.nodes and _is_repeated(needed):
            chain.append(needed)
            if not needed.operands:
                break
            needed = needed.operands[0]
        else:
            if needed not in stage.nodes:
                stage.inputs[needed] = None
                stages[number[needed]].outputs[needed] = None
        stage.nodes.update(dict.fromkeys(reversed(chain)))

    for node in graph.nodes:
        if not _is_repeated(node):
            for operand in node.operands:
                supply(stages[number[node]], operand)
            stages[number[node]].nodes[node] = None
    for output in graph.outputs:
        supply(stages[-1], output)
    return [stage for stage in stages if stage.nodes]
