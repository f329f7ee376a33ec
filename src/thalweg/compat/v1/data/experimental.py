"""`tf.data.experimental`, with datasets that have the methods of TensorFlow 1, and its names for specs."""

import functools
from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg.compat._sharing import share
from thalweg.compat.v1.data._dataset import Dataset as _Dataset
from thalweg.data.experimental import _csv, _older, _records

__getattr__, __dir__ = share(__name__, "thalweg.data.experimental")


class CsvDataset(_csv.CsvDataset, _Dataset):
    """`tf.data.experimental.CsvDataset`."""


class SqlDataset(_records.SqlDataset, _Dataset):
    """`tf.data.experimental.SqlDataset`."""


class RandomDataset(_older.RandomDataset, _Dataset):
    """`tf.data.experimental.RandomDataset`."""


def _adapted(make: Callable[..., Any]) -> Callable[..., _Dataset]:
    @functools.wraps(make)
    def adapted(*args: Any, **kwargs: Any) -> _Dataset:
        dataset = make(*args, **kwargs)
        return _Dataset._of(dataset._variant_tensor, dataset._layout)  # type: ignore[return-value]

    return adapted


Counter = _adapted(_older.Counter)
choose_from_datasets = _adapted(_older.choose_from_datasets)
sample_from_datasets = _adapted(_older.sample_from_datasets)
make_batched_features_dataset = _adapted(_records.make_batched_features_dataset)
make_csv_dataset = _adapted(_csv.make_csv_dataset)
map_and_batch_with_legacy_function = _older.map_and_batch
Structure, DatasetStructure, OptionalStructure = tf.TypeSpec, tf.data.DatasetSpec, tf.OptionalSpec


def TensorStructure(dtype: Any, shape: Any) -> Any:
    """A TensorSpec."""
    return tf.TensorSpec(shape, dtype)


def SparseTensorStructure(dtype: Any, shape: Any) -> Any:
    """A SparseTensorSpec."""
    return tf.SparseTensorSpec(shape, dtype)


def RaggedTensorStructure(dtype: Any, shape: Any, ragged_rank: int) -> Any:
    """A RaggedTensorSpec."""
    return tf.RaggedTensorSpec(shape, dtype, ragged_rank)
