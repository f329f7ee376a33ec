"""The rest of the API, when values are on the GPU. Each scenario must give what it gives on the CPU."""

import numpy as np
import pytest

import thalweg as tf

SQUARE = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)
SCENARIOS = []
scenario = SCENARIOS.append


@pytest.fixture(autouse=True)
def always_compiled(monkeypatch):
    monkeypatch.setattr("thalweg._engine.runtime.program.repays_compiling", lambda nodes: True)
    monkeypatch.setattr("thalweg._engine.core.placement.LARGE", 16)


class Model(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(SQUARE)

    @tf.function(input_signature=[tf.TensorSpec([8, 8])])
    def step(self, x):
        return self.weights.assign_add(tf.tanh(x @ self.weights)) * 1


@scenario
def loaded_models(folder):
    model = Model()
    model.step(SQUARE)
    tf.saved_model.save(model, folder, signatures=model.step)
    loaded = tf.saved_model.load(folder)
    return loaded.step(SQUARE), loaded.signatures["serving_default"](x=tf.constant(SQUARE)), loaded.weights


@scenario
def restoring(folder):
    model, later = Model(), tf.train.Checkpoint()
    model.step(SQUARE)
    path = tf.train.Checkpoint(model=model).save(folder / "c")
    model.step(SQUARE)
    tf.train.Checkpoint(model=model).restore(path), later.restore(path).expect_partial()
    later.model = Model()
    return model.step(SQUARE), later.model.step(SQUARE)


@scenario
def sessions(folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, weights = v1.placeholder(tf.float32, [8, 8]), v1.get_variable("w", initializer=SQUARE)
        step = v1.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(tf.square(x @ weights)))
        before = session.run(v1.report_uninitialized_variables()).size
        session.run(v1.global_variables_initializer())
        session.run(step, {x: SQUARE})
        path = v1.train.Saver().save(session, str(folder / "c"))
        session.run(step, {x: SQUARE})
        moved = session.run(weights)
        v1.train.Saver().restore(session, path)
        return before, moved, session.run([weights, x @ weights], {x: SQUARE})


@scenario
def datasets(_):
    scale = tf.Variable(SQUARE)
    data = tf.data.Dataset.from_tensor_slices(tf.exp(SQUARE)).map(lambda x: x * scale[0])
    data = data.map(lambda x: tf.py_function(tf.tanh, [x], x.dtype)).batch(4).prefetch(1)
    first = list(data.as_numpy_iterator())
    scale.assign_add(scale @ scale)
    made = tf.data.Dataset.from_generator(lambda: [tf.exp(SQUARE)], output_signature=tf.TensorSpec([8, 8]))
    total = tf.function(lambda: data.reduce(0.0, lambda total, x: total + tf.reduce_sum(x)))
    pull = tf.function(lambda iterator: next(iterator) @ scale)
    return first, list(data), list(made), total(), pull(iter(data)), iter(data).get_next_as_optional().get_value()


@scenario
def gradients(_):
    @tf.custom_gradient
    def doubled(x):
        return tf.sin(x), lambda grad: 2 * grad * x

    weights = tf.Variable(SQUARE)
    function = tf.function(lambda x: doubled(x @ weights) * tf.py_function(tf.square, [x], x.dtype))
    plain, x = tf.function(lambda x: tf.tanh(x @ weights)), tf.exp(SQUARE)
    with tf.GradientTape(persistent=True) as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            y = plain(x)
        slope, z, rows = inner.gradient(y, weights), function(x), tf.gather(weights, [1, 1, 3])
    with tf.autodiff.ForwardAccumulator(x, x) as forward:
        y = plain(x)
    weights.scatter_sub(outer.gradient(rows, weights))
    return outer.gradient(slope, [x, weights]), outer.gradient(z, x), forward.jvp(y), outer.jacobian(rows, weights)


@scenario
def composites(_):
    x = tf.exp(SQUARE)
    ragged = tf.RaggedTensor.from_row_lengths(x, [3, 0, 5])
    sparse = tf.sparse.from_dense(tf.nn.relu(x - 1))
    function = tf.function(lambda r, s: (r * 2, tf.sparse.sparse_dense_matmul(s, x), tf.sparse.transpose(s)))
    return function(ragged, sparse), tf.reduce_mean(ragged, 2), ragged.to_tensor(), tf.sparse.to_dense(sparse)


@scenario
def tensor_arrays(_):
    def grown(x):
        rows = tf.TensorArray(x.dtype, 0, dynamic_size=True)
        for i in tf.range(tf.shape(x)[0]):
            rows = rows.write(i, tf.tanh(x[i]))
            x = tf.concat([x, x[:1]], 0)[1:]
        return rows.stack()

    x = tf.exp(SQUARE)
    return grown(x), tf.function(grown)(x), tf.map_fn(tf.cumsum, x), tf.vectorized_map(tf.nn.softmax, x)


@scenario
def generators(_):
    generator = tf.random.Generator.from_seed(1)
    draw = tf.function(lambda: generator.normal([8, 8]))
    return draw(), generator.uniform([8, 8]), draw(), generator.split(2)[1].normal([3]), generator.state


@scenario
def tables(_):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    keys = tf.range(64, dtype=tf.int64) * 2
    table.insert(keys, tf.reshape(tf.exp(SQUARE), [-1]))
    return tf.function(lambda: table.lookup(keys // 2) * 2)()


@scenario
def variables_that_change_shape(_):
    variable = tf.Variable(SQUARE, shape=[None, 8])
    grow = tf.function(lambda: variable.assign(tf.concat([variable, tf.exp(variable)], 0)) * 1)
    return grow(), grow(), variable + 1


@scenario
def conversion(_):
    model = Model()
    model.step(SQUARE)
    trace = tf.function(lambda x: x @ model.weights).get_concrete_function(tf.constant(SQUARE))
    converted = tf.lite.TFLiteConverter.from_concrete_functions([trace], model).convert()
    return list(tf.lite.Interpreter(model_content=converted).get_signature_runner()(x=SQUARE).values())


@scenario
def keras_in_mixed_precision(folder):
    keras = tf.keras
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([8]), keras.layers.Dense(4, dtype="mixed_float16")])
    model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(), 8.0), "mse")
    model.fit(SQUARE, SQUARE[:, :4], epochs=2, shuffle=False, verbose=0)
    model.export(folder, verbose=False)
    return model.get_weights(), tf.saved_model.load(folder).serve(SQUARE)


@pytest.mark.parametrize("function", SCENARIOS, ids=lambda function: function.__name__)
def test_scenario(function, tmp_path):
    def outcome(device):
        with tf.device(device):
            return [np.asarray(x) for x in tf.nest.flatten(function(tmp_path / device), expand_composites=True)]

    for got, want in zip(outcome("GPU"), outcome("CPU"), strict=True):
        np.testing.assert_allclose(got, want, *[2e-3 if want.dtype == np.float16 else 1e-4] * 2, strict=True)
