"""Checks that seeded random streams are TensorFlow's."""

import pytest
import tensorflow

import thalweg
from tests.ops.record import assert_same

BOTH = (thalweg, tensorflow)
FLOATS = ("float32", "float64", "float16", "bfloat16")


@pytest.fixture(autouse=True)
def forget_seeds():
    yield
    for tf in BOTH:
        tf.random.set_seed(None)


def every_draw(tf, seed):
    x = tf.ones([5, 7])
    floats = [
        draw(shape, dtype=dtype, seed=seed)
        for draw in (tf.random.uniform, tf.random.normal, tf.random.truncated_normal)
        for dtype in FLOATS
        for shape in ([1], [3, 67])
    ]
    return [
        *floats,
        tf.random.uniform([0], seed=seed),
        tf.random.uniform([7, 2], [-1, 0], 3, seed=seed),
        tf.random.normal([40_001], 3, 0.5, seed=seed),
        tf.random.uniform([35], -9, 1000, "int32", seed),
        tf.random.uniform([35], -9, 2**50, "int64", seed),
        tf.nn.dropout(x, 0.0, seed=seed),
        tf.nn.dropout(x, 0.3, seed=seed),
        tf.nn.dropout(x, tf.constant(0.5), [None, 1], seed),
    ]


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(("global_seed", "op_seed"), [(1234, None), (None, 5), (0, 0), (-1, 2**40), (0, None)])
def test_successive_calls(global_seed, op_seed, traced):
    def run(tf):
        tf.random.set_seed(global_seed)
        draw = tf.function(lambda: every_draw(tf, op_seed)) if traced else lambda: every_draw(tf, op_seed)
        before = draw() + draw()
        tf.random.set_seed(99)
        return before + draw()

    assert_same(*map(run, BOTH), (global_seed, op_seed))


def test_set_seed_inside_a_function():
    def run(tf):
        @tf.function
        def draw():
            tf.random.set_seed(5)
            first = tf.random.uniform([3])
            tf.random.set_seed(6)
            return [first, tf.random.uniform([3]), tf.function(lambda: tf.random.normal([3]))()]

        tf.random.set_seed(1)
        return [*draw(), *draw(), tf.random.uniform([3])]

    assert_same(*map(run, BOTH), "")
