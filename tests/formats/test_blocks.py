import gzip
import re
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.formats import blocks, tfrecord
from thalweg._engine.formats.encoding import masked_crc32c
from thalweg._engine.routines.tfrecord import TFRecordReader

COMPRESS = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}
each_compression = pytest.mark.parametrize("compression", COMPRESS)


def header(length):
    return struct.pack("<QI", length, masked_crc32c(struct.pack("<Q", length)))


def framed(records):
    return b"".join(header(len(x)) + x + struct.pack("<I", masked_crc32c(x)) for x in records)


def some(count):
    random = np.random.default_rng(0)
    return [random.bytes(size) for size in random.integers(0, 40, count)]


def outcome(reader):
    """The records that came, and the message of the DataLossError that followed, if one did."""
    records = []
    try:
        for block in reader:
            records += block.records.tolist()
    except tf.errors.DataLossError as error:
        return records, error.message
    return records, None


FIXED = partial(blocks.FixedLengthReader, record_bytes=3, header_bytes=2, footer_bytes=4)
KINDS = {
    "tfrecord": (TFRecordReader, framed(some(9)), some(9)),
    "lines": (blocks.LineReader, b"one\r\n\n\0t\rwo\0\nlast", [b"one", b"", b"\0two\0", b"last"]),
    "fixed": (FIXED, b"hhabc\0\0\0d\n\0ffff", [b"abc", b"\0\0\0", b"d\n\0"]),
}


@each_compression
@pytest.mark.parametrize("kind", KINDS)
def test_reading_resumes_after_any_record(kind, compression, tmp_path):
    reader, data, records = KINDS[kind]
    (path := tmp_path / "f").write_bytes(COMPRESS[compression](data))
    for size in (1, 7, 1000):
        positions = [0, *np.concatenate([block.ends for block in reader(path, compression, 0, size)]).tolist()]
        for done, position in enumerate(positions):
            assert outcome(reader(path, compression, position, size)) == (records[done:], None)
    with pytest.raises(tf.errors.DataLossError, match="doesn't reach"):
        reader(path, compression, len(data) + 1)


@each_compression
def test_every_cut_is_noticed(compression, tmp_path):
    records, path = some(4), tmp_path / "f"
    data, starts = COMPRESS[compression](framed(records)), [len(framed(records[:i])) for i in range(4)]
    for size in range(len(data)):
        path.write_bytes(data[:size])
        got, message = outcome(TFRecordReader(path, compression))
        assert got == records[: len(got)]
        if compression or size not in starts:
            assert f"{path} is damaged at offset {size if compression else starts[len(got)]}" in message


@each_compression
@pytest.mark.parametrize("count", [20, 1500])  # the larger goes through native code
def test_fuzzed_files_give_good_records_and_then_an_error(count, compression, tmp_path):
    records, path, random = some(count), tmp_path / "f", np.random.default_rng(1)
    good = COMPRESS[compression](framed(records))
    for _ in range(100):
        data, at = bytearray(good), random.integers(len(good))
        data[at : at + random.integers(1, 9)] = random.bytes(random.integers(9))
        path.write_bytes(data)
        got, message = outcome(TFRecordReader(path, compression))
        assert got == records[: len(got)] and (message or got == records)
        if message and not compression:
            assert int(re.search(r"offset (\d+)", message)[1]) == len(framed(got))


def test_native_checksums_agree_on_each_kind_of_machine(vector_bits, tmp_path):
    (path := tmp_path / "f").write_bytes(framed(some(1500)))
    assert [block.records.tolist() for block in TFRecordReader(path)] == [some(1500)]


@pytest.mark.parametrize("length", [2**30, 2**40, 2**63, 2**64 - 1])
def test_a_claimed_length_is_not_allocated(length, tmp_path):
    (path := tmp_path / "f").write_bytes(framed(some(1500)) + header(length) + bytes(100))
    got, message = outcome(TFRecordReader(path))
    assert got == some(1500) and "truncated" in message


def test_a_record_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST", 1000)
    (path := tmp_path / "f").write_bytes(gzip.compress(header(5000) + bytes(5004)))
    for reader in (TFRecordReader, blocks.LineReader):
        with pytest.raises(tf.errors.ResourceExhaustedError, match="limit of 1000"):
            reader(path, "GZIP", block_bytes=100).read()


@each_compression
def test_memory_is_bounded(compression, tmp_path):
    (path := tmp_path / "f").write_bytes(COMPRESS[compression](framed([bytes(10_000)]) * 1500))
    tracemalloc.start()
    try:
        assert sum(len(block.records) for block in TFRecordReader(path, compression)) == 1500
        assert tracemalloc.get_traced_memory()[1] < 8 * blocks.BLOCK_BYTES
    finally:
        tracemalloc.stop()


def test_joined_gzip_files_are_one(tmp_path):
    (path := tmp_path / "f").write_bytes(b"".join(map(gzip.compress, (b"a\nb", b"", b"c\n"))))
    assert outcome(blocks.LineReader(path, "GZIP")) == ([b"a", b"bc"], None)


def test_a_partial_fixed_length_record_is_damage(tmp_path):
    (path := tmp_path / "f").write_bytes(b"hhabcdffff")
    got, message = outcome(FIXED(path))
    assert got == [b"abc"] and "offset 5" in message


@each_compression
def test_a_growing_file_can_be_followed(compression, tmp_path):
    with tf.io.TFRecordWriter(path := tmp_path / "f", compression) as writer:
        records = tf.compat.v1.io.tf_record_iterator(path, compression)
        for record in (b"one", b"", b"three"):
            with pytest.raises(tf.errors.DataLossError if compression else StopIteration):
                next(records)
            writer.write(record)
            writer.flush()
            assert next(records) == record
    assert list(records) == []
    with pytest.raises(tf.errors.FailedPreconditionError):
        writer.write(b"late")


def test_threads_share_a_writer(tmp_path):
    writer = tfrecord.Writer(path := tmp_path / "f", "GZIP", buffer_bytes=100)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, some(500)))
    writer.close()
    assert sorted(outcome(TFRecordReader(path, "GZIP"))[0]) == sorted(some(500))


def test_options_reach_zlib(tmp_path):
    def size(**options):
        with tf.io.TFRecordWriter(path := tmp_path / "f", tf.io.TFRecordOptions("GZIP", **options)) as writer:
            for _ in range(50):
                writer.write(bytes(100))
        assert gzip.decompress(path.read_bytes()) == framed([bytes(100)] * 50)
        return path.stat().st_size

    assert size(window_bits=12) < size(flush_mode=zlib.Z_FULL_FLUSH, input_buffer_size=1) < size(compression_level=0)
    with pytest.raises(tf.errors.InvalidArgumentError):
        size(compression_level=12)
    with pytest.raises(ValueError, match="BZ2"):
        tf.io.TFRecordOptions("BZ2")
