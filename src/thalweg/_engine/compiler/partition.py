"""Splits a graph into stages that alternate between the host and native code."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from thalweg._engine.primitives import assembly, effects, views
from thalweg._engine.primitives.elementwise import COPY
from thalweg._engine.primitives.graph import CONSTANT, INPUT, Effect, Graph, Kind, Node


class Launch(functools.partial[Any]):
    """The function of a host call that must not wait for work that it doesn't need, since others wait for it.

    It keeps its order among host calls, but not among checks and assignments. Work for later launches follows it.
    """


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

    def is_light(x: Node) -> bool:
        return x.primitive.kind in (Kind.ELEMENTWISE, Kind.VIEW) or x.primitive in (effects.READ, assembly.SIZE)

    found: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in found or not (_is_repeated(node) or is_native(node)):
            found.update(x for x in node.operands if x.size == 1 and is_light(x))
    return set(filter(is_native, found))


def is_launch(node: Node) -> bool:
    """Whether the node calls a `Launch`."""
    return node.primitive is effects.CALL and isinstance(node.params["function"], Launch)


def _is_ordered(node: Node) -> bool:
    """Whether the node has its place in the sequence of effects. A read is its variable's first, so needs none."""
    return node.effect not in (Effect.PURE, Effect.READ) and not is_launch(node)


def _first_launch_needing(graph: Graph, launches: list[Node]) -> dict[Node, int]:
    """For each node that must come before some launch, the first such."""
    due, never = {launch: index for index, launch in enumerate(launches)}, len(launches)
    next_call = next_effect = never  # the launches that the next host call, and the next other effect, are due for
    for node in reversed(graph.nodes if launches else []):
        index, effect = due.get(node, never), node.effect
        is_call, is_ordered = effect is Effect.WORLD, _is_ordered(node)
        index = min(index, next_call if is_call else never, next_effect if is_ordered else never)
        next_call, next_effect = index if is_call else next_call, index if is_ordered else next_effect
        if index < never:
            due[node] = index
            due.update({x: min(index, due.get(x, never)) for x in node.operands})
    return due


def _earliest_stages(graph: Graph, is_native: Callable[[Node], bool]) -> dict[Node, int]:
    """The first stage that each node's operands, and the effects before it, allow. Even stages are the host's."""
    number, either = dict.fromkeys(graph.inputs, 0), _scalars_for_the_host(graph, is_native)
    due = _first_launch_needing(graph, launches := list(filter(is_launch, graph.nodes)))
    last_effect = last_call = 0
    for node in sorted(graph.nodes, key=lambda node: due.get(node, len(launches))):
        earliest, effect = max((number[x] for x in node.operands), default=0), node.effect
        is_ordered = _is_ordered(node)
        if not _is_repeated(node) and node.primitive is not effects.RESULT:  # which stays with what it takes apart
            earliest = max(earliest, last_effect * is_ordered, last_call * (effect is Effect.WORLD))
            if due.get(node) and effect is not Effect.READ and node not in either:
                earliest = max(earliest, number[launches[due[node] - 1]])
            if node not in either:
                earliest += (earliest + is_native(node)) % 2
        number[node] = earliest
        last_effect = earliest if is_ordered else last_effect
        last_call = earliest if effect is Effect.WORLD else last_call
    return number


def _delay_work_on_variables(graph: Graph, number: dict[Node, int]) -> None:
    """An update's `decay * average` goes to the stage that has the gradient, where it costs no pass of its own."""
    loose: dict[Node, None] = {}
    for node in graph.nodes:
        may_wait = node.primitive is effects.READ or node.primitive.kind in (Kind.ELEMENTWISE, Kind.VIEW)
        if may_wait and node.size != 1 and all(x in loose or x.size == 1 for x in node.operands):
            loose[node] = None
    first_use = dict.fromkeys(graph.outputs, 0)
    for node in reversed(graph.nodes):
        if node in loose and node.operands and number[node] % 2 == first_use.get(node, 0) % 2 == 1:
            number[node] = first_use[node]
        use = first_use.get(node, 0) if _is_repeated(node) else number[node]
        first_use.update({x: min(use, first_use.get(x, use)) for x in node.operands})


def partition(graph: Graph, is_native: Callable[[Node], bool]) -> list[Stage]:
    """The stages, in the order in which they run."""
    _copy_strided_outputs(graph, is_native)
    number = _earliest_stages(graph, is_native)
    if max(number.values(), default=0) > 2:
        _delay_work_on_variables(graph, number)
    stages = [Stage(native=bool(i % 2)) for i in range(max(number.values(), default=0) // 2 * 2 + 3)]
    written = {x.params["storage"]: number[x] for x in reversed(graph.nodes) if x.primitive is effects.WRITE}
    read_again: list[dict[Node, None]] = [{} for _ in stages]

    def can_read(index: int, node: Node) -> bool:
        """Whether a later native stage finds the variable unchanged, and so needs no copy from the first."""
        is_native_read = node.primitive is effects.READ and number[node] % 2 == index % 2 == 1
        return is_native_read and index <= written.get(node.params["storage"], index)

    def supply(index: int, needed: Node) -> None:
        stage, chain = stages[index], []
        while needed not in stage.nodes and _is_repeated(needed):
            chain.append(needed)
            if not needed.operands:
                break
            needed = needed.operands[0]
        else:
            if needed not in stage.nodes and can_read(index, needed):
                read_again[index][needed] = None
            elif needed not in stage.nodes:
                stage.inputs[needed] = None
                stages[number[needed]].outputs[needed] = None
        stage.nodes.update(dict.fromkeys(reversed(chain)))

    for node in graph.nodes:
        if not _is_repeated(node):
            for operand in node.operands:
                supply(number[node], operand)
            stages[number[node]].nodes[node] = None
    for output in graph.outputs:
        supply(len(stages) - 1, output)
    for stage, reads in zip(stages, read_again):
        used = {x for node in stage.nodes for x in node.operands}.union(stage.outputs)
        stage.nodes = reads | {x: None for x in stage.nodes if x.primitive is not effects.READ or x in used}
    return [stage for stage in stages if stage.nodes]
