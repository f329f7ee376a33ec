"""Ops that read or change some rows of a variable, named by index or by coordinates. Rows change in order."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, NUMBERS, REALS, DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.bound_op import LARGE
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.coordinates import Merge, Policy, gather_nd, scattered
from thalweg._engine.ops.gathering import take
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variables import by_reference, looking_at, storage_of
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building
from thalweg._engine.runtime.in_place import update

FEW_TURNS = 16  # NumPy may take up to this many rows one by one


def in_turn(step: Callable[..., Sequence[Value]], tables: Sequence[Value], places: Value, rows: Value) -> list[Value]:
    """For each place in turn, replaces the tables' rows there by `step(*those rows, its own row)`.

    Tables and rows are matrices. Places outside the tables are skipped.
    """
    count, length = places.shape[0], tables[0].shape[0]
    if rows.size == 0 or length == 0:
        return list(tables)
    if building() is None:
        return _in_rounds(step, tables, places, rows)
    # The loop works on a copy of just the rows that change. Each lives where its place last appears.
    chosen: Sequence[Value] = [take(table, places, 0) for table in tables]
    if p.is_constant(places) and len(set(p.to_array(places).tolist())) == count:
        chosen = step(*chosen, rows)
    else:
        positions = p.reshape(p.iota(count, np.int64), (count, 1))
        last = take(p.scatter(p.full((length, 1), 0, np.int64), places, positions, add=False), places, 0)
        inside = p.reshape((places >= 0) & (places < p.constant(length, places.dtype)), (count, 1))
        homes, end = p.reshape(p.select(inside, last, positions), (count,)), p.constant(count, np.int64)

        def turn(values: list[Value]) -> list[Value]:
            position, *parts = values
            at = p.reshape(position, (1,))
            home = take(homes, at, 0)
            changed = step(*[take(part, home, 0) for part in parts], take(rows, at, 0))
            return [position + 1, *[p.scatter(part, home, row, add=False) for part, row in zip(parts, changed)]]

        chosen = p.while_loop(lambda values: values[0] < end, turn, [p.constant(0, np.int64), *chosen])[1:]
    return [p.scatter(table, places, part, add=False) for table, part in zip(tables, chosen)]


def _in_rounds(
    step: Callable[..., Sequence[Value]], tables: Sequence[Array], places: Array, rows: Array
) -> list[Value]:
    """`in_turn` on NumPy, for a few rows: all first visits to a place at once, then all second visits, and so on."""
    rounds: dict[int, list[int]] = {}
    visits: dict[int, int] = {}
    for position, place in enumerate(places.tolist()):
        if 0 <= place < len(tables[0]):
            visits[place] = visit = visits.get(place, 0) + 1
            rounds.setdefault(visit, []).append(position)
    results = [table.copy() for table in tables]
    for positions in map(np.array, rounds.values()):
        at = places.take(positions).astype(np.intp)
        for table, part in zip(results, step(*[table.take(at, 0) for table in results], rows.take(positions, 0))):
            table[at] = part
    return results


def as_matrix(x: Value) -> Value:
    """One row for each element of the first axis."""
    if not x.ndim:
        raise BadOperand("the variable is a scalar, so it has no rows")
    return p.reshape(x, (x.shape[0], math.prod(x.shape[1:])))


def _combining(combine: Callable[[Value, Value], Value]) -> Merge:
    return lambda table, places, rows: in_turn(lambda x, y: [combine(x, y)], [table], places, rows)[0]


def _quotient(x: Value, y: Value) -> Value:
    return (x - p.truncate_mod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _divide_rows(table: Value, places: Value, rows: Value) -> Value:
    if rows.dtype.kind in "iu":
        p.check(p.not_equal(rows, 0), "an integer can't be divided by zero")
    return _combining(_quotient)(table, places, rows)


def _by_index(x: Value, indices: Value, updates: Value, *, merge: Merge) -> list[Value]:
    table, shape = as_matrix(x), indices.shape + x.shape[1:]
    if updates.ndim:
        shape = sizes.merge(updates.shape, shape, "the shapes of the updates and of the rows that they change")
    p.check_indices(indices, x.shape[0], "index")
    rows = p.reshape(p.broadcast_to(updates, shape), (indices.size, table.shape[1]))
    return [p.reshape(merge(table, p.reshape(indices, (indices.size,)), rows), x.shape)]


def _by_coordinates(x: Value, indices: Value, updates: Value, *, merge: Merge, policy: Policy) -> list[Value]:
    if indices.ndim == 1 and updates.ndim + indices.shape[0] != x.ndim:  # TensorFlow then takes them for row numbers
        indices = p.expand_dims(indices, 1)
    return [scattered(merge, x, indices, updates, policy)]


def _define(name: str, merge: Merge, allowed: Any, by_coordinates: bool = True, loops: bool = False) -> None:
    def apply(change: Any, resource: Value, indices: Value, updates: Value, **params: Any) -> None:
        storage = storage_of(resource, as_dtype(updates.dtype))
        large = storage.array.size + updates.size >= LARGE // 4 or (loops and indices.size > FEW_TURNS)
        update(change, [storage], [indices, updates], large, merge=merge, **params)

    def rows(resource: Value, indices: Value, updates: Value) -> None:
        apply(_by_index, resource, indices, updates)

    def elements(ref: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = "") -> None:
        apply(_by_coordinates, ref, indices, updates, policy=bad_indices_policy)

    options: dict[str, Any] = {"Tindices": INDICES, "work": no_work}
    text = f"ResourceScatter{name}(resource: resource, indices: Tindices, updates: dtype) ->"
    ops = [raw_op(text, **options, **({"dtype": allowed} if allowed else {}))(rows)]
    if by_coordinates:
        text = f"ResourceScatterNd{name}(ref: resource, indices: Tindices, updates: T) ->"
        ops.append(
            raw_op(text, hints={"use_locking": True}, **options, **({"T": allowed} if allowed else {}))(elements)
        )
    for op in ops:
        by_reference(op, use_locking=name == "Update")


_define("Update", partial(p.scatter, add=False), None)
_define("Add", partial(p.scatter, add=True), NUMBERS)
_define("Sub", lambda table, places, rows: p.scatter(table, places, -rows, add=True), NUMBERS)
_define("Min", _combining(p.minimum), REALS, loops=True)
_define("Max", _combining(p.maximum), REALS, loops=True)
_define("Mul", _combining(p.multiply), NUMBERS, by_coordinates=False, loops=True)
_define("Div", _divide_rows, NUMBERS, by_coordinates=False, loops=True)


@raw_op("ResourceGatherNd(resource: resource, indices: Tindices) -> output: dtype", Tindices=INDICES, work=no_work)
def resource_gather_nd(resource: Value, indices: Value, *, dtype: DType) -> Value:
    return looking_at(storage_of(resource, dtype), lambda params: gather_nd.meaning(params, indices))


@resource_gather_nd.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    resource, indices = op.inputs
    return raw.ScatterNd(indices, grad, raw.VariableShape(resource, out_type=indices.dtype))
