"""The datasets of files, and tf.data.experimental."""

import gzip
import itertools
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import thalweg as tf
from tests.data.pipelines import elements
from tests.data.sources import BAD, CASES, build, make_files, write_records
from thalweg._engine.base import settings
from thalweg._engine.pipelines.running import opened

D, X = tf.data.Dataset, tf.data.experimental
TABLE = b'name,size\nash,1\n"elm, old",2\n'
ROWS = [(b"ash", 1), (b"elm, old", 2)]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    make_files(tmp_path)
    monkeypatch.chdir(tmp_path)


def file_of(data, name="table.csv"):
    Path(name).write_bytes(data)
    return Path(name)


def listed(dataset):
    return list(dataset.as_numpy_iterator())


def outcomes(dataset):
    """Each element, or the message of the error in its place."""
    iterator, found = dataset.as_numpy_iterator(), []
    while True:
        try:
            found.append(next(iterator))
        except tf.errors.OpError as error:
            found.append(f"{type(error).__name__}: {error.message}")
        except StopIteration:
            return found


@pytest.mark.parametrize("text", CASES)
def test_resuming_gives_the_same_elements(text):
    first, second = iter(build(tf, text)), iter(build(tf, text))
    head = elements(tf, itertools.islice(first, 2))
    second._restore_from_tensors(first._serialize_to_tensors())
    assert head + elements(tf, second) == elements(tf, build(tf, text))


@pytest.mark.parametrize("text", BAD)
def test_bad_pipelines_are_refused(text):
    with pytest.raises((tf.errors.OpError, ValueError, TypeError)):
        list(build(tf, text))


def test_parallel_reads_take_turns():
    expected = b"00 10 11 12 30 13 31 40 50 41 51 42".split()
    assert listed(build(tf, "Records(recs, num_parallel_reads=2)")) == expected


@pytest.mark.parametrize("reads", [None, 1])
def test_damage_comes_after_the_good_records_and_ends_only_its_file(reads):
    data = bytearray(Path("1.rec").read_bytes())
    data[2 * 18 + 12] ^= 1
    dataset = tf.data.TFRecordDataset([file_of(data, "bad"), "missing", "3.rec"], num_parallel_reads=reads)
    *good, damage, absence, _, _ = outcomes(dataset)
    assert good == [b"10", b"11"] and damage.startswith("DataLossError: bad is damaged at offset 36")
    assert absence.startswith("NotFoundError") and listed(dataset.ignore_errors()) == [b"10", b"11", b"30", b"31"]


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("reader", [tf.data.TextLineDataset, lambda name, packing: X.CsvDataset(name, [0], packing)])
def test_blocks_end_in_the_same_places_after_a_restore(reader, compression):
    data = b"".join(b"%d\r\n" % number for number in range(120_000))
    name = file_of(gzip.compress(data, 1) if compression else data)
    first, second = (opened(reader(name, compression)._variant_tensor.numpy()) for _ in range(2))
    first.next()
    second.restore(first.save())
    ours, theirs = ([block.columns[0].tolist() for block in iter(stage.next, None)] for stage in (first, second))
    assert ours == theirs and len(ours) > 1 and int(ours[-1][-1]) == 119_999


@pytest.mark.parametrize(
    "data",
    [
        TABLE,
        b"\xef\xbb\xbf" + TABLE,
        b'\xef\xbb\xbf"name"' + TABLE[4:],
        TABLE.replace(b"\n", b"\r\n"),
        TABLE.replace(b"\n", b"\r"),
        b"\n" + TABLE.replace(b"\n", b"\n \n\n"),
        TABLE[:-1],
    ],
)
def test_tables_as_people_save_them(data):
    assert listed(X.CsvDataset(file_of(data), ["", 0], header=True)) == ROWS
    (batch,) = X.make_csv_dataset(file_of(data), 9, shuffle=False, num_epochs=1).as_numpy_iterator()
    assert list(zip(batch["name"], batch["size"])) == ROWS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"name;size\nash;1\n", r"table.csv, line \d: .* pass field_delim=';'"),
        (b"name\tsize\nash\t1\n", r"table.csv, line \d: .* pass field_delim='\\t'"),
        (TABLE + b'\n"a\nb",3\noak\n', "table.csv, line 7: the row has 1 field"),
        (TABLE + b'"oak,3\nyew,4\n', "table.csv, line 4: a quoted field must be closed"),
        (b"Trees\n" + TABLE, "table.csv, line 2: "),
        (TABLE.decode().encode("utf-16"), "table.csv .* is UTF-16"),
        (gzip.compress(TABLE, mtime=0), "table.csv .* compression_type='GZIP'"),
    ],
)
def test_other_tables_are_explained(data, message):
    for make in (lambda x: X.CsvDataset(x, ["", 0], header=True), lambda x: X.make_csv_dataset(x, 9, num_epochs=1)):
        with pytest.raises((tf.errors.InvalidArgumentError, ValueError), match=message):
            list(make(file_of(data)))


def test_names_that_differ_in_case_are_suggested():
    with pytest.raises(ValueError, match=r"table\.csv.* Did you mean 'Size'"):
        X.make_csv_dataset(file_of(TABLE.title()), 9, label_name="size")


def test_doubtful_rows_keep_their_meaning_but_are_reported(caplog):
    dataset = X.make_csv_dataset(file_of(TABLE + b"oak,n/a\n,\n"), 9, shuffle=False, num_epochs=1)
    assert listed(dataset)[0]["size"].tolist() == [b"1", b"2", b"n/a", b""]
    assert "line 4: 'n/a' is not a number" in caplog.text and "line 5: the row has only delimiters" in caplog.text


def test_each_bad_row_gives_its_own_error():
    found = outcomes(X.CsvDataset("bad.csv1", [tf.int32, tf.string]))
    assert found[:1] + found[5:] == [(1, b"a"), (4, b"f"), (5, b"g")]
    assert [message.split(": ")[1] for message in found[1:5]] == [f"bad.csv1, line {line}" for line in range(2, 6)]


def test_fields_may_be_long_and_in_any_encoding():
    field = b"\xe9\x85\0" * 200_000
    assert listed(X.CsvDataset(file_of(field + b",1"), ["", 0])) == [(field, 1)]


def test_lines_as_people_save_them():
    assert listed(tf.data.TextLineDataset(file_of(b"\xef\xbb\xbfa\r\n\r\nb"))) == [b"a", b"", b"b"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="carriage returns"):
        list(tf.data.TextLineDataset(file_of(b"a\rb\r")))


def test_mutated_tables_give_rows_or_errors():
    rng, good = np.random.default_rng(0), Path("a.csv").read_bytes()
    dataset = X.CsvDataset("table.csv", [0, np.int64(0), 0.0, "", "", tf.float64], header=True, na_value="NA")
    for _ in range(300):
        data = np.frombuffer(good, np.uint8).copy()
        data[rng.integers(len(data), size=3)] = rng.choice(list(b'",\r\n\0\xff9 '), 3)
        file_of(data[: rng.integers(len(data) // 2, len(data))].tobytes())
        for found in outcomes(dataset):
            assert len(found) == 6 or found.startswith("InvalidArgumentError: table.csv")


@pytest.mark.parametrize("query", ["delete from t returning a", "attach 'new' as other", "vacuum into 'new'"])
def test_queries_can_only_read(query):
    before = Path("db").read_bytes()
    (message,) = outcomes(X.SqlDataset("sqlite", "db", query, tf.int64))
    assert "authoriz" in message and Path("db").read_bytes() == before and not Path("new").exists()


@pytest.mark.parametrize(
    "text",
    [
        "Lines(texts, num_parallel_reads=2)",
        "X.CsvDataset('1.txt', [0])",
        "X.SqlDataset('sqlite', 'db', 'select 1', tf.int64)",
        "D.range(2).snapshot('model/snapshots')",
    ],
)
def test_a_loaded_model_keeps_to_its_limits_on_files(text):
    model = tf.Module()
    model.first = tf.function(lambda: next(iter(build(tf, text))), input_signature=[], autograph=False)
    tf.saved_model.save(model, "model")
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.saved_model.load("model").first()


def test_a_failed_write_leaves_the_old_records():
    with pytest.raises(tf.errors.DataLossError):
        X.TFRecordWriter("0.rec").write(tf.data.TFRecordDataset("cut"))
    assert listed(tf.data.TFRecordDataset("0.rec")) == [b"00"]


def test_indexing_makes_only_one_element():
    assert X.at(D.range(10**15).map(lambda x: x * 2).batch(2), 10**14).numpy().tolist() == [4 * 10**14, 4 * 10**14 + 2]
    shuffled = D.range(9).shuffle(2)
    assert sorted(int(X.at(shuffled, index)) for index in range(9)) == list(range(9))


def test_debug_mode_calls_functions_eagerly(monkeypatch):
    monkeypatch.setattr(settings.PROCESS, "debug_datasets", False)
    X.enable_debug_mode()
    seen = []

    def watched(x):
        if tf.executing_eagerly():
            seen.append((int(x), threading.current_thread()))
        return {"x": tf.sparse.from_dense([x + 1])}

    dataset = D.range(3).interleave(lambda x: D.range(x).map(watched, 2), 2, num_parallel_calls=2).prefetch(2)
    assert [int(element["x"].values[0]) for element in dataset] == [1, 1, 2]
    assert seen == [(x, threading.current_thread()) for x in (0, 0, 1)]


def test_tensorflow_1_reads_files_in_a_session():
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        lines = v1.data.TextLineDataset("1.txt").skip(1).make_one_shot_iterator().get_next()
        table = v1.data.experimental.make_csv_dataset("a.csv", 2, shuffle=False).make_one_shot_iterator().get_next()
        assert session.run(lines) == b"11" and session.run(table)["id"].tolist() == [1, 2]


def _loaded(count):
    D.range(count).map(lambda x: tf.fill([250], 1.0)).save(f"saved{count}", "SNAPPY")
    return D.load(f"saved{count}", compression="SNAPPY")


STREAMS = {
    "records": lambda n: tf.data.TFRecordDataset(write_records(f"many{n}", [b"x" * 1000] * n, "GZIP"), "GZIP"),
    "lines": lambda n: tf.data.TextLineDataset(file_of((b"x" * 1000 + b"\n") * n, f"many{n}")),
    "table": lambda n: X.CsvDataset(file_of((b"x" * 1000 + b",1\n") * n, f"many{n}"), ["", 0]),
    "saved": _loaded,
}


@pytest.mark.parametrize("kind", STREAMS)
def test_ten_times_the_data_takes_no_more_memory(kind):
    def peak(count):
        dataset = STREAMS[kind](count).shuffle(100).batch(32).prefetch(2)
        tracemalloc.start()
        try:
            assert sum(1 for _ in dataset) == count // 32
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(320)  # compiles
    assert peak(32_000) < peak(3200) + 2**20  # the files differ by 29 MB
