"""What the records of elementwise functions can't say."""

import numpy as np
import pytest
import scipy.special

import thalweg as tf


def test_large_calls_of_scipy_are_put_back_in_order():
    a, x = np.linspace(0.5, 9, 300)[:, None], np.linspace(0, 20, 201)
    np.testing.assert_array_equal(tf.math.igamma(a, x), scipy.special.gammainc(a, x))


def test_slope_of_igamma_in_its_shape_over_a_wide_range():
    a = np.geomspace(1e-3, 1e5, 50)[:, None]
    x, step = a + np.sqrt(a) * np.linspace(0, 4, 9) - np.minimum(a / 2, 2 * np.sqrt(a)), 1e-4 * np.minimum(a, a**0.5)
    slope = (scipy.special.gammaincc(a - step, x) - scipy.special.gammaincc(a + step, x)) / (2 * step)
    np.testing.assert_allclose(tf.raw_ops.IgammaGradA(a=a, x=x), slope, rtol=1e-6)


@pytest.mark.parametrize("compiled", [False, True])
def test_nextafter_is_exact_around_zero(compiled):
    values = np.float32([0, -0.0, 1e-45, -1e-45, 1, -1, np.inf, -np.inf, 3.4028235e38])
    step = tf.function(tf.math.nextafter, jit_compile=True) if compiled else tf.math.nextafter
    with np.errstate(all="ignore"):
        assert step(values[:, None], values).numpy().tobytes() == np.nextafter(values[:, None], values).tobytes()


@pytest.mark.parametrize(
    ("function", "point", "slope"),
    [
        (lambda x: tf.math.xdivy(x, 2.0), 0.0, 0.5),
        (lambda x: tf.math.xlog1py(x, np.e - 1), 0.0, 1),
        (lambda x: tf.math.igamma(1.0, x), 0.0, 1),
        (lambda x: tf.atan2(x, x) * 0, 0.0, 0),
        (lambda x: 0 * (tf.asin(x) + tf.acos(x) + tf.acosh(x) + tf.atanh(x) + tf.math.erfinv(x)), 1.0, 0),
        (lambda x: tf.abs(tf.complex(x, x)) + tf.math.angle(tf.complex(x, x)), 0.0, 0),
    ],
)
def test_gradients_at_awkward_points(function, point, slope):
    x = tf.Variable(point)
    with tf.GradientTape() as tape:
        y = function(x)
    assert float(tape.gradient(y, x)) == pytest.approx(slope)


def test_scalar_mul_keeps_slices_sparse():
    scaled = tf.scalar_mul(2, tf.IndexedSlices(tf.ones([1, 2]), tf.constant([3])))
    assert (scaled.values.numpy().tolist(), scaled.indices.numpy().tolist()) == ([[2, 2]], [3])


def test_a_negative_axis_of_quantisation_counts_from_the_end():
    quantised, low, high = tf.quantization.quantize([[0.0, 2.0], [1.0, 4.0]], [0, 0], [1, 4], tf.quint8, axis=-1)
    assert quantised.numpy().tolist() == [[0, 128], [255, 255]]
    np.testing.assert_allclose(tf.quantization.dequantize(quantised, low, high, axis=-1), [[0, 2], [1, 4]], atol=0.01)


def test_zeta_of_many_elements_has_code_of_its_own(vector_bits_by_turns):
    x, q = 1 + np.geomspace(1e-6, 60, 151)[:, None], np.geomspace(1e-3, 1e4, 251)
    np.testing.assert_allclose(tf.math.zeta(x, q), scipy.special.zeta(x, q), rtol=1e-12)
    n = np.arange(151.0)[:, None] % 5
    np.testing.assert_allclose(tf.math.polygamma(n, q), scipy.special.polygamma(n, q), rtol=1e-12)
