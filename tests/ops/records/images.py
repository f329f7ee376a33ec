import functools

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


def photos(a, size=128):
    return a(16, size, size, 3, low=0, high=1)


def crops(a):
    """Boxes and their images' indices, for `photos`."""
    return np.tile(BOXES, (16, 1)), ints(np.arange(64) % 16)


def detections(a, count=20000):
    corners = a(count, 2, low=0, high=30)
    return np.concatenate([corners, corners + a(count, 2, low=1, high=9)], 1), a(count, low=0, high=1)


def class_boxes(a, batch, count, variants, classes):
    return scored_boxes(a, batch * count * variants)[0].reshape(batch, count, variants, 4) / 3, a(batch, count, classes)


Looped = functools.partial(Record, dtypes=("float32",), looped=True)
Flat = functools.partial(Looped, differentiable=False)
KERNELS = ("lanczos3", "lanczos1", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic")
PLACEMENT = (0.45, 1.7), (0.7, -2.3)
# A turn with a shift, and a perspective.
TRANSFORMS = ((0.83, 0.52, -7.13, -0.52, 0.83, 3.31, 0, 0), (2.13, 0.11, -2.27, 0.23, 1.91, 1.37, 0.013, 0.021))
GLIMPSE = "input", "size", "offsets", "centered", "normalized", "uniform_noise", "noise"
OBJECTS = (((0.1, 0.2, 0.5, 0.9), (0.7, 0.7, 0.8, 0.8)),)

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
        large=lambda a: Call(photos(a), [160, 112], half_pixel_centers=True),
    ),
    Record(
        "ResizeBilinearGrad",
        lambda a: [Call(np.float32(a(2, 9, 17, 3)), a(2, 5, 35, 3), **grid) for grid in GRIDS],
        ("float32", "float16"),
        large=lambda a: Call(photos(a, 160), photos(a), half_pixel_centers=True),
        differentiable=False,
    ),
    Record(
        "image.resize",
        lambda a: [Call(a(5, 7, 3), (8, 4)), Call(a(2, 6, 9, 1), [4, 4], preserve_aspect_ratio=True)],
        ("float32",),
        edges=lambda a: [
            *(Call(a(9, 7, 3), (4, 9), method, antialias=True) for method in ("bilinear", "bicubic", "nearest")),
            *(Call(a(9, 7, 3), (4, 9), method) for method in ("bicubic", "gaussian")),
        ],
        bad=lambda a: [Call(a(2, 2), [2, 2]), Call(a(2, 2, 1), [2]), Call(a(2, 2, 1), [2, 2], "best")],
        large=lambda a: Call(a(480, 640, 3), (224, 224)),
        slack=3,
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
        large=lambda a: Call(photos(a), *crops(a), [64, 64]),
    ),
    Record(
        "image.crop_and_resize",
        lambda a: [Call(a(1, 4, 4, 1), BOXES, [0, 0, 0, 0], (2, 2))],
        ("float32",),
        bad=lambda a: [Call(a(1, 3, 3, 1), BOXES[:1], ints([1]), [2, 2])],
        large=lambda a: Call(photos(a), *crops(a), [64, 64]),
        differentiable=False,
        differs="a bad box index raises InvalidArgumentError, like every other bad index",
    ),
    Record(
        "NonMaxSuppressionV2",
        lambda a: [Call(*scored_boxes(a, n), limit, 0.3) for n, limit in ((300, 999), (35, 4), (1, 1), (0, 3))],
        ("float32",),
        edges=lambda a: [Call(*ties(a), 9, 0.5), Call(*ties(a), 9, 0.0)],
        bad=lambda a: [Call(a(3, 4), a(2), 1, 0.5), Call(a(3, 5), a(3), 1, 0.5), Call(a(3, 4), a(3), 1, 1.5)],
        large=lambda a: Call(*detections(a), 300, 0.5),
        differentiable=False,
    ),
    Record(
        "NonMaxSuppressionV3",
        lambda a: [Call(*scored_boxes(a, 150), 99, 0.5, -0.5)],
        ("float32",),
        edges=lambda a: [Call(*ties(a), 9, 0.5, 0.5)],
        large=lambda a: Call(*detections(a), 300, 0.5, 0.1),
        differentiable=False,
    ),
    Flat(
        "image.non_max_suppression",
        lambda a: [Call(*scored_boxes(a, 35), 9)],
        large=lambda a: Call(*detections(a), 300),
    ),
    Flat(
        "NonMaxSuppression",
        lambda a: [Call(*scored_boxes(a, 600), 99, iou_threshold=0.2)],
        large=lambda a: Call(*detections(a), 300),
    ),
    Flat(
        "NonMaxSuppressionV4",
        lambda a: [Call(*scored_boxes(a, 20), 30, 0.2, 0.0, pad_to_max_output_size=pad) for pad in (True, False)],
        large=lambda a: Call(*detections(a), 300, 0.5, 0.1),
    ),
    Flat(
        "NonMaxSuppressionV5",
        lambda a: [
            Call(*scored_boxes(a, 40), 30, 0.2, 0.3, sigma, pad_to_max_output_size=True) for sigma in (0.2, 0.0)
        ],
        edges=lambda a: [Call(*ties(a), 9, 0.5, 0.0, 0.5), Call(*scored_boxes(a, 0), 9, 0.5, 0.0, 0.5)],
        bad=lambda a: [Call(a(3, 4), a(3), 1, 0.5, 0.0, -1.0)],
        large=lambda a: Call(*detections(a), 100, 0.5, 0.1, 0.5),
    ),
    Flat(
        "NonMaxSuppressionWithOverlaps",
        lambda a: [Call(a(20, 20), a(20), 9, 1.0, -1.0)],
        bad=lambda a: [Call(a(3, 2), a(3), 1, 0.5, 0.0)],
        large=lambda a: Call(a(1000, 1000), a(1000), 100, 1.9, -1.0),
    ),
    Flat(
        "CombinedNonMaxSuppression",
        lambda a: [
            Call(*class_boxes(a, 2, 30, 1, 3), 4, 9, 0.3, 0.0),
            Call(*class_boxes(a, 2, 5, 2, 2), 6, 20, 0.1, -1.0, pad_per_class=True, clip_boxes=False),
        ],
        bad=lambda a: [
            Call(*class_boxes(a, 1, 5, 2, 3), 4, 9, 0.3, 0.0),
            Call(*class_boxes(a, 1, 5, 1, 3), 4, 0, 0.3, 0.0),
        ],
        large=lambda a: Call(
            a(4, 3000, 1, 4),
            np.random.default_rng(0).permutation(960000).astype("f").reshape(4, -1, 80),
            100,
            100,
            0.5,
            5e5,
        ),
    ),
    Flat(
        "image.non_max_suppression_padded",
        lambda a: [
            Call(a(2, 9, 4, low=0, high=1) + a.of([0, 0, 1, 1]), a(2, 9), 7, 0.4, pad_to_max_output_size=True),
            Call(*detections(a, 40), 30, 0.1, 0.2, sorted_input=True),
        ],
        edges=lambda a: [Call(a.of([[0, 0, 1, 2], [0, 0, 1, 1], [0, 0, 0, 0]]), a.of([3, 2, 1]), 3)],
        large=lambda a: Call(*detections(a), 300),
    ),
    Looped(
        "ResizeNearestNeighbor",
        lambda a: [Call(a(2, 5, 35, 3), [9, 17], **grid) for grid in GRIDS],
        dtypes=("float32", "uint8"),
        bad=lambda a: [Call(a(1, 2, 2, 1), [0, 2])],
        large=lambda a: Call(photos(a), [160, 112]),
    ),
    Looped(
        "ResizeNearestNeighborGrad",
        lambda a: [Call(a(2, 9, 7, 3), [4, 9], half_pixel_centers=True)],
        dtypes=("float32", "float64"),
        differentiable=False,
        large=lambda a: Call(photos(a), [64, 64]),
    ),
    Looped(
        "ResizeBicubic",
        lambda a: [*(Call(a(2, 5, 35, 3), [9, 17], **grid) for grid in GRIDS), Call(a(1, 1, 2, 19), ints([3, 1]))],
        dtypes=("float32", "uint8"),
        bad=lambda a: [Call(a(1, 2, 2, 1), [0, 2])],
        large=lambda a: Call(photos(a), [160, 112], half_pixel_centers=True),
    ),
    Flat(
        "ResizeBicubicGrad",
        lambda a: [Call(a(2, 9, 7, 1), a(2, 5, 12, 1))],
        large=lambda a: Call(photos(a, 160), photos(a)),
    ),
    Flat(
        "ResizeArea",
        lambda a: [
            Call(a(2, 5, 35, 3), [9, 8]),
            Call(a(1, 5, 9, 1), [3, 1], align_corners=True),
            Call(a(0, 2, 2, 1), [3, 3]),
        ],
        dtypes=("float32", "float16"),
        large=lambda a: Call(photos(a), [50, 50]),
    ),
    Looped(
        "ScaleAndTranslate",
        lambda a: [
            Call(a(2, 15, 7, 3), [8, 11], *PLACEMENT),
            Call(a(1, 15, 7, 1), [8, 11], *PLACEMENT, antialias=False),
        ],
        edges=lambda a: [Call(a(1, 15, 7, 3), [8, 11], *PLACEMENT, kernel_type=kernel) for kernel in KERNELS[1:]],
        bad=lambda a: [Call(a(1, 2, 2, 1), [2, 2], [0.0, 1.0], [0.0, 0.0]), Call(a(1, 2, 2, 1), [2, 2], [1.0], [0.0])],
        large=lambda a: Call(photos(a), [64, 64], [0.5, 0.5], [0.0, 0.0]),
    ),
    Flat(
        "ScaleAndTranslateGrad",
        lambda a: [Call(a(2, 8, 11, 3), a(2, 15, 7, 3), *PLACEMENT)],
        large=lambda a: Call(photos(a, 64), photos(a), [0.5, 0.5], [0.0, 0.0]),
    ),
    Flat(
        "CropAndResizeGradImage",
        lambda a: [Call(a(4, 3, 5, 2), BOXES, ints([1, 0, 1, 0]), [2, 6, 7, 2], T="float32")],
        edges=lambda a: [
            Call(a(4, 3, 2, 19), BOXES, ints([0] * 4), [1, 3, 4, 19], T="float32", method=method)
            for method in ("bilinear", "nearest")
        ],
        bad=lambda a: [Call(a(3, 3, 5, 2), BOXES, ints([0] * 4), [2, 6, 7], T="float32")],
        # Each box has an image of its own, because TensorFlow's threads race when boxes share one.
        large=lambda a: Call(a(64, 64, 64, 3), crops(a)[0], ints(range(64)), [64, 128, 128, 3], T="float32"),
    ),
    Flat(
        "CropAndResizeGradBoxes",
        lambda a: [
            Call(a(4, *size, n), a(2, 6, 7, n), BOXES, ints([1, 0, 1, 0])) for *size, n in [(1, 5, 2), (4, 3, 19)]
        ],
        large=lambda a: Call(a(64, 64, 64, 3), photos(a), *crops(a)),
    ),
    Looped(
        "ImageProjectiveTransformV2",
        lambda a: [Call(a(2, 6, 7, 3), TRANSFORMS[:1], [5, 9], interpolation="NEAREST", fill_mode="REFLECT")],
        dtypes=("float32", "uint8"),
        bad=lambda a: [Call(a(3, 2, 2, 1), TRANSFORMS, [2, 2], interpolation="NEAREST")],
        large=lambda a: Call(photos(a), TRANSFORMS[:1], [128, 128], interpolation="NEAREST"),
    ),
    Looped(
        "ImageProjectiveTransformV3",
        lambda a: [Call(a(2, 6, 7, 3), TRANSFORMS, [5, 9], 0.5, interpolation="BILINEAR")],
        edges=lambda a: [
            Call(a(2, 4, 3, 1), TRANSFORMS, [9, 9], 0.5, interpolation="BILINEAR", fill_mode=mode)
            for mode in ("REFLECT", "WRAP", "NEAREST")
        ],
        large=lambda a: Call(photos(a), TRANSFORMS[:1], [128, 128], 0.0, interpolation="BILINEAR", fill_mode="REFLECT"),
    ),
    Flat(
        "DrawBoundingBoxes",
        lambda a: [
            Call(a(1, 9, 8, channels), np.tile(BOXES, (1, 3, 1))[:, :11] * a(1, 11, 4, low=0.5, high=1))
            for channels in (4, 1)
        ],
        bad=lambda a: [Call(a(1, 3, 3, 2), BOXES[None])],
        large=lambda a: Call(photos(a), np.tile(BOXES, (16, 4, 1))),
    ),
    Flat(
        "DrawBoundingBoxesV2",
        lambda a: [Call(a(2, 9, 8, 3), BOXES.reshape(2, 2, 4), np.float32(a(3, 4)))],
        dtypes=("float32", "float16"),
        bad=lambda a: [Call(a(1, 3, 3, 3), BOXES[None], a(2, 2))],
        large=lambda a: Call(photos(a), np.tile(BOXES, (16, 4, 1)), a(3, 4)),
    ),
    *(
        Flat(
            name,
            lambda a: [
                Call(a(5, 9, 8, 2), [3, 4], a(5, 2) * (0.5 if normalized else 5), centered, normalized, False, "zero")
                for centered in (True, False)
                for normalized in (True, False)
            ],
            function=lambda tf, *args, name=name: getattr(tf.raw_ops, name)(**dict(zip(GLIMPSE, args))),
            large=lambda a: Call(photos(a), [96, 96], a(16, 2) / 20),
        )
        for name in ("ExtractGlimpse", "ExtractGlimpseV2")
    ),
    Flat(
        "StatelessSampleDistortedBoundingBox",
        lambda a: [Call(ints([375, 500, 3]), OBJECTS, 0.7, ints([1, 2]))],
        bad=lambda a: [Call([9, 9, 3], a(1, 0, 4), 0.1, [1, 2]), Call([9, 9, 3], a.of([[[0, 0, 2, 1]]]), 0.1, [1, 2])],
        large=lambda a: None,
    ),
    # Their streams move on, so here only the whole image will do. conformance/test_images.py follows the streams.
    Flat(
        "SampleDistortedBoundingBox",
        lambda a: [Call(ints([8, 8, 3]), OBJECTS, area_range=[1, 1])],
        large=lambda a: None,
    ),
    Flat(
        "SampleDistortedBoundingBoxV2",
        lambda a: [Call(ints([8, 8, 3]), OBJECTS, 0.1, area_range=[1, 1])],
        large=lambda a: None,
    ),
]
