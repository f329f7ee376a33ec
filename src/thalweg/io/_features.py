"""Descriptions of the features that the `parse_*` functions read."""

from collections import namedtuple
from typing import Any, NamedTuple, Self

from thalweg._engine.base import dtypes


class FixedLenFeature(NamedTuple):
    """A dense tensor of one shape. Without a `default_value`, a record that lacks it is an error."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of rows of one shape, which a batch pads to the longest.

    In an Example, `allow_missing` must be true, and `default_value` is the padding. In a SequenceExample, each step is
    a row, and the padding is zero or the empty string.
    """

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, as a SparseTensor."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A SparseTensor whose indices and values are features. Lists of index keys and sizes give it an axis each."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


def _partition(name: str, field: str, doc: str) -> Any:
    made: Any = namedtuple(name, [field], module=__name__)  # type: ignore[misc]
    made.__doc__, made.__qualname__ = doc, f"RaggedFeature.{name}"
    return made


class RaggedFeature(namedtuple("RaggedFeature", ["dtype", "value_key", "partitions", "row_splits_dtype", "validate"])):
    """Any number of values, as a RaggedTensor. Each of the `partitions`, outermost first, adds an axis.

    `value_key` is the feature that holds the values, if it is not the one that this is listed under. With `validate`,
    partitions that don't fit the values are an error.
    """

    __slots__ = ()

    RowSplits = _partition("RowSplits", "key", "The int64 feature with where each row starts, and the last one ends.")
    RowLengths = _partition("RowLengths", "key", "The int64 feature with the length of each row.")
    RowStarts = _partition("RowStarts", "key", "The int64 feature with where each row starts.")
    RowLimits = _partition("RowLimits", "key", "The int64 feature with where each row ends.")
    ValueRowIds = _partition("ValueRowIds", "key", "The int64 feature with the row of each value.")
    UniformRowLength = _partition("UniformRowLength", "length", "Rows of one length.")

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Any = (),
        row_splits_dtype: Any = dtypes.int32,
        validate: bool = False,
    ) -> Self:
        dtype, row_splits_dtype = dtypes.as_dtype(dtype), dtypes.as_dtype(row_splits_dtype)
        kinds = cls.RowSplits, cls.RowLengths, cls.RowStarts, cls.RowLimits, cls.ValueRowIds, cls.UniformRowLength
        if value_key is not None and not (value_key and isinstance(value_key, str)):
            raise ValueError(f"value_key must be None or the name of a feature, not {value_key!r}.")
        if dtype not in (dtypes.float32, dtypes.int64, dtypes.string):
            raise ValueError(f"A feature must be float32, int64 or string, not {dtype.name}.")
        if row_splits_dtype not in dtypes.INDICES:
            raise ValueError(f"row_splits_dtype must be int32 or int64, not {row_splits_dtype.name}.")
        if not isinstance(partitions, list | tuple) or not all(isinstance(x, kinds) for x in partitions):
            raise TypeError(f"partitions must list RaggedFeature.RowSplits and its like, but is {partitions!r}.")
        if not isinstance(validate, bool):
            raise TypeError(f"validate must be True or False, not {validate!r}.")
        return super().__new__(cls, dtype, value_key, tuple(partitions), row_splits_dtype, validate)
