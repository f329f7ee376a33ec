"""Triangular, banded and tridiagonal systems."""

import functools
import math
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INEXACT
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.lapack import LOOP_FROM, on_host
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.ops.shapes import size_of
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.views import BROADCAST
from thalweg._engine.routines.elimination import in_parts, solve_tridiagonal, substitute, substitute_narrow
from thalweg._engine.routines.triangles import solve_triangular

_BLAS_THREADS_FROM = 1024  # elements of a right-hand side


def _flat(x: Array) -> Array:
    return x.reshape(-1, *x.shape[-2:])


def _substituted(a: Array, b: Array, *, lower: bool, adjoint: bool, banded: bool) -> Array:
    batch = a.shape[:-2] if a.shape[:-2] == b.shape[:-2] else np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    x = arrays.empty(batch + b.shape[-2:], b.dtype)
    x[...] = b
    if not x.size:
        return x
    if banded and not a[..., 0 if lower else -1, :].all():
        raise BadOperand("a matrix is not invertible: its diagonal has a zero")
    xs, stack = _flat(x), np.ascontiguousarray(_flat(a.conj() if adjoint else a))
    which = BROADCAST.numpy(np.arange(len(stack)).reshape(a.shape[:-2]), batch)
    work = a.shape[-2] * xs[0].size
    is_plain = not banded and x.dtype in (np.float32, np.float64)
    if is_plain and len(xs) > 1 and x.shape[-1] <= 16 and a.shape[-1] <= 64:
        narrow = {"lanes": x.shape[-1] if x.shape[-1] > 1 else 0, "lower": lower, "flip": adjoint}
        substitute_narrow(stack, which.ravel(), xs, items=len(xs), cycles=2 * a.shape[-1] ** 2, **narrow)
        return x
    if is_plain and xs[0].size >= _BLAS_THREADS_FROM:
        solve_triangular(stack, which.ravel(), xs, lower=lower, flip=adjoint)
        return x
    if not banded and (len(xs) == 1 or work >= LOOP_FROM):
        trsm = get_blas_funcs("trsm", (x,))
        for i, each in zip(which.flat, xs):  # BLAS sees transposes, so the matrix goes on the right
            each[...] = trsm(1, stack[i].T, each.T, side=1, lower=not lower, trans_a=adjoint, overwrite_b=True).T
        return x
    parts = in_parts(xs)
    options = {"parts": parts.shape[-1], "lower": lower, "flip": adjoint, "banded": banded}
    substitute(in_parts(stack), which.ravel(), parts, items=len(xs), cycles=4 * work, **options)
    return x


def _solution(matrix: Value, order: sizes.Size, rhs: Value, **options: Any) -> Value:
    batch, rows, columns = m.matrix_shape(rhs, "rhs")
    rows = m.same_size(order, rows, "the order of matrix and the rows of rhs")
    shape = (*sizes.broadcast(matrix.shape[:-2], batch), rows, columns)
    return on_host(functools.partial(_substituted, **options), [matrix, rhs], shape)


@raw_op("MatrixTriangularSolve(matrix: T, rhs: T) -> output: T", T=INEXACT, work=no_work)
def triangular_solve(matrix: Value, rhs: Value, *, lower: bool = True, adjoint: bool = False) -> Value:
    return _solution(matrix, m.square_shape(matrix, "matrix")[1], rhs, lower=lower, adjoint=adjoint, banded=False)


@raw_op("BandedTriangularSolve(matrix: T, rhs: T) -> output: T", T=INEXACT, work=no_work)
def banded_solve(matrix: Value, rhs: Value, *, lower: bool = True, adjoint: bool = False) -> Value:
    _, bands, order = m.matrix_shape(matrix, "matrix")
    if bands == 0 or bands > order:
        raise BadOperand(f"a matrix of order {order} can't have {bands} bands")
    return _solution(matrix, order, rhs, lower=lower, adjoint=adjoint, banded=True)


def _near_products(left: Tensor, right: Tensor, offsets: Any) -> Tensor:
    """Of the matrices `left right*`, the elements [i, i + offset]: a row for each offset, zero beyond the edge."""
    order = size_of(left, -2)
    places = m.as_column(offsets) + raw.Range(0, order, 1)
    shifted = raw.GatherV2(conjugated(right), raw.Maximum(raw.Minimum(places, order - 1), 0), -2)
    return raw.SelectV2((places >= 0) & (places < order), raw.Sum(raw.ExpandDims(left, -3) * shifted, -1), 0)


@triangular_solve.gradient
@banded_solve.gradient
def _(op: Applied, grad: Tensor) -> Any:
    (matrix, rhs), lower, adjoint = op.inputs, op.attrs["lower"], op.attrs["adjoint"]
    to_rhs = op.bound.op(matrix, grad, lower=lower, adjoint=not adjoint)
    left, right = (op.output, to_rhs) if adjoint else (to_rhs, op.output)

    def to_matrix() -> Tensor:
        if op.type == "MatrixTriangularSolve":
            return (m.lower_triangle if lower else m.upper_triangle)(m.times_adjoint(left, right))
        bands = size_of(matrix, -2)
        return _near_products(left, right, (0 if lower else bands - 1) - raw.Range(0, bands, 1))

    return lambda: unbroadcast(-to_matrix(), matrix), lambda: unbroadcast(to_rhs, rhs)


def _tridiagonal_solution(diagonals: Array, b: Array, *, pivot: bool, perturb: bool) -> Array:
    x = np.array(b, order="C")
    if x.size:
        stack, xs = _flat(np.array(diagonals, order="C")), in_parts(_flat(x))
        floors = np.zeros(len(xs), xs.dtype)
        if perturb:
            stack[:, 0, -1] = stack[:, 2, 0] = 0
            scales = np.abs(stack).max((1, 2))
            floors += np.finfo(xs.dtype).eps * np.where(scales > 0, scales, 1)
        cycles = 20 * math.prod(xs.shape[1:])
        solve_tridiagonal(in_parts(stack), floors, xs, parts=xs.shape[-1], pivot=pivot, items=len(xs), cycles=cycles)
    return x


@raw_op(
    "TridiagonalSolve(diagonals: T, rhs: T) -> output: T",
    T=INEXACT,
    shape=like_input(1),
    work=no_work,
    batching="leading axes",
)
def tridiagonal_solve(
    diagonals: Value, rhs: Value, *, partial_pivoting: bool = True, perturb_singular: bool = False
) -> Value:
    if perturb_singular and not partial_pivoting:
        raise BadOperand("perturb_singular needs partial_pivoting")
    batch, rows, columns = m.matrix_shape(rhs, "rhs")
    *batch_sizes, _, rows = sizes.merge(diagonals.shape, (*batch, 3, rows), "the shape of diagonals and what rhs needs")
    solve = functools.partial(_tridiagonal_solution, pivot=partial_pivoting, perturb=perturb_singular)
    return on_host(solve, [diagonals, rhs], (*batch_sizes, rows, columns))


@tridiagonal_solve.gradient
def _(op: Applied, grad: Tensor) -> Any:
    to_rhs = tridiagonal_solve(m.adjoint_diagonals(op.inputs[0]), grad, **op.bound.parameters)
    return lambda: -_near_products(to_rhs, op.output, [1, 0, -1]), to_rhs


@raw_op(
    "TridiagonalMatMul(superdiag: T, maindiag: T, subdiag: T, rhs: T) -> output: T",
    T=INEXACT,
    shape=like_input(3),
    batching="leading axes",
)
def tridiagonal_matmul(superdiag: Value, maindiag: Value, subdiag: Value, rhs: Value) -> Value:
    batch, rows, _ = m.matrix_shape(rhs, "rhs")
    for diagonal in (superdiag, maindiag, subdiag):
        sizes.merge(diagonal.shape, (*batch, 1, rows), "the shape of a diagonal and what rhs needs")
    total = p.matrix_transpose(maindiag) * rhs
    if rows < 2:
        return total
    for diagonal, first in ((superdiag, 0), (subdiag, 1)):
        term = p.slice_axis(p.matrix_transpose(diagonal), -2, first, rows - 1) * p.slice_axis(
            rhs, -2, 1 - first, rows - 1
        )
        total = total + p.pad(term, [*[(0, 0)] * len(batch), (first, 1 - first), (0, 0)])
    return total


@tridiagonal_matmul.gradient
def _(op: Applied, grad: Tensor) -> Any:
    *diagonals, rhs = op.inputs
    to_diagonals = [functools.partial(_near_products, grad, rhs, [offset]) for offset in (1, 0, -1)]
    return *to_diagonals, lambda: tridiagonal_matmul(
        *m.three_rows(m.adjoint_diagonals(raw.ConcatV2(diagonals, -2))), grad
    )
