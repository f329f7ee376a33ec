"""RaggedTensor: flat values, cut into rows by one partition for each ragged axis."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, as_sparse, assembled
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg.ragged import _padding
from thalweg.ragged._partition import RowPartition, composed
from thalweg.ragged._value import RaggedTensorValue, array_text, value_of
from thalweg.ragged._vectors import Size, cast, joined, require, reshape_outer, size_along, static_axis, take

_dispatching = False


def start_dispatch() -> None:
    """Teaches the ordinary functions about ragged tensors. Programs that never make one don't pay for that."""
    global _dispatching
    if not _dispatching:
        importlib.import_module("thalweg.ragged._handlers")
        _dispatching = True


class _GradientOfValues:
    """A RaggedTensor's gradient has the same rows."""

    def get_gradient_components(self, value: RaggedTensor) -> Tensor:
        return value._flat

    def replace_gradient_components(self, value: RaggedTensor, gradient: Any) -> RaggedTensor:
        return wrap(convert_to_tensor(gradient), value._partitions)


class RaggedTensor:
    """A tensor whose rows may differ in length. Make one with `tf.ragged.constant` or a `from_*` method.

    With `validate`, those methods check that the partition is well formed and covers the values.
    """

    is_tensor_like = True
    __array_priority__ = 100  # so that `array + ragged` is ragged
    __composite_gradient__ = _GradientOfValues()
    _declared = TensorShape(None)
    _flat: Any
    _partitions: tuple[RowPartition, ...]

    if TYPE_CHECKING:  # `_operators.py` supplies these
        __add__ = __sub__ = __mul__ = __truediv__ = __getitem__ = lambda x, y: x

    def __init__(self, values: Any, row_partition: RowPartition, internal: bool = False) -> None:
        if not internal:
            raise ValueError("Make a RaggedTensor with one of its from_* methods, such as from_row_lengths.")
        start_dispatch()
        if isinstance(values, RaggedTensor):
            self._flat, self._partitions = values._flat, (row_partition, *values._partitions)
        else:
            self._flat, self._partitions = values, (row_partition,)

    @classmethod
    def _from_row_partition(cls, values: Any, row_partition: RowPartition, validate: bool = True) -> RaggedTensor:
        values = _as_values(values)
        if isinstance(values, RaggedTensor) and values.row_splits.dtype is not row_partition.dtype:
            raise ValueError(
                f"The partition is {row_partition.dtype.name}, but those of the values are "
                f"{values.row_splits.dtype.name}. Use with_row_splits_dtype."
            )
        if row_partition._rowids is not None:
            values.shape[:1].assert_is_compatible_with(row_partition._rowids.shape)
        if validate:
            covered = row_partition._value_count() == count_rows(values, row_partition.dtype)
            require(covered, "The partition of a RaggedTensor must cover exactly its values.")
        return cls(values, row_partition, internal=True)

    @classmethod
    def _from(cls, factory: Callable[..., RowPartition], values: Any, validate: bool, *arguments: Any) -> RaggedTensor:
        hint = values.row_splits.dtype if isinstance(values, RaggedTensor) else None
        return cls._from_row_partition(values, factory(*arguments, validate=validate, dtype_hint=hint), validate)

    @classmethod
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From the row of each value, in ascending order. `nrows` is needed if the last rows are empty."""
        return cls._from(RowPartition.from_value_rowids, values, validate, value_rowids, nrows)

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""
        return cls._from(RowPartition.from_row_splits, values, validate, row_splits)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From the length of each row."""
        return cls._from(RowPartition.from_row_lengths, values, validate, row_lengths)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From where each row starts."""
        values = _as_values(values)
        return cls._from(RowPartition.from_row_starts, values, validate, row_starts, count_rows(values, dtypes.int64))

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """From where each row ends."""
        return cls._from(RowPartition.from_row_limits, values, validate, row_limits)

    @classmethod
    def from_uniform_row_length(
        cls, values: Any, uniform_row_length: Any, nrows: Any = None, validate: bool = True, name: str | None = None
    ) -> RaggedTensor:
        """Rows of one length, which may lie outside ragged axes. `nrows` is needed if that length is 0."""
        values = _as_values(values)
        count = count_rows(values, values.row_splits.dtype if isinstance(values, RaggedTensor) else dtypes.int64)
        return cls._from(RowPartition.from_uniform_row_length, values, validate, uniform_row_length, count, nrows)

    @classmethod
    def _from_nested(cls, factory: Callable[..., Any], values: Any, validate: bool, *columns: Any) -> Any:
        if any(isinstance(column, Tensor) for column in columns):
            raise TypeError("Nested partitions must be a list with one item for each ragged axis, not a tensor.")
        if len({len(column) for column in columns}) > 1:
            raise ValueError("nested_nrows must be as long as nested_value_rowids.")
        values = as_ragged_or_dense(values)
        for arguments in reversed(list(zip(*columns))):
            values = factory(values, *arguments, validate=validate)
        return values

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """`from_value_rowids` for several axes, outermost first."""
        counts = [] if nested_nrows is None else [nested_nrows]
        return cls._from_nested(cls.from_value_rowids, flat_values, validate, nested_value_rowids, *counts)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_splits` for several axes, outermost first."""
        return cls._from_nested(cls.from_row_splits, flat_values, validate, nested_row_splits)

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_lengths` for several axes, outermost first."""
        return cls._from_nested(cls.from_row_lengths, flat_values, validate, nested_row_lengths)

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> RaggedTensor:
        """From a dense tensor, whose innermost ragged rows are cut to `lengths` or lose their trailing `padding`.

        `lengths` may also be a list with the lengths for each ragged axis.
        """
        return wrap(*_padding.unpadded(convert_to_tensor(tensor), lengths, padding, ragged_rank, row_splits_dtype))

    @classmethod
    def from_sparse(cls, st_input: Any, name: str | None = None, row_splits_dtype: Any = dtypes.int64) -> RaggedTensor:
        """From a sparse matrix whose values are in order and fill the start of each row."""
        sparse = as_sparse(st_input, "st_input")
        if sparse.shape.rank not in (None, 2):
            raise ValueError(f"st_input must have rank 2, but has shape {sparse.shape}.")
        indices = raw.EnsureShape(sparse.indices, shape=[None, 2])
        rows = RowPartition.from_value_rowids(indices[:, 0], sparse.dense_shape[0])
        require(indices[:, 1] == rows.offsets_in_rows(), "The values of st_input must fill the start of each row.")
        return wrap(sparse.values, [rows.with_dtype(row_splits_dtype)])

    @property
    def dtype(self) -> DType:
        return self._flat.dtype

    @property
    def shape(self) -> TensorShape:
        """The static shape, with None for each ragged axis."""
        if not isinstance(self._flat, Tensor):  # `nest` can put anything in the place of the parts
            return self._declared
        if (inner := self._flat.shape._dims) is None:
            return TensorShape(None)
        lengths = [partition.static_uniform_row_length for partition in self._partitions]
        return TensorShape.of((self._partitions[0].static_nrows, *lengths, *inner[1:]))

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    @property
    def ragged_rank(self) -> int:
        """The number of partitions."""
        return len(self._partitions)

    @property
    def values(self) -> Any:
        """The rows, joined: a tensor with one axis fewer."""
        return wrap(self._flat, self._partitions[1:])

    @property
    def flat_values(self) -> Tensor:
        """The innermost values, as a dense tensor."""
        return self._flat

    @property
    def row_splits(self) -> Tensor:
        """Where each row starts in `values`, followed by where the last one ends."""
        return self._partitions[0]._splits

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The splits of each ragged axis, outermost first."""
        return tuple([partition._splits for partition in self._partitions])

    @property
    def uniform_row_length(self) -> Tensor | None:
        """The length of every row, or None if the rows are ragged."""
        return self._partitions[0].uniform_row_length()

    def value_rowids(self, name: str | None = None) -> Tensor:
        """The row of each of `values`."""
        return self._partitions[0].value_rowids()

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The row ids of each ragged axis, outermost first."""
        return tuple(partition.value_rowids() for partition in self._partitions)

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        """The size of the first axis."""
        return cast(self._partitions[0]._row_count(), as_dtype(out_type or self.row_splits.dtype))

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts in `values`."""
        return self._partitions[0].row_starts()

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends in `values`."""
        return self._partitions[0].row_limits()

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The lengths along an axis, in the shape of the axes before it."""
        axis, rank = static_axis(axis, self.shape.rank), self.ragged_rank
        if axis == 0:
            return self.nrows()
        if axis <= rank:
            return wrap(self._partitions[axis - 1].row_lengths(), self._partitions[: axis - 1])
        sizes = raw.Shape(self._flat, out_type=self.row_splits.dtype)
        return wrap(raw.Fill(sizes[: axis - rank], sizes[axis - rank]), self._partitions)

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The row lengths of each ragged axis, outermost first."""
        return tuple(partition.row_lengths() for partition in self._partitions)

    def bounding_shape(self, axis: Any = None, name: str | None = None, out_type: Any = None) -> Tensor:
        """The shape of the smallest dense tensor that holds this one, or its sizes at `axis`."""
        dtype = as_dtype(out_type or self.row_splits.dtype)
        outer = [self._partitions[0]._row_count(), *[partition._max_length() for partition in self._partitions]]
        sizes = joined([cast(size, dtype) for size in outer], raw.Shape(self._flat, out_type=dtype)[1:])
        return sizes if axis is None else sizes[axis] if isinstance(axis, int) else take(sizes, axis)

    def with_values(self, new_values: Any) -> RaggedTensor:
        """The same rows, of other `values`."""
        new_values, partition = _as_values(new_values), self._partitions[0]
        self.values.shape[:1].assert_is_compatible_with(new_values.shape[:1])
        return self._from_row_partition(new_values, partition, validate=False)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        """The same rows, of other `flat_values`."""
        return wrap(wrap(self._flat, self._partitions[-1:]).with_values(new_values), self._partitions[:-1])

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        """The same tensor, with int32 or int64 partitions."""
        return wrap(self._flat, [partition.with_dtype(dtype) for partition in self._partitions])

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """Flattens the axes from `outer_axis` to `inner_axis`, both included, into one."""
        outer = static_axis(outer_axis, self.shape.rank, "outer_axis")
        inner = static_axis(inner_axis, self.shape.rank, "inner_axis")
        if outer > inner:
            raise ValueError(f"outer_axis ({outer}) must not come after inner_axis ({inner}).")
        flat, partitions = levels(self, inner)
        kept = list(partitions[:outer])
        for partition in partitions[outer:inner] if outer else ():
            kept[-1] = composed(kept[-1], partition)
        result = wrap(flat, [*kept, *partitions[inner:]])
        return shallowed(result, self.ragged_rank) if outer > self.ragged_rank else result

    def to_tensor(self, default_value: Any = None, name: str | None = None, shape: Any = None) -> Tensor:
        """A dense tensor, padded with `default_value` or zeros. Sizes given in `shape` pad or cut their axes."""
        return _padding.padded(self._flat, self._partitions, self.shape, default_value, shape, name)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """A SparseTensor with the same values in the same places."""
        return assembled(raw.RaggedTensorToSparse(self.nested_row_splits, self._flat, name=name))

    def _to_variant(self, batched_input: bool = False, name: str | None = None) -> Tensor:
        return raw.RaggedTensorToVariant(self.nested_row_splits, self._flat, batched_input=batched_input, name=name)

    @classmethod
    def _from_variant(
        cls,
        variant: Any,
        dtype: Any,
        output_ragged_rank: int,
        input_ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
        name: str | None = None,
    ) -> Any:
        splits, flat = raw.RaggedTensorFromVariant(
            variant,
            input_ragged_rank=-1 if input_ragged_rank is None else input_ragged_rank,
            output_ragged_rank=output_ragged_rank,
            Tvalues=dtype,
            Tsplits=row_splits_dtype,
            name=name,
        )
        return cls.from_nested_row_splits(flat, splits, validate=False)

    def _value(self, method: str) -> RaggedTensorValue:
        parts = self.__tf_flatten__()[1]
        if not all(isinstance(x, EagerTensor) for x in parts):
            raise ValueError(f"{method}() needs the values, which a RaggedTensor in a graph doesn't have.")
        return value_of([x.numpy() for x in parts])

    def to_list(self) -> list[Any]:
        """The value as nested lists."""
        return self._value("to_list").to_list()

    def numpy(self) -> Any:
        """The value as an array. Where rows differ in length, it is an array of objects, which are the rows."""
        return self._value("numpy")._to_array()

    def consumers(self) -> list[Any]:
        """The operations that take any of its parts as an input."""
        return list(dict.fromkeys(op for part in self.__tf_flatten__()[1] for op in part.consumers()))

    def __iter__(self) -> Iterator[Any]:
        count = self._partitions[0].static_nrows
        if count is None:
            raise errors.OperatorNotAllowedInGraphError(
                "A RaggedTensor with an unknown number of rows can't be listed."
            )
        return (self[i] for i in range(count))

    def __bool__(self) -> bool:
        raise TypeError("A RaggedTensor can't be used as a Python bool.")

    def __repr__(self) -> str:
        if not isinstance(self._flat, EagerTensor) or not isinstance(self.row_splits, EagerTensor):
            return f"tf.RaggedTensor(values={self.values}, row_splits={self.row_splits})"
        return f"<tf.RaggedTensor {array_text(self.numpy())}>"

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        raise ValueError(
            "This function doesn't take a RaggedTensor. Use its to_tensor(), or tf.ragged.map_flat_values."
        )

    def __tf_flatten__(self) -> tuple[TensorShape, tuple[Any, ...]]:
        return self.shape, (self._flat, *self.nested_row_splits)

    @classmethod
    def __tf_unflatten__(cls, shape: TensorShape, components: Sequence[Any]) -> RaggedTensor:
        flat, *nested = components
        counts = [shape[0], *[None] * len(nested)]
        partitions = [
            RowPartition(splits, nrows=counts[i], uniform_row_length=shape[i + 1], internal=True)
            for i, splits in enumerate(nested)
        ]
        result = wrap(flat, partitions)
        result._declared = shape
        return result

    __tf_length__ = nrows  # for AutoGraph's loops
    __tf_fetched__ = staticmethod(value_of)  # what a Session gives for it

    def __tf_join__(self, others: Sequence[RaggedTensor]) -> RaggedTensor:
        return self.__tf_loosened__(self.shape.most_specific_common_supertype([other.shape for other in others]))

    def __tf_loosened__(self, invariant: Any) -> RaggedTensor:
        """A pattern to rebuild from, without our parts, which could tell more than a spec or shape does."""
        shape = as_shape(getattr(invariant, "shape", invariant))
        return self.__tf_unflatten__(shape, [...] * (self.ragged_rank + 1))


def _as_values(values: Any) -> Any:
    values = as_ragged_or_dense(values)
    if values.shape.rank == 0:
        raise ValueError("The values of a RaggedTensor must have at least one axis, but are a scalar.")
    return values


def as_ragged_or_dense(value: Any, dtype_hint: Any = None) -> Any:
    """A RaggedTensor as it is, and anything else as a tensor."""
    return value if isinstance(value, RaggedTensor | Tensor) else convert_to_tensor(value, dtype_hint=dtype_hint)


def wrap(values: Any, partitions: Sequence[RowPartition]) -> Any:
    """Cuts values by partitions that are known to fit, outermost first. With none, it gives the values."""
    if not partitions:
        return values
    result = RaggedTensor(values, partitions[-1], internal=True)
    result._partitions = (*partitions[:-1], *result._partitions)
    return result


def count_rows(x: Any, dtype: DType) -> Size:
    """The size of the first axis of a ragged or dense tensor."""
    if isinstance(x, RaggedTensor):
        count = x._partitions[0]._row_count()
        return count if type(count) is int else cast(count, dtype)
    return size_along(x, 0, dtype)


def levels(x: Any, depth: int = 0, dtype: DType = dtypes.int64) -> tuple[Tensor, tuple[RowPartition, ...]]:
    """The flat values and partitions of a ragged or dense tensor. Dense axes become partitions until it has `depth`."""
    flat, partitions = (x._flat, x._partitions) if isinstance(x, RaggedTensor) else (x, ())
    extra, more = _padding.flattened(flat, depth - len(partitions), partitions[0].dtype if partitions else dtype)
    return extra, (*partitions, *more)


def shallowed(x: Any, depth: int) -> Any:
    """Turns the innermost partitions back into dense axes, while they are uniform and more than `depth` are left."""
    flat, partitions = levels(x)
    while len(partitions) > depth and partitions[-1].is_uniform():
        flat = reshape_outer(flat, 1, [partitions[-1]._row_count(), partitions[-1]._uniform])
        partitions = partitions[:-1]
    return wrap(flat, partitions)
