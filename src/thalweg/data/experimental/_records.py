"""Databases, and files of Example records."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.spec import TensorSpec
from thalweg.data._constants import AUTOTUNE
from thalweg.data._dataset import Dataset
from thalweg.data._elements import Layout
from thalweg.data._functions import call
from thalweg.data._readers import TFRecordDataset, text
from thalweg.data.experimental._older import Function, Transformation


class SqlDataset(Dataset):
    """The rows of a query, with these dtypes. `driver_name` is "sqlite", and the query can only read the file."""

    def __init__(self, driver_name: Any, data_source_name: Any, query: Any, output_types: Any) -> None:
        types = tuple(output_types) if isinstance(output_types, list) else output_types
        layout = Layout(nest.map_structure(lambda dtype: TensorSpec([], dtype), types))
        inputs = text(driver_name, "driver_name"), text(data_source_name, "data_source_name"), text(query, "query")
        self._become(call("SqlDataset", inputs, layout), layout)


def _check_strings(dataset: Any, shape: list[None], user: str) -> None:
    spec = dataset.element_spec if isinstance(dataset, Dataset) else dataset
    if not isinstance(spec, TensorSpec) or not spec.is_compatible_with(TensorSpec(shape, dtypes.string)):
        raise TypeError(f"{user} takes a dataset of string {'vectors' if shape else 'scalars'}, not {spec!r}.")


class TFRecordWriter:
    """Writes a dataset of strings as a TFRecord file, which appears once it is whole."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        self._settings = text(filename, "filename"), text(compression_type, "compression_type")

    def write(self, dataset: Dataset) -> Any:
        """Replaces the file. In a graph, returns the op that does."""
        _check_strings(dataset, [], "TFRecordWriter")
        return raw.DatasetToTFRecord(dataset._variant_tensor, *self._settings)


def parse_example_dataset(
    features: Mapping[str, Any], num_parallel_calls: Any = 1, deterministic: bool | None = None
) -> Transformation:
    """Applies `tf.io.parse_example` to each vector of serialised Examples."""
    if features is None:
        raise ValueError("features must describe at least one feature.")

    def parse(records: Any) -> dict[str, Any]:
        values = tf.io.parse_example(records, features)
        for key, feature in features.items():
            if isinstance(feature, tf.io.VarLenFeature) and records.shape.rank:
                values[key].set_shape([records.shape[0], None])
        return values

    def parsed(dataset: Dataset) -> Dataset:
        _check_strings(dataset, [None], "parse_example_dataset")
        return dataset.map(parse, num_parallel_calls, deterministic)

    return parsed


@dataclasses.dataclass(frozen=True)
class Epochs:
    """How the ready-made pipelines go through their files."""

    count: int | None
    shuffle: bool
    buffer_size: Any
    seed: Any
    readers: Any
    sloppy: bool

    def batches(self, names: Dataset, read: Function, size: Any, drop_remainder: bool = False) -> Dataset:
        """Batches of what a function reads from each file. Endless ones are all full, and their shape says so."""
        if self.readers in (None, 1):
            rows = names.flat_map(read)
        else:
            rows = names.interleave(read, self.readers, 1, self.readers, not self.sloppy)
        rows = rows.shuffle(self.buffer_size, self.seed) if self.shuffle else rows
        return rows.repeat(self.count).batch(size, drop_remainder or self.count is None)


def labelled(features: dict[str, Any], label: str | None) -> Any:
    """The other features and the label, if there is one."""
    return features if label is None else (features, features.pop(label))


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    reader: Function | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of parsed Examples from the files that match: dicts, or with `label_key`, pairs of a dict and a label.

    `reader(filename, *reader_args)` gives a file's records, and is TFRecordDataset by default. With no `num_epochs`,
    the batches go on for ever.
    """
    if label_key and label_key not in features:
        raise ValueError(f"label_key is {label_key!r}, which is not among the features {list(features)}.")

    def read(name: Any) -> Dataset:
        records = (reader or TFRecordDataset)(name, *(reader_args or ()))
        return records.map(lambda key, record: record) if isinstance(records.element_spec, tuple) else records

    epochs = Epochs(num_epochs, shuffle, shuffle_buffer_size, shuffle_seed, reader_num_threads, sloppy_ordering)
    batches = epochs.batches(
        Dataset.list_files(file_pattern, shuffle, shuffle_seed), read, batch_size, drop_final_batch
    )
    parsed = batches.apply(parse_example_dataset(features, parser_num_threads or AUTOTUNE))
    return (parsed.map(lambda x: labelled(x, label_key)) if label_key else parsed).prefetch(prefetch_buffer_size)
