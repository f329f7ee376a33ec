"""Operators that convolve, by way of Fourier transforms."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.shapes import size_of
from thalweg.linalg._operators.base import Hint, Hints, LinearOperator, require
from thalweg.linalg._operators.diagonal import Spectral
from thalweg.linalg._operators.structured import SizeOf, Structured, argument, kept, product_hints
from thalweg.linalg._stacks import broadcast_batches, reshaped


def _complex_for(dtype: Any) -> Any:
    return dtypes.complex128 if dtype.real_dtype is dtypes.float64 else dtypes.complex64


def _transformed(x: Tensor, depth: int, inverse: bool = False) -> Tensor:
    return getattr(tf.signal, f"{'i' * inverse}fft{'' if depth == 1 else f'{depth}d'}")(x)


class _Circulant(Spectral):
    """Cyclic convolution on a grid. With a real dtype, the spectrum must be that of a real kernel."""

    spectrum = argument("spectrum")
    _input_output_dtype = property(lambda self: self.dtype)

    def __init__(self, spectrum: Any, dtype: Any, hints: Hints, name: str) -> None:
        spectrum = kept(spectrum)
        hints = hints.knowing(is_square=True, is_self_adjoint=None if spectrum.dtype.is_complex else True)
        self._build(hints, name, dtype, spectrum=spectrum)
        self._require_inexact()

    @property
    def block_depth(self) -> int:
        """How many axes the grid has."""
        return self._PARTS["spectrum"]

    @property
    def block_shape(self) -> TensorShape:
        """The shape of the grid."""
        return self.spectrum.shape[-self.block_depth :]

    def block_shape_tensor(self) -> Tensor:
        return tf.shape(self.spectrum)[-self.block_depth :]

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        order = math.prod(size(self.spectrum, axis) for axis in range(-self.block_depth, 0))
        return order, order

    def _gains(self) -> Tensor:
        return tf.cast(self.spectrum, _complex_for(self.dtype))

    def _eigenvalues(self) -> Tensor:
        return reshaped(self._gains(), self.block_depth, self._size(-1))

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        """The inverse transform of the spectrum."""
        return tf.cast(_transformed(self._gains(), self.block_depth, inverse=True), self.dtype, name)

    def assert_hermitian_spectrum(self, name: str = "assert_hermitian_spectrum") -> Any:
        """An op that fails unless the kernel is real, to within rounding."""
        with tf.name_scope(name):
            kernel = _transformed(self._gains(), self.block_depth, inverse=True)
            rounding = tf.cast(self._size(-1), kernel.dtype.real_dtype) * float(np.finfo(kernel.dtype.numpy).eps)
            real = tf.abs(tf.math.imag(kernel)) <= rounding * tf.maximum(tf.reduce_max(tf.abs(kernel)), 1)
            return require(real, f"The spectrum of {self.name} isn't Hermitian.")

    def _filtered(self, x: Tensor, combine: Callable[[Any, Any], Tensor], adjoint: bool) -> Tensor:
        depth, gains = self.block_depth, conjugated(self._gains()) if adjoint else self._gains()
        grids = reshaped(tf.cast(m.transposed(x), gains.dtype), 1, *(size_of(gains, i) for i in range(-depth, 0)))
        grids = _transformed(combine(_transformed(grids, depth), tf.expand_dims(gains, -depth - 1)), depth, True)
        return tf.cast(m.transposed(reshaped(grids, depth, self._size(-1))), self.dtype)

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self._filtered(x, operator.mul, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return self._filtered(rhs, operator.truediv, adjoint)

    def _diag_part(self) -> Tensor:
        mean = tf.cast(tf.reduce_mean(self._eigenvalues(), -1, keepdims=True), self.dtype)
        return tf.broadcast_to(mean, self.shape_tensor()[:-1])

    def _linop_adjoint(self) -> LinearOperator:
        return self._like(spectrum=conjugated(self._gains()))

    def _linop_inverse(self) -> LinearOperator:
        return self._like(spectrum=1 / self._gains())

    def _times(self, right: LinearOperator) -> LinearOperator | None:
        if not isinstance(right, type(self)):
            return None
        if self.block_depth > 1 and not (self.block_shape.is_fully_defined() and self.block_shape == right.block_shape):
            return None
        return self._like(product_hints(self, right, True), spectrum=self._gains() * right._gains())


class LinearOperatorCirculant(_Circulant):
    """Circulant matrices: cyclic convolution by the kernel whose Fourier transform is `spectrum`."""

    _PARTS: ClassVar = {"spectrum": 1}

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        super().__init__(spectrum, input_output_dtype, hints, name)


class LinearOperatorCirculant2D(_Circulant):
    """Like LinearOperatorCirculant, for vectors that are flattened grids with the spectrum's last two axes."""

    _PARTS: ClassVar = {"spectrum": 2}

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant2D",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        super().__init__(spectrum, input_output_dtype, hints, name)


class LinearOperatorCirculant3D(_Circulant):
    """Like LinearOperatorCirculant, for vectors that are flattened grids with the spectrum's last three axes."""

    _PARTS: ClassVar = {"spectrum": 3}

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant3D",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        super().__init__(spectrum, input_output_dtype, hints, name)


class LinearOperatorToeplitz(Structured):
    """Square matrices that are constant along each diagonal, given their first column and row. `row[0]` is ignored."""

    _PARTS: ClassVar = {"col": 1, "row": 1}
    col, row = argument("col"), argument("row")

    def __init__(
        self,
        col: Any,
        row: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        hints, col = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square), kept(col)
        self._build(hints.knowing(is_square=True), name, col=col, row=kept(row, col.dtype))
        if not col.shape[-1:].is_compatible_with(self.row.shape[-1:]):
            raise ValueError(
                f"col and row must be equally long, but their shapes are {col.shape} and {self.row.shape}."
            )

    def _kernel(self) -> Tensor:
        """The first column of a circulant matrix of twice the order, whose top left quarter is this one."""
        col, row = broadcast_batches(tf.convert_to_tensor(self.col), tf.convert_to_tensor(self.row), core=1)
        return tf.concat([col, tf.zeros_like(row[..., :1]), row[..., :0:-1]], -1)

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        spectrum = _transformed(tf.cast(self._kernel(), _complex_for(self.dtype)), 1)
        product = LinearOperatorCirculant(spectrum, self.dtype).matmul(tf.concat([x, tf.zeros_like(x)], -2), adjoint)
        return product[..., : self._size(-1), :]

    def _to_dense(self) -> Tensor:
        places = tf.range(order := self._size(-1))
        return tf.gather(self._kernel(), (places[:, None] - places) % (2 * order), axis=-1)

    def _diag_part(self) -> Tensor:
        return tf.broadcast_to(self.col[..., :1], self.shape_tensor()[:-1])
