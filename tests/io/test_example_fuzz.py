"""Random and mutated records, against the protobuf library's own parse."""

import random
import struct

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

import thalweg as tf
from thalweg._engine.formats.messages import Example, Feature, FeatureList

KEYS = {"": tf.int64, "a": tf.float32, "8 bytes!": tf.string, "image/object/bbox/xmin": tf.int64}
OTHER_KEYS = [b"b", b"a\0", b"image/object/bbox/xmax", b"8 bytes!!"]
KINDS = {tf.string: (1, "bytes_list"), tf.float32: (2, "float_list"), tf.int64: (3, "int64_list")}


def outline():
    """A SequenceExample whose values stay serialised: like TensorFlow, we don't check those that aren't asked for."""

    def field(name, number, label=1, type_name=None):
        return {"name": name, "number": number, "label": label, "type": 11 if type_name else 12, "type_name": type_name}

    types = [
        {"name": "Entry", "field": [field("key", 1), field("value", 2, 3)]},
        {"name": "Map", "field": [field("entry", 1, 3, "Entry")]},
        {"name": "Context", "field": [field("map", 1, 1, "Map")]},
        {"name": "Lists", "field": [field("map", 2, 1, "Map")]},
    ]
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorProto(name="outline", message_type=types))
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in ("Context", "Lists")]


OUTLINES = outline()


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def sized(number, data):
    return varint(8 * number + 2) + varint(len(data)) + data


class Writer(random.Random):
    """Writes valid messages in all the ways that the format allows."""

    def unknown(self):
        choices = [
            b"\x38\x81\x01",
            b"\x39" + bytes(8),
            b"\x3d" + bytes(4),
            sized(900, b"\n\x01"),
            b"\x3b\x0a\0\x43\x44\x3c",
            b"\x09" + bytes(8),
        ]
        return self.choice(choices) if self.random() < 0.1 else b""

    def some(self, write, counts=(0, 1, 1, 1, 1, 2, 3)):
        return b"".join(self.unknown() + write() for _ in range(self.choice(counts))) + self.unknown()

    def values(self, kind):
        count = self.choice([0, 1, 2, 9, 20])
        if kind == 1:
            return sized(1, self.randbytes(count * count))
        items = [
            struct.pack("<f", self.random()) if kind == 2 else varint(self.getrandbits(self.randint(1, 64)))
            for _ in range(count)
        ]
        return (
            sized(1, b"".join(items))
            if self.random() < 0.7
            else b"".join((b"\x0d" if kind == 2 else b"\x08") + x for x in items)
        )

    def feature(self, kind):
        replaced = [kind, kind % 3 + 1, kind]
        return b"".join(
            sized(k, self.some(lambda k=k: self.values(k)))
            for k in self.choice([[], [kind], [kind], [kind] * 2, replaced])
        )

    def entry(self, lists):
        key = self.choice([*KEYS, *OTHER_KEYS])
        kind = KINDS[KEYS.get(key, tf.string)][0]
        value = (lambda: self.some(lambda: sized(1, self.feature(kind)))) if lists else lambda: self.feature(kind)
        parts = [sized(1, key.encode() if key in KEYS else key) if key else b"", self.some(lambda: sized(2, value()))]
        return sized(1, b"".join(self.sample(parts, 2)))

    def record(self):
        return b"".join(
            self.some(lambda n=n: sized(n, self.some(lambda: self.entry(n == 2), range(6)))) for n in (1, 2)
        )

    def mutated(self, record):
        data = bytearray(record or b"\0")
        at = self.randrange(len(data))
        data[at : at + self.choice([0, 1, 1, 1, 1, 1, 1, 5, len(data)])] = self.randbytes(self.choice([0, 1, 1, 1, 1]))
        return bytes(data)


class WrongKind(Exception):
    pass


def values_of(feature, dtype):
    name = KINDS[dtype][1]
    if feature.WhichOneof("kind") not in (None, name):
        raise WrongKind
    return list(getattr(feature, name).value)


def expected(record, lists):
    entries = {entry.key: entry.value for entry in OUTLINES[lists].FromString(record).map.entry}
    result = {}
    for key, dtype in KEYS.items():
        value = (FeatureList if lists else Feature)()
        for part in entries.get(key.encode(), ()):
            value.MergeFromString(part)
        result[key] = [values_of(step, dtype) for step in value.feature] if lists else values_of(value, dtype)
    return result


def parsed(records, lists, kind=tf.io.RaggedFeature):
    features = {key: kind(dtype) for key, dtype in KEYS.items()}
    return tf.io.parse_sequence_example(records, None, features)[1] if lists else tf.io.parse_example(records, features)


@pytest.mark.parametrize("lists", [False, True])
def test_every_encoding(lists):
    writer = Writer(0)
    records = [writer.record() for _ in range(400)]  # enough for threads
    want, sparse = [expected(record, lists) for record in records], parsed(records, lists, tf.io.VarLenFeature)
    for key, ragged in parsed(records, lists).items():
        assert ragged.to_list() == [features[key] for features in want]
        for part in ("indices", "values", "dense_shape"):
            np.testing.assert_array_equal(getattr(sparse[key], part), getattr(ragged.to_sparse(), part))


def test_padding_is_not_overwritten():
    writer = Writer(1)
    records = [writer.record() for _ in range(100)]
    padded = parsed(records, False, lambda dtype: tf.io.FixedLenSequenceFeature([], dtype, True))
    for key, ragged in parsed(records, False).items():
        np.testing.assert_array_equal(padded[key], ragged.to_tensor())


@pytest.mark.parametrize("lists", [False, True])
def test_mutations(lists):
    writer, outcomes = Writer(2), []
    for record in (writer.mutated(whole) for whole in [writer.record() for _ in range(100)] for _ in range(15)):
        try:
            want = repr(expected(record, lists))  # as text, in which NaN equals NaN
        except (message.DecodeError, WrongKind):
            want = None
        try:
            got = repr(
                {
                    key: value.to_list()[0]
                    for key, value in sorted(parsed([record], lists).items(), key=lambda x: [*KEYS].index(x[0]))
                }
            )
        except tf.errors.InvalidArgumentError as error:
            assert "record 0" in error.message
            got = None
        assert got == want or want is None, record
        outcomes.append((want is None, got is None))
    # What only the library refuses lies in a list that a later one replaces, or in the numbers of a skipped group.
    assert outcomes.count((True, False)) < 0.1 * outcomes.count((True, True)) and outcomes.count((False, False)) > 300


def test_the_outline_agrees_with_example():
    writer = Writer(3)
    writer.unknown = bytes  # the library drops a map's entries that have unknown fields
    for record in (writer.record() for _ in range(50)):
        features = Example.FromString(record).features.feature
        assert expected(record, False) == {key: values_of(features[key], dtype) for key, dtype in KEYS.items()}
