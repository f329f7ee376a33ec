"""`tf.sparse`, with TensorFlow 1's arguments and the functions that only it has."""

from typing import Any

from thalweg import sparse as _v2
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.sparse_tensor import SparseTensor, as_sparse, assembled, is_sparse
from thalweg._engine.core.tensor import Tensor
from thalweg.compat._sharing import share
from thalweg.compat.v1 import _graphs
from thalweg.compat.v1._arguments import either
from thalweg.sparse._conversion import as_int64

__getattr__, __dir__ = share(__name__, "thalweg.sparse")

matmul = _v2.sparse_dense_matmul


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """A SparseTensor that each `Session.run` which needs it must feed, with a SparseTensorValue or a like triple."""
    static = as_shape([None if size == -1 else size for size in shape] if isinstance(shape, list | tuple) else shape)
    indices = _graphs.placeholder(dtypes.int64, [None, static.rank], name and f"{name}/indices")
    values = _graphs.placeholder(dtype, [None], name and f"{name}/values")
    if static.is_fully_defined():
        dense_shape = _graphs.placeholder_with_default(
            as_int64(static.as_list()), [static.rank], name and f"{name}/shape"
        )
    else:
        dense_shape = _graphs.placeholder(dtypes.int64, [static.rank], name and f"{name}/shape")
    return assembled([indices, values, dense_shape], static)


def add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Any:
    """See `tf.sparse.add`."""
    return _v2.add(a, b, either(0, threshold=threshold, thresh=thresh))


def concat(
    axis: Any,
    sp_inputs: Any,
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """See `tf.sparse.concat`."""
    return _v2.concat(
        either(axis=axis, concat_dim=concat_dim), sp_inputs, expand_nonconcat_dims or expand_nonconcat_dim, name
    )


def split(
    keyword_required: Any = None,
    sp_input: Any = None,
    num_split: Any = None,
    axis: Any = None,
    name: str | None = None,
    split_dim: Any = None,
) -> list[SparseTensor]:
    """See `tf.sparse.split`. All arguments must be given by keyword."""
    if keyword_required is not None:
        raise ValueError("Give the arguments of sparse_split by keyword.")
    return _v2.split(sp_input, num_split, either(axis=axis, split_dim=split_dim), name)


def _reduction(function: Any, sparse: bool) -> Any:
    def reduce(
        sp_input: Any, axis: Any = None, keepdims: Any = None, reduction_axes: Any = None, keep_dims: Any = None
    ) -> Any:
        axis, keepdims = (
            either(axis=axis, reduction_axes=reduction_axes),
            either(keepdims=keepdims, keep_dims=keep_dims),
        )
        return function(sp_input, axis, keepdims, sparse)

    reduce.__name__ = reduce.__qualname__ = function.__name__ + "_sparse" * sparse
    reduce.__doc__ = f"`tf.sparse.{function.__name__}`, with a {'sparse' if sparse else 'dense'} result."
    return reduce


reduce_sum, reduce_sum_sparse = _reduction(_v2.reduce_sum, False), _reduction(_v2.reduce_sum, True)
reduce_max, reduce_max_sparse = _reduction(_v2.reduce_max, False), _reduction(_v2.reduce_max, True)


def _by_segment(function: Any) -> Any:
    def reduce(
        data: Any,
        indices: Any,
        segment_ids: Any,
        name: str | None = None,
        num_segments: Any = None,
        sparse_gradient: bool = False,
    ) -> Tensor:
        return function(data, indices, segment_ids, num_segments, name, sparse_gradient)

    reduce.__name__ = reduce.__qualname__ = function.__name__
    reduce.__doc__ = function.__doc__
    return reduce


segment_sum, segment_mean, segment_sqrt_n = map(_by_segment, (_v2.segment_sum, _v2.segment_mean, _v2.segment_sqrt_n))


def merge(
    sp_ids: Any, sp_values: Any, vocab_size: Any, name: str | None = None, already_sorted: bool = False
) -> SparseTensor:
    """Moves each value, within its row, to the place that its id names. Lists of ids and sizes give an axis each."""
    many = not is_sparse(sp_ids)
    ids, sizes = [as_sparse(x, "sp_ids") for x in (sp_ids if many else [sp_ids])], vocab_size if many else [vocab_size]
    if len(ids) != len(sizes):
        raise ValueError(f"There are {len(ids)} tensors of ids, but {len(sizes)} vocabulary sizes.")
    indices = raw.ConcatV2([ids[0].indices[:, :-1], *[as_int64(x.values)[:, None] for x in ids]], 1, name=name)
    shape = raw.ConcatV2([ids[0].dense_shape[:-1], list(map(as_int64, sizes))], 0)
    merged = SparseTensor(indices, as_sparse(sp_values, "sp_values").values, shape)
    return merged if already_sorted else _v2.reorder(merged)
