"""Making sparse tensors, and turning them into dense ones."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor, as_sparse, assembled, is_sparse, parts_of
from thalweg._engine.core.tensor import EagerTensor, Tensor


def as_int64(value: Any) -> Tensor:
    """Sizes or indices of any integer dtype, as sparse ops take them."""
    tensor = convert_to_tensor(value, dtype_hint=dtypes.int64)
    return tensor if tensor.dtype is dtypes.int64 else raw.Cast(tensor, DstT=dtypes.int64)


def _zero(dtype: dtypes.DType) -> Any:
    return "" if dtype is dtypes.string else False


def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """The dense tensor, with `default_value`, or zero, in the places that have no value.

    With `validate_indices`, the places must be in row-major order and can't repeat. Their bounds are always checked.
    """
    x = as_sparse(sp_input)
    default = _zero(x.dtype) if default_value is None else default_value
    dense = raw.SparseToDense(x.indices, x.dense_shape, x.values, default, validate_indices=validate_indices, name=name)
    if type(dense) is not EagerTensor:
        dense.set_shape(x.shape)
    return dense


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The elements that aren't zero, false or the empty string."""
    tensor = convert_to_tensor(tensor)
    indices = raw.Where(raw.NotEqual(tensor, _zero(tensor.dtype)))
    parts = indices, raw.GatherNd(tensor, indices, name=name), raw.Shape(tensor, out_type=dtypes.int64)
    return assembled(parts, tensor.shape)


def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """A dense bool tensor whose last axis, of `vocab_size`, is true at each id that the same row of the input holds."""
    x = as_sparse(sp_input)
    indices = raw.ConcatV2([x.indices[:, :-1], as_int64(x.values)[:, None]], 1)
    shape = raw.ConcatV2([x.dense_shape[:-1], as_int64(vocab_size)[None]], 0)
    dense = raw.SparseToDense(indices, shape, True, False, validate_indices=False, name=name)
    dense.set_shape(x.shape[:-1].concatenate([None]))
    return dense


def eye(num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> SparseTensor:
    """A matrix with ones on its diagonal."""
    rows = as_int64(num_rows)
    columns = rows if num_columns is None else as_int64(num_columns)
    if rows.shape.rank or columns.shape.rank:
        raise ValueError(f"num_rows and num_columns must be scalars, but have shapes {rows.shape} and {columns.shape}.")
    diagonal = raw.Range(0, raw.Minimum(rows, columns), 1)
    ones = raw.Fill(raw.Shape(diagonal), convert_to_tensor(True, dtype), name=name)
    return assembled([raw.Pack([diagonal, diagonal], axis=1), ones, raw.Pack([rows, columns])])


def check_same(ours: Tensor, theirs: Tensor, problem: str) -> None:
    """Stops the program unless two tensors of one rank are equal."""
    if ours is not theirs:
        sizes = raw.All(raw.Equal(raw.Shape(ours), raw.Shape(theirs)), 0)
        same = raw.All(raw.Reshape(raw.Equal(ours, theirs, incompatible_shape_error=False), [-1]), 0)
        raw.Assert(sizes & same, [problem])


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Calls `op` with the values of each sparse argument in its place. All must have the same indices and shape."""
    leaves, structure = nest.split((args, kwargs))
    inputs = [x for x in leaves if is_sparse(x)]
    if not inputs:
        raise ValueError("tf.sparse.map_values needs at least one SparseTensor among its arguments.")
    first = as_sparse(inputs[0])
    for indices, _, shape in map(parts_of, inputs[1:]):
        for pair in ((first.dense_shape, shape), (first.indices, indices)):
            check_same(*pair, "Sparse arguments that must be alike have different indices or shapes.")
    leaves = [x.values if is_sparse(x) else x for x in leaves]
    args, kwargs = nest.join(structure, leaves)
    return first.with_values(op(*args, **kwargs))
