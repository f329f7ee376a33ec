"""Elementwise functions on ragged tensors, and the broadcasting that lines their operands up."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._partition import RowPartition, by_lengths, uniform
from thalweg.ragged._rows import matched, ragged_rank, require_same_rows, rooted
from thalweg.ragged._tensor import RaggedTensor, levels, wrap
from thalweg.ragged._vectors import Size, cast, require, take

_MISMATCH = "The shapes of the operands can't be broadcast together: their rows differ in length."
Chosen = Tensor | None  # for each item of the result at some depth, which of an operand's it is; None if the same


def _broadcast_rows(count: Size, operands: Sequence[tuple[RowPartition, Chosen]]) -> RowPartition:
    """The result's partition at one depth, where it has `count` rows."""
    for rows, chosen in operands:
        if not rows.is_uniform():
            return rows if chosen is None else by_lengths(take(rows.row_lengths(), chosen))
    length: Size = 1
    for rows, _ in operands:
        if type(length) is not int:
            length = rows._uniform if rows.static_uniform_row_length not in (1, None) else length
            length = raw.SelectV2(length == 1, rows._uniform, length) if type(rows._uniform) is not int else length
        elif length == 1:
            length = rows._uniform
    same = (rows for rows, chosen in operands if chosen is None and rows._uniform is length)
    return next(same, None) or uniform(count, length, operands[0][0].dtype)


def _descend(rows: RowPartition, chosen: Chosen, result: RowPartition) -> Chosen:
    """Checks an operand's partition against the result's, and says which of its items go where one depth further in."""
    if rows is result and chosen is None:
        return None
    length = rows.static_uniform_row_length
    if length == 1:
        if result.static_uniform_row_length == 1:
            return chosen
        return result.value_rowids() if chosen is None else take(chosen, result.value_rowids())
    may_stretch = rows.is_uniform() and length is None
    if rows.is_uniform():
        fits = rows._uniform == (result._uniform if result.is_uniform() else result.row_lengths())
        require(fits | (rows._uniform == 1) if may_stretch else fits, _MISMATCH)
    elif chosen is None:
        rows._require_same(result, _MISMATCH)
    else:
        require(take(rows.row_lengths(), chosen) == result.row_lengths(), _MISMATCH)
    if chosen is None and not may_stretch:
        return None
    starts = take(rows._splits if chosen is None else take(rows._splits, chosen), result.value_rowids())
    offsets = result.offsets_in_rows()
    return starts + (offsets * cast(rows._uniform != 1, rows.dtype) if may_stretch else offsets)


def _broadcast(operands: dict[int, Any], dtype: DType) -> tuple[dict[int, Tensor], Sequence[RowPartition]]:
    rank = max(x.shape.rank for x in operands.values())
    depth = max(x.ragged_rank + rank - x.shape.rank for x in operands.values() if ragged_rank(x))
    flats, nested = {}, {}
    for key, x in operands.items():
        if x.shape.rank >= rank - depth:  # the others only cover dense axes, and broadcast as they are
            for _ in range(rank - x.shape.rank + 1):
                x = rooted(x, dtype)
            flats[key], nested[key] = levels(x, depth + 1)
    chosen: dict[int, Chosen] = dict.fromkeys(flats)
    partitions: list[RowPartition] = []
    for axis in range(depth + 1):
        count = partitions[-1]._value_count() if partitions else 1
        partitions.append(_broadcast_rows(count, [(nested[key][axis], chosen[key]) for key in flats]))
        chosen = {key: _descend(nested[key][axis], chosen[key], partitions[-1]) for key in flats}
    return {key: x if chosen[key] is None else take(x, chosen[key]) for key, x in flats.items()}, partitions[1:]


def aligned(operands: Sequence[Any]) -> tuple[list[Any], Sequence[RowPartition]]:
    """Dense operands that broadcast to the flat values of the result, and its partitions. Some operand is ragged."""
    keys = [i for i, x in enumerate(operands) if not isinstance(x, numbers.Number | str | bytes)]
    converted, dtype = matched([operands[i] for i in keys], one_dtype=True)
    shaped = {key: x for key, x in zip(keys, converted) if isinstance(x, RaggedTensor) or x.ndim != 0}
    first, *others = shaped.values()
    ranks = {x.shape.rank for x in shaped.values()}
    if all(ragged_rank(x) == ragged_rank(first) for x in others) and (
        None in ranks
        or (
            len(ranks) == 1
            and all(a is b for x in others for a, b in zip(first.nested_row_splits, x.nested_row_splits))
        )
    ):
        for x in others:
            require_same_rows(first._partitions, x._partitions, "Operands of unknown rank")
        flats, partitions = {key: x._flat for key, x in shaped.items()}, first._partitions
    elif None in ranks:
        raise ValueError("To broadcast with a ragged tensor, the ranks must be known while tracing.")
    else:
        flats, partitions = _broadcast(shaped, dtype)
    return [flats.get(i, x) for i, x in enumerate(operands)], partitions


def broadcasting(function: Callable[..., Any], operands: Sequence[Any]) -> RaggedTensor:
    """Calls a dense elementwise function on ragged operands."""
    flats, partitions = aligned(operands)
    return wrap(function(*flats), partitions)


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with each ragged argument replaced by its flat values, and cuts the result into the same rows.

    The ragged arguments, which may be inside nests, must all be cut alike.
    """
    leaves, structure = nest.split((args, kwargs))
    ragged = [x for x in leaves if isinstance(x, RaggedTensor)]
    if not ragged:
        return op(*args, **kwargs)
    first = matched(ragged)[0][0]
    if len({x.ragged_rank for x in ragged}) > 1 or len({x._flat.shape[0] for x in ragged} - {None}) > 1:
        raise ValueError("The ragged arguments must have the same ragged rank and equally many flat values.")
    for x in ragged[1:]:
        require_same_rows(first._partitions, x._partitions, "The ragged arguments")
    args, kwargs = nest.join(structure, [x._flat if isinstance(x, RaggedTensor) else x for x in leaves])
    return first.with_flat_values(op(*args, **kwargs))
