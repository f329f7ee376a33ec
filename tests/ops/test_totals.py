"""Long sums stay accurate, and products have the right slopes at zero and infinity."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thalweg as tf

COUNT, TERM = 3_000_000, float(np.float32(0.1))
MEANS = {
    "cumsum": lambda x, ids: tf.cumsum(x)[-1] / COUNT,
    "cumsum of columns": lambda x, ids: tf.cumsum(tf.reshape(x, [-1, 10]), reverse=True)[0] * 10 / COUNT,
    "cumulative_logsumexp": lambda x, ids: tf.exp(tf.math.cumulative_logsumexp(x)[-1] - x[0]) * TERM / COUNT,
    "segment_sum": lambda x, ids: tf.math.segment_sum(x, ids) / COUNT,
    "segment_mean": tf.math.segment_mean,
    "unsorted_segment_sum": lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 1) / COUNT,
    "unsorted_segment_mean": lambda x, ids: tf.math.unsorted_segment_mean(x, ids, 1),
    "scatter_nd": lambda x, ids: tf.scatter_nd(ids[:, None], x, [1]) / COUNT,
    "tensor_scatter_nd_sub": lambda x, ids: -tf.tensor_scatter_nd_sub([0.0], ids[:, None], x) / COUNT,
    "bincount": lambda x, ids: tf.math.bincount(ids, x) / COUNT,
    "reduce_std": lambda x, ids: tf.math.reduce_std(tf.concat([2 * x, 0 * x], 0)),
    "reduce_logsumexp": lambda x, ids: (
        tf.exp(tf.reduce_logsumexp(tf.concat([[0.0], tf.math.log(x)], 0))) / (COUNT + 10)
    ),
    "reduce_euclidean_norm": lambda x, ids: tf.math.reduce_euclidean_norm(x) / COUNT**0.5,
}


@pytest.mark.parametrize("name", MEANS)
def test_millions_of_terms(name):
    x, ids = tf.constant(np.full(COUNT, TERM, np.float32)), tf.constant(np.zeros(COUNT, np.int32))
    for way in (MEANS[name], tf.function(MEANS[name], autograph=False)):
        assert_allclose(way(x, ids), TERM, rtol=1e-5)


@pytest.mark.parametrize("shape", [(3, 5000, 1), (2, 9, 1030)])
def test_native_running_totals(shape):
    x = np.random.default_rng(0).integers(-3, 3, shape) * 2 + 1
    for reverse, (ours, theirs) in itertools.product((1, -1), ((tf.cumsum, np.cumsum), (tf.math.cumprod, np.cumprod))):
        inclusive, exclusive = (ours(x, 1, flag, reverse < 0).numpy()[:, ::reverse] for flag in (False, True))
        assert_array_equal(inclusive, theirs(x[:, ::reverse], 1))
        assert_array_equal(exclusive[:, 1:], inclusive[:, :-1])
        assert (exclusive[:, 0] == (ours is not tf.cumsum)).all()


def test_native_segments_of_wide_rows():
    x, ids = np.random.default_rng(0).uniform(0.5, 2, (500, 19)).astype(np.float16), np.arange(500) % 51 - 1
    for name in ("prod", "max"):
        want = [getattr(x[ids == i].astype(float), name)(0) for i in range(50)]
        assert_allclose(getattr(tf.math, f"unsorted_segment_{name}")(x, ids, 50), want, rtol=1e-3)


def slope(function, x):
    x = tf.constant(x, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tf.convert_to_tensor(tape.gradient(y, x))


FACTORS = np.array(list(itertools.product([-2, 0, 3, np.inf, -np.inf, np.nan], repeat=3)))
ROWS = np.arange(len(FACTORS)).repeat(3)


def product_of_others(x):
    with np.errstate(invalid="ignore"):
        return np.stack([np.delete(x, i, 1).prod(1) for i in range(x.shape[1])], 1)


@pytest.mark.parametrize(
    "product",
    [
        lambda x: tf.reduce_prod(x, 1),
        lambda x: tf.math.segment_prod(tf.reshape(x, [-1]), ROWS),
        lambda x: tf.math.unsorted_segment_prod(x, ROWS.reshape(-1, 3), len(FACTORS)),
    ],
)
def test_a_products_slope_is_the_product_of_the_others(product):
    assert_array_equal(slope(product, FACTORS), product_of_others(FACTORS))


def test_slopes_of_running_products():
    with np.errstate(invalid="ignore"):
        want = sum(np.pad(product_of_others(FACTORS[:, :n]), [(0, 0), (0, 3 - n)]) for n in (1, 2, 3))
        rows = np.isin(FACTORS, [-2, 3]).any(1) | ~np.isnan(FACTORS.prod(1))
    assert_array_equal(slope(lambda x: tf.math.cumprod(x, 1), FACTORS[rows]), want[rows])
    assert_array_equal(slope(lambda x: tf.math.cumprod(x)[1], [2, 3, np.inf, 5]), [3, 2, 0, 0])


def test_the_norm_at_zero_and_near_overflow():
    assert_allclose(slope(lambda x: tf.math.reduce_euclidean_norm(x, 1), [[0, 0], [3e30, 4e30]]), [[0, 0], [0.6, 0.8]])


def test_running_logsumexp_of_impossible_terms():
    assert_allclose(slope(lambda x: tf.math.cumulative_logsumexp(x)[1:], [-np.inf, 0, 0]), [0, 1.5, 0.5], rtol=1e-6)
