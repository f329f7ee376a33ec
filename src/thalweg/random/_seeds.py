"""How the global seed and an op's seed become the two seeds of a raw op."""

import dataclasses
import operator
import random
import weakref
from typing import Any

import numpy as np

from thalweg._engine.core.context import context
from thalweg._engine.core.graph import FuncGraph, Graph
from thalweg._engine.ops.random import rewind_streams

_MODULUS = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321


@dataclasses.dataclass
class _Seeding:
    """The global seed, eagerly or in one graph, and what it needs to seed ops that have no seed of their own."""

    seed: int | None
    ops_seeded: int = 0


_eager = _Seeding(None)
_eager_op_seeds = random.Random()
_graphs: weakref.WeakKeyDictionary[Graph, _Seeding] = weakref.WeakKeyDictionary()


def _seeding(graph: Graph | None) -> _Seeding:
    if graph is None:
        return _eager
    if graph not in _graphs:
        _graphs[graph] = _Seeding(_seeding(graph.outer_graph).seed if isinstance(graph, FuncGraph) else None)
    return _graphs[graph]


def set_seed(seed: int | None) -> None:
    """Sets the global seed, and starts all seeded streams again.

    A function keeps the seeds that it was traced with. Inside one, this only affects the ops that are traced after it.
    """
    _seeding(context.graph).seed = seed = None if seed is None else operator.index(seed)
    if context.graph is None:
        _eager_op_seeds.seed(seed)
        rewind_streams()


def op_seeds(seed: int | None) -> dict[str, Any]:
    """The attributes `seed` and `seed2` for the next random op."""
    seeding = _seeding(context.graph)
    if seeding.seed is None and seed is None:
        return {}
    used_once = seed is None and context.graph is None
    if seed is None:
        seed = _eager_op_seeds.randint(0, _MODULUS) if used_once else seeding.ops_seeded
        seeding.ops_seeded += 1
    first = (_DEFAULT_GLOBAL_SEED if seeding.seed is None else seeding.seed) % _MODULUS
    second = operator.index(seed) % _MODULUS
    if not (first or second):  # that pair means "unseeded"
        second = _MODULUS
    # An op isn't cached under an array, so streams that are used once don't evict those that will be continued.
    return {"seed": first, "seed2": np.array(second) if used_once else second}
