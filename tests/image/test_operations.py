"""What the records can't express."""

import numpy as np
import pytest

import thalweg as tf
from tests.image.files import picture

METHODS = ["bilinear", "nearest", "bicubic", "lanczos3", "gaussian"]


@pytest.mark.parametrize("method", METHODS)
def test_a_resize_gradient_is_its_transpose_to_any_order(method):
    x, weights = (tf.constant(picture(*size), tf.float32) for size in ((9, 7), (4, 11)))
    with tf.GradientTape() as outer:
        outer.watch(weights)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = tf.image.resize(x, [4, 11], method)
        product = tf.reduce_sum(inner.gradient(y, x, weights) * x)
    np.testing.assert_allclose(outer.gradient(product, weights), y, rtol=1e-5)


@pytest.mark.parametrize("method", ["bicubic", "area", "lanczos3"])
def test_a_nan_spreads_only_as_far_as_the_filter(method):
    x = np.ones((300, 300, 5), np.float32)
    x[0, 0] = np.nan
    y = tf.image.resize(x, [200, 400], method).numpy()
    assert np.isnan(y[0, 0]).all()
    y[:6, :6] = 1
    np.testing.assert_allclose(y, 1, rtol=1e-4)


@pytest.mark.parametrize("function", [tf.image.per_image_standardization, tf.image.rgb_to_hsv])
def test_the_gradient_of_a_black_image_is_finite(function):
    x = tf.zeros([2, 2, 3])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    assert np.isfinite(tape.gradient(y, x)).all()


def test_narrow_dtypes_do_not_wrap():
    assert tf.image.convert_image_dtype(np.float16([1]), tf.uint8).numpy() == 255
    assert tf.image.convert_image_dtype(np.uint16([65535]), tf.float16).numpy() == 1
    assert tf.image.convert_image_dtype(np.float32([1]), tf.int32).numpy() > 0.999 * 2**31
    assert tf.image.total_variation(np.uint8([[[200], [0], [200]]])).numpy() == 400


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_is_filled_with_noise_in_the_images_range(noise):
    images = np.float32(picture(4, 4))[None]
    glimpse = tf.image.extract_glimpse(images, [9, 9], [[0, 0]], False, False, noise).numpy()
    np.testing.assert_array_equal(glimpse[:, :4, :4], images)
    assert images.min() <= glimpse.min() and glimpse.max() <= images.max() and glimpse[:, 4:].std() > 1


def test_a_traced_sampler_moves_on_and_restarts_with_the_seed():
    tf.random.set_seed(1)
    sample = tf.function(lambda: tf.image.sample_distorted_bounding_box([90, 90, 3], [[[0, 0, 1, 1]]], seed=2).bboxes)
    first, second = sample().numpy(), sample().numpy()
    tf.random.set_seed(1)
    assert (first != second).any() and (sample().numpy() == first).all()


def test_checks_on_tensors_run_with_the_function():
    with pytest.raises(tf.errors.InvalidArgumentError, match="gamma can't be negative"):
        tf.function(tf.image.adjust_gamma)(tf.ones([2, 2, 1]), tf.constant(-1.0))
