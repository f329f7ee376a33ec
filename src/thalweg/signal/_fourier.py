"""Discrete Fourier transforms over the last one, two or three axes, or over any."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw, registry
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.shapes import size_of

_COMPLEX_OF = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}
_SUFFIXES = {1: "", 2: "2D", 3: "3D"}
_SUMMARIES = {
    "FFT": "The discrete Fourier transform over {}.",
    "IFFT": "The inverse discrete Fourier transform over {}.",
    "RFFT": "The transform of real numbers over {}. Of the last, it keeps the frequencies that aren't negative.",
    "IRFFT": "The real signal with this half of a spectrum over {}. By default its last length is even.",
}


def _operand(kind: str, value: Any) -> tuple[Tensor, dict[str, Any]]:
    """The input as a tensor, and the attribute that names the output's dtype."""
    if isinstance(value, Tensor):
        x = value
    elif hasattr(value, "dtype"):
        x = convert_to_tensor(value)
    else:
        x = convert_to_tensor(value, dtype_hint=dtypes.float32 if kind == "RFFT" else dtypes.complex64)
    if kind == "RFFT":
        if x.dtype not in _COMPLEX_OF:
            raise ValueError(f"A real transform needs float32 or float64, not {x.dtype.name}.")
        return x, {"Tcomplex": _COMPLEX_OF[x.dtype]}
    if kind == "IRFFT" and not x.dtype.is_complex:
        raise ValueError(f"An inverse real transform needs complex64 or complex128, not {x.dtype.name}.")
    return x, {"Treal": x.dtype.real_dtype} if kind == "IRFFT" else {}


def _default_lengths(kind: str, x: Tensor, axes: Any) -> list[Any]:
    *lengths, last = (size_of(x, axis) for axis in axes)
    if kind == "IRFFT":
        last = 2 * (max(last - 1, 0) if isinstance(last, int) else tf.maximum(last - 1, 0))
    return [*lengths, last]


def _padded(kind: str, x: Tensor, fft_length: Any, rank: int) -> Tensor:
    """The ops of fixed rank crop their input, but don't pad it."""
    known = static_value(fft_length)
    lengths = [fft_length[i] for i in range(rank)] if known is None else known.tolist()
    if kind == "IRFFT":
        lengths[-1] = lengths[-1] // 2 + 1
    missing = [length - size_of(x, axis) for axis, length in enumerate(lengths, -rank)]
    if all(isinstance(count, int) and count <= 0 for count in missing):
        return x
    widths: Any = [[0, max(count, 0) if isinstance(count, int) else tf.maximum(count, 0)] for count in missing]
    if x.shape.rank is None:
        return raw.Pad(x, tf.concat([tf.zeros([tf.rank(x) - rank, 2], dtypes.int32), widths], 0))
    return raw.Pad(x, [[0, 0]] * (x.shape.rank - rank) + widths)


def _published(function: Any, kind: str, suffix: str, where: str) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = (kind + suffix).lower()
    function.__doc__ = _SUMMARIES[kind].format(where) + (function.__doc__ or "")
    return function


def _last_axes(rank: int) -> str:
    return "the last axis" if rank == 1 else f"the last {rank} axes"


def _complex_transform(kind: str, rank: int) -> Callable[..., Tensor]:
    def transform(input: Any, name: str | None = None) -> Tensor:
        return registry.op(kind + _SUFFIXES[rank])(_operand(kind, input)[0], name=name)

    return _published(transform, kind, _SUFFIXES[rank], _last_axes(rank))


def _real_transform(kind: str, rank: int) -> Callable[..., Tensor]:
    def transform(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        """

        `fft_length` holds the signal's length along each axis. The input is cropped or padded to suit.
        """
        x, attrs = _operand(kind, input_tensor)
        x.shape.with_rank_at_least(rank)
        if fft_length is None:
            fft_length = _default_lengths(kind, x, range(-rank, 0))
        else:
            fft_length = convert_to_tensor(fft_length, dtypes.int32)
            fft_length.shape.assert_is_compatible_with([rank])
            x = _padded(kind, x, fft_length, rank)
        return registry.op(kind + _SUFFIXES[rank])(x, fft_length, name=name, **attrs)

    return _published(transform, kind, _SUFFIXES[rank], _last_axes(rank))


def _axis_list(axes: Any, x: Tensor, count: int | None = None) -> list[int]:
    """By default the last `count` axes, or all."""
    if axes is None:
        if (count := count or x.shape.rank) is None:
            raise ValueError("The axes must be given for a tensor of unknown rank.")
        return list(range(-count, 0))
    if isinstance(axes, Tensor) and (axes := static_value(axes)) is None:
        raise NotImplementedError("Axes that are only known when the graph runs are not supported.")
    return list(map(operator.index, np.ravel(axes)))


def _general_transform(kind: str) -> Callable[..., Tensor]:
    def transform(
        input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
    ) -> Tensor:
        """

        By default they are all the axes, or as many of the last as `fft_length` has lengths. `norm` says which way
        is divided by the signal's size: "backward" (the default), "forward", or "ortho" for both by its root.
        """
        if norm not in (None, "backward", "ortho", "forward"):
            raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}.")
        x, attrs = _operand(kind, input_tensor)
        lengths = None if fft_length is None else convert_to_tensor(fft_length, dtypes.int32)
        axes = _axis_list(axes, x, None if lengths is None else lengths.shape.num_elements())
        lengths = convert_to_tensor(_default_lengths(kind, x, axes)) if lengths is None else lengths
        y = registry.op(kind + "ND")(x, lengths, axes, name=name, **attrs)
        if norm in (None, "backward"):
            return y
        power = (0.5 if norm == "ortho" else 1) * (1 if kind.startswith("I") else -1)
        return y * tf.cast(tf.reduce_prod(tf.cast(lengths, y.dtype.real_dtype)) ** power, y.dtype)

    return _published(transform, kind, "ND", "some axes")


fft, fft2d, fft3d = (_complex_transform("FFT", rank) for rank in _SUFFIXES)
ifft, ifft2d, ifft3d = (_complex_transform("IFFT", rank) for rank in _SUFFIXES)
rfft, rfft2d, rfft3d = (_real_transform("RFFT", rank) for rank in _SUFFIXES)
irfft, irfft2d, irfft3d = (_real_transform("IRFFT", rank) for rank in _SUFFIXES)
fftnd, ifftnd, rfftnd, irfftnd = map(_general_transform, _SUMMARIES)


def _shifted(value: Any, axes: Any, direction: int, name: str | None) -> Tensor:
    x = convert_to_tensor(value)
    axes = tf.range(tf.rank(x)) if axes is None else tf.reshape(tf.cast(axes, dtypes.int32), [-1])
    return tf.roll(x, direction * (tf.gather(tf.shape(x), axes % tf.rank(x)) // 2), axes, name)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Moves the frequency of zero to the middle of these axes, or of all."""
    return _shifted(x, axes, 1, name)


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1, name)
