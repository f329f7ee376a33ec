"""Spells out the order of effects as control edges, for files and for graphs that are pruned before they run."""

from __future__ import annotations

from collections.abc import Sequence

from thalweg._engine.base import dtypes
from thalweg._engine.core.graph import Graph, Operation
from thalweg._engine.core.lowering import has_effects


def effect_edges(operations: Sequence[Operation]) -> dict[Operation, list[Operation]]:
    """What each effect, and each read of a variable, must wait for if they are to happen in this order."""
    edges: dict[Operation, list[Operation]] = {}
    last: list[Operation] = []
    reads: list[Operation] = []
    for operation in operations:
        if has_effects(operation):
            edges[operation], last, reads = last + reads, [operation], []
        elif any(x._dtype is dtypes.resource for x in operation.inputs):
            edges[operation] = last
            reads.append(operation)
    return edges


def order_effects(graph: Graph, start: int) -> list[Operation]:
    """Chains the effects among the ops from this position on. Returns the last, if there is one, in a list."""
    operations = graph.get_operations()[start:]
    for operation, earlier in effect_edges(operations).items():
        operation.control_inputs += earlier
    return list(filter(has_effects, operations))[-1:]
