"""Arithmetic on sparse tensors, and their reductions."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, as_sparse, assembled, is_sparse, parts_of
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.sparse_arithmetic import reduced_shape


def _common_shape(a: SparseTensor, b: SparseTensor) -> TensorShape | None:
    """What a graph knows of both shapes. If they differ, the op will say so."""
    return a.shape.merge_with(b.shape) if context.graph is not None and a.shape.is_compatible_with(b.shape) else None


def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    """The sum, which is sparse if both operands are. Then a sum of two values is dropped if below `threshold`."""
    if is_sparse(a) and is_sparse(b):
        a, b = as_sparse(a), as_sparse(b)
        threshold = convert_to_tensor(threshold, a.dtype.real_dtype)
        return assembled(raw.SparseAdd(*parts_of(a), *parts_of(b), threshold), _common_shape(a, b))
    if is_sparse(b):
        a, b = b, a
    return raw.SparseTensorDenseAdd(*parts_of(a, "One of a and b"), b)


def _extremum(op: Any, a: Any, b: Any, name: str | None) -> SparseTensor:
    a, b = as_sparse(a, "sp_a"), as_sparse(b, "sp_b")
    return assembled([*op(*parts_of(a), *parts_of(b), name=name), a.dense_shape], _common_shape(a, b))


def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The larger element, at each place where either operand has a value."""
    return _extremum(raw.SparseSparseMaximum, sp_a, sp_b, name)


def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The smaller element, at each place where either operand has a value."""
    return _extremum(raw.SparseSparseMinimum, sp_a, sp_b, name)


def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The softmax of the values in each row of the last axis. Places with no value take no part."""
    x = as_sparse(sp_input)
    return x.with_values(raw.SparseSoftmax(*parts_of(x), name=name))


def _reduce(kind: str, x: Any, axis: Any, keepdims: bool | None, sparse: bool, name: str | None) -> Any:
    x, keepdims = as_sparse(x), bool(keepdims)
    if axis is None:
        axis = raw.Range(0, raw.Size(x.dense_shape), 1) if x.shape.rank is None else list(range(x.shape.rank))
    axis = convert_to_tensor(axis, dtype_hint=dtypes.int32)
    result = getattr(raw, f"SparseReduce{kind}{'Sparse' * sparse}")(*parts_of(x), axis, keep_dims=keepdims, name=name)
    result = assembled(result) if sparse else result
    if context.graph is not None and x.shape.rank is not None:
        result.set_shape(reduced_shape(x.shape.as_list(), axis, keepdims))
    return result


def reduce_sum(
    sp_input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The sums along the given axes, or along all. A sparse output has no gradient."""
    return _reduce("Sum", sp_input, axis, keepdims, output_is_sparse, name)


def reduce_max(
    sp_input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The largest value along the given axes, or along all. Places with no value take no part, unless all have none."""
    return _reduce("Max", sp_input, axis, keepdims, output_is_sparse, name)


def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The dense product of two matrices, of which either one is sparse."""
    if is_sparse(b):
        product = sparse_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a)
        return raw.Transpose(conjugated(product), [1, 0], name=name)
    a = as_sparse(sp_a, "One of sp_a and b")
    product = raw.SparseTensorDenseMatMul(*parts_of(a), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b, name=name)
    if context.graph is not None:
        product.set_shape([a.shape[int(adjoint_a)], None])
    return product


def sampled_addmm(
    indices: Any,
    values: Any,
    dense_shape: Any,
    mat1: Any,
    mat2: Any,
    beta: Any = 1.0,
    alpha: Any = 1.0,
    output_type: Any = dtypes.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """`beta * values + alpha * (mat1 @ mat2)`, computed only at the indices. All but `dense_shape` may be batches.

    It returns the indices, the new values and the dense shape.
    """
    indices, dense_shape = convert_to_tensor(indices), convert_to_tensor(dense_shape)
    values, mat1, mat2 = (
        raw.Cast(convert_to_tensor(x, dtype_hint=output_type), DstT=output_type) for x in (values, mat1, mat2)
    )
    if not mat1.shape.rank or mat1.shape.rank < 2:
        raise ValueError(f"mat1 must have a known rank of 2 or more, but has shape {mat1.shape}.")
    shape = raw.Cast(raw.Pack([raw.Shape(mat1)[-2], raw.Shape(mat2)[-1]]), DstT=dense_shape.dtype)
    problem = "dense_shape must be the shape of the product of mat1 and mat2:"
    if (given := static_value(dense_shape)) is None or (known := static_value(shape)) is None:
        raw.Assert(raw.All(raw.Equal(dense_shape, shape), 0), [problem, dense_shape, shape])
    elif given.tolist() != known.tolist():
        raise ValueError(f"{problem} {known.tolist()}, not {given.tolist()}.")
    batch = mat1.shape.rank - 2
    rows = raw.GatherV2(mat1, indices[..., 0], batch, batch_dims=batch)
    columns = raw.GatherV2(
        raw.Transpose(mat2, [*range(batch), batch + 1, batch]), indices[..., 1], batch, batch_dims=batch
    )
    return indices, raw.Sum(rows * columns, -1) * alpha + values * beta, dense_shape


def edit_distance(hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance") -> Tensor:
    """The Levenshtein distance between each pair of rows of two SparseTensors: by default, over the truth's length."""
    return raw.EditDistance(
        *parts_of(hypothesis, "hypothesis"), *parts_of(truth, "truth"), normalize=normalize, name=name
    )
