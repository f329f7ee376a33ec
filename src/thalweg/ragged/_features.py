"""Feature crosses, and filling empty rows."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.sparse_tensor import SparseTensor
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._partition import by_splits
from thalweg.ragged._tensor import RaggedTensor, as_ragged_or_dense, wrap
from thalweg.ragged._vectors import cast

_HASH_KEY = 0xDECAFCAFFE  # trained models depend on it


def _feature(values: Tensor) -> Tensor:
    if values.dtype is not dtypes.string and not values.dtype.is_integer:
        raise ValueError(f"Only strings and integers can be crossed, not {values.dtype.name}.")
    return values if values.dtype is dtypes.string else cast(values, dtypes.int64)


def _cross(inputs: Any, hashed: bool, num_buckets: int, hash_key: int, name: str | None) -> RaggedTensor:
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"inputs must be a list, not a {type(inputs).__name__}.")
    inputs = [x if isinstance(x, SparseTensor) else as_ragged_or_dense(x) for x in inputs]
    if any(x.shape.rank not in (None, 2) for x in inputs):
        raise ValueError(f"The inputs must have rank 2, but have shapes {[x.shape for x in inputs]}.")
    order = ["R" if isinstance(x, RaggedTensor) else "S" if isinstance(x, SparseTensor) else "D" for x in inputs]
    ragged, sparse, dense = ([x for x, kind in zip(inputs, order) if kind == wanted] for wanted in "RSD")
    narrow = ragged and all(x.row_splits.dtype is dtypes.int32 for x in ragged)
    values, splits = raw.RaggedCross(
        [_feature(x.values) for x in ragged],
        [x.row_splits for x in ragged],
        [x.indices for x in sparse],
        [_feature(x.values) for x in sparse],
        [x.dense_shape for x in sparse],
        list(map(_feature, dense)),
        input_order="".join(order),
        hashed_output=hashed,
        num_buckets=num_buckets,
        hash_key=(hash_key + 2**63) % 2**64 - 2**63,
        out_values_type=dtypes.int64 if hashed else dtypes.string,
        out_row_splits_type=dtypes.int32 if narrow else dtypes.int64,
        name=name,
    )
    return wrap(values, [by_splits(splits)])


def cross(inputs: Any, name: str | None = None) -> RaggedTensor:
    """For each row, every way to take one value from each ragged, sparse or dense matrix, joined by "_X_"."""
    return _cross(inputs, False, 0, _HASH_KEY, name)


def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> RaggedTensor:
    """Like `cross`, but gives an int64 hash of each combination, modulo `num_buckets` unless that is zero."""
    return _cross(inputs, True, num_buckets or 0, _HASH_KEY if hash_key is None else hash_key, name)


def ragged_fill_empty_rows(value_rowids: Any, values: Any, nrows: Any, default_value: Any, name: Any = None) -> Any:
    """Gives each empty row one default value.

    Returns the new row ids and values, which rows were empty, and the new place of each old value.
    """
    return raw.RaggedFillEmptyRows(value_rowids, values, nrows, default_value, name=name)


def ragged_fill_empty_rows_grad(reverse_index_map: Any, grad_values: Any, name: str | None = None) -> Any:
    """The gradients of `ragged_fill_empty_rows` at its values and at its default."""
    return raw.RaggedFillEmptyRowsGrad(reverse_index_map, grad_values, name=name)
