"""How the global seed and an op's seed become the two seeds of a raw op."""

import dataclasses
import operator
import os
import random
import weakref
from typing import Any

import numpy as np

from thalweg._engine.base.dtypes import uint64
from thalweg._engine.base.settings import check_unseeded
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import FuncGraph, Graph
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.ops.streams import rewind_streams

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


def _seeding(graph: Graph | None) -> Any:
    if graph is None:
        return _eager
    if not isinstance(graph, FuncGraph):
        return graph  # it has the same fields, since programs set `graph.seed`
    if graph not in _graphs:
        _graphs[graph] = _Seeding(_seeding(graph.enclosing).seed)
    return _graphs[graph]


def _whole(seed: Any) -> int:
    return int(seed) if isinstance(seed, float) and seed.is_integer() else operator.index(seed)


def set_seed(seed: int | None) -> None:
    """Sets the global seed, and starts all seeded streams again.

    A function keeps the seeds that it was traced with. Inside one, this only affects the ops that are traced after it.
    """
    _seeding(context.graph).seed = seed = None if seed is None else _whole(seed)
    if context.graph is None:
        _eager_op_seeds.seed(seed)
        rewind_streams()


def _pair(seeding: _Seeding, seed: int | None) -> tuple[int, int]:
    if seed is None:
        seed = _eager_op_seeds.randrange(_MODULUS + 1) if seeding is _eager else seeding.ops_seeded
        seeding.ops_seeded += 1
    first = (_DEFAULT_GLOBAL_SEED if seeding.seed is None else seeding.seed) % _MODULUS
    second = _whole(seed) % _MODULUS
    return first, second if first or second else _MODULUS  # two zeros mean "unseeded"


def op_seeds(seed: int | None) -> dict[str, Any]:
    """The attributes `seed` and `seed2` for the next random op."""
    seeding = _seeding(context.graph)
    if seeding.seed is None and seed is None:
        check_unseeded()
        return {}
    first, second = _pair(seeding, seed)
    # An op isn't cached under an array, so streams that are used once don't evict those that will be continued.
    return {"seed": first, "seed2": np.array(second) if seed is None and seeding is _eager else second}


def get_seed(op_seed: int | None) -> tuple[int | None, int | None]:
    """The two seeds that the next random op would have, given its own. Both are None if it would be unseeded."""
    seeds = op_seeds(op_seed)
    return (seeds["seed"], int(seeds["seed2"])) if seeds else (None, None)


def single_use_key() -> tuple[EagerTensor, EagerTensor] | None:
    """In place of `op_seeds(None)`, if only one draw will have those seeds: the key and counter that they stand for."""
    if context.graph is not None:
        return None
    if _eager.seed is None:
        check_unseeded()
        source = np.frombuffer(os.urandom(24), np.uint64)
    else:
        first, second = _pair(_eager, None)
        source = np.array([first, 0, second], np.uint64)
    return EagerTensor(source[:1], uint64), EagerTensor(source[1:], uint64)
