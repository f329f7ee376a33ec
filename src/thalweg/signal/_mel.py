"""The mel scale, on which equal steps sound like equal changes of pitch."""

from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.shapes import size_of
from thalweg.signal._cosine import dct
from thalweg.signal._sizes import Length, double, floating, integer, larger, positions, table


def _pitch(hertz: Any) -> Tensor:
    """Mels, but for a constant factor that cancels."""
    return tf.math.log1p(double(hertz) / 700)


def _triangles(bands: Length, bins: Length, sample_rate: Any, lowest: Any, highest: Any) -> Tensor:
    hertz = positions(bins) * double(sample_rate) / double(2 * larger(bins - 1, 1))
    # On this scale the lower edge is at -1, each band peaks at its own number, and the upper edge is at `bands`.
    place = (_pitch(hertz) - _pitch(lowest)) / (_pitch(highest) - _pitch(lowest)) * double(bands + 1) - 1
    return tf.maximum(1 - tf.abs(place[:, None] - positions(bands)), 0)


def _known(value: Any) -> Any:
    """A number, or else None."""
    return static_value(tf.convert_to_tensor(value), rely=False) if tf.is_tensor(value) else value


def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The [num_spectrogram_bins, num_mel_bins] matrix by which to multiply a spectrogram to get mel bands.

    The bands are triangles of height 1, evenly spaced on HTK's mel scale, that overlap by half.
    """
    with name_scope(name or "linear_to_mel_weight_matrix"):
        rate, low, high = map(_known, (sample_rate, lower_edge_hertz, upper_edge_hertz))
        if low is not None and high is not None and not 0 <= low < high:
            raise ValueError(f"The edges must have 0 <= lower_edge_hertz < upper_edge_hertz, but are {low} and {high}.")
        if rate is not None and high is not None and not high <= rate / 2:
            raise ValueError(f"upper_edge_hertz is {high}, which is more than half of the sample_rate, {rate}.")
        bands, bins = integer(num_mel_bins, "num_mel_bins", 1), integer(num_spectrogram_bins, "num_spectrogram_bins", 1)
        return table(_triangles, floating(dtype), bands, bins, sample_rate, lower_edge_hertz, upper_edge_hertz)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    """The mel-frequency cepstral coefficients of [..., bands], scaled as HTK does. Most uses keep the first few."""
    with name_scope(name or "mfccs_from_log_mel_spectrograms"):
        cepstrum = dct(log_mel_spectrograms)
        return cepstrum * tf.math.rsqrt(tf.cast(2 * size_of(cepstrum, -1), cepstrum.dtype))
