"""Loops and branches.

Their graphs are closed and touch no variable. What a body uses from outside becomes an operand; a variable that it
writes is read before it, carried through it, and written after it. Both primitives give a list, which `result` nodes
take apart.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.primitives import assembly, counting, effects, elementwise, views
from thalweg._engine.primitives.graph import (
    CONSTANT,
    NOTHING,
    Effect,
    Graph,
    Kind,
    Node,
    Primitive,
    Value,
    append_copy,
    building,
    fill_value,
)

# To run a node on NumPy, the runtime replaces its graphs by functions from a list of arrays to a list of arrays.


def _run_while(*operands: Value, graphs: Sequence[Any]) -> list[Value]:
    values = list(operands)
    while values[0]:
        carried = graphs[0](values)
        values[: len(carried)] = carried
    return values


def _run_scan(*operands: Value, graphs: Sequence[Any], turns: int, carried: int, scanned: int) -> list[Value]:
    values, rows = list(operands[:carried]), []
    for turn in range(turns):
        own = [x[turn, ...] for x in operands[carried : carried + scanned]]
        results = graphs[0]([*values, *own, *operands[carried + scanned :]])
        values = results[:carried]
        rows.append(results[carried:])
    return [*values, *map(np.stack, zip(*rows))]


def _run_switch(index: Value, *operands: Value, graphs: Sequence[Any]) -> list[Value]:
    return graphs[index](operands)


# Operands: the carried values, of which the first says whether to go on, and then the invariant ones. The one graph
# takes them all, and gives the carried ones anew.
WHILE = Primitive("while", _run_while, lambda *operands, graphs: NOTHING, Kind.CONTROL)
# Operands: an int32 that is the index of a graph, and then the arguments of every graph.
SWITCH = Primitive("switch", _run_switch, lambda *operands, graphs: NOTHING, Kind.CONTROL)
# A loop of a known number of turns, which only the compiler makes. Operands: the `carried` values; `scanned` arrays,
# of which each turn gets the next row; and the invariant ones. The graph gives the carried values anew, and then a row
# of each of the other results.
SCAN = Primitive("scan", _run_scan, lambda *operands, graphs, turns, carried, scanned: NOTHING, Kind.CONTROL)


def changing_inputs(loop: Node) -> int:
    """How many of a loop's first inputs differ from turn to turn."""
    if loop.primitive is SCAN:
        return loop.params["carried"] + loop.params["scanned"]
    return len(loop.params["graphs"][0].outputs)


def _traced(function: Callable[[list[Node]], Sequence[Value]], like: Sequence[Node]) -> Graph:
    """A graph whose nodes may still use those of the graphs around it."""
    outer = building()
    assert outer is not None
    with Graph(outer.abstract).building() as graph:
        graph.origin = outer.origin
        results = function([graph.input(x.dtype, x.shape) for x in like])
        graph.outputs = [graph.constant(x) if isinstance(x, np.ndarray | np.generic) else x for x in results]
    return graph


def _written(graphs: Sequence[Graph]) -> list[effects.Storage]:
    return list({node.params["storage"]: None for g in graphs for node in g.nodes if node.primitive is effects.WRITE})


def _may_run_early(node: Node) -> bool:
    """Whether the node may leave a loop that might not turn at all. One that grows a lot could exhaust memory."""
    if node.effect is not Effect.PURE or node.primitive.kind is Kind.CONTROL:
        return False
    return sizes.hint(node.size) <= 8 * sum(sizes.hint(x.size) for x in node.operands) + 2**20


def _compares_sizes(node: Node) -> bool:
    """Whether the node is a test that would be a constant if sizes were fixed."""
    if node.dtype != bool or node.ndim or node.primitive.kind is not Kind.ELEMENTWISE:
        return False
    return all(x.primitive is CONSTANT or counting.known(x) is not None or _compares_sizes(x) for x in node.operands)


def _closed(traced: Graph, current: dict[effects.Storage, Node], captured: dict[Node, Node], looping: bool) -> Graph:
    """Rebuilds a traced graph so that it reaches outside only through `captured`, which maps outer nodes to inputs.

    `current` holds the written variables' values on entry, as inputs of `traced` or as outer nodes. Their values on
    exit become extra outputs. A loop's pure, invariant work moves out. A branch's work stays in it.
    """
    outer, graph = building(), Graph()
    assert outer is not None
    graph.inputs, current = list(traced.inputs), dict(current)
    local, moved = set(graph.inputs), dict[Node, Node]()

    def inside(node: Node) -> Node:
        if node in local:
            return node
        if fill_value(node) is not None or _compares_sizes(node):  # the compiler should see these
            return append_copy(graph, node, map(inside, node.operands))
        if (size := counting.known(node)) is not None:  # so that an inner loop's turns can be counted
            with graph.building():
                return views.reshape(assembly.constant(size, node.dtype), node.shape)
        if node not in captured:
            captured[node] = Graph().input(node.dtype, node.shape)
        return captured[node]

    for node in traced.nodes:
        operands = [moved.get(x, x) for x in node.operands]
        free = node.primitive is CONSTANT or node.primitive.kind is Kind.VIEW
        movable = free or (looping and _may_run_early(node))
        if node.primitive is effects.READ:
            storage = node.params["storage"]
            moved[node] = current[storage] if storage in current else effects.read(storage)
        elif node.primitive is effects.WRITE:
            current[node.params["storage"]] = operands[0]
        elif movable and local.isdisjoint(operands):
            moved[node] = append_copy(outer, node, operands)
        else:
            moved[node] = append_copy(graph, node, map(inside, operands))
            local.add(moved[node])
    graph.outputs = [inside(moved.get(x, x)) for x in traced.outputs] + [inside(x) for x in current.values()]
    graph.prune()
    return graph


def _results(node: Node, like: Sequence[Node], written: Sequence[effects.Storage]) -> list[Value]:
    values = [effects.RESULT(node, index=index, typed=(x.dtype, x.shape)) for index, x in enumerate(like)]
    for storage, value in zip(written, values[len(values) - len(written) :]):
        effects.write(storage, value)
    return values[: len(values) - len(written)]


def _require_same_types(a: Sequence[Node], b: Sequence[Node]) -> None:
    assert [x.dtype for x in a] == [x.dtype for x in b], f"{a} and {b}"
    if any(x.shape != y.shape for x, y in zip(a, b)):
        raise sizes.NotStatic


def while_loop(
    condition: Callable[[list[Value]], Value], body: Callable[[list[Value]], Sequence[Value]], initial: Sequence[Value]
) -> list[Value]:
    """Replaces the values by `body(values)` while the bool scalar `condition(values)` holds.

    In a graph, the functions may use any outer node, and a value whose shape changes raises NotStatic.
    """
    graph, values = building(), list(initial)
    if graph is None:
        while condition(values):
            values = list(body(values))
        return values

    def turn(carried: list[Node]) -> list[Value]:
        new = list(body(carried[1:]))
        return [condition(new), *new]

    carried = [x if type(x) is Node else graph.constant(x) for x in (condition(values), *values)]
    traced = _traced(turn, carried)
    _require_same_types(carried, traced.outputs)
    written, captured = _written([traced]), dict[Node, Node]()
    carried += [effects.read(storage) for storage in written]
    entry = {storage: traced.input(storage.array.dtype, storage.array.shape) for storage in written}
    closed = _closed(traced, entry, captured, looping=True)
    closed.inputs += captured.values()
    return _results(WHILE(*carried, *captured, graphs=(closed,)), carried, written)[1:]


def switch(index: Value, branches: Sequence[Callable[[], Sequence[Value | None]]]) -> list[Value]:
    """Calls the branch that an integer or bool scalar picks, or the last if it is out of range.

    In a graph, the branches may use any outer node, and results whose shapes differ raise NotStatic. A branch may give
    None for a result that only matters when another branch is taken.
    """
    last = len(branches) - 1
    if assembly.is_constant(index):
        chosen = int(assembly.to_array(index))
        return list(branches[chosen if 0 <= chosen <= last else last]())
    index = elementwise.cast(index, np.int32)
    index = elementwise.select((index < 0) | (index > last), last, index)
    traced = [_traced(lambda _, branch=branch: branch(), ()) for branch in branches]  # type: ignore[misc]
    like = [next(x for x in column if x is not None) for column in zip(*(graph.outputs for graph in traced))]
    for graph in traced:
        graph.outputs = [assembly.full(y.shape, 0, y.dtype) if x is None else x for x, y in zip(graph.outputs, like)]
        _require_same_types(like, graph.outputs)
    written, captured = _written(traced), dict[Node, Node]()
    entry = {storage: effects.read(storage) for storage in written}
    closed = tuple(_closed(graph, entry, captured, looping=False) for graph in traced)
    for graph in closed:
        graph.inputs += captured.values()
    return _results(SWITCH(index, *captured, graphs=closed), closed[0].outputs, written)
