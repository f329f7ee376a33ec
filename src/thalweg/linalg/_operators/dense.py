"""Operators that hold a matrix, a triangle or three diagonals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import thalweg as tf
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg.linalg._operators.base import Hint, Hints, LinearOperator, require
from thalweg.linalg._operators.diagonal import Diagonal, LinearOperatorIdentity
from thalweg.linalg._operators.structured import SizeOf, Structured, argument, kept, product_hints
from thalweg.linalg._solvers import three_diagonals
from thalweg.linalg._stacks import broadcast_batches


class LinearOperatorFullMatrix(Structured):
    """Matrices with no structure."""

    _PARTS: ClassVar = {"matrix": 2}
    matrix = argument("matrix")

    def __init__(
        self,
        matrix: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._build(Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square), name, matrix=kept(matrix))
        self._require_inexact()

    def _to_dense(self) -> Tensor:
        return tf.convert_to_tensor(self.matrix)

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return tf.matmul(self.matrix, x, adjoint_a=adjoint)


class LinearOperatorLowerTriangular(Structured):
    """The lower triangles of the square matrices of `tril`."""

    _PARTS: ClassVar = {"tril": 2}
    tril = argument("tril")

    def __init__(
        self,
        tril: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        self._build(hints.knowing(is_square=True), name, tril=kept(tril))

    def _to_dense(self) -> Tensor:
        return m.lower_triangle(self.tril)

    def _diag_part(self) -> Tensor:
        return tf.linalg.diag_part(self.tril)

    _eigvals = _diag_part

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return tf.matmul(self._to_dense(), x, adjoint_a=adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return tf.linalg.triangular_solve(self.tril, rhs, adjoint=adjoint)

    def _determinant(self) -> Tensor:
        return tf.reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return tf.reduce_sum(tf.math.log(tf.abs(self._diag_part())), -1)

    def _assert_non_singular(self) -> Any:
        return require(tf.abs(self._diag_part()) > 0, f"{self.name} is singular.")

    def _scaled(self, other: LinearOperator, oriented: Callable[[Tensor], Tensor]) -> LinearOperator | None:
        if not isinstance(other, Diagonal) or isinstance(other, LinearOperatorIdentity):
            return None
        return self._like(product_hints(self, other, False), tril=self._to_dense() * oriented(other._scales()))

    def _times(self, right: LinearOperator) -> LinearOperator | None:
        return self._scaled(right, m.as_row)

    def _after(self, left: LinearOperator) -> LinearOperator | None:
        return self._scaled(left, m.as_column)


class LinearOperatorTridiag(Structured):
    """Tridiagonal matrices, in any format of `tf.linalg.tridiagonal_solve`."""

    _PARTS: ClassVar = {"whole": 2, "rows": 1}  # the format decides which of them is used
    _whole: Any
    _rows: Any
    diagonals, diagonals_format = argument("diagonals"), argument("diagonals_format")
    _diagonals = property(lambda self: self._rows or self._whole)

    def __init__(
        self,
        diagonals: Any,
        diagonals_format: str = "compact",
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorTridiag",
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        whole, rows = (None, list(map(kept, diagonals))) if diagonals_format == "sequence" else (kept(diagonals), None)
        three_diagonals(rows or whole, diagonals_format)  # checks them
        self._build(hints.knowing(is_square=True), name, whole=whole, rows=rows, diagonals_format=diagonals_format)

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        order = size(self._rows[1] if self._rows else self._whole, -1)
        return order, order

    def _compact(self, adjoint: bool = False) -> Tensor:
        compact = three_diagonals(self.diagonals, self.diagonals_format)
        return m.adjoint_diagonals(compact) if adjoint else compact

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        compact, x = broadcast_batches(self._compact(adjoint), x)
        return tf.linalg.tridiagonal_matmul(compact, x)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        compact, rhs = broadcast_batches(self._compact(adjoint), rhs)
        return tf.linalg.tridiagonal_solve(compact, rhs)

    def _diag_part(self) -> Tensor:
        return self._compact()[..., 1, :]
