"""DynamicRaggedShape: the shape of a ragged tensor, as a value."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import first_dtype
from thalweg._engine.core.spec import TensorSpec, batched_shape
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.rules import shape_held_by
from thalweg.experimental.extension_type._batching import BatchableExtensionType, ExtensionTypeBatchEncoder
from thalweg.ragged._partition import RowPartition, RowPartitionSpec, as_indices
from thalweg.ragged._rows import ragged_rank
from thalweg.ragged._spec import RaggedTensorSpec
from thalweg.ragged._tensor import as_ragged_or_dense, levels, shallowed, start_dispatch, wrap
from thalweg.ragged._vectors import Size, cast, joined, require, settled


def _index_dtype(dtype: Any) -> DType:
    if (dtype := as_dtype(dtype)) not in dtypes.INDICES:
        raise ValueError(f"A ragged shape's dtype must be int32 or int64, not {dtype.name}.")
    return dtype


def _outline(partitions: Any, inner: TensorShape) -> TensorShape:
    """The static shape, for partitions or their specs."""
    if not partitions or inner.rank is None:
        return inner
    return TensorShape([partitions[0].static_nrows, *[x.static_uniform_row_length for x in partitions], *inner[1:]])


class _Encoder(ExtensionTypeBatchEncoder):
    """Shapes are batched as ragged tensors that have them."""

    def batch(self, spec: Any, batch_size: int | None) -> Any:
        shape = spec._to_tensor_shape()
        depth = 0 if shape.rank == 0 else spec.num_row_partitions + 1
        return spec._from_tensor_shape(batched_shape(shape, batch_size), depth, spec.dtype)

    def unbatch(self, spec: Any) -> Any:
        return spec._from_spec(self.encoding_specs(spec)._unbatch())

    def encode(self, spec: Any, value: Any, minimum_rank: int = 0) -> Any:
        return tf.ones(value, dtypes.bool)

    def decode(self, spec: Any, encoded_value: Any) -> Any:
        return DynamicRaggedShape.from_tensor(encoded_value, spec.dtype)

    def encoding_specs(self, spec: Any) -> Any:
        return RaggedTensorSpec(spec._to_tensor_shape(), dtypes.bool, spec.num_row_partitions, spec.dtype)


class DynamicRaggedShape(BatchableExtensionType):
    """The shape of a ragged or dense tensor: its row partitions, and the shape of its flat values.

    `tf.shape` gives one for a RaggedTensor. `tf.zeros`, `tf.ones`, `tf.fill`, `tf.reshape`, `tf.broadcast_to` and
    `tf.broadcast_dynamic_shape` take them.
    """

    __name__ = "tf.DynamicRaggedShape"
    __batch_encoder__ = _Encoder()
    _row_partitions: tuple[RowPartition, ...]
    _inner_shape: Tensor
    _static_inner_shape: TensorShape

    def __init__(
        self,
        row_partitions: Iterable[RowPartition],
        inner_shape: Any,
        dtype: Any = None,
        validate: bool = False,
        static_inner_shape: Any = None,
    ) -> None:
        start_dispatch()
        partitions = tuple(row_partitions)
        if not all(isinstance(x, RowPartition) for x in partitions):
            raise TypeError(f"row_partitions must hold RowPartitions, but is {partitions!r}.")
        dtype = _index_dtype(dtype or (partitions[0].dtype if partitions else first_dtype(inner_shape)) or dtypes.int64)
        self._row_partitions = tuple([x.with_dtype(dtype) for x in partitions])
        self._inner_shape = cast(as_indices(inner_shape, "inner_shape", 1, dtype_hint=dtype), dtype)
        self._static_inner_shape = as_shape(static_inner_shape).merge_with(shape_held_by(self._inner_shape))
        if partitions and self.inner_rank == 0:
            raise ValueError("With row partitions, inner_shape can't be empty.")
        held = [x.static_nrows for x in partitions[1:]] + [self._static_inner_shape[0]] if partitions else []
        for axis, (rows, count) in enumerate(zip(self._row_partitions, held), 1):
            if None not in (rows.static_nvals, count) and rows.static_nvals != count:
                raise ValueError(f"The partition of axis {axis} has {rows.static_nvals} values, but {count} follow.")
            if validate:
                require(rows._value_count() == self._count(axis), f"The partition of axis {axis} doesn't fit the next.")

    @classmethod
    def from_lengths(cls, lengths: Any, num_row_partitions: int | None = None, dtype: Any = dtypes.int64) -> Any:
        """From a list with an int for each uniform axis, and a tuple of row lengths for each ragged one."""
        if not isinstance(lengths, list) or not all(
            isinstance(x, int) for item in lengths for x in (item if isinstance(item, tuple) else [item])
        ):
            raise ValueError(f"lengths must be a list of ints and tuples of ints, not {lengths!r}.")
        needed = max((axis for axis, x in enumerate(lengths) if isinstance(x, tuple)), default=0)
        depth = needed if num_row_partitions is None else num_row_partitions
        if not isinstance(depth, int) or not needed <= depth < max(len(lengths), 1):
            raise ValueError(f"The lengths {lengths} can't have {depth!r} row partitions.")
        if lengths and isinstance(lengths[0], tuple):
            raise ValueError("The first axis can't be ragged.")
        partitions, inner = [], lengths[:1]
        for item in lengths[1 : depth + 1]:
            if isinstance(item, int):
                rows = RowPartition.from_uniform_row_length(item, nrows=inner[0], dtype=dtype)
            elif len(item) == inner[0]:
                rows = RowPartition.from_row_lengths(item, dtype=dtype)
            else:
                raise ValueError(f"There must be {inner[0]} row lengths in {item}.")
            partitions.append(rows)
            inner = [inner[0] * item if isinstance(item, int) else sum(item)]
        return cls(partitions, inner + lengths[depth + 1 :], dtype)

    @classmethod
    def from_row_partitions(cls, row_partitions: Any, dtype: Any = None) -> DynamicRaggedShape:
        """The shape whose last axis is the last partition."""
        if not row_partitions:
            raise ValueError("There must be at least one row partition.")
        return cls(row_partitions, row_partitions[-1].nvals()[None], dtype)

    @classmethod
    def from_tensor(cls, t: Any, dtype: Any = None) -> DynamicRaggedShape:
        """The shape of a ragged or dense tensor."""
        flat, partitions = levels(as_ragged_or_dense(t))
        dtype = dtype or (partitions[0].dtype if partitions else dtypes.int32)
        return cls(partitions, raw.Shape(flat, out_type=_index_dtype(dtype)), dtype, static_inner_shape=flat.shape)

    @property
    def row_partitions(self) -> tuple[RowPartition, ...]:
        """The partitions, outermost first."""
        return self._row_partitions

    @property
    def num_row_partitions(self) -> int:
        return len(self._row_partitions)

    @property
    def inner_shape(self) -> Tensor:
        """The shape of the flat values."""
        return self._inner_shape

    @property
    def inner_rank(self) -> int | None:
        """The rank of the flat values, if it is known."""
        return self._static_inner_shape.rank

    @property
    def rank(self) -> int | None:
        return self._to_tensor_shape().rank

    @property
    def dtype(self) -> DType:
        return self._inner_shape.dtype

    def with_dtype(self, dtype: Any) -> DynamicRaggedShape:
        """The same shape in int32 or int64."""
        if as_dtype(dtype) is self.dtype:
            return self
        return DynamicRaggedShape(self._row_partitions, self._inner_shape, dtype, False, self._static_inner_shape)

    def is_uniform(self, axis: int) -> bool:
        """Whether all rows along the axis were declared to have one length."""
        if not isinstance(axis, int):
            raise TypeError(f"axis must be an int, not {axis!r}.")
        if axis < 0 or (self.rank is not None and axis >= self.rank):
            raise IndexError(f"A shape of rank {self.rank} has no axis {axis}.")
        return not 0 < axis <= self.num_row_partitions or self._row_partitions[axis - 1].is_uniform()

    def static_lengths(self, ragged_lengths: bool = True) -> list[Any]:
        """For each axis, its size or a tuple of row lengths; None if unknown. `...` stands for an unknown rank."""

        def known(rows: RowPartition) -> Any:
            if rows.is_uniform() or not ragged_lengths:
                return rows.static_uniform_row_length
            splits = static_value(rows._splits)
            return None if splits is None else tuple((splits[1:] - splits[:-1]).tolist())

        partitions, inner = self._row_partitions, self._known_inner_shape()
        outer = [partitions[0].static_nrows, *map(known, partitions)] if partitions else []
        return outer + ([...] if inner.rank is None else inner.as_list()[bool(partitions) :])

    def _known_inner_shape(self) -> TensorShape:
        """What a tf.function returns knows its sizes, whatever the trace did."""
        return self._static_inner_shape.merge_with(shape_held_by(self._inner_shape))

    def _to_tensor_shape(self) -> TensorShape:
        return _outline(self._row_partitions, self._known_inner_shape())

    def _inner_size(self, axis: int) -> Size:
        known = self._static_inner_shape[axis]
        return settled(self._inner_shape[axis]) if known is None else known

    def _count(self, axis: int) -> Size:
        """How many items the axes up to this one hold, which is at most the last with a partition."""
        return self._row_partitions[axis]._row_count() if axis < self.num_row_partitions else self._inner_size(0)

    def _size(self, axis: int) -> Size:
        if not self.is_uniform(axis):
            raise ValueError(f"Axis {axis} is ragged, so it has no one size.")
        if axis > self.num_row_partitions:
            return self._inner_size(axis - self.num_row_partitions)
        return self._row_partitions[axis - 1]._uniform if axis else self._count(0)

    def _prefix(self, rank: int) -> DynamicRaggedShape:
        depth = self.num_row_partitions
        if rank > depth:
            static = self._static_inner_shape[: rank - depth]
            return DynamicRaggedShape(self._row_partitions, self._inner_shape[: rank - depth], None, False, static)
        return DynamicRaggedShape(self._row_partitions[: rank - 1], [self._count(rank - 1)], self.dtype)

    def __getitem__(self, index: Any) -> Any:
        """The size of a uniform axis; or, for a slice, the shape of those axes."""
        rank = self.rank
        ends = [x for x in (index.start, index.stop) if x is not None] if isinstance(index, slice) else [index]
        if not all(isinstance(x, int) for x in ends):
            raise TypeError(f"A ragged shape's index must be an int or a slice of ints, not {index!r}.")
        if rank is None and any(x < 0 for x in ends):
            raise ValueError("A negative index needs a shape of known rank.")
        if not isinstance(index, slice):
            return cast(self._size(index + (rank or 0) if index < 0 else index), self.dtype)
        if index.step not in (None, 1):
            raise IndexError("A ragged shape can't be sliced with a step.")
        start, stop = (index.start or 0, index.stop) if rank is None else index.indices(rank)[:2]
        if start == 0 and stop != 0:
            return self if stop in (None, rank) else self._prefix(stop)
        if rank is None and stop != 0:
            raise ValueError("Only a shape of known rank can lose its first axes.")
        if start < stop and not all(map(self.is_uniform, range(stop))):
            raise ValueError("A slice that has ragged axes, or comes after them, must start at 0.")
        return DynamicRaggedShape((), list(map(self._size, range(start, stop))), self.dtype)

    def _hollow(self) -> Any:
        """A tensor with this shape and then an axis of size 0. So ragged functions can work on shapes, at no cost."""
        flat = raw.Fill(joined(self._inner_shape, [0]), False)
        flat.set_shape(self._static_inner_shape.concatenate([0]))
        return wrap(flat, self._row_partitions)

    @classmethod
    def _from_hollow(cls, hollow: Any, dtype: DType) -> DynamicRaggedShape:
        flat, partitions = levels(hollow)
        return cls(partitions, raw.Shape(flat, out_type=dtype)[:-1], dtype, static_inner_shape=flat.shape[:-1])

    def _with_num_row_partitions(self, count: int) -> DynamicRaggedShape:
        if count == self.num_row_partitions:
            return self
        if self.rank is None or not 0 <= count < self.rank:
            raise ValueError(f"A shape of rank {self.rank} can't have {count} row partitions.")
        hollow = shallowed(wrap(*levels(self._hollow(), count, self.dtype)), count)
        if ragged_rank(hollow) > count:
            raise ValueError(f"Axis {ragged_rank(hollow)} is ragged, so it needs its partition.")
        return self._from_hollow(hollow, self.dtype)

    def __repr__(self) -> str:
        lengths = ", ".join("..." if x is ... else str(x) for x in self.static_lengths())
        return f"<DynamicRaggedShape lengths=[{lengths}] num_row_partitions={self.num_row_partitions}>"

    class Spec:
        """Describes DynamicRaggedShapes."""

        def __init__(self, row_partitions: Iterable[RowPartitionSpec], static_inner_shape: Any, dtype: Any) -> None:
            start_dispatch()
            self._row_partitions, self._static_inner_shape = tuple(row_partitions), as_shape(static_inner_shape)
            self._inner_shape = TensorSpec([self.inner_rank], _index_dtype(dtype))

        def __validate__(self) -> None:
            if any(x.dtype is not self.dtype for x in self._row_partitions):
                raise ValueError(f"The specs of the row partitions must all have the dtype {self.dtype.name}.")
            if self._row_partitions and self.inner_rank == 0:
                raise ValueError("With row partitions, static_inner_shape can't be a scalar's.")

        @classmethod
        def _from_tensor_shape(cls, shape: Any, num_row_partitions: int, dtype: Any) -> Any:
            shape, depth = as_shape(shape), num_row_partitions
            if shape.rank is not None and depth >= max(shape.rank, 1):
                raise ValueError(f"A shape of rank {shape.rank} can't have {depth} row partitions.")
            if not depth:
                return cls((), shape, dtype)
            sizes = [shape[axis] for axis in range(depth + 1)]
            counts = list(itertools.accumulate(sizes, lambda a, b: None if None in (a, b) else a * b))
            partitions = [RowPartitionSpec(count, size, dtype) for count, size in zip(counts, sizes[1:])]
            return cls(partitions, batched_shape(shape[depth + 1 :], counts[-1]), dtype)

        @classmethod
        def _from_spec(cls, spec: Any, dtype: Any = dtypes.int64) -> Any:
            if isinstance(spec, RaggedTensorSpec):
                return cls._from_tensor_shape(spec.shape, spec.ragged_rank, spec.row_splits_dtype)
            return spec if isinstance(spec, cls) else cls._from_tensor_shape(spec.shape, 0, dtype)

        @property
        def dtype(self) -> DType:
            return self._inner_shape.dtype

        @property
        def num_row_partitions(self) -> int:
            return len(self._row_partitions)

        @property
        def inner_rank(self) -> int | None:
            return self._static_inner_shape.rank

        @property
        def rank(self) -> int | None:
            return self._to_tensor_shape().rank

        def with_dtype(self, dtype: Any) -> Any:
            """The same spec in int32 or int64."""
            partitions = [
                RowPartitionSpec(x.static_nrows, x.static_uniform_row_length, dtype) for x in self._row_partitions
            ]
            return type(self)(partitions, self._static_inner_shape, dtype)

        def _to_tensor_shape(self) -> TensorShape:
            return _outline(self._row_partitions, self._static_inner_shape)

        def __repr__(self) -> str:
            return (
                f"DynamicRaggedShape.Spec(row_partitions={self._row_partitions!r}, "
                f"static_inner_shape={self._static_inner_shape!r}, dtype={self.dtype!r})"
            )
