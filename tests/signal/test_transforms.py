"""What the records don't reach: both ways to a DCT, round trips, and sizes that are only known when a graph runs."""

import numpy as np
import pytest
import scipy.fft

import thalweg as tf

NOISE = np.random.default_rng(0).normal(size=(2, 600))
SCALAR = tf.TensorSpec([], tf.int32)


@pytest.mark.parametrize("size", [2, 7, 600])
@pytest.mark.parametrize("type, norm", [(1, None), *((t, norm) for t in (2, 3, 4) for norm in (None, "ortho"))])
def test_dct_is_scipys(size, type, norm):
    x = NOISE[:, :size]
    np.testing.assert_allclose(tf.signal.dct(x, type, norm=norm), scipy.fft.dct(x, type, norm=norm), atol=1e-11)


@pytest.mark.parametrize("length, step", [(64, 16), (51, 20)])
def test_stft_round_trip(length, step):
    window_fn = tf.signal.inverse_stft_window_fn(step)
    found = tf.signal.inverse_stft(tf.signal.stft(NOISE, length, step), length, step, window_fn=window_fn)
    np.testing.assert_allclose(found[:, length:500], NOISE[:, length:500], atol=1e-12)


@pytest.mark.parametrize("norm", [None, "ortho"])
@pytest.mark.parametrize("window_fn", [tf.signal.vorbis_window, tf.signal.kaiser_bessel_derived_window, None])
def test_mdct_round_trip(window_fn, norm):
    found = tf.signal.inverse_mdct(tf.signal.mdct(NOISE, 40, window_fn, norm=norm), window_fn, norm)
    np.testing.assert_allclose(found[:, 20:-20], NOISE[:, 20:-20], atol=1e-12)


def test_one_function_frames_every_length():
    specs = [tf.TensorSpec([None], tf.float64)]
    framed = tf.function(lambda x: tf.signal.frame(x, 5, 3), specs, jit_compile=True)
    for size in (20, 21, 22, 5, 4, 0):
        want = np.reshape([NOISE[0, start : start + 5] for start in range(0, size - 4, 3)], (-1, 5))
        np.testing.assert_array_equal(framed(NOISE[0, :size]), want, strict=True)


def test_axis_and_step_that_are_fed():
    framed = tf.function(lambda step, axis: tf.signal.frame(NOISE, 2, step, axis=axis), [SCALAR, SCALAR])
    np.testing.assert_array_equal(framed(1, -2), NOISE[None])
    with pytest.raises(tf.errors.InvalidArgumentError, match="frame_step must be at least 1"):
        framed(-1, 0)


def test_a_window_of_one_sample_is_one():
    for window_fn in (tf.signal.hann_window, tf.signal.hamming_window, tf.signal.kaiser_window):
        assert window_fn(1).numpy().tolist() == [1]
        assert window_fn(0).shape == (0,)


def test_the_shape_of_a_kaiser_window_can_be_learned():
    beta = tf.Variable(3.0, dtype=tf.float64)
    with tf.GradientTape() as tape:
        window = tf.signal.kaiser_window(9, beta, tf.float64)
    slope = (np.kaiser(9, 3 + 1e-6) - np.kaiser(9, 3 - 1e-6)).sum() / 2e-6
    assert tape.gradient(window, beta).numpy() == pytest.approx(slope)


def test_mfcc_needs_the_frequencies_that_it_is_asked_for():
    with pytest.raises(tf.errors.InvalidArgumentError, match="a sample rate of 4000 doesn't reach"):
        tf.raw_ops.Mfcc(spectrogram=tf.ones([1, 1, 9]), sample_rate=4000)
