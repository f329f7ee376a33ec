import inspect
import weakref

import numpy as np
import pytest

import thalweg as tf
from tests.autodiff.programs import derivative, jvp

CALLS = pytest.mark.parametrize("call", [lambda f: f, lambda f: tf.function(lambda x: f(x))], ids=["eager", "traced"])


@CALLS
@pytest.mark.parametrize(
    ("grad", "problem", "text"),
    [
        (lambda dy: (dy, dy), ValueError, "must give 1 gradients"),
        (lambda dy: tf.ones([5]), ValueError, "5"),
        (lambda dy: tf.cast(dy, tf.float64), ValueError, "float64"),
        (lambda dy: 1 / 0, ZeroDivisionError, "zero"),
    ],
)
def test_a_bad_gradient_function_fails_only_when_it_is_needed(call, grad, problem, text):
    f, x = call(tf.custom_gradient(lambda x: (x * 2, grad))), tf.ones([2])
    assert f(x).numpy().tolist() == [2, 2]
    with pytest.raises(problem, match=text):
        derivative(tf, f)(x)


@CALLS
def test_variables_need_the_keyword(call):
    v = tf.Variable(2.0, name="gain")
    with pytest.raises(TypeError, match="gain"):
        call(tf.custom_gradient(lambda x: (x * v, lambda dy: dy)))(tf.constant(1.0))
    given = tf.custom_gradient(lambda x, v: (x * v, lambda dy: (dy, 5 * dy)))
    assert derivative(tf, call(lambda x: given(x, v)), v)(tf.constant(1.0)) == 5


class Narrowed:
    """A library's variable, which converts to a cast of its value."""

    dtype = tf.float16

    def __init__(self, variable):
        self.variable = variable

    def __tf_tensor__(self, dtype=None, name=None):
        return tf.cast(self.variable, self.dtype)


@CALLS
@pytest.mark.parametrize("wrap", [lambda v: v, Narrowed], ids=["plain", "wrapped"])
@pytest.mark.parametrize("reads", [False, True])
def test_a_variable_among_the_arguments_gets_its_gradient(call, wrap, reads):
    v = tf.Variable(2.0)

    @tf.custom_gradient
    def f(x, gain, unused):
        return x * (tf.cast(gain, x.dtype) if reads else 2), lambda dy: (dy, 7)

    def gradient(x):
        with tf.GradientTape() as tape:
            y = f(x, wrap(v), unused=tf.sparse.eye(1))
        return tape.gradient(y, v)

    assert call(gradient)(tf.constant(1.0)) == 7


def test_a_custom_gradient_keeps_nothing_alive():
    x = tf.constant(1.0)
    tf.custom_gradient(lambda x: (x * 2, lambda dy: dy * x))(x)
    x = weakref.ref(x)
    assert x() is None


@CALLS
@pytest.mark.parametrize("inner", [lambda f: f, tf.function], ids=["plain", "function"])
def test_recomputing_repeats_draws_and_reads_but_not_effects(call, inner):
    v = tf.Variable(2.0)

    def block(x):
        y = tf.nn.dropout(x * x * x, 0.5) * tf.random.uniform([64], 1, 2) * v
        v.assign_add(1.0)
        return y

    def orders(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = tf.recompute_grad(inner(block))(x)
            first, at_v = tape.gradient(y, [x, v])
        return y, first, tape.gradient(first, x), at_v

    y, first, second, at_v = call(orders)(tf.ones([64]))
    np.testing.assert_allclose([first, second], [3 * y, 6 * y], rtol=1e-5)
    np.testing.assert_allclose(at_v, np.sum(y) / 2, rtol=1e-5)
    assert v == 3


def test_recomputing_frees_intermediates():
    x, seen = tf.constant(1.0), []

    @tf.recompute_grad
    def block(y):
        seen.append(weakref.ref(hidden := y * x))
        return {"result": hidden * hidden, "label": "text"}

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = block(x)
    assert seen[0]() is None and y["label"] == "text"
    assert tape.gradient(y["result"], x) == 4


@pytest.mark.parametrize("wrap", [tf.recompute_grad, lambda f: tf.recompute_grad(tf.recompute_grad(f))])
def test_recomputing_follows_the_tensors_that_a_custom_gradient_holds(wrap):
    v = tf.Variable(0.5)

    @tf.custom_gradient
    def scaled_exp(x):
        scale = v.read_value()
        y = tf.exp(x)
        return y * scale, lambda dy, variables: (dy * y * scale, [dy * y])

    def orders(f):
        first, x = derivative(tf, f), tf.constant(0.3)
        second = derivative(tf, first)
        others = derivative(tf, second), derivative(tf, first, v), jvp(tf, first, 1.0), derivative(tf, jvp(tf, f, 1.0))
        return [g(x) for g in (first, second, *others)]

    found = orders(wrap(lambda x: scaled_exp(2 * x) * x))
    np.testing.assert_allclose(found, orders(lambda x: tf.exp(2 * x) * v * x), rtol=1e-5)


def test_a_jacobian_through_recomputing_can_be_differentiated():
    w, x = tf.Variable([[0.5, -1.0], [0.3, 0.2]]), tf.constant([[1.0, 2.0]])

    def slopes(f):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = f(x)
            penalty = inner.batch_jacobian(y, x) ** 2
        return outer.gradient(penalty, w)

    def block(x):
        return tf.tanh(tf.tanh(x @ w) @ w)

    np.testing.assert_allclose(slopes(tf.recompute_grad(block)), slopes(block), rtol=1e-5)


def test_a_decorated_function_shows_its_parameters():
    assert inspect.getfullargspec(tf.custom_gradient(lambda x, mask: (x, None))).args == ["x", "mask"]
