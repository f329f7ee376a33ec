"""Factors, determinants and spectra of the matrices in the last two axes."""

import math
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m


def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangular L for which L L* has this lower triangle. It is NaN unless that is positive definite."""
    return raw.Cholesky(input, name=name)


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Any:
    """`lu`, which holds U and, below the diagonal, the unit triangle L; and `p`, the order of the rows that L U has."""
    return raw.Lu(input, output_idx_type=output_idx_type, name=name)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Any:
    """`q`, with orthonormal columns, and the upper triangular `r`. With `full_matrices`, `q` is square."""
    return raw.Qr(input, full_matrices=full_matrices, name=name)


def det(input: Any, name: str | None = None) -> Tensor:
    """The determinant. It has a gradient at singular matrices too."""
    return raw.MatrixDeterminant(input, name=name)


def slogdet(input: Any, name: str | None = None) -> Any:
    """The determinant's sign, and the logarithm of its magnitude."""
    return raw.LogMatrixDeterminant(input, name=name)


def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of Hermitian positive definite matrices."""
    return raw.Mul(2, raw.Sum(raw.Log(raw.MatrixDiagPart(raw.Cholesky(matrix))), -1), name=name)


def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """`(s, u, v)`, for which the matrix is u diag(s) v*, or just `s`. The singular values are real and fall."""
    s, u, v = raw.Svd(tensor, full_matrices=full_matrices, compute_uv=compute_uv, name=name)
    return (tf.math.real(s), u, v) if compute_uv else tf.math.real(s)


def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues of the Hermitian matrices with this lower triangle, and the eigenvectors as columns."""
    values, vectors = raw.SelfAdjointEigV2(tensor, name=name)
    return values, vectors


def eigvalsh(tensor: Any, name: str | None = None) -> Tensor:
    """Only the eigenvalues of `eigh`."""
    return raw.SelfAdjointEigV2(tensor, compute_v=False, name=name).e


def _eig(tensor: Any, compute_v: bool, name: str | None) -> Any:
    x = convert_to_tensor(tensor)
    result = dtypes.complex128 if x.dtype.real_dtype is dtypes.float64 else dtypes.complex64
    return raw.Eig(x, Tout=result, compute_v=compute_v, name=name)


def eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The complex eigenvalues, and the unit eigenvectors as columns. For complex input they rise in magnitude."""
    values, vectors = _eig(tensor, True, name)
    return values, vectors


def eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """Only the eigenvalues of `eig`."""
    return _eig(tensor, False, name).e


def eigh_tridiagonal(
    alpha: Any,
    beta: Any,
    eigvals_only: bool = True,
    select: str = "a",
    select_range: Any = None,
    tol: float | None = None,
    name: str | None = None,
) -> Any:
    """Like `eigvalsh` or `eigh`, for the Hermitian matrix with `alpha` on its diagonal and `beta` above it.

    `select` is "a" for all, "i" for the positions in `select_range`, both ends included, or "v" for the values in
    (low, high]. They are found to full precision, which meets any `tol`.
    """
    alpha = convert_to_tensor(alpha)
    beta = convert_to_tensor(beta, alpha.dtype)
    if select not in ("a", "i", "v"):
        raise ValueError(f"select must be 'a', 'i' or 'v', not {select!r}.")
    if select != "a" and (select_range is None or len(select_range) != 2):
        raise ValueError(f"select={select!r} needs a select_range of two numbers, not {select_range!r}.")
    if select != "a" and not tf.is_tensor(select_range[0]) and select_range[0] > select_range[1]:
        raise ValueError(f"select_range must rise, but is {select_range!r}.")
    lower = raw.MatrixSetDiag(tf.linalg.diag(tf.math.conj(beta), k=-1), alpha)
    values, vectors = raw.SelfAdjointEigV2(lower, compute_v=not eigvals_only, name=name)
    found = [tf.math.real(values)] + ([] if eigvals_only else [vectors])
    if select == "i":
        found = [tf.gather(x, tf.range(select_range[0], select_range[1] + 1), axis=-1) for x in found]
    elif select == "v":
        chosen = tf.where((found[0] > select_range[0]) & (found[0] <= select_range[1]))[:, 0]
        found = [tf.gather(x, chosen, axis=-1) for x in found]
    return found[0] if eigvals_only else tuple(found)


def _real_matrices(a: Any) -> Tensor:
    a = convert_to_tensor(a)
    if not a.dtype.is_floating:
        raise TypeError(f"a must hold real floating-point numbers, not {a.dtype.name}.")
    if a.shape.rank in (0, 1):
        raise ValueError(f"a must have rank 2 or more, but has shape {a.shape}.")
    return a


def _above(s: Tensor, a: Tensor, relative: Any) -> Tensor:
    return s > tf.reduce_max(s, -1, keepdims=True) * m.as_column(tf.cast(relative, a.dtype))


def _rounding(a: Tensor) -> Tensor:
    """The relative size below which a singular value may be only rounding error."""
    bits = {dtypes.bfloat16: 7, dtypes.float16: 10, dtypes.float32: 23, dtypes.float64: 52}[a.dtype]
    return tf.cast(tf.reduce_max(tf.shape(a)[-2:]), a.dtype) * math.ldexp(1, -bits)


def matrix_rank(a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """How many singular values exceed `tol`, which by default allows for rounding. Arguments are always validated."""
    a = _real_matrices(a)
    s = svd(a, compute_uv=False)
    return tf.reduce_sum(tf.cast(_above(s, a, _rounding(a)) if tol is None else s > tol, dtypes.int32), -1, name=name)


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The Moore-Penrose inverse. Singular values up to `rcond` times the largest count as zero.

    Arguments are always validated.
    """
    a = _real_matrices(a)
    cutoff = 10 * _rounding(a) if rcond is None else convert_to_tensor(rcond, dtype_hint=a.dtype)

    @tf.custom_gradient
    def invert(x: Tensor) -> Any:
        s, u, v = svd(x)
        kept = _above(s, x, cutoff)
        inverses = tf.math.divide_no_nan(tf.cast(kept, s.dtype), s)
        return m.times_adjoint(v * m.as_row(inverses), u), lambda grad: _pinv_gradient(s, inverses, kept, u, v, grad)

    return tf.identity(invert(a), name)


def _pinv_gradient(s: Tensor, inverses: Tensor, kept: Tensor, u: Tensor, v: Tensor, grad: Tensor) -> Tensor:
    """By divided differences, because the singular vectors have no derivative where values are equal."""
    (s_i, s_j), (f_i, f_j) = ((m.as_column(x), m.as_row(x)) for x in (s, inverses))
    flipped = m.transposed(grad)
    inner = m.adjoint_times(u, flipped @ v)
    slopes = tf.where(m.as_column(kept) & m.as_row(kept), -f_i * f_j, tf.math.divide_no_nan(f_i - f_j, s_i - s_j))
    turns = tf.math.divide_no_nan(f_i + f_j, s_i + s_j)
    within = (slopes * (inner + m.transposed(inner)) + turns * (inner - m.transposed(inner))) / 2
    left, right = (flipped @ v - u @ inner) * f_j**2, (grad @ u - m.times_adjoint(v, inner)) * f_j**2
    return m.times_adjoint(u @ within + left, v) + m.times_adjoint(u, right)
