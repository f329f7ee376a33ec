"""Interprets a small graph at first, and runs it as a straight line of the same NumPy calls once it has recurred."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.primitives.graph import (
    CONSTANT,
    FOLD_LIMIT,
    QUIET,
    Effect,
    Graph,
    Kind,
    Node,
    append_copy,
    rewrite,
)
from thalweg._engine.runtime.interpreter import Runnable, Step, numpy_step, runnable
from thalweg._engine.runtime.recurring import Plans
from thalweg._engine.runtime.straight_line import straight_line

_SLOWER_TO_REPAY = 4  # than a plan, since the interpreter wastes less than an eager call does
_FEWEST_STEPS = 8  # that repay a call of their own


def _suits(node: Node) -> bool:
    """Whether a node can be run again after a failure, and takes the same NumPy call both ways."""
    if node.primitive.kind is Kind.CONTROL or node.effect not in (Effect.PURE, Effect.READ, Effect.FAIL):
        return False
    return node.effect is Effect.FAIL or node.dtype.kind in "biuf"


def warming(graph: Graph, interpreted: Runnable) -> Runnable:
    """A function like `interpreted`, which runs this graph. No size may be symbolic."""
    if not graph.outputs or any(x.dtype.kind not in "biuf" for x in graph.inputs) or not all(map(_suits, graph.nodes)):
        return interpreted
    calls, is_single = itertools.count(), len(graph.outputs) == 1
    line: Callable[..., Any] | None = None

    def run(arguments: Sequence[Array]) -> list[Array]:
        nonlocal line
        if line is not None:
            try:
                results = QUIET.copy().run(line, *arguments)
                return [results] if is_single else list(results)
            except BadOperand:
                pass  # the interpreter also says where
        elif next(calls) == Plans.calls_before * _SLOWER_TO_REPAY:
            line = straight_line(rewrite(graph, lambda *_: None))
        return interpreted(arguments)

    return run


def with_runs_merged(steps: Iterable[Step], needed_later: Collection[Node]) -> list[Step]:
    """The steps of single nodes, with one that warms for each long run of scalar and other small work among them."""

    def may_join(step: Step) -> bool:
        node = step.results
        assert isinstance(node, Node)
        return _suits(node) and node.size <= FOLD_LIMIT and all(x.dtype.kind in "biuf" for x in node.operands)

    merged: list[Step] = []
    needed = set(needed_later)
    for joins, group in itertools.groupby(reversed(list(steps)), may_join):
        run = list(group)
        nodes: list[Any] = [step.results for step in reversed(run)]
        outputs = [node for node in nodes if node in needed]
        merged += [_as_one_step(nodes, outputs)] if joins and outputs and len(run) >= _FEWEST_STEPS else run
        needed.update(x for step in run for x in step.operands)
    return merged[::-1]


def _as_one_step(nodes: Sequence[Node], outputs: Sequence[Node]) -> Step:
    graph, operands = Graph(), []
    copies: dict[Node, Node] = {}
    for node in nodes:
        for x in node.operands:
            if x not in copies and x.primitive is CONSTANT:
                copies[x] = append_copy(graph, x, ())
            elif x not in copies:
                copies[x] = graph.input(x.dtype, x.shape)
                operands.append(x)
        copies[node] = append_copy(graph, node, [copies[x] for x in node.operands])
    graph.outputs = [copies[node] for node in outputs]
    run = warming(graph, runnable(graph.inputs, [numpy_step(copies[node], ()) for node in nodes], graph.outputs))
    return Step(lambda *values: run(list(map(np.asarray, values))), operands, outputs)
