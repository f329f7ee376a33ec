"""Discrete cosine transforms.

Each is the real part of a Fourier transform of about twice the length. Types 2 and 4 shift the input by half a sample,
and types 3 and 4 the output; a shift on one side is an elementwise product on the other.
"""

import math
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import size_of
from thalweg.signal._fourier import fft, irfft, rfft
from thalweg.signal._sizes import Length, around, double, integer, positions, product, reshaped, resized, table

_COMPLEX_OF = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}
_LONGEST_BY_MATRIX = 512  # up to here, one matrix product is quicker than the Fourier transform and its passes


def _turned(scale: Tensor, turns: Tensor) -> Tensor:
    angle = turns * (2 * math.pi)
    return tf.complex(scale * tf.cos(angle), scale * tf.sin(angle))


def _halved_ends(size: Length) -> Tensor:
    return tf.where(positions(size) % double(size - 1) > 0, double(1), double(0.5))


def _first_factors(size: Length, type: int, ortho: bool) -> Tensor:
    """They shift the output by half a sample. Those of type 3 also scale it, for an inverse transform."""
    place, period = positions(size), double(2 * size)
    if type == 4:
        return _turned(double(1), place / (-2 * period))
    return _turned(tf.sqrt(tf.where(place > 0, period, 2 * period)) if ortho else period, place / (2 * period))


def _last_factors(size: Length, type: int, ortho: bool) -> Tensor:
    """They shift the input by half a sample, and scale the output."""
    frequency, period = positions(size) + 0.5 * (type == 4), double(2 * size)
    scale = 2 / tf.sqrt(tf.where(frequency > 0, period, 2 * period)) if ortho else double(2)
    return _turned(scale, frequency / (-2 * period))


def _by_fourier(x: Tensor, type: int, size: Length, ortho: bool) -> Tensor:
    period, complex_type = 2 * size, _COMPLEX_OF[x.dtype]
    if type == 1:
        return 2 * tf.math.real(rfft(x * table(_halved_ends, x.dtype, size), [period - 2]))
    if type == 2:
        spectrum = rfft(x, [period])
    else:
        turned = tf.cast(x, complex_type) * table(_first_factors, complex_type, size, type, ortho)
        if type == 3:
            return resized(irfft(turned, [period]), size)
        spectrum = fft(resized(turned, period))
    return tf.math.real(resized(spectrum, size) * table(_last_factors, complex_type, size, type, ortho))


def _matrix(type: int, size: int, ortho: bool) -> Tensor:
    return _by_fourier(tf.eye(size, dtype=dtypes.float64), type, size, ortho)


def dct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The discrete cosine transform of type 1, 2, 3 or 4 over the last axis, which is first cropped or padded to `n`.

    It is scaled as SciPy's is: by 2, or with `norm="ortho"` so that it is orthonormal, which type 1 doesn't offer.
    """
    if axis != -1:
        raise NotImplementedError(f"Only the axis -1 is supported, not {axis}.")
    if type not in (1, 2, 3, 4):
        raise ValueError(f"type must be 1, 2, 3 or 4, not {type!r}.")
    if norm not in ((None,) if type == 1 else (None, "ortho")):
        raise ValueError(f"norm must be None, or 'ortho' if the type is not 1, but is {norm!r}.")
    with name_scope(name or "dct"):
        x, least, ortho = convert_to_tensor(input), 1 + (type == 1), norm is not None
        x.shape.with_rank_at_least(1)
        if x.dtype not in _COMPLEX_OF:
            raise ValueError(f"A cosine transform needs float32 or float64, not {x.dtype.name}.")
        if n is not None:
            x = resized(x, integer(n, "n", least))
        if isinstance(size := size_of(x, -1), int) and integer(size, "The last size", least) <= _LONGEST_BY_MATRIX:
            before = around(x, -1)[0]
            rows = raw.MatMul(raw.Reshape(x, [product(before), size]), table(_matrix, x.dtype, type, size, ortho))
            return reshaped(rows, before, [size])
        return _by_fourier(x, type, size, ortho)


def idct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `dct` if `norm` is "ortho". Otherwise the caller must divide by 2N, or by 2N - 2 for type 1."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name or "idct")
