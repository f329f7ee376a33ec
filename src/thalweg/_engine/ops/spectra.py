"""Eigenvalues and singular values. Gradients treat the vectors of equal values as fixed among themselves."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import COMPLEX, FLOATS, INEXACT, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.lapack import (
    adjoint_of,
    identities,
    on_host,
    on_host_as,
    or_fail,
    shared_out,
    stacked,
    where_finite,
)
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value
from thalweg._engine.routines.singular_values import MOST_SIDE, singular_values

_MANY = 4096  # elements in a stack that is worth a routine


def _left_out(dtype: Any) -> Value:
    """An output that was not asked for."""
    return p.full((0,), 0, dtype)


def _eigen(ufunc: Any, x: Array, read: Array) -> Any:
    if not np.isfinite(read).all():
        raise BadOperand("a matrix holds NaN or infinity, so it has no eigenvalues")
    return or_fail("the eigenvalues of a matrix did not converge", ufunc, x)


@raw_op("SelfAdjointEigV2(input: T) -> e: T, v: T", T=INEXACT, work=no_work)
def self_adjoint_eig(input: Value, *, compute_v: bool = True) -> Any:
    batch, order = m.square_shape(input)

    @shared_out
    def decompose(x: Array) -> Any:
        return _eigen(
            stacked.eigh_lo if compute_v else stacked.eigvalsh_lo, x, x if np.isfinite(x).all() else np.tril(x)
        )

    if compute_v:
        return on_host(decompose, [input], (*batch, order), (*batch, order, order))
    return on_host(decompose, [input], (*batch, order)), _left_out(input.dtype)


@raw_op("SelfAdjointEig(input: T) -> output: T", T=FLOATS, work=no_work, batching="leading axes")
def packed_self_adjoint_eig(input: Value) -> Value:
    """The eigenvalues in the first row, and beneath each its eigenvector."""
    values, vectors = self_adjoint_eig.meaning(input)
    return p.concatenate([p.expand_dims(values, -2), vectors], -2)


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """Divides x[i, j] by values[j] - values[i], or zeroes it where they are equal."""
    return raw.DivNoNan(x, m.as_row(values) - m.as_column(values))


def _diagonal(grad: Tensor | None, values: Tensor) -> Tensor:
    return raw.MatrixDiag(raw.ZerosLike(values) if grad is None else grad)


def _self_adjoint_gradient(op: Applied, grads: list[Any], wanted: list[bool]) -> Tensor:
    values, vectors = op.outputs if op.attrs["compute_v"] else self_adjoint_eig(op.inputs[0])
    inner = _diagonal(grads[0], values)
    if op.attrs["compute_v"] and grads[1] is not None:
        inner += _over_gaps(m.adjoint_times(vectors, grads[1]), values)
    full = m.times_adjoint(vectors @ inner, vectors)
    # Only the lower triangle is read, and each element below the diagonal stands for two.
    return raw.MatrixSetDiag(m.lower_triangle(full + m.adjoint(full)), m.real_part(raw.MatrixDiagPart(full)))


self_adjoint_eig.gradient(Selective(_self_adjoint_gradient))


@raw_op("Eig(input: T) -> e: Tout, v: Tout", T=INEXACT, Tout=COMPLEX, work=no_work)
def eig(input: Value, *, Tout: DType, compute_v: bool = True) -> Any:
    batch, order = m.square_shape(input)

    @shared_out
    def decompose(x: Array) -> Any:
        found = _eigen(stacked.eig if compute_v else stacked.eigvals, x, x)
        if x.dtype.kind != "c":  # TensorFlow leaves these in the order in which they are found, which is often LAPACK's
            return found
        values = found[0] if compute_v else found
        rising = np.argsort(np.abs(values), stable=True)
        values = np.take_along_axis(values, rising, -1)
        return (values, np.take_along_axis(found[1], rising[..., None, :], -1)) if compute_v else values

    types = [(Tout.numpy, (*batch, order)), (Tout.numpy, (*batch, order, order))]
    if compute_v:
        return on_host_as(decompose, [input], types)
    return *on_host_as(decompose, [input], types[:1]), _left_out(Tout.numpy)


def _eig_gradient(op: Applied, grads: list[Any], wanted: list[bool]) -> Tensor:
    values, vectors = op.outputs if op.attrs["compute_v"] else eig(op.inputs[0], Tout=op.attrs["Tout"])
    inner = _diagonal(grads[0], values)
    if op.attrs["compute_v"] and grads[1] is not None:
        along = m.adjoint_times(vectors, grads[1])
        lengthening = m.adjoint_times(vectors, vectors) * m.as_row(m.real_part(raw.MatrixDiagPart(along)))
        inner += _over_gaps(along - lengthening, conjugated(values))
    full, dtype = raw.MatrixSolve(vectors, m.times_adjoint(inner, vectors), adjoint=True), op.inputs[0].dtype
    return raw.Cast(full if dtype.is_complex else raw.Real(full, Tout=full.dtype.real_dtype), DstT=dtype)


eig.gradient(Selective(_eig_gradient))


def _singular_values(x: Array) -> Array:
    tiny = x.dtype.kind == "f" and x.size >= _MANY and max(x.shape[-2:]) <= MOST_SIDE
    return singular_values(x) if tiny else stacked.svd(x)


@raw_op("Svd(input: T) -> s: T, u: T, v: T", T=INEXACT, work=no_work)
def svd(input: Value, *, compute_uv: bool = True, full_matrices: bool = False) -> Any:
    batch, rows, columns = m.matrix_shape(input)
    count = sizes.smaller(rows, columns)
    if not compute_uv:
        values = on_host(lambda x: where_finite(lambda x: [_singular_values(x)], x)[0], [input], (*batch, count))
        return values, _left_out(input.dtype), _left_out(input.dtype)

    @shared_out
    def decompose(x: Array) -> Any:
        u, s, vh = where_finite(stacked.svd_f if full_matrices else stacked.svd_s, x)
        if full_matrices and not x.size:
            u, vh = (identities(x.shape[:-2], size, x.dtype) for size in x.shape[-2:])
        return s, u, adjoint_of(vh)

    factors = ((*batch, size, size if full_matrices else count) for size in (rows, columns))
    return on_host(decompose, [input], (*batch, count), *factors)


def _svd_gradient(op: Applied, grads: list[Any], wanted: list[bool]) -> Tensor:
    x, (s, u, v), (to_s, to_u, to_v) = op.inputs[0], op.outputs, grads
    if not op.attrs["compute_uv"]:
        (s, u, v), to_u, to_v = svd(x), None, None
    elif op.attrs["full_matrices"]:
        (u, to_u), (v, to_v) = (m.leading_columns(*pair, m.shorter_side(x)) for pair in ((u, to_u), (v, to_v)))
    to_s = raw.ZerosLike(s) if to_s is None else m.real_part(to_s)
    total = m.times_adjoint(u * m.as_row(to_s), v)
    if to_u is not None:
        total += _through_vectors(s, u, v, to_u)
    return total if to_v is None else total + m.adjoint(_through_vectors(s, v, u, to_v))


def _through_vectors(s: Tensor, u: Tensor, v: Tensor, to_u: Tensor) -> Tensor:
    """The share of the gradient that comes through the left singular vectors."""
    along, row, column = m.adjoint_times(u, to_u), m.as_row(s), m.as_column(s)
    turning = along - m.adjoint(along)
    # This is turning * s[j] / (s[j]**2 - s[i]**2), but its second half lives on where two values are equal.
    left = u @ ((_over_gaps(turning, s) + raw.DivNoNan(turning, row + column)) * 0.5)
    if u.shape[-1] is None or u.shape[-1] != u.shape[-2]:
        left += raw.DivNoNan(to_u - u @ along, row)
    return m.times_adjoint(left, v)


svd.gradient(Selective(_svd_gradient))
