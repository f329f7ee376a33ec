"""Ops that read and write WAV files, and the spectrogram and MFCC ops that speech models hold."""

import functools
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import complex128
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import registry
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import wav
from thalweg._engine.ops.quantisation import clamped, round_away
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value

_QUIETEST = 1e-12  # the floor under a mel band, so that silence has a logarithm


def _decoded_shapes(contents: Any, desired_channels: int, desired_samples: int) -> list[Any]:
    return [[None if size < 0 else size for size in (desired_samples, desired_channels)], []]


@raw_op(
    "DecodeWav(contents: string) -> audio: float32, sample_rate: int32",
    ranks={"contents": 0},
    shape=_decoded_shapes,
    work=no_work,
    differentiable=False,
)
def decode_wav(contents: Value, *, desired_channels: int = -1, desired_samples: int = -1) -> tuple[Value, Value]:
    if min(desired_channels, desired_samples) < -1:
        raise BadOperand(f"a desired size must be -1 or more, not {min(desired_channels, desired_samples)}")
    p.require_eager()
    audio, rate = wav.decode(contents.item(), None if desired_samples < 0 else desired_samples)
    count, channels = audio.shape
    shape = p.checked_shape((max(count, desired_samples), channels if desired_channels < 0 else desired_channels))
    if shape != audio.shape:
        stored, audio = audio, np.zeros(shape, np.float32)
        audio[:count, :channels], audio[:count, channels:] = stored[:, : shape[1]], stored[:, -1:]
    return audio, np.int32(rate)


@raw_op(
    "EncodeWav(audio: float32, sample_rate: int32) -> contents: string",
    ranks={"audio": 2, "sample_rate": 0},
    differentiable=False,
)
def encode_wav(audio: Value, sample_rate: Value) -> Value:
    levels = round_away(clamped(p.select(p.equal(audio, audio), audio, 0) * 2**15, -(2**15), 2**15 - 1))
    return p.host_value(
        lambda samples, rate: np.array(wav.encode(samples, int(rate)), object),
        [p.cast(levels, np.int16), sample_rate],
        object,
        (),
    )


@raw_op(
    "AudioSpectrogram(input: float32) -> spectrogram: float32",
    ranks={"input": 2},
    work=lambda input, window_size, stride, **_: input.size * window_size // max(stride, 1),
    differentiable=False,
)
def audio_spectrogram(input: Value, *, window_size: int, stride: int, magnitude_squared: bool = False) -> Value:
    """[samples, channels] becomes [channels, frames, bins]. Doubles keep quiet bins, whose logarithm comes next."""
    if not 2 <= window_size <= 2**30 or stride < 1:
        raise BadOperand(
            f"window_size must be from 2 to 2**30 and stride positive, but they are {window_size}, {stride}"
        )
    count = sizes.larger((input.shape[0] - window_size) // stride + 1, 0)
    length = 1 << (window_size - 1).bit_length()
    hann = 0.5 - 0.5 * p.cos(p.iota(window_size, np.float64) * (2 * np.pi / window_size))
    frames = p.cast(p.windows(p.transpose(input, (1, 0)), 1, count, window_size, stride), np.float64) * hann
    frames = p.pad(frames, [(0, 0), (0, 0), (0, length - window_size)])
    spectra = registry.op("RFFT").meaning(frames, p.constant([length], np.int32), Tcomplex=complex128)
    real, imaginary = p.real(spectra), p.imag(spectra)
    power = real * real + imaginary * imaginary
    return p.cast(power if magnitude_squared else p.sqrt(power), np.float32)


@functools.lru_cache(maxsize=16)
def _mel_bands(bins: int, rate: int, lowest: float, highest: float, bands: int) -> Array:
    """Triangles as [bins, bands]. The bin nearest to the lowest frequency has no part in them."""
    hertz = rate / 2 / (bins - 1)
    if rate <= 0 or highest / hertz >= bins:
        raise BadOperand(f"upper_frequency_limit is {highest}, which a sample rate of {rate} doesn't reach")
    pitch, low, high = (np.log1p(x / 700) for x in (np.arange(bins) * hertz, lowest, highest))
    place = (pitch - low) / (high - low) * (bands + 1) - 1
    weights = np.maximum(1 - abs(place[:, None] - np.arange(bands)), 0).astype(np.float32)
    weights[: int(lowest / hertz + 1.5)] = 0
    return weights


@raw_op(
    "Mfcc(spectrogram: float32, sample_rate: int32) -> output: float32",
    ranks={"spectrogram": 3, "sample_rate": 0},
    work=lambda spectrogram, _, filterbank_channel_count, **attrs: spectrogram.size * filterbank_channel_count // 2,
    differentiable=False,
)
def mfcc(
    spectrogram: Value,
    sample_rate: Value,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Value:
    """The spectrogram holds squared magnitudes."""
    (channels, count, bins), bands, kept = spectrogram.shape, filterbank_channel_count, dct_coefficient_count
    limits = lower_frequency_limit, upper_frequency_limit
    if not 0 <= limits[0] < limits[1]:
        raise BadOperand(f"the frequency limits must have 0 <= lower < upper, but are {limits}")
    if not 0 < kept <= bands:
        raise BadOperand(f"dct_coefficient_count is {kept}, but must lie between 1 and the filterbank's {bands}")
    if bins < 2:
        raise BadOperand(f"the spectrogram needs at least 2 bins, but has {bins}")
    weights = p.host_value(
        lambda rate, size: _mel_bands(int(size), int(rate), *limits, bands),
        [sample_rate, p.constant(bins, np.int64)],
        np.float32,
        p.checked_shape((bins, bands)),
    )
    # A NaN in a bin that no band covers mustn't spread.
    magnitudes = p.select(p.reduce_max(weights, 1) > 0, p.sqrt(p.reshape(spectrogram, (channels * count, bins))), 0)
    angles = p.expand_dims(p.iota(bands, np.float64) + 0.5, 1) * p.iota(kept, np.float64) * (np.pi / bands)
    cosines = p.cast(p.cos(angles) * (2 / bands) ** 0.5, np.float32)
    cepstra = p.matmul(p.log(p.maximum(p.matmul(magnitudes, weights), _QUIETEST)), cosines)
    return p.reshape(cepstra, (channels, count, kept))
