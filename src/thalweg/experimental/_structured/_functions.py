"""What the ordinary functions do with a StructuredTensor."""

from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import dispatch
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg.experimental._structured._tensor import StructuredTensor, transformed
from thalweg.ragged._vectors import cast, static_axis

_is_structured = dispatch.instances(StructuredTensor)


@dispatch.handles("shape", _is_structured, "input")
def _(x: StructuredTensor, out_type: Any, name: str | None) -> Any:
    return x._ragged_shape.with_dtype(out_type or dtypes.int32)


@dispatch.handles("size", _is_structured, "input")
def _(x: StructuredTensor, out_type: Any, name: str | None) -> Any:
    return cast(tf.reduce_prod(x._ragged_shape.inner_shape), dtypes.as_dtype(out_type or dtypes.int32))


@dispatch.handles("rank", _is_structured, "input")
def _(x: StructuredTensor, name: str | None) -> Any:
    return convert_to_tensor(x.rank)


@dispatch.handles("zeros_like", _is_structured, "input")
def _(x: StructuredTensor, dtype: Any, *others: Any) -> Any:
    return tf.zeros(x._ragged_shape, dtype or dtypes.float32, *others)


@dispatch.handles("ones_like", _is_structured, "input")
def _(x: StructuredTensor, dtype: Any, *others: Any) -> Any:
    return tf.ones(x._ragged_shape, dtype or dtypes.float32, *others)


@dispatch.handles("expand_dims", _is_structured, "input")
def _(x: StructuredTensor, axis: Any, name: str | None) -> Any:
    axis = static_axis(axis, x.rank + 1)
    return transformed(lambda field: tf.expand_dims(field, axis), x)


def _gather(
    params: StructuredTensor, indices: Any, validate_indices: Any, axis: Any, batch_dims: int, name: Any
) -> Any:
    axis = static_axis(batch_dims if axis is None else axis, params.rank)
    return transformed(lambda field: tf.gather(field, indices, None, axis, batch_dims), params)


dispatch.register("gather", dispatch.Handler(_gather, ["params"], _is_structured), first=True)  # indices may be ragged


@dispatch.handles("concat", dispatch.listing(StructuredTensor), "values")
def _(values: Any, axis: Any, name: str | None) -> Any:
    values = values if isinstance(values, list | tuple) else [values]
    axis = static_axis(axis, next(filter(_is_structured, values)).rank)
    return transformed(lambda *fields: tf.concat(fields, axis), *values)


@dispatch.handles("random.shuffle", _is_structured, "value")
def _(value: StructuredTensor, seed: int | None, name: str | None) -> Any:
    if not value.rank:
        raise ValueError("A single record can't be shuffled.")
    return tf.gather(value, tf.random.shuffle(tf.range(value.nrows()), seed))
