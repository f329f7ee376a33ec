"""Models that are written once, saved by one library, and opened by the other."""

import collections

import numpy as np
import pytest
import tensorflow
from tensorflow.core.protobuf import saved_model_pb2

import thalweg

BOTH_WAYS = pytest.mark.parametrize(
    "writer, reader", [(thalweg, tensorflow), (tensorflow, thalweg)], ids=["to_tensorflow", "to_thalweg"]
)
MODELS = {}
Pair = collections.namedtuple("Pair", "first second")


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def model(build):
    """Registers `build(tf, m, weights, folder)`, which fills a module, gives it `f`, and returns arguments for that."""
    MODELS[build.__name__] = build
    return build


@model
def mlp(tf, m, weights, folder):
    m.layers = [{"w": weights(3, 200), "b": weights(200)}, {"w": weights(200, 2), "b": weights(2)}]
    scale = tf.constant(numbers(200) / 10)

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def f(x, temperature=2.0):
        hidden = tf.nn.relu(x @ m.layers[0]["w"] + m.layers[0]["b"]) * scale
        return tf.nn.softmax((hidden @ m.layers[1]["w"] + m.layers[1]["b"]) / temperature)

    m.f = f
    return [tf.constant(numbers(4, 3))]


@model
def cnn(tf, m, weights, folder):
    m.kernel, m.norm = weights(3, 3, 2, 4), Pair(weights(4), weights(4))
    m.mean = weights(4, trainable=False)

    @tf.function(input_signature=[tf.TensorSpec([None, 6, 6, 2])])
    def f(x):
        mean, variance = tf.nn.moments(y := tf.nn.conv2d(x, m.kernel, 1, "SAME"), [0, 1, 2])
        y = tf.nn.batch_normalization(y, mean, variance, *m.norm, 1e-3)
        moved = m.mean.assign(0.9 * m.mean + 0.1 * mean)
        return tf.reduce_mean(tf.nn.max_pool2d(tf.nn.elu(y), 2, 2, "VALID"), [1, 2]), tf.identity(moved)

    m.f = f
    return [tf.constant(numbers(2, 6, 6, 2))]


@model
def rnn(tf, m, weights, folder):
    m.inward, m.onward = weights(3, 4), weights(4, 4)

    @tf.function(input_signature=[tf.TensorSpec([None, 2, 3])])
    def f(x):
        def turn(t, state, before, states):
            new = tf.tanh(x[t] @ m.inward + state @ m.onward * 0.3 + before * state)
            return t + 1, new, state, states.write(t, new)

        start = 0, tf.ones([2, 4]), tf.zeros([2, 4]), tf.TensorArray(tf.float32, tf.shape(x)[0])
        _, last, _, states = tf.while_loop(lambda t, *_: t < tf.shape(x)[0], turn, start)
        return {"last": last, "states": states.stack()}

    m.f = f
    return [tf.constant(numbers(5, 2, 3))]


@model
def branches(tf, m, weights, folder):
    m.up, m.down = weights(3), weights(3)

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def f(x):
        rows, results = tf.TensorArray(tf.float32, 0, dynamic_size=True).unstack(x), tf.TensorArray(tf.float32, 4)
        for i in tf.range(4):
            row = rows.read(i)
            if tf.reduce_sum(row) > 0:
                row = tf.sin(row * m.up)
            else:
                row = tf.switch_case(i % 2, [lambda: row * m.down, lambda: row * row])  # noqa: B023
            results = results.write(i, row)
        return results.stack()

    m.f = f
    return [tf.constant(numbers(4, 3))]


@model
def static_table(tf, m, weights, folder):
    (path := folder / "words.txt").write_text("ash\nelm\noak\n")
    index = tf.lookup.TextFileIndex
    words = tf.lookup.TextFileInitializer(str(path), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
    m.table, m.vectors, m.file = tf.lookup.StaticVocabularyTable(words, 2), weights(5, 2), tf.saved_model.Asset(path)
    m.heights = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["oak", "fir"], [30.0, 60.0]), 1.0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def f(words):
        return tf.gather(m.vectors, m.table.lookup(words)) * m.heights[words][:, None], tf.io.read_file(m.file)

    m.f = f
    return [tf.constant(["oak", "fir", "ash", "oak"])]


@model
def mutable_table(tf, m, weights, folder):
    m.counts, m.others = (tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0) for _ in range(2))
    m.dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, [0.0, 0.0], -1, -2, 8)
    m.scale = weights()
    m.counts.insert(["a", "b"], weights(2)), m.others.insert(["a"], weights(1)), m.dense.insert([3], weights(1, 2))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def f(keys):
        m.counts.insert(keys, m.counts.lookup(keys) + 1)
        return (m.counts.lookup(keys) - m.others.lookup(keys)) * m.scale, m.dense.lookup(tf.constant([3, 4], tf.int64))

    m.f = f
    return [tf.constant(["a", "c"])]


@model
def ragged(tf, m, weights, folder):
    m.vectors = weights(6, 2)

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)])
    def f(ids):
        rows = tf.ragged.map_flat_values(tf.gather, m.vectors, ids)
        return {"rows": rows, "sums": tf.reduce_sum(rows, 1)}

    m.f = f
    return [tf.ragged.constant([[0, 5, 5], [], [2]])]


@model
def sparse(tf, m, weights, folder):
    m.kernel = weights(4, 2)

    @tf.function(input_signature=[tf.SparseTensorSpec([None, 4])])
    def f(x):
        return tf.sparse.sparse_dense_matmul(x, m.kernel), tf.sparse.transpose(x)

    m.f = f
    return [tf.SparseTensor([[0, 1], [2, 0], [2, 3]], [1.0, -2.0, 3.0], [3, 4])]


@model
def custom_gradient(tf, m, weights, folder):
    m.scale, m.shift = weights(3), weights(3)

    @tf.custom_gradient
    def rounded(x):
        soft = tf.sigmoid(x)
        return tf.round(x * m.scale), lambda grad, variables: (grad * soft, [tf.reduce_sum(grad * x, 0) * m.scale])

    m.f = tf.function(lambda x: rounded(x + m.shift) * x, input_signature=[tf.TensorSpec([None, 3])])
    return [tf.constant(numbers(2, 3) * 3)]


@model
def generator(tf, m, weights, folder):
    m.spread = weights(3)
    m.random = tf.random.Generator.from_seed(int(abs(m.spread[0]) * 100))
    m.f = tf.function(lambda x: x + m.random.normal([3]) * m.spread, input_signature=[tf.TensorSpec([3])])
    return [tf.constant(numbers(3))]


@model
def signatures(tf, m, weights, folder):
    m.kernel = weights(3)
    m.f = tf.function(lambda z, a: Pair(z * m.kernel, a - z), [tf.TensorSpec([3]), tf.TensorSpec([], name="A")])
    total = tf.function(lambda parts, power: {"total": (parts["x"] * m.kernel + parts["y"][0]) ** power})
    m.total = total.get_concrete_function({"x": tf.TensorSpec([3], name="x"), "y": [tf.TensorSpec([], name="y")]}, 2)
    return [tf.constant(numbers(3)), tf.constant(2.0)]


def built(name, tf, folder, seed=1):
    m, seeds = tf.Module(), iter(range(100 * seed, 1000))
    m.weights = []

    def weights(*shape, **options):
        m.weights.append(tf.Variable(numbers(*shape, seed=next(seeds)), **options))
        return m.weights[-1]

    return m, MODELS[name](tf, m, weights, folder)


def exported(name, tf, folder):
    m, arguments = built(name, tf, folder)
    m.f(*arguments)
    tf.saved_model.save(
        m, str(folder / "model"), {"serving_default": m.f, "total": m.total} if name == "signatures" else None
    )
    (folder / "words.txt").unlink(missing_ok=True)  # the export must not need it
    return str(folder / "model")


def flat(tf, value):
    return tf.nest.flatten(value, expand_composites=True)


def behaviour(tf, m, arguments):
    """The outputs of two calls, and the gradients of the second."""
    first = flat(tf, m.f(*arguments))
    sources = [x for x in flat(tf, arguments) if x.dtype.is_floating] + [x for x in m.weights if x.trainable]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        second = flat(tf, m.f(*arguments))
        loss = sum(tf.reduce_sum(tf.sin(y)) for y in second if y.dtype.is_floating)
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    return [tf.convert_to_tensor(x).numpy() for x in (*first, *second, *gradients)]


def expected(name, tf, folder):
    """What a model does after the one call that comes before it is saved."""
    m, arguments = built(name, tf, folder)
    m.f(*arguments)
    return behaviour(tf, m, arguments)


def assert_alike(found, wanted):
    assert len(found) == len(wanted)
    for x, y in zip(map(np.asarray, found), map(np.asarray, wanted)):
        if x.dtype.kind == "f":
            np.testing.assert_allclose(x, y, rtol=1e-3, atol=1e-4, strict=True)
        else:
            assert x.tolist() == y.tolist()


def stored(path):
    with open(f"{path}/saved_model.pb", "rb") as file:
        return saved_model_pb2.SavedModel.FromString(file.read()).meta_graphs[0]


@BOTH_WAYS
@pytest.mark.parametrize("name", MODELS)
def test_saved_models_cross(name, writer, reader, tmp_path):
    wanted, arguments = expected(name, writer, tmp_path), built(name, reader, tmp_path)[1]
    assert_alike(behaviour(reader, reader.saved_model.load(exported(name, writer, tmp_path)), arguments), wanted)


@BOTH_WAYS
@pytest.mark.parametrize("name", MODELS)
def test_checkpoints_cross(name, writer, reader, tmp_path):
    m, arguments = built(name, writer, tmp_path)
    m.f(*arguments)
    path = writer.train.Checkpoint(model=m).save(str(tmp_path / "checkpoint"))
    other, other_arguments = built(name, reader, tmp_path, seed=2)
    reader.train.Checkpoint(model=other).restore(path).assert_consumed()
    assert_alike(behaviour(reader, other, other_arguments), behaviour(writer, m, arguments))


@pytest.mark.parametrize("name", MODELS)
def test_tensorflow_s_models_come_back_through_thalweg(name, tmp_path):
    wanted, arguments = expected(name, tensorflow, tmp_path), built(name, tensorflow, tmp_path)[1]
    path = exported(name, tensorflow, tmp_path)
    before = set(stored(path).signature_def)
    thalweg.saved_model.save(thalweg.saved_model.load(path), path)
    assert set(stored(path).signature_def) == before
    assert_alike(behaviour(tensorflow, tensorflow.saved_model.load(path), arguments), wanted)


def served(tf, path, key, feeds):
    """A signature's outputs from a Session. TensorFlow's also saves and restores once more on the way."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta = tf.compat.v1.saved_model.loader.load(session, ["serve"], path)
        saver, signature = meta.saver_def, meta.signature_def[key]
        assets = {x.tensor_info.name: f"{path}/assets/{x.filename}" for x in meta.asset_file_def}
        for fetch in (saver.save_tensor_name, saver.restore_op_name) if tf is tensorflow else ():  # ours may not write
            session.run(fetch, {saver.filename_tensor_name: f"{path}-again", **assets})
        fetches = []
        for _, info in sorted(signature.outputs.items()):
            parts = [getattr(info.coo_sparse, f"{role}_tensor_name") for role in ("indices", "values", "dense_shape")]
            fetches += filter(None, [info.name, *parts, *[x.name for x in info.composite_tensor.components]])
        return session.run(fetches, {signature.inputs[name].name: x for name, x in feeds.items()})


@pytest.mark.parametrize("name", MODELS)
def test_signatures_are_tensorflow_s_and_can_be_served(name, tmp_path):
    paths = []
    for tf in (thalweg, tensorflow):
        (tmp_path / tf.__name__).mkdir()
        paths.append(exported(name, tf, tmp_path / tf.__name__))
    ours, theirs = (stored(path).signature_def for path in paths)
    assert set(ours) == set(theirs)
    for key in set(ours) - {"__saved_model_init_op"}:
        assert set(ours[key].outputs) == set(theirs[key].outputs)
        described = [{n: (x.dtype, x.tensor_shape) for n, x in s[key].inputs.items()} for s in (ours, theirs)]
        assert described[0] == described[1]
        feeds = {"x": numbers(3), "y": np.float32(1), "z": numbers(3), "A": np.float32(2)}
        if name != "signatures":
            feeds = dict(
                zip(sorted(ours[key].inputs), map(np.asarray, flat(thalweg, built(name, thalweg, tmp_path)[1])))
            )
        feeds = {n: feeds[n] for n in ours[key].inputs}
        wanted = served(tensorflow, paths[1], key, feeds)
        for tf in (tensorflow, thalweg):
            assert_alike(served(tf, paths[0], key, feeds), wanted)
            assert_alike(
                flat(
                    tf, tf.saved_model.load(paths[0]).signatures[key](**{n: tf.constant(x) for n, x in feeds.items()})
                ),
                wanted,
            )


def in_tensorflow(obj, path, signatures=None, **options):
    thalweg.saved_model.save(obj, path, signatures, thalweg.saved_model.SaveOptions(**options))
    return tensorflow.saved_model.load(str(path))


def test_arguments_of_every_kind(tmp_path):
    def interval(tf):
        class Interval(tf.experimental.ExtensionType):
            __name__ = "exports.Interval"
            ends: tf.Tensor
            closed: bool

        return Interval

    class Varied(thalweg.Module):
        @thalweg.function
        def __call__(self, x, factor=2.0, *rest, negate=False, **more):
            y = x * factor + len(rest) + len(more)
            return -y if negate else y

        @thalweg.function
        def nested(self, parts, dtype):
            return Pair({"sum": thalweg.cast(parts["a"][0] + parts["b"].second, dtype)}, [None, 3])

    def calls(tf, m, kind):
        x, variable = tf.constant([1.0, 2.0]), tf.Variable([5.0, 6.0])
        alive.append(variable)  # or its trace would go with it
        rows = tf.IndexedSlices(tf.ones([1, 2]), tf.constant([1], tf.int64), tf.constant([3, 2], tf.int64))
        results = [m(x), m(x, x, negate=True), m(x, 3), m(x, 3.0, "extra", label="a"), m.bare(x), m.bare(x=x)]
        results += [m.nested({"b": Pair(None, x), "a": [x]}, tf.int32), m.update(variable, x), variable + 0]
        results += [
            m.same(kind(x, True)),
            m.same(rows),
            m.same(tf.ragged.constant([[[1]], []], row_splits_dtype=tf.int32)),
        ]
        return [x.numpy() for x in flat(tf, results) if x is not None]

    m, alive = Varied(), []
    m.bare = m.__call__.get_concrete_function(thalweg.TensorSpec([None]), 7.0)
    m.update, m.same = thalweg.function(lambda v, by: v.assign_add(by) + 0), thalweg.function(lambda self: self)
    wanted, theirs = calls(thalweg, m, ours := interval(thalweg)), interval(tensorflow)
    assert_alike(calls(tensorflow, in_tensorflow(m, tmp_path), theirs), wanted)
    assert_alike(calls(thalweg, thalweg.saved_model.load(tmp_path), ours), wanted)


def nestings(tf, m):
    @tf.custom_gradient
    def steep(x):
        slope = tf.exp(x)
        return x * 2, lambda grad: grad * slope

    @tf.custom_gradient
    def endless(x):
        return tf.sin(x), lambda grad: grad * endless(x)

    def overridden(x):
        with tf.compat.v1.get_default_graph().gradient_override_map({"Round": "Identity"}):
            return tf.round(x * m.weights[0])

    def twice(f):
        return lambda x: tf.while_loop(lambda x: True, lambda x: [f(x)], [x], maximum_iterations=2)[0]

    return {
        "loop in loop": twice(twice(lambda x: x * m.weights[0])),
        "lookup in loop": twice(lambda x: x * tf.gather(m.weights[0], [1, 0])),
        "custom gradient in loop": twice(lambda x: steep(x * m.weights[0])),
        "custom gradient in branch": lambda x: tf.cond(x[0] > 0, lambda: steep(x * m.weights[0]), lambda: x),
        "scan": lambda x: tf.scan(lambda total, item: total * item * m.weights[0][0], x),
        "endless": endless,
        "overridden": overridden,
        "recomputed": tf.recompute_grad(lambda x: tf.sin(x * m.weights[0])),
    }


def test_tensorflow_differentiates_nested_graphs(tmp_path):
    """It can't do the first, third or fourth in its own exports."""
    m = thalweg.Module()
    m.weights = [thalweg.Variable([1.1, 0.5])]
    m.all = {name: thalweg.function(f, [thalweg.TensorSpec([2])]) for name, f in nestings(thalweg, m).items()}
    loaded = in_tensorflow(m, tmp_path)
    for name in m.all:
        m.f, loaded.f = m.all[name], loaded.all[name]
        found, wanted = (behaviour(tf, x, [tf.constant([0.3, 0.2])]) for tf, x in ((tensorflow, loaded), (thalweg, m)))
        assert_alike(found, wanted)


def test_resources_slots_datasets_and_objects_with_values(tmp_path):
    tf = thalweg

    class Ones(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self):
            return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2])

        def _initialize(self):
            tf.raw_ops.AssignVariableOp(resource=self.resource_handle, value=tf.ones([2]))

        def read(self):
            return tf.raw_ops.ReadVariableOp(resource=self.resource_handle, dtype=tf.float32)

    class Kept(Ones):
        def _initialize(self):
            pass

        def _serialize_to_tensors(self):
            return {"value": tf.constant([0.0, 8.0])}

        def _restore_from_tensors(self, restored_tensors):
            tf.raw_ops.AssignVariableOp(resource=self.resource_handle, value=restored_tensors["value"])

    m = tf.Module()
    m.ones, m.v, m.optimiser = Ones(), tf.Variable(1.0), tf.compat.v1.train.MomentumOptimizer(0.1, 0.9)
    m.table = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer([1], [2.0]), 0.0, experimental_is_anonymous=True
    )
    m.kept = Kept()
    m.ones._initialize()
    m.optimiser.apply_gradients([(tf.constant(3.0), m.v)])

    @tf.function(input_signature=[tf.TensorSpec([])])
    def f(x=tf.constant(10.0)):  # noqa: B008
        total = tf.data.Dataset.range(4).map(lambda i: tf.cast(i, tf.float32) * x).reduce(0.0, lambda a, b: a + b)
        return total + m.table.lookup(1) + m.ones.read() + m.kept.read()

    m.f = f
    loaded = in_tensorflow(m, tmp_path, save_debug_info=True)
    for again in (loaded, tf.saved_model.load(tmp_path)):
        assert again.f(1.0).numpy().tolist() == [9.0, 17.0]
    assert loaded.optimiser.get_slot(loaded.v, "momentum").numpy() == 3.0
    assert served(tensorflow, str(tmp_path), "serving_default", {})[0].tolist() == [63.0, 71.0]
    assert loaded.graph_debug_info.files == [__file__]
    theirs, ours = (x.saved_model.experimental.read_fingerprint(str(tmp_path)) for x in (tensorflow, thalweg))
    assert ours == theirs and ours.singleprint() == theirs.singleprint()


def test_the_seal_gives_way_to_tensorflow(tmp_path):
    path = exported("mlp", thalweg, tmp_path)
    with open(f"{path}/saved_model.pb", "r+b") as file:  # as a tool would edit it
        edited = saved_model_pb2.SavedModel.FromString(file.read())
        edited.meta_graphs[0].meta_info_def.tags.append("gpu")
        file.seek(0), file.write(edited.SerializeToString()), file.truncate()
    thalweg.saved_model.load(path, ["serve", "gpu"])
    assert exported("ragged", thalweg, tmp_path) == exported("sparse", tensorflow, tmp_path)
    assert thalweg.saved_model.load(path).kernel.shape == (4, 2)
