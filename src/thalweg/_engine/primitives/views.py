"""Primitives that rearrange elements. Compiled, they only change how the next kernel addresses memory.

Each function checks its arguments, so neither NumPy nor native code sees a view that reaches outside its operand.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import UNKNOWN, Shape, Size
from thalweg._engine.primitives.graph import Kind, Primitive, Value, building


def _view(name: str, numpy: Callable[..., Any], shape: Callable[..., Shape]) -> Primitive:
    return Primitive(name, numpy, lambda x, **params: (x.dtype, shape(x.shape, **params)), Kind.VIEW, on_sizes=numpy)


def slices(starts: Shape, shape: Shape, steps: Sequence[int]) -> tuple[Any, ...]:
    """A strided slice as NumPy's index."""
    index = []
    for start, size, step in zip(starts, shape, steps):
        stop = start + size * step
        index.append(slice(start, stop if stop >= 0 else None, step))
    return (*index, ...)


def _slice(x: Value, starts: Shape, shape: Shape, steps: tuple[int, ...]) -> Value:
    return x[slices(starts, shape, steps)]


def _is_buffer(x: Value) -> bool:
    """Whether `np.ndarray` can make views of it, which it does several times faster than NumPy's stride tricks."""
    return x.flags.c_contiguous and x.size and not x.dtype.hasobject


def _broadcast(x: Value, shape: Shape) -> Value:
    x = np.asarray(x)
    if x.shape == shape:
        return x
    if x.size == 1 and x.ndim <= len(shape) and not x.dtype.hasobject:
        return np.ndarray(shape, x.dtype, x, 0, (0,) * len(shape))
    if (extra := len(shape) - x.ndim) >= 0 and _is_buffer(x):
        strides = [0] * extra
        for size, wanted, stride in zip(x.shape, shape[extra:], x.strides):
            if size not in (1, wanted):
                break
            strides.append(0 if size == 1 else stride)
        else:
            return np.ndarray(shape, x.dtype, x, 0, strides)
    return np.broadcast_to(x, shape)


def _windows(x: Value, axis: int, count: Size, taps: Size, stride: int, dilation: int) -> Value:
    step = x.strides[axis]
    strides = (*x.strides[:axis], step * stride, step * dilation, *x.strides[axis + 1 :])
    shape = _windows_shape(x.shape, axis, count, taps)
    if _is_buffer(x):
        return np.ndarray(shape, x.dtype, x, 0, strides)
    return np.lib.stride_tricks.as_strided(x, shape, strides, writeable=False)


def _windows_shape(shape: Shape, axis: int, count: Size, taps: Size, **_: int) -> Shape:
    return (*shape[:axis], count, taps, *shape[axis + 1 :])


RESHAPE = _view("reshape", lambda x, shape: x.reshape(shape), lambda _, shape: shape)
TRANSPOSE = _view("transpose", lambda x, order: x.transpose(order), lambda old, order: tuple(old[i] for i in order))
BROADCAST = _view("broadcast", _broadcast, lambda _, shape: shape)
SLICE = _view("slice", _slice, lambda _, starts, shape, steps: shape)
WINDOWS = _view("windows", _windows, _windows_shape)


def axis_of(axis: int, rank: int) -> int:
    """An axis that may count from the end, as one that doesn't."""
    axis = int(axis)
    if not -rank <= axis < rank:
        raise BadOperand(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def checked_shape(shape: Sequence[Size]) -> Shape:
    """The shape as a tuple, if it is one that a tensor can have."""
    count = 1
    for size in shape:
        if size < 0:
            raise BadOperand(f"shape {list(shape)} has a negative size")
        if type(size) is int and size:
            count *= size
    if count >= 2**56:
        raise BadOperand(f"shape {list(shape)} has too many elements")
    return tuple(shape)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    """The same elements, in the same order, in a shape that has no -1."""
    count = math.prod(shape)
    if type(x) is np.ndarray and building() is None and count == x.size:
        return x.reshape(shape)
    if count is not UNKNOWN and x.size is not UNKNOWN and count != x.size:
        raise BadOperand(f"the {x.size} elements of shape {list(x.shape)} don't fit shape {list(shape)}")
    return RESHAPE(x, shape=tuple(shape))


def expand_dims(x: Value, axis: int) -> Value:
    """Inserts an axis of size 1."""
    axis = axis_of(axis, x.ndim + 1)
    return RESHAPE(x, shape=(*x.shape[:axis], 1, *x.shape[axis:]))


def transpose(x: Value, order: Sequence[int]) -> Value:
    """Puts the operand's axis `order[i]` at position `i`."""
    if sorted(order) != list(range(x.ndim)):
        raise BadOperand(f"{list(order)} is not an ordering of {x.ndim} axes")
    return TRANSPOSE(x, order=tuple(order))


def matrix_transpose(x: Value) -> Value:
    """Swaps the last two axes."""
    return TRANSPOSE(x, order=(1, 0)) if x.ndim == 2 else move_axis(x, -1, -2)


def move_axis(x: Value, source: int, target: int) -> Value:
    """Moves one axis, and keeps the order of the others."""
    order = list(range(x.ndim))
    order.insert(axis_of(target, x.ndim), order.pop(axis_of(source, x.ndim)))
    return TRANSPOSE(x, order=tuple(order))


def broadcast_to(x: Value, shape: Sequence[Size]) -> Value:
    """Repeats along new leading axes and axes of size 1."""
    shape = checked_shape(shape)
    if x.ndim:
        shape = sizes.merge(sizes.broadcast(x.shape, shape), shape, "the result and the target shape")
    return BROADCAST(x, shape=shape)


def strided_slice(x: Value, starts: Sequence[Size], shape: Sequence[Size], steps: Sequence[int]) -> Value:
    """Along each axis, takes `shape[i]` elements, `steps[i]` apart, from `starts[i]` on. A step may be negative."""
    assert len(starts) == len(shape) == len(steps) == x.ndim
    for axis, (start, size, step, limit) in enumerate(zip(starts, checked_shape(shape), steps, x.shape)):
        if size > 0 and any(i < 0 or i >= limit for i in (start, start + (size - 1) * step)):
            raise BadOperand(f"{size} elements from index {start} don't fit in axis {axis}, of size {limit}")
    starts = [0 if size == 0 else start for start, size in zip(starts, shape)]
    steps = [1 if size == 0 else step for step, size in zip(steps, shape)]
    return SLICE(x, starts=tuple(starts), shape=tuple(shape), steps=tuple(steps))


def slice_axis(x: Value, axis: int, start: Size, size: Size, step: int = 1) -> Value:
    """`strided_slice` along one axis."""
    if building() is None and step == 1 and axis >= 0 and 0 <= start < start + size <= x.shape[axis]:
        return x[(slice(None),) * axis + (slice(start, start + size),)]
    starts, shape, steps = [0] * x.ndim, list(x.shape), [1] * x.ndim
    starts[axis], shape[axis], steps[axis] = start, size, step
    return strided_slice(x, starts, shape, steps)


def reverse(x: Value, axis: int) -> Value:
    """Reverses one axis."""
    return slice_axis(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def windows(x: Value, axis: int, count: Size, taps: Size, stride: int = 1, dilation: int = 1) -> Value:
    """Replaces an axis by two, of sizes `count` and `taps`: `result[i, j] = x[i * stride + j * dilation]`."""
    assert stride > 0 and dilation > 0
    checked_shape((count, taps))
    if count > 0 and taps > 0 and (count - 1) * stride + (taps - 1) * dilation >= x.shape[axis]:
        raise BadOperand(f"{count} windows of size {taps} don't fit in axis {axis}, of size {x.shape[axis]}")
    return WINDOWS(x, axis=axis, count=count, taps=taps, stride=stride, dilation=dilation)
