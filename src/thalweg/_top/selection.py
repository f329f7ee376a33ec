"""Choosing elements: by position, by index or by a condition."""

from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable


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
        params.note_use()
        return raw.ResourceGather(params.handle, indices, dtype=params.dtype, name=name)
    return raw.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Takes each element from `x` where the condition is true, and from `y` elsewhere. All three broadcast."""
    if x is None and y is None:
        raise errors.UnimplementedError(
            None, None, "tf.where with one argument is not supported: the shape of its result depends on values."
        )
    if x is None or y is None:
        raise ValueError("tf.where needs both x and y.")
    return raw.SelectV2(condition, x, y, name=name)
