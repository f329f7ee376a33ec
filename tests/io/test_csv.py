import csv
import io
import random

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.formats import numerals


def numbers(seed):
    generator = np.random.default_rng(seed)
    wide = np.concatenate([generator.integers(0, 2**63, 1000).view(np.float64), generator.normal(size=1000)]).tolist()
    narrow = generator.integers(0, 0x7F000000, 1000, np.int32)
    halfway = ((narrow.view(np.float32).astype(float) + (narrow + 1).view(np.float32)) / 2).tolist()
    texts = [form % x for x in wide + halfway for form in (b"%r", b"%.18e", b"%.7G", b"-%.3f")]
    edges = b"""
        0 -0 0e999 9007199254740993 9007199254740995 16777217 16777219 4.9e-324 2.2250738585072011e-308 1e-45
        1.1754943e-38 3.4028235677973366e38 3.4028236e38 1.7976931348623158e308 1.8e308 1e99999999999999999999 .5 5.
        +1E+2 nan -Infinity 0x1p3
    """
    return [text.replace(b"--", b"-") for text in texts] + edges.split() + [b" 1 ", b"\t1"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_correctly_rounded(dtype):
    texts = numbers(0)
    with np.errstate(over="ignore"):
        assert (
            tf.io.decode_csv(texts, [dtype(0)])[0].numpy().tobytes() == numerals.parse(texts, np.dtype(dtype)).tobytes()
        )


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_limits(dtype):
    limits = np.iinfo(dtype)
    assert tf.io.decode_csv(f"{limits.min},{limits.max}", [dtype(0)] * 2) == [limits.min, limits.max]
    for text in (limits.min - 1, limits.max + 1, 2**64 + 1, "-", "-+1", "1e2", "1.", "1 1", "1_0"):
        with pytest.raises(tf.errors.InvalidArgumentError, match="record 0 has a bad field 0"):
            tf.io.decode_csv(str(text), [dtype(0)])


def test_the_first_bad_record_is_named():
    lines = ["1,2"] * 5000 + ["1,x", ",2"] + ["1"] * 5000
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"record 5000 has a bad field 1: 'x'.* b'1,x'"):
        tf.io.decode_csv(lines, [tf.zeros([0], tf.int32)] * 2)


def table(generator):
    """Rows of awkward fields, and the records that Python writes for them."""
    rows = [["".join(generator.choices('ab ,"\r\n', k=generator.randrange(4))) for _ in range(3)] for _ in range(300)]
    records = []
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(row)
        records.append(line.getvalue().removesuffix("\r\n").encode())
    return rows, records


def test_records_that_python_wrote():
    rows, records = table(random.Random(0))
    assert np.transpose(tf.io.decode_csv(records, [""] * 3)).tolist() == [[x.encode() for x in row] for row in rows]


def test_mutated_records_are_refused_or_read_as_python_does():
    generator, accepted = random.Random(1), 0
    for record in map(bytearray, table(generator)[1]):
        record[generator.randrange(len(record))] = generator.choice(b'a,"')
        try:
            fields = [x.numpy().decode() for x in tf.io.decode_csv(bytes(record), [""] * 3)]
        except tf.errors.InvalidArgumentError:
            continue
        assert [fields] == list(csv.reader(io.StringIO(record.decode(), newline=""), strict=True))
        accepted += 1
    assert accepted > 50
