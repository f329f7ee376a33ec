"""Boxes, each a row of top, left, bottom and right."""

import math
from typing import Any

import thalweg
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.image._checks import length, require

_JUST_UNDER_ONE = 1 - 2**-24  # in float32


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Samples box `i` of `image[box_indices[i]]` on a grid of `crop_size`. The first pixel is at 0, the last at 1."""
    return raw.CropAndResize(
        image, boxes, box_indices, crop_size, method=method, extrapolation_value=extrapolation_value, name=name
    )


def draw_bounding_boxes(images: Any, boxes: Any, colors: Any, name: str | None = None) -> Tensor:
    """Outlines boxes[i] on images[i], one pixel thick, taking the colours in turn. None gives a default palette."""
    if colors is None:
        return raw.DrawBoundingBoxes(images, boxes, name=name)
    return raw.DrawBoundingBoxesV2(images, boxes, colors, name=name)


def _as_float32(*values: Any) -> list[Any]:
    return [x if type(x) is float else raw.Cast(x, DstT=dtypes.float32) for x in values]


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, without those whose intersection over union with a better one is too large."""
    thresholds = _as_float32(iou_threshold, score_threshold)
    return raw.NonMaxSuppressionV3(boxes, scores, max_output_size, *thresholds, name=name)


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Indices and their scores. With a positive `soft_nms_sigma`, overlap lowers a score, and removes no box."""
    return raw.NonMaxSuppressionV5(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma, name=name
    )[:2]


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """Like `non_max_suppression`, given a matrix of how much each pair overlaps."""
    return raw.NonMaxSuppressionWithOverlaps(
        overlaps, scores, max_output_size, overlap_threshold, score_threshold, name=name
    )


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """Indices, and how many are valid. If they are padded, with zeros, the inputs may have leading batch axes.

    A box with no positive coordinate counts as padding, and an overlap equal to the threshold suppresses. With
    `sorted_input`, the boxes' order ranks them. `canonicalized_coordinates` and `tile_size` are hints about speed.
    """
    boxes, scores, threshold, lowest = _as_float32(boxes, scores, iou_threshold, score_threshold)
    eligible = (scores > lowest) & raw.Any(boxes > 0, -1)
    count = length(scores, -1)
    if sorted_input:
        scores = raw.Cast(raw.Range(count, 0, -1), DstT=dtypes.float32)
    scores = raw.SelectV2(eligible, scores, -math.inf)
    settings = max_output_size, convert_to_tensor(threshold) * _JUST_UNDER_ONE, -math.inf

    def suppress(pair: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return raw.NonMaxSuppressionV4(*pair, *settings, pad_to_max_output_size=pad_to_max_output_size, name=name)[:]

    if boxes.shape.rank == 2 or not pad_to_max_output_size:
        require(boxes.shape.rank in (2, None), "A batch of boxes needs pad_to_max_output_size=True.")
        return suppress((boxes, scores))
    batch = raw.Shape(boxes)[:-2]
    total = raw.Prod(batch, 0)
    flat = raw.Reshape(boxes, [total, count, 4]), raw.Reshape(scores, [total, count])
    indices, valid = thalweg.map_fn(suppress, flat, fn_output_signature=(dtypes.int32, dtypes.int32))
    return raw.Reshape(indices, raw.ConcatV2([batch, [max_output_size]], 0)), raw.Reshape(valid, batch)


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Any:
    """Suppresses within each class of each image. Gives the best boxes, their scores, their classes and their number.

    The boxes are [batch, count, classes or 1, 4], and the scores [batch, count, classes].
    """
    settings = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
    return raw.CombinedNonMaxSuppression(
        boxes, scores, *settings, pad_per_class=pad_per_class, clip_boxes=clip_boxes, name=name
    )
