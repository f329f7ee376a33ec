"""tf.data's files and its experimental names against real TensorFlow, and saved datasets in both directions."""

import pytest
import tensorflow

import thalweg
from conformance.test_datasets import described
from tests.data.pipelines import elements
from tests.data.sources import BAD, CASES, STORED, build, make_files

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in cast")  # as TensorFlow infers a dtype
BOTH_WAYS = pytest.mark.parametrize("writer", [thalweg, tensorflow], ids=["ours", "theirs"])


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    make_files(tmp_path)
    monkeypatch.chdir(tmp_path)


def outcome(tf, dataset):
    return described(tf, dataset.element_spec), elements(tf, dataset)


@pytest.mark.parametrize("text", CASES)
def test_elements(text):
    ours, theirs = build(thalweg, text), build(tensorflow, text)
    assert outcome(thalweg, ours) == outcome(tensorflow, theirs)
    assert int(theirs.cardinality()) in (int(ours.cardinality()), tensorflow.data.UNKNOWN_CARDINALITY)


@pytest.mark.parametrize("text", BAD)
def test_exception_classes(text):
    def raised(tf):
        with pytest.raises(Exception) as caught:
            list(build(tf, text))
        return caught.type.__name__

    assert raised(thalweg) == raised(tensorflow)


@BOTH_WAYS
@pytest.mark.parametrize("text", STORED)
@pytest.mark.parametrize("compression", [None, "GZIP", "SNAPPY"])
def test_saved_datasets_cross(writer, text, compression):
    (dataset := build(writer, text)).save("saved", compression)
    for tf in (thalweg, tensorflow):
        loaded = tf.data.Dataset.load("saved", compression=compression)
        assert (outcome(tf, loaded), len(loaded)) == (outcome(writer, dataset), len(dataset))


@BOTH_WAYS
def test_shards_are_read_in_the_same_order(writer):
    writer.data.Dataset.range(30).save("saved", shard_func=lambda x: x * x % 7 - 1)
    for reader in (None, lambda shards: shards.shuffle(9, 1).flat_map(lambda shard: shard)):
        ours, theirs = (elements(tf, tf.data.Dataset.load("saved", reader_func=reader)) for tf in (thalweg, tensorflow))
        assert ours == theirs


@BOTH_WAYS
def test_snapshots_can_be_loaded(writer, tmp_path):
    list(writer.data.Dataset.range(5).snapshot("snapshot", shard_func=lambda x: x * 0))
    (path,) = (tmp_path / "snapshot").iterdir()
    for tf in (thalweg, tensorflow):
        assert list(map(int, tf.data.Dataset.load(str(path), tf.TensorSpec([], tf.int64), "SNAPPY"))) == [0, 1, 2, 3, 4]


@BOTH_WAYS
@pytest.mark.parametrize("compression", ["", "ZLIB", "SNAPPY"])
def test_written_records_cross(writer, compression):
    writer.data.experimental.TFRecordWriter("out", compression).write(build(writer, "Lines('1.txt')"))
    for tf in (thalweg, tensorflow):
        assert [x.numpy() for x in tf.data.TFRecordDataset("out", compression)] == [b"10", b"11", b"12", b"13"]
