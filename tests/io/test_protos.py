import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory, timestamp_pb2

import thalweg as tf
from tests.io.messages import FILE_SET, SOURCE


def test_imported_messages():
    record = timestamp_pb2.Timestamp(seconds=5).SerializeToString()
    sizes, values = tf.io.decode_proto(record, "google.protobuf.Timestamp", ["seconds", "nanos"], [tf.int64, tf.int32])
    assert (sizes.numpy().tolist(), [x.numpy().tolist() for x in values]) == ([1, 0], [[5], [0]])
    assert tf.io.encode_proto(sizes, values, ["seconds", "nanos"], "google.protobuf.Timestamp").numpy() == record


def test_a_file_of_descriptors_in_any_order(tmp_path):
    (path := tmp_path / "shop.desc").write_bytes(
        descriptor_pb2.FileDescriptorSet(file=FILE_SET.file[::-1]).SerializeToString()
    )
    assert tf.io.decode_proto(b"", "shop.Item", ["colour"], [tf.int32], str(path)).values[0].numpy().tolist() == [3]


def test_groups():
    record = b"K\x08\x01LK\x08\x02L"
    sizes, values = tf.io.decode_proto(record, "shop.Item", ["note"], [tf.string], SOURCE)
    assert values[0].numpy().tolist() == [b"\x08\x01", b"\x08\x02"]
    assert tf.io.encode_proto(sizes, values, ["note"], "shop.Item", SOURCE).numpy() == record


@pytest.mark.parametrize(
    "source",
    [
        b"bytes://zz",
        "absent.desc",
        b"bytes://" + descriptor_pb2.FileDescriptorSet(file=FILE_SET.file[1:]).SerializeToString(),
    ],
)
def test_bad_sources(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tf.errors.InvalidArgumentError, match="descriptor_source"):
        tf.io.decode_proto(b"", "shop.Item", [], [], source)


@pytest.mark.parametrize("options", [{}, {"sanitize": True}, {"message_format": "text"}])
def test_damage(options):
    with pytest.raises(tf.errors.DataLossError, match=r"Record 1 is not a shop\.Item"):
        tf.io.decode_proto([b"", b"\x08"], "shop.Item", ["count"], [tf.int32], SOURCE, **options)


DTYPES = {
    **dict.fromkeys(["int32", "sint32", "sfixed32"], "int32"),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], "int64"),
    **dict.fromkeys(["uint32", "fixed32"], "uint32"),
    **dict.fromkeys(["uint64", "fixed64"], "uint64"),
    "float": "float32",
    "double": "float64",
    "bool": "bool",
    "bytes": "string",
}


def every_type(packed):
    """The class of a message that has a repeated field of each type, named after it; and its descriptor source."""
    fields = [
        {
            "name": name,
            "number": 4 ** (14 - i),
            "type": f"TYPE_{name.upper()}",
            "label": "LABEL_REPEATED",
            "options": {"packed": packed and name != "bytes"},
        }
        for i, name in enumerate(DTYPES)
    ]
    files = descriptor_pb2.FileDescriptorSet(file=[{"name": "all", "message_type": [{"name": "All", "field": fields}]}])
    return message_factory.GetMessages(files.file, descriptor_pool.DescriptorPool())[
        "All"
    ], b"bytes://" + files.SerializeToString()


def random_record(kind, generator):
    def values(dtype):
        raw = generator.bytes(8 * generator.integers(4))
        if dtype == "string":
            return [raw, raw * 9][: len(raw) // 8]
        bits = np.frombuffer(raw, np.int64) >> generator.integers(64)
        return bits.astype(dtype).tolist()

    return kind(**{name: values(dtype) for name, dtype in DTYPES.items()}).SerializeToString()


def decoded(records, source):
    sizes, values = tf.io.decode_proto(records, "All", list(DTYPES), list(DTYPES.values()), source)
    return (
        sizes,
        values,
        [[x.numpy()[i, :size].tolist() for x, size in zip(values, row)] for i, row in enumerate(sizes.numpy())],
    )


def fields_of(kind, record):
    parsed = kind.FromString(record)
    return [list(getattr(parsed, name)) for name in DTYPES]


@pytest.mark.parametrize("packed", [False, True])
def test_every_type_against_the_library(packed):
    (kind, source), generator = every_type(packed), np.random.default_rng(0)
    records = [random_record(kind, generator) for _ in range(100)]
    sizes, values, rows = decoded(records, source)
    assert rows == [fields_of(kind, record) for record in records]
    assert tf.io.encode_proto(sizes, values, list(DTYPES), "All", source).numpy().tolist() == records
    for record in map(bytearray, records * 3):
        record[generator.integers(len(record))] = generator.integers(256)
        try:
            want = repr([fields_of(kind, bytes(record))])  # as text, in which NaN equals NaN
        except message.DecodeError:
            with pytest.raises(tf.errors.DataLossError, match=r"Record 0 .* malformed at byte"):
                decoded([bytes(record)], source)
        else:
            assert repr(decoded([bytes(record)], source)[2]) == want
