"""RowPartition: how a sequence of values is cut into rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors, nest
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.spec import CompositeSpec, TensorSpec
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg.ragged._vectors import Size, arange, cast, cast_size, joined, require, settled, size_along, static, take


def as_indices(value: Any, role: str, rank: int, dtype: Any = None, dtype_hint: Any = None) -> Tensor:
    """An int32 or int64 tensor of this rank. Python integers become int64, unless there is a hint."""
    if value is None:
        raise TypeError(f"{role} must be given.")
    if isinstance(value, np.ndarray) and value.dtype == np.int32 and dtype is None:
        dtype_hint = dtypes.int32
    tensor = convert_to_tensor(value, dtype, dtype_hint or dtypes.int64)
    if tensor.dtype not in dtypes.INDICES:
        raise ValueError(f"{role} must be int32 or int64, not {tensor.dtype.name}.")
    if tensor.ndim not in (None, rank):
        raise ValueError(f"{role} must have rank {rank}, but has shape {tensor.shape}.")
    return tensor if tensor.ndim is not None else raw.EnsureShape(tensor, shape=[None] * rank)


def _as_size(value: Any, role: str, dtype: DType) -> Size:
    size = value if type(value) is int else settled(cast(as_indices(value, role, 0), dtype))
    if type(size) is int and size < 0:
        raise ValueError(f"{role} must not be negative, but is {size}.")
    return size


def _require_rising(vector: Tensor, role: str) -> None:
    x: Any = vector._array if isinstance(vector, EagerTensor) else vector
    require(x[:1] >= 0, f"{role} must not be negative.")
    require(x[1:] >= x[:-1], f"{role} must be sorted in ascending order.")


class RowPartition:
    """Cuts `nvals` values into `nrows` consecutive rows. Make one with a `from_*` method.

    Row `i` holds the values from `row_splits[i]` up to `row_splits[i + 1]`.
    """

    def __init__(
        self,
        row_splits: Any,
        row_lengths: Any = None,
        value_rowids: Any = None,
        nrows: Any = None,
        uniform_row_length: Any = None,
        nvals: Any = None,
        internal: bool = False,
    ) -> None:
        if not internal:
            raise ValueError("Make a RowPartition with one of its from_* methods, such as from_row_lengths.")
        self._splits, self._lengths, self._rowids = row_splits, row_lengths, value_rowids
        self._nrows, self._uniform, self._nvals = nrows, uniform_row_length, nvals  # sizes, or None

    @classmethod
    def from_row_splits(
        cls, row_splits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From where each row starts, followed by where the last one ends."""
        splits = as_indices(row_splits, "row_splits", 1, dtype, dtype_hint)
        if splits.shape[0] == 0:
            raise ValueError("row_splits must not be empty: with no rows, it is [0].")
        if validate:
            require(splits[0] == 0, "row_splits must start at 0.")
            _require_rising(splits, "row_splits")
        return cls(splits, internal=True)

    @classmethod
    def from_row_lengths(
        cls, row_lengths: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From the length of each row."""
        lengths = as_indices(row_lengths, "row_lengths", 1, dtype, dtype_hint)
        if validate:
            require(lengths >= 0, "row_lengths must not be negative.")
        return by_lengths(lengths)

    @classmethod
    def from_value_rowids(
        cls, value_rowids: Any, nrows: Any = None, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From the row of each value, in ascending order. `nrows` is needed if the last rows are empty."""
        ids = as_indices(value_rowids, "value_rowids", 1, dtype, dtype_hint)
        needed = settled(joined([-1], ids[-1:])[-1] + 1)
        if nrows is None:
            nrows = needed
        else:
            nrows = _as_size(nrows, "nrows", ids.dtype)
            if type(nrows) is int and type(needed) is int and nrows < needed:
                raise ValueError(f"value_rowids names {needed} rows, but nrows is {nrows}.")
        if validate:
            _require_rising(ids, "value_rowids")
            require(needed <= nrows, "value_rowids must be less than nrows.")
        return by_rowids(ids, nrows)

    @classmethod
    def from_row_starts(
        cls, row_starts: Any, nvals: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From where each row starts, and the number of values."""
        starts = as_indices(row_starts, "row_starts", 1, dtype, dtype_hint)
        return cls.from_row_splits(joined(starts, [_as_size(nvals, "nvals", starts.dtype)]), validate)

    @classmethod
    def from_row_limits(
        cls, row_limits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        """From where each row ends."""
        return cls.from_row_splits(joined([0], as_indices(row_limits, "row_limits", 1, dtype, dtype_hint)), validate)

    @classmethod
    def from_uniform_row_length(
        cls,
        uniform_row_length: Any,
        nvals: Any = None,
        nrows: Any = None,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> RowPartition:
        """From the length that all rows have, and the number of values or of rows."""
        if nvals is None and nrows is None:
            raise ValueError("from_uniform_row_length needs nvals or nrows.")
        dtype = as_dtype(dtype or first_dtype([uniform_row_length, nvals, nrows]) or dtype_hint or dtypes.int64)
        length = settled(as_indices(uniform_row_length, "uniform_row_length", 0, dtype))
        if validate:
            require(length >= 0, "uniform_row_length must not be negative.")
        nvals = None if nvals is None else _as_size(nvals, "nvals", dtype)
        if nrows is None:
            nrows = settled(nvals // (max(length, 1) if type(length) is int else raw.Maximum(length, 1)))
        else:
            nrows = _as_size(nrows, "nrows", dtype)
        if validate and nvals is not None:
            fits = nrows * length == nvals
            if fits is False:
                raise ValueError(f"{nvals} values don't make {nrows} rows of length {length}.")
            require(fits, "The number of values must be nrows * uniform_row_length.")
        return uniform(nrows, length, dtype)

    @property
    def dtype(self) -> DType:
        return self._splits.dtype

    @property
    def static_nrows(self) -> int | None:
        count = self._splits.shape[0] if isinstance(self._splits, Tensor) else None
        return static(self._nrows) if count is None else count - 1

    @property
    def static_nvals(self) -> int | None:
        return int(self._splits._array[-1]) if isinstance(self._splits, EagerTensor) else static(self._nvals)

    @property
    def static_uniform_row_length(self) -> int | None:
        return static(self._uniform)

    def is_uniform(self) -> bool:
        """Whether the rows were declared to have one length."""
        return self._uniform is not None

    def _row_count(self) -> Size:
        known = self.static_nrows
        if known is not None:
            return known
        return size_along(self._splits, 0, self.dtype) - 1 if self._nrows is None else self._nrows

    def _value_count(self) -> Size:
        known = self.static_nvals
        return known if known is not None else self._splits[-1] if self._nvals is None else self._nvals

    def nrows(self) -> Tensor:
        """The number of rows."""
        return cast(self._row_count(), self.dtype)

    def nvals(self) -> Tensor:
        """The number of values."""
        return cast(self._value_count(), self.dtype)

    def uniform_row_length(self) -> Tensor | None:
        """The length of every row, or None if the partition isn't uniform."""
        return None if self._uniform is None else cast(self._uniform, self.dtype)

    def row_splits(self) -> Tensor:
        """Where each row starts, followed by where the last one ends."""
        return self._splits

    def row_starts(self) -> Tensor:
        """Where each row starts."""
        return self._splits[:-1]

    def row_limits(self) -> Tensor:
        """Where each row ends."""
        return self._splits[1:]

    def row_lengths(self) -> Tensor:
        """The length of each row."""
        return self.row_limits() - self.row_starts() if self._lengths is None else self._lengths

    def value_rowids(self) -> Tensor:
        """The row of each value."""
        if self._rowids is not None:
            return self._rowids
        if isinstance(self._splits, EagerTensor) and context.graph is None:
            lengths = np.diff(self._splits._array)
            if lengths.min(initial=0) < 0:
                raise errors.InvalidArgumentError(None, None, "row_splits must be sorted in ascending order.")
            self._rowids = EagerTensor(np.arange(len(lengths), dtype=lengths.dtype).repeat(lengths), self.dtype)
            return self._rowids
        # A value's row is the number of rows that have ended before it.
        limits, count = self.row_limits(), self._value_count()
        return raw.Cumsum(raw.UnsortedSegmentSum(raw.OnesLike(limits), limits, cast(count + 1, self.dtype)), 0)[:-1]

    def offsets_in_rows(self) -> Tensor:
        """The position of each value in its row."""
        return arange(self._value_count(), self.dtype) - take(self._splits, self.value_rowids())

    def with_dtype(self, dtype: Any) -> RowPartition:
        """The same partition in int32 or int64."""
        dtype = as_dtype(dtype)
        if dtype not in dtypes.INDICES:
            raise ValueError(f"A partition's dtype must be int32 or int64, not {dtype.name}.")
        if dtype is self.dtype:
            return self
        parts = self._splits, self._lengths, self._rowids, self._nrows, self._uniform, self._nvals
        splits, lengths, ids, nrows, length, nvals = (None if x is None else cast_size(x, dtype) for x in parts)
        return RowPartition(splits, lengths, ids, nrows, length, nvals, internal=True)

    def _max_length(self) -> Size:
        return raw.Maximum(raw.Max(self.row_lengths(), 0), 0) if self._uniform is None else self._uniform

    def _require_same(self, other: RowPartition, message: str) -> None:
        if self._splits is not other._splits:
            require(raw.Equal(self._splits, cast(other._splits, self.dtype), incompatible_shape_error=False), message)

    def __tf_flatten__(self) -> tuple[TensorShape, tuple[Any, ...]]:
        return TensorShape.of((self.static_nrows, self.static_uniform_row_length)), (self._splits,)

    @classmethod
    def __tf_unflatten__(cls, shape: TensorShape, components: Any) -> RowPartition:
        return cls(components[0], nrows=shape[0], uniform_row_length=shape[1], internal=True)

    def __repr__(self) -> str:
        def text(x: Any) -> Any:
            return x._array if isinstance(x, EagerTensor) else x

        if self.is_uniform():
            return f"tf.RowPartition(nrows={text(self._row_count())}, uniform_row_length={text(self._uniform)})"
        return f"tf.RowPartition(row_splits={text(self._splits)})"


class RowPartitionSpec(CompositeSpec, describes=RowPartition):
    """Describes RowPartitions by their dtype, and by their number of rows and uniform length where those are known."""

    def __init__(self, nrows: Any = None, uniform_row_length: Any = None, dtype: Any = dtypes.int64) -> None:
        self._structure = RowPartition, TensorShape([nrows, uniform_row_length]), (None,)
        self._parts = (TensorSpec([None if nrows is None else nrows + 1], dtype),)

    @classmethod
    def _from_split(cls, structure: nest.TreeDef, parts: tuple[Any, ...]) -> RowPartitionSpec:
        assert structure is not None
        return cls(structure[1][0], structure[1][1], parts[0].dtype)

    def _serialize(self) -> tuple[Any, ...]:
        """As SavedModels have it. The second size is the number of values, which our specs leave open."""
        return *[TensorShape([x]) for x in (self.static_nrows, None, self.static_uniform_row_length)], self.dtype

    @classmethod
    def _deserialize(cls, serialization: Any) -> RowPartitionSpec:
        nrows, _, length, dtype = serialization
        return cls(nrows[0], length[0], dtype)

    @property
    def dtype(self) -> DType:
        return self._parts[0].dtype

    @property
    def static_nrows(self) -> int | None:
        return self._structure[1][0]

    @property
    def static_uniform_row_length(self) -> int | None:
        return self._structure[1][1]


def by_splits(splits: Tensor) -> RowPartition:
    """A partition from splits that are known to be valid."""
    return RowPartition(splits, internal=True)


def by_lengths(lengths: Tensor) -> RowPartition:
    """A partition from lengths that are known to be valid."""
    return RowPartition(raw.Cumsum(joined([0], lengths), 0), lengths, internal=True)


def by_rowids(ids: Tensor, nrows: Size) -> RowPartition:
    """A partition from row ids that are known to be valid."""
    partition = by_lengths(raw.UnsortedSegmentSum(raw.OnesLike(ids), ids, cast(nrows, ids.dtype)))
    partition._rowids, partition._nvals = ids, ids.shape[0]
    return partition


def uniform(nrows: Size, length: Size, dtype: DType) -> RowPartition:
    """A partition into rows of one length."""
    nrows, length = cast_size(settled(nrows), dtype), cast_size(settled(length), dtype)
    splits = arange(nrows + 1, dtype) * length
    return RowPartition(splits, nrows=nrows, uniform_row_length=length, nvals=nrows * length, internal=True)


def composed(outer: RowPartition, inner: RowPartition) -> RowPartition:
    """Cuts the values of `inner` into the rows of `outer`, which holds the rows of `inner`."""
    if outer.is_uniform() and inner.is_uniform():
        return uniform(outer._row_count(), outer._uniform * inner._uniform, outer.dtype)
    return RowPartition(take(inner._splits, outer._splits), nvals=inner._nvals, internal=True)
