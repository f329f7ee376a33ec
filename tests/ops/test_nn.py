"""What the records don't reach: definitions checked directly, changing sizes and second derivatives."""

import itertools

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import Maker, assert_same, gradient_of, weights_for

make = Maker("float64")


def correlate(x, filters, stride, dilation, pads):
    """A grouped convolution, one tap and one group at a time."""
    x = np.pad(x, pads)
    *taps, width, _ = filters.shape
    height, breadth = (size - (count - 1) * dilation for size, count in zip(x.shape[1:3], taps))
    groups = list(zip(np.split(x, x.shape[3] // width, 3), np.split(filters, x.shape[3] // width, 3)))
    total = sum(
        np.concatenate(
            [part[:, i * dilation :, j * dilation :][:, :height, :breadth] @ w[i, j] for part, w in groups], 3
        )
        for i, j in np.ndindex(*taps)
    )
    return total[:, ::stride, ::stride]


@pytest.mark.parametrize("width", [4, 2, 1])
def test_convolution_and_its_adjoints(width):
    pads = [[0, 0], [3, 0], [1, 2], [0, 0]]
    for stride, dilation, taps in itertools.product((1, 2, 3), (1, 2), (1, 2, 3)):
        arrays = make(2, 7, 6, 4), make(taps, 2, width, 8)
        x, filters = map(tf.constant, arrays)
        with tf.GradientTape() as tape:
            tape.watch([x, filters])
            y = tf.nn.conv2d(x, filters, stride, pads, dilations=dilation)
        np.testing.assert_allclose(y, correlate(*arrays, stride, dilation, pads), atol=1e-12)
        weights, dx, dw = make(*y.shape), make(*x.shape), make(*filters.shape)
        to_x, to_filters = tape.gradient(y, [x, filters], tf.constant(weights))
        for gradient, change, operands in ((to_x, dx, (dx, arrays[1])), (to_filters, dw, (arrays[0], dw))):
            want = np.vdot(weights, correlate(*operands, stride, dilation, pads))
            assert np.vdot(gradient, change) == pytest.approx(want)


def test_convolution_with_several_batch_axes():
    x, filters = make(2, 3, 4, 4, 2), make(2, 2, 2, 5)
    want = [tf.nn.conv2d(images, filters, 1, "SAME") for images in x]
    np.testing.assert_allclose(tf.nn.conv2d(x, filters, 1, "SAME"), want)


def test_changing_sizes():
    dense, depthwise = tf.constant(make(3, 3, 2, 5)), tf.constant(make(3, 2, 5, 1))

    def network(x):
        x = tf.nn.max_pool2d(tf.nn.conv2d(x, dense, 2, "SAME"), 3, 2, "SAME")
        return [tf.nn.avg_pool2d(tf.nn.depthwise_conv2d(x, depthwise, [1, 1, 1, 1], "SAME"), 2, 1, "SAME")]

    gradient = gradient_of(tf, lambda x: [tf.nn.l2_loss(*network(x))], [1.0])
    compiled = tf.function(gradient, [tf.TensorSpec([None, None, None, 2], tf.float64)], jit_compile=True)
    for shape in [(2, 9, 12), (3, 14, 11), (5, 18, 15), (4, 13, 13), (1, 2, 7)]:
        x = tf.constant(make(*shape, 2))
        assert_same(compiled(x), gradient(x), shape, 10)


SECOND_ORDER = {
    "sparse": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([2, 0], x),
    "dense": lambda x: tf.nn.softmax_cross_entropy_with_logits([[0.5, 0.5, 0]] * 2, x),
    "variance": lambda x: tf.nn.moments(x, [1])[1],
}


@pytest.mark.parametrize("function", SECOND_ORDER.values(), ids=SECOND_ORDER)
def test_second_derivative(function, step=1e-6):
    x = tf.constant(make(2, 3))
    first = gradient_of(tf, lambda x: [function(x)], weights_for([function(x)]))
    direction = make(*x.shape)
    want = (first(x + step * direction)[0] - first(x - step * direction)[0]) / (2 * step)
    second = gradient_of(tf, first, [direction])
    for way in (second, tf.function(second)):
        np.testing.assert_allclose(way(x)[0], want, atol=1e-7)
