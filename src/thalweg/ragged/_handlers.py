"""Teaches the ordinary functions about ragged tensors. It is imported when the first one is made."""

import inspect
from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import dispatch, raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._top import composite_gradients, elementwise
from thalweg.ragged import _arrays, _indexing, _mapping, _products, _reductions, _shape_functions, _text  # noqa: F401
from thalweg.ragged._elementwise import aligned, broadcasting
from thalweg.ragged._reductions import Groups
from thalweg.ragged._rows import expand_dims
from thalweg.ragged._shape import DynamicRaggedShape
from thalweg.ragged._spec import RaggedTensorSpec
from thalweg.ragged._tensor import RaggedTensor, wrap
from thalweg.ragged._vectors import static_axis

_is_ragged, _in_list = dispatch.instances(RaggedTensor), dispatch.listing(RaggedTensor)


def _handles(api: Any, *parameters: str, accepts: Callable[..., bool] = _is_ragged) -> Callable[[Any], Any]:
    return dispatch.handles(api, accepts, *parameters)


_KEEPING_ROWS = ["bitcast", "identity", "stop_gradient"]
_ON_FLAT_VALUES = ["reshape", "size", "debugging.assert_type"]

dispatch.claim_operators(RaggedTensor)
composite_gradients.install()
elementwise.register(elementwise.UNARY + _KEEPING_ROWS, 1, lambda f, x: x.with_flat_values(f(x._flat)), _is_ragged)
elementwise.register(elementwise.BINARY, 2, lambda f, *operands: broadcasting(f, operands), _is_ragged)
elementwise.register(elementwise.ASSERTIONS, 2, lambda f, *operands: f(*aligned(operands)[0]), _is_ragged)
elementwise.register(_ON_FLAT_VALUES, 1, lambda f, x: f(x._flat), _is_ragged)

_handles("boolean_mask", "tensor", "mask")(_indexing.flat_boolean_mask)
_handles("concat", "values", accepts=_in_list)(_arrays.concat)
_handles("dynamic_partition", "data", "partitions")(_arrays.dynamic_partition)
_handles("expand_dims", "input")(expand_dims)
_handles("gather", "params", "indices")(_indexing.gather)
_handles("gather_nd", "params", "indices")(_indexing.gather_nd)
_handles("linalg.matmul", "a", "b")(_products.matmul)
_handles("map_fn", "elems", "dtype", "fn_output_signature", accepts=_mapping.only_ragged)(_mapping.map_fn)
_handles("math.bincount", "arr")(_reductions.bincount)
_handles("math.cumsum", "x")(_reductions.cumsum)
_handles("nn.softmax", "logits")(_reductions.softmax)
_handles("rank", "input")(_arrays.rank)
_handles("reverse", "tensor")(_indexing.reverse)
_handles("shape", "input")(lambda x, out_type, name: DynamicRaggedShape.from_tensor(x, out_type or dtypes.int32))
_handles("split", "value")(_arrays.split)
_handles("squeeze", "input")(_arrays.squeeze)
_handles("stack", "values", accepts=_in_list)(_arrays.stack)
_handles("strings.format", "inputs", accepts=_in_list)(_text.string_format)
_handles("tile", "input")(_arrays.tile)


def _reduction(kind: str) -> None:
    dense = dispatch.find(f"math.reduce_{kind}")

    @_handles(dense, "input_tensor")
    def _(x: RaggedTensor, axis: Any, keepdims: bool, name: str | None) -> Any:
        if kind in ("mean", "variance", "std") and x.dtype.is_integer:
            x = x / 1  # unlike dense integers, these give fractions
        return _reductions.reduce(x, axis, keepdims, getattr(Groups, kind), dense)


def _segment_reduction(kind: str) -> None:
    @_handles(f"math.unsorted_segment_{kind}", "data", "segment_ids")
    def _(data: Any, segment_ids: Any, num_segments: Any, name: str | None) -> Any:
        return _reductions.segment(data, segment_ids, num_segments, getattr(Groups, kind))


for _kind in ("sum", "prod", "min", "max", "mean", "variance", "std", "any", "all"):
    _reduction(_kind)
for _kind in ("sum", "prod", "min", "max", "mean", "sqrt_n"):
    _segment_reduction(_kind)


@_handles("strings.reduce_join", "inputs")
def _(inputs: RaggedTensor, axis: Any, keepdims: bool, separator: str, name: str | None) -> Any:
    return _reductions.reduce(
        inputs,
        axis,
        keepdims,
        lambda groups, flat: raw.UnsortedSegmentJoin(flat, *groups, separator=separator),
        lambda flat, axes, keep: tf.strings.reduce_join(flat, axes, keep, separator),
    )


@_handles("strings.join", "inputs", accepts=_in_list)
def _(inputs: list[Any], separator: str, name: str | None) -> RaggedTensor:
    return broadcasting(lambda *flats: tf.strings.join(flats, separator, name), inputs)


@_handles("math.add_n", "inputs", accepts=_in_list)
def _(inputs: list[Any], name: str | None) -> RaggedTensor:
    return tf.ragged.map_flat_values(tf.math.add_n, inputs, name)


@_handles("where", "condition", "x", "y")
def _(condition: Any, x: Any, y: Any, name: str | None) -> Any:
    if x is None and y is None:
        return _indexing.coordinates_where(condition)
    if x is None or y is None:
        return NotImplemented
    dtype = next((value.dtype for value in (x, y) if tf.is_tensor(value)), None)
    x, y = (value if tf.is_tensor(value) else convert_to_tensor(value, dtype) for value in (x, y))
    return broadcasting(tf.where, [condition if tf.is_tensor(condition) else convert_to_tensor(condition), x, y])


@_handles("one_hot", "indices")
def _(indices: RaggedTensor, depth: Any, on_value: Any, off_value: Any, axis: Any, *others: Any) -> RaggedTensor:
    if axis not in (None, -1):
        axis = static_axis(axis, indices.shape.rank and indices.shape.rank + 1) - indices.ragged_rank
        if axis <= 0:
            raise ValueError("The new axis of tf.one_hot must come after the ragged ones.")
    return wrap(tf.one_hot(indices._flat, depth, on_value, off_value, axis, *others), indices._partitions)


def _dropout(path: str) -> None:
    api = dispatch.find(path)

    @_handles(api, "x")
    def _(x: RaggedTensor, *others: Any) -> RaggedTensor:
        if inspect.signature(api).bind(x, *others).arguments["noise_shape"] is not None:
            raise ValueError("Dropout of a RaggedTensor doesn't support noise_shape.")
        return wrap(api(x._flat, *others), x._partitions)


_dropout("nn.dropout")
_dropout("nn.experimental.stateless_dropout")


@_handles("nn.embedding_lookup", "ids")
def _(params: Any, ids: RaggedTensor, *others: Any) -> RaggedTensor:
    return wrap(tf.nn.embedding_lookup(params, ids._flat, *others), ids._partitions)


def _sparse_lookup(api: Any, *parameters: str) -> None:
    @_handles(api, *parameters)
    def _(table: Any, ids: Any, weights: Any, *others: Any) -> Any:
        return api(table, *[x.to_sparse() if _is_ragged(x) else x for x in (ids, weights)], *others)


_sparse_lookup(tf.nn.embedding_lookup_sparse, "sp_ids", "sp_weights")
_sparse_lookup(tf.nn.safe_embedding_lookup_sparse, "sparse_ids", "sparse_weights")


@_handles("image.resize", "images")
def _(images: RaggedTensor, size: Any, method: str, *others: Any) -> Any:
    size = convert_to_tensor(size, dtypes.int32)
    if images.shape.rank != 4 or size.ndim not in (1, 2):
        raise ValueError(f"Ragged images need rank 4 and a size of rank 1 or 2, not {images.shape} and {size.shape}.")
    dtype, channels = images.dtype if method == "nearest" else dtypes.float32, images.shape[3]

    def resized(image: Any, size: Any) -> Any:
        return tf.image.resize(image.to_tensor() if _is_ragged(image) else image, size, method, *others)

    if size.ndim == 2:
        spec = RaggedTensorSpec([None, None, channels], dtype, 1, images.row_splits.dtype)
        return tf.map_fn(lambda pair: resized(*pair), (images, size), fn_output_signature=spec)
    shape = [*tf.get_static_value(size), channels] if tf.get_static_value(size) is not None else [None, None, channels]
    return tf.map_fn(lambda image: resized(image, size), images, fn_output_signature=TensorSpec(shape, dtype))
