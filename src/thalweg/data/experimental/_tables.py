"""Lookup tables that are filled from datasets."""

from __future__ import annotations

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Operand
from thalweg.data._dataset import Dataset
from thalweg.data.experimental._transformations import assert_cardinality
from thalweg.lookup._initializers import Initializer
from thalweg.lookup._static import StaticHashTable, StaticVocabularyTable

_FAST_HASH = ("fasthash", None)


class DatasetInitializer(Initializer):
    """Fills a table from a dataset of pairs: a scalar key, and a scalar value."""

    _is_repeatable = False  # a SavedModel can't hold the dataset, so it holds the table's entries

    def __init__(self, dataset: Dataset) -> None:
        spec = dataset.element_spec
        problem = f"A table's dataset must hold pairs of a scalar key and a scalar value, not {spec!r}."
        if not isinstance(spec, tuple):
            raise TypeError(problem)
        if len(spec) != 2 or not all(isinstance(x, TensorSpec) and not x.shape.rank for x in spec):
            raise ValueError(problem)
        super().__init__(spec[0].dtype, spec[1].dtype, None)
        self.dataset = dataset

    def initialize(self, table: Any) -> Operation | None:
        """Fills the table. In a graph, returns the op that does."""
        return self._fill(table, raw.InitializeTableFromDataset, self.dataset._variant_tensor)


def table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: Any = None,
    default_value: Any = None,
    hasher_spec: Any = _FAST_HASH,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table of the first `vocab_size` pairs of a key and a value, or of all.

    Any other key gets `default_value`, which for numbers may be left as -1, or is hashed to one of `num_oov_buckets`.
    """
    if num_oov_buckets < 0:
        raise ValueError(f"num_oov_buckets can't be negative, but is {num_oov_buckets}.")
    if not (key_dtype.is_integer or key_dtype is dtypes.string):
        raise TypeError(f"key_dtype must be string or an integer type, not {key_dtype.name}.")
    if vocab_size is not None:
        if not isinstance(vocab_size, Operand) and vocab_size < 1:
            raise ValueError(f"vocab_size must be positive, but is {vocab_size}.")
        dataset = dataset.take(vocab_size).apply(assert_cardinality(vocab_size))
    initializer = DatasetInitializer(dataset)
    if num_oov_buckets:
        if tuple(hasher_spec) != _FAST_HASH:
            raise ValueError(f"Thalweg supports only the default hasher_spec, not {hasher_spec!r}.")
        return StaticVocabularyTable(initializer, num_oov_buckets, key_dtype, name)
    if default_value is None and not (initializer.value_dtype.is_integer or initializer.value_dtype.is_floating):
        raise ValueError(f"A table of {initializer.value_dtype.name} values needs a default_value.")
    return StaticHashTable(initializer, -1 if default_value is None else default_value, name)


def index_table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: Any = None,
    default_value: Any = -1,
    hasher_spec: Any = _FAST_HASH,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """`table_from_dataset`, for a dataset of keys whose values are their int64 positions."""
    pairs = Dataset.zip(dataset, Dataset.range(2**63 - 1))
    return table_from_dataset(pairs, num_oov_buckets, vocab_size, default_value, hasher_spec, key_dtype, name)
