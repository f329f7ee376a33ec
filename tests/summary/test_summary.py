"""When events reach their file, and what the functions that write them become."""

import gc
import os
import subprocess
import sys
import threading

import pytest

import thalweg as tf
from tests.summary.programs import NOISE, PROGRAMS, events_in, every_kind
from thalweg._engine.formats import events


def steps_in(folder):
    return [event.step for event in events_in(tf, folder) if event.HasField("summary")]


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs(program, tmp_path):
    program(tf, str(tmp_path))
    assert events_in(tf, tmp_path)[0].file_version == "brain.Event:2" and steps_in(tmp_path)


def test_queue_suffix_and_closing(tmp_path):
    writer = tf.summary.create_file_writer(tmp_path, max_queue=2, filename_suffix="mine")
    with writer.as_default():
        for step, expected in enumerate([0, 0, 3, 3]):
            tf.summary.scalar("x", 1, step)
            assert len(steps_in(tmp_path)) == expected
        writer.close()
        with pytest.raises(tf.errors.NotFoundError, match="closed"):
            tf.summary.scalar("x", 1, 9)
    assert steps_in(tmp_path) == [0, 1, 2, 3] and [path.suffix for path in tmp_path.iterdir()] == [".mine"]
    writer.close()
    with pytest.raises(RuntimeError, match="closed"):
        writer.as_default()


def test_the_shortcut_for_scalars_gives_the_same_events(tmp_path):
    for name, condition in {"direct": None, "ops": True}.items():
        with tf.summary.create_file_writer(tmp_path / name).as_default(tf.Variable(7, dtype=tf.int64)):  # noqa: SIM117
            with tf.summary.record_if(condition), tf.name_scope("layer"):
                for value, step in ((0.1, 2**62), (NOISE.max(), None), (tf.constant(-0.0), tf.constant(-1, tf.int64))):
                    assert tf.summary.scalar("é", value, step, description=str(step))
    direct, ops = ([(x.step, x.summary) for x in events_in(tf, tmp_path / name)] for name in ("direct", "ops"))
    assert direct == ops and len(direct) == 4


def test_an_idle_sink_flushes_by_itself():
    class Sink(events.EventSink):
        stored = threading.Event()

        def store(self, events):
            self.stored.set()

    sink = Sink(10, 0.001)
    for _ in range(2):
        sink.stored.clear()
        sink.add(events.event())
        assert sink.stored.wait(60)


def test_a_dropped_writer_flushes(tmp_path):
    def write():
        tf.summary.create_file_writer(tmp_path).set_as_default(4)
        tf.summary.scalar("x", 1)

    (thread := threading.Thread(target=write)).start()
    thread.join()
    gc.collect()
    assert steps_in(tmp_path) == [4] and tf.summary.experimental.get_step() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks.")
def test_fork_and_uncaught_exception_lose_and_repeat_nothing(tmp_path):
    script = """
import atexit, os, sys
atexit.register(lambda: tf.summary.scalar("x", 1, 3))
import thalweg as tf
tf.summary.create_file_writer(sys.argv[1]).set_as_default()
tf.summary.scalar("x", 1, 1)
if not os.fork():
    tf.summary.scalar("x", 1, 2)
    os._exit(0)
os.wait()
raise KeyError
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=False)
    assert sorted(steps_in(tmp_path)) == [1, 2, 3], done.stderr


def test_events_outlast_a_failed_flush(tmp_path):
    sink = events.EventFile(folder := tmp_path / "logs", 10, 120)
    sink.add(events.event(5, summary={}))
    folder.rename(tmp_path / "moved")
    with pytest.raises(tf.errors.NotFoundError):
        sink.flush()
    folder.mkdir()
    sink.close()
    assert steps_in(folder) == [5] and events_in(tf, folder)[0].file_version


@pytest.mark.parametrize("appends", [True, False])
def test_other_file_systems_are_read_as_they_grow(appends, monkeypatch):
    monkeypatch.setattr(events, "_CANNOT_APPEND", () if appends else ("ram://",))
    with tf.summary.create_file_writer(folder := f"ram://summaries/{appends}").as_default():
        [path] = tf.io.gfile.glob(f"{folder}/*")
        for step in (1, 2):
            tf.summary.scalar("x", 1, step)
            tf.summary.flush()
            assert [event.step for event in tf.compat.v1.train.summary_iterator(path)] == list(range(step + 1))
    tf.io.gfile.rmtree(folder)


def test_a_step_that_records_stays_one_program(tmp_path):
    step, weight = tf.Variable(0, dtype=tf.int64), tf.Variable(NOISE)

    @tf.function(jit_compile=True)
    def train():
        with tf.GradientTape() as tape, tf.summary.record_if(step % 2 == 0):
            every_kind(tf, squares := weight * weight, step)
        weight.assign_sub(0.25 * tape.gradient(squares, weight))
        step.assign_add(1)

    with tf.summary.create_file_writer(tmp_path).as_default():
        for _ in range(3):
            train()
    assert train.get_concrete_function()._runner.whole is not None
    values = [(event.step, value) for event in events_in(tf, tmp_path) for value in event.summary.value]
    losses = {step: tf.make_ndarray(value.tensor) for step, value in values if value.tag == "loss"}
    assert losses == pytest.approx({0: (NOISE**2).max(), 2: (NOISE**2).max() / 16})


def test_tags_in_branches_and_loops_are_those_of_eager_execution(tmp_path):
    def log(x):
        with tf.name_scope("layer"):
            for i in tf.range(x):
                if i > 0:
                    tf.summary.scalar("x", i, 0)

    with tf.summary.create_file_writer(tmp_path).as_default():
        log(tf.constant(2)), tf.function(log)(tf.constant(2))
    assert [value.tag for event in events_in(tf, tmp_path) for value in event.summary.value] == ["layer/x"] * 2


def test_a_trace_collects_each_called_function_once(tmp_path):
    called, earlier = tf.function(lambda x: tf.tanh(x)), tf.function(lambda x: tf.sqrt(x))
    called(1.0), earlier(1.0)
    with tf.summary.create_file_writer(tmp_path).as_default():
        tf.summary.trace_on()
        called(1.0), called(1.0)
        tf.summary.trace_export("trace", 0)
    [data] = events_in(tf, tmp_path)[-1].summary.value[0].tensor.string_val
    assert data.count(b"\x12\x04Tanh") == 1 and b"Sqrt" not in data


def test_a_saved_model_holds_a_writer(tmp_path):
    module = tf.Module()
    module.writer = tf.summary.create_file_writer(tmp_path / "logs", experimental_trackable=True)

    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)])
    def log(step):
        with module.writer.as_default():
            return tf.summary.scalar("x", 1, step)

    module.log = log
    tf.saved_model.save(module, tmp_path / "model")
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.saved_model.load(tmp_path / "model")
    options = tf.saved_model.LoadOptions().allow_files(tmp_path / "logs", write=True)
    assert tf.saved_model.load(tmp_path / "model", options=options).log(8)
    assert steps_in(tmp_path / "logs") == [8]


def test_file_writer(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        v1.summary.image("x", NOISE)
        with v1.summary.FileWriter(tmp_path, graph) as writer:
            writer.add_summary(v1.Summary(), 1)
    with pytest.warns(UserWarning, match="closed"):
        writer.add_summary(v1.Summary(), 2)
    writer.reopen()
    writer.add_summary(v1.Summary(), 3)
    writer.close()
    assert sorted(steps_in(tmp_path)) == [1, 3] and len(list(tmp_path.iterdir())) == 2
    [stored] = [event.graph_def for event in events_in(tf, tmp_path) if event.graph_def]
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString(stored), name="")
        assert len(v1.Summary.FromString(session.run("x:0")).value) == 3
