"""Swaps the operands of a batch of products whose result is only used transposed, as in Keras's attention."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from thalweg._engine import primitives as p
from thalweg._engine.primitives import views
from thalweg._engine.primitives.graph import Graph, Node, rewrite
from thalweg._engine.primitives.reductions import DOT


def with_products_turned(graph: Graph) -> Graph:
    """The same graph, in which later kernels read those results along their memory."""
    uses = Counter(x for node in graph.nodes for x in node.operands) + Counter(graph.outputs)

    def is_turned(node: Node) -> bool:
        if node.primitive is not views.TRANSPOSE or node.params["order"][-1] != node.ndim - 2:
            return False
        (x,) = node.operands
        product = x.operands[0] if x.primitive is views.RESHAPE else x
        is_batch = product.primitive is DOT and product.ndim > 2 and product.shape[-2:] == x.shape[-2:]
        return is_batch and uses[x] == uses[product] == 1

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node not in turned:
            return None
        (x,), last = operands, node.ndim - 1
        a, b = (x if x.primitive is DOT else x.operands[0]).operands
        product = p.reshape(DOT(p.matrix_transpose(b), p.matrix_transpose(a)), (*x.shape[:-2], *x.shape[:-3:-1]))
        return p.transpose(product, [axis if axis < last - 1 else 2 * last - 1 - axis for axis in node.params["order"]])

    turned = set(filter(is_turned, graph.nodes))
    return rewrite(graph, replace) if turned else graph
