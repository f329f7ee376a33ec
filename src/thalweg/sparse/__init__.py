"""Sparse tensors, and the functions on them."""

from thalweg._engine.core.sparse_tensor import SparseTensor
from thalweg.sparse._arithmetic import (
    add,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    sampled_addmm,
    softmax,
    sparse_dense_matmul,
)
from thalweg.sparse._conversion import eye, from_dense, map_values, to_dense, to_indicator
from thalweg.sparse._features import bincount, cross, cross_hashed
from thalweg.sparse._layout import (
    concat,
    expand_dims,
    fill_empty_rows,
    mask,
    reorder,
    reset_shape,
    reshape,
    retain,
    slice,
    split,
    transpose,
)
from thalweg.sparse._segments import segment_mean, segment_sqrt_n, segment_sum
