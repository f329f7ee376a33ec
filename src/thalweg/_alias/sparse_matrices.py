"""The private wrappers through which Keras multiplies two sparse tensors. Unlike raw ops, they take positions."""

from typing import Any

from thalweg import raw_ops


def sparse_tensor_to_csr_sparse_matrix(indices: Any, values: Any, dense_shape: Any, name: str | None = None) -> Any:
    """A variant that holds a sparse matrix, or a batch of them."""
    return raw_ops.SparseTensorToCSRSparseMatrix(indices=indices, values=values, dense_shape=dense_shape, name=name)


def sparse_matrix_sparse_mat_mul(a: Any, b: Any, type: Any, **options: Any) -> Any:
    """The product of two such variants."""
    return raw_ops.SparseMatrixSparseMatMul(a=a, b=b, type=type, **options)


def csr_sparse_matrix_to_sparse_tensor(sparse_matrix: Any, type: Any, name: str | None = None) -> Any:
    """The indices, values and dense shape in such a variant."""
    return raw_ops.CSRSparseMatrixToSparseTensor(sparse_matrix=sparse_matrix, type=type, name=name)
