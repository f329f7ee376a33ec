"""Interprets a small graph at first, and runs it as a straight line of the same NumPy calls once it has recurred."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.primitives.graph import QUIET, Effect, Graph, Kind, Node, rewrite
from thalweg._engine.runtime.interpreter import Runnable
from thalweg._engine.runtime.recurring import Plans
from thalweg._engine.runtime.straight_line import straight_line

_SLOWER_TO_REPAY = 4  # than a plan, since the interpreter wastes less than an eager call does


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
