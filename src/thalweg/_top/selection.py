"""Choosing elements: by position, by index or by a condition."""

import math
from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.core.variable import Variable
from thalweg._engine.ops.coordinates import with_own_coordinates
from thalweg._engine.ops.masking import masked

newaxis = None  # in an index, adds an axis of size 1


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """Takes `size[i]` elements from `begin[i]` on, along each axis `i`. A size of -1 takes all the rest."""
    return raw.Slice(input_, begin, size, name=name)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """What `input_[...]` builds. Part `i` of the key is `begin[i]:end[i]:strides[i]`, unless a mask has bit `i` set.

    The masks make that part, in their order: open at its start, open at its end, `...`, None, or the index `begin[i]`.
    """
    if var is not None:
        raise errors.UnimplementedError(None, None, "The argument var is not supported: slices can't be assigned to.")
    if strides is None:
        begin = convert_to_tensor(begin, dtype_hint=dtypes.int32)
        strides = raw.OnesLike(begin)
    return raw.StridedSlice(
        input_,
        begin,
        end,
        strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
        name=name,
    )


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Reverses each of the axes in the vector `axis`."""
    return raw.ReverseV2(tensor, axis, name=name)


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """Replaces an axis of `params` by its slices at the indices, which are always checked.

    The first `batch_dims` axes are shared by `params` and `indices`. `axis` defaults to the one after them.
    """
    axis = batch_dims if axis is None else axis
    if isinstance(params, Variable) and isinstance(axis, int) and axis == batch_dims == 0:
        return params.sparse_read(indices, name)
    return raw.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


def gather_nd(
    params: Any, indices: Any, batch_dims: int = 0, name: str | None = None, bad_indices_policy: str = ""
) -> Tensor:
    """The slices of `params` at the coordinates along the last axis of `indices`.

    The first `batch_dims` axes are shared by both. With the policy "IGNORE", coordinates out of range give zeros.
    """
    if batch_dims:
        params, indices = convert_to_tensor(params), convert_to_tensor(indices)
        if not 0 < batch_dims < (indices.shape.rank or math.inf):
            raise ValueError(f"batch_dims can't be {batch_dims} for indices of shape {indices.shape}.")
        params.shape[:batch_dims].assert_is_compatible_with(indices.shape[:batch_dims])
        indices = with_own_coordinates(indices, int(batch_dims))
    return raw.GatherNd(params, indices, bad_indices_policy=bad_indices_policy, name=name)


def scatter_nd(indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None) -> Tensor:
    """Zeros of this shape, with the updates added at the coordinates along the last axis of `indices`."""
    return raw.ScatterNd(indices, updates, shape, bad_indices_policy=bad_indices_policy, name=name)


def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
    """A copy of `tensor` with the updates at the coordinates along the last axis of `indices`."""
    return raw.TensorScatterUpdate(tensor, indices, updates, name=name)


def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """As `tensor_scatter_nd_update`, but adds each update."""
    return raw.TensorScatterAdd(tensor, indices, updates, bad_indices_policy=bad_indices_policy, name=name)


def tensor_scatter_nd_sub(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """As `tensor_scatter_nd_update`, but subtracts each update."""
    return raw.TensorScatterSub(tensor, indices, updates, bad_indices_policy=bad_indices_policy, name=name)


def tensor_scatter_nd_min(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """As `tensor_scatter_nd_update`, but keeps the least of an element and its updates."""
    return raw.TensorScatterMin(tensor, indices, updates, bad_indices_policy=bad_indices_policy, name=name)


def tensor_scatter_nd_max(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """As `tensor_scatter_nd_update`, but keeps the greatest of an element and its updates."""
    return raw.TensorScatterMax(tensor, indices, updates, bad_indices_policy=bad_indices_policy, name=name)


def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = "boolean_mask") -> Tensor:
    """Replaces the axes that the mask covers, from `axis` on, by one that holds the slices where it is true."""
    if axis is not None and ((axis := convert_to_tensor(axis)).shape.rank or not axis.dtype.is_integer):
        raise TypeError(f"The axis must be one integer, but is {axis.dtype.name} of shape {axis.shape}.")
    known = 0 if axis is None else static_value(axis)
    start = raw.Cast(axis, DstT=dtypes.int32) if known is None else int(known)
    return masked(convert_to_tensor(tensor), convert_to_tensor(mask), start, name)


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """`y`, a vector's distinct elements in order of first appearance, and `idx`, each element's place in `y`."""
    return raw.Unique(x, out_idx=out_idx, name=name)


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """As `unique`, and also `count`: how often each element of `y` appears."""
    return raw.UniqueWithCounts(x, out_idx=out_idx, name=name)


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """The coordinates, in a tensor of shape `dims`, of positions in its flattened form: one row for each axis."""
    return raw.UnravelIndex(indices, dims, name=name)


def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    """Deals the slices of `data` out to a list of tensors, each to the one that `partitions` names for it."""
    return raw.DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    """Merges tensors, so that `result[indices[m][i]] = data[m][i]`. Where indices repeat, the last one wins."""
    return raw.DynamicStitch(indices, data, name=name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Takes each element from `x` where the condition is true, and from `y` elsewhere. All three broadcast.

    Without `x` and `y`, gives one row of coordinates for each element of the condition that isn't false or zero.
    """
    if x is None and y is None:
        return raw.Where(condition, name=name)
    if x is None or y is None:
        raise ValueError("tf.where needs both x and y, or neither.")
    return raw.SelectV2(condition, x, y, name=name)
