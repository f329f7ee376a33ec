"""Ops that make a tensor from sizes and scalars."""

import math

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import INDICES, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.rules import given_by_input, no_work, of_rank
from thalweg._engine.ops.shapes import iota_along, sizes_in
from thalweg._engine.primitives import Value


@raw_op(
    "Fill(dims: index_type, value: T) -> output: T",
    index_type=INDICES,
    ranks={"value": 0},
    shape=given_by_input(0),
    work=no_work,
)
def fill(dims: Value, value: Value) -> Value:
    return p.broadcast_to(value, sizes_in(dims))


@fill.gradient
def _(op: Applied, grad: Tensor) -> tuple[None, Tensor]:
    return None, unbroadcast(grad, op.inputs[1])


@raw_op(
    "Range(start: Tidx, limit: Tidx, delta: Tidx) -> output: Tidx",
    Tidx=REALS - {dtypes.uint8},
    ranks={"start": 0, "limit": 0, "delta": 0},
    shape=of_rank(1),
    differentiable=False,
)
def range_(start: Value, limit: Value, delta: Value) -> Value:
    floating = p.is_float(start)
    first, stop, step = (p.to_array(x)[()] if floating else p.to_sizes(x) for x in (start, limit, delta))
    if step == 0 or (step > 0 and first > stop) or (step < 0 and first < stop):
        raise BadOperand(f"steps of {step} don't lead from {first} to {stop}")
    if floating:
        with np.errstate(all="ignore"):
            steps = (stop - first) / step  # in the operands' precision, which decides whether `limit` is reached
        if not math.isfinite(steps):
            raise BadOperand(f"the number of steps of {step} from {first} to {stop} is not finite")
        count = math.ceil(steps)
    else:
        count = -((first - stop) // step)
    return start + p.iota(count, start.dtype) * delta


@raw_op(
    "OneHot(indices: TI, depth: int32, on_value: T, off_value: T) -> output: T",
    TI=INDICES | {dtypes.int8, dtypes.uint8},
    ranks={"depth": 0, "on_value": 0, "off_value": 0},
    work=lambda indices, depth, *_, axis: indices.size * int(depth.max(initial=0)),
    differentiable=False,
)
def one_hot(indices: Value, depth: Value, on_value: Value, off_value: Value, *, axis: int = -1) -> Value:
    if axis < -1:
        raise BadOperand(f"the axis must be -1 or count from the front, but is {axis}")
    axis = p.axis_of(axis, indices.ndim + 1)
    classes = p.to_sizes(depth)
    labels = p.expand_dims(indices if indices.dtype.itemsize > 1 else p.cast(indices, np.int32), axis)
    return p.select(p.equal(labels, iota_along(axis, labels.ndim, classes, labels.dtype)), on_value, off_value)
