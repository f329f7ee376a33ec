"""Operators that keep lengths: reflections and permutations."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg.linalg._operators.base import Hint, Hints, LinearOperator
from thalweg.linalg._operators.structured import Structured, argument, kept
from thalweg.linalg._stacks import rows_in_order


class _Unitary(Structured):
    """An operator whose adjoint is its inverse."""

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return self._matmul(rhs, not adjoint)

    def _linop_inverse(self) -> LinearOperator:
        return self.adjoint()

    def _log_abs_determinant(self) -> Tensor:
        return tf.zeros(self.batch_shape_tensor(), self.dtype)

    def _singular_values(self) -> Tensor:
        return tf.ones(self.shape_tensor()[:-1], self.dtype.real_dtype)


class LinearOperatorHouseholder(_Unitary):
    """Reflections in the planes to which the vectors of `reflection_axis` are normal. Their length doesn't matter."""

    _PARTS: ClassVar = {"reflection_axis": 1}
    reflection_axis = argument("reflection_axis")

    def __init__(
        self,
        reflection_axis: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(is_non_singular=True, is_self_adjoint=True, is_positive_definite=False)
        self._build(hints, name, reflection_axis=kept(reflection_axis))

    def _normal(self) -> Tensor:
        return tf.linalg.normalize(self.reflection_axis, axis=-1)[0]

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        normal = m.as_column(self._normal())
        return x - 2 * normal * m.adjoint_times(normal, x)

    def _diag_part(self) -> Tensor:
        normal = self._normal()
        return 1 - 2 * normal * conjugated(normal)

    def _determinant(self) -> Tensor:
        return -tf.ones(self.batch_shape_tensor(), self.dtype)

    def _eigvals(self) -> Tensor:
        ones = tf.ones_like(self.reflection_axis)
        return tf.concat([-ones[..., :1], ones[..., 1:]], -1)


class LinearOperatorPermutation(_Unitary):
    """Reorders rows: row i of a product is the row `perm[i]` of the operand."""

    _PARTS: ClassVar = {"perm": 1}
    perm = argument("perm")

    def __init__(
        self,
        perm: Any,
        dtype: Any = dtypes.float32,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorPermutation",
    ) -> None:
        hints, perm = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square), kept(perm)
        if not perm.dtype.is_integer:
            raise TypeError(f"perm must hold integers, not {perm.dtype.name}.")
        self._build(hints.knowing(is_non_singular=True), name, dtype, perm=perm)
        known = tf.get_static_value(perm) if isinstance(perm, Tensor) else None
        if known is not None and (np.sort(known) != np.arange(known.shape[-1])).any():
            raise ValueError(f"Each vector of perm must hold each of its own positions once, but perm is {known}.")

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return rows_in_order(x, tf.argsort(self.perm) if adjoint else self.perm)

    def _diag_part(self) -> Tensor:
        return tf.cast(tf.equal(tf.cast(self.perm, dtypes.int32), tf.range(self._size(-1))), self.dtype)

    def _determinant(self) -> Tensor:
        inversions = m.upper_triangle(tf.cast(m.as_column(self.perm) > m.as_row(self.perm), dtypes.int32))
        return tf.cast(1 - tf.reduce_sum(inversions, [-2, -1]) % 2 * 2, self.dtype)
