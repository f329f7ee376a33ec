"""Rearranges weights once, into the panels that the product kernel reads, where they will be used many times."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from thalweg._engine.base.sizes import typical
from thalweg._engine.compiler.hoist import invariant_nodes
from thalweg._engine.primitives import control, views
from thalweg._engine.primitives.graph import Graph, Kind, Node, rewrite
from thalweg._engine.primitives.reductions import DOT, PACK, PACKED_DOT

PanelWidth = Callable[[Node], int | None]  # of a product's kernel, or None if it has none
_MANY_ROWS, _SMALL = 256, 2**17


def _worth_packing(b: Node) -> bool:
    """A broadcast operand would be packed once for each repeat."""
    view = b
    while view.primitive.kind is Kind.VIEW and view.primitive is not views.BROADCAST:
        view = view.operands[0]
    return view.primitive is not views.BROADCAST and b.shape[-2] * b.shape[-1] != 1


def _is_shared_by_blocks(product: Node) -> bool:
    """Whether a small right operand meets so many rows that each block of them would otherwise pack it again."""
    a, b = product.operands
    return b.ndim == 2 and isinstance(b.size, int) and b.size <= _SMALL and typical(a.shape[0]) >= _MANY_ROWS


def _packed_before(loop: Node, operands: Sequence[Node], panel_width: PanelWidth) -> Node:
    """The loop, with the right operands that don't change from turn to turn packed before it."""
    (body,), changing = loop.params["graphs"], control.changing_inputs(loop)
    outside = dict(zip(body.inputs[changing:], operands[changing:]))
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

    new_body = _packed(rewrite(body, replace), (), panel_width)
    return loop.primitive(*operands, *panels.values(), **loop.params | {"graphs": (new_body,)})


def _packed(graph: Graph, invariant: Collection[Node], panel_width: PanelWidth) -> Graph:
    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node.primitive in (control.WHILE, control.SCAN):
            return _packed_before(node, operands, panel_width)
        if node.primitive is control.SWITCH:
            return node.primitive(*operands, graphs=tuple(_packed(x, (), panel_width) for x in node.params["graphs"]))
        reused = node.primitive is DOT and (node.operands[1] in invariant or _is_shared_by_blocks(node))
        if not reused or not _worth_packing(operands[1]) or (width := panel_width(node)) is None:
            return None
        return PACKED_DOT(operands[0], PACK(operands[1], width=width), columns=node.shape[-1])

    return rewrite(graph, replace)


def pack_weights(graph: Graph, panel_width: PanelWidth, weights_last: bool) -> Graph:
    """Packs the right operands that many rows or turns share, and, if `weights_last`, those that calls share."""
    return _packed(graph, invariant_nodes(graph) if weights_last else (), panel_width)
