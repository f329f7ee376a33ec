"""NaN and ties in the ops that rank, at sizes that reach each of their methods."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import thalweg as tf

NAN = np.nan


def awkward(shape, dtype):
    """Many ties, both ends of the range, and for floats both zeros and NaN of either sign."""
    kind, random = tf.as_dtype(dtype), np.random.default_rng(0)
    special = [NAN, -NAN, np.inf, -np.inf, 0.0, -0.0] if kind.is_floating else [0]
    pool = [np.array([*special, kind.min, kind.max], kind.numpy), random.uniform(0, 99, 24).astype(kind.numpy)]
    return random.choice(np.concatenate([*pool, pool[1] if kind.is_unsigned else -pool[1]]), shape)


def exact(x):
    x = np.asarray(x)
    return x.astype(object if x.dtype.kind in "iu" else np.float64)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int32", "uint32", "int64", "uint8"])
@pytest.mark.parametrize("shape", [(2, 40), (3, 700)])
def test_nan_ranks_last_and_ties_keep_their_order(shape, dtype):
    x = awkward(shape, dtype)
    for direction, keys in (("ASCENDING", exact(x)), ("DESCENDING", -exact(x))):
        order = keys.argsort(kind="stable")
        ordered = np.take_along_axis(exact(x), order, 1)
        assert_array_equal(tf.argsort(x, direction=direction), order)
        for sort in (tf.sort, tf.function(tf.sort)):
            assert_array_equal(exact(sort(tf.constant(x), direction=direction)), ordered)
        for n in (0, 17, shape[1] - 1):
            nth = tf.raw_ops.NthElement(input=x, n=n, reverse=direction == "DESCENDING")
            assert_array_equal(exact(nth), ordered[:, n])
        assert_array_equal((tf.argmin if direction == "ASCENDING" else tf.argmax)(x, 1), order[:, 0])
    for k in (1, 9, shape[1] // 4):
        values, indices = tf.math.top_k(x, k)
        assert_array_equal(indices, order[:, :k])
        assert_array_equal(exact(values), ordered[:, :k])


def test_top_k_of_mostly_nan():
    x = np.full(2000, NAN, np.float32)
    x[[700, 1500]] = -np.inf, 3
    assert_array_equal(tf.math.top_k(x, 4).indices, [1500, 700, 0, 1])
    assert tf.argmax(x[:1000]) == 700 and tf.argmin(-x[:1000]) == 700


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.parametrize(("rows", "length"), [(1, 37), (20, 37), (20, 99)])
def test_searchsorted_agrees_with_sort(rows, length, dtype):
    values = awkward((rows, 123), dtype)
    sequences = tf.sort(values[:, :length]).numpy()
    for side in ("left", "right"):
        want = [np.searchsorted(*pair, side) for pair in zip(sequences, values)]
        assert_array_equal(tf.searchsorted(sequences, values, side), want)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64"])
@pytest.mark.parametrize("size", [100, 3000])
def test_unique_keeps_each_nan_and_one_zero(size, dtype):
    x = awkward(size, dtype)
    y, idx, count = tf.unique_with_counts(x)
    firsts = np.flatnonzero(~np.tril(x[:, None] == x, -1).any(1))
    assert_array_equal(y, x[firsts])
    assert_array_equal(y.numpy()[idx], x)
    assert_array_equal(count, np.maximum((x[firsts, None] == x).sum(1), 1))


@pytest.mark.parametrize("copies", [1, 4000])
def test_extremes_of_segments_are_those_of_reductions(copies):
    x = np.tile(np.float32([[NAN, 1, 2], [1, NAN, 2], [2, 1, NAN], [np.inf] * 3, [-np.inf] * 3]), copies)
    ids = np.arange(5).repeat(x.shape[1])
    for name, start in (("max", -np.inf), ("min", np.inf)):
        want = getattr(tf, f"reduce_{name}")(x, 1)
        assert_array_equal(getattr(tf.math, f"segment_{name}")(x.ravel(), ids), want)
        assert_array_equal(getattr(tf.math, f"unsorted_segment_{name}")(x.ravel(), ids, 5), want)
        assert_array_equal(getattr(tf, f"tensor_scatter_nd_{name}")([start] * 5, ids[:, None], x.ravel()), want)


def test_a_row_with_nan_has_no_hit_wherever_it_is():
    assert not tf.math.in_top_k([0, 1, 1], [[1, NAN, 0], [NAN, 1, 0], [0, NAN, 1]], 3).numpy().any()
