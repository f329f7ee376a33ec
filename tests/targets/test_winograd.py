"""3x3 convolutions that are large enough for Winograd's method."""

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import gradient_of
from tests.targets.test_kernels import fenced
from thalweg._engine.primitives import winograd

CASES = [((3, 15, 13, 16), 17), ((2, 20, 18, 70), 131), ((9, 8, 8, 33), 64)]


def windows_of(x):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)).transpose(0, 1, 2, 4, 5, 3)


def direct(x, filters):
    return np.tensordot(windows_of(x), filters, 3)


def operands(image, features, dtype=np.float32):
    rng = np.random.default_rng(0)
    shapes = image, (3, 3, image[-1], features), (*image[:-1], features)
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


def convolve(x, filters):
    return [tf.nn.conv2d(x, filters, 1, "SAME")]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("image", "features"), CASES)
def test_all_three_passes_are_within_the_bound(image, features, dtype, vector_bits_by_turns, compiled):
    """The bound is 16 roundings of the largest result."""
    x, filters, grad = arrays = operands(image, features, dtype)
    x, filters, grad = (array.astype(np.longdouble) for array in arrays)
    turned = filters[::-1, ::-1].swapaxes(2, 3)
    wanted = direct(x, filters), direct(grad, turned), np.tensordot(windows_of(x), grad, [(0, 1, 2)] * 2)

    @tf.function
    def run(x, filters, grad):
        with tf.GradientTape() as tape:
            tape.watch([x, filters])
            (y,) = convolve(x, filters)
        return y, *tape.gradient(y, [x, filters], grad)

    for side in ("start", "end"):
        for got, want in zip(run(*(fenced(array, side) for array in arrays)), wanted):
            assert np.abs(got.numpy() - want).max() <= 16 * np.finfo(dtype).eps * np.abs(want).max()
    assert str(compiled[0].schedule).count("kernel winograd") == 3


def test_unpadded_images_are_not_overrun(vector_bits):
    x, filters, _ = operands((2, 21, 19, 20), 18)
    run = tf.function(gradient_of(tf, lambda x, filters: [tf.nn.conv2d(x, filters, 1, "VALID") ** 2], [1.0]))
    got = run(fenced(x, "end"), fenced(filters, "end"))[1]
    want = np.tensordot(windows_of(x)[:, 1:-1, 1:-1], 2 * direct(x, filters)[:, 1:-1, 1:-1], [(0, 1, 2)] * 2)
    np.testing.assert_allclose(got, want, atol=1e-5 * np.abs(want).max())


def test_a_result_depends_on_its_own_window_alone():
    x, filters, _ = operands((2, 17, 17, 16), 16)
    x[0, :9], x[1, 5, 6, 3] = 0, np.nan
    (got,) = tf.function(convolve)(x, filters)
    want = direct(x, filters)
    np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
    np.testing.assert_array_equal(got.numpy() == 0, want == 0)


def test_small_integers_are_exact():
    x, filters, _ = (np.round(4 * array) for array in operands((2, 17, 17, 16), 16))
    np.testing.assert_array_equal(tf.function(convolve)(x, filters)[0], direct(x, filters))


def test_bits_survive_changing_sizes_and_weights():
    x, filters, _ = operands((5, 19, 16, 20), 24)
    weights = tf.Variable(filters)
    run = tf.function(lambda x: convolve(x, weights)[0], [tf.TensorSpec([None, None, None, 20])])
    for part in (x[:3, :12, :11], x[:2, :14, :15], x[:4, :17], x):
        for _ in range(3):  # until the filters are no longer transformed ahead
            weights.assign(filters)
            np.testing.assert_array_equal(run(part), tf.function(lambda x: convolve(x, weights)[0])(part))


def test_the_numpy_meanings_agree():
    x, filters, grad = operands((2, 7, 5, 3), 5, np.float64)
    panels = winograd.PACK_FILTERS(filters.reshape(9, 3, 5), width=4)
    np.testing.assert_allclose(winograd.CONVOLVE(windows_of(x), panels, columns=5), direct(x, filters), atol=1e-12)
    total = winograd.FILTER_GRADIENT(windows_of(x), grad, parts=3).sum(0).reshape(filters.shape)
    np.testing.assert_allclose(total, np.tensordot(windows_of(x), grad, [(0, 1, 2)] * 2), atol=1e-12)
