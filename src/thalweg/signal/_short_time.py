"""Transforms of overlapping, windowed frames: the short-time Fourier transform and the MDCT."""

import math
from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import size_of
from thalweg.signal._cosine import dct
from thalweg.signal._fourier import irfft, rfft
from thalweg.signal._frames import frame, overlap_and_add
from thalweg.signal._sizes import Length, ceil_div, integer, resized
from thalweg.signal._windows import hann_window, vorbis_window

WindowFunction = Callable[..., Tensor]  # (length, dtype=) -> the window
_POWERS_OF_TWO = [2**bit for bit in range(31)]


def _fft_length(given: Any, length: Length) -> Length:
    """By default, the least power of two that holds a frame."""
    if given is not None:
        return integer(given, "fft_length", 1)
    if type(length) is int:
        return 1 << (length - 1).bit_length()
    return tf.gather(_POWERS_OF_TWO, tf.reduce_sum(tf.cast(tf.less(_POWERS_OF_TWO, length), dtypes.int32)))


def _windowed(frames: Tensor, window_fn: WindowFunction | None, length: Length, flat: float = 1) -> Tensor:
    """With no function, the window is `flat` throughout."""
    if window_fn is None:
        return frames if flat == 1 else frames * flat
    return frames * window_fn(convert_to_tensor(length), dtype=frames.dtype)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFunction | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The spectrum of each windowed frame: [..., samples] becomes [..., frames, fft_length // 2 + 1].

    `fft_length` is by default the least power of two that holds a frame.
    """
    with name_scope(name or "stft"):
        length = integer(frame_length, "frame_length", 1)
        frames = _windowed(frame(signals, length, frame_step, pad_end), window_fn, length)
        return rfft(frames, [_fft_length(fft_length, length)])


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFunction | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """Turns spectra into frames, windows them and adds them. To undo `stft`, use `inverse_stft_window_fn`."""
    with name_scope(name or "inverse_stft"):
        length = integer(frame_length, "frame_length", 1)
        frames = resized(irfft(stfts, [_fft_length(fft_length, length)]), length)
        return overlap_and_add(_windowed(frames, window_fn, length), frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: WindowFunction = hann_window, name: str | None = None
) -> WindowFunction:
    """The `window_fn` with which `inverse_stft` undoes `stft`, away from the signal's ends."""

    def inverse_window(frame_length: Any, dtype: Any) -> Tensor:
        with name_scope(name or "inverse_stft_window_fn"):
            length, step = integer(frame_length, "frame_length", 0), integer(frame_step, "frame_step", 1)
            forward = forward_window_fn(convert_to_tensor(length), dtype=dtype)
            reach = ceil_div(length, step)
            overlapping = raw.Reshape(resized(forward, reach * step), [reach, step])  # a column meets in one sample
            shares = raw.DivNoNan(overlapping, raw.Sum(raw.Square(overlapping), 0))
            return resized(raw.Reshape(shares, [-1]), length)

    return inverse_window


def _backwards(x: Tensor) -> Tensor:
    return raw.ReverseV2(x, [-1])


def mdct(
    signals: Any,
    frame_length: Any,
    window_fn: WindowFunction | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The modified DCT of frames that overlap by half: [..., samples] becomes [..., frames, frame_length // 2].

    `frame_length` must be a multiple of 4. With no `window_fn`, the window is flat at the root of 1/2.
    """
    with name_scope(name or "mdct"):
        length = integer(frame_length, "frame_length", 4)
        if type(length) is int and length % 4:
            raise ValueError(f"frame_length must be a multiple of 4, but is {length}.")
        frames = _windowed(frame(signals, length, length // 2, pad_end), window_fn, length, math.sqrt(0.5))
        a, b, c, d = tf.split(frames, 4, -1)
        return dct(tf.concat([-_backwards(c) - d, a - _backwards(b)], -1), 4, norm=norm)


def inverse_mdct(
    mdcts: Any, window_fn: WindowFunction | None = vorbis_window, norm: str | None = None, name: str | None = None
) -> Tensor:
    """Undoes `mdct`, given its `window_fn` and `norm`, except in the first and last half frame."""
    with name_scope(name or "inverse_mdct"):
        folded = dct(mdcts, 4, norm=norm)
        step = size_of(folded, -1)
        if norm is None:
            folded /= tf.cast(2 * step, folded.dtype)
        late, early = tf.split(folded, 2, -1)
        frames = tf.concat([early, -_backwards(folded), -late], -1)
        return overlap_and_add(_windowed(frames, window_fn, 2 * step, math.sqrt(0.5)), step)
