"""Discrete Fourier transforms. The forward ones are unscaled."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import COMPLEX, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw, registry
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.signature import BadType
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value
from thalweg._engine.routines.routine import threads

_REALS = frozenset({dtypes.float32, dtypes.float64})
_THREADS_FROM = 2**16  # elements
_INVERSES = {"FFT": "IFFT", "IFFT": "FFT", "RFFT": "IRFFT", "IRFFT": "RFFT"}


def _spectrum_sizes(lengths: Sequence[Size]) -> list[Size]:
    """A real signal's spectrum is symmetric, so only half of its last axis is kept."""
    return [*lengths[:-1], 0 if lengths[-1] == 0 else lengths[-1] // 2 + 1]


def _run(kind: str, axes: list[int], dtype: Any, x: Array, lengths: Array) -> list[Array]:
    sizes = lengths.tolist()
    if not x.size or 0 in sizes:
        return [np.zeros(_replaced(x.shape, axes, _spectrum_sizes(sizes) if kind == "RFFT" else sizes), dtype)]
    workers = threads() if x.size >= _THREADS_FROM else 1
    if len(axes) == 1:
        return [getattr(scipy.fft, kind.lower())(x, sizes[0], axes[0], workers=workers)]
    return [getattr(scipy.fft, kind.lower() + "n")(x, sizes, axes, workers=workers)]


def _replaced(shape: Sequence[Size], axes: list[int], sizes: Sequence[Size]) -> tuple[Size, ...]:
    new = dict(zip(axes, sizes))
    return tuple(new.get(axis, size) for axis, size in enumerate(shape))


def _transform(kind: str, x: Value, axes: Sequence[int], fft_length: Value | None, dtype: DType | None) -> Value:
    """The input is cropped or padded to suit the lengths."""
    axes = [p.axis_of(axis, x.ndim) for axis in axes]
    if not axes or len(set(axes)) < len(axes):
        raise BadOperand(f"the axes must be one or more different ones, but are {axes}")
    if fft_length is None:
        lengths = [x.shape[axis] for axis in axes]
        fft_length = p.from_sizes(lengths, np.dtype(np.int64))
    elif fft_length.shape[0] != len(axes):
        raise BadOperand(f"fft_length must hold {len(axes)} lengths, but holds {fft_length.shape[0]}")
    else:
        lengths = p.to_sizes(p.reshape(fft_length, (len(axes),)))
    result = x.dtype if dtype is None else dtype.numpy
    if np.finfo(result).bits != np.finfo(x.dtype).bits:
        raise BadType("Treal and Tcomplex must have the same precision")
    p.checked_shape(lengths)
    shape = p.checked_shape(_replaced(x.shape, axes, _spectrum_sizes(lengths) if kind == "RFFT" else lengths))
    return p.host_call(functools.partial(_run, kind, axes, result), [x, fft_length], [(result, shape)])[0]


def _last_axes(kind: str, rank: int, x: Value, fft_length: Value, dtype: DType) -> Value:
    """The real transforms of fixed rank crop their input, but don't pad it unless it is empty."""
    if x.ndim >= rank and fft_length.shape[0] == rank:
        lengths = p.to_sizes(fft_length)
        for size, needed in zip(x.shape[-rank:], lengths if kind == "RFFT" else _spectrum_sizes(lengths)):
            if 0 < size < needed:
                raise BadOperand(f"fft_length needs an axis of size {needed} or more, but it has size {size}")
    return _transform(kind, x, range(-rank, 0), fft_length, dtype)


def _of_same_rank(input: Tensor, *_: Any, **attrs: Any) -> Any:
    return None if input.shape.rank is None else [None] * input.shape.rank


def _gradient(kind: str, suffix: str, op: Applied, grad: Tensor) -> Tensor:
    """The adjoint of a transform is its inverse, scaled; and that of cropping or padding is the other."""
    x, settings, real = op.inputs[0], op.inputs[1:], kind.endswith("RFFT")
    axes: Any = settings[1] if suffix == "ND" else list(range(-int(suffix[:1] or 1), 0))
    rank = x.shape.rank or raw.Rank(x)
    lengths = settings[0] if settings else shape_of(x)[axes[0] :]
    count = raw.Prod(raw.Cast(lengths, DstT=x.dtype.real_dtype), 0)
    inverse = registry.op(_INVERSES[kind] + suffix)
    if not real:
        found, scale = inverse(grad, *settings), raw.Cast(count, DstT=x.dtype)
        found = found * scale if kind == "FFT" else found / scale
        return _resized(found, x) if settings else found
    # Each frequency but the lowest and Nyquist's also stands for its mirror image.
    frequency = raw.Range(0, raw.Minimum(lengths[-1], lengths[-1] // 2 + 1), 1)
    copies = raw.Cast((frequency > 0) & (2 * frequency < lengths[-1]), DstT=count.dtype) + 1
    if suffix == "ND":
        copies = raw.Reshape(
            copies, raw.SelectV2(raw.Equal(raw.Range(0, rank, 1), axes[-1] % rank), raw.Size(copies), 1)
        )
    if kind == "RFFT":
        return _resized(inverse(grad * raw.Cast(count / copies, DstT=grad.dtype), *settings, Treal=x.dtype), x)
    return _resized(inverse(grad, *settings, Tcomplex=x.dtype) * raw.Cast(copies / count, DstT=x.dtype), x)


def _resized(x: Tensor, like: Tensor) -> Tensor:
    if x.shape.is_fully_defined() and x.shape == like.shape:
        return x
    shape = shape_of(like)
    zeros = raw.ZerosLike(shape)
    return raw.Slice(raw.Pad(x, raw.Pack([zeros, raw.Maximum(shape - shape_of(x), 0)], axis=1)), zeros, shape)


def _define(kind: str, suffix: str, meaning: Any) -> None:
    given, made = {"RFFT": ("Treal", "Tcomplex"), "IRFFT": ("Tcomplex", "Treal")}.get(kind, ("Tcomplex",) * 2)
    settings = ["fft_length", "axes"] if suffix == "ND" else ["fft_length"] * (given != made)
    options: dict[str, Any] = {name: _REALS if name == "Treal" else COMPLEX for name in (given, made)}
    options |= {"shape": _of_same_rank} if settings else {"shape": like_input(0), "batching": "leading axes"}
    text = f"{kind}{suffix}(input: {given}{''.join(f', {name}: int32' for name in settings)}) -> output: {made}"
    op = raw_op(text, ranks=dict.fromkeys(settings, 1), work=no_work, **options)(meaning)
    op.gradient(functools.partial(_gradient, kind, suffix))


def _define_of_rank(rank: int, suffix: str) -> None:
    def of_real(input: Value, fft_length: Value, *, Tcomplex: DType = dtypes.complex64) -> Value:
        return _last_axes("RFFT", rank, input, fft_length, Tcomplex)

    def to_real(input: Value, fft_length: Value, *, Treal: DType = dtypes.float32) -> Value:
        return _last_axes("IRFFT", rank, input, fft_length, Treal)

    _define("FFT", suffix, lambda input: _transform("FFT", input, range(-rank, 0), None, None))
    _define("IFFT", suffix, lambda input: _transform("IFFT", input, range(-rank, 0), None, None))
    _define("RFFT", suffix, of_real)
    _define("IRFFT", suffix, to_real)


def _any_axes(kind: str, input: Value, fft_length: Value, axes: Value, dtype: DType | None = None) -> Value:
    return _transform(kind, input, p.to_array(axes).tolist(), fft_length, dtype)


def _of_real(input: Value, fft_length: Value, axes: Value, *, Tcomplex: DType = dtypes.complex64) -> Value:
    return _any_axes("RFFT", input, fft_length, axes, Tcomplex)


def _to_real(input: Value, fft_length: Value, axes: Value, *, Treal: DType = dtypes.float32) -> Value:
    return _any_axes("IRFFT", input, fft_length, axes, Treal)


_define_of_rank(1, "")
_define_of_rank(2, "2D")
_define_of_rank(3, "3D")
_define("FFT", "ND", lambda *inputs: _any_axes("FFT", *inputs))
_define("IFFT", "ND", lambda *inputs: _any_axes("IFFT", *inputs))
_define("RFFT", "ND", _of_real)
_define("IRFFT", "ND", _to_real)
