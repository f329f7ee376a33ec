"""Random streams and distributions. `conformance/test_random.py` compares their streams with TensorFlow's."""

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


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int32", "uint64"])
def test_the_routine_gives_the_bits_that_numpy_does(dtype, monkeypatch):
    def draw(on_numpy):
        monkeypatch.setattr(philox, "_small_draws", iter([0 if on_numpy else philox._DRAWS_ON_NUMPY]))
        return philox.uniform(np.array([2**63 + 5, 2**64 - 9, 1], np.uint64), 101, tf.as_dtype(dtype).numpy)

    assert draw(True).tobytes() == draw(False).tobytes()


@pytest.mark.parametrize(("low", "high"), [(-3, 1), (-0.5, 0.4), (-1.2, 1.2), (2, np.inf), (-np.inf, -40), (6, 6.1)])
def test_bounded_normals_and_their_gradients(low, high):
    """Beyond a few samples, TensorFlow's stream depends on its threads, so the distribution is what can be checked."""

    def exact(mean, scale, least, most):
        return stats.truncnorm((least - mean) / scale, (most - mean) / scale, mean, scale)

    point = np.array([1, 2, 1 + 2 * low, 1 + 2 * high], np.float64)
    with tf.GradientTape() as tape:
        tape.watch(parameters := tf.constant(point))
        samples = tf.random.stateless_parameterized_truncated_normal([50_000], [1, 2], *tf.unstack(parameters))
        average = tf.reduce_mean(samples)
    assert stats.kstest(samples.numpy(), exact(*point).cdf).pvalue > 0.001
    slopes = [(exact(*point + step).mean() - exact(*point - step).mean()) / 2e-3 for step in np.eye(4) * 1e-3]
    np.testing.assert_allclose(tape.gradient(average, parameters), slopes, atol=0.02)


def test_gamma_and_its_gradient():
    with tf.GradientTape() as tape:
        tape.watch(alpha := tf.constant([0.2, 1, 30], tf.float64))
        samples = tf.random.gamma([50_000], alpha, 2, tf.float64, seed=1)
        means = tf.reduce_mean(samples, 0)
    for a, column in zip(alpha.numpy(), samples.numpy().T):
        assert stats.kstest(column, stats.gamma(a, scale=0.5).cdf).pvalue > 0.001
    np.testing.assert_allclose(tape.gradient(means, alpha), 0.5, atol=0.02)


def test_parameters_with_no_distribution_end_the_loop():
    odd, seed = [np.nan, np.inf, -1], [1, 2]
    np.testing.assert_equal(tf.random.stateless_poisson([3], seed, odd, tf.float32).numpy(), [np.nan, np.inf, 0])
    np.testing.assert_equal(tf.random.stateless_gamma([3], seed, odd).numpy(), [np.nan, np.inf, np.nan])
    np.testing.assert_equal(tf.random.stateless_binomial([3], seed, 5, odd, tf.float32).numpy(), [np.nan, 5, 0])
    np.testing.assert_equal(tf.random.stateless_binomial([3], seed, odd, 0.5, tf.float32).numpy()[::2], [np.nan, 0])
    assert int(tf.random.stateless_poisson([], seed, 1e30)) == tf.int32.max
    with pytest.raises(tf.errors.InvalidArgumentError, match="NaN"):
        tf.random.stateless_poisson([3], seed, odd)
    with pytest.raises(tf.errors.InvalidArgumentError, match="too far"):
        tf.random.stateless_parameterized_truncated_normal([1], seed, 0.0, 1e-30, 1e30, np.inf)


def test_categories_of_many_rows():
    chances = np.array([0.1, 0, 0.6, 0.3] * 5) / 5
    chosen = tf.random.categorical(tf.math.log(tf.tile([chances], [5000, 1])), 10, seed=1).numpy()
    np.testing.assert_allclose(np.bincount(chosen.ravel()) / chosen.size, chances, atol=0.005)


@pytest.mark.parametrize("largest", [0, 9, 2**16])
def test_index_shuffle_is_a_permutation(largest):
    moved = tf.random.experimental.index_shuffle(tf.range(largest + 1), [1, 2], largest)
    np.testing.assert_array_equal(np.sort(moved), np.arange(largest + 1))


def test_a_compiled_generator_equals_an_eager_one():
    def draw(generator, x):
        return generator.normal(tf.shape(x)) + generator.truncated_normal(tf.shape(x))

    first, second = (tf.random.Generator.from_seed(1) for _ in range(2))
    compiled = tf.function(lambda x: draw(first, x), [tf.TensorSpec([None])], jit_compile=True)
    for size in (3, 0, 50, 7):
        np.testing.assert_allclose(compiled(tf.zeros([size])), draw(second, tf.zeros([size])), atol=1e-5)
    np.testing.assert_array_equal(first.state, second.state)


def test_threads_get_different_parts_of_a_generator():
    generator = tf.random.Generator.from_non_deterministic_state()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: int(generator.uniform_full_int([])), range(400)))) == 400


def test_the_global_generator_can_be_made_in_a_function():
    tf.random.set_global_generator(None)
    draw = tf.function(lambda: tf.random.get_global_generator().uniform([2]))
    draw()
    tf.random.get_global_generator().reset_from_seed(4)
    np.testing.assert_array_equal(draw(), tf.random.Generator.from_seed(4).uniform([2]))


def test_vectorized_map_draws_afresh_for_each_element():
    generator = tf.random.Generator.from_seed(1)

    def draw(x):
        return tf.random.gamma([], 2.0), tf.random.shuffle(tf.range(99)), generator.normal([])

    for draws in tf.vectorized_map(draw, tf.zeros([4]), warn=False):
        assert len(np.unique(draws, axis=0)) == 4


def test_initializers():
    for made in (tf.random_normal_initializer(1, 2, 3), tf.constant_initializer([1, 2]), tf.ones_initializer()):
        np.testing.assert_array_equal(type(made).from_config(made.get_config())([2]), made([2]))
    assert tf.compat.v1.zeros_initializer(tf.int32).get_config() == {"dtype": "int32"}
    part = {"partition_shape": [2], "partition_offset": [1]}
    assert tf.constant_initializer([1, 2, 3, 4], True)([4], **part).numpy().tolist() == [2, 3]
    with pytest.raises(ValueError, match="support_partition"):
        tf.constant_initializer(1)([4], **part)
    with pytest.raises(ValueError, match="string"):
        tf.zeros_initializer()([4], tf.string)


def test_a_whole_float_is_a_seed():
    assert tf.compat.v1.random.get_seed(124.0) == tf.compat.v1.random.get_seed(124)
    with pytest.raises(TypeError):
        tf.random.uniform([1], seed=0.5)
