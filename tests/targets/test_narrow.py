"""Native code for the types that NumPy is slow at: float16, bfloat16, and integer products."""

import numpy as np
import pytest

import thalweg as tf

NARROW = pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])


def same(got, want):
    np.testing.assert_array_equal(np.asarray(got).astype(np.float64), np.asarray(want).astype(np.float64))


def normal_only(x):
    return np.where(np.abs(x) < 2e-38, np.float32(0), x)


@NARROW
@np.errstate(all="ignore")
def test_every_value_converts_and_rounds_as_on_numpy(dtype, vector_bits):
    wide = normal_only(np.arange(2**16, dtype=np.uint16).view(dtype.numpy).astype(np.float32))
    same(tf.function(lambda x: tf.cast(x, tf.float32), jit_compile=True)(wide.astype(dtype.numpy)), wide)
    between = normal_only(np.concatenate([wide[1:] * 0.5 + wide[:-1] * 0.5, wide * np.float32(1.001)]))
    same(tf.function(lambda x: tf.cast(x, dtype), jit_compile=True)(between), between.astype(dtype.numpy))


@NARROW
def test_each_step_of_a_chain_rounds(dtype, vector_bits):
    def chain(x, y):
        return tf.where(x < y, tf.maximum(x * y + 0.1, -x) / 3, tf.cast(tf.cast(x, tf.int32), dtype))

    x, y = (tf.constant(row, dtype) for row in np.random.default_rng(0).normal(0, 9, (2, 1003)))
    same(tf.function(chain, jit_compile=True)(x, y), chain(x, y))


def test_a_bfloat16_layer_is_one_native_call(compiled):
    x, w = tf.ones([70, 33], tf.bfloat16), tf.ones([33, 19], tf.bfloat16)
    layer = tf.function(lambda x, w: tf.nn.relu(x @ w + 1), jit_compile=True)
    same(layer(x, w), np.full((70, 19), 34))
    assert [region.calls for region in compiled] == [1]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_products_wrap(dtype, vector_bits):
    a, b = (np.random.default_rng(0).integers(-(2**30), 2**30, shape, dtype) for shape in ((37, 600), (45, 600)))
    product = tf.function(lambda a, b: tf.matmul(a, b, transpose_b=True), jit_compile=True)
    np.testing.assert_array_equal(product(a, b), a @ b.T)


def test_large_broadcast_operands():
    for rows in (700, 900, 1100):
        x = tf.broadcast_to(tf.range(500.0), [rows, 500])
        same(tf.reduce_sum(x, 0), np.arange(500) * rows)
        same(x + tf.ones([rows, 500]), np.tile(np.arange(500) + 1, (rows, 1)))
