"""Windows that taper a frame towards its ends."""

import math
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.tensor import Tensor
from thalweg.signal._sizes import Length, double, floating, integer, larger, positions, table


def _window(formula: Any, length: Any, dtype: Any, name: str, *settings: Any) -> Tensor:
    with name_scope(name):
        return table(formula, floating(dtype), integer(length, "window_length", 0), *settings)


def _raised_cosine(length: Length, periodic: Any, mean: float) -> Tensor:
    # As in TensorFlow, whose trained models depend on it, a window of odd length is always symmetric.
    period = length - 1 + tf.cast(periodic, dtypes.int32) * (1 - length % 2)
    wave = tf.cos(positions(length) * (2 * math.pi) / double(larger(period, 1)))
    return tf.where(period > 0, mean - (1 - mean) * wave, double(1))


def _kaiser(length: Length, beta: Any) -> Tensor:
    place, last, beta = positions(length), double(length - 1), tf.abs(double(beta))
    height = beta * tf.where(last > 0, 2 * tf.sqrt(place * (last - place)) / tf.maximum(last, 1), double(1))
    return raw.BesselI0e(height) / raw.BesselI0e(beta) * tf.exp(height - beta)  # I0 itself would overflow


def _kaiser_derived(length: Length, beta: Any) -> Tensor:
    weights = _kaiser(length // 2 + 1, beta)
    rising = tf.sqrt(tf.cumsum(weights)[:-1] / tf.reduce_sum(weights))
    return tf.concat([rising, rising[::-1]], 0)


def _vorbis(length: Length) -> Tensor:
    return tf.sin(tf.square(tf.sin((positions(length) + 0.5) * math.pi / double(length))) * (math.pi / 2))


def hann_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """One period of a cosine, from 0 to 1 and back. It is symmetric unless it is periodic and of even length."""
    return _window(_raised_cosine, window_length, dtype, name or "hann_window", periodic, 0.5)


def hamming_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Like `hann_window`, but from 0.08."""
    return _window(_raised_cosine, window_length, dtype, name or "hamming_window", periodic, 0.54)


def kaiser_window(window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A symmetric window that is flat if `beta` is 0, and narrows as that grows."""
    return _window(_kaiser, window_length, dtype, name or "kaiser_window", beta)


def kaiser_bessel_derived_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A window with which `inverse_mdct` undoes `mdct`. An odd length is rounded down."""
    return _window(_kaiser_derived, window_length, dtype, name or "kaiser_bessel_derived_window", beta)


def vorbis_window(window_length: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """The window of the Vorbis codec, with which `inverse_mdct` undoes `mdct`."""
    return _window(_vorbis, window_length, dtype, name or "vorbis_window")
