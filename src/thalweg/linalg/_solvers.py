"""Solutions of linear systems. Each column of `rhs` is a right-hand side."""

from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import matrices as m
from thalweg._engine.ops.operators import paired
from thalweg._engine.ops.shapes import size_of
from thalweg.linalg._stacks import broadcast_batches, rows_in_order


def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse, or its adjoint. A matrix that is found to be singular is an error."""
    return raw.MatrixInverse(input, adjoint=adjoint, name=name)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The x for which `matrix @ x` is `rhs`. The batch shapes must be equal."""
    return raw.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Like `solve`, but it reads only one triangle of the matrix, and batches broadcast."""
    return raw.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def banded_triangular_solve(
    bands: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Like `triangular_solve`, for a band as `diag_part` packs it with `align="LEFT_RIGHT"`."""
    return raw.BandedTriangularSolve(bands, rhs, lower=lower, adjoint=adjoint, name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """Like `solve`, given the matrix's Cholesky factor."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


def lstsq(matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None) -> Tensor:
    """The least-squares solution, or the solution of least norm.

    The `fast` way factors the regularised normal equations, and gives NaN if they are singular. The other way copes
    with any rank, and as in TensorFlow it has no regulariser.
    """
    a, b = paired(matrix, rhs)
    if not fast:
        return raw.MatrixSolveLs(a, b, 0.0, fast=False, name=name)
    weight = tf.cast(convert_to_tensor(l2_regularizer, dtype_hint=a.dtype), a.dtype)

    def by(gram: Tensor, y: Tensor) -> Tensor:
        return cholesky_solve(raw.Cholesky(raw.MatrixSetDiag(gram, raw.MatrixDiagPart(gram) + weight)), y)

    def tall() -> Tensor:
        return by(m.adjoint_times(a, a), m.adjoint_times(a, b))

    def wide() -> Tensor:
        return m.adjoint_times(a, by(m.times_adjoint(a, a), b))

    is_tall = size_of(a, -2) >= size_of(a, -1)
    return tf.identity(tf.cond(is_tall, tall, wide) if tf.is_tensor(is_tall) else tall() if is_tall else wide(), name)


def _lu_parts(lower_upper: Any, perm: Any) -> tuple[Tensor, Tensor, Tensor]:
    """L, U and the order of the rows."""
    factors, order = convert_to_tensor(lower_upper), convert_to_tensor(perm)
    shape = factors.shape
    if shape.rank in (0, 1) or not (
        shape[-1:].is_compatible_with(shape[-2:-1]) and shape[:-1].is_compatible_with(order.shape)
    ):
        raise ValueError(
            f"lower_upper must be square and perm one of its rows, but the shapes are {shape} and {order.shape}."
        )
    return m.with_diagonal(m.lower_triangle(factors), 1), m.upper_triangle(factors), order


def lu_solve(lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    """Like `solve`, given the results of `lu`. Batches broadcast, and arguments are always validated."""
    lower, upper, order = _lu_parts(lower_upper, perm)
    rhs = convert_to_tensor(rhs, lower.dtype)
    if rhs.shape.rank in (0, 1) or not rhs.shape[-2:-1].is_compatible_with(lower.shape[-1:]):
        raise ValueError(f"rhs has shape {rhs.shape}, which doesn't suit matrices of shape {lower.shape}.")
    rhs = raw.Reshape(
        rhs, tf.concat([tf.shape(rhs)[:-2], [size_of(lower, -1), size_of(rhs, -1)]], 0)
    )  # checks its rows
    return triangular_solve(upper, triangular_solve(lower, rows_in_order(rhs, order)), lower=False, name=name)


def lu_matrix_inverse(lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The inverse, given the results of `lu`."""
    return lu_solve(lower_upper, perm, m.identity_like(convert_to_tensor(lower_upper)), validate_args, name)


def lu_reconstruct(lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The matrix that `lu` was given. Arguments are always validated."""
    lower, upper, order = _lu_parts(lower_upper, perm)
    return tf.ensure_shape(rows_in_order(lower @ upper, tf.argsort(order)), lower.shape, name)


def three_diagonals(diagonals: Any, form: str) -> Tensor:
    """Tridiagonal matrices in the "compact" format."""
    if form == "compact":
        compact = convert_to_tensor(diagonals)
        if compact.shape.rank in (0, 1) or compact.shape[-2] not in (3, None):
            raise ValueError(f"Compact diagonals must have three rows, but their shape is {compact.shape}.")
        return compact
    if form == "matrix":
        matrix = convert_to_tensor(diagonals)
        if matrix.shape.rank in (0, 1) or not matrix.shape[-1:].is_compatible_with(matrix.shape[-2:-1]):
            raise ValueError(f"Tridiagonal matrices must be square, but their shape is {matrix.shape}.")
        if matrix.shape[-1] in (0, 1):
            return m.as_row(raw.MatrixDiagPart(matrix)) * [[0], [1], [0]]
        return raw.MatrixDiagPartV3(matrix, (-1, 1), 0, align="LEFT_RIGHT")
    if form != "sequence":
        raise ValueError(f"diagonals_format must be 'compact', 'matrix' or 'sequence', not {form!r}.")
    if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
        raise ValueError("In the sequence format, diagonals must be a list or tuple of three.")
    above, main, below = map(convert_to_tensor, diagonals)
    order = size_of(main, -1)
    for side in (above, below):
        if None not in (side.shape[-1], main.shape[-1]) and order - size_of(side, -1) not in (0, 1):
            raise ValueError(f"A diagonal of shape {side.shape} can't lie beside one of shape {main.shape}.")
    above, main, below = broadcast_batches(above, main, below, core=1)
    zero = raw.ZerosLike(main[..., :1])
    above, below = tf.concat([above, zero], -1)[..., :order], tf.concat([zero, below], -1)[..., -order:]
    return tf.stack([above, main, below], -2)


def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    """Solves tridiagonal systems, for matrices or vectors. A singular one gives NaN, unless `perturb_singular` is set.

    The diagonals are those above, on and below the main one: as the three rows of a "compact" matrix, which ignores its
    top right and bottom left; as a "sequence" of those rows, with or without the ignored elements; or in a "matrix".
    """
    if perturb_singular and not partial_pivoting:
        raise ValueError("perturb_singular needs partial_pivoting.")
    compact, rhs = paired(three_diagonals(diagonals, diagonals_format), rhs)
    rank = compact.shape.rank
    vectors = rank is not None and rhs.shape.rank == rank - 1
    b = m.as_column(rhs) if vectors else m.transposed(rhs) if transpose_rhs else rhs
    if not compact.shape[:-2].concatenate(compact.shape[-1:]).is_compatible_with(b.shape[:-1]):
        raise ValueError(f"rhs has shape {rhs.shape}, which doesn't suit diagonals of shape {compact.shape}.")
    options = {"partial_pivoting": partial_pivoting, "perturb_singular": perturb_singular}
    x = raw.TridiagonalSolve(compact, tf.math.conj(b) if conjugate_rhs else b, name=name, **options)
    return x[..., 0] if vectors else x


def tridiagonal_matmul(diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None) -> Tensor:
    """Tridiagonal matrices, in a format of `tridiagonal_solve`, times matrices."""
    compact = three_diagonals(diagonals, diagonals_format)
    return raw.TridiagonalMatMul(*m.three_rows(compact), rhs, name=name)
