"""Making tensors from sizes and scalars."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype, from_array
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor
from thalweg._top.values import cast, lone_element

# When the arguments of `range` differ in dtype, the latest of these wins.
_RANGE_DTYPES = (dtypes.int32, dtypes.int64, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)


def _refuse_layout(layout: Any) -> None:
    if layout is not None:
        raise errors.UnimplementedError(None, None, "The argument layout is not supported: Thalweg has no DTensor.")


def _zero(dtype: DType) -> Tensor:
    return from_array(np.array(b"" if dtype is dtypes.string else 0, dtype.numpy), dtype)


def _one(dtype: DType) -> Tensor:
    if not (dtype.is_numeric or dtype.is_bool):
        raise TypeError(f"The dtype {dtype.name} has no value one.")
    return from_array(np.array(1, dtype.numpy), dtype)


def fill(dims: Any, value: Any, name: str | None = None, layout: Any = None) -> Tensor:
    """A tensor of shape `dims` in which every element is the scalar `value`. It takes no memory for the repeats."""
    _refuse_layout(layout)
    return raw.Fill(dims, lone_element(value), name=name)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Tensor:
    """A tensor of zeros, False or empty strings."""
    return fill(shape, _zero(as_dtype(dtype)), name or "zeros", layout)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Tensor:
    """A tensor of ones, or of True."""
    return fill(shape, _one(as_dtype(dtype)), name or "ones", layout)


def _like(op: Any, make: Callable[..., Tensor], x: Any, dtype: Any, name: str | None) -> Tensor:
    """A static shape spares `x` from being read or computed, so the result can be a variable's initial value."""
    if type(x) is not EagerTensor and isinstance(x, Operand) and x.dtype.is_numeric and x.shape.is_fully_defined():
        return make(x.shape, x.dtype if dtype is None else dtype, name)
    return op(x, name=name) if dtype is None else make(raw.Shape(x), dtype, name)


def zeros_like(input: Any, dtype: Any = None, name: str | None = None, layout: Any = None) -> Tensor:
    """Zeros in the shape of `input`, and by default of its dtype."""
    _refuse_layout(layout)
    return _like(raw.ZerosLike, zeros, input, dtype, name)


def ones_like(input: Any, dtype: Any = None, name: str | None = None, layout: Any = None) -> Tensor:
    """Ones in the shape of `input`, and by default of its dtype."""
    _refuse_layout(layout)
    return _like(raw.OnesLike, ones, input, dtype, name)


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range") -> Tensor:
    """The numbers from `start` up to, but not including, `limit`, in steps of `delta`. `range(n)` starts at 0."""
    given = [*map(lone_element, (0, start, delta) if limit is None else (start, limit, delta))]
    found = [first_dtype(x) or convert_to_tensor(x).dtype for x in given]
    if dtype is None:
        if not set(found) <= set(_RANGE_DTYPES):
            raise TypeError(f"tf.range can't choose a dtype for {', '.join(d.name for d in found)}. Give it one.")
        dtype = max(found, key=_RANGE_DTYPES.index)
    dtype = as_dtype(dtype)
    if dtype.is_floating and all(d.is_integer for d in found):
        # Counting in integers is exact, and keeps a length that comes from a shape compilable.
        return cast(raw.Range(*(cast(x, dtypes.int64) for x in given)), dtype, name)
    bounds = (cast(x, dtype) if hasattr(x, "dtype") else convert_to_tensor(x, dtype) for x in given)
    return raw.Range(*bounds, name=name)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Adds an axis of size `depth` (by default, last) that holds `on_value` at each index and `off_value` elsewhere.

    The values default to one and zero. An index outside [0, depth) gives only `off_value`.
    """
    on, off = (None if x is None else convert_to_tensor(x, dtype_hint=dtype) for x in (on_value, off_value))
    found = {x.dtype for x in (on, off) if x is not None} | (set() if dtype is None else {as_dtype(dtype)})
    if len(found) > 1:
        raise TypeError(f"on_value, off_value and dtype must agree, but give {sorted(d.name for d in found)}.")
    dtype = found.pop() if found else dtypes.float32
    on, off = _one(dtype) if on is None else on, _zero(dtype) if off is None else off
    return raw.OneHot(indices, cast(depth, dtypes.int32), on, off, axis=axis, name=name)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, which need not be square, or a batch of them."""
    matrix = one_hot(range(num_rows), num_rows if num_columns is None else num_columns, dtype=dtype, name=name)
    if batch_shape is None:
        return matrix
    batch = cast(convert_to_tensor(batch_shape, dtype_hint=dtypes.int32), dtypes.int32)
    return raw.BroadcastTo(matrix, raw.ConcatV2([batch, raw.Shape(matrix)], 0))


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None) -> Tensor:
    """Adds a last axis of size `maxlen` (by default, the greatest length) that is true before each length."""
    lengths = convert_to_tensor(lengths)
    maxlen = raw.Maximum(raw.Max(raw.Reshape(lengths, [-1]), 0), 0) if maxlen is None else convert_to_tensor(maxlen)
    if maxlen.ndim:
        raise ValueError(f"maxlen must be a scalar, but has shape {maxlen.shape}.")
    positions = range(maxlen if maxlen.dtype in _RANGE_DTYPES else cast(maxlen, dtypes.int64))
    return cast(raw.Less(positions, cast(raw.ExpandDims(lengths, -1), positions.dtype), name=name), dtype)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: Any = 0) -> Tensor:
    """`num` evenly spaced values from `start` to exactly `stop`, along a new axis. Integers give float64."""
    start = convert_to_tensor(start)
    stop = convert_to_tensor(stop, start.dtype)
    if start.dtype.is_integer:
        start, stop = cast(start, dtypes.float64), cast(stop, dtypes.float64)
    shape = raw.Shape(stop - start)  # compiled code never computes the difference
    start, stop = (raw.ExpandDims(raw.BroadcastTo(x, shape), axis) for x in (start, stop))
    span, rank = stop - start, raw.Rank(start) if start.ndim is None else start.ndim
    num = cast(convert_to_tensor(num, dtype_hint=dtypes.int32), dtypes.int32)
    along = one_hot(convert_to_tensor(axis) % rank, rank, dtype=dtypes.int32) * (num - 1) + 1
    steps = raw.Reshape(range(num), along)
    inside = start + span / cast(raw.Maximum(num - 1, 1), span.dtype) * cast(steps, span.dtype)
    return raw.SelectV2(raw.Equal(steps, 0), start, raw.SelectV2(raw.Equal(steps, num - 1), stop, inside), name=name)


def meshgrid(*args: Any, **kwargs: Any) -> list[Tensor]:
    """For each vector, a grid that has it along an axis of its own.

    The keywords are `name` and `indexing`: "ij", or the default "xy", which swaps the first two axes.
    """
    indexing, name = kwargs.pop("indexing", "xy"), kwargs.pop("name", "meshgrid")
    if kwargs:
        raise TypeError(f"tf.meshgrid has no arguments {sorted(kwargs)}.")
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing must be "xy" or "ij", not {indexing!r}.')
    vectors = [raw.Reshape(x, [-1]) for x in args]
    axes = [axis for axis, _ in enumerate(vectors)]
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = convert_to_tensor([raw.Size(vectors[axis]) for axis in axes], dtypes.int32)
    lines = [raw.Reshape(x, [-1] + [1] * (len(axes) - 1 - axis)) for x, axis in zip(vectors, axes)]
    return [raw.BroadcastTo(line, shape, name=name) for line in lines]
