"""Ops that read images between their pixels."""

from typing import Literal, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.gathering import take
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value


class _Between(NamedTuple):
    """The pixels on either side of each position along an axis, and the weight of the later one."""

    before: Value
    after: Value
    weight: Value


def _between(positions: Value, length: Size) -> _Between:
    whole, last = p.floor(positions), p.constant(length - 1, np.int64)
    before, after = (p.minimum(p.maximum(p.cast(x, np.int64), 0), last) for x in (whole, p.ceil(positions)))
    return _Between(before, after, positions - whole)


def _blend(before: Value, after: Value, weight: Value) -> Value:
    before = p.cast(before, np.float32)
    return before + (p.cast(after, np.float32) - before) * weight


def _real(size: Size) -> Value:
    return p.constant(size, np.float32)


def _new_size(images: Value, size: Value) -> list[Size]:
    sizes.merge(size.shape, (2,), "the shape of the new size and that of a height and width")
    height, width = p.to_sizes(size) if sizes.is_known(size.shape) else [sizes.UNKNOWN] * 2
    if any(length <= 0 for length in (height, width, *images.shape[1:3])):
        raise BadOperand(f"heights and widths must be positive, but {list(images.shape[1:3])} becomes {height, width}")
    return [height, width]


def _resized_axis(old: Size, new: Size, align_corners: bool, half_pixel_centers: bool) -> _Between:
    if align_corners and half_pixel_centers:
        raise BadOperand("align_corners and half_pixel_centers can't both be true")
    scale = _real(old - 1) / _real(new - 1) if align_corners and new > 1 else _real(old) / _real(new)
    steps = p.iota(new, np.float32)
    return _between((steps + 0.5) * scale - 0.5 if half_pixel_centers else steps * scale, old)


def _pixels(count: int, size: Array, channels: int) -> int:
    return count * channels * int(size.prod())


@raw_op(
    "ResizeBilinear(images: T, size: int32) -> resized_images: float32",
    T=REALS,
    ranks={"images": 4, "size": 1},
    work=lambda images, size, **_: max(images.size, _pixels(len(images), size, images.shape[-1])),
)
def resize_bilinear(
    images: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    for axis, new in enumerate(_new_size(images, size), 1):
        before, after, weight = _resized_axis(images.shape[axis], new, align_corners, half_pixel_centers)
        weight = p.reshape(weight, (new,) + (1,) * (3 - axis))
        images = _blend(take(images, before, axis), take(images, after, axis), weight)
    return images


@resize_bilinear.gradient
def _(op: Applied, grad: Tensor) -> Tensor | None:
    images = op.inputs[0]
    return raw.ResizeBilinearGrad(grad, images, **op.bound.parameters) if images.dtype.is_floating else None


@raw_op(
    "ResizeBilinearGrad(grads: float32, original_image: T) -> output: T",
    T=FLOATS,
    ranks={"grads": 4, "original_image": 4},
)
def resize_bilinear_grad(
    grads: Value, original_image: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    shape = original_image.shape
    sizes.merge(grads.shape[::3], shape[::3], "the batch and channel sizes of the gradient and the image")
    for axis in (2, 1):
        moved = p.move_axis(grads, axis, 0)
        new, *rest = moved.shape
        before, after, weight = _resized_axis(shape[axis], new, align_corners, half_pixel_centers)
        rows, weight = p.reshape(moved, (new, rest[0] * rest[1] * rest[2])), p.expand_dims(weight, 1)
        sums = p.scatter(p.segment_sum(rows * (1 - weight), before, shape[axis]), after, rows * weight, add=True)
        grads = p.move_axis(p.reshape(sums, (shape[axis], *rest)), 0, axis)
    return p.cast(p.reshape(grads, shape), original_image.dtype)


@resize_bilinear_grad.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.ResizeBilinear(grad, shape_of(op.inputs[0])[1:3], **op.bound.parameters)


def _cropped_axis(boxes: Value, axis: int, old: Size, new: Size) -> Value:
    """Where each box's samples lie along the image's rows (axis 0) or columns (axis 1), in pixels."""
    start, end = p.slice_axis(boxes, 1, axis, 1), p.slice_axis(boxes, 1, axis + 2, 1)
    last = _real(old - 1)
    if new == 1:
        return 0.5 * (start + end) * last
    return start * last + p.iota(new, np.float32) * ((end - start) * last / _real(new - 1))


@raw_op(
    "CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32) -> crops: float32",
    T=REALS - {dtypes.bfloat16, dtypes.uint32, dtypes.uint64},
    ranks={"image": 4, "boxes": 2, "box_ind": 1, "crop_size": 1},
    work=lambda image, boxes, box_ind, crop_size, **_: 4 * _pixels(box_ind.size, crop_size, image.shape[-1]),
)
def crop_and_resize(
    image: Value,
    boxes: Value,
    box_ind: Value,
    crop_size: Value,
    *,
    method: Literal["bilinear", "nearest"] = "bilinear",
    extrapolation_value: float = 0.0,
) -> Value:
    batch, height, width, channels = image.shape
    count, _ = sizes.merge(boxes.shape, (*box_ind.shape, 4), "the shape of boxes and [number of box indices, 4]")
    rows, columns = _new_size(image, crop_size)
    p.check(p.equal(boxes - boxes, 0), "the boxes must be finite")
    p.check_indices(box_ind, batch, "box index")
    y = p.reshape(_cropped_axis(boxes, 0, height, rows), (count, rows, 1, 1))
    x = p.reshape(_cropped_axis(boxes, 1, width, columns), (count, 1, columns, 1))
    pixels = p.reshape(image, (batch * height * width, channels))
    first_rows = p.reshape(p.cast(box_ind, np.int64), (count, 1, 1, 1)) * p.constant(height, np.int64)

    def at(row: Value, column: Value) -> Value:
        places = (first_rows + row) * p.constant(width, np.int64) + column
        return take(pixels, p.reshape(places, (count, rows, columns)), 0)

    (top, bottom, down), (left, right, across) = _between(y, height), _between(x, width)
    if method == "nearest":
        found = p.cast(at(p.select(down < 0.5, top, bottom), p.select(across < 0.5, left, right)), np.float32)
    else:
        upper, lower = (_blend(at(row, left), at(row, right), across) for row in (top, bottom))
        found = _blend(upper, lower, down)
    inside = ((y >= 0) & (y <= _real(height - 1))) & ((x >= 0) & (x <= _real(width - 1)))
    return p.select(inside, found, p.constant(extrapolation_value, np.float32))
