"""What the ordinary functions do with a DynamicRaggedShape."""

from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import dispatch, raw
from thalweg.ragged._elementwise import aligned
from thalweg.ragged._rows import ragged_rank, require_same_rows
from thalweg.ragged._shape import DynamicRaggedShape
from thalweg.ragged._tensor import as_ragged_or_dense, levels, wrap

_is_shape = dispatch.instances(DynamicRaggedShape)


def _on_inner_shape(path: str, parameter: str, place: int) -> None:
    """For a function that makes a tensor of the shape that it gets at this place."""
    api = dispatch.find(path)

    @dispatch.handles(api, _is_shape, parameter)
    def _(*args: Any) -> Any:
        shape = args[place]
        flat = api(*args[:place], shape.inner_shape, *args[place + 1 :])
        flat.set_shape(shape._static_inner_shape)
        return wrap(flat, shape.row_partitions)


_on_inner_shape("zeros", "shape", 0)
_on_inner_shape("ones", "shape", 0)
_on_inner_shape("fill", "dims", 0)
_on_inner_shape("reshape", "shape", 1)


@dispatch.handles("broadcast_dynamic_shape", _is_shape, "shape_x", "shape_y")
def _(*given: Any) -> DynamicRaggedShape:
    found = {x.dtype for x in given if _is_shape(x)}
    dtype = found.pop() if len(found) == 1 else dtypes.int64
    x, y = (z.with_dtype(dtype) if _is_shape(z) else DynamicRaggedShape((), z, dtype) for z in given)
    if x.rank is None or y.rank is None:
        raise ValueError("To broadcast ragged shapes, their ranks must be known while tracing.")
    return DynamicRaggedShape._from_hollow(x._hollow() & y._hollow(), dtype)


@dispatch.handles("broadcast_to", _is_shape, "shape")
def _(x: Any, shape: DynamicRaggedShape, name: str | None) -> Any:
    x = as_ragged_or_dense(x)
    if ragged_rank(x):
        shape = shape.with_dtype(x.row_splits.dtype)
    elif not shape.num_row_partitions:
        return tf.broadcast_to(x, shape.inner_shape, name)
    if x.shape.rank is None or shape.rank is None or x.shape.rank > shape.rank:
        raise ValueError(f"A tensor of shape {x.shape} can't be broadcast to {shape}: check the ranks.")
    target = tf.zeros(shape, dtypes.bool)
    (flat, _), found = aligned([x, target])
    inner, wanted = levels(target, len(found), shape.dtype)
    require_same_rows(wanted, found, "The result of broadcasting and the shape")  # the shape itself must not stretch
    return wrap(raw.BroadcastTo(flat, raw.Shape(inner, out_type=dtypes.int64), name=name), wanted)
