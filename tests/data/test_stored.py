"""Datasets that are saved, loaded and snapshotted."""

import itertools
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import thalweg as tf
from tests.data.pipelines import elements
from tests.data.sources import STORED, build, write_records

D = tf.data.Dataset


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbers(iterable, count=None):
    return list(map(int, itertools.islice(iterable, count)))


@pytest.mark.parametrize(("text", "compression"), list(zip(STORED, itertools.cycle(["GZIP", None, "SNAPPY"]))))
def test_round_trip(text, compression):
    (dataset := build(tf, text)).save(Path("saved"), compression)
    loaded = D.load(Path("saved"), compression=compression)
    assert (loaded.element_spec, len(loaded)) == (dataset.element_spec, len(dataset))
    assert elements(tf, loaded) == elements(tf, dataset)


def test_the_committed_sample_loads():
    """It was being replaced when its writer died, so the spec beside the metadata is that of older elements."""
    assert elements(tf, D.load(Path(__file__).parent / "saved_1")) == elements(
        tf, D.from_tensor_slices({"a": ["x", "y"]})
    )


def test_saving_in_a_function_and_over_the_source():
    tf.function(lambda: D.range(3).save("saved"))()
    D.load("saved").map(lambda x: tf.cast(x * 2, tf.int8)).save("saved")
    assert numbers(D.load("saved")) == [0, 2, 4] and D.load("saved").element_spec.dtype == tf.int8


def test_a_failed_save_leaves_the_old_dataset_and_nothing_else():
    D.range(3).save("saved")
    before = sorted(Path().rglob("*"))
    with pytest.raises(tf.errors.InvalidArgumentError):
        D.range(9).map(lambda x: (x, 1 // (x - 7))).save("saved")
    assert sorted(Path().rglob("*")) == before and numbers(D.load("saved")) == [0, 1, 2]


KILLED = """
import os, signal, sys, thalweg as tf
replace, left = os.replace, [int(sys.argv[1])]
def dying(*arguments, **keywords):
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    left[0] -= 1
    replace(*arguments, **keywords)
os.replace = dying
tf.data.Dataset.from_tensor_slices({"a": ["x", "y"]}).save("saved")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("replacements", [1, 2])
def test_a_kill_leaves_the_old_dataset_or_the_new(replacements):
    D.range(2).save("saved")
    assert subprocess.run([sys.executable, "-c", KILLED, str(replacements)]).returncode == -signal.SIGKILL
    assert list(D.load("saved").as_numpy_iterator()) == ([0, 1] if replacements == 1 else [{"a": b"x"}, {"a": b"y"}])


@pytest.mark.parametrize("compression", [None, "SNAPPY"])
def test_damage_is_never_silent(compression):
    dataset = D.range(4).map(lambda x: (x, tf.ragged.range(x)))
    dataset.save("saved", compression)
    loaded, expected = D.load("saved", compression=compression), elements(tf, dataset)
    (path,) = Path().rglob("*.snapshot")
    good = path.read_bytes()
    for at in range(0, len(good), 2):
        for data in (good[:at], good[:at] + bytes([good[at] ^ 0x80]) + good[at + 1 :]):
            path.write_bytes(data)
            try:
                assert elements(tf, loaded) == expected
            except tf.errors.DataLossError as error:
                assert str(path.parent.parent) in error.message
    shutil.rmtree(path.parent)
    with pytest.raises(tf.errors.DataLossError, match="should have 4 elements, but has 0"):
        list(loaded)


def test_mutated_messages_give_elements_or_errors():
    build(tf, STORED[3]).save("saved")
    rng, loaded, (path,) = np.random.default_rng(0), D.load("saved"), Path().rglob("*.snapshot")
    good, refused = list(tf.data.TFRecordDataset(path).as_numpy_iterator()), 0
    for _ in range(300):
        records = list(map(bytearray, good))
        record = records[rng.integers(len(records))]
        record[rng.integers(len(record))] = rng.integers(256)
        write_records(path, map(bytes, records))
        try:
            assert len(list(loaded)) == 2
        except (tf.errors.DataLossError, tf.errors.InvalidArgumentError):
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("spec", [tf.TensorSpec([], tf.int32), tf.TensorSpec([2], tf.int64)])
def test_a_wrong_spec_is_refused(spec):
    D.range(3).save("saved")
    with pytest.raises(tf.errors.InvalidArgumentError, match="the spec"):
        list(D.load("saved", spec))


def test_an_interrupted_save_goes_on_from_its_checkpoint():
    seen = []

    def watched(x):
        seen.append(int(x))
        if len(seen) == 6:
            raise OSError("the source went away")
        return x

    options = tf.data.Options()
    options.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    dataset = D.range(8).map(lambda x: tf.numpy_function(watched, [x], tf.int64)).with_options(options)
    arguments = {"directory": "progress", "max_to_keep": 1, "checkpoint_interval": 3, "step_counter": tf.Variable(0)}
    with pytest.raises(tf.errors.UnknownError):
        dataset.save("saved", checkpoint_args=arguments)
    dataset.save("saved", checkpoint_args=arguments)
    assert numbers(D.load("saved")) == list(range(8)) and seen[6:] == [4, 5, 6, 7]


def test_a_snapshot_is_read_only_once_it_is_whole():
    Path("lines").write_text("1\n2\n3\n")
    dataset = tf.data.TextLineDataset("lines").snapshot("snapshots")
    assert numbers(dataset, 1) == [1] and not list(Path().rglob("*.snapshot"))
    assert numbers(dataset) == [1, 2, 3]
    Path("lines").unlink()
    script = "import thalweg as tf; print(*map(int, tf.data.TextLineDataset('lines').snapshot('snapshots')))"
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1", b"2", b"3"]


@pytest.mark.parametrize("through", ["constant", "variable", "table", "python"])
def test_each_pipeline_has_its_own_snapshot(through):
    def make(value):
        variable, pairs = tf.Variable(value), D.from_tensors((np.int64(0), value))
        table = tf.data.experimental.table_from_dataset(pairs)
        functions = {
            "constant": lambda x: value,
            "variable": lambda x: variable + 0,
            "table": table.lookup,
            "python": lambda x: tf.py_function(lambda: value, [], tf.int32),
        }
        return D.range(1).map(functions[through]).snapshot("snapshots")

    assert [numbers(make(value)) for value in (5, 6, 5)] == [[5], [6], [5]]
    assert len(list(Path("snapshots").iterdir())) == 2


@pytest.mark.parametrize("warm", [False, True])
def test_snapshots_resume_while_writing_and_while_reading(warm):
    def make():
        return D.range(9000).snapshot(
            "snapshots", reader_func=lambda shards: shards.shuffle(9, 1).flat_map(lambda x: x)
        )

    if warm:
        numbers(make().batch(9000).map(tf.size))
    first, second = iter(make()), iter(make())
    head, state = numbers(first, 5), first._serialize_to_tensors()
    second._restore_from_tensors(state)
    assert (rest := numbers(second)) == numbers(first) and sorted(head + rest) == list(range(9000))
    assert sorted(numbers(make())) == list(range(9000))
