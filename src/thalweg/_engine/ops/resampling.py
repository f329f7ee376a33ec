"""Ops that read images between their pixels."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.gathering import take
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value
from thalweg._engine.routines.images import few_channels, slopes_of_boxes, spread_crops
from thalweg._engine.routines.routine import with_first_fault

RESIZE_RANKS = {"images": 4, "size": 1, "grads": 4, "original_image": 4}
_CROP_RANKS = {"image": 4, "grads": 4, "boxes": 2, "box_ind": 1, "crop_size": 1, "image_size": 1}
_CROPPED = REALS - {dtypes.bfloat16, dtypes.uint32, dtypes.uint64}
_CropMethod = Literal["bilinear", "nearest"]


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


def new_size(images: Value, size: Value) -> list[Size]:
    """The height and width that `size` asks for."""
    sizes.merge(size.shape, (2,), "the shape of the new size and that of a height and width")
    height, width = p.to_sizes(size) if sizes.is_known(size.shape) else [sizes.UNKNOWN] * 2
    if any(length <= 0 for length in (height, width, *images.shape[1:3])):
        raise BadOperand(f"heights and widths must be positive, but {list(images.shape[1:3])} becomes {height, width}")
    return [height, width]


def check_grid(align_corners: bool, half_pixel_centers: bool) -> None:
    """Refuses the pair of attributes that has no meaning."""
    if align_corners and half_pixel_centers:
        raise BadOperand("align_corners and half_pixel_centers can't both be true")


def resize_gradient(backward: RawOp) -> Callable[[Applied, Tensor], Tensor | None]:
    """The gradient of a resizing op. `backward` takes the gradient, the image, and the inputs that follow the size."""

    def gradient(op: Applied, grad: Tensor) -> Tensor | None:
        images, _, *rest = op.inputs
        if not images.dtype.is_floating:
            return None
        if images.dtype in backward.signature.allowed["T"]:
            return backward(grad, images, *rest, **op.bound.parameters)
        wide = raw.Cast(images, DstT=dtypes.float32)
        return raw.Cast(backward(grad, wide, *rest, **op.bound.parameters), DstT=images.dtype)

    return gradient


def resize_gradient_gradient(forward: RawOp) -> Callable[[Applied, Tensor], Tensor]:
    """The gradient of a resizing op's gradient op: resizing is linear, so it is that op again."""
    return lambda op, grad: forward(grad, shape_of(op.inputs[0])[1:3], *op.inputs[2:], **op.bound.parameters)


def _positions(old: Size, new: Size, align_corners: bool, half_pixel_centers: bool) -> Value:
    """Where the new pixels lie among the old. With half-pixel centres, that is measured from the image's edge."""
    check_grid(align_corners, half_pixel_centers)
    scale = _real(old - 1) / _real(new - 1) if align_corners and new > 1 else _real(old) / _real(new)
    steps = p.iota(new, np.float32)
    return (steps + 0.5 if half_pixel_centers else steps) * scale


def _resized_axis(old: Size, new: Size, align_corners: bool, half_pixel_centers: bool) -> _Between:
    positions = _positions(old, new, align_corners, half_pixel_centers)
    return _between(positions - 0.5 if half_pixel_centers else positions, old)


def _nearest(old: Size, new: Size, align_corners: bool, half_pixel_centers: bool) -> Value:
    before, after, weight = _between(_positions(old, new, align_corners, half_pixel_centers), old)
    return p.select(weight < 0.5, before, after) if align_corners else before


def _pixels(count: int, size: Array, channels: int) -> int:
    return count * channels * int(size.prod())


def resizing_work(images: Array, size: Array, **_: Any) -> int:
    """The elements in the images before or after they get this size, whichever are more."""
    return max(images.size, _pixels(len(images), size, images.shape[-1])) if images.ndim else 0


@raw_op(
    "ResizeBilinear(images: T, size: int32) -> resized_images: float32", T=REALS, ranks=RESIZE_RANKS, work=resizing_work
)
def resize_bilinear(
    images: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    height, width = new_size(images, size)
    y = _resized_axis(images.shape[1], height, align_corners, half_pixel_centers)
    x = _resized_axis(images.shape[2], width, align_corners, half_pixel_centers)
    down, across = p.reshape(y.weight, (height, 1, 1)), p.reshape(x.weight, (width, 1))
    if type(channels := images.shape[3]) is int and 1 < channels < 8:
        across = p.barrier(p.broadcast_to(across, (width, channels)))  # so that vectors can run across pixels
    rows = _blend(take(images, y.before, 1), take(images, y.after, 1), down)
    return _blend(take(rows, x.before, 2), take(rows, x.after, 2), across)


@raw_op("ResizeBilinearGrad(grads: float32, original_image: T) -> output: T", T=FLOATS, ranks=RESIZE_RANKS)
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


resize_bilinear.gradient(resize_gradient(resize_bilinear_grad))
resize_bilinear_grad.gradient(resize_gradient_gradient(resize_bilinear))


@raw_op(
    "ResizeNearestNeighbor(images: T, size: int32) -> resized_images: T",
    T=REALS,
    ranks=RESIZE_RANKS,
    work=resizing_work,
)
def resize_nearest(
    images: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    for axis, new in enumerate(new_size(images, size), 1):
        images = take(images, _nearest(images.shape[axis], new, align_corners, half_pixel_centers), axis)
    return images


@resize_nearest.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return raw.ResizeNearestNeighborGrad(grad, shape_of(op.inputs[0])[1:3], **op.bound.parameters)


@raw_op(
    "ResizeNearestNeighborGrad(grads: T, size: int32) -> output: T", T=REALS, ranks=RESIZE_RANKS, work=resizing_work
)
def resize_nearest_grad(
    grads: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    (batch, rows, columns, channels), (height, width) = grads.shape, new_size(grads, size)
    y = p.reshape(_nearest(height, rows, align_corners, half_pixel_centers), (1, rows, 1, 1))
    x = p.reshape(_nearest(width, columns, align_corners, half_pixel_centers), (1, 1, columns, 1))
    shape = p.checked_shape((batch, height, width, channels))
    return p.cast(_added_at(shape, p.iota(batch, np.int64), y, x, p.widened(grads)), grads.dtype)


resize_nearest_grad.gradient(resize_gradient_gradient(resize_nearest))


def _places(shape: sizes.Shape, which: Value, row: Value, column: Value) -> Value:
    """Pixels' numbers in a batch of this shape. `which` is a vector of images; `row` and `column` have rank 4."""
    height, width = (p.constant(length, np.int64) for length in shape[1:3])
    return (p.reshape(p.cast(which, np.int64), (which.size, 1, 1, 1)) * height + row) * width + column


def pixels_at(images: Value, which: Value, row: Value, column: Value) -> Value:
    """For each `i`, the pixels of images[which[i]] at row[i] and column[i], which broadcast to [height, width, 1]."""
    batch, height, width, channels = images.shape
    places = _places(images.shape, which, row, column)
    return take(p.reshape(images, (batch * height * width, channels)), p.reshape(places, places.shape[:3]), 0)


def _added_at(shape: sizes.Shape, which: Value, row: Value, column: Value, pixels: Value) -> Value:
    """The reverse of `pixels_at`: a batch of zeros, with the pixels added in."""
    places = _places(shape, which, row, column)
    rows = p.reshape(pixels, (places.size, shape[3]))
    return p.reshape(p.segment_sum(rows, p.reshape(places, (places.size,)), math.prod(shape[:3])), shape)


def _cropped_axis(boxes: Value, axis: int, old: Size, new: Size) -> Value:
    """Where each box's samples lie along the image's rows (axis 0) or columns (axis 1), in pixels."""
    start, end = p.slice_axis(boxes, 1, axis, 1), p.slice_axis(boxes, 1, axis + 2, 1)
    last = _real(old - 1)
    if new == 1:
        return 0.5 * (start + end) * last
    return start * last + p.iota(new, np.float32) * ((end - start) * last / _real(new - 1))


def _box_count(shape: sizes.Shape, boxes: Value, box_ind: Value, rows: Size, columns: Size) -> Size:
    count, _ = sizes.merge(boxes.shape, (*box_ind.shape, 4), "the shape of boxes and [number of box indices, 4]")
    if any(length <= 0 for length in (*shape[1:3], rows, columns)):
        raise BadOperand(f"heights and widths must be positive, but are {shape[1:3]} and {rows, columns}")
    return count


def _crop_grid(
    shape: sizes.Shape, boxes: Value, box_ind: Value, rows: Size, columns: Size
) -> tuple[_Between, _Between, Value]:
    """Where the boxes' samples lie, down and across, in a batch of this shape, and which are inside their image."""
    (batch, height, width, _), count = shape, _box_count(shape, boxes, box_ind, rows, columns)
    p.check(p.equal(boxes - boxes, 0), "the boxes must be finite")
    p.check_indices(box_ind, batch, "box index")
    y = p.reshape(_cropped_axis(boxes, 0, height, rows), (count, rows, 1, 1))
    x = p.reshape(_cropped_axis(boxes, 1, width, columns), (count, 1, columns, 1))
    inside = ((y >= 0) & (y <= _real(height - 1))) & ((x >= 0) & (x <= _real(width - 1)))
    return _between(y, height), _between(x, width), inside


def _closer(between: _Between) -> Value:
    return p.select(between.weight < 0.5, between.before, between.after)


@raw_op(
    "CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32) -> crops: float32",
    T=_CROPPED,
    ranks=_CROP_RANKS,
    work=lambda image, boxes, box_ind, crop_size, **_: 4 * _pixels(box_ind.size, crop_size, math.prod(image.shape[3:])),
)
def crop_and_resize(
    image: Value,
    boxes: Value,
    box_ind: Value,
    crop_size: Value,
    *,
    method: _CropMethod = "bilinear",
    extrapolation_value: float = 0.0,
) -> Value:
    y, x, inside = _crop_grid(image.shape, boxes, box_ind, *new_size(image, crop_size))
    if method == "nearest":
        found = p.cast(pixels_at(image, box_ind, _closer(y), _closer(x)), np.float32)
    else:
        upper, lower = (
            _blend(pixels_at(image, box_ind, row, x.before), pixels_at(image, box_ind, row, x.after), x.weight)
            for row in (y.before, y.after)
        )
        found = _blend(upper, lower, y.weight)
    return p.select(inside, found, p.constant(extrapolation_value, np.float32))


@crop_and_resize.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, Any]:
    image, boxes, box_ind, _ = op.inputs
    method = op.bound.parameters["method"]

    def at_image() -> Tensor:
        return raw.CropAndResizeGradImage(grad, boxes, box_ind, shape_of(image), T=image.dtype, method=method)

    # The boxes get the bilinear gradient under either method, so that they can learn.
    return at_image if image.dtype.is_floating else None, lambda: raw.CropAndResizeGradBoxes(
        grad, image, boxes, box_ind
    )


def _check_gradient(shape: sizes.Shape, grads: Value, box_ind: Value) -> None:
    sizes.merge(grads.shape[::3], (*box_ind.shape, shape[3]), "the gradient's numbers of boxes and channels and theirs")


def _spread_crops(shape: Array, grads: Array, box_ind: Array, *grid: Array) -> list[Array]:
    result = np.zeros(shape, np.float32)
    cycles = 8 * grads.size / max(len(result), 1)
    spread_crops(grads, box_ind, result, *grid, few=few_channels(grads.shape[3]), items=len(result), cycles=cycles)
    return [result]


@raw_op(
    "CropAndResizeGradImage(grads: float32, boxes: float32, box_ind: int32, image_size: int32) -> output: T",
    T=FLOATS & _CROPPED,
    ranks=_CROP_RANKS,
)
def crop_and_resize_grad_image(
    grads: Value, boxes: Value, box_ind: Value, image_size: Value, *, T: dtypes.DType, method: _CropMethod = "bilinear"
) -> Value:
    sizes.merge(image_size.shape, (4,), "the shape of image_size and that of a batch's shape")
    shape = p.checked_shape(p.to_sizes(p.reshape(image_size, (4,))))
    _check_gradient(shape, grads, box_ind)
    y, x, inside = _crop_grid(shape, boxes, box_ind, *grads.shape[1:3])
    grads = p.select(inside, grads, p.constant(0, np.float32))
    if method == "nearest":
        return p.cast(_added_at(shape, box_ind, _closer(y), _closer(x), grads), T.numpy)
    grid = [p.reshape(part, (grads.shape[0], grads.shape[axis])) for axis, z in ((1, y), (2, x)) for part in z]
    return p.cast(p.host_call(_spread_crops, [image_size, grads, box_ind, *grid], [(grads.dtype, shape)])[0], T.numpy)


def _slopes_of_boxes(grads: Array, *operands: Array) -> list[Array]:
    result, cycles = np.empty((len(grads), 4), np.float32), 20 * math.prod(grads.shape[1:])
    few = few_channels(grads.shape[3])
    with_first_fault(slopes_of_boxes, grads, *operands, result, few=few, items=len(result), cycles=cycles)
    return [result]


@raw_op(
    "CropAndResizeGradBoxes(grads: float32, image: T, boxes: float32, box_ind: int32) -> output: float32",
    T=_CROPPED,
    ranks=_CROP_RANKS,
    work=no_work,
)
def crop_and_resize_grad_boxes(
    grads: Value, image: Value, boxes: Value, box_ind: Value, *, method: Literal["bilinear"] = "bilinear"
) -> Value:
    _check_gradient(image.shape, grads, box_ind)
    count = _box_count(image.shape, boxes, box_ind, *grads.shape[1:3])
    return p.host_call(_slopes_of_boxes, [grads, image, boxes, box_ind], [(grads.dtype, (count, 4))])[0]
