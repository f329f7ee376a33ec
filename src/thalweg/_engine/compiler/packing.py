"""Rearranges weights once, into the panels that the product kernel reads, where they will be used many times."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from thalweg._engine.compiler.hoist import invariant_nodes
from thalweg._engine.compiler.liveness import trim_control
from thalweg._engine.primitives import control, views
from thalweg._engine.primitives.graph import Graph, Kind, Node, rewrite
from thalweg._engine.primitives.reductions import DOT, PACK, PACKED_DOT

PanelWidth = Callable[[Node], int | None]  # of a product's kernel, or None if it has none


def _worth_packing(b: Node) -> bool:
    """A broadcast operand would be packed once for each repeat."""
    view = b
    while view.primitive.kind is Kind.VIEW and view.primitive is not views.BROADCAST:
        view = view.operands[0]
    return view.primitive is not views.BROADCAST and b.shape[-2] * b.shape[-1] != 1


def _packed_before(loop: Node, operands: Sequence[Node], panel_width: PanelWidth) -> Node:
    """The loop, with the right operands that don't change from turn to turn packed before it."""
    (body,) = loop.params["graphs"]
    outside = dict(zip(body.inputs[len(body.outputs) :], operands[len(body.outputs) :]))
    widths = {
        node: width
        for node in body.nodes
        if node.primitive is DOT and node.operands[1] in outside and _worth_packing(outside[node.operands[1]])
        if (width := panel_width(node)) is not None
    }
    panels = {node: PACK(outside[node.operands[1]], width=width) for node, width in widths.items()}

    def replace(new_body: Graph, node: Node, inner: Sequence[Node]) -> Node | None:
        if node not in panels:
            return None
        return PACKED_DOT(inner[0], new_body.input(node.dtype, panels[node].shape), columns=node.shape[-1])

    return control.WHILE(*operands, *panels.values(), graphs=(rewrite(body, replace),))


def pack_weights(graph: Graph, panel_width: PanelWidth) -> Graph:
    """Packs the right operands that are the same on every call, or on every turn of a loop."""
    invariant = invariant_nodes(graph)

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node.primitive is control.WHILE:
            return _packed_before(node, operands, panel_width)
        reused = node.primitive is DOT and node.operands[1] in invariant and _worth_packing(operands[1])
        if not reused or (width := panel_width(node)) is None:
            return None
        return PACKED_DOT(operands[0], PACK(operands[1], width=width), columns=node.shape[-1])

    result = rewrite(graph, replace)
    trim_control(result)
    return result
