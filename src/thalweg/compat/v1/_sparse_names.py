"""TensorFlow 1's top-level names for the functions on sparse tensors."""

from typing import Any

from thalweg import io
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensorValue as SparseTensorValue, as_sparse, is_sparse
from thalweg._engine.core.tensor import Tensor
from thalweg.compat.v1 import sparse


def serialize_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """See `tf.io.serialize_sparse`."""
    return io.serialize_sparse(sp_input, out_type, name)


def serialize_many_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """See `tf.io.serialize_many_sparse`."""
    return io.serialize_many_sparse(sp_input, out_type, name)


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Like `tf.sparse.to_dense`, from the parts. One value may stand for all."""
    return raw.SparseToDense(
        sparse_indices, output_shape, sparse_values, default_value, validate_indices=validate_indices, name=name
    )


def sparse_matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The float32 product of two dense matrices. Saying that one is mostly zeros changes nothing."""
    return raw.SparseMatMul(
        a,
        b,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        a_is_sparse=a_is_sparse,
        b_is_sparse=b_is_sparse,
        name=name,
    )


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """Like `convert_to_tensor`, but a sparse value gives a SparseTensor."""
    if not is_sparse(value):
        return convert_to_tensor(value, dtype, name=name)
    value = as_sparse(value)
    if dtype is not None and value.dtype != dtype:
        raise RuntimeError(f"Expected a SparseTensor of dtype {dtypes.as_dtype(dtype).name}, not {value.dtype.name}.")
    return value


deserialize_many_sparse, parse_tensor, serialize_tensor = (
    io.deserialize_many_sparse,
    io.parse_tensor,
    io.serialize_tensor,
)
sparse_add = sparse.add
sparse_concat = sparse.concat
sparse_fill_empty_rows = sparse.fill_empty_rows
sparse_mask = sparse.mask
sparse_maximum = sparse.maximum
sparse_merge = sparse.merge
sparse_minimum = sparse.minimum
sparse_placeholder = sparse.placeholder
sparse_reduce_max = sparse.reduce_max
sparse_reduce_max_sparse = sparse.reduce_max_sparse
sparse_reduce_sum = sparse.reduce_sum
sparse_reduce_sum_sparse = sparse.reduce_sum_sparse
sparse_reorder = sparse.reorder
sparse_reset_shape = sparse.reset_shape
sparse_reshape = sparse.reshape
sparse_retain = sparse.retain
sparse_segment_mean = sparse.segment_mean
sparse_segment_sqrt_n = sparse.segment_sqrt_n
sparse_segment_sum = sparse.segment_sum
sparse_slice = sparse.slice
sparse_softmax = sparse.softmax
sparse_split = sparse.split
sparse_to_indicator = sparse.to_indicator
sparse_transpose = sparse.transpose
sparse_tensor_dense_matmul = sparse.matmul
sparse_tensor_to_dense = sparse.to_dense
