"""Fourier transforms along any axes, with each argument spelled out. `tf.signal` has versions with defaults."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def fftnd(input: Any, fft_length: Any, axes: Any, name: str | None = None) -> Tensor:
    """The transform along these axes, which are first cropped or padded to these lengths."""
    return raw.FFTND(input, fft_length, axes, name=name)


def ifftnd(input: Any, fft_length: Any, axes: Any, name: str | None = None) -> Tensor:
    """The inverse of `fftnd`."""
    return raw.IFFTND(input, fft_length, axes, name=name)


def rfftnd(input: Any, fft_length: Any, axes: Any, Tcomplex: Any = dtypes.complex64, name: str | None = None) -> Tensor:
    """Like `fftnd`, for real input. Along the last of the axes it keeps only the frequencies that aren't negative."""
    return raw.RFFTND(input, fft_length, axes, Tcomplex=Tcomplex, name=name)


def irfftnd(input: Any, fft_length: Any, axes: Any, Treal: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """The inverse of `rfftnd`. The lengths are those of the result."""
    return raw.IRFFTND(input, fft_length, axes, Treal=Treal, name=name)
