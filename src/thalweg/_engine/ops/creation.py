"""Ops that make a tensor from sizes and scalars."""

import math

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, dtypes, sizes
from thalweg._engine.base.dtypes import FLOATS, INDICES, REALS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.rules import given_by_input, no_work, of_rank
from thalweg._engine.ops.shapes import iota_along, sizes_in
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building


def _affordable(view: Value) -> Value:
    """A filled tensor takes no memory, but one that could never be written out fails where it is asked for."""
    if view.size > arrays.most_bytes() // view.dtype.itemsize and not getattr(building(), "abstract", False):
        raise MemoryError(f"a tensor of shape {list(map(sizes.hint, view.shape))} is far beyond this machine's memory")
    return view


@raw_op(
    "Fill(dims: index_type, value: T) -> output: T",
    index_type=INDICES,
    ranks={"value": 0},
    shape=given_by_input(0),
    work=no_work,
)
def fill(dims: Value, value: Value) -> Value:
    return _affordable(p.broadcast_to(value, sizes_in(dims)))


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
    counted = p.iota(count, start.dtype)
    return counted if first == 0 and step == 1 else start + counted * delta


@raw_op(
    "LinSpace(start: T, stop: T, num: Tidx) -> output: T",
    T=FLOATS,
    Tidx=INDICES,
    ranks={"start": 0, "stop": 0, "num": 0},
    work=lambda start, stop, num: int(num.max(initial=0)),
    shape=of_rank(1),
    differentiable=False,
)
def lin_space(start: Value, stop: Value, num: Value) -> Value:
    count, first, last = p.to_sizes(num), p.widened(start), p.widened(stop)
    if count < 1:
        raise BadOperand(f"num must be positive, but is {count}")
    step = (last - first) / p.constant(sizes.larger(count - 1, 1), first.dtype)
    inside = first + p.iota(sizes.larger(count - 1, 0), first.dtype) * step
    return p.cast(p.concatenate([inside, p.reshape(first if count == 1 else last, (1,))], 0), start.dtype)


# The elements are zeros even without `init`.
@raw_op(
    "Empty(shape: int32) -> output: dtype",
    ranks={"shape": 1},
    shape=given_by_input(0),
    work=no_work,
    hints={"init": False},
    differentiable=False,
)
def empty(shape: Value, *, dtype: DType) -> Value:
    if dtype in (dtypes.resource, dtypes.variant):
        raise BadOperand(f"the dtype {dtype.name} has no zero")
    return _affordable(p.full(p.to_sizes(shape), b"" if dtype is dtypes.string else 0, dtype.numpy))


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
