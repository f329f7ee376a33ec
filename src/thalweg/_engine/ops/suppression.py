"""Non-maximum suppression: choosing the best boxes that don't overlap."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.primitives import Value
from thalweg._engine.routines.routine import threads
from thalweg._engine.routines.suppression import merge_classes, rescore_boxes, suppress_boxes

_TYPES = {dtypes.float16, dtypes.float32}
_SCALARS = "max_output_size iou_threshold overlap_threshold score_threshold soft_nms_sigma"
_RANKS = {"boxes": 2, "overlaps": 2, "scores": 1} | dict.fromkeys(_SCALARS.split(), 0)
_COMMON: dict[str, Any] = {"ranks": _RANKS, "work": no_work, "differentiable": False}
_INPUTS = "boxes: T, scores: T, max_output_size: int32"
_THRESHOLDS = "iou_threshold: T_threshold, score_threshold: T_threshold"
_LOWEST = np.finfo(np.float32).min
_WIDEST_VECTOR = 16
_FEW = 512  # scores that are quicker to sort directly


def _ranked(scores: Array) -> Array:
    """Along the last axis, the indices from the best float32 score down, with ties in their order. There is no NaN."""
    if scores.size < _FEW:
        return (-scores).argsort(kind="stable").astype(np.int32)
    # NumPy sorts integers with vector instructions, and many times faster than it finds a stable order.
    bits = (0 - scores).view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(scores.shape[-1])
    keys.sort()
    return keys.astype(np.int32)


def _check_settings(limit: Array | int, threshold: Array | float = 0) -> None:
    if not 0 <= threshold <= 1:
        raise BadOperand(f"iou_threshold must lie in [0, 1], but is {threshold}")
    if limit < 0:
        raise BadOperand(f"the number of boxes to select can't be negative, but is {limit}")


def _suppress_by_class(boxes: Array, scores: Array, limit: int, threshold: float, lowest: Any) -> tuple[Array, Array]:
    """For each row of scores[batch, classes, count], the boxes that survive, padded with zeros, and their number."""
    _check_settings(limit, threshold)
    limit, eligible = min(limit, scores.shape[2]), scores > lowest
    ranked = _ranked(np.where(eligible, scores.astype(np.float32, copy=False), -np.inf))
    counts, chosen = eligible.sum(2), np.zeros((*scores.shape[:2], limit), np.int32)
    kept = np.zeros((threads(), 5, limit + _WIDEST_VECTOR), np.float32)
    operands = boxes.astype(np.float32, copy=False), ranked, counts, chosen, kept, threshold
    suppress_boxes(*operands, items=counts.size, cycles=50 * limit)
    return chosen, counts


def _values(boxes: Value, scores: Value, *settings: Value) -> list[Array]:
    sizes.merge(boxes.shape, (*scores.shape, 4), "the shape of boxes and [number of scores, 4]")
    return [p.to_array(x) for x in (boxes, scores, *settings)]


def _suppress(*operands: Value) -> Array:
    """Takes boxes from the best score down, and skips those that overlap one already taken."""
    boxes, scores, limit, threshold, lowest = _values(*operands)
    chosen, count = _suppress_by_class(boxes[None, :, None], scores[None, None], int(limit), float(threshold), lowest)
    return chosen[0, 0, : count.item()]


def _rescore(boxes: Array, scores: Array, limit: Array, lowest: Array, parameter: Array, soft: bool) -> list[Array]:
    """The boxes that `rescore_boxes` takes, and their final scores."""
    eligible = scores > lowest
    final = np.where(eligible, scores.astype(np.float32), -np.inf)
    heap = _ranked(final)[: np.count_nonzero(eligible)]
    seen, chosen = np.zeros(len(scores), np.int64), np.full(min(int(limit), len(heap)), -1, np.int32)
    rescore_boxes(
        boxes.astype(np.float32, copy=False), final, heap, seen, chosen, float(parameter), float(lowest), soft=soft
    )
    chosen = chosen[chosen >= 0]
    return [chosen, final[chosen]]


def _padded(vectors: list[Array], limit: Value, pad: bool) -> tuple[Any, ...]:
    count = len(vectors[0])
    if pad:
        vectors = [np.concatenate([x, np.zeros(p.to_array(limit) - count, x.dtype)]) for x in vectors]
    return (*vectors, count)


def _padded_shapes(vectors: int) -> Callable[..., Any]:
    def rule(boxes: Tensor, scores: Tensor, limit: Tensor, *_: Tensor, pad_to_max_output_size: bool) -> list[Any]:
        length = static_value(limit) if pad_to_max_output_size else None
        return [[None if length is None or length < 0 else int(length)]] * vectors + [[]]

    return rule


@raw_op(
    "NonMaxSuppression(boxes: float32, scores: float32, max_output_size: int32) -> selected_indices: int32",
    shape=of_rank(1),
    **_COMMON,
)
def non_max_suppression(boxes: Value, scores: Value, max_output_size: Value, *, iou_threshold: float = 0.5) -> Value:
    return _suppress(boxes, scores, max_output_size, iou_threshold, _LOWEST)


@raw_op(
    f"NonMaxSuppressionV2({_INPUTS}, iou_threshold: T_threshold) -> selected_indices: int32",
    T=_TYPES,
    T_threshold=_TYPES,
    shape=of_rank(1),
    **_COMMON,
)
def non_max_suppression_v2(boxes: Value, scores: Value, max_output_size: Value, iou_threshold: Value) -> Value:
    return _suppress(boxes, scores, max_output_size, iou_threshold, np.finfo(scores.dtype).min)


@raw_op(
    f"NonMaxSuppressionV3({_INPUTS}, {_THRESHOLDS}) -> selected_indices: int32",
    T=_TYPES,
    T_threshold=_TYPES,
    shape=of_rank(1),
    **_COMMON,
)
def non_max_suppression_v3(*operands: Value) -> Value:
    return _suppress(*operands)


@raw_op(
    f"NonMaxSuppressionV4({_INPUTS}, {_THRESHOLDS}) -> selected_indices: int32, valid_outputs: int32",
    T=_TYPES,
    T_threshold=_TYPES,
    shape=_padded_shapes(1),
    **_COMMON,
)
def non_max_suppression_v4(
    boxes: Value, scores: Value, limit: Value, threshold: Value, lowest: Value, *, pad_to_max_output_size: bool = False
) -> tuple[Value, ...]:
    return _padded([_suppress(boxes, scores, limit, threshold, lowest)], limit, pad_to_max_output_size)


@raw_op(
    f"NonMaxSuppressionV5({_INPUTS}, iou_threshold: T, score_threshold: T, soft_nms_sigma: T)"
    " -> selected_indices: int32, selected_scores: T, valid_outputs: int32",
    T=_TYPES,
    shape=_padded_shapes(2),
    **_COMMON,
)
def non_max_suppression_v5(*operands: Value, pad_to_max_output_size: bool = False) -> tuple[Value, ...]:
    boxes, scores, limit, threshold, lowest, sigma = _values(*operands)
    if not sigma >= 0:
        raise BadOperand(f"soft_nms_sigma can't be negative, but is {sigma}")
    if sigma:
        _check_settings(limit, threshold)
        return _padded(_rescore(boxes, scores, limit, lowest, sigma, soft=True), limit, pad_to_max_output_size)
    chosen = _suppress(boxes, scores, limit, threshold, lowest)
    return _padded([chosen, scores[chosen]], limit, pad_to_max_output_size)


@raw_op(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, max_output_size: int32,"
    " overlap_threshold: float32, score_threshold: float32) -> selected_indices: int32",
    shape=of_rank(1),
    **_COMMON,
)
def non_max_suppression_with_overlaps(*operands: Value) -> Value:
    sizes.merge(operands[0].shape, operands[1].shape * 2, "the shape of overlaps and that of all pairs of scores")
    overlaps, scores, limit, threshold, lowest = map(p.to_array, operands)
    _check_settings(limit)
    return _rescore(overlaps, scores, limit, lowest, threshold, soft=False)[0]


def _best_of_all_classes(boxes: Array, scores: Array, *settings: Array, length: int, clip: bool) -> list[Array]:
    per_class, threshold, lowest = settings
    (batch, _, classes), by_class = scores.shape, np.ascontiguousarray(scores.transpose(0, 2, 1))
    chosen, counts = _suppress_by_class(boxes, by_class, int(per_class), float(threshold), lowest)
    shapes = (batch, length, 4), (batch, length), (batch, length)
    results = [np.zeros(shape, np.float32) for shape in shapes] + [np.zeros(batch, np.int32)]
    operands = boxes, by_class, chosen, counts, np.zeros(counts.shape, np.int64), *results
    merge_classes(*operands, clip=clip, items=batch, cycles=8 * length * classes)
    return results


@raw_op(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: int32,"
    " max_total_size: int32, iou_threshold: float32, score_threshold: float32)"
    " -> nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32",
    ranks=_RANKS | {"boxes": 4, "scores": 3, "max_output_size_per_class": 0, "max_total_size": 0},
    work=no_work,
    differentiable=False,
)
def combined_non_max_suppression(
    boxes: Value,
    scores: Value,
    max_output_size_per_class: Value,
    max_total_size: Value,
    *thresholds: Value,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> list[Value]:
    batch, _, variants, _ = sizes.merge(
        boxes.shape, (*scores.shape[:2], boxes.shape[2], 4), "the shape of boxes and [batch, boxes, classes or 1, 4]"
    )
    if variants > 1 or variants < 1:
        sizes.merge((variants,), scores.shape[2:], "the numbers of classes in boxes and scores")
    per_class, length = p.to_sizes(max_output_size_per_class), p.to_sizes(max_total_size)
    if per_class <= 0 or length <= 0:
        raise BadOperand(f"the numbers of boxes to select must be positive, but are {per_class} and {length}")
    if pad_per_class:
        length = sizes.smaller(length, per_class * scores.shape[2])
    return p.host_call(
        lambda length, *operands: _best_of_all_classes(*operands, length=int(length), clip=clip_boxes),
        [p.constant(length, np.int64), boxes, scores, max_output_size_per_class, *thresholds],
        [*((boxes.dtype, (batch, length, *rest)) for rest in ((4,), (), ())), (np.dtype(np.int32), (batch,))],
    )
