"""What the ops on stacks of matrices share: shape checks for their meanings, and shorthands for their gradients."""

from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.shapes import size_of
from thalweg._engine.primitives import Value


def matrix_shape(x: Value, what: str = "input") -> tuple[Shape, Size, Size]:
    """The batch shape, the rows and the columns."""
    if x.ndim < 2:
        raise BadOperand(f"{what} must have rank 2 or more, but has rank {x.ndim}")
    return x.shape[:-2], x.shape[-2], x.shape[-1]


def same_size(a: Size, b: Size, what: str) -> Size:
    """The better known of two sizes that must be equal."""
    return a if a is b else sizes.merge((a,), (b,), what)[0]


def square_shape(x: Value, what: str = "input") -> tuple[Shape, Size]:
    """The batch shape and the order of square matrices."""
    batch, rows, columns = matrix_shape(x, what)
    return batch, same_size(rows, columns, f"the numbers of rows and columns of {what}")


def diagonal_numbers(rows: Size, columns: Size) -> Value:
    """For each element of a matrix, how far above the main diagonal it lies."""
    return p.iota(columns, "int32") - p.reshape(p.iota(rows, "int32"), (rows, 1))


def real_part(x: Tensor) -> Tensor:
    """The real part, in the same dtype."""
    return raw.Cast(raw.Real(x, Tout=x.dtype.real_dtype), DstT=x.dtype) if x.dtype.is_complex else x


def transposed(x: Tensor, name: str | None = None) -> Tensor:
    """Swaps the last two axes."""
    if (rank := x.shape.rank) is not None:
        return raw.Transpose(x, [*range(rank - 2), rank - 1, rank - 2], name=name)
    last = raw.Rank(x) - 1
    return raw.Transpose(x, raw.ConcatV2([raw.Range(0, last - 1, 1), raw.Pack([last, last - 1])], 0), name=name)


def adjoint(x: Tensor) -> Tensor:
    return transposed(conjugated(x))


def times_adjoint(a: Tensor, b: Tensor) -> Tensor:
    """a b*"""
    return raw.BatchMatMulV2(a, b, adj_y=True)


def adjoint_times(a: Tensor, b: Tensor) -> Tensor:
    """a* b"""
    return raw.BatchMatMulV2(a, b, adj_x=True)


def as_row(x: Tensor) -> Tensor:
    """Vectors as matrices of one row. Multiplying by them scales columns."""
    return raw.ExpandDims(x, -2)


def as_column(x: Tensor) -> Tensor:
    """Vectors as matrices of one column. Multiplying by them scales rows."""
    return raw.ExpandDims(x, -1)


def per_matrix(x: Tensor) -> Tensor:
    """Scalars as matrices of one element."""
    return as_column(as_column(x))


def lower_triangle(x: Tensor) -> Tensor:
    return raw.MatrixBandPart(x, -1, 0)


def upper_triangle(x: Tensor) -> Tensor:
    return raw.MatrixBandPart(x, 0, -1)


def with_diagonal(x: Tensor, number: Any) -> Tensor:
    """The matrices with one number all along the diagonal."""
    return raw.MatrixSetDiag(x, raw.ZerosLike(raw.MatrixDiagPart(x)) + number)


def identity_like(x: Tensor) -> Tensor:
    """One identity matrix with as many columns as `x`."""
    return raw.MatrixDiag(raw.Cast(raw.Fill([size_of(x, -1)], 1.0), DstT=x.dtype))


def permutation_matrix(order: Tensor, like: Tensor) -> Tensor:
    """The matrices whose row i picks the row `order[i]` of `like`."""
    return raw.GatherV2(identity_like(transposed(like)), order, 0)


def mirrored(x: Tensor) -> Tensor:
    """The Hermitian matrices that have the lower triangles of these."""
    lower = lower_triangle(x)
    return raw.MatrixSetDiag(lower + adjoint(lower), real_part(raw.MatrixDiagPart(x)))


def shorter_side(x: Tensor) -> Any:
    """The lesser of the numbers of rows and columns, as an int if it is static."""
    rows, columns = size_of(x, -2), size_of(x, -1)
    return min(rows, columns) if isinstance(rows, int) and isinstance(columns, int) else raw.Minimum(rows, columns)


def leading_columns(unitary: Tensor, grad: Tensor | None, count: Any) -> tuple[Tensor, Tensor | None]:
    """The columns of a full unitary factor that its matrix decides, and the whole gradient as one at those.

    The other columns are any basis for what is left, so this holds for results that depend only on their span.
    """
    first, rest = unitary[..., :count], unitary[..., count:]
    return first, None if grad is None else grad[..., :count] - rest @ adjoint_times(grad[..., count:], first)


def three_rows(compact: Tensor) -> list[Tensor]:
    """The diagonals of tridiagonal matrices, from the highest, as matrices of one row."""
    return [compact[..., i : i + 1, :] for i in range(3)]


def adjoint_diagonals(compact: Tensor) -> Tensor:
    """The three diagonals of the adjoints. The elements that wrap around are those that lie outside the matrix."""
    above, main, below = three_rows(conjugated(compact))
    raised, lowered = [below[..., 1:], below[..., :1]], [above[..., -1:], above[..., :-1]]
    return raw.ConcatV2([raw.ConcatV2(raised, -1), main, raw.ConcatV2(lowered, -1)], -2)
