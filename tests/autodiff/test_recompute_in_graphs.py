"""`recompute_grad` in a traced function gives the first and second derivatives of the plain eager code."""

import numpy as np
import pytest

import thalweg as tf

RANDOM = np.random.default_rng(0)
W, TABLE = tf.Variable(RANDOM.normal(size=(5, 5))), tf.Variable(RANDOM.normal(size=(9, 5)))


@tf.custom_gradient
def exponential(x):
    y = tf.exp(x)
    return y, lambda grad: grad * y


def twice(block, x):
    return tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, block(x)), (0, x))[1]


BLOCKS = {
    "lookup": lambda x: tf.tanh(x @ W) * tf.gather(TABLE, [1, 1, 2]),
    "custom gradient": lambda x: exponential(tf.tanh(x) @ W * 0.1),
    "unchanged": lambda x: x,
    "loop": lambda x: twice(lambda x: tf.tanh(x @ W), x),
    "nested": lambda x: tf.recompute_grad(lambda z: tf.sin(z @ W) * x)(tf.cos(x)),
}


def derivatives(network, x):
    def dense_gradients(tape, y):
        return [tf.convert_to_tensor(g) for g in tape.gradient(y, [x, W, TABLE], unconnected_gradients="zero")]

    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = tf.sin(network(x))
        first = dense_gradients(inner, y)
        squares = [g * g for g in first]
    return first + dense_gradients(outer, squares)


@pytest.mark.parametrize("apply", [twice, lambda block, x: block(block(x))], ids=["in a loop", "in a row"])
@pytest.mark.parametrize("name", BLOCKS)
def test_derivatives(name, apply):
    x, block = tf.constant(np.random.default_rng(1).normal(size=(3, 5))), BLOCKS[name]

    def network(x):
        return apply(tf.recompute_grad(block), x)

    want = derivatives(lambda x: apply(block, x), x)
    for got in (tf.function(lambda x: derivatives(network, x))(x), derivatives(tf.function(network), x)):
        for a, b in zip(got, want, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-7, atol=1e-9)
