"""TensorFlow passes the tests that Thalweg's file systems do, and TFRecord files cross both ways."""

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.io.storage import *  # noqa: F403


@pytest.fixture
def tf():
    return tensorflow


@pytest.fixture
def root(tmp_path):
    (path := tmp_path / "root").mkdir()
    return str(path)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_cross(compression, tmp_path):
    random = np.random.default_rng(0)
    records = [random.bytes(size) for size in (*random.integers(0, 70, 2000), 300_000)]
    for writing, reading in ((thalweg, tensorflow), (tensorflow, thalweg)):
        with writing.io.TFRecordWriter(path := str(tmp_path / writing.__name__), compression) as writer:
            for record in records:
                writer.write(record)
        assert list(reading.compat.v1.io.tf_record_iterator(path, compression)) == records
    assert compression or (tmp_path / "thalweg").read_bytes() == (tmp_path / "tensorflow").read_bytes()
