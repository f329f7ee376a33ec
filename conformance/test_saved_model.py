"""SavedModels that TensorFlow writes, loaded by both libraries."""

import collections
import shutil

import keras
import numpy as np
import pytest
import tensorflow

import thalweg
from benchmarks import exports

Pair = collections.namedtuple("Pair", "first second")
Spec = tensorflow.TensorSpec
X = np.array([[1, -2, 3], [0.5, 0, -1]], np.float32)


class Varied(tensorflow.Module):
    def __init__(self, asset):
        tf = tensorflow
        self.kernel = tf.Variable(np.linspace(-1, 1, 6, dtype=np.float32).reshape(3, 2), name="dense/kernel")
        self.steps = tf.Variable(5, trainable=False, dtype=tf.int64, name="steps")
        self.growing = tf.Variable([1.0], shape=[None])
        self.offset = tf.constant([3.0, 4.0])
        self.gaps = [1, self.kernel, "text", [tf.Variable("words"), tf.Variable(True)]]
        self.mapping = {"tied": self.kernel, "half": tf.Variable(np.float16(0.5)), "plain": 3}
        self.pair = Pair(self.steps, tf.Variable(2j))
        self.child = tf.Module()
        self.child.parent = self
        self.words = tf.saved_model.Asset(str(asset))
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), -1)

        self(X), self(X, X[:, :2], negate=True), self(X, 3), self(X, 3.0, "extra", label="a")
        self.nested({"b": X, "a": [X, X[0]]})
        self.double(X), self.double(X.astype(np.float64)), self.double(X.astype(np.int32))
        self.scale(self.kernel), self.values(tf.ragged.constant([[1], [2, 3]]))
        self.traced = self.__call__.get_concrete_function(Spec([None, 3]), 7.0)

    @tensorflow.function
    def __call__(self, x, factor=2.0, *rest, negate=False, **more):
        y = (x @ self.kernel + self.offset) * factor + len(rest) + len(more)
        return -y if negate else y

    @tensorflow.function
    def nested(self, parts):
        return Pair({"sum": parts["a"][0] - parts["b"] * parts["a"][1]}, [None, 3, self.steps + 1])

    @tensorflow.function
    def double(self, x):
        return x + x

    @tensorflow.function(input_signature=[Spec([], tensorflow.int64)])
    def count(self, by):
        before = self.steps.read_value()
        self.steps.assign_add(self.double(by))
        return before, self.steps.read_value()

    @tensorflow.function(input_signature=[Spec([None])])
    def store(self, values):
        self.growing.assign(values)

    @tensorflow.function(input_signature=[Spec(None, name="in-put"), Spec([], name="by")])
    def shift(self, x, by=3.0):
        return {"shifted": x + by, "same": x}

    @tensorflow.function(input_signature=[])
    def path(self):
        return self.words.asset_path

    @tensorflow.function(input_signature=[Spec([None, 3])])
    def custom(self, x):
        @tensorflow.custom_gradient
        def warped(x):
            square = x * x
            return x @ self.kernel, lambda grad, variables: (square * grad[:, :1], [self.kernel * 7])

        return tensorflow.nn.silu(warped(x))

    @tensorflow.function(input_signature=[Spec([], tensorflow.int32)])
    def look_up(self, key):
        return self.table.lookup(key)

    @tensorflow.function
    def scale(self, variable):
        return variable * 2

    @tensorflow.function
    def values(self, ragged):
        return ragged.values

    @tensorflow.function
    def untraced(self, x):
        return x


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    root = tmp_path_factory.mktemp("varied")
    (root / "words.txt").write_text("words")
    module = Varied(root / "words.txt")
    tensorflow.saved_model.save(module, root / "model", signatures={"shift": module.shift, "count": module.count})
    return root / "model"


def assert_same(ours, theirs, tolerance=1e-5):
    thalweg.nest.assert_same_structure(ours, theirs)
    for a, b in zip(thalweg.nest.flatten(ours), thalweg.nest.flatten(theirs)):
        if not hasattr(b, "numpy"):
            assert a == b
        elif b.dtype.is_floating:
            np.testing.assert_allclose(a.numpy(), b.numpy(), tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(a.numpy(), b.numpy(), strict=True)


def compare(folder, use, tolerance=1e-5):
    assert_same(*(use(tf, tf.saved_model.load(str(folder))) for tf in (thalweg, tensorflow)), tolerance)


def described(tf, specs):
    return tf.nest.map_structure(lambda x: f"{x.name} {x.dtype.name} {x.shape}", specs)


def gradients(tf, function, x):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
        loss = tf.reduce_sum(y * y)
    variables = sorted(tape.watched_variables(), key=lambda variable: (variable.name, variable.numpy().tobytes()))
    return y, [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, [x, *variables])]


def graph_gradients(tf, model):
    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = model.custom(x) * model(x)
        return tape.gradient(y, [x, model.kernel])

    return step(tf.constant(X))


USES = {
    "variables": lambda tf, m: [(v, v.name, v.trainable, str(v.shape)) for v in (m.kernel, m.steps, m.growing)],
    "containers": lambda tf, m: [list(m.gaps[:3]), list(m.gaps[3]), dict(m.mapping), list(m.pair)],
    "identity": lambda tf, m: [m.mapping["tied"] is m.kernel, m.child.parent is m, callable(m.child)],
    "assets": lambda tf, m: [m.words.asset_path, m.path()],
    "defaults": lambda tf, m: [m(X), m(x=X, factor=2.0), m(X.tolist())],
    "traces": lambda tf, m: [m(X, X[:, :2], negate=True), m(X, 3), m(X, 3.0, "extra", label="a")],
    "dtypes": lambda tf, m: [m.double(X.astype(dtype)) for dtype in (np.float64, np.int32, np.float32)],
    "nests": lambda tf, m: m.nested({"a": [X, X[1]], "b": 2 * X}),
    "effects": lambda tf, m: [m.count(1), m.signatures["count"](by=tf.constant(2, tf.int64)), m.steps],
    "no result": lambda tf, m: [m.store([1.0, 2.0, 3.0]), m.growing],
    "input signature": lambda tf, m: [m.shift(X), m.shift(1, by=2), described(tf, m.shift.input_signature)],
    "concrete": lambda tf, m: [m.traced(tf.constant(X)), m.traced(x=tf.constant(X), factor=7.0, negate=False)],
    "retraced": lambda tf, m: m.double.get_concrete_function(tf.TensorSpec([2, 3]))(tf.constant(X)),
    "keywords": lambda tf, m: [
        m.signatures["shift"](**{key: tf.constant(X), "by": tf.constant(1.0)}) for key in ("in-put", "in_put")
    ],
    "specs": lambda tf, m: {
        key: described(tf, (f.structured_input_signature, f.structured_outputs)) for key, f in m.signatures.items()
    },
    "table": lambda tf, m: [m.look_up(1), m.look_up(2)],
    "variable as an argument": lambda tf, m: gradients(tf, lambda x: m.scale(tf.Variable(X.T)) @ x, X),
    "ragged": lambda tf, m: m.values(tf.ragged.constant([[4, 5], [6]])),
    "gradients": lambda tf, m: gradients(tf, m, X),
    "custom gradients": lambda tf, m: gradients(tf, m.custom, X),
    "gradients in a function": graph_gradients,
}

MISUSES = {
    "no trace": (ValueError, lambda m: m(X, 9.0)),
    "never traced": (ValueError, lambda m: m.untraced(X)),
    "missing argument": (TypeError, lambda m: m()),
    "outside the input signature": (TypeError, lambda m: m.store(X)),
    "missing keyword": (TypeError, lambda m: m.signatures["count"]()),
    "signature by position": (TypeError, lambda m: m.signatures["shift"](X, 1.0)),
}


@pytest.mark.parametrize("use", USES)
def test_module(varied, use):
    compare(varied, USES[use])


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse(varied, misuse):
    error, use = MISUSES[misuse]
    for tf in (thalweg, tensorflow):
        model = tf.saved_model.load(str(varied))
        with pytest.raises(error):
            use(model)


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (shutil.rmtree, OSError),
        (lambda folder: (folder / "saved_model.pb").unlink(), OSError),
        (lambda folder: (folder / "saved_model.pb").write_bytes(b"\x12\x7fcut short"), OSError),
        (lambda folder: shutil.rmtree(folder / "variables"), FileNotFoundError),
    ],
    ids=["no folder", "no graph", "truncated graph", "no variables"],
)
def test_damage(varied, tmp_path, damage, error):
    damage(folder := shutil.copytree(varied, tmp_path / "model"))
    for tf in (thalweg, tensorflow):
        with pytest.raises(error):
            tf.saved_model.load(str(folder))


def test_gradient_that_was_not_saved(tmp_path):
    module = tensorflow.Module()
    module.f = tensorflow.function(lambda x: tensorflow.nn.silu(x), [Spec(None)])
    options = tensorflow.saved_model.SaveOptions(experimental_custom_gradients=False)
    tensorflow.saved_model.save(module, tmp_path, options=options)
    compare(tmp_path, lambda tf, m: m.f(X))
    with pytest.raises(LookupError, match="custom gradient"):
        gradients(thalweg, thalweg.saved_model.load(tmp_path).f, X)


def test_optimizer_slots(tmp_path):
    module = tensorflow.Module()
    module.weight = tensorflow.Variable([1.0, 2.0])
    module.optimizer = tensorflow.compat.v1.train.MomentumOptimizer(0.1, 0.9)
    module.optimizer.apply_gradients([(tensorflow.constant([3.0, 4.0]), module.weight)])
    tensorflow.saved_model.save(module, tmp_path)
    model = thalweg.saved_model.load(tmp_path)
    assert model.optimizer.get_slot_names() == ["momentum"]
    assert_same(
        model.optimizer.get_slot(model.weight, "momentum"), module.optimizer.get_slot(module.weight, "momentum")
    )


layers = keras.layers
NETWORKS = {
    "dense": ((5,), lambda: [layers.Dense(7, "relu"), layers.Dropout(0.5), layers.Dense(3, "softmax")]),
    "convolutional": (
        (9, 9, 2),
        lambda: [
            layers.Conv2D(4, 3, padding="same", activation="silu"),
            layers.BatchNormalization(),
            layers.MaxPooling2D(),
            layers.DepthwiseConv2D(2),
            layers.Flatten(),
            layers.Dense(2),
        ],
    ),
    "sequence": (
        (6, 4),
        lambda: [layers.Conv1D(5, 3, activation="gelu"), layers.LayerNormalization(), layers.GlobalMaxPooling1D()],
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_keras_export(tmp_path, name):
    shape, make_layers = NETWORKS[name]
    keras.utils.set_random_seed(0)
    model, x = keras.Sequential([keras.Input(shape), *make_layers()]), np.random.default_rng(0).normal(size=(3, *shape))
    model(x := x.astype(np.float32))
    model.export(str(tmp_path), verbose=False)
    compare(
        tmp_path, lambda tf, m: [m.signatures["serving_default"](tf.constant(x)), m.serve(x[:2]), list(m.variables)]
    )
    compare(tmp_path, lambda tf, m: gradients(tf, m.serve, x), tolerance=1e-3)


@pytest.mark.parametrize("name", exports.BUILDERS)
def test_large_export(name):
    folder = exports.export(name)
    serve = exports.load(thalweg, folder)
    assert exports.check(folder, [serve(x) for x in exports.recorded(folder)[0]])
