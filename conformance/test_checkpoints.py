"""Checkpoints and meta graphs cross between Thalweg and TensorFlow in both directions, and behave alike."""

import collections
import itertools
import re
import shutil
import threading
import time
from unittest import mock

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.checkpoints.steps import before_each_step

pytestmark = pytest.mark.filterwarnings("ignore")
crossing = pytest.mark.parametrize(
    ("writer", "reader"), [(thalweg, tensorflow), (tensorflow, thalweg)], ids=["to TensorFlow", "from TensorFlow"]
)
GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
Pair = collections.namedtuple("Pair", "left right")


def alike(program):
    """Makes a test of `program(tf, folder)`, whose results must be the same on both."""

    def test(tmp_path):
        ours, theirs = (program(tf, tmp_path / tf.__name__) for tf in (thalweg, tensorflow))
        np.testing.assert_equal(ours, theirs)

    return test


def outcome(action):
    try:
        action()
    except Exception as error:
        return type(error).__name__
    return "ok"


def contents(tf, prefix):
    reader = tf.train.load_checkpoint(str(prefix))
    keys = reader.get_variable_to_dtype_map().items()
    return {key: (dtype.name, np.asarray(reader.get_tensor(key)).tolist()) for key, dtype in keys if key != GRAPH}


def model_of(tf, seed):
    class Note(tf.train.experimental.PythonState):
        text = f"é{seed}".encode()

        def serialize(self):
            return self.text

        def deserialize(self, string_value):
            self.text = string_value

    model, values = tf.Module(), np.random.default_rng(seed).uniform(0, 9, (3, 2))
    kinds = ("float32", "float16", "bfloat16", "complex128", "int8", "uint64", "bool")
    model.typed = {kind: tf.Variable(tf.cast(values, kind)) for kind in kinds}
    model.nested = [1, {"a/b.c": tf.Variable([b"", b"\0" * 200 * seed], name="text")}, (2, []), (3, 4)]
    model.large = tf.Variable(np.tile(values, (20, 10)))
    model.pair = Pair(tf.Variable(seed), model.typed["int8"])
    model.generator, model.note, model.itself = tf.random.Generator.from_seed(seed), Note(), model
    model.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    model.dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, 4)
    model.table.insert(["key"], tf.constant([seed], tf.int64))
    model.dense.insert(tf.constant([seed], tf.int64), [0.5])
    model.optimiser = tf.compat.v1.train.MomentumOptimizer(0.5, 0.5)
    model.optimiser.apply_gradients([(tf.constant(values, tf.float32), model.typed["float32"])])
    return model


@alike
def test_keys_values_and_graph(tf, folder):
    prefix = tf.train.Checkpoint(model_of(tf, 1), extra=tf.Variable(1)).save(str(folder / "c"))
    graph = str(tensorflow.train.CheckpointView(prefix)._object_graph_proto)
    graph = re.sub(r"Momentum_\d+", "Momentum", graph)  # TensorFlow counts the optimisers of earlier tests
    return contents(tf, prefix), graph, (folder / "checkpoint").read_text(), tf.train.list_variables(prefix)


@crossing
@pytest.mark.parametrize("shard_size", [None, 400])
def test_objects_cross(tmp_path, writer, reader, shard_size):
    shard_size = shard_size and (16 if writer is thalweg else shard_size)  # TensorFlow's policy hangs on tiny sizes
    policy = shard_size and writer.train.experimental.MaxShardSizePolicy(shard_size)
    options = writer.train.CheckpointOptions(experimental_sharding_callback=policy)
    prefix = writer.train.Checkpoint(m=model_of(writer, 1)).save(str(tmp_path / "a"), options)
    loaded = reader.train.Checkpoint(m=model_of(reader, 2))
    loaded.restore(reader.train.latest_checkpoint(str(tmp_path))).assert_consumed()
    assert contents(reader, loaded.write(str(tmp_path / "b"))) == contents(writer, prefix)
    assert (len(list(tmp_path.glob("a*.data*"))) > 10) == bool(shard_size)


@crossing
def test_many_tensors_and_far_slices(tmp_path, writer, reader):
    prefix, names = str(tmp_path / "c"), [f"{i}{'x' * 300}" for i in range(1000)]
    bounds = list(itertools.pairwise([0, 63, 64, 8191, 8192, 1_100_000]))
    specs = [""] * len(names) + [f"1100000 1 {start},{stop - start}:-" for start, stop in bounds]
    tensors = [*range(len(names)), *(np.arange(*pair, dtype=np.int32)[:, None] for pair in bounds)]
    writer.raw_ops.SaveV2(prefix=prefix, tensor_names=names + ["ÿ"] * 5, shape_and_slices=specs, tensors=tensors)
    loaded = reader.train.load_checkpoint(prefix)
    assert list(map(loaded.get_tensor, names)) == list(range(1000))
    np.testing.assert_array_equal(loaded.get_tensor("ÿ").ravel(), np.arange(1_100_000))


def test_tensorflow_loads_every_state_of_an_overwrite(tmp_path):
    def build(tf, value):
        return tf.train.Checkpoint(a=tf.Variable(value), b=tf.Variable([value] * 9))

    prefix, copies, seen = build(thalweg, 1).write(tmp_path / "live" / "c"), [], []
    with before_each_step(lambda _: copies.append(shutil.copytree(tmp_path / "live", tmp_path / str(len(copies))))):
        build(thalweg, 2).write(prefix)
    for folder in copies:
        (loaded := build(tensorflow, 0)).read(str(folder / "c")).assert_consumed()
        (version,) = {int(loaded.a), *loaded.b.numpy()}
        seen.append(version)
    assert (seen, set(seen)) == (sorted(seen), {1, 2})


@alike
def test_deferred_restore_and_statuses(tf, folder):
    def verdicts(status):
        checks = status.assert_consumed, status.assert_existing_objects_matched, status.assert_nontrivial_match
        return [outcome(check) for check in checks]

    saved = tf.train.Checkpoint(w=tf.Variable(1.0), inner=tf.train.Checkpoint(items=[tf.Variable(2), tf.Variable(3)]))
    saved.optimiser = tf.compat.v1.train.AdamOptimizer()
    saved.optimiser.apply_gradients([(tf.constant(2.0), saved.w)])
    prefix, loaded = saved.save(str(folder / "c")), tf.train.Checkpoint()
    results = [verdicts(loaded.restore(None)), verdicts(status := loaded.restore(prefix))]
    loaded.inner = tf.train.Checkpoint()
    loaded.inner.items = [tf.Variable(0)]
    loaded.inner.items.append(tf.Variable(0))
    loaded.optimiser, loaded.w = tf.compat.v1.train.AdamOptimizer(), tf.Variable(0.0)
    results += [
        verdicts(status),
        [int(x) for x in loaded.inner.items],
        loaded.optimiser.get_slot(loaded.w, "m").numpy(),
    ]
    tf.function(lambda: loaded.optimiser.apply_gradients([(tf.constant(1.0), loaded.w)]) and None)()
    results += [verdicts(status), round(float(loaded.w), 6), int(loaded.save_counter)]
    loaded.more = tf.Variable(0)
    written = tf.train.Checkpoint(w=tf.Variable(1.0)).write(str(folder / "written"))
    return [
        *results,
        verdicts(status),
        verdicts(tf.train.Checkpoint(w=tf.Variable(0.0)).read(written)),
        verdicts(tf.train.Checkpoint(w=tf.Variable(0.0)).restore(written)),
        verdicts(tf.train.Checkpoint(other=tf.Variable(0.0)).read(written).expect_partial()),
        outcome(lambda: tf.train.Checkpoint(w=tf.Variable([0.0])).read(written)),
        outcome(lambda: tf.train.Checkpoint(w=tf.Variable(0)).read(written)),
        outcome(lambda: loaded.restore(str(folder / "missing"))),
        outcome(lambda: tf.train.Checkpoint(number=1)),
        outcome(lambda: tf.train.Checkpoint(loaded, w=tf.Variable(0.0))),
    ]


@alike
def test_views(tf, folder):
    saved = tf.train.Checkpoint(a=tf.Variable(1), b=[tf.Variable(2), {"c": tf.Variable(3)}])
    view, other = (
        tf.train.CheckpointView(saved.write(str(folder / "c"))),
        tf.train.Checkpoint(b=[saved.a], d=saved.b[0]),
    )
    matched, stored, present = view.diff(other)
    children = tf.train.TrackableView.children(saved)
    found = len(tf.train.TrackableView(saved).descendants())
    return view.descendants(), view.children(2), list(matched), stored, len(present), list(children), found


@alike
def test_manager(tf, folder):
    step, results, clock = tf.Variable(0), [], [1000.0]
    options = {"step_counter": step, "checkpoint_interval": 2, "init_fn": lambda: results.append("init")}
    with mock.patch.object(time, "time", lambda: clock[0]):
        for _ in range(2):
            manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=step), str(folder), 2, 1, "m", **options)
            results.append(manager.restore_or_initialize())
            for i in range(9):
                clock[0] += 700
                step.assign_add(1)
                results += [manager.save(step if i % 3 else None, check_interval=i != 3), manager.checkpoints]
    names = sorted(path.name for path in folder.iterdir())
    return str(results).replace(str(folder), ""), names, (folder / "checkpoint").read_text()


def training(tf, with_iterator):
    state = tf.train.Checkpoint(
        weights=[tf.Variable(tf.random.stateless_normal(shape, [1, 2])) for shape in ([4, 8], [8, 1])],
        optimiser=tf.compat.v1.train.AdamOptimizer(0.01),
        generator=tf.random.Generator.from_seed(3),
    )
    if with_iterator:
        rows = tf.data.Dataset.from_tensor_slices(np.random.default_rng(0).normal(size=(22, 4)).astype(np.float32))
        state.iterator = iter(rows.shuffle(8, seed=5).repeat().map(lambda x: x * 2).batch(5).prefetch(2))

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            hidden = tf.tanh(x @ state.weights[0]) * tf.round(state.generator.uniform([5, 8]))
            loss = tf.reduce_mean(tf.square(hidden @ state.weights[1] - x[:, :1]))
        state.optimiser.apply_gradients(zip(tape.gradient(loss, list(state.weights)), state.weights))
        return loss

    def train(steps):
        losses = [step(next(state.iterator) if with_iterator else state.generator.normal([5, 4])) for _ in range(steps)]
        return np.concatenate([np.ravel(x) for x in (*losses, *state.weights)])

    return state, train


def test_resumed_training_is_the_same_bit_for_bit(tmp_path):
    (first, train), (second, resume), (_, uninterrupted) = (training(thalweg, True) for _ in range(3))
    train(7)
    status = second.restore(first.save(tmp_path / "c"))
    assert resume(9).tobytes() == uninterrupted(16)[7:].tobytes()
    status.assert_consumed()


@crossing
def test_training_resumes_in_the_other(tmp_path, writer, reader):
    (first, train), (second, resume) = training(writer, False), training(reader, False)
    train(3)
    status = second.restore(first.save(str(tmp_path / "c")))
    np.testing.assert_allclose(resume(3), train(3), rtol=1e-4, atol=1e-6)
    status.assert_consumed()


def test_weights_load_beside_tensorflows_iterator(tmp_path):
    (theirs, train), (ours, _) = training(tensorflow, True), training(thalweg, True)
    train(1)
    status = ours.restore(theirs.save(str(tmp_path / "c"))).expect_partial()
    np.testing.assert_array_equal(ours.weights[0], theirs.weights[0])
    with pytest.raises(AssertionError, match="iterator"):
        status.assert_existing_objects_matched()


def old_style(tf, prefix, resource=True, **options):
    """Trains for a step, saves, and returns the losses of the next two steps."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 2], "x")
        with v1.variable_scope("net", use_resource=resource):
            w, b = v1.get_variable("w", initializer=[[1.0], [2.0]]), v1.get_variable("b", initializer=0.5)
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0, name="table")
        loss = tf.reduce_mean(tf.square(x @ w + b + table.lookup(tf.constant(1, tf.int64))), name="loss")
        step = v1.train.AdamOptimizer(0.1).minimize(loss, v1.train.get_or_create_global_step())
        for key, value in {"loss": loss, "sizes": 3, "rate": 0.5, "note": "text"}.items():
            v1.add_to_collection(key, value)
        session.run([v1.global_variables_initializer(), table.insert(tf.constant([1], tf.int64), [2.0])])
        session.run(step, {x: [[1, 2]]})
        v1.train.Saver(**options).save(session, str(prefix), strip_default_attrs=not resource)
        return [(session.run(loss, {x: [[1, 2]]}), session.run(step, {x: [[1, 2]]}))[0] for _ in range(2)]


@crossing
@pytest.mark.parametrize("variant", [{}, {"resource": False, "sharded": True}], ids=["plain", "references, sharded"])
def test_meta_graphs_cross(tmp_path, writer, reader, variant):
    expected, v1 = old_style(writer, tmp_path / "a", **variant), reader.compat.v1
    with reader.Graph().as_default(), v1.Session() as session:
        saver = v1.train.import_meta_graph(str(tmp_path / "a.meta"), clear_devices=True)
        saver.restore(session, v1.train.latest_checkpoint(str(tmp_path)))
        assert [v1.get_collection(key) for key in ("sizes", "rate", "note")] == [[3], [0.5], [b"text"]]
        assert [variable.name for variable in v1.trainable_variables()] == ["net/w:0", "net/b:0"]
        assert contents(reader, saver.save(session, str(tmp_path / "b"))) == contents(writer, tmp_path / "a")
        fresh = contents(reader, v1.train.Saver().save(session, str(tmp_path / "c")))
        assert fresh.items() <= contents(writer, tmp_path / "a").items()
        (loss,), (step,), feeds = v1.get_collection("loss"), v1.get_collection("train_op"), {"x:0": [[1, 2]]}
        losses = [(session.run(loss, feeds), session.run(step, feeds))[0] for _ in range(2)]
        assert session.run(v1.train.get_global_step()) == 3
        assert session.run(v1.trainable_variables()[1].assign(4.0)) == 4
    np.testing.assert_allclose(losses, expected, rtol=1e-5)
    with writer.Graph().as_default(), writer.compat.v1.Session() as session:  # and back again
        writer.compat.v1.train.import_meta_graph(str(tmp_path / "b.meta")).restore(session, str(tmp_path / "b"))
        assert session.run("loss:0", feeds) == expected[0]


@alike
def test_names_and_objects(tf, folder):
    old_style(tf, folder / "old")
    v1, loaded = tf.compat.v1, tf.train.Checkpoint(b=tf.Variable(0.0, name="net/b"))
    status = loaded.restore(str(folder / "old"))
    loaded.late = tf.Variable([[0.0], [0.0]], name="net/w")
    results = [np.round(loaded.late, 4), outcome(status.assert_consumed)]
    loaded.unknown = tf.Variable(0, name="unknown")
    prefix = loaded.save(str(folder / "new"))
    with tf.Graph().as_default(), v1.Session() as session:
        b = tf.Variable(0.0, name="net/b")
        v1.train.Saver().restore(session, prefix)
        by_name = session.run(b)
        objects = v1.train.Checkpoint(late=tf.Variable([[0.0], [0.0]]), new=tf.Variable(7))
        objects.restore(prefix).expect_partial().initialize_or_restore(session)
        values = [np.round(x, 4) for x in (by_name, *session.run([objects.late, objects.new]))]
    return results, values, outcome(status.assert_consumed), tf.train.list_variables(str(folder / "old"))


@alike
def test_saver_keeps_the_newest(tf, folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        step = tf.Variable(0)
        saver = v1.train.Saver({"n": step}, max_to_keep=2, pad_step_number=True, save_relative_paths=True)
        session.run(step.initializer)
        for _ in range(4):
            saver.save(session, str(folder / "m"), session.run(step.assign_add(1)))
        errors = [outcome(lambda path=path: saver.restore(session, path)) for path in (None, str(folder / "none"))]
        errors.append(outcome(lambda: v1.train.Saver({"other": step}).restore(session, saver.last_checkpoints[0])))
    return sorted(x.name for x in folder.iterdir()), (folder / "checkpoint").read_text(), str(saver.saver_def), errors


@alike
def test_init_from_checkpoint(tf, folder):
    v1 = tf.compat.v1
    old_style(tf, folder / "old")
    with tf.Graph().as_default(), v1.Session() as session:
        with v1.variable_scope("new"):
            variables = [v1.get_variable("w", [2, 1]), v1.get_variable("b", [])]
        variables += [v1.get_variable(name, []) for name in ("named", "given", "warm")]
        v1.train.init_from_checkpoint(str(folder), {"net/": "new/", "net/b": "named", "beta1_power": variables[3]})
        v1.train.warm_start(str(folder), "warm", var_name_to_prev_var_name={"warm": "beta2_power"})
        session.run(v1.global_variables_initializer())
        bad = {"lost": "named"}, {"net/w": "named"}, {"net": "new/"}
        errors = [outcome(lambda x=x: v1.train.init_from_checkpoint(str(folder), x)) for x in bad]
        return [np.round(x, 4) for x in session.run(variables)], errors


@alike
def test_moving_averages(tf, _):
    w, count, v1 = tf.Variable([1.0, 2.0]), tf.Variable(0), tf.compat.v1
    averages, results = tf.train.ExponentialMovingAverage(0.25, count), []
    for apply in (averages.apply, tf.function(lambda _: averages.apply([w]) and None), averages.apply):
        apply([w])
        w.assign_add([1.0, 3.0])
        count.assign_add(1)
        results.append(np.round(averages.average(w), 5))
    with tf.Graph().as_default(), v1.Session() as session:
        w, averages = tf.Variable(2.0, name="w"), tf.train.ExponentialMovingAverage(0.5, zero_debias=True)
        x = v1.placeholder(tf.float32, [], "x")
        update = averages.apply([w, x])
        session.run(v1.global_variables_initializer())
        for value in (1, 4):
            session.run(update, {x: value})
        results += [session.run(averages.average(x)), averages.average_name(w), sorted(averages.variables_to_restore())]
    return results


@alike
def test_coordinator_and_clusters(tf, _):
    def stopped_by(error):
        def work():
            with coordinator.stop_on_exception():
                raise error

        coordinator = tf.train.Coordinator()
        threads = [threading.Thread(target=target) for target in (work, coordinator.wait_for_stop)]
        for thread in threads:
            thread.start()
        return outcome(lambda: coordinator.join(threads)), coordinator.should_stop(), coordinator.joined

    cluster = tf.train.ClusterSpec({"worker": ["a:1", "b:2"], "ps": {2: "c:3"}, "none": []})
    proto = cluster.as_cluster_def()
    return [
        *map(stopped_by, (KeyError(), tf.errors.OutOfRangeError(None, None, "end"))),
        (repr(cluster), cluster.jobs, cluster.job_tasks("ps"), cluster.task_indices("worker"), cluster.num_tasks("ps")),
        (tf.train.ClusterSpec(proto) == cluster, outcome(lambda: cluster.task_address("ps", 0))),
        str(tf.train.ServerDef(cluster=proto, job_name="ps", task_index=2)),
    ]
