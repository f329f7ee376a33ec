import contextlib
import random
import shutil
import struct
from pathlib import Path

import cramjam
import numpy as np
import pytest

from thalweg._engine.base import dtypes, errors
from thalweg._engine.formats import schemas
from thalweg._engine.formats.bundle import BundleReader
from thalweg._engine.formats.encoding import masked_crc32c

DATA = Path(__file__).with_name("data")
FILES = ["sharded.index", "sharded.data-00000-of-00002", "sharded.data-00001-of-00002"]
EXPECTED = {
    "dense/bias": np.array([1.5, -2], dtypes.bfloat16.numpy),
    "dense/kernel": np.arange(6, dtype=np.float32).reshape(2, 3),
    "empty": np.zeros((0, 3)),
    "mask": np.array([True, False, True]),
    "step": np.array(-7, np.int64),
    "words": np.array([[b"", b"a\0"], [b"\xff", b"long" * 40]], object),
}


@pytest.fixture
def prefix(tmp_path):
    for name in FILES:
        shutil.copyfile(DATA / name, tmp_path / name)
    return tmp_path / "sharded"


def read_all(prefix):
    reader = BundleReader(prefix)
    keys = reader.keys()
    return {key: reader.read(key) for key in keys}


def assert_intact(tensors):
    assert list(tensors) == list(EXPECTED)
    for key, expected in EXPECTED.items():
        np.testing.assert_array_equal(tensors[key], expected, strict=True)


def block(*rows):
    """An unsealed block. Here and below, every number must fit a one-byte varint."""
    return b"".join(bytes([0, len(key), len(value)]) + key + value for key, value in rows) + struct.pack("<II", 0, 1)


def seal(contents, compression=b"\0"):
    return contents + compression + struct.pack("<I", masked_crc32c(contents, compression))


def write_bundle(folder, contents, compression=b"\0"):
    """Writes an index with one data block and valid checksums, and four bytes of data."""
    first, index = seal(contents, compression), block((b"\xff", bytes([0, len(contents)])))
    footer = bytes([0, 0, len(first), len(index)]).ljust(40, b"\0") + (DATA / FILES[0]).read_bytes()[-8:]
    (folder / "made.index").write_bytes(first + seal(index) + footer)
    (folder / "made.data-00000-of-00001").write_bytes(b"abcd")
    return folder / "made"


def header(**fields):
    return b"", schemas.message("BundleHeaderProto")(num_shards=1, **fields).SerializeToString()


def entry(**fields):
    fields = {"dtype": "DT_INT32", "size": 4, "crc32c": masked_crc32c(b"abcd"), **fields}
    return b"x", schemas.message("BundleEntryProto")(**fields).SerializeToString()


def test_reads_what_tensorflow_wrote(prefix):
    assert_intact(read_all(prefix))


def test_lookup_needs_only_the_index(prefix):
    prefix.with_name(FILES[1]).unlink()
    reader = BundleReader(prefix)
    assert "mask" in reader and "" not in reader
    assert (reader.dtype("dense/kernel"), reader.shape("dense/kernel")) == (dtypes.float32, [2, 3])
    with pytest.raises(errors.NotFoundError, match="no tensor 'other'"):
        reader.read("other")


@pytest.mark.parametrize("key", ["dense/kernel", "mask", "step"])
def test_arrays_are_fresh(prefix, key):
    reader = BundleReader(prefix)
    reader.read(key)[...] = 0
    np.testing.assert_array_equal(reader.read(key), EXPECTED[key])


@pytest.mark.parametrize("name", FILES)
def test_missing_file(prefix, name):
    prefix.with_name(name).unlink()
    with pytest.raises(errors.NotFoundError, match=name):
        read_all(prefix)


@pytest.mark.parametrize("name", FILES)
def test_every_truncation_is_reported(prefix, name):
    data = (DATA / name).read_bytes()
    for size in range(len(data)):
        prefix.with_name(name).write_bytes(data[:size])
        with pytest.raises(errors.DataLossError, match=rf"{name} is damaged at offset \d+.*truncated"):
            read_all(prefix)


@pytest.mark.parametrize("name", FILES)
def test_a_changed_byte_is_reported_or_harmless(prefix, name):
    rng = random.Random(name)
    original = (DATA / name).read_bytes()
    for position in range(len(original)):
        data = bytearray(original)
        data[position] ^= rng.randrange(1, 256)
        prefix.with_name(name).write_bytes(data)
        try:
            assert_intact(read_all(prefix))
        except errors.DataLossError as error:
            assert f"{name} is damaged at offset" in error.message
        else:
            assert name == FILES[0]  # only the index has bytes that nothing reads


@pytest.mark.parametrize(
    ("contents", "error", "cause"),
    [
        (block(entry()), errors.DataLossError, "not the index of a checkpoint"),
        (block(header(), entry(), entry()), errors.DataLossError, "out of order"),
        (block(header(), (b"x", b"\xff")), errors.DataLossError, "not a valid BundleEntryProto"),
        (block(header(), entry(shard_id=1)), errors.DataLossError, "shard 1 of 1"),
        (block(header(), entry(offset=-1)), errors.DataLossError, "negative"),
        (block(header(), entry(size=3)), errors.DataLossError, "needs 4 bytes"),
        (block(header(), entry(size=2**50, shape={"dim": [{"size": 2**48}]})), errors.DataLossError, "truncated"),
        (block(header(), entry(dtype="DT_STRING", shape={"dim": [{"size": 2**48}]})), errors.DataLossError, "varints"),
        (block(header(), entry(slices=[{}])), errors.DataLossError, "has no entry that fits"),
        (block(header(), entry(dtype="DT_VARIANT")), errors.UnimplementedError, "'x' is a variant"),
        (block(header(), entry(dtype=99)), errors.UnimplementedError, "'x' has the data type 99"),
        (block(header(endianness="BIG")), errors.UnimplementedError, "big-endian"),
        (block(header(version={"producer": 3, "min_consumer": 2})), errors.UnimplementedError, "version 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_index_with_valid_checksums(tmp_path, contents, error, cause):
    with pytest.raises(error, match=cause):
        read_all(write_bundle(tmp_path, contents))


def test_compressed_block(tmp_path):
    with pytest.raises(errors.UnimplementedError, match="compressed block at offset 0"):
        BundleReader(write_bundle(tmp_path, block(header()), compression=b"\2"))
    packed = bytes(cramjam.snappy.compress_raw(block(header())))
    assert not BundleReader(write_bundle(tmp_path, packed, compression=b"\1")).keys()
    for damaged in (packed[:-1], b"\xff\xff\xff\x7f" + packed[1:]):
        with pytest.raises(errors.DataLossError, match="offset 0"):
            BundleReader(write_bundle(tmp_path, damaged, compression=b"\1"))


def test_mutations_behind_valid_checksums_raise_only_op_errors(tmp_path):
    rng = random.Random(0)
    original = block(header(), entry(shape={"dim": [{"size": 1}]}))
    assert read_all(write_bundle(tmp_path, original))["x"].tobytes() == b"abcd"
    for _ in range(1000):
        contents = bytearray(original)
        contents[rng.randrange(len(contents))] = rng.randrange(256)
        with contextlib.suppress(errors.OpError):
            read_all(write_bundle(tmp_path, bytes(contents)))
