"""Counting and crossing categorical features."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, assembled, is_sparse, parts_of
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg.sparse._conversion import as_int64, check_same, map_values

_HASH_KEY = 0xDECAFCAFFE  # TensorFlow's default, on which trained models depend


def _crossed_inputs(inputs: Any) -> tuple[list[Tensor], ...]:
    if not isinstance(inputs, list | tuple) or not all(isinstance(x, SparseTensor | Operand) for x in inputs):
        raise TypeError(f"inputs must be a list of tensors and SparseTensors, not {inputs!r}.")
    sparse, dense = [x for x in inputs if is_sparse(x)], [x for x in inputs if not is_sparse(x)]

    def features(tensors: list[Any]) -> list[Tensor]:
        return [x if x.dtype is dtypes.string else as_int64(x) for x in tensors]

    values = features([x.values for x in sparse])
    return [x.indices for x in sparse], values, [x.dense_shape for x in sparse], features(dense)


def cross(inputs: Any, name: str | None = None, separator: Any = None) -> SparseTensor:
    """For each row of these matrices, each way to take one value from each, as text. The sparse ones come first."""
    return assembled(raw.SparseCrossV2(*_crossed_inputs(inputs), "_X_" if separator is None else separator, name=name))


def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """Like `cross`, but gives an int64 hash of each combination, modulo `num_buckets` unless that is zero."""
    options = {"num_buckets": num_buckets, "hash_key": hash_key or _HASH_KEY, "hashed_output": True, "name": name}
    types = {"out_type": dtypes.int64, "internal_type": dtypes.int64}
    return assembled(raw.SparseCross(*_crossed_inputs(inputs), **options, **types))


def check_count_options(weights: Any, axis: int | None, binary_output: bool) -> None:
    """Raises ValueError for options that no bincount takes."""
    if weights is not None and binary_output:
        raise ValueError("Give weights or binary_output, but not both.")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be 0 or -1, not {axis}.")


def sparse_weights(values: SparseTensor, weights: Any, dtype: Any) -> Tensor:
    """The weight of each value, or an empty vector of this dtype if there are none."""
    if weights is None:
        return convert_to_tensor([], dtype)
    if not is_sparse(weights):
        raise ValueError(f"The weights of a SparseTensor must be a SparseTensor, not a {type(weights).__name__}.")
    return map_values(lambda _, own: own, values, weights).values


def _ragged_weights(values: Any, weights: Any) -> Tensor:
    if getattr(weights, "ragged_rank", None) != values.ragged_rank:
        raise ValueError("The weights of a RaggedTensor must be a RaggedTensor of the same ragged rank.")
    for pair in zip(values.nested_row_splits, weights.nested_row_splits):
        check_same(as_int64(pair[0]), as_int64(pair[1]), "The values and the weights have different row lengths.")
    return weights.flat_values


def bincount(
    values: Any,
    weights: Any = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """How often each non-negative integer occurs, or its total weight: overall, or with `axis=-1` in each row.

    The values may be dense, sparse or ragged, and the weights must be like them. The last axis of the result has size
    `maxlength` if that is given, and larger values are dropped. With `binary_output`, each count is 1.
    """
    check_count_options(weights, axis, binary_output)
    limits = {"minlength": minlength, "maxlength": maxlength, "binary_output": binary_output, "name": name}
    if is_sparse(values):
        weights = sparse_weights(values, weights, values.dtype)
        if axis == -1:
            return assembled(raw.SparseCountSparseOutput(*parts_of(values), weights, **limits))
        values = values.values
    elif hasattr(values, "row_splits"):
        weights = None if weights is None else _ragged_weights(values, weights)
        if axis == -1:
            weights = convert_to_tensor([], values.dtype) if weights is None else weights
            return assembled(raw.RaggedCountSparseOutput(as_int64(values.row_splits), values.values, weights, **limits))
        values = values.flat_values
    values = convert_to_tensor(values)
    weights = convert_to_tensor([], values.dtype) if weights is None else weights
    if axis != -1:
        values, weights = raw.Reshape(values, [-1]), raw.Reshape(weights, [-1])
    return assembled(raw.DenseCountSparseOutput(values, weights, **limits))
