"""Projective transforms of images. A transform's eight numbers map each new pixel to its place in the old image."""

from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.resampling import new_size, pixels_at, resizing_work
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value

_Interpolation = Literal["NEAREST", "BILINEAR"]
_FillMode = Literal["CONSTANT", "REFLECT", "WRAP", "NEAREST"]
_INPUTS = "images: dtype, transforms: float32, output_shape: int32"
_COMMON: dict[str, Any] = {
    "dtype": REALS,
    "ranks": {"images": 4, "transforms": 2, "output_shape": 1, "fill_value": 0},
    "work": lambda images, transforms, size, *_, **attrs: 16 * resizing_work(images, size),
}


def _clamped(x: Value, last: Value) -> Value:
    """NaN becomes 0."""
    return p.select(x > 0, p.minimum(x, last), p.constant(0, np.float32))


def _folded(x: Value, size: Size, fill_mode: str) -> Value:
    """Positions outside an axis, brought into it as the mode says."""
    if fill_mode == "CONSTANT":
        return x
    length = p.constant(size, np.float32)
    if fill_mode == "REFLECT":
        x = p.select(x < 0, -x - 1, x)
        x = x - p.floor(p.maximum(x, 0) / (2 * length)) * (2 * length)
        x = p.select(x < length, x, 2 * length - x - 1)
    elif fill_mode == "WRAP":  # as in TensorFlow, turns are counted in the distance from the first pixel to the last
        turns = p.floor(p.absolute(x) / p.maximum(length - 1, 1))
        x = p.select(x < 0, x + length * (turns + 1), p.select(x > length - 1, x - length * turns, x))
    return _clamped(x, length - 1)


def _rounded(x: Value) -> Value:
    """Halves go away from zero."""
    whole = p.floor(x)
    return p.select(p.select(x < 0, x - whole > 0.5, x - whole >= 0.5), whole + 1, whole)


def _warp(images: Value, transforms: Value, size: Value, fill: Value, interpolation: str, fill_mode: str) -> Value:
    (batch, height, width, _), (rows, columns) = images.shape, new_size(images, size)
    count, _ = sizes.merge(transforms.shape, (transforms.shape[0], 8), "the shape of transforms and [images or 1, 8]")
    if (count > 1 or count < 1) and (count > batch or count < batch):
        raise BadOperand(f"there are {count} transforms for {batch} images")
    terms = [p.reshape(p.slice_axis(transforms, 1, i, 1), (count, 1, 1, 1)) for i in range(8)]
    new_y = p.reshape(p.iota(rows, np.float32), (1, rows, 1, 1))
    new_x = p.reshape(p.iota(columns, np.float32), (1, 1, columns, 1))
    depth = terms[6] * new_x + terms[7] * new_y + 1
    x, y = (
        _folded((a * new_x + b * new_y + c) / depth, length, fill_mode)
        for (a, b, c), length in ((terms[:3], width), (terms[3:6], height))
    )
    fill, which = p.cast(fill, images.dtype), p.iota(batch, np.int64)

    def at(y: Value, x: Value) -> Value:
        row, column = _clamped(y, p.constant(height - 1, np.float32)), _clamped(x, p.constant(width - 1, np.float32))
        found = pixels_at(images, which, p.cast(row, np.int64), p.cast(column, np.int64))
        return p.select(p.equal(row, y) & p.equal(column, x), found, fill)

    if interpolation == "NEAREST":
        warped = at(_rounded(y), _rounded(x))
    else:
        top, left = p.floor(y), p.floor(x)
        upper, lower = (
            (left + 1 - x) * p.cast(at(row, left), np.float32) + (x - left) * p.cast(at(row, left + 1), np.float32)
            for row in (top, top + 1)
        )
        warped = p.cast((top + 1 - y) * upper + (y - top) * lower, images.dtype)
    return p.select(p.equal(depth, 0), fill, warped)


@raw_op(f"ImageProjectiveTransformV2({_INPUTS}) -> transformed_images: dtype", **_COMMON)
def transform_v2(*operands: Value, interpolation: _Interpolation, fill_mode: _FillMode = "CONSTANT") -> Value:
    images, transforms, output_shape = operands
    return _warp(images, transforms, output_shape, p.constant(0, np.float32), interpolation, fill_mode)


@raw_op(f"ImageProjectiveTransformV3({_INPUTS}, fill_value: float32) -> transformed_images: dtype", **_COMMON)
def transform_v3(*operands: Value, interpolation: _Interpolation, fill_mode: _FillMode = "CONSTANT") -> Value:
    images, transforms, output_shape, fill_value = operands
    return _warp(images, transforms, output_shape, fill_value, interpolation, fill_mode)


@transform_v2.gradient
@transform_v3.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    """TensorFlow's convention: the gradient is warped back. That is exact only if pixels map one to one."""
    images, transforms = op.inputs[:2]
    matrices = raw.Reshape(raw.PadV2(transforms, [[0, 0], [0, 1]], 1.0), [-1, 3, 3])
    inverses = raw.Reshape(raw.MatrixInverse(matrices), [-1, 9])
    return transform_v2(grad, inverses[:, :8] / inverses[:, 8:], shape_of(images)[1:3], **op.bound.parameters)
