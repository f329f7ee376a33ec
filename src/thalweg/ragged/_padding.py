"""Between padded dense tensors, and flat values with partitions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._partition import RowPartition, as_indices, by_lengths, uniform
from thalweg.ragged._vectors import arange, cast, cast_size, require, reshape_outer, size_along, take

Levels = tuple[Tensor, list[RowPartition]]


def flattened(x: Tensor, depth: int, dtype: DType) -> Levels:
    """Turns the `depth` axes after the first into uniform partitions."""
    if depth <= 0:
        return x, []
    if x.ndim is not None and x.ndim <= depth:
        raise ValueError(f"A tensor of shape {x.shape} has too few axes for {depth} more of them to be ragged.")
    count, partitions = size_along(x, 0, dtype), []
    for axis in range(1, depth + 1):
        partitions.append(uniform(count, size_along(x, axis, dtype), dtype))
        count = partitions[-1]._value_count()
    return reshape_outer(x, depth + 1, [count]), partitions


def _lengths_before_padding(flat: Tensor, rows: RowPartition, padding: Any) -> Tensor:
    padding = convert_to_tensor(padding, flat.dtype)
    if padding.ndim is not None and flat.ndim is not None and padding.ndim >= flat.ndim:
        raise ValueError(f"padding of shape {padding.shape} has more axes than an item of the rows.")
    differs = raw.Any(raw.NotEqual(flat, padding), raw.Range(1, raw.Rank(flat), 1))
    differs = reshape_outer(cast(differs, rows.dtype), 1, [rows._row_count(), rows._uniform])
    return raw.Maximum(raw.Max(differs * (arange(rows._uniform, rows.dtype) + 1), 1), 0)


def unpadded(x: Tensor, lengths: Any, padding: Any, ragged_rank: int, dtype: Any) -> Levels:
    """What `RaggedTensor.from_tensor` is made of."""
    dtype = as_dtype(dtype)
    if lengths is not None and padding is not None:
        raise ValueError("Give lengths or padding, not both.")
    if not isinstance(ragged_rank, int):
        raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}.")
    if ragged_rank < 1:
        raise ValueError(f"ragged_rank must be at least 1, but is {ragged_rank}.")
    if isinstance(lengths, list | tuple) and lengths and len(getattr(lengths[0], "shape", np.shape(lengths[0]))):
        if ragged_rank not in (1, len(lengths)):
            raise ValueError(f"lengths is given for {len(lengths)} axes, but ragged_rank is {ragged_rank}.")
        nested = list(lengths)
    else:
        nested = [None] * (ragged_rank - 1) + [lengths]
    flat, partitions = flattened(x, len(nested), dtype)
    if padding is not None:
        nested[-1] = _lengths_before_padding(flat, partitions[-1], padding)
    kept = None  # the items that remain at this depth, if not all
    for axis, wanted in enumerate(nested):
        if wanted is not None:
            full = partitions[axis]
            starts = full.row_starts() if kept is None else take(full.row_splits(), kept)
            wanted = cast(as_indices(wanted, "lengths", 1), dtype)
            require(size_along(wanted, 0, dtype) == size_along(starts, 0, dtype), "Give one length for each row.")
            partitions[axis] = by_lengths(cut := raw.Maximum(raw.Minimum(wanted, full._uniform), 0))
            kept = raw.RaggedRange(starts, starts + cut, 1).rt_dense_values
    return flat if kept is None else take(flat, kept), partitions


def padded(
    flat: Tensor, partitions: Sequence[RowPartition], own: TensorShape, default: Any, shape: Any, name: str | None
) -> Tensor:
    """What `RaggedTensor.to_tensor` gives, for a tensor whose static shape is `own`."""
    if default is None:
        default = np.full((), b"" if flat.dtype is dtypes.string else 0, flat.dtype.numpy)
    if isinstance(shape, TensorShape):
        shape = None if shape.rank is None else shape.as_list()
    if shape is None and own.rank is not None:
        shape = [None] * own.rank
    if isinstance(shape, list | tuple):
        if own.rank not in (None, len(shape)):
            raise ValueError(f"shape has {len(shape)} sizes, but the tensor has rank {own.rank}.")
        # A uniform axis keeps its size even if there are no rows to show it.
        known = [own[i] for i in range(len(shape))]
        known[1 : len(partitions) + 1] = [partition._uniform for partition in partitions]
        sizes = [own_size if size is None else size for size, own_size in zip(shape, known)]
        shape = [-1 if size is None else cast_size(size, dtypes.int64) for size in sizes]
    return raw.RaggedTensorToTensor(
        convert_to_tensor(-1 if shape is None else shape, dtype_hint=dtypes.int64),
        flat,
        convert_to_tensor(default, flat.dtype),
        [partition.row_splits() for partition in partitions],
        row_partition_types=("ROW_SPLITS",) * len(partitions),
        name=name,
    )
