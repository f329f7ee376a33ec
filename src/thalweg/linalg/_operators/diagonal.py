"""Operators whose matrices are diagonal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.shapes import size_of
from thalweg.linalg._operators.base import Hint, Hints, LinearOperator, require
from thalweg.linalg._operators.structured import SizeOf, Structured, argument, kept, product_hints
from thalweg.linalg._stacks import with_batch


class Spectral(Structured):
    """An operator that a fixed unitary basis makes diagonal, so that most of its properties are its eigenvalues'."""

    def _eigenvalues(self) -> Tensor:
        raise NotImplementedError

    def _determinant(self) -> Tensor:
        return tf.cast(tf.reduce_prod(self._eigenvalues(), -1), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return tf.reduce_sum(tf.math.log(self._singular_values()), -1)

    def _trace(self) -> Tensor:
        return tf.cast(tf.reduce_sum(self._eigenvalues(), -1), self.dtype)

    def _eigvals(self) -> Tensor:
        return self._eigenvalues()

    def _singular_values(self) -> Tensor:
        return tf.abs(self._eigenvalues())

    def _assert_non_singular(self) -> Any:
        return require(self._singular_values() > 0, f"{self.name} is singular.")

    def _assert_positive_definite(self) -> Any:
        return require(tf.math.real(self._eigenvalues()) > 0, f"{self.name} isn't positive definite.")

    def _assert_self_adjoint(self) -> Any:
        return require(tf.equal(tf.math.imag(self._eigenvalues()), 0), f"{self.name} isn't self-adjoint.")


class Diagonal(Spectral):
    """An operator that scales rows."""

    def _scales(self) -> Tensor:
        """The diagonal, or something that broadcasts to it and has its batch shape."""
        raise NotImplementedError

    def _rescaled(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        """An operator of the same kind and hints, with a function applied to each element of the diagonal."""
        raise NotImplementedError

    def _eigenvalues(self) -> Tensor:
        return tf.broadcast_to(self._scales(), self.shape_tensor()[:-1])

    _diag_part = _eigenvalues

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return m.as_column(conjugated(self._scales()) if adjoint else self._scales()) * x

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return rhs / m.as_column(conjugated(self._scales()) if adjoint else self._scales())

    def _to_dense(self) -> Tensor:
        return tf.linalg.diag(self._diag_part())

    def _linop_adjoint(self) -> LinearOperator:
        return self._rescaled(conjugated)

    def _linop_inverse(self) -> LinearOperator:
        return self._rescaled(tf.math.reciprocal)

    def _linop_cholesky(self) -> LinearOperator:
        return self._rescaled(tf.sqrt)

    def _times(self, right: LinearOperator) -> LinearOperator | None:
        if isinstance(right, Diagonal) and not isinstance(right, LinearOperatorIdentity):
            return LinearOperatorDiag(self._diag_part() * right._scales(), *product_hints(self, right, True))
        return None


def _diagonal_hints(hints: Hints, values: Any) -> Hints:
    return hints.knowing(is_square=True, is_self_adjoint=None if values.dtype.is_complex else True)


class LinearOperatorDiag(Diagonal):
    """The matrices with the vectors of `diag` on their diagonals."""

    _PARTS: ClassVar = {"diag": 1}
    diag = argument("diag")

    def __init__(
        self,
        diag: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        diag = kept(diag)
        self._build(
            _diagonal_hints(Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square), diag),
            name,
            diag=diag,
        )

    def _scales(self) -> Tensor:
        return tf.convert_to_tensor(self.diag)

    def _rescaled(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        return self._like(diag=function(self._scales()))


class _Sized(Structured):
    """An operator that is given its shape. It keeps that as the shape of a tensor with one more axis, of size 0."""

    _PARTS: ClassVar = {"extent": 3}
    _extent: Tensor
    _assert_proper_shapes: bool

    @staticmethod
    def _extent_of(batch_shape: Any, rows: Any, columns: Any) -> Tensor:
        batch = tf.convert_to_tensor([] if batch_shape is None else batch_shape, dtype_hint=dtypes.int32)
        sizes = [batch, tf.convert_to_tensor(rows), tf.convert_to_tensor(columns)]
        for size, rank, what in zip(sizes, (1, 0, 0), ("batch_shape", "num_rows", "num_columns")):
            if not size.dtype.is_integer:
                raise TypeError(f"{what} must be of integers, not {size.dtype.name}.")
            known = tf.get_static_value(size)
            if size.shape.rank not in (None, rank) or (known is not None and np.any(known < 0)):
                raise ValueError(f"{what} must have rank {rank} and can't be negative, but is {size}.")
        batch, rows, columns = (tf.cast(size, dtypes.int32) for size in sizes)
        return tf.zeros(tf.concat([batch, [rows, columns, 0]], 0), dtypes.int32)

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        return size(self._extent, -3), size(self._extent, -2)

    _num_rows = property(lambda self: self._size(-2))
    _num_columns = property(lambda self: self._size(-1))
    _batch_shape = property(lambda self: self.batch_shape_tensor())

    def add_to_tensor(self, mat: Any, name: str = "add_to_tensor") -> Tensor:
        """TensorFlow names the argument differently in these classes."""
        return super().add_to_tensor(mat, name)

    def _operand(self, x: Any, axis: int | None = None, adjoint: bool = False) -> Any:
        x = super()._operand(x, axis, adjoint)
        if self._assert_proper_shapes and axis is not None and isinstance(x, Tensor):
            fits = require(tf.equal(size_of(x, -2), self._size(axis)), f"An operand's shape doesn't suit {self.name}.")
            with tf.control_dependencies([fits]):
                return tf.identity(x)
        return x


class LinearOperatorIdentity(_Sized, Diagonal):
    """Identity matrices. With `assert_proper_shapes`, sizes that aren't static are checked when the graph runs."""

    def __init__(
        self,
        num_rows: Any,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(**dict.fromkeys(Hints._fields, True))
        extent = self._extent_of(batch_shape, num_rows, num_rows)
        self._build(hints, name, dtype or dtypes.float32, extent=extent, assert_proper_shapes=assert_proper_shapes)

    def _scales(self) -> Tensor:
        return self._spread(tf.ones([1], self.dtype), 1)

    def _rescaled(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        return self

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self._spread(x, 2)

    _solve = _matmul  # type: ignore[assignment]

    def _times(self, right: LinearOperator) -> LinearOperator | None:
        return right if self.batch_shape.rank == 0 else super()._times(right)

    def _after(self, left: LinearOperator) -> LinearOperator | None:
        return left if self.batch_shape.rank == 0 else None


class LinearOperatorScaledIdentity(_Sized, Diagonal):
    """Identity matrices times the scalars of `multiplier`, whose shape is the batch shape."""

    _PARTS: ClassVar = {"multiplier": 0, "extent": 3}
    multiplier = argument("multiplier")

    def __init__(
        self,
        num_rows: Any,
        multiplier: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        multiplier, extent = kept(multiplier), self._extent_of(None, num_rows, num_rows)
        hints = _diagonal_hints(Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square), multiplier)
        self._build(hints, name, multiplier=multiplier, extent=extent, assert_proper_shapes=assert_proper_shapes)

    def _scales(self) -> Tensor:
        return m.as_column(self.multiplier)

    def _rescaled(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        return self._like(multiplier=function(tf.convert_to_tensor(self.multiplier)))

    def _times(self, right: LinearOperator) -> LinearOperator | None:
        if isinstance(right, LinearOperatorScaledIdentity):
            return self._like(product_hints(self, right, True), multiplier=self.multiplier * right.multiplier)
        return super()._times(right)


class LinearOperatorZeros(_Sized):
    """Matrices of zeros. For ones that aren't square, `is_square` and `is_self_adjoint` must be False."""

    def __init__(
        self,
        num_rows: Any,
        num_columns: Any = None,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorZeros",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(is_non_singular=False, is_positive_definite=False, is_self_adjoint=is_square or None)
        extent = self._extent_of(batch_shape, num_rows, num_rows if num_columns is None else num_columns)
        self._build(hints, name, dtype or dtypes.float32, extent=extent, assert_proper_shapes=assert_proper_shapes)

    def _zeros(self, *sizes: Any) -> Tensor:
        return self._spread(tf.zeros(sizes, self.dtype), len(sizes))

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return with_batch(self._zeros(self._size(-1 if adjoint else -2), size_of(x, -1)), tf.shape(x)[:-2])

    def _to_dense(self) -> Tensor:
        return self._zeros(self._size(-2), self._size(-1))

    def _diag_part(self) -> Tensor:
        return self._zeros(tf.minimum(self._size(-2), self._size(-1)))

    _eigvals = _diag_part

    def _determinant(self) -> Tensor:
        return tf.reduce_prod(self._diag_part(), -1)

    def _product(self, left: LinearOperator, right: LinearOperator) -> LinearOperator:
        batch = tf.broadcast_dynamic_shape(left.batch_shape_tensor(), right.batch_shape_tensor())
        square = (left.is_square and right.is_square) or None
        hints = Hints(False, square, False, square)
        return LinearOperatorZeros(left._size(-2), right._size(-1), batch, self.dtype, *hints)

    def _times(self, right: LinearOperator) -> LinearOperator:
        return self._product(self, right)

    def _after(self, left: LinearOperator) -> LinearOperator:
        return self._product(left, self)
