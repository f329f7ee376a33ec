"""Moves work that is the same on every call into a prologue: packing weights, folding batch norm, and so on."""

from __future__ import annotations

from thalweg._engine.primitives import effects, reductions, winograd
from thalweg._engine.primitives.graph import (
    CONSTANT,
    FOLD_LIMIT,
    NOTHING,
    Effect,
    Graph,
    Kind,
    Node,
    append_copy,
    is_concrete,
    uniform_value,
)

PACKINGS = (reductions.PACK, winograd.PACK_FILTERS)  # native code gives the same bits for these, and sooner


def invariant_nodes(graph: Graph, packings: bool = True, variables: bool = True) -> dict[Node, int]:
    """The nodes that depend only on constants and unwritten variables, with the elements that each has in memory."""
    written = {node.params["storage"] for node in graph.nodes if node.primitive is effects.WRITE}
    stored: dict[Node, int] = {}
    for node in graph.nodes:
        is_unwritten = variables and node.primitive is effects.READ and node.params["storage"] not in written
        if node.primitive is CONSTANT or is_unwritten:
            stored[node] = 1 if uniform_value(node) is not None else node.size
        elif node.effect is Effect.PURE and node.operands and all(x in stored for x in node.operands):
            consumed = sum(stored[x] for x in node.operands)
            if node.primitive.kind is Kind.CONTROL or not is_concrete((node.shape, *node.params.values())):
                continue
            if node.primitive.kind is Kind.VIEW:
                stored[node] = consumed
            elif packings if node.primitive in PACKINGS else node.size <= 4 * consumed + FOLD_LIMIT:
                stored[node] = node.size  # a result far larger than its operands is quicker to recompute than to load
    return stored


def hoist(graph: Graph, packings: bool, variables: bool) -> tuple[Graph, Graph]:
    """Returns the prologue, and a graph that takes the list of the prologue's results as an extra, last input."""
    invariant = invariant_nodes(graph, packings, variables)
    prologue, main = Graph(), Graph()
    early: dict[Node, Node] = {}
    late = {node: main.input(node.dtype, node.shape) for node in graph.inputs}
    results = main.input(*NOTHING)
    for node in graph.nodes:
        if node in invariant:
            early[node] = append_copy(prologue, node, [early[x] for x in node.operands])
        if node not in invariant or node.primitive.kind is Kind.VIEW or uniform_value(node) is not None:
            late[node] = append_copy(main, node, [late[x] for x in node.operands])
        else:
            late[node] = Node(
                effects.RESULT, (results,), {"hoisted": early[node]}, (node.dtype, node.shape), node.origin
            )
            main.nodes.append(late[node])
    main.outputs = [late[node] for node in graph.outputs]
    main.prune()
    for node in main.nodes:  # only now is it known which results are needed
        if "hoisted" in node.params:
            prologue.outputs.append(node.params["hoisted"])
            node.params = {"index": len(prologue.outputs) - 1, "typed": (node.dtype, node.shape)}
    prologue.prune()
    return prologue, main
