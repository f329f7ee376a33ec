"""MediaPipe's custom ops: layers of its segmenters, and those with which its face mesh attends to a region."""

import struct
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.formats.flatbuffer import flexible_map
from thalweg._engine.lite.layers import transposed, window
from thalweg._engine.lite.rules import Op, activate, builtin, raw
from thalweg._engine.ops import windows
from thalweg._engine.primitives import Value

_PADDINGS = {1: "SAME", 2: "VALID"}
_ACTIVATIONS = dict(enumerate(["NONE", "RELU", "RELU_N1_TO_1", "RELU6"]))
_WINDOW = ("padding", "stride_w", "stride_h")
_POOL = (*_WINDOW, "filter_width", "filter_height", "activation")


def _options(op: Op, names: tuple[str, ...]) -> dict[str, Any]:
    """These ops' options are a C struct of 32-bit integers."""
    options = dict(zip(names, struct.unpack_from(f"<{len(names)}i", op.custom_options)))
    if options["padding"] not in _PADDINGS or options.get("activation", 0) not in _ACTIVATIONS:
        raise BadOperand(f"its options are not valid: {options}")
    return options | {"padding": _PADDINGS[options["padding"]]}


def _enlarged(options: dict[str, Any], x: Value, taps: tuple[int, int], channels: int) -> list[Any]:
    """The shape of the image over which the window makes one of the size of `x`."""
    steps = zip(x.shape[1:3], taps, (options["stride_h"], options["stride_w"]), strict=True)
    sizes = [n * stride if options["padding"] == "SAME" else (n - 1) * stride + span for n, span, stride in steps]
    return [x.shape[0], *sizes, channels]


@builtin("Convolution2DTransposeBias")
def transposed_convolution(op: Op, x: Value, filters: Value, bias: Value) -> Value:
    options = _options(op, _WINDOW)
    shape = p.from_sizes(_enlarged(options, x, filters.shape[1:3], filters.shape[0]), np.dtype(np.int32))
    return raw("BiasAdd", transposed(options, shape, filters, x), bias)


@builtin("MaxPoolingWithArgmax2D")
def pool_with_argmax(op: Op, x: Value) -> list[Value]:
    """Also gives, as a float, the number within its window of the first greatest element."""
    options = _options(op, _POOL)
    taps = options["filter_height"], options["filter_width"]
    greatest = raw("MaxPool", x, ksize=(1, *taps, 1), **window(options))
    slides = windows.slides_over(x.shape, taps, **window(options))
    chosen = windows.first_marked(p.equal(p.patches(x, slides, -np.inf), windows.for_each_tap(greatest)), slides)
    return [activate(greatest, _ACTIVATIONS[options["activation"]]), p.cast(chosen, x.dtype)]


@builtin("MaxUnpooling2D")
def unpool(op: Op, x: Value, chosen: Value) -> Value:
    options = _options(op, _POOL)
    taps = options["filter_height"], options["filter_width"]
    if x.ndim != 4 or chosen.shape != x.shape or taps != (options["stride_h"], options["stride_w"]):
        raise BadOperand("the values and indices must be images of one shape, and the windows must tile the result")
    slides = windows.slides_over(tuple(_enlarged(options, x, taps, x.shape[3])), taps, **window(options))
    return windows.send_to_taps(x, p.cast(chosen, np.int32), slides)


def _require_version_2(op: Op) -> None:
    if op.version != 2:
        raise Unsupported(f"only version 2 is supported, not {op.version}")


def _columns(table: Value) -> list[Value]:
    return raw("Unpack", table, num=int(table.shape[-1]), axis=-1)


def _mapped(matrix: Value, x: Value, y: Value) -> list[Value]:
    """Applies a 4 by 4 affine matrix to points in the plane."""
    entries = _columns(raw("Reshape", matrix, p.constant([16], np.int32)))
    return [entries[row] * x + entries[row + 1] * y + entries[row + 3] for row in (0, 4)]


@builtin("Landmarks2TransformMatrix")
def region_of_landmarks(op: Op, landmarks: Value) -> Value:
    """The matrix from a crop's pixels to the image's. The crop surrounds some landmarks, and two others level it."""
    _require_version_2(op)
    options: dict[str, Any] = {"multiplier": 1.0} | flexible_map(op.custom_options)
    points = raw("Reshape", landmarks, p.constant([-1, 3], np.int32)) * options["multiplier"]

    def coordinates(name: str) -> list[Value]:
        return _columns(raw("GatherV2", points, p.constant(options[name], np.int32), p.constant(0, np.int32)))[:2]

    (left_x, left_y), (right_x, right_y) = coordinates("left_rotation_idx"), coordinates("right_rotation_idx")
    angle = options["target_rotation_radians"] - p.atan2(right_y - left_y, right_x - left_x)
    cos, sin, (x, y) = p.cos(angle), p.sin(angle), coordinates("subset_idxs")

    def extent(levelled: Value, scale: float, pixels: int) -> tuple[Value, Value]:
        """Where the crop starts along one of its axes, and the size of its pixels."""
        low, high = p.reduce_min(levelled), p.reduce_max(levelled)
        return (low + high - scale * (high - low)) / 2, scale * (high - low) / pixels

    left, across = extent(cos * x - sin * y, options["scale_x"], options["output_width"])
    top, down = extent(sin * x + cos * y, options["scale_y"], options["output_height"])
    zero = p.constant(0, x.dtype)
    rows = [
        cos * across,
        sin * down,
        zero,
        cos * left + sin * top,
        -sin * across,
        cos * down,
        zero,
        cos * top - sin * left,
    ]
    return p.reshape(p.concatenate([p.stack(rows, 0), p.constant(np.eye(4)[2:].ravel(), x.dtype)], 0), (1, 4, 4))


@builtin("TransformLandmarks")
def transform_landmarks(op: Op, landmarks: Value, matrix: Value) -> Value:
    _require_version_2(op)
    x, y, *rest = _columns(landmarks)
    return raw("Pack", [*_mapped(matrix, x, y), *rest], axis=-1)


@builtin("TransformTensorBilinear")
def crop(op: Op, image: Value, matrix: Value) -> Value:
    """Samples an image where the matrix sends the crop's pixels. What falls outside is zero."""
    _require_version_2(op)
    options, (batch, height, width, channels) = flexible_map(op.custom_options), map(int, image.shape)
    columns, rows = (p.iota(options[f"output_{name}"], image.dtype) for name in ("width", "height"))
    x, y = (position - 0.5 for position in _mapped(matrix, columns + 0.5, p.expand_dims(rows, -1) + 0.5))
    inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    pixels = p.reshape(image, (batch, height * width, channels))

    def neighbours(position: Value, size: int) -> list[tuple[Value, Value]]:
        """The index on either side, with its weight."""
        position = p.select(inside, position, 0)
        before, fraction = p.cast(position, np.int32), position - p.floor(position)
        return [(before, 1 - fraction), (p.minimum(before + 1, p.constant(size - 1, np.int32)), fraction)]

    a, b, c, d = (
        raw("GatherV2", pixels, row * width + column, p.constant(1, np.int32)) * p.expand_dims(u * v, -1)
        for row, u in neighbours(y, height)
        for column, v in neighbours(x, width)
    )
    return p.select(p.expand_dims(inside, -1), a + b + c + d, 0)
