"""How runs begin and end, what is linked to them, and Keras."""

import contextlib
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import thalweg as tf
from tests.alias.processes import run_code
from tests.runs.support import steps
from thalweg import runs

pytestmark = pytest.mark.usefixtures("no_courier")


def links(shown):
    return [(x["role"], x["kind"], os.path.relpath(x["path"])) for x in shown["artifacts"]]


def test_statuses(ask):
    for problem in (SystemExit(0), SystemExit(1), KeyboardInterrupt(), ValueError()):
        with contextlib.suppress(type(problem)), runs.Run():
            raise problem
    runs.Run()  # which is dropped
    run = runs.Run()
    expected = ["finished", "failed", "interrupted", "failed", "finished", "running"]
    assert [x["status"] for x in ask("list")] == expected and ask("show", run.uuid)["ended"] is None


def test_compare(ask, command):
    for rate, name in ((0.1, "slow"), (np.float32(0.5), "fast"), (np.inf, "fast")):
        with runs.Run(name, {"rate": rate, "same": tf.constant([1, 2]), "folder": Path("x")}) as run:
            run.log({"loss": 9}, 5)
            run.log({"loss": rate, name: tf.Variable(1)}, np.int32(5))  # as after a restart
            run.log({"loss": 7}, 4)
    assert [line.split() for line in command("sync") and command("compare", "slow", 2).out.splitlines()[3:]] == [
        ["rate", "0.1", "0.5"],
        ["fast", "-", "1", "at", "5"],
        ["loss", "0.1", "at", "5", "0.5", "at", "5"],
        ["slow", "1", "at", "5", "-"],
    ]
    assert ask("compare", 3)[0]["config"] == {"rate": "Infinity", "same": [1, 2], "folder": "x"}
    assert "numbers: 2, 3" in command("show", "fast", status=1).err
    assert "no run" in command("show", "9" * 30, status=1).err
    assert "no metric 'x'" in command("history", 1, "x", status=1).err
    command("show", status=2)


def test_log_in_a_function(command):
    with runs.Run() as run, tf.summary.record_if(False):
        count = tf.function(lambda step: run.log({"x": 1.0}, step))
        for step in range(3):
            count(tf.constant(step))
    assert command("sync") and steps() == [0, 1, 2]


def test_a_function_keeps_its_run(ask):
    def step(count):
        tf.summary.scalar("x", 1.0, count)

    with runs.Run():
        (traced := tf.function(step))(0)
    with runs.Run():
        with pytest.raises(tf.errors.NotFoundError, match="traced with"):
            traced(0)
        tf.function(step)(1)
    assert [x["metrics"]["x"]["step"] for x in ask("compare", 1, 2)] == [0, 1]


def test_bad_calls():
    with runs.Run() as run:
        for metrics, step in (({"x": "1"}, 0), ({"x": tf.ones(2)}, 0), ({1: 1}, 0), ({"x": 1}, 2**63)):
            with pytest.raises(ValueError, match="The metric"):
                run.log(metrics, step)
        with pytest.raises(tf.errors.NotFoundError, match="absent"):
            run.used("absent")
    with pytest.raises(RuntimeError, match="closed"):
        run.log({"x": 1}, 0)
    with pytest.raises(TypeError, match="config a dict"):
        runs.Run("name", "runs.db")
    with tf.Graph().as_default(), pytest.raises(tf.errors.UnimplementedError, match="eager"):
        runs.Run()
    for database in ("", ":memory:", "sqlite://", "sqlite:///x?mode=ro", "mysql://host/name"):
        with pytest.raises(ValueError, match="run log"):
            runs.Run(database=database)


def test_each_way_to_save_and_restore(ask):
    model = tf.train.Checkpoint(v=tf.Variable(tf.range(100.0)))
    sharding = tf.train.experimental.MaxShardSizePolicy(max_shard_size=200)
    run = runs.Run()  # it need not be the default writer
    run.log({"x": 0}, 12)
    tf.train.CheckpointManager(model, "managed", 1).save()
    tf.function(lambda: model.write("traced", tf.train.CheckpointOptions(experimental_sharding_callback=sharding)))()
    tf.saved_model.save(model, "model")
    tf.train.list_variables("managed")
    tf.train.load_variable("traced", "v/.ATTRIBUTES/VARIABLE_VALUE")
    tf.saved_model.load("model")
    tf.compat.v1.train.Saver({"v": model.v}).save(None, "./old")
    model.restore("model")
    tf.compat.v1.train.Saver({"v": model.v}).restore(None, "old")
    list(tf.data.Dataset.range(2).cache("cache"))
    run.used("cache.index")
    run.close()
    model.write("later")
    assert links(shown := ask("show", 1)) == [
        ("made", "checkpoint", "managed/ckpt-1"),
        ("made", "checkpoint", "traced"),
        ("made", "SavedModel", "model"),
        ("used", "checkpoint", "traced"),
        ("used", "SavedModel", "model"),
        ("made", "checkpoint", "old"),
        ("used", "SavedModel", "model"),
        ("used", "checkpoint", "old"),
        ("used", "checkpoint", "cache"),
    ]
    assert {x["step"] for x in shown["artifacts"]} == {12}
    os.rename("model", "moved")
    for path in ("moved", "moved/saved_model.pb", "moved/variables/variables.index"):
        assert [x["role"] for x in ask("which", path)["links"]] == ["made", "used", "used"]


def test_which_run_gets_a_checkpoint(ask, monkeypatch):
    model, older, newer = tf.train.Checkpoint(v=tf.Variable(1.0)), runs.Run(), runs.Run()

    def in_thread():
        model.write("main's")
        with contextlib.closing(runs.Run()):
            model.write("thread's")

    (thread := threading.Thread(target=in_thread)).start()
    thread.join()
    closed, write = threading.Event(), tf._engine.formats.bundle_writer.write_bundle
    monkeypatch.setattr(tf._engine.formats.bundle_writer, "write_bundle", lambda *x: closed.wait() and write(*x))
    with older:
        model.write("late", tf.train.CheckpointOptions(enable_async=True))
    closed.set()
    model.sync()
    newer.close()
    assert [[path for _, _, path in links(x)] for x in ask("compare", 1, 2, 3)] == [["late"], ["main's"], ["thread's"]]


def test_files_and_folders(ask):
    os.mkdir("data")
    Path(odd := "data/table.index").write_text("1")
    with runs.Run() as run:
        run.used(Path("data"))
        run.made(odd)
    assert links(ask("show", 1)) == [("used", "folder", "data"), ("made", "file", odd)]
    Path(odd).write_text("2")
    assert not ask("which", "data", status=1)["links"]


def test_keras_and_the_end_of_a_program(tmp_path, ask):
    code = """
        import atexit
        atexit.register(lambda: run.log({"x": 1}, 1))
        import numpy as np, thalweg as tf
        from thalweg import runs

        run = runs.Run()
        model = tf.keras.Sequential([tf.keras.layers.Dense(2)])
        model.compile("sgd", "mse", metrics=[tf.keras.metrics.F1Score()])
        callbacks = [runs.keras.Metrics(run, every=3), runs.keras.ModelCheckpoint("{epoch}.keras")]
        data = np.eye(2, dtype="float32")[[0, 1, 0, 1]]
        print(model.fit(data, data, 1, 2, verbose=0, callbacks=callbacks).history["loss"][-1])
        raise ValueError
    """
    loss = float(run_code(tmp_path, code, status=1).stdout)
    shown = ask("show", 1)
    assert (shown["status"], shown["metrics"]["loss"]["last"]) == ("failed", loss)
    assert (steps("loss"), steps("batch/loss"), steps("x")) == ([1, 2], [3, 6], [1])
    assert [x["tag"] for x in shown["summaries"]] == ["batch/f1_score", "f1_score"]
    assert links(shown) == [("made", "file", "1.keras"), ("made", "file", "2.keras")]
