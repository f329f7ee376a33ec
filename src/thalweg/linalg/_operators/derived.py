"""Operators that are made from others."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import thalweg as tf
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.shapes import size_of
from thalweg.linalg._operators.base import Hint, Hints, LinearOperator
from thalweg.linalg._operators.diagonal import LinearOperatorDiag, LinearOperatorIdentity
from thalweg.linalg._operators.structured import SizeOf, Structured, argument, if_all, kept, operators_in
from thalweg.linalg._stacks import broadcast_batches, reshaped


class LinearOperatorAdjoint(Structured):
    """The conjugate transpose of an operator."""

    _PARTS: ClassVar = {"operator": 2}
    operator = argument("operator")

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        self._build(hints.knowing(**operator._hints._asdict()), name or f"{operator.name}_adjoint", operator=operator)

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        return size(self.operator, -1), size(self.operator, -2)

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self.operator.matmul(x, not adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return self.operator.solve(rhs, not adjoint)

    def _to_dense(self) -> Tensor:
        return m.adjoint(self.operator.to_dense())

    def _diag_part(self) -> Tensor:
        return conjugated(self.operator.diag_part())

    def _determinant(self) -> Tensor:
        return conjugated(self.operator.determinant())

    def _log_abs_determinant(self) -> Tensor:
        return self.operator.log_abs_determinant()

    def _singular_values(self) -> Tensor:
        return self.operator._singular_values()

    def _assert_non_singular(self) -> Any:
        return self.operator.assert_non_singular()

    def _linop_adjoint(self) -> LinearOperator:
        return self.operator


class LinearOperatorInversion(Structured):
    """The inverse of an operator."""

    _PARTS: ClassVar = {"operator": 2}
    operator = argument("operator")

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(**operator._hints._asdict()).knowing(is_non_singular=True)
        self._build(hints, name or f"{operator.name}_inv", operator=operator)

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self.operator.solve(x, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return self.operator.matmul(rhs, adjoint)

    def _determinant(self) -> Tensor:
        return 1 / self.operator.determinant()

    def _log_abs_determinant(self) -> Tensor:
        return -self.operator.log_abs_determinant()

    def _eigvals(self) -> Tensor:
        return 1 / self.operator.eigvals() if self.operator.is_self_adjoint else super()._eigvals()

    def _singular_values(self) -> Tensor:
        return 1 / self.operator._singular_values()

    def _assert_non_singular(self) -> Any:
        return self.operator.assert_non_singular()

    def _linop_inverse(self) -> LinearOperator:
        return self.operator


class Combination(Structured):
    """An operator whose properties follow from those of several others, as long as they are all square."""

    _PARTS: ClassVar = {"operators": 2}
    operators = argument("operators")

    def _factors(self) -> list[LinearOperator]:
        """The operators that decide the determinant."""
        return self.operators

    def _all_square(self) -> bool:
        return all(x.is_square for x in self._factors())

    def _power(self, factor: LinearOperator) -> Any:
        """How often a factor's determinant goes into this one's."""
        return 1

    def _determinant(self) -> Tensor:
        if not self._all_square():
            return super()._determinant()
        powers = ((x.determinant(), self._power(x)) for x in self._factors())
        terms = (det if type(n) is int and n == 1 else det ** tf.cast(n, self.dtype) for det, n in powers)
        return self._spread(functools.reduce(tf.multiply, terms), 0)

    def _log_abs_determinant(self) -> Tensor:
        if not self._all_square():
            return super()._log_abs_determinant()
        terms = (x.log_abs_determinant() * tf.cast(self._power(x), self.dtype) for x in self._factors())
        return self._spread(functools.reduce(tf.add, terms), 0)

    def _assert_non_singular(self) -> Any:
        if not self._all_square():
            return super()._assert_non_singular()
        return tf.group([x.assert_non_singular() for x in self._factors()])


class Factorwise(Combination):
    """A combination whose adjoint, inverse and Cholesky factor are the same combination of its operators' own."""

    def _linop_adjoint(self) -> LinearOperator:
        return self._like(operators=[x.adjoint() for x in self.operators])

    def _linop_inverse(self) -> LinearOperator:
        if not self._all_square():
            return super()._linop_inverse()
        return self._like(operators=[x.inverse() for x in self.operators])

    def _linop_cholesky(self) -> LinearOperator:
        if not all(x._has_cholesky for x in self.operators):
            return super()._linop_cholesky()
        return self._like(Hints(True, None, None, True), operators=[x.cholesky() for x in self.operators])


class LinearOperatorComposition(Combination):
    """The product of operators, of which the last is applied first."""

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        operators = operators_in(operators)
        for left, right in itertools.pairwise(operators):
            left._operand(right, -1)
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(**if_all(operators, "is_non_singular", "is_square"))
        if all(map(_are_adjoints, operators, operators[::-1])) and len(operators) % 2 == 0:
            hints = hints.knowing(is_self_adjoint=True, is_positive_definite=hints.is_non_singular or None)
        self._build(hints, name or "_o_".join(x.name for x in operators), operators=operators)

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        return size(self.operators[0], -2), size(self.operators[-1], -1)

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return functools.reduce(lambda y, factor: factor.matmul(y, adjoint), self.operators[:: 1 if adjoint else -1], x)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        if not self._all_square():
            return super()._solve(rhs, adjoint)
        return functools.reduce(
            lambda y, factor: factor.solve(y, adjoint), self.operators[:: -1 if adjoint else 1], rhs
        )

    def _linop_adjoint(self) -> LinearOperator:
        return self._like(operators=[x.adjoint() for x in self.operators[::-1]])

    def _linop_inverse(self) -> LinearOperator:
        if not self._all_square():
            return super()._linop_inverse()
        return self._like(operators=[x.inverse() for x in self.operators[::-1]])


def _are_adjoints(a: LinearOperator, b: LinearOperator) -> bool:
    wraps = any(isinstance(x, LinearOperatorAdjoint) and x.operator is y for x, y in ((a, b), (b, a)))
    return wraps or (a is b and bool(a.is_self_adjoint))


def _outer(a: Tensor, b: Tensor) -> Tensor:
    """The Kronecker product of vectors."""
    return reshaped(m.as_column(a) * m.as_row(b), 2, size_of(a, -1) * size_of(b, -1))


class LinearOperatorKronecker(Factorwise):
    """The Kronecker product of operators."""

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        operators = operators_in(operators)
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(**if_all(operators, "is_non_singular", "is_self_adjoint", "is_square"))
        hints = hints.knowing(is_positive_definite=all(x._has_cholesky for x in operators) or None)
        self._build(hints, name or "_x_".join(x.name for x in operators), operators=operators)

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        return math.prod(size(x, -2) for x in self.operators), math.prod(size(x, -1) for x in self.operators)

    def _each_axis(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        """The rows are a grid with an axis for each factor. Each axis is first in turn, and then goes to the back."""
        columns, sizes = size_of(x, -1), [factor._size(-2 if adjoint else -1) for factor in self.operators]
        for factor in self.operators:
            first, rest = sizes.pop(0), math.prod(sizes)
            x = getattr(factor, method)(reshaped(x, 2, first, rest * columns), adjoint)
            sizes.append(size_of(x, -2))
            x = reshaped(tf.einsum("...abc->...bac", reshaped(x, 1, rest, columns)), 3, rest * sizes[-1], columns)
        return x

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self._each_axis("matmul", x, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return self._each_axis("solve", rhs, adjoint) if self._all_square() else super()._solve(rhs, adjoint)

    def _to_dense(self) -> Tensor:
        def product(a: Tensor, b: Tensor) -> Tensor:
            sizes = (size_of(a, axis) * size_of(b, axis) for axis in (-2, -1))
            return reshaped(a[..., :, None, :, None] * b[..., None, :, None, :], 4, *sizes)

        return functools.reduce(product, [x.to_dense() for x in self.operators])

    def _power(self, factor: LinearOperator) -> Any:
        return self._size(-1) // factor._size(-1)

    def _diag_part(self) -> Tensor:
        if not self._all_square():
            return super()._diag_part()
        return functools.reduce(_outer, [x.diag_part() for x in self.operators])

    def _eigvals(self) -> Tensor:
        if not if_all(self.operators, "is_self_adjoint"):
            return super()._eigvals()
        return functools.reduce(_outer, [tf.cast(x.eigvals(), self.dtype) for x in self.operators])


class LinearOperatorLowRankUpdate(Structured):
    """L + U D V*, for an operator L, narrow matrices U and V, and a diagonal D. By default V is U and D is 1."""

    _PARTS: ClassVar = {"base_operator": 2, "u": 2, "diag_update": 1, "v": 2}
    _v: Any
    base_operator, u, diag_update = argument("base_operator"), argument("u"), argument("diag_update")
    is_diag_update_positive = argument("is_diag_update_positive")

    def __init__(
        self,
        base_operator: LinearOperator,
        u: Any,
        diag_update: Any = None,
        v: Any = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        if diag_update is None and is_diag_update_positive is False:
            raise ValueError("is_diag_update_positive can't be False: with no diag_update, the diagonal is all ones.")
        positive, dtype, v = (
            True if diag_update is None else is_diag_update_positive,
            base_operator.dtype,
            None if v is u else v,
        )
        parts = {
            key: x if x is None else kept(x, dtype) for key, x in (("u", u), ("diag_update", diag_update), ("v", v))
        }
        if any(x is not None and x.dtype is not dtype for x in parts.values()):
            raise TypeError(f"u, diag_update and v must have the base operator's dtype, which is {dtype.name}.")
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        if v is None and base_operator.is_self_adjoint and (positive or not dtype.is_complex):
            hints = hints.knowing(is_self_adjoint=True)
        if v is None and base_operator.is_positive_definite and positive:
            hints = hints.knowing(is_positive_definite=True)
        self._build(hints, name, base_operator=base_operator, is_diag_update_positive=positive, **parts)
        rank = self.diag_operator.shape[-1:]
        for x, axis in ((self.u, -2), (self.v, -1)):
            x.shape[-2:].assert_is_compatible_with(base_operator.shape[axis:][:1].concatenate(rank))

    @property
    def v(self) -> Any:
        return self.u if self._v is None else self._v

    @property
    def diag_operator(self) -> LinearOperator:
        """D."""
        if self.diag_update is None:
            return LinearOperatorIdentity(size_of(self.u, -1), dtype=self.dtype)
        return LinearOperatorDiag(self.diag_update, is_positive_definite=self.is_diag_update_positive)

    def _sides(self, adjoint: bool = False) -> tuple[Tensor, Tensor]:
        """The matrices A and B for which the update, or its adjoint, is A B*."""
        u, v = tf.convert_to_tensor(self.u), tf.convert_to_tensor(self.v)
        u = u if self.diag_update is None else u * m.as_row(self.diag_update)
        return (v, u) if adjoint else (u, v)

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        a, b = self._sides(adjoint)
        return self.base_operator.matmul(x, adjoint) + a @ m.adjoint_times(b, x)

    def _to_dense(self) -> Tensor:
        return self.base_operator.add_to_tensor(m.times_adjoint(*self._sides()))

    def _diag_part(self) -> Tensor:
        (a, b), diagonal = self._sides(), self.base_operator.diag_part()
        length = size_of(diagonal, -1)
        return diagonal + tf.reduce_sum(a[..., :length, :] * conjugated(b[..., :length, :]), -1)

    def _woodbury(self, adjoint: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """L^-1 A, B and the small matrix 1 + B* L^-1 A. Unlike the usual form, this doesn't need D to be invertible."""
        a, b = self._sides(adjoint)
        solved = self.base_operator.solve(a, adjoint)
        return solved, b, m.identity_like(b) + m.adjoint_times(b, solved)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        if self.base_operator.is_non_singular is False:
            return super()._solve(rhs, adjoint)
        (solved, b, small), plain = self._woodbury(adjoint), self.base_operator.solve(rhs, adjoint)
        small, projected = broadcast_batches(small, m.adjoint_times(b, plain))
        return plain - solved @ tf.linalg.solve(small, projected)

    def _determinant(self) -> Tensor:
        if self.base_operator.is_non_singular is False:
            return super()._determinant()
        return self.base_operator.determinant() * tf.linalg.det(self._woodbury()[2])

    def _log_abs_determinant(self) -> Tensor:
        if self.base_operator.is_non_singular is False:
            return super()._log_abs_determinant()
        return self.base_operator.log_abs_determinant() + tf.linalg.slogdet(self._woodbury()[2])[1]
