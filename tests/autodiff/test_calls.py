"""Functions under eager tapes."""

import numpy as np
import pytest

import thalweg as tf
from tests.autodiff.programs import derivative
from thalweg._engine.autodiff import calls


@pytest.fixture
def splits(monkeypatch):
    """Collects the forward and backward halves that are built."""
    built, build = [], calls._Split.__init__
    monkeypatch.setattr(calls._Split, "__init__", lambda self, *args: (build(self, *args), built.append(self))[0])
    return built


def test_a_call_is_one_application_and_is_split_once(splits):
    w = tf.Variable(np.linspace(-1, 1, 35 * 17, dtype=np.float32).reshape(35, 17))

    def loss(x):
        return tf.reduce_sum(tf.tanh(tf.reshape(x, [tf.shape(x)[0], 35]) @ w) ** 2)

    compiled = tf.function(loss, [tf.TensorSpec([None, 5, 7])], jit_compile=True)
    for rows in (3, 4, 9):
        x = tf.random.normal([rows, 5, 7])
        with tf.GradientTape() as tape:
            y = compiled(x)
        assert len(tape._applications) == 1
        np.testing.assert_allclose(tape.gradient(y, w), derivative(tf, loss, w)(x), atol=1e-4)
    assert len(splits) == 1


def test_nothing_is_split_if_nothing_is_watched(splits):
    frozen = tf.Variable(2.0, trainable=False)
    with tf.GradientTape() as tape:
        assert tf.function(lambda x: x * frozen)(tf.constant(3.0)) == 6
    assert not splits and not tape._applications


def test_effects_and_draws_happen_once():
    count = tf.Variable(0)

    @tf.function
    def noisy(x):
        count.assign_add(1)
        noise = tf.random.normal([5])
        return x * x * noise, noise

    x = tf.ones([5])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y, noise = noisy(x)
        first = tape.gradient(y, x)
    np.testing.assert_allclose([first, tape.gradient(first, x)], [2 * noise] * 2, rtol=1e-6)
    assert count == 1


def test_a_backward_pass_has_its_effects_each_time():
    count = tf.Variable(0)

    @tf.custom_gradient
    def counted(x):
        return x, lambda dy: (count.assign_add(1), dy)[1]

    slope = derivative(tf, tf.function(lambda x: counted(x)))
    assert [slope(tf.constant(1.0)), slope(tf.constant(1.0)), count] == [1, 1, 2]


def test_an_unused_output_cannot_make_the_gradient_nan():
    f = tf.function(lambda x: (x * 2, tf.sqrt(x)))
    assert derivative(tf, lambda x: f(x)[0])(tf.constant(0.0)) == 2


def test_repeated_arguments_and_results():
    f = tf.function(lambda a, b: (a, a, product := a * b, product))
    slope = derivative(tf, lambda x: f(x, x))
    assert [slope(tf.constant(3.0)), derivative(tf, slope)(tf.constant(3.0))] == [14, 4]


def test_a_failure_names_its_op():
    x = tf.ones([2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="GatherV2"):
        derivative(tf, lambda x: tf.function(tf.gather)(x, tf.constant([2])))(x)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_part_of_a_loop_gradient_does_not_run_the_loop_again(splits, persistent):
    count, w = tf.Variable(0), tf.Variable(1.5)

    @tf.function
    def f(x):
        def turn(i, a, b):
            count.assign_add(1)
            noise = tf.random.uniform([], 1, 2)
            return i + 1, a * noise * w, tf.cond(i > 0, lambda: b * b * noise, lambda: b * x)

        return tf.while_loop(lambda i, *_: i < 2, turn, (0, x, x))[1:]

    for output, source, slope in ((0, 0, 1 / 2), (0, 1, 2 / 1.5), (1, 0, 4 / 2)):
        x = tf.constant(2.0)
        count.assign(0)
        with tf.GradientTape(persistent) as tape:
            tape.watch(x)
            y = f(x)[output]
        w.assign(7.0)
        np.testing.assert_allclose(tape.gradient(y, (x, w)[source]), slope * y, rtol=1e-5)
        w.assign(1.5)
        assert count == 2
    assert len(splits) == 1
