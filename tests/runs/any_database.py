"""What must hold for both databases. The suites import these tests."""

import math
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sql

import thalweg as tf
from tests.runs.support import query, queued, steps
from tests.summary.programs import NOISE, events_in, every_kind
from thalweg import runs
from thalweg.runs import _database, _delivery, _queue, _records
from thalweg.runs._address import Address

AWKWARD = [
    "",
    "é/損失 🙂",
    "a\0b",
    "\ufdd00041",
    "'; DROP TABLE thalweg_runs; --",
    "%s :x ? %(y)s \\",
    "\x1b[2J\n\u202e",
]
AWKWARD.append(np.random.default_rng(0).bytes(6000).hex())  # too long for an index of PostgreSQL's
STORED = Path(__file__).parent / "format_1"


def logged(count, name="run"):
    with runs.Run(name) as run:
        for step in range(count):
            run.log({"x": step / 2}, step)


def test_odd_numbers_and_large_steps_survive(no_courier, ask):
    numbers = {-(2**63): math.nan, -1: math.inf, 0: -math.inf, 2**53 + 1: 5e-324, 2**63 - 1: 1.7976931348623157e308}
    with runs.Run("odd") as run:
        traced = tf.function(lambda value, step: tf.summary.scalar("traced", value, step))
        for step, value in numbers.items():
            run.log({"x": value}, step)
            traced(tf.constant(value if step < 1 else 0.5), tf.constant(step, tf.int64))
    for tag, finite in {"x": [5e-324, 1.7976931348623157e308], "traced": [0.5, 0.5]}.items():
        expected = list(zip(numbers, ["NaN", "Infinity", "-Infinity", *finite]))
        assert [(x["step"], x["value"]) for x in ask("history", "odd", tag)] == expected
    figures = {"count": 5, "nans": 1, "min": "-Infinity", "max": "Infinity", "step": 2**63 - 1, "last": 0.5}
    assert ask("show", "odd")["metrics"]["traced"] == figures


def test_text_stays_text(no_courier, ask, command):
    name = "".join(AWKWARD) + "\udcff"
    with runs.Run(name, dict.fromkeys(AWKWARD, name)) as run:
        for number, tag in enumerate(AWKWARD):
            run.log({tag: number}, 0)
        tf.summary.text(AWKWARD[-2], "words", 0)
    shown = ask("show", name)
    assert shown["name"] == name and shown["config"] == dict.fromkeys(AWKWARD, name)
    assert [shown["metrics"][tag]["last"] for tag in AWKWARD] == list(range(len(AWKWARD)))
    assert [ask("history", 1, tag)[0]["value"] for tag in AWKWARD] == list(range(len(AWKWARD)))
    for action in (["list"], ["show", 1], ["compare", 1, 1]):
        assert all(line.isprintable() for line in command(*action).out.split("\n"))
    assert command("list").out.count("\n") == 2


def test_every_summary_can_be_exported(no_courier, ask):
    for writer in (tf.summary.create_file_writer("direct"), runs.Run("all")):
        with writer.as_default():
            every_kind(tf, tf.constant(NOISE), 7)
            tf.summary.graph(tf.function(lambda: tf.constant(1)).get_concrete_function().graph)
        writer.close()
    kinds = {x["tag"]: x["kind"] for x in ask("show", "all")["summaries"]}
    expected = {"weights": "histograms", "pictures": "images", "sounds": "audio", "table": "text", "plain": "tensor"}
    assert kinds == expected | {"": "graph_def"} and ask("export", "all", "exported")["events"] == 9

    def contents(folder):
        events = events_in(tf, folder)
        values = [(event.step, x) for event in events for x in event.summary.value]
        found = [(step, x.tag, str(x.metadata), tf.make_ndarray(x.tensor).tolist()) for step, x in values]
        return sorted(found), [len(event.graph_def) for event in events if event.graph_def]

    assert contents("exported") == contents("direct")


def test_checkpoints_are_known_by_their_contents(no_courier, ask):
    def links(path, key="links", status=0):
        return [(x["role"], x["name"]) for x in ask("which", path, status=status)[key]]

    weights = tf.Variable(1.0)
    checkpoint = tf.train.Checkpoint(weights=weights)
    with runs.Run("first"):
        prefix = checkpoint.save("out/ckpt")
    shutil.copytree("out", "kept")
    os.symlink("kept", "link")
    for name in ("second", "third"):
        with runs.Run(name):
            checkpoint.restore("kept/ckpt-1")
            weights.assign_add(len(name))
            checkpoint.write(prefix)
    history = [("made", "first"), ("used", "second"), ("used", "third")]
    spellings = ["kept/", "link/ckpt-1", "out/../kept/ckpt-1.index", "kept/ckpt-1.data-00000-of-00001"]
    for path in (*spellings, f"file://{os.getcwd()}/kept/ckpt-1"):
        assert links(path) == history
    assert links(prefix) == [("made", "third")] and links(prefix, "replaced") == [("made", "first"), ("made", "second")]
    assert [x["role"] for x in ask("show", "second")["artifacts"]] == ["used", "made"]
    assert query("SELECT count(*) FROM thalweg_artifacts") == [(3,)]

    weights.assign(-1)
    checkpoint.write(prefix)  # by no run
    assert links(prefix, status=1) == [] and links("never", "replaced", status=1) == []
    shutil.rmtree("out")
    assert [name for _, name in links(f"./{prefix}.index", "replaced")] == ["first", "second", "third"]


def test_a_file_that_comes_again_adds_nothing(no_courier, command):
    logged(50)
    ((path, contents),) = [(path, path.read_bytes()) for path in queued()]
    for name in (path, path, path.with_name("copy.queue")):
        name.write_bytes(contents)
        command("sync")
    assert steps() == list(range(50)) and not queued()


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_lost_connection_neither_loses_nor_repeats(no_courier, command, monkeypatch, is_committed):
    logged(100)
    monkeypatch.setattr(_delivery, "_BATCH_BYTES", 1000)
    commits, commit = [], sql.engine.default.DefaultDialect.do_commit

    def fail_at_times(dialect, connection):
        commits.append(is_failing := len(commits) % 4 == 3)
        if is_committed or not is_failing:
            commit(dialect, connection)
        if is_failing:
            raise dialect.loaded_dbapi.OperationalError("the line went dead")

    with monkeypatch.context() as patch:
        patch.setattr(sql.engine.default.DefaultDialect, "do_commit", fail_at_times)
        for _ in range(2):
            assert "the line went dead" in command("sync", status=1).err
    assert 0 < len(steps()) < 100
    command("sync")
    assert steps() == list(range(100))


def test_competing_deliveries(no_courier, monkeypatch):
    for _ in range(3):
        logged(50)
    monkeypatch.setattr(_delivery, "_BATCH_BYTES", 1000)
    deliveries = [_delivery.Delivery(Address()) for _ in range(4)]
    for thread in (threads := [threading.Thread(target=delivery.run) for delivery in deliveries]):
        thread.start()
    for thread in threads:
        thread.join()
    assert steps() == sorted([*range(50)] * 3) and sum(x.delivered for x in deliveries) == 153
    assert query("SELECT status FROM thalweg_runs") == [("finished",)] * 3


def test_bad_events_are_set_aside(no_courier, command, ask, monkeypatch):
    monkeypatch.setattr(_delivery, "LARGEST_EVENT", 1000)
    with runs.Run() as run:
        bad = [
            b"?",
            b"E\xff",
            b"S",
            _records.note("link", kind=None, fingerprint="0"),
            _records.scalar("y" * 999, 0, 0),
        ]
        for step, record in enumerate([*bad, b"first", b"second"]):
            run.log({"x": step}, step)
            run._sink.put(record)
        run.log({"x": 7}, 7)
    data = bytearray((path := queued()[0]).read_bytes())
    data[data.index(b"first")] ^= 1
    data[data.index(b"second") - 11] ^= 1  # its length
    path.write_bytes(data + b"torn")
    errors = command("sync", status=1).err
    assert steps() == list(range(8)) and not queued()
    assert errors.count("set aside") == len(queued("*.rejected")) == ask("show", 1)["rejected"] == 8
    assert {path.read_bytes() for path in queued("*.rejected")} > {*bad, b"torn"}
    assert "8 events" in command("show", 1).err


def test_a_newer_database_is_refused(no_courier, command):
    logged(1)
    command("sync")
    query(f"UPDATE thalweg_format SET version = {_database.FORMAT_VERSION + 1}")
    logged(1)
    for action in ("list", "sync"):
        assert f"has format {_database.FORMAT_VERSION + 1}" in command(action, status=1).err
    assert len(queued()) == 1


def test_a_newer_queue_is_left_alone(no_courier, command):
    logged(1, "newer")
    logged(2)
    newer, version = queued()[0], _queue.FORMAT_VERSION
    newer.write_bytes(newer.read_bytes().replace(b"queue %d" % version, b"queue %d" % (version + 1)))
    assert f"has format {version + 1}" in command("sync", status=1).err
    assert queued() == [newer] and steps() == [0, 1]


def check_stored_run(shown):
    assert (shown["name"], shown["status"], shown["config"]) == ("stored", "finished", {"rate": 0.1})
    assert {tag: x["last"] for tag, x in shown["metrics"].items()} == {"a\0é": "NaN", "loss": 0.25}
    assert [x["kind"] for x in (*shown["summaries"], *shown["artifacts"])] == ["text", "checkpoint"]


def test_a_stored_queue_is_delivered(command, ask):
    command("sync", "--queue", shutil.copytree(STORED, "stored"))
    check_stored_run(ask("show", "stored"))
    assert ask("which", tf.train.Checkpoint(v=tf.Variable(1.0)).write("same"))["links"][0]["name"] == "stored"


def test_reading_creates_nothing(command):
    for action in (["list"], ["show", 1], ["compare", 1, 2], ["history", 1, "x"], ["which", "."], ["export", 1, "out"]):
        printed = command(*action, status=1)
        assert "no run log" in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert "Delivered 0" in command("sync").out and "no run log" in command(status=1).err
    assert not os.listdir()


__all__ = [name for name in dir() if name.startswith("test_")]
