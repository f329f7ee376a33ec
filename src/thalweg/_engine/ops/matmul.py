"""Matrix products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import NUMBERS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.primitives import Value

_BATCH_HINTS = {"grad_x": False, "grad_y": False}


def _product(a: Value, b: Value, flip_a: bool, flip_b: bool) -> Value:
    return p.matmul(p.matrix_transpose(a) if flip_a else a, p.matrix_transpose(b) if flip_b else b)


def _adjoint_product(x: Value, y: Value, adj_x: bool, adj_y: bool) -> Value:
    return _product(p.conj(x) if adj_x else x, p.conj(y) if adj_y else y, adj_x, adj_y)


def _conjugated_if(flag: bool, x: Tensor) -> Tensor:
    return conjugated(x) if flag else x


def _work(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> int:
    """Half the multiply-adds, unless each operand is broadcast along a different axis."""
    return max(a.size * b.shape[-2 if transpose_b else -1], b.size * a.shape[-1 if transpose_a else -2]) // 2


def _batch_work(x: Array, y: Array, adj_x: bool, adj_y: bool, **_: DType) -> int:
    return _work(x, y, adj_x, adj_y)


@raw_op(
    "MatMul(a: T, b: T) -> product: T",
    T=NUMBERS,
    ranks={"a": 2, "b": 2},
    work=_work,
    hints={"grad_a": False, "grad_b": False},
)
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return _product(a, b, transpose_a, transpose_b)


@raw_op("BatchMatMulV2(x: T, y: T) -> output: T", T=NUMBERS, work=_batch_work, hints=_BATCH_HINTS)
def batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    return _adjoint_product(x, y, adj_x, adj_y)


@raw_op("BatchMatMul(x: T, y: T) -> output: T", T=NUMBERS, work=_batch_work, hints=_BATCH_HINTS)
def strict_batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    batch = sizes.merge(x.shape[:-2], y.shape[:-2], "the batch shapes")
    product = _adjoint_product(x, y, adj_x, adj_y)
    return p.reshape(product, batch + product.shape[-2:])


@raw_op(
    "SparseMatMul(a: Ta, b: Tb) -> product: float32",
    Ta={dtypes.float32, dtypes.bfloat16},
    Tb={dtypes.float32, dtypes.bfloat16},
    ranks={"a": 2, "b": 2},
    work=_work,
    hints={"a_is_sparse": False, "b_is_sparse": False},
)
def sparse_matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return _product(p.widened(a), p.widened(b), transpose_a, transpose_b)


@raw_op(
    "BatchMatMulV3(x: Ta, y: Tb) -> output: Tout",
    Ta=NUMBERS,
    Tb=NUMBERS,
    Tout=NUMBERS,
    work=_batch_work,
    hints=_BATCH_HINTS,
)
def widening_matmul(x: Value, y: Value, *, Tout: DType, adj_x: bool = False, adj_y: bool = False) -> Value:
    if not all(p.is_float(v) == Tout.is_floating and np.can_cast(v.dtype, Tout.numpy) for v in (x, y)):
        raise BadOperand(f"Tout must be of the operands' kind and at least as wide, but is {Tout.name}")
    return _adjoint_product(p.cast(x, Tout.numpy), p.cast(y, Tout.numpy), adj_x, adj_y)


def multiply(a: Tensor, b: Tensor, flip_a: bool = False, flip_b: bool = False, name: str | None = None) -> Tensor:
    """The product by the op that suits the ranks. A flipped operand has its last two axes swapped, and no more."""
    a_rank, b_rank = a.ndim, b.ndim
    if a_rank == b_rank == 2:
        if not (flip_a or flip_b):  # a call without attributes is quicker
            return matmul(a, b, name=name)
        return matmul(a, b, transpose_a=flip_a, transpose_b=flip_b, name=name)
    if a_rank in (0, 1) or b_rank in (0, 1):
        raise ValueError(f"A matrix product needs ranks of 2 or more, but the shapes are {a.shape} and {b.shape}.")
    a, b = _conjugated_if(flip_a, a), _conjugated_if(flip_b, b)  # the op's own conjugation undoes this
    return batch_matmul(a, b, adj_x=flip_a, adj_y=flip_b, name=name)


def _left_gradient(grad: Tensor, b: Tensor, flip_a: bool, flip_b: bool) -> Tensor:
    return multiply(b, grad, flip_b, True) if flip_a else multiply(grad, b, False, not flip_b)


def _right_gradient(grad: Tensor, a: Tensor, flip_a: bool, flip_b: bool) -> Tensor:
    return multiply(grad, a, True, flip_a) if flip_b else multiply(a, grad, not flip_a, False)


@matmul.gradient
def _(op: Applied, grad: Tensor) -> Any:
    (a, b), flips = op.inputs, (op.attrs["transpose_a"], op.attrs["transpose_b"])
    return lambda: _left_gradient(grad, conjugated(b), *flips), lambda: _right_gradient(grad, conjugated(a), *flips)


@sparse_matmul.gradient
def _(op: Applied, grad: Tensor) -> Any:
    a, b = (raw.Cast(operand, DstT=grad.dtype) for operand in op.inputs)
    flips = op.attrs["transpose_a"], op.attrs["transpose_b"]
    return (
        lambda: raw.Cast(_left_gradient(grad, b, *flips), DstT=op.attrs["Ta"]),
        lambda: raw.Cast(_right_gradient(grad, a, *flips), DstT=op.attrs["Tb"]),
    )


@strict_batch_matmul.gradient
@batch_matmul.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return _batch_gradients(grad, op.inputs[0], op.inputs[1], op.attrs["adj_x"], op.attrs["adj_y"])


@widening_matmul.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = (raw.Cast(operand, DstT=grad.dtype) for operand in op.inputs)
    for_x, for_y = _batch_gradients(grad, x, y, op.attrs["adj_x"], op.attrs["adj_y"])
    return lambda: raw.Cast(for_x(), DstT=op.attrs["Ta"]), lambda: raw.Cast(for_y(), DstT=op.attrs["Tb"])


def _batch_gradients(grad: Tensor, x: Tensor, y: Tensor, flip_x: bool, flip_y: bool) -> list[Callable[[], Tensor]]:
    x, y = _conjugated_if(not flip_x, x), _conjugated_if(not flip_y, y)

    def for_x() -> Tensor:
        full = _left_gradient(grad, y, flip_x, flip_y)
        return full if y.shape.rank == 2 else unbroadcast(full, x)

    def for_y() -> Tensor:
        if y.shape.rank != 2 or flip_x or not y.shape.num_elements():
            return unbroadcast(_right_gradient(grad, x, flip_x, flip_y), y)
        # With the batch folded into the rows, one product also does the sum over the batch.
        depth, columns = y.shape[::-1] if flip_y else y.shape
        return _right_gradient(raw.Reshape(grad, [-1, columns]), raw.Reshape(x, [-1, depth]), False, flip_y)

    return [lambda: _conjugated_if(flip_x, for_x()), lambda: _conjugated_if(flip_y, for_y())]
