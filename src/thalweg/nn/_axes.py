"""Rearranging axes for raw ops that work on the last axis, or at one rank."""

from thalweg._engine.base import errors
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of


def _axes(x: Tensor, axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """All the axes, the chosen one and the last, as tensors: the rank may not be known yet."""
    rank = x.shape.rank
    if rank is not None and not -rank <= axis < rank:
        raise errors.InvalidArgumentError(None, None, f"The axis {axis} is out of range for rank {rank}.")
    count = raw.Rank(x)
    return raw.Range(0, count, 1), count + axis if axis < 0 else raw.Identity(axis), count - 1


def _is_last(x: Tensor, axis: int) -> bool:
    return axis == -1 or axis + 1 == x.shape.rank


def swap_with_last(x: Tensor, axis: int) -> Tensor:
    """Exchanges an axis with the last. Doing so twice changes nothing."""
    if _is_last(x, axis):
        return x
    axes, chosen, last = _axes(x, axis)
    return raw.Transpose(x, raw.SelectV2(axes == chosen, last, raw.SelectV2(axes == last, chosen, axes)))


def move_to_last(x: Tensor, axis: int) -> Tensor:
    """Makes an axis the last, and keeps the order of the others."""
    if _is_last(x, axis):
        return x
    axes, chosen, last = _axes(x, axis)
    return raw.Transpose(x, raw.SelectV2(axes == last, chosen, raw.SelectV2(axes < chosen, axes, axes + 1)))


def merge_batch(x: Tensor, kept: int) -> Tensor:
    """Merges all but the last `kept` axes into one."""
    if x.shape.rank == kept + 1:
        return x
    shape = shape_of(x)
    return raw.Reshape(x, raw.ConcatV2([raw.Prod(shape[:-kept], 0, keep_dims=True), shape[-kept:]], 0))


def split_batch(y: Tensor, x: Tensor, kept: int) -> Tensor:
    """Gives `y` the axes that `merge_batch(x, kept)` merged, in place of its first."""
    if x.shape.rank == kept + 1:
        return y
    return raw.Reshape(y, raw.ConcatV2([shape_of(x)[:-kept], shape_of(y)[1:]], 0))
