"""Slices, and the `[]` operator that builds them."""

import math
import operator
from collections.abc import Sequence
from types import EllipsisType, NoneType
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import INDICES
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import UNKNOWN, Shape, Size
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor, static_value
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.gathering import ANY_INDICES, take
from thalweg._engine.ops.masking import masked
from thalweg._engine.ops.rules import like_input, no_work, shape_held_by
from thalweg._engine.ops.shapes import shape_of
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import Node, require_abstract

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_BOUNDS_ARE_VECTORS = {"begin": 1, "end": 1, "strides": 1}


class _Run(NamedTuple):
    """The elements taken along one axis."""

    start: Size
    size: Size
    step: int = 1
    late: Value = None  # an int64 scalar, already checked, that replaces a start which is only known at run time


def _entries(vector: Value, count: Size) -> list[Size]:
    """Like `p.to_sizes`, but gives `UNKNOWN` for run-time values even when compiling."""
    if type(vector) is not Node:
        return vector.tolist()
    return [UNKNOWN] * int(count) if vector.known is None else vector.known.tolist()


def _late_entry(vector: Value, position: int) -> Value:
    return p.cast(p.reshape(p.slice_axis(vector, 0, position, 1), ()), np.int64)


def _cut(x: Value, runs: Sequence[_Run]) -> Value:
    early = [run if run.late is None else _Run(0, length) for run, length in zip(runs, x.shape)]
    x = p.strided_slice(x, [r.start for r in early], [r.size for r in early], [r.step for r in early])
    for axis, run in enumerate(runs):
        if run.late is not None:
            x = take(x, run.late + p.iota(run.size, np.int64), axis)
    return x


def _sliced_shape(input: Tensor, begin: Tensor, size: Tensor) -> Any:
    held = shape_held_by(size)
    return [None] * input.shape.rank if held is None and input.shape.rank is not None else held


@raw_op(
    "Slice(input: T, begin: Index, size: Index) -> output: T",
    Index=INDICES,
    ranks={"begin": 1, "size": 1},
    shape=_sliced_shape,
    work=no_work,
)
def slice_(input: Value, begin: Value, size: Value) -> Value:
    if begin.size != input.ndim or size.size != input.ndim:
        raise BadOperand(f"begin and size must each have one element for each of the {input.ndim} axes")
    runs = []
    for axis, (start, count, length) in enumerate(zip(_entries(begin, input.ndim), p.to_sizes(size), input.shape)):
        if type(count) is int and count == -1:
            if start is UNKNOWN:
                require_abstract()
            count = length - start
        if start < 0 or count < 0 or count > length or start + count > length:
            raise BadOperand(f"{count} elements from index {start} don't fit in axis {axis}, of size {length}")
        late = None
        if start is UNKNOWN:
            late, last = _late_entry(begin, axis), p.constant(length - count, np.int64)
            p.check((late >= 0) & (late <= last), f"axis {axis} starts at {{}}, which is outside [0, {{}}]", late, last)
        runs.append(_Run(start, count, 1, late))
    return _cut(input, runs)


@slice_.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, begin, size = op.inputs
    shape = shape_of(x)
    if static_value(begin) is None:  # a Pad by run-time widths would have no static shape, and so not compile
        count = raw.Size(x)
        places = raw.Slice(raw.Reshape(raw.Range(0, count, 1), shape), begin, size)
        return raw.Reshape(raw.UnsortedSegmentSum(grad, places, count), shape)
    before = raw.Cast(begin, DstT=dtypes.int32)
    return raw.Pad(grad, raw.Pack([before, shape - before - shape_of(grad)], axis=1))


def _range_run(first: Size | None, stop: Size | None, step: Size, length: Size) -> _Run:
    """What `first:stop:step` takes, by Python's rules."""
    if not sizes.is_known((first, stop, step)):
        require_abstract()
        return _Run(UNKNOWN, UNKNOWN)
    step = int(step)
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def clamped(bound: Size) -> Size:
        return sizes.larger(bound + length, low) if bound < 0 else sizes.smaller(bound, high)

    first = (low if step > 0 else high) if first is None else clamped(first)
    stop = (high if step > 0 else low) if stop is None else clamped(stop)
    count = sizes.larger(sizes.ceil_div(stop - first if step > 0 else first - stop, abs(step)), 0)
    return _Run(first, count, 1 if count == 1 else step)  # a huge step would overflow a stride


def _index_run(index: Size, length: Size, begin: Value, position: int) -> _Run:
    problem = "index {} is out of range for an axis of size {}"
    if index is UNKNOWN:
        late, limit = _late_entry(begin, position), p.constant(length, np.int64)
        p.check((late >= -limit) & (late < limit), problem, late, limit)
        return _Run(UNKNOWN, 1, 1, p.select(late < 0, late + limit, late))
    if index < -length or index >= length:
        raise BadOperand(problem.format(index, length))
    return _Run(index + length if index < 0 else index, 1)


def _resolve(shape: Shape, begin: Value, end: Value, strides: Value, *masks: int) -> tuple[list[_Run], list[Size]]:
    """What a strided slice takes along each axis, and the shape of its result."""
    what = "the shapes of begin, end and strides"
    (count,) = sizes.merge(sizes.merge(begin.shape, end.shape, what), strides.shape, what)
    entries = list(zip(*(_entries(vector, count) for vector in (begin, end, strides))))
    open_begin, open_end, ellipsis, new, shrink = (mask & (1 << len(entries)) - 1 for mask in masks)
    if ellipsis.bit_count() > 1:
        raise BadOperand("a slice can have only one ellipsis")
    spare = len(shape) - len(entries) + (ellipsis | new).bit_count()
    if spare < 0:
        raise BadOperand(f"{len(shape) - spare} indices are too many for rank {len(shape)}")
    if not ellipsis:
        ellipsis = 1 << len(entries)
        entries.append((0, 0, 1))
    runs: list[_Run] = []
    result: list[Size] = []
    for position, (first, stop, step) in enumerate(entries):
        bit, axis = 1 << position, len(runs)
        if ellipsis & bit:
            runs += [_Run(0, length) for length in shape[axis : axis + spare]]
            result += shape[axis : axis + spare]
        elif new & bit:
            result.append(1)
        elif step == 0 or (shrink & bit and step < 0):
            raise BadOperand(f"the stride of axis {axis} can't be {step}")
        elif shrink & bit:
            runs.append(_index_run(first, shape[axis], begin, position))
        else:
            first, stop = None if open_begin & bit else first, None if open_end & bit else stop
            runs.append(_range_run(first, stop, step, shape[axis]))
            result.append(runs[-1].size)
    return runs, result


@raw_op(
    "StridedSlice(input: T, begin: Index, end: Index, strides: Index) -> output: T",
    Index=ANY_INDICES,
    ranks=_BOUNDS_ARE_VECTORS,
    work=no_work,
)
def strided_slice(
    input: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    runs, shape = _resolve(input.shape, begin, end, strides, *masks)
    return p.reshape(_cut(input, runs), shape)


@strided_slice.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    x, *bounds = op.inputs
    shape = shape_of(x)
    if bounds[0].dtype is not dtypes.int32:
        shape, *bounds = (raw.Cast(vector, DstT=dtypes.int64) for vector in (shape, *bounds))
    return raw.StridedSliceGrad(shape, *bounds, grad, **op.bound.parameters)


@raw_op(
    "StridedSliceGrad(shape: Index, begin: Index, end: Index, strides: Index, dy: T) -> output: T",
    Index=INDICES,
    ranks={"shape": 1, **_BOUNDS_ARE_VECTORS},
    shape=lambda shape, *_, **masks: shape_held_by(shape),
)
def strided_slice_grad(
    shape: Value,
    begin: Value,
    end: Value,
    strides: Value,
    dy: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    whole = p.checked_shape(p.to_sizes(shape))
    runs, sliced = _resolve(whole, begin, end, strides, *masks)
    sizes.merge(tuple(sliced), dy.shape, "the shapes of the slice and of dy")
    result = p.embed(
        p.reshape(dy, [run.size for run in runs]),
        0,
        [run.start if run.late is None else 0 for run in runs],
        [length if run.late is None else 1 for run, length in zip(runs, whole)],
        [run.step for run in runs],
    )
    for axis, run in enumerate(runs):
        if run.late is not None:
            # As a scatter, which the compiler adds straight to a running total.
            before, after = result.shape[:axis], result.shape[axis + 1 :]
            outer, rows = math.prod(before), p.reshape(result, (math.prod(before), math.prod(after)))
            places = p.iota(outer, np.int64) * p.constant(whole[axis], np.int64) + run.late
            result = p.reshape(
                p.segment_sum(rows, places, outer * whole[axis], distinct=True), (*before, whole[axis], *after)
            )
    return result


@strided_slice_grad.gradient
def _(op: Applied, grad: Tensor) -> tuple[Tensor | None, ...]:
    return None, None, None, None, raw.StridedSlice(grad, *op.inputs[1:4], **op.bound.parameters)


def with_slice(x: Value, begin: Value, end: Value, strides: Value, value: Value, *masks: int) -> Value:
    """`x`, with the value broadcast into a strided slice of it."""
    runs, shape = _resolve(x.shape, begin, end, strides, *masks)
    if value.ndim > len(shape) and all(size == 1 for size in value.shape[: value.ndim - len(shape)]):
        value = p.reshape(value, value.shape[value.ndim - len(shape) :])
    if value.ndim > len(shape) or any(
        a != 1 and a != b and b is not UNKNOWN for a, b in zip(value.shape[::-1], shape[::-1])
    ):
        raise BadOperand(f"a value of shape {list(value.shape)} doesn't fit a slice of shape {shape}")
    places, count = p.constant(0, np.int64), math.prod(shape)
    for run, length in zip(runs, x.shape):
        start = p.constant(run.start, np.int64) if run.late is None else run.late
        taken = start + p.iota(run.size, np.int64) * run.step
        places = p.expand_dims(places, -1) * p.constant(length, np.int64) + taken
    rows = p.reshape(p.broadcast_to(value, shape), (count, 1))
    return p.reshape(p.scatter(p.reshape(x, (x.size, 1)), p.reshape(places, (count,)), rows, add=False), x.shape)


@raw_op(
    "TensorStridedSliceUpdate(input: T, begin: Index, end: Index, strides: Index, value: T) -> output: T",
    Index=INDICES,
    ranks=_BOUNDS_ARE_VECTORS,
    shape=like_input(0),
)
def strided_slice_update(
    input: Value,
    begin: Value,
    end: Value,
    strides: Value,
    value: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return with_slice(input, begin, end, strides, value, *masks)


@strided_slice_update.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    (_, *bounds, value), masks = op.inputs, op.bound.parameters

    def of_value() -> Tensor:
        part = strided_slice(grad, *bounds, **masks)
        return unbroadcast(raw.BroadcastTo(part, raw.BroadcastArgs(shape_of(part), shape_of(value))), value)

    return lambda: strided_slice_update(grad, *bounds, raw.ZerosLike(value), **masks), None, None, None, of_value


_PLAIN_KEYS = frozenset({int, slice, NoneType, EllipsisType})


def getitem(x: Operand, key: Any) -> Tensor:
    """`x[key]`, where each part of the key is an integer, a scalar integer tensor, a slice, None or an ellipsis.

    The whole key may also be a boolean mask.
    """
    parts = key if type(key) is tuple else (key,)
    tensor = x if type(x) is EagerTensor else convert_to_tensor(x)
    if type(tensor) is EagerTensor and context.plain and _PLAIN_KEYS.issuperset(map(type, parts)):
        try:  # an ellipsis makes NumPy give an array even at rank 0
            return EagerTensor(tensor._array[parts if ... in parts else (*parts, ...)], tensor._dtype)
        except (IndexError, TypeError, ValueError):
            pass  # the general path raises the proper error
    if _is_mask(key):
        return masked(tensor, convert_to_tensor(key))
    bounds, masks = encode_key(key)
    return raw.StridedSlice(tensor, *bounds, name="strided_slice", **masks)


def encode_key(key: Any) -> tuple[list[Tensor], dict[str, Any]]:
    """An index as the begin, end and strides of a strided slice, and its masks."""
    parts = key if type(key) is tuple else (key,)
    if isinstance(key, list) and any(isinstance(part, slice | NoneType | EllipsisType) for part in key):
        parts = tuple(key)  # as TensorFlow reads any list; a list of integers is refused, since NumPy gathers by it
    rows, masks = [], dict.fromkeys(MASKS, 0)
    for position, part in enumerate(parts):
        row, flags = _encode(part)
        rows.append(row)
        for flag in flags:
            masks[flag] |= 1 << position
    wide = any(_needs_64_bits(bound) for row in rows for bound in row)
    return [_vector([row[i] for row in rows], dtypes.int64 if wide else dtypes.int32) for i in range(3)], masks


def _is_mask(key: Any) -> bool:
    if isinstance(key, list) and key:
        return _is_mask(key[0])
    return isinstance(key, bool) or getattr(key, "dtype", None) == dtypes.bool.numpy


def _encode(part: Any) -> tuple[list[Any], list[str]]:
    """One part of a key as its begin, end and stride, and the masks that it is in."""
    if part is None or part is ...:
        return [0, 0, 1], ["new_axis_mask" if part is None else "ellipsis_mask"]
    if isinstance(part, slice):
        given = (part.start, part.stop, part.step)
        row = [default if bound is None else _as_index(bound) for bound, default in zip(given, (0, 0, 1))]
        return row, [mask for mask, bound in zip(("begin_mask", "end_mask"), given) if bound is None]
    index = _as_index(part)
    return [index, index + 1, 1], ["shrink_axis_mask"]


def _as_index(value: Any) -> int | Tensor:
    is_tensor = first_dtype(value) is not None or hasattr(type(value), "__tf_tensor__")
    if is_tensor:
        value = convert_to_tensor(value)
    if _is_mask(value):
        raise TypeError("A boolean mask must be the whole index. For a later axis, use tf.boolean_mask.")
    if is_tensor and value.dtype in ANY_INDICES and not value.shape.rank:
        return value
    if not is_tensor and hasattr(value, "__index__") and not np.ndim(value):
        return operator.index(value)
    raise TypeError(
        f"{value!r} can't index a tensor. Use integers, scalar int32 or int64 tensors, slices, None or an ellipsis; "
        "or tf.gather, for several indices."
    )


def _needs_64_bits(bound: int | Tensor) -> bool:
    return not -(2**31) <= bound < 2**31 if isinstance(bound, int) else bound.dtype is dtypes.int64


def _vector(bounds: list[Any], dtype: dtypes.DType) -> Tensor:
    alike = [x if isinstance(x, int) or x.dtype is dtype else raw.Cast(x, DstT=dtype) for x in bounds]
    return convert_to_tensor(alike, dtype)
