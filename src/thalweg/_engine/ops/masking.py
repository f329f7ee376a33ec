"""Boolean masks, for `tf.boolean_mask` and the `[]` operator."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of


def masked(tensor: Tensor, mask: Tensor, axis: Any = 0, name: str | None = None) -> Tensor:
    """Replaces the axes that the mask covers, from `axis` on, by one that holds the slices where it is true."""
    rank = mask.shape.rank
    if rank == 0:
        raise ValueError("A mask can't be a scalar.")
    if isinstance(axis, Tensor):
        axis = raw.SelectV2(axis < 0, axis + raw.Rank(tensor), axis)
    elif axis < 0:
        if tensor.shape.rank is None or axis < -tensor.shape.rank:
            raise ValueError(f"A mask can't start at axis {axis} of a tensor of shape {tensor.shape}.")
        axis += tensor.shape.rank
    if rank and type(axis) is int and not tensor.shape[axis : axis + rank].is_compatible_with(mask.shape):
        raise ValueError(f"A mask of shape {mask.shape} doesn't fit shape {tensor.shape} at axis {axis}.")
    shape, end = shape_of(tensor), axis + (rank or raw.Rank(mask))
    # The reshape also checks, at run time, the sizes that are unknown now.
    tensor = raw.Reshape(tensor, raw.ConcatV2([shape[:axis], [raw.Size(mask)], shape[end:]], 0))
    places = raw.Where(raw.Reshape(mask if mask.dtype is dtypes.bool else raw.Cast(mask, DstT=dtypes.bool), [-1]))
    return raw.GatherV2(tensor, raw.Squeeze(places, squeeze_dims=[1]), axis, name=name)
