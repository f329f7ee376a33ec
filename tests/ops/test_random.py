"""The stateful random ops. `conformance/test_random.py` compares their streams with TensorFlow's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import thalweg as tf
from thalweg._engine.ops import philox

DRAWS = {
    "uniform": (lambda shape, **options: tf.random.uniform(shape, -1, 3, **options), stats.uniform(-1, 4)),
    "normal": (lambda shape, **options: tf.random.normal(shape, 1, 2, **options), stats.norm(1, 2)),
    "truncated": (tf.random.truncated_normal, stats.truncnorm(-2, 2)),
}
each_draw = pytest.mark.parametrize(("draw", "distribution"), DRAWS.values(), ids=DRAWS)


@pytest.fixture(autouse=True)
def no_global_seed():
    tf.random.set_seed(None)
    yield
    tf.random.set_seed(None)


def test_philox_gives_the_published_answer():
    assert philox.block(np.zeros((3, 1), np.uint64)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)


@each_draw
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_distribution(draw, distribution, dtype):
    assert stats.kstest(draw([50_001], dtype=dtype, seed=1).numpy(), distribution.cdf).pvalue > 0.001


@each_draw
def test_compiled_stream_equals_eager(draw, distribution):
    compiled = tf.function(lambda x: draw(tf.shape(x), seed=3), [tf.TensorSpec([None, 7])], jit_compile=True)
    for rows in (5, 3, 0, 600, 1):
        np.testing.assert_allclose(compiled(tf.zeros([rows, 7])), draw([rows, 7], seed=3), atol=1e-5)


def test_compiled_integers_equal_eager():
    def draw():
        return tf.random.uniform([35], -5, 5, tf.int64, seed=3)

    compiled = tf.function(draw, jit_compile=True)
    for _ in range(2):
        np.testing.assert_array_equal(compiled(), draw())


def test_set_seed_restarts_eager_and_traced_streams():
    traced = tf.function(lambda: tf.random.uniform([]))

    def run():
        tf.random.set_seed(7)
        return [float(x) for _ in range(2) for x in (tf.random.uniform([]), tf.random.uniform([], seed=9), traced())]

    first = run()
    assert len(set(first)) == 6
    assert run() == first


def test_unseeded_draws_never_repeat():
    draws = [tf.function(lambda: tf.random.uniform([], dtype=tf.float64))() for _ in range(3)]
    assert len(set(map(float, draws))) == 3


def test_an_op_seed_outlasts_many_other_draws():
    tf.random.set_seed(1)
    first = float(tf.random.uniform([], seed=2))
    for _ in range(1100):
        tf.random.uniform([0])
    assert float(tf.random.uniform([], seed=2)) != first


def test_two_calls_of_a_nested_function_differ():
    inner = tf.function(lambda: tf.random.uniform([], seed=1))
    first, second = tf.function(lambda: (inner(), inner()))()
    assert float(first) != float(second)


def test_threads_get_different_parts_of_a_stream():
    draw = tf.function(
        lambda: tf.random.uniform([], dtype=tf.float64, seed=1), jit_compile=True
    ).get_concrete_function()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: float(draw()), range(400)))) == 400


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function(jit_compile=True)], ids=["eager", "compiled"])
def test_dropout_and_its_gradient_share_a_mask(wrap):
    @wrap
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.nn.dropout(x, 0.75, noise_shape=[None, 1], seed=1)
        return y, tape.gradient(y, x)

    y, gradient = map(np.asarray, step(tf.ones([4000, 3])))
    np.testing.assert_array_equal(y, gradient)
    assert set(y.sum(1)) == {0, 12}
    assert y.mean() == pytest.approx(1, abs=0.1)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="rate"):
        tf.nn.dropout([1.0], 1)
    with pytest.raises(ValueError, match="maxval"):
        tf.random.uniform([2], dtype=tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="less than maxval"):
        tf.random.uniform([2], 3, 3, tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="negative"):
        tf.random.normal([-2])
