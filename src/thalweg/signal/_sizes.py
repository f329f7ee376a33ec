"""Lengths that are ints where they are known, and int32 scalars where they only are once a graph runs."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.context import entered
from thalweg._engine.core.conversion import convert_to_tensor, from_array
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops.shapes import shape_of, size_of

Length = Any  # an int or a tensor
Lengths = Any  # a list of those, or a vector if even their number is unknown


def integer(value: Any, what: str, least: int | None = None) -> Length:
    """An argument as a checked length."""
    if type(value) is not int:
        value = convert_to_tensor(value)
        if value.shape.rank or not value.dtype.is_integer:
            raise ValueError(f"{what} must be one integer, but is {value.dtype.name} of shape {value.shape}.")
        if (known := static_value(value)) is None:
            value = raw.Reshape(tf.cast(value, dtypes.int32), [])
            if least is None:
                return value
            with tf.control_dependencies([raw.Assert(value >= least, [f"{what} must be at least {least}:", value])]):
                return raw.Maximum(value, least)  # or a fault in some shape would be reported first
        value = int(known)
    if least is not None and value < least:
        raise ValueError(f"{what} must be at least {least}, but is {value}.")
    return value


def larger(a: Length, b: Length) -> Length:
    """`max` for lengths."""
    return max(a, b) if type(a) is int and type(b) is int else raw.Maximum(a, b)


def ceil_div(a: Length, b: Length) -> Length:
    """The quotient, rounded up."""
    return (a + b - 1) // b


def around(x: Tensor, axis: Length) -> tuple[Lengths, Length, Lengths]:
    """The sizes before an axis, its own, and those after it."""
    rank = x.shape.rank
    if rank is None or type(axis) is not int:
        shape = shape_of(x)
        return shape[:axis], shape[axis], shape[axis:][1:]
    if not -rank <= axis < rank:
        raise IndexError(f"The axis {axis} is out of range for rank {rank}.")
    sizes = [size_of(x, i) if size is None else size for i, size in enumerate(x.shape)]
    return sizes[:axis], sizes[axis], sizes[axis:][1:]


def product(sizes: Lengths) -> Length:
    """How many elements these sizes span."""
    return math.prod(sizes) if type(sizes) is list else raw.Prod(sizes, 0)


def reshaped(x: Tensor, *parts: Lengths) -> Tensor:
    """Reshapes to the sizes of all the parts."""
    if all(type(part) is list for part in parts):
        return raw.Reshape(x, [size for part in parts for size in part])
    return raw.Reshape(x, raw.ConcatV2(list(parts), 0))


def resized(x: Tensor, length: Length, axis: int = -1, fill: Any = None) -> Tensor:
    """Crops or pads the end of an axis, which counts from the last."""
    missing, rank = length - size_of(x, axis), x.shape.rank
    is_static = type(missing) is int
    if not is_static or missing > 0:
        widths = [[0, larger(missing, 0)]] + [[0, 0]] * ~axis
        if rank is None:
            widths = raw.ConcatV2([tf.zeros([raw.Rank(x) + axis, 2], dtypes.int32), widths], 0)
        else:
            widths = [[0, 0]] * (rank + axis) + widths
        x = raw.Pad(x, widths) if fill is None else raw.PadV2(x, widths, fill)
    if not is_static or missing < 0:
        x = x[..., :length, *[slice(None)] * ~axis]
    if not is_static and type(length) is int and rank is not None:
        x.set_shape([None] * (rank + axis) + [length] + [None] * ~axis)
    return x


def positions(count: Length) -> Tensor:
    """0, 1, ..., count - 1 in float64."""
    return raw.Cast(raw.Range(0, count, 1), DstT=dtypes.float64)


def double(value: Any) -> Tensor:
    """A number or a tensor in float64."""
    return tf.cast(convert_to_tensor(value, dtype_hint=dtypes.float64), dtypes.float64)


def floating(dtype: Any) -> DType:
    """An argument that must be a float dtype."""
    if not (dtype := as_dtype(dtype)).is_floating:
        raise ValueError(f"dtype must be a floating-point type, not {dtype.name}.")
    return dtype


def table(formula: Callable[..., Tensor], dtype: DType, *arguments: Any) -> Tensor:
    """A formula in double precision, rounded to a dtype. With no tensor as an argument, it is a remembered constant."""
    if all(isinstance(argument, int | float | np.number) for argument in arguments):
        return from_array(_evaluated(formula, dtype, *arguments), dtype)
    return tf.cast(formula(*arguments), dtype)


@functools.lru_cache(maxsize=64, typed=True)
def _evaluated(formula: Callable[..., Tensor], dtype: DType, *arguments: Any) -> Array:
    with entered(None):
        return tf.cast(formula(*arguments), dtype).numpy()
