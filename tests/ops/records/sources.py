"""The ops of tf.data's files and of its experimental names. `tests/data/sources.py` has the harder cases."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from tests.data.sources import make_files
from tests.ops.records.datasets import applying, gathered, record, slices, transforming


@functools.cache
def _folder():
    atexit.register(shutil.rmtree, folder := Path(tempfile.mkdtemp()))
    make_files(folder)
    return folder


def with_files(name, function):
    """`function(tf, place, numbers)` gives a dataset. `place(name)` is a sample file, and `place()` a new folder."""

    def setup(tf, call):
        folder, new = _folder(), tempfile.mkdtemp(dir=_folder())
        tf.data.Dataset.range(4).save(f"{new}/saved")
        return lambda name="": str(folder / name) if name else new

    return record(name, lambda tf, place, x: (x, gathered(function(tf, place, slices(tf, x)))), setup=setup)


def from_offset(tf, place, numbers):
    inputs = {"filenames": [place("1.rec")], "compression_type": "", "buffer_size": 0, "byte_offsets": [18]}
    return tf.data.experimental.from_variant(tf.raw_ops.TFRecordDatasetV2(**inputs), tf.TensorSpec([], tf.string))


def written(tf, place, numbers):
    tf.data.experimental.TFRecordWriter(f"{place()}/out").write(numbers.map(tf.strings.as_string))
    return tf.data.TFRecordDataset(f"{place()}/out")


def saved(tf, place, numbers):
    numbers.save(f"{place()}/out")
    return tf.data.Dataset.load(f"{place()}/out", numbers.element_spec)


def saving(tf, place, numbers):
    sharder = tf.function(tf.zeros_like).get_concrete_function(numbers.element_spec)
    return applying("SaveDatasetV2", path=f"{place()}/out", shard_func_other_args=[], shard_func=sharder)(tf, numbers)


def _traced(tf, function, count=1):
    return tf.function(function).get_concrete_function(*[tf.TensorSpec([], tf.int64)] * count)


def grouped(name):
    def transform(tf, numbers):
        functions = {"key": lambda x: x % 2, "init": tf.square, "reduce": tf.add, "finalize": tf.negative}
        inputs = {f"{role}_func": _traced(tf, f, 1 + (role == "reduce")) for role, f in functions.items()}
        return applying(name, **inputs, **{f"{role}_other_arguments": [] for role in inputs})(tf, numbers)

    return transforming(name, transform)


def looked_up(tf, call):
    return tf.data.experimental.index_table_from_dataset(tf.data.Dataset.range(3, 0, -1), key_dtype=tf.int64)


def map_and_batch(tf, numbers):
    inputs = {"other_arguments": [], "batch_size": 2, "num_parallel_calls": 2, "drop_remainder": True}
    variant = tf.raw_ops.MapAndBatchDataset(
        input_dataset=numbers._variant_tensor,
        **inputs,
        f=_traced(tf, tf.square),
        output_types=[tf.int64],
        output_shapes=[[2]],
    )
    return tf.data.experimental.from_variant(variant, tf.TensorSpec([2], tf.int64))


def legacy_interleave(tf, numbers):
    sizes = {"cycle_length": 2, "block_length": 1, "buffer_output_elements": 2, "prefetch_input_elements": 2}
    ranges = _traced(tf, lambda x: tf.data.Dataset.range(x + 1)._variant_tensor)
    return applying("LegacyParallelInterleaveDatasetV2", other_arguments=[], **sizes, f=ranges)(tf, numbers)


READERS = {
    "TFRecordDataset": lambda tf, place, d: tf.data.TFRecordDataset(place("1.rec")),
    "TFRecordDatasetV2": from_offset,
    "TextLineDataset": lambda tf, place, d: tf.data.TextLineDataset(place("1.txt")),
    "FixedLengthRecordDatasetV2": lambda tf, place, d: tf.data.FixedLengthRecordDataset(place("fixed"), 3),
    "CSVDatasetV2": lambda tf, place, d: tf.data.experimental.CsvDataset(place("one.csv1"), [[7]]),
    "SqlDataset": lambda tf, place, d: tf.data.experimental.SqlDataset("sqlite", place("db"), "select 1", tf.int32),
    "DatasetToTFRecord": written,
    "SaveDataset": saved,
    "SaveDatasetV2": saving,
    "LoadDataset": lambda tf, place, d: tf.data.Dataset.load(f"{place()}/saved"),
    "SnapshotDatasetV2": lambda tf, place, d: d.snapshot(place()),
}
TRANSFORMS = {
    "AssertCardinalityDataset": lambda tf, d: d.apply(tf.data.experimental.assert_cardinality(6)),
    "ListDataset": lambda tf, d: tf.data.experimental.from_list([gathered(d), -gathered(d)]),
    "MapAndBatchDataset": map_and_batch,
    "ShuffleAndRepeatDataset": applying("ShuffleAndRepeatDataset", buffer_size=3, seed=1, seed2=2, count=2),
    "LegacyParallelInterleaveDatasetV2": legacy_interleave,
}
RECORDS = [
    *[with_files(name, function) for name, function in READERS.items()],
    *[transforming(name, transform) for name, transform in TRANSFORMS.items()],
    grouped("GroupByReducerDataset"),
    grouped("ExperimentalGroupByReducerDataset"),
    record("GetElementAtIndex", lambda tf, x: tf.data.experimental.at(slices(tf, x), 2)),
    record("InitializeTableFromDataset", lambda tf, table, x: table.lookup(x), setup=looked_up),
]
