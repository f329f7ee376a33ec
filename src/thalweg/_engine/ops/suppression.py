"""Non-maximum suppression: choosing the best boxes that don't overlap."""

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.primitives import Value

_BOX_TYPES = {dtypes.float16, dtypes.float32}
_BOX_RANKS = {"boxes": 2, "scores": 1, "max_output_size": 0, "iou_threshold": 0}
_BLOCK = 64  # boxes that are compared with each other at once: one bit each in a word


def _overlapping(a: Array, b: Array, threshold: Array) -> Array:
    """Whether each box of `a` overlaps each of `b` too much. Their rows are top, left, bottom, right and area."""
    a, b = a[:, :, None], b[:, None]
    sides = np.minimum(a[2:4], b[2:4])
    sides -= np.maximum(a[:2], b[:2])
    np.maximum(sides, 0, out=sides)
    shared = sides[0] * sides[1]
    return shared / (a[4] + b[4] - shared) > threshold  # two empty boxes give NaN, and so don't overlap


def _survivors(block: Array, threshold: Array) -> list[int]:
    """The boxes that no earlier survivor overlaps."""
    bits = np.uint64(1) << np.arange(block.shape[1], dtype=np.uint64)
    kept, suppressed = [], 0
    for index, victims in enumerate((_overlapping(block, block, threshold) @ bits).tolist()):
        if not suppressed >> index & 1:
            kept.append(index)
            suppressed |= victims
    return kept


def _suppress(*operands: Value) -> Array:
    """Takes boxes from the best score down, and skips those that overlap one already taken."""
    sizes.merge(operands[0].shape, (*operands[1].shape, 4), "the shape of boxes and [number of scores, 4]")
    boxes, scores, limit, threshold, lowest = map(p.to_array, operands)
    if not 0 <= threshold <= 1:
        raise BadOperand(f"iou_threshold must lie in [0, 1], but is {threshold}")
    if limit < 0:
        raise BadOperand(f"max_output_size can't be negative, but is {limit}")
    waiting = (-scores).argsort(kind="stable")[: np.count_nonzero(scores > lowest)]
    if len(waiting) < 2:
        return waiting[:limit]
    corners = boxes.T.astype(np.float32)
    low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    table = np.concatenate([low, high, (high - low).prod(0, keepdims=True)])
    taken: list[int] = []
    while len(waiting) and len(taken) < limit:
        block, waiting = waiting[:_BLOCK], waiting[_BLOCK:]
        kept = block[_survivors(table.take(block, 1), threshold)]
        taken += kept.tolist()
        if len(waiting):
            waiting = waiting[~_overlapping(table.take(kept, 1), table.take(waiting, 1), threshold).any(0)]
    return np.array(taken[:limit], np.int32)


@raw_op(
    "NonMaxSuppressionV2(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold)"
    " -> selected_indices: int32",
    T=_BOX_TYPES,
    T_threshold=_BOX_TYPES,
    ranks=_BOX_RANKS,
    shape=of_rank(1),
    work=no_work,
    differentiable=False,
)
def non_max_suppression_v2(boxes: Value, scores: Value, max_output_size: Value, iou_threshold: Value) -> Value:
    return _suppress(boxes, scores, max_output_size, iou_threshold, np.finfo(scores.dtype).min)


@raw_op(
    "NonMaxSuppressionV3(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold,"
    " score_threshold: T_threshold) -> selected_indices: int32",
    T=_BOX_TYPES,
    T_threshold=_BOX_TYPES,
    ranks={**_BOX_RANKS, "score_threshold": 0},
    shape=of_rank(1),
    work=no_work,
    differentiable=False,
)
def non_max_suppression_v3(
    boxes: Value, scores: Value, max_output_size: Value, iou_threshold: Value, score_threshold: Value
) -> Value:
    return _suppress(boxes, scores, max_output_size, iou_threshold, score_threshold)
