import numpy as np

from tests.ops.record import Call, Record
from tests.ops.records.selection import ints

GRIDS = ({}, {"align_corners": True}, {"half_pixel_centers": True})
# Inside, partly outside, flipped, and the whole image.
BOXES = np.float32([[0.11, 0.23, 0.72, 0.9], [-0.3, 0.43, 0.61, 1.4], [0.83, 0.91, 0.1, 0.2], [0, 0, 1, 1]])


def scored_boxes(a, count):
    corners = a(count, 2, low=0, high=3)
    return np.concatenate([corners, corners + a(count, 2, low=-0.5, high=1.5)], 1), a(count)


def ties(a):
    """Equal scores, an overlap of exactly a half, empty boxes and a NaN score."""
    boxes = [[0, 0, 1, 2], [0, 0, 1, 1], [0, 0, 1, 2], [1, 1, 1, 1], [1, 1, 1, 1], [5, 5, 6, 6]]
    return a.of(boxes), a.of([1, 1, 1, 0.5, 0.5, np.nan])


RECORDS = [
    Record(
        "ResizeBilinear",
        lambda a: [
            *(Call(a(2, 5, 35, 3), [9, 17], **grid) for grid in GRIDS),
            Call(a(1, 4, 1, 17), ints([1, 3]), align_corners=True),
            Call(a(0, 2, 2, 1), [3, 3]),
        ],
        ("float32", "uint8"),
        bad=lambda a: [Call(a(1, 2, 2, 1), [0, 2]), Call(a(1, 2, 2, 1), [2]), Call(a(2, 2, 1), [2, 2])],
    ),
    Record(
        "ResizeBilinearGrad",
        lambda a: [Call(np.float32(a(2, 9, 17, 3)), a(2, 5, 35, 3), **grid) for grid in GRIDS],
        ("float32", "float16"),
        differentiable=False,
    ),
    Record(
        "image.resize",
        lambda a: [Call(a(5, 7, 3), (8, 4)), Call(a(2, 6, 9, 1), [4, 4], preserve_aspect_ratio=True)],
        ("float32",),
    ),
    Record(
        "CropAndResize",
        lambda a: [
            Call(a(2, 9, 17, 3), BOXES, ints([1, 0, 1, 0]), [5, 9], extrapolation_value=-1.0),
            Call(a(2, 9, 17, 1), BOXES, ints([1, 0, 1, 0]), ints([1, 3]), method="nearest"),
            Call(a(1, 3, 3, 2), BOXES[:0], ints([]), [2, 2]),
        ],
        ("float32", "uint8"),
        bad=lambda a: [
            Call(a(1, 3, 3, 1), BOXES, ints([0]), [2, 2]),
            Call(a(1, 3, 3, 1), BOXES[:1], ints([0]), [0, 2]),
            Call(a(1, 3, 3, 1), BOXES[:1] * np.nan, ints([0]), [2, 2]),
        ],
        differentiable=False,
    ),
    Record(
        "image.crop_and_resize",
        lambda a: [Call(a(1, 4, 4, 1), BOXES, [0, 0, 0, 0], (2, 2))],
        ("float32",),
        bad=lambda a: [Call(a(1, 3, 3, 1), BOXES[:1], ints([1]), [2, 2])],
        differentiable=False,
        differs="a bad box index raises InvalidArgumentError, like every other bad index",
    ),
    Record(
        "NonMaxSuppressionV2",
        lambda a: [Call(*scored_boxes(a, n), limit, 0.3) for n, limit in ((300, 999), (35, 4), (1, 1), (0, 3))],
        ("float32",),
        edges=lambda a: [Call(*ties(a), 9, 0.5), Call(*ties(a), 9, 0.0)],
        bad=lambda a: [Call(a(3, 4), a(2), 1, 0.5), Call(a(3, 5), a(3), 1, 0.5), Call(a(3, 4), a(3), 1, 1.5)],
        differentiable=False,
    ),
    Record(
        "NonMaxSuppressionV3",
        lambda a: [Call(*scored_boxes(a, 150), 99, 0.5, -0.5)],
        ("float32",),
        edges=lambda a: [Call(*ties(a), 9, 0.5, 0.5)],
        differentiable=False,
    ),
    Record("image.non_max_suppression", lambda a: [Call(*scored_boxes(a, 35), 9)], ("float32",), differentiable=False),
]
