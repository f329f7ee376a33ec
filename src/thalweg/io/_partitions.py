"""Cuts the values of a RaggedFeature by the partitions that were parsed with them."""

from collections.abc import Mapping
from typing import Any

import thalweg as tf
from thalweg.io._features import RaggedFeature

_FACTORIES = {
    RaggedFeature.RowSplits: "from_row_splits",
    RaggedFeature.RowLengths: "from_row_lengths",
    RaggedFeature.RowStarts: "from_row_starts",
    RaggedFeature.RowLimits: "from_row_limits",
    RaggedFeature.ValueRowIds: "from_value_rowids",
}


def partitioned(key: str, feature: RaggedFeature, parsed: Mapping[str, Any]) -> Any:
    """The feature's tensor. Those in `parsed` have a ragged axis for a batch, and another for the steps of a list."""
    values = parsed[feature.value_key or key]
    if not feature.partitions:
        return values
    *outer, splits = getattr(values, "nested_row_splits", [None])
    items = values if splits is None else values.flat_values
    for partition in reversed(feature.partitions):
        if isinstance(partition, RaggedFeature.UniformRowLength):
            items = _in_uniform_rows(items, partition.length, feature.validate)
            if splits is not None:
                _require_same(splits % partition.length, 0, key)  # or rows would mix the values of two records
                splits //= partition.length
            continue
        given: Any = tf.cast(parsed[partition.key], feature.row_splits_dtype)
        if splits is None:
            items = getattr(tf.RaggedTensor, _FACTORIES[type(partition)])(items, given, validate=feature.validate)
            continue
        if outer and feature.validate:
            _require_same(given.row_splits, outer[0], key)
        items, new_splits = _in_rows(items, splits, type(partition), given.values if outer else given, feature.validate)
        if feature.validate:
            _require_same(tf.gather(items.row_splits, new_splits), splits, key)
        splits = new_splits
    return items if splits is None else tf.RaggedTensor.from_nested_row_splits(items, [*outer, splits], validate=False)


def _require_same(x: Any, y: Any, key: str) -> None:
    tf.debugging.assert_equal(x, tf.cast(y, x.dtype), f"The partitions of the feature {key!r} don't fit its values.")


def _in_uniform_rows(items: Any, length: Any, validate: bool) -> Any:
    if isinstance(items, tf.RaggedTensor):
        length = tf.convert_to_tensor(length, items.row_splits.dtype)
        return tf.RaggedTensor.from_uniform_row_length(items, length, validate=validate)
    return tf.reshape(items, [-1, length, *items.shape[1:]])


def _in_rows(items: Any, splits: Any, kind: type, given: Any, validate: bool) -> tuple[Any, Any]:
    """All records' items in rows, and the splits of those rows among the records. `given` has a row for each record."""
    counts, origins = None, splits[:-1]
    if kind is RaggedFeature.RowSplits:
        kind, given = RaggedFeature.RowLimits, given[:, 1:]
    if kind is RaggedFeature.ValueRowIds:
        counts = tf.maximum(tf.reduce_max(given, 1), -1) + 1
        origins = tf.cumsum(counts, exclusive=True)
    flat = given.values if kind is RaggedFeature.RowLengths else given.values + tf.repeat(origins, given.row_lengths())
    rows = getattr(tf.RaggedTensor, _FACTORIES[kind])(items, flat, validate=validate)
    return rows, given.row_splits if counts is None else tf.pad(tf.cumsum(counts), [[1, 0]])
