"""Drops the results of loops and branches that nothing needs, and the work that makes them."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from thalweg._engine.primitives import control, effects
from thalweg._engine.primitives.graph import Effect, Graph, Kind, Node

# For each live loop or branch, which of its results, and which of its graphs' inputs, are needed.
_Needs = dict[Node, tuple[list[int], list[int]]]


def _live_inputs(graph: Graph, outputs: Iterable[int], needs: _Needs) -> set[int]:
    live, used = {graph.outputs[index] for index in outputs}, defaultdict[Node, set[int]](set)
    for node in reversed(graph.nodes):
        if node not in live and node.effect in (Effect.PURE, Effect.READ):
            continue
        if node.primitive is effects.RESULT:
            used[node.operands[0]].add(node.params["index"])
        if node.primitive.kind is Kind.CONTROL:
            needs[node] = _needs_of(node, used[node], needs)
            live.update(_kept_operands(node, needs[node][1]))
        else:
            live.update(node.operands)
    return {index for index, node in enumerate(graph.inputs) if node in live}


def _needs_of(node: Node, used: set[int], needs: _Needs) -> tuple[list[int], list[int]]:
    graphs = node.params["graphs"]
    if node.primitive is control.SWITCH:
        return sorted(used), sorted(set().union(*(_live_inputs(graph, used, needs) for graph in graphs)))
    count = node.params.get("carried", len(graphs[0].outputs))
    outputs = used | {0} if node.primitive is control.WHILE else used
    while True:  # a carried value is needed if a needed result depends on it
        inputs = _live_inputs(graphs[0], outputs, needs) | {index for index in outputs if index < count}
        if (grown := outputs | {index for index in inputs if index < count}) == outputs:
            return sorted(outputs), sorted(inputs)
        outputs = grown


def _kept_operands(node: Node, inputs: list[int]) -> tuple[Node, ...]:
    skipped = int(node.primitive is control.SWITCH)
    return (*node.operands[:skipped], *(node.operands[skipped + index] for index in inputs))


def _trim(graph: Graph, needs: _Needs) -> None:
    for node in graph.nodes:
        if node in needs:
            results, inputs = needs[node]
            node.operands = _kept_operands(node, inputs)
            if node.primitive is control.SCAN:
                carried, changing = (
                    bisect_left(inputs, n) for n in (node.params["carried"], control.changing_inputs(node))
                )
                node.params = node.params | {"carried": carried, "scanned": changing - carried}
            for body in node.params["graphs"]:
                body.inputs, body.outputs = [body.inputs[i] for i in inputs], [body.outputs[i] for i in results]
                _trim(body, needs)
        elif node.primitive is effects.RESULT and node.operands[0] in needs:
            results = needs[node.operands[0]][0]
            if node.params["index"] in results:
                node.params = node.params | {"index": results.index(node.params["index"])}
    graph.prune()


def trim_control(graph: Graph) -> None:
    """Changes the graph, and those inside it, in place."""
    needs: _Needs = {}
    _live_inputs(graph, range(len(graph.outputs)), needs)
    if needs:
        _trim(graph, needs)
