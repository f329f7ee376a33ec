"""The product of two sparse matrices, or of two batches of them. Its operands and result are boxed in variants."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.ops import sparse_places as places
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.ops.sparse_places import Sparse, sparse_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.sparse_product import Rows, product

_TYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)


@dataclasses.dataclass(frozen=True, eq=False)
class _Matrix:
    """A sparse tensor of rank 2 or 3, whose places are in order and distinct."""

    parts: Sparse

    def adapted(self) -> _Matrix:
        p.require_eager()
        return self

    def zeros_like(self) -> _Matrix:
        indices, values, shape = self.parts
        return _Matrix(Sparse(indices[:0], values[:0], shape))

    def plus(self, other: _Matrix) -> _Matrix:
        return _Matrix(Sparse(*places.added(self.parts, other.parts)[:2], self.parts.shape))


def _contents(box: Value, dtype: DType) -> Sparse:
    p.require_eager()
    if type(matrix := box.item()) is not _Matrix or matrix.parts.values.dtype != dtype.numpy:
        raise BadOperand(f"the variant must hold a sparse matrix of {dtype.name}")
    return matrix.parts


@sparse_op(
    "SparseTensorToCSRSparseMatrix(indices: int64, values: T, dense_shape: int64) -> sparse_matrix: variant",
    T=_TYPES,
    ranks={"indices": 2, "values": 1, "dense_shape": 1},
    shape=of_rank(0),
)
def to_matrix(indices: Value, values: Value, shape: Value) -> Value:
    x, keys = places.checked_with_keys(indices, values, shape)
    if len(x.shape) not in (2, 3):
        raise BadOperand(f"a sparse matrix has rank 2, or 3 with a batch, but the dense shape is {x.shape}")
    groups = places.Groups(keys)
    return np.array(_Matrix(Sparse(groups.firsts(x.indices), groups.reduced(np.add, x.values), x.shape)), object)


@to_matrix.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    listed, values, _ = from_matrix(grad, type=op.inputs[1].dtype)
    return None, places.gradients_at(op.inputs[0], listed, values, listed)[0], None


def _static_rank(box: Tensor) -> int | None:
    """The rank of the matrix in a variant, if the ops that made it tell."""
    while not isinstance(box, EagerTensor) and (maker := box.op).type in (to_matrix.name, matmul.name):  # type: ignore[attr-defined]
        if maker.type == to_matrix.name:
            return places.static_rank(*maker.inputs[::2])
        box = maker.inputs[0]
    return None


@sparse_op(
    "CSRSparseMatrixToSparseTensor(sparse_matrix: variant) -> indices: int64, values: type, dense_shape: int64",
    type=_TYPES,
    ranks={"sparse_matrix": 0},
    shape=lambda box, type: places.sparse_shapes(_static_rank(box)),
)
def from_matrix(box: Value, *, type: DType) -> tuple[Value, ...]:
    indices, values, shape = _contents(box, type)
    return indices, values, np.array(shape, np.int64)


@from_matrix.gradient
def _(op: Applied, *grads: Tensor) -> Tensor:
    return to_matrix(op.outputs[0], grads[1], op.outputs[2])


def _as_batch(x: Sparse, transpose: bool, adjoint: bool) -> Sparse:
    """An operand as the product reads it, at rank 3 and in order of row."""
    if transpose and adjoint:
        raise BadOperand("an operand can be transposed or adjoint, but not both")
    indices, shape = np.zeros((len(x.values), 3), np.int64), [1, *x.shape][-3:]
    indices[:, -len(x.shape) :] = x.indices
    if not (transpose or adjoint):
        return Sparse(indices, x.values, shape)
    indices, shape = indices[:, [0, 2, 1]], [shape[0], shape[2], shape[1]]
    order = places.ordering(places.keys_of(indices[:, :2], shape[:2]))
    return Sparse(places.taken(indices, order), places.taken(x.values.conj() if adjoint else x.values, order), shape)


def _stacked(x: Sparse, count: int, step: int) -> Rows:
    """So many matrices above each other, each `step` columns further right. One matrix is repeated."""
    (matrix, row, column), values = x.indices.T, x.values
    if x.shape[0] != count:
        matrix = np.arange(count).repeat(len(values))
        row, column, values = (np.tile(part, count) for part in (row, column, values))
    return Rows(places.row_ends(matrix * x.shape[1] + row, count * x.shape[1]), matrix * step + column, values)


def _product(a: Sparse, b: Sparse, rank: int) -> Sparse:
    """Multiplies a whole batch at once: the left matrices go along a diagonal, and the right ones above each other."""
    sizes.merge((a.shape[2],), (b.shape[1],), "the inner sizes")
    if a.shape[0] != b.shape[0] and 1 not in (a.shape[0], b.shape[0]):
        raise BadOperand(f"batches of {a.shape[0]} and {b.shape[0]} matrices don't broadcast")
    count, height, inner, width = b.shape[0] if a.shape[0] == 1 else a.shape[0], *a.shape[1:], b.shape[2]
    p.checked_shape((count, max(height, inner, width)))
    shape = [count, height, width][-rank:]
    if count * height * width >= 2**63:
        raise BadOperand(f"the product's dense shape {shape} has more elements than an int64 can count")
    return Sparse(*product(_stacked(a, count, inner), _stacked(b, count, 0), shape), shape)


@sparse_op(
    "SparseMatrixSparseMatMul(a: variant, b: variant) -> c: variant",
    type=_TYPES,
    ranks={"a": 0, "b": 0},
    shape=of_rank(0),
)
def matmul(
    a: Value,
    b: Value,
    *,
    type: DType,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Value:
    x, y = _contents(a, type), _contents(b, type)
    (rank,) = sizes.merge((len(x.shape),), (len(y.shape),), "the ranks")
    factors = _as_batch(x, transpose_a, adjoint_a), _as_batch(y, transpose_b, adjoint_b)
    return np.array(_Matrix(_product(*factors, rank)), object)


@matmul.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    dtype = op.attrs["type"]

    def at(side: int) -> Tensor:
        """Puts the gradient in this operand's place, and the other's adjoint in its own. Then undoes the options."""
        own, other = ("a", "b")[side], ("b", "a")[side]
        indices, values, shape = from_matrix(op.inputs[1 - side], type=dtype)
        factor = to_matrix(indices, values if op.attrs[f"adjoint_{other}"] else conjugated(values), shape)
        factors = (factor, grad) if side else (grad, factor)
        flipped = {own: False, other: not _is_flipped(op, other)}
        if _is_flipped(op, own):  # the transpose of a product is that of the transposes, the other way round
            factors, flipped = factors[::-1], {own: not flipped[other], other: True}
        product = matmul(*factors, type=dtype, transpose_a=flipped["a"], transpose_b=flipped["b"])
        indices, values, _ = from_matrix(product, type=dtype)
        shape = from_matrix(op.inputs[side], type=dtype)[2]
        folded = raw.Minimum(indices, shape - 1)  # a matrix that was broadcast gets the sum over the batch
        return to_matrix(folded, conjugated(values) if op.attrs[f"adjoint_{own}"] else values, shape)

    return lambda: at(0), lambda: at(1)


def _is_flipped(op: Applied, side: str) -> bool:
    return op.attrs[f"transpose_{side}"] or op.attrs[f"adjoint_{side}"]
