"""Checks branches, loops and lists against TensorFlow's."""

import keras
import numpy as np
import pytest
import tensorflow

import thalweg
from tests.control import programs
from tests.control.programs import PROGRAMS, assert_close, run
from tests.control.test_behaviour import *  # noqa: F403  (run again with the fixture below)

# TensorFlow lets some of the mistakes pass, can't pass an array to a function, and drops one of the two gradients.
# In a graph, it puts rows that are scattered past the end in the wrong places.
del test_mistakes_get_advice, test_scattering_past_the_end  # noqa: F821
del test_arrays_pass_in_and_out_of_functions, test_an_element_gathered_twice_gets_both_gradients  # noqa: F821


@pytest.fixture
def tf():
    return tensorflow


@pytest.mark.parametrize("name", PROGRAMS)
def test_first_derivatives(name):
    mode = "eager" if name == "nested_branches" else "traced"  # TensorFlow trips an assertion of its own in a graph
    assert_close(run(thalweg, name, "traced", 1)[0], run(tensorflow, name, mode, 1)[0])


@pytest.mark.parametrize("name", ["recurrence", "nested_loops", "branch_in_loop", "arrays", "early_exit"])
def test_second_derivatives(name):
    assert_close(run(thalweg, name, "traced", 2)[0], run(tensorflow, name, "traced", 2)[0])


def lstm_losses(tf):
    random = np.random.default_rng(0)
    variables = [tf.Variable(random.normal(0, 0.1, shape)) for shape in ((64, 512), (128, 512), (512,))]
    moments = [(tf.Variable(tf.zeros_like(v)), tf.Variable(tf.zeros_like(v))) for v in variables]

    @tf.function(input_signature=[tf.TensorSpec([None, None, 64], tf.float64)], autograph=False)
    def step(x):
        def cell(t, h, c, outputs):
            a, f, g, o = tf.split(x[:, t] @ variables[0] + h @ variables[1] + variables[2], 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(a) * tf.tanh(g)
            h = tf.sigmoid(o) * tf.tanh(c)
            return h, c, outputs.write(t, h)

        zeros, steps = tf.zeros([tf.shape(x)[0], 128], x.dtype), tf.shape(x)[1]
        with tf.GradientTape() as tape:
            outputs = programs.count(tf, steps, cell, zeros, zeros, tf.TensorArray(x.dtype, steps))[2]
            loss = tf.reduce_mean(tf.square(outputs.stack() - 0.5))
        for variable, (mean, square), grad in zip(variables, moments, tape.gradient(loss, variables)):
            mean.assign(0.9 * mean + 0.1 * grad)
            square.assign(0.999 * square + 0.001 * grad * grad)
            variable.assign_sub(1e-3 * mean / (tf.sqrt(square) + 1e-7))
        return loss

    return [float(step(random.normal(size=(batch, 50 - batch, 64)))) for batch in (32, 32, 5, 17, 25, 1, 49)]


def test_lstm_training():
    np.testing.assert_allclose(lstm_losses(thalweg), lstm_losses(tensorflow), rtol=1e-8)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("masked", [False, True])
def test_exported_keras_rnns(tmp_path, masked):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((None, 4)),
            *([layers.Masking()] if masked else []),
            layers.LSTM(5, return_sequences=True, go_backwards=True),
            layers.GRU(3),
        ]
    )
    model(np.ones((1, 1, 4)))
    model.export(str(tmp_path), verbose=False)
    loaded = {tf: tf.saved_model.load(str(tmp_path)) for tf in (thalweg, tensorflow)}

    def results(tf, x):
        with tf.GradientTape() as tape:
            tape.watch(x := tf.constant(x))
            y = loaded[tf].serve(x)
        return loaded[tf].serve(x), tape.gradient(y, x)

    for shape in ((2, 6, 4), (3, 9, 4), (5, 4, 4)):
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        x[0, -2:] = 0
        for ours, theirs in zip(results(thalweg, x), results(tensorflow, x)):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
