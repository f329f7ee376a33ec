"""Cutting a signal into overlapping frames, and adding frames together again.

Both see the signal as cells of one step each. A frame is a run of whole cells with its end cropped, so each direction
moves whole rows, whether or not the step divides the frame.
"""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import size_of
from thalweg.signal._sizes import Length, around, ceil_div, integer, larger, product, reshaped, resized


def _runs(starts: Tensor, reach: Length) -> Tensor:
    """Adds a last axis that counts up from each start."""
    return raw.ExpandDims(starts, -1) + raw.Range(0, reach, 1)


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: Any = -1,
    name: str | None = None,
) -> Tensor:
    """Replaces an axis by two: frames that start `frame_step` apart, and the `frame_length` samples of each.

    Frames that would pass the end are dropped, or with `pad_end` are filled with `pad_value`.
    """
    with name_scope(name or "frame"):
        x = convert_to_tensor(signal)
        rank = x.shape.with_rank_at_least(1).rank
        length, step = integer(frame_length, "frame_length", 0), integer(frame_step, "frame_step", 1)
        before, size, after = around(x, integer(axis, "axis"))
        outer, inner = product(before), product(after)
        count = ceil_div(size, step) if pad_end else larger((size - length) // step + 1, 0)
        reach = larger(ceil_div(length, step), 1)
        cells = count + reach - 1
        fill = convert_to_tensor(pad_value, x.dtype) if pad_end else None
        x = resized(raw.Reshape(x, [outer, size, inner]), cells * step, -2, fill)
        x = raw.GatherV2(raw.Reshape(x, [outer, cells, step * inner]), _runs(raw.Range(0, count, 1), reach), 1)
        x = resized(raw.Reshape(x, [outer, count, reach * step, inner]), length, -2)
        x = reshaped(x, before, [count, length], after)
        if rank is not None:
            x.set_shape([None] * (rank + 1))
        return x


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """Sums [..., frames, samples] into one axis, with each frame starting `frame_step` after the one before."""
    with name_scope(name or "overlap_and_add"):
        x = convert_to_tensor(signal)
        x.shape.with_rank_at_least(2)
        step, length = integer(frame_step, "frame_step", 1), size_of(x, -1)
        before, count, _ = around(x, -2)
        outer, reach = product(before), larger(ceil_div(length, step), 1)
        cells = count + reach - 1
        rows = raw.Reshape(resized(x, reach * step), [outer, count, reach, step])
        sums = raw.UnsortedSegmentSum(rows, _runs(_runs(raw.Range(0, outer, 1) * cells, count), reach), outer * cells)
        return resized(reshaped(sums, before, [cells * step]), larger((count - 1) * step + length, 0))
