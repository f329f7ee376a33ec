"""tf.profiler. Counts and structure are checked, never how long anything takes."""

import gc
import gzip
import json
import threading
import weakref

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.base import timeline
from thalweg._engine.compiler.strips import Cores
from thalweg._engine.core.context import OBSERVERS
from thalweg._engine.formats import schemas
from thalweg._engine.targets.cpu import codegen, jit, target
from thalweg._engine.targets.cpu.machine import Machine

profiler = tf.profiler.experimental


@pytest.fixture(autouse=True)
def nothing_is_left_on():
    yield
    assert not timeline.RECORDINGS
    assert "profiler" not in OBSERVERS


def normal(*shape):
    return tf.constant(np.random.default_rng(0).standard_normal(shape, np.float32))


def spans(logdir):
    (path,) = logdir.glob("plugins/profile/*/*.trace.json.gz")
    return [x for x in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"] if x["ph"] == "X"]


def rows_of(call, options=None):
    profiler.start("", options)
    try:
        call()
    finally:
        profiler.stop(save=False)
    return profiler.kernel_times()


def with_ancestors(events):
    """Each event with those around it. Viewers need a thread's spans to nest."""
    around = {}
    for event in events:
        start = round(event["ts"] * 1e3)
        end, stack = start + round(event["dur"] * 1e3), around.setdefault(event["tid"], [])
        while stack and stack[-1][0] < end:
            assert stack.pop()[0] <= start
        yield event, [x for _, x in stack]
        stack.append((end, event))


def test_a_profile_shows_everything_and_nests(tmp_path, capsys):
    @tf.function
    def step(x):
        y = tf.nn.relu(x @ x)
        return tf.strings.as_string(y[0, 0]), tf.unique(y[0])[0]

    x = normal(96, 96)
    with profiler.Profile(tmp_path):
        for number in range(3):
            with profiler.Trace("train", step_num=number) as trace:
                step(x)
                trace.set_metadata(loss=float("nan"))
        x + x
    events = spans(tmp_path)
    found = {(event["cat"], event["name"]): [x["cat"] for x in outer] for event, outer in with_ancestors(events)}
    assert found["kernel", "MatMul+Relu"][:3] == ["user", "function", "native"]
    assert found["host", "AsString"] == found["host", "Unique"] == ["user", "function"]
    assert found["eager", "AddV2"] == []
    assert {("compile", "trace step"), ("compile", "compile step")} <= found.keys()
    assert [x["args"] for x in events if x["cat"] == "user"] == [{"step_num": n, "loss": "nan"} for n in range(3)]
    (path,) = tmp_path.glob("plugins/profile/*/*.xplane.pb")
    (plane,) = schemas.message("profiler.XSpace").FromString(path.read_bytes()).planes
    names = [plane.event_metadata[x.metadata_id].name for line in plane.lines for x in line.events]
    assert names == [x["name"] for x in events]

    (row,) = [row for row in profiler.kernel_times() if row.op == "MatMul+Relu"]
    assert (row.flops, row.source) == (3 * 2 * 96**3, f"{__file__}:{step.python_function.__code__.co_firstlineno + 2}")
    assert row.floor_seconds > 0
    assert row.share_of_peak == row.floor_seconds / row.seconds
    (table,) = tmp_path.glob("plugins/profile/*/*.kernels.txt")
    assert "MatMul+Relu" in table.read_text()
    assert "of peak" in capsys.readouterr().err


def test_a_compiled_function_keeps_its_bits_and_its_random_stream(compiled):
    def history(profiled_turns):
        tf.random.set_seed(1)
        weights = tf.Variable(normal(64, 64))

        @tf.function
        def step(x):
            noise = tf.random.normal(tf.shape(x)) + tf.sin(tf.cast(tf.range(tf.shape(x)[0]), tf.float32))[:, None]
            return weights.assign_sub(0.01 * tf.matmul(x, tf.tanh((x + noise) @ weights), transpose_a=True)) + 0

        results = []
        for turn, rows in enumerate([70, 90, 70, 110, 70]):

            def call(rows=rows):
                results.append(step(normal(rows, 64)).numpy().tobytes())

            if turn not in profiled_turns:
                call()
            else:
                assert sum(row.flops for row in rows_of(call)) == 4 * rows * 64 * 64
        return results

    expected = history(())
    assert not any(region.timed or "cyclecounter" in region.code.source for region in compiled)
    assert history((2, 3)) == expected
    tf.random.set_seed(None)


def test_kernels_in_loops_and_branches_are_counted_as_they_run():
    @tf.function(jit_compile=True)
    def halve(x, limit):
        turns = tf.constant(0)
        while turns * turns < limit:
            x = x @ x if turns % 3 == 0 else tf.sin(x)
            turns += 1
        return x

    rows = rows_of(lambda: [halve(normal(16, 16) / 16, tf.constant(limit)) for limit in (49, 0, 4)])
    runs = {op: sum(row.runs for row in rows if op in row.op) for op in ("MatMul", "Sin")}
    assert runs == {"MatMul": 3 + 1, "Sin": 4 + 1}


def test_strips_share_their_time_among_their_kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(target, "cores", lambda: Cores(2, 2**19))
    first, second = normal(3, 3, 32, 32), normal(3, 3, 32, 32)
    layers = tf.function(lambda x: tf.nn.conv2d(tf.nn.relu(tf.nn.conv2d(x, first, 1, "SAME")), second, 1, "SAME"))
    with profiler.Profile(tmp_path):
        layers(normal(32, 16, 16, 32))
    events = list(with_ancestors(spans(tmp_path)))
    chains = [event for event, _ in events if event["name"].startswith("strips")]
    inner = [event for event, outer in events if any(x is y for x in outer for y in chains)]
    assert chains
    assert sum(x["dur"] for x in inner) == pytest.approx(sum(x["dur"] for x in chains))
    assert sum(row.flops for row in profiler.kernel_times()) == 2 * 8 * 32 * 16 * 16 * 32 * 32  # Winograd's count


@pytest.mark.parametrize(
    ("function", "op", "elements"),
    [
        (lambda x: x * x + x[0], "Mul", 2 * 512 * 64),
        (lambda x: tf.exp(x[:8]), "Exp", 2 * 8 * 64),
        (lambda x: tf.reduce_max(x, 1), "Max", 512 * 64 + 512),
        (lambda x: tf.gather(x, [5, 1, 300]), "GatherV2", 2 * 3 * 64 + 3),
    ],
)
def test_bytes_are_those_that_are_touched(function, op, elements):
    rows = rows_of(lambda: tf.function(function, jit_compile=True)(normal(512, 64)))
    assert max(row.bytes for row in rows if op in row.op) == 4 * elements


def test_eager_ops_are_recorded_even_with_plans_unless_the_level_is_1():
    x, large = normal(4), normal(128, 128)

    def program():
        for _ in range(40):
            tf.exp(x) + x
        large @ large

    program()
    rows = rows_of(program)
    assert {(x.op, x.runs) for x in rows if x.kind == "eager"} == {("Exp", 40), ("AddV2", 40), ("MatMul", 1)}
    assert all(x.source.startswith(__file__) and x.seconds >= 0 for x in rows if x.op != "prologue")
    assert all((x.floor_seconds is None) == (x.kind != "kernel") for x in rows)
    assert "eager" not in {x.kind for x in rows_of(program, profiler.ProfilerOptions(host_tracer_level=1))}
    assert rows_of(program, profiler.ProfilerOptions(host_tracer_level=0)) == []
    assert rows_of(program, profiler.ProfilerOptions(delay_ms=10**9)) == []


def test_other_threads_and_failed_calls_are_recorded(tmp_path):
    look = tf.function(lambda i: tf.gather(tf.range(4.0), i), jit_compile=True)
    with profiler.Profile(tmp_path):
        with pytest.raises(tf.errors.InvalidArgumentError):
            look(tf.constant([9]))
        thread = threading.Thread(target=look, args=[tf.constant([1])])
        thread.start()
        thread.join()
    assert len({x["tid"] for x in spans(tmp_path) if x["cat"] == "function"}) == 2
    assert {row.runs for row in profiler.kernel_times() if row.kind == "kernel"} == {1}


def test_a_profile_is_bounded_and_keeps_no_variable(monkeypatch, caplog):
    variable = tf.Variable(normal(8))
    storage, functions = weakref.ref(variable._storage.lock), [tf.function(variable.assign_add, jit_compile=True)]
    rows_of(lambda: functions.pop()(normal(8)))
    del variable
    gc.collect()
    assert storage() is None
    monkeypatch.setattr(timeline, "MOST_EVENTS", 5)
    x = normal(2)
    assert [row.runs for row in rows_of(lambda: [tf.exp(x) for _ in range(8)])] == [5]
    assert "last 3 events" in caplog.text


def test_profiles_do_not_overwrite_each_other(tmp_path):
    for _ in range(3):
        with profiler.Profile(str(tmp_path)):
            pass
    assert len(list(tmp_path.glob("plugins/profile/*/*.trace.json.gz"))) == 3


@pytest.mark.parametrize("finish", [tf.summary.trace_off, lambda: tf.summary.trace_export("graph", step=0)])
def test_a_summary_trace_takes_a_profile(tmp_path, finish):
    tf.summary.trace_on(profiler=True, profiler_outdir=str(tmp_path))
    tf.function(tf.exp)(normal(2))
    finish()
    assert "function" in {x["cat"] for x in spans(tmp_path)}


def test_misuse_is_named(tmp_path):
    with pytest.raises(tf.errors.UnavailableError, match="no profile"):
        profiler.stop()
    with profiler.Profile(tmp_path), pytest.raises(tf.errors.AlreadyExistsError):
        profiler.start(tmp_path)
    with pytest.raises(TypeError, match="logdir"):
        profiler.start(3)
    with pytest.raises(ValueError, match="host_tracer_level"):
        profiler.start(tmp_path, profiler.ProfilerOptions(host_tracer_level=7))
    with pytest.raises(tf.errors.UnimplementedError, match=r"server\.start"):
        profiler.server.start(0)
    with pytest.raises(tf.errors.UnimplementedError, match=r"client\.trace"):
        profiler.client.trace("", str(tmp_path), 1)
    with pytest.raises(tf.errors.UnimplementedError, match=r"client\.monitor"):
        profiler.client.monitor("", 1)


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "arm64-apple-macosx"])
def test_timers_on_aarch64_read_a_counter_that_user_mode_may(triple, compiled):
    tf.function(tf.exp, jit_compile=True)(normal(8))
    machine = Machine(triple, "", "", 128, 32, threads=1)
    code = jit.object_code(codegen.generate(compiled[0].schedule, machine, timed=True).source, machine)
    instructions = set(np.frombuffer(code, "<u4", len(code) // 4) >> 5 << 5)  # without the register that they write
    assert 0xD53BE040 in instructions  # mrs CNTVCT_EL0
    assert 0xD53B9D00 not in instructions  # mrs PMCCNTR_EL0, which traps
