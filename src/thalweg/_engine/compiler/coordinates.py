"""Reductions over pairs of points, such as distances, are computed one coordinate at a time.

In `a[:, None] - b[None]`, a last axis of two or three would leave most of each vector idle. An array for each
coordinate has the pairs along its rows, and the array that holds them all is never made.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from thalweg._engine import primitives as p
from thalweg._engine.primitives import reductions, views
from thalweg._engine.primitives.graph import Graph, Kind, Node, rewrite

_MOST_COORDINATES, _FEWEST_ELEMENTS = 8, 4096


def _has_coordinates(x: Node) -> bool:
    return bool(x.ndim) and x.shape[-1] != 1


def _is_repeated(x: Node, node: Node) -> bool:
    """Whether an operand is broadcast along any axis of its node but the last."""
    padded = (1,) * (node.ndim - x.ndim) + x.shape
    return any(own == 1 and size != 1 for own, size in zip(padded[:-1], node.shape))


def _unshaped(x: Node) -> Node:
    return x.operands[0] if x.primitive is views.RESHAPE else x


def _suits(reduction: Node, x: Node) -> bool:
    """Whether `x` has few coordinates and many pairs, and is reduced along its last axis alone or along others."""
    (_, length, inner), count = reduction.operands[0].shape, x.shape[-1]
    if not (count <= _MOST_COORDINATES and count <= x.shape[-2] and x.size >= _FEWEST_ELEMENTS):
        return False
    return reduction.params["block"] is None and length == count if inner == 1 else inner % count == 0


def _worth_splitting(graph: Graph) -> set[Node]:
    """The reductions of pairwise arrays with a short last axis, and the elementwise work that makes those."""
    pairwise: set[Node] = set()
    for node in graph.nodes:
        if node.primitive.kind is Kind.ELEMENTWISE and _has_coordinates(node):
            operands = filter(_has_coordinates, node.operands)
            if all(x in pairwise or _is_repeated(x, node) for x in operands):
                pairwise.add(node)
    chosen: set[Node] = set()
    for node in reversed(graph.nodes):
        if node.primitive is reductions.REDUCE and (x := _unshaped(node.operands[0])) in pairwise:
            if _suits(node, x):
                chosen |= {node, x}
        elif node in chosen:
            chosen |= pairwise.intersection(node.operands)
    return chosen


def _reduced(node: Node, parts: Sequence[Node]) -> Node:
    outer, length, inner = node.operands[0].shape
    if inner == 1:
        return p.reshape(functools.reduce(node.params["combine"], parts), node.shape)
    shape = (outer, length, inner // len(parts))
    results = [reductions.REDUCE(p.reshape(part, shape), **node.params) for part in parts]
    return p.reshape(p.concatenate([p.reshape(x, (x.size, 1)) for x in results], 1), node.shape)


def with_coordinates_apart(graph: Graph) -> Graph:
    """The same graph, apart from the order of some sums."""
    if not (chosen := _worth_splitting(graph)):
        return graph
    parts: dict[Node, list[Node]] = {}

    def split(old: Node, new: Node, count: int) -> list[Node]:
        if not _has_coordinates(old):
            return [new] * count
        if old not in parts:
            parts[old] = [p.barrier(p.slice_axis(new, new.ndim - 1, i, 1)) for i in range(count)]
        return parts[old]

    def replace(_: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node in chosen and node.primitive is reductions.REDUCE:
            return _reduced(node, parts[_unshaped(node.operands[0])])
        if node in chosen:
            columns = [split(old, new, int(node.shape[-1])) for old, new in zip(node.operands, operands)]
            parts[node] = [node.primitive(*row, **node.params) for row in zip(*columns)]
        return None

    return rewrite(graph, replace)
