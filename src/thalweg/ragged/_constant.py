"""Ragged tensors from nested Python lists."""

import itertools
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.core.conversion import constant as dense_constant, from_array
from thalweg._engine.core.tensor import Operand
from thalweg.ragged._partition import by_splits
from thalweg.ragged._tensor import RaggedTensor, wrap

_SCALARS = frozenset({int, float, bool, str, bytes})


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or (isinstance(item, np.ndarray | Operand) and bool(item.ndim))


def _layers(pylist: Any) -> tuple[list[list[int]], list[Any]]:
    """The lengths of the lists at each depth, and the scalars."""
    lengths, items = [], [pylist]
    while items and not _SCALARS.issuperset(map(type, items)):
        rows = set(map(_is_row, items))
        if rows == {False}:
            break
        if len(rows) > 1:
            raise ValueError("All the scalars of a ragged constant must be nested equally deep.")
        items = [x.numpy() if isinstance(x, Operand) else x for x in items]
        lengths.append(list(map(len, items)))
        items = list(itertools.chain.from_iterable(items))
    return lengths, items


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """A RaggedTensor from nested lists; or a dense tensor, if no axis is ragged.

    By default all axes but the first are ragged. Otherwise `ragged_rank` of them are, and the rest have `inner_shape`.
    """
    if isinstance(pylist, RaggedTensor):
        raise TypeError("pylist must be nested lists, not a RaggedTensor.")
    lengths, scalars = _layers(pylist)
    depth = len(lengths)
    if ragged_rank is None:
        ragged_rank = max(0 if scalars else 1, depth - 1 - len(() if inner_shape is None else inner_shape))
    if ragged_rank < 0 or (scalars and ragged_rank >= max(depth, 1)):
        raise ValueError(f"ragged_rank can't be {ragged_rank} for scalars that are nested {depth} deep.")
    lengths += [[]] * (ragged_rank + 1 - depth) if ragged_rank else []
    inner = lengths[ragged_rank + 1 :]
    if any(len(set(layer)) > 1 for layer in inner):
        raise ValueError(f"The lists inside the {ragged_rank} ragged axes must have equal lengths.")
    found = tuple(layer[0] for layer in inner)
    wanted = found if inner_shape is None else tuple(inner_shape)
    if found != (wanted if scalars else wanted[: len(found)]):
        raise ValueError(f"inner_shape is {wanted}, but the values have the inner shape {found}.")
    shape = (sum(lengths[ragged_rank]), *wanted) if depth else ()
    if not scalars and 0 not in shape:
        raise ValueError(f"inner_shape is {wanted}, but the lists hold no values.")
    index = as_dtype(row_splits_dtype)
    splits = [from_array(np.cumsum([0, *layer], dtype=index.numpy), index) for layer in lengths[1 : ragged_rank + 1]]
    return wrap(dense_constant(scalars, dtype, shape), [by_splits(x) for x in splits])
