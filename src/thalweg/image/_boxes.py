"""Boxes, each a row of top, left, bottom and right."""

import math
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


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


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, without those whose intersection over union with a better one is too large."""
    thresholds = (x if hasattr(x, "dtype") else float(x) for x in (iou_threshold, score_threshold))
    return raw.NonMaxSuppressionV3(boxes, scores, max_output_size, *thresholds, name=name)
