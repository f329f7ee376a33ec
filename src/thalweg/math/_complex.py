"""Complex numbers. Functions that take them apart also accept real ones."""

import math
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.complex_numbers import COMPLEX_OF


def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    """`real + imag * 1j`. The parts broadcast, and are both float32 or both float64."""
    real, imag = convert_to_tensor(real), convert_to_tensor(imag)
    if real.dtype is not imag.dtype or real.dtype not in COMPLEX_OF:
        raise TypeError(f"The parts must be both float32 or both float64, not {real.dtype.name} and {imag.dtype.name}.")
    return raw.Complex(real, imag, Tout=COMPLEX_OF[real.dtype], name=name)


def _numbers(value: Any) -> Tensor:
    x = convert_to_tensor(value)
    if not x.dtype.is_numeric:
        raise TypeError(f"Expected numbers, but got a tensor of dtype {x.dtype.name}.")
    return x


def real(input: Any, name: str | None = None) -> Tensor:
    """The real part."""
    x = _numbers(input)
    return raw.Real(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else x


def imag(input: Any, name: str | None = None) -> Tensor:
    """The imaginary part."""
    x = convert_to_tensor(input)
    return raw.Imag(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else raw.ZerosLike(x, name=name)


def angle(input: Any, name: str | None = None) -> Tensor:
    """The angle from the positive real axis, between -pi and pi."""
    x = convert_to_tensor(input)
    if x.dtype.is_complex:
        return raw.Angle(x, Tout=x.dtype.real_dtype, name=name)
    return raw.SelectV2(x < 0, math.pi, raw.ZerosLike(x), name=name)


def conj(x: Any, name: str | None = None) -> Tensor:
    """The conjugate: the imaginary part changes sign."""
    x = _numbers(x)
    return raw.Conj(x, name=name) if x.dtype.is_complex else x
