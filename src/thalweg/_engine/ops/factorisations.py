"""Triangular factorisations: Cholesky, LU and QR."""

from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, lapack

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, INEXACT, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.lapack import LOOP_FROM, identities, on_host, on_host_as, stacked
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.substitution import triangular_solve
from thalweg._engine.primitives import Value
from thalweg._engine.routines.elimination import factor_lu, in_parts
from thalweg._engine.routines.triangles import factor_cholesky

_NATIVE_ORDERS = range(64, 2048)  # below these LAPACK starts no threads, and above them its threads repay their cost


def _cholesky(x: Array) -> Array:
    if x.shape[-1] in _NATIVE_ORDERS and x.dtype.kind == "f":
        return factor_cholesky(x.reshape(-1, *x.shape[-2:])).reshape(x.shape)
    factor = stacked.cholesky_lo(x)
    return np.tril(factor) if np.isnan(factor[..., :1, -1:]).any() else factor  # a failure fills both triangles


@raw_op("Cholesky(input: T) -> output: T", T=INEXACT, work=no_work, batching="leading axes")
def cholesky(input: Value) -> Value:
    batch, order = m.square_shape(input)
    return on_host(_cholesky, [input], (*batch, order, order))


def _over_adjoint(x: Tensor, triangle: Tensor, lower: bool) -> Tensor:
    """x times the inverse of the triangle's adjoint."""
    return m.adjoint(raw.MatrixTriangularSolve(triangle, m.adjoint(x), lower=lower))


@cholesky.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    inner = m.mirrored(m.adjoint_times(op.output, grad)) * 0.5
    for _ in range(2):
        inner = raw.MatrixTriangularSolve(op.output, m.adjoint(inner), adjoint=True)
    return inner


@raw_op("CholeskyGrad(l: T, grad: T) -> output: T", T=FLOATS, work=no_work, batching="leading axes")
def cholesky_grad(factor: Value, grad: Value) -> Value:
    batch, order = m.square_shape(factor, "l")
    sizes.merge((*batch, order, order), grad.shape, "the shapes of l and grad")
    lower = m.diagonal_numbers(order, order) <= 0
    inner = p.matmul(p.matrix_transpose(p.select(lower, factor, 0)), p.select(lower, grad, 0))
    inner = p.select(lower, inner, p.matrix_transpose(inner)) * 0.5
    for _ in range(2):
        inner = triangular_solve.meaning(factor, p.matrix_transpose(inner), adjoint=True)
    return inner


def _lu(x: Array) -> tuple[Array, Array]:
    factors, order = np.array(x, order="C"), x.shape[-1]
    rows = np.empty(x.shape[:-1], np.int64)
    rows[...] = np.arange(order)
    if not x.size:
        return factors, rows
    stack, orders = factors.reshape(-1, order, order), rows.reshape(-1, order)
    if len(stack) == 1 or order**3 >= 3 * LOOP_FROM:
        getrf = get_lapack_funcs("getrf", (x,))
        for i, matrix in enumerate(stack):
            stack[i], swaps, _ = getrf(matrix)
            orders[i] = lapack.dlaswp(orders[i, :, None], swaps)[:, 0]
    else:
        parts = in_parts(stack)
        factor_lu(parts, orders, parts=parts.shape[-1], items=len(stack), cycles=2 * order**3)
    if not (np.abs(stack.diagonal(0, 1, 2)) > 0).all():
        raise BadOperand("a matrix is not invertible")
    return factors, rows


@raw_op(
    "Lu(input: T) -> lu: T, p: output_idx_type",
    T=INEXACT,
    output_idx_type=INDICES,
    work=no_work,
    batching="leading axes",
)
def lu(input: Value, *, output_idx_type: DType = dtypes.int32) -> Any:
    batch, order = m.square_shape(input)
    return on_host_as(_lu, [input], [(input.dtype, (*batch, order, order)), (output_idx_type.numpy, (*batch, order))])


@lu.gradient
def _(op: Applied, grad: Tensor, _: Tensor) -> Tensor:
    factors, order = op.outputs
    lower, upper = m.with_diagonal(m.lower_triangle(factors), 1), m.upper_triangle(factors)
    below = m.with_diagonal(m.lower_triangle(m.adjoint_times(lower, grad)), 0)
    inner = below + m.upper_triangle(m.times_adjoint(grad, upper))
    inner = _over_adjoint(raw.MatrixTriangularSolve(lower, inner, adjoint=True), upper, lower=False)
    return m.adjoint_times(m.permutation_matrix(order, factors), inner)


@raw_op("Qr(input: T) -> q: T, r: T", T=INEXACT, work=no_work, batching="leading axes")
def qr(input: Value, *, full_matrices: bool = False) -> Any:
    batch, rows, columns = m.matrix_shape(input)
    inner = rows if full_matrices else sizes.smaller(rows, columns)

    def factor(x: Array) -> Any:
        if full_matrices and not x.size:
            return identities(x.shape[:-2], x.shape[-2], x.dtype), x.copy()
        return np.linalg.qr(x, "complete" if full_matrices else "reduced")

    return on_host(factor, [input], (*batch, rows, inner), (*batch, inner, columns))


def _qr_gradient(op: Applied, grads: list[Any], wanted: list[bool]) -> Tensor:
    x, count = op.inputs[0], m.shorter_side(op.inputs[0])
    (q, r), to_r = op.outputs, raw.ZerosLike(op.outputs[1]) if grads[1] is None else grads[1]
    q, to_q = m.leading_columns(q, grads[0], count) if op.attrs["full_matrices"] else (q, grads[0])
    # The columns beyond a square are just q* times those of x.
    square, to_square, to_rest = r[..., :count, :count], to_r[..., :count, :count], to_r[..., :count, count:]
    through_rest = m.times_adjoint(x[..., count:], to_rest)
    to_q = through_rest if to_q is None else to_q + through_rest
    inner = m.mirrored(m.times_adjoint(square, to_square) - m.adjoint_times(to_q, q))
    return raw.ConcatV2([_over_adjoint(to_q + q @ inner, square, lower=False), q @ to_rest], -1)


qr.gradient(Selective(_qr_gradient))
