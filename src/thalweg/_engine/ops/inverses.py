"""Inverses, determinants, and general and least-squares solutions."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INEXACT
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import EagerTensor, Tensor, static_value
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.lapack import adjoint_of, on_host, or_fail, shared_out, stacked, where_finite
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.shapes import size_of
from thalweg._engine.primitives import Value


def _of_invertible(ufunc: Any, matrix: Array, *rest: Array) -> Array:
    if np.isnan(matrix).any():
        raise BadOperand("a matrix is not invertible: it holds NaN")
    return or_fail("a matrix is not invertible", ufunc, matrix, *rest)


@raw_op("MatrixInverse(input: T) -> output: T", T=INEXACT, work=no_work, batching="leading axes")
def matrix_inverse(input: Value, *, adjoint: bool = False) -> Value:
    batch, order = m.square_shape(input)

    def invert(x: Array) -> Array:
        inverse = _of_invertible(stacked.inv, x)  # of the matrix itself, so that it fails just where det is zero
        return adjoint_of(inverse) if adjoint else inverse

    return on_host(shared_out(invert), [input], (*batch, order, order))


@matrix_inverse.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    found = -m.adjoint_times(op.output, m.times_adjoint(grad, op.output))
    return m.adjoint(found) if op.attrs["adjoint"] else found


@raw_op("MatrixDeterminant(input: T) -> output: T", T=INEXACT, work=no_work, batching="leading axes")
def determinant(input: Value) -> Value:
    return on_host(stacked.det, [input], m.square_shape(input)[0])


def _cofactors_by_svd(x: Tensor, singular: Tensor) -> Tensor:
    """The conjugate cofactors of the singular matrices, and their first derivatives. Zero for the other matrices.

    Between its singular vectors a matrix is diagonal, and there the cofactors are products of singular values.
    """
    s, u, v = raw.Svd(raw.SelectV2(singular, raw.StopGradient(x), np.nan))  # the op skips matrices of NaN
    s, u, v = (raw.SelectV2(singular, factor, 0) for factor in (m.as_row(s), u, v))
    others = m.with_diagonal(s + raw.ZerosLike(u), 1)
    without_both = raw.Cumprod(others, -1, exclusive=True) * raw.Cumprod(others, -1, exclusive=True, reverse=True)
    change = m.adjoint_times(x @ v, u)
    change -= raw.StopGradient(change)  # zero, but for its derivative
    diagonal = raw.MatrixDiagPart(without_both) + raw.Sum(without_both * m.as_row(raw.MatrixDiagPart(change)), -1)
    cofactors = raw.MatrixDiag(diagonal) - without_both * change
    return m.per_matrix(conjugated(determinant(u)) * determinant(v)) * m.times_adjoint(u @ cofactors, v)


@determinant.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, det = op.inputs[0], m.per_matrix(conjugated(op.output))
    singular = raw.Equal(det, 0) | raw.NotEqual(det, det)
    if isinstance(singular, EagerTensor) and not singular._array.any():
        return m.per_matrix(grad) * (det * matrix_inverse(x, adjoint=True))
    inverse = matrix_inverse(raw.SelectV2(singular, m.identity_like(x), x), adjoint=True)
    return m.per_matrix(grad) * raw.SelectV2(singular, _cofactors_by_svd(x, singular), det * inverse)


@raw_op(
    "LogMatrixDeterminant(input: T) -> sign: T, log_abs_determinant: T",
    T=INEXACT,
    work=no_work,
    batching="leading axes",
)
def log_determinant(input: Value) -> Any:
    batch, _ = m.square_shape(input)
    return on_host(stacked.slogdet, [input], batch, batch)


def _log_determinant_gradient(op: Applied, grads: list[Any], wanted: list[bool]) -> Tensor | None:
    (to_sign, to_log), x = grads, op.inputs[0]
    factor = None if to_log is None else m.real_part(to_log)
    if to_sign is not None and x.dtype.is_complex:  # a complex sign turns with the imaginary part of the logarithm
        turn = to_sign * conjugated(op.outputs[0])
        factor = turn - m.real_part(turn) + (0 if factor is None else factor)
    return raw.ZerosLike(x) if factor is None else m.per_matrix(factor) * matrix_inverse(x, adjoint=True)


log_determinant.gradient(Selective(_log_determinant_gradient))


@raw_op("MatrixSolve(matrix: T, rhs: T) -> output: T", T=INEXACT, work=no_work, batching="leading axes")
def matrix_solve(matrix: Value, rhs: Value, *, adjoint: bool = False) -> Value:
    batch, order = m.square_shape(matrix, "matrix")
    columns = m.matrix_shape(rhs, "rhs")[2]
    shape = sizes.merge((*batch, order), rhs.shape[:-1], "the batch shapes and rows of matrix and rhs")

    def solve(a: Array, b: Array) -> Array:
        return _of_invertible(stacked.solve, adjoint_of(a) if adjoint else a, b) if b.size else b.copy()

    return on_host(shared_out(solve), [matrix, rhs], (*shape, columns))


@matrix_solve.gradient
def _(op: Applied, grad: Tensor) -> Any:
    to_rhs = matrix_solve(op.inputs[0], grad, adjoint=not op.attrs["adjoint"])
    left, right = (op.output, to_rhs) if op.attrs["adjoint"] else (to_rhs, op.output)
    return lambda: -m.times_adjoint(left, right), to_rhs


def _by_normal_equations(a: Array, b: Array, regulariser: Array) -> Array:
    tall, flipped = a.shape[-2] >= a.shape[-1], adjoint_of(a)
    gram = flipped @ a if tall else a @ flipped
    gram += np.eye(gram.shape[-1], dtype=a.dtype) * regulariser.astype(a.dtype)
    cause = "a matrix is too near to losing rank: give a regulariser, or fast=False"
    or_fail(cause, stacked.cholesky_lo, gram)
    return (
        or_fail(cause, stacked.solve, gram, flipped @ b) if tall else flipped @ or_fail(cause, stacked.solve, gram, b)
    )


def _of_least_norm(a: Array, b: Array) -> Array:
    u, s, vh = where_finite(stacked.svd_s, a)
    negligible = s <= s[..., :1] * (np.finfo(s.dtype).eps * max(a.shape[-2:]))
    return adjoint_of(vh) @ (np.where(negligible, 0, 1 / s)[..., None] * (adjoint_of(u) @ b))


@raw_op(
    "MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64) -> output: T",
    T=INEXACT,
    ranks={"l2_regularizer": 0},
    work=no_work,
)
def least_squares(matrix: Value, rhs: Value, l2_regularizer: Value, *, fast: bool = True) -> Value:
    columns = m.matrix_shape(matrix, "matrix")[2], m.matrix_shape(rhs, "rhs")[2]
    batch = sizes.merge(matrix.shape[:-1], rhs.shape[:-1], "the batch shapes and rows of matrix and rhs")[:-1]
    p.check(l2_regularizer >= 0, "l2_regularizer can't be negative")

    def solve(a: Array, b: Array, regulariser: Array) -> Array:
        if not (a.size and b.size):
            return adjoint_of(a) @ b
        return _by_normal_equations(a, b, regulariser) if fast else _of_least_norm(a, b)

    return on_host(shared_out(solve), [matrix, rhs, l2_regularizer], (*batch, *columns))


@least_squares.gradient
def _(op: Applied, grad: Tensor) -> Any:
    (a, b, regulariser), x, rows = op.inputs, op.output, size_of(op.inputs[0], -2)
    regularised = op.attrs["fast"] and static_value(regulariser) != 0
    if regularised:  # it is a plain problem with more rows
        extra = m.identity_like(a) * raw.Cast(raw.Sqrt(raw.StopGradient(regulariser)), DstT=a.dtype)
        zeros = raw.ZerosLike(x)
        a = raw.ConcatV2([a, extra + raw.Sum(zeros, -1, keep_dims=True)], -2)
        b = raw.ConcatV2([b, zeros], -2)

    def solve(matrix: Tensor, rhs: Tensor) -> Tensor:
        return least_squares(matrix, rhs, 0.0, fast=op.attrs["fast"] and not regularised)

    to_b = solve(m.adjoint(a), grad)

    def to_a() -> Tensor:
        residual = m.times_adjoint(b - a @ x, solve(a, to_b))
        null_space = m.times_adjoint(solve(m.adjoint(a), x), grad - m.adjoint_times(a, to_b))
        return (residual + null_space - m.times_adjoint(to_b, x))[..., :rows, :]

    return to_a, to_b[..., :rows, :]
