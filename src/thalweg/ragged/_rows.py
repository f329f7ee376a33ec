"""What the other modules are built from: choosing rows, adding axes, and making operands agree."""

from collections.abc import Iterable, Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg.ragged._partition import RowPartition, by_splits, composed, uniform
from thalweg.ragged._tensor import RaggedTensor, as_ragged_or_dense, count_rows, levels, wrap
from thalweg.ragged._vectors import Size, cast, static_axis, take


def ragged_rank(x: Any) -> int:
    """The number of partitions, which is 0 for a dense tensor."""
    return x.ragged_rank if isinstance(x, RaggedTensor) else 0


def known_rank(x: Any, role: str) -> int:
    """The rank, which must be static."""
    if (rank := x.shape.rank) is None:
        raise ValueError(f"With ragged tensors, the rank of {role} must be known while tracing.")
    return rank


def matched(values: Iterable[Any], one_dtype: bool = False) -> tuple[list[Any], DType]:
    """The values as ragged or dense tensors whose partitions have one dtype, and that dtype.

    With `one_dtype`, Python values take the dtype of the first tensor.
    """
    values = list(values)
    found = {x.row_splits.dtype for x in values if isinstance(x, RaggedTensor)}
    if len(found) > 1:
        raise ValueError("The ragged tensors mix int32 and int64 partitions. Use with_row_splits_dtype.")
    hint = next((x.dtype for x in values if isinstance(x, RaggedTensor | Operand)), None) if one_dtype else None
    return [as_ragged_or_dense(x, hint) for x in values], found.pop() if found else dtypes.int64


def require_same_rows(ours: Sequence[RowPartition], theirs: Sequence[RowPartition], what: str) -> None:
    """Checks that two tensors are cut alike, as far as both have partitions."""
    for a, b in zip(ours, theirs):
        a._require_same(b, f"{what} must have the same row lengths.")


def like(old: RowPartition, splits: Tensor) -> RowPartition:
    """A partition made of some of the rows of another, which stays uniform if that was."""
    return RowPartition(splits, uniform_row_length=old._uniform, internal=True)


def take_rows(x: Any, indices: Tensor) -> Any:
    """The rows of a ragged or dense tensor at a vector of indices."""
    if not isinstance(x, RaggedTensor):
        return take(x, indices)
    nested, flat = raw.RaggedGather(x.nested_row_splits, x._flat, indices, OUTPUT_RAGGED_RANK=x.ragged_rank)
    return wrap(flat, list(map(like, x._partitions, nested)))


def row_range(x: Any, start: Size, limit: Size) -> Any:
    """The rows from `start` up to `limit`, which are in range and in order. It shares the values."""
    flat, partitions = levels(x)
    cut = []
    for partition in partitions:
        splits = partition._splits[start : limit + 1]
        start, limit = splits[0], splits[-1]
        cut.append(like(partition, splits - start))
    return wrap(flat[start:limit], cut)


def take_ranges(x: Any, starts: Tensor, limits: Tensor, step: Any = 1) -> RaggedTensor:
    """For each range, one row that holds those rows of `x`."""
    splits, indices = raw.RaggedRange(starts, limits, step, Tsplits=starts.dtype)
    return wrap(take_rows(x, indices), [by_splits(splits)])


def true_places(mask: Tensor) -> Tensor:
    """The indices at which a vector is true."""
    return raw.Squeeze(raw.Where(mask), squeeze_dims=[1])


def rooted(x: Any, dtype: DType) -> RaggedTensor:
    """The tensor as the only row of another. Then its first axis is a partition like the rest."""
    return wrap(x, [uniform(1, count_rows(x, dtype), dtype)])


def owners(partitions: Sequence[RowPartition]) -> Tensor:
    """For each value of the innermost of nested partitions, its row in the outermost."""
    merged = partitions[0]
    for partition in partitions[1:]:
        merged = composed(merged, partition)
    return merged.value_rowids()


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Any:
    """`tf.expand_dims`."""
    flat, partitions = levels(input)
    rank, dtype = input.shape.rank, input.row_splits.dtype
    axis = static_axis(axis, None if rank is None else rank + 1)
    if axis == 0:
        return rooted(input, dtype)
    if axis > len(partitions):
        return wrap(raw.ExpandDims(flat, axis - len(partitions)), partitions)
    ones = uniform(partitions[axis - 1]._row_count(), 1, dtype)
    return wrap(flat, [*partitions[: axis - 1], ones, *partitions[axis - 1 :]])


def fully_cut(x: Any, role: str, dtype: DType, spare: int = 0) -> tuple[Tensor, tuple[RowPartition, ...]]:
    """`levels`, with every axis but the first and the last `spare` as a partition."""
    return levels(x, known_rank(x, role) - 1 - spare, dtype)


def as_index(x: Tensor, dtype: DType) -> Tensor:
    """Integers in the dtype of the partitions."""
    if not x.dtype.is_integer:
        raise TypeError(f"Indices must be integers, not {x.dtype.name}.")
    return cast(x, dtype)
