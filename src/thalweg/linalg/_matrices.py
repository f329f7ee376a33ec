"""Products and transposes of the matrices in the last two axes. Leading axes broadcast."""

from typing import Any

from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.matmul import multiply
from thalweg._engine.ops.matrices import transposed
from thalweg._engine.ops.operators import paired
from thalweg._top.creation import eye as eye


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """`a @ b`, computed in `output_type` if that is given. The `is_sparse` and `grad` hints change nothing."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An operand of matmul can be transposed or adjoint, but not both.")
    a, b = paired(a, b)
    flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    if output_type is None or a.dtype is b.dtype is as_dtype(output_type):
        return multiply(conjugated(a) if adjoint_a else a, conjugated(b) if adjoint_b else b, flip_a, flip_b, name)
    a, b = conjugated(a) if transpose_a else a, conjugated(b) if transpose_b else b  # the op only has adjoints
    return raw.BatchMatMulV3(a, b, Tout=output_type, adj_x=flip_a, adj_y=flip_b, name=name)


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrices of `a` times the vectors in the last axis of `b`. The `is_sparse` hints change nothing."""
    a, b = paired(a, b)
    column = matmul(a, raw.ExpandDims(b, -1), transpose_a=transpose_a, adjoint_a=adjoint_a)
    return raw.Squeeze(column, squeeze_dims=[-1], name=name)


def matrix_transpose(a: Any, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Swaps the last two axes."""
    a = convert_to_tensor(a)
    if conjugate:
        a = conjugated(a)
    if a.shape.rank in (0, 1):
        raise ValueError(f"matrix_transpose needs a rank of 2 or more, but the shape is {a.shape}.")
    return transposed(a, name)


def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """The conjugate transpose."""
    return matrix_transpose(matrix, name, conjugate=True)


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """The cross products of the vectors of three elements in the last axis."""
    return raw.Cross(a, b, name=name)
