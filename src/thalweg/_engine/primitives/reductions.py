"""Reductions and the matrix product.

There is one reduction primitive: it combines blocks of the middle axis of an [outer, length, inner] array. A long axis
takes two rounds, the second in double precision. That keeps sums accurate, gives threads independent work, and fixes
the order of a sum by its shape alone.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import assembly, elementwise, views
from thalweg._engine.primitives.graph import Node, NumpyType, Primitive, Typed, Value, is_for_numpy, on_numpy

# A row is summed by all of a vector's lanes at once, so it can be that much longer for the same rounding error.
ROW_BLOCK, _LONGEST_COLUMN, _COLUMN_BLOCK = 8192, 256, 64
_MOST_COPIED = 2**16  # elements
DOUBLED: dict[NumpyType, Any] = {np.dtype(np.float32): np.float64, np.dtype(np.complex64): np.complex128}


def _reduce(x: Value, combine: Primitive, block: int | None) -> Value:
    ufunc: Any = combine.numpy
    if block is None:
        return ufunc.reduce(x, 1, x.dtype, keepdims=True)
    return ufunc.reduceat(x, np.arange(0, x.shape[1], block), 1, x.dtype)


def _reduce_rule(x: Node, combine: Primitive, block: Size | None) -> Typed:
    outer, length, inner = x.shape
    return x.dtype, (outer, 1 if block is None else sizes.ceil_div(length, block), inner)


def _reduce_sizes(x: Value, combine: Primitive, block: int | None) -> Value:
    if combine.on_sizes is None or block is not None:
        raise sizes.NotStatic
    return functools.reduce(combine.on_sizes, np.split(x, x.shape[1], 1))


REDUCE = Primitive("reduce", _reduce, _reduce_rule, on_sizes=_reduce_sizes)


def identity_of(combine: Primitive, dtype: NumpyType) -> Any:
    """The number that `combine` leaves its other operand unchanged by."""
    if combine in (elementwise.maximum, elementwise.minimum):
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-math.inf, math.inf)
        return low if combine is elementwise.maximum else high
    return 1 if combine in (elementwise.multiply, elementwise.bitwise_and) else 0


def _column_block(axes: Shape) -> Size:
    """Over a batch of images, a block is two rows of one. So kernels can nest their loops, or run image by image."""
    axes = tuple(size for size in axes if size != 1)
    return 2 * axes[-1] if len(axes) >= 3 and axes[-1] <= _LONGEST_COLUMN else _COLUMN_BLOCK


def _reduce_run(combine: Primitive, x: Value, outer: Size, axes: Shape, inner: Size) -> Value:
    length = math.prod(axes)
    if length == 0:
        return assembly.full((outer, 1, inner), identity_of(combine, x.dtype), x.dtype)
    x = views.RESHAPE(x, shape=(outer, length, inner))
    if not length > (ROW_BLOCK if inner == 1 else _LONGEST_COLUMN):
        return x if length == 1 else REDUCE(x, combine=combine, block=None)
    partials = REDUCE(x, combine=combine, block=ROW_BLOCK if inner == 1 else _column_block(axes))
    if combine is elementwise.add and x.dtype in DOUBLED:
        partials = elementwise.cast(partials, DOUBLED[x.dtype])
    return elementwise.cast(REDUCE(partials, combine=combine, block=None), x.dtype)


def reduce(combine: Primitive, x: Value, axis: int | Iterable[int] | None = None, keepdims: bool = False) -> Value:
    """Combines elements along some axes (by default, all) with an associative elementwise primitive."""
    listed = range(x.ndim) if axis is None else (axis,) if isinstance(axis, int) else axis
    axes = tuple({views.axis_of(a, x.ndim) for a in listed})
    length = math.prod([x.shape[axis] for axis in axes])
    is_window = x.ndim > 4 and len(axes) > 1 and x.ndim - 1 not in axes
    if is_window and is_for_numpy() and 1 < length <= _LONGEST_COLUMN and x.size <= _MOST_COPIED:
        return _reduce_taps(combine, x, sorted(axes), keepdims)
    reduced = _reduce_short if type(length) is int and 0 < length <= _LONGEST_COLUMN else _reduce_runs
    return elementwise.cast(reduced(elementwise.widened(x), combine=combine, axes=axes, keepdims=keepdims), x.dtype)


def _reduce_taps(combine: Primitive, x: Value, axes: list[int], keepdims: bool) -> Value:
    """Over a window's taps, NumPy's inner loop would cover just the channels. A copy with the taps first is quicker."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keepdims or axis in kept]
    length = math.prod([x.shape[axis] for axis in axes])
    rows = views.reshape(views.transpose(x, axes + kept), (length, math.prod(shape)))
    return views.reshape(reduce(combine, rows, 0), shape)


def _reduce_runs(x: Value, *, combine: Primitive, axes: tuple[int, ...], keepdims: bool) -> Value:
    shape, stop = list(x.shape), x.ndim
    while stop:  # each run of neighbouring axes is one reduction, innermost first
        start = stop
        while start and (start - 1 in axes or (start < stop and shape[start - 1] == 1)):
            start -= 1
        if start < stop:
            x = _reduce_run(combine, x, math.prod(shape[:start]), tuple(shape[start:stop]), math.prod(shape[stop:]))
            shape[start:stop] = [1] * (stop - start)
        stop = max(start - 1, 0)
    kept = tuple(size for i, size in enumerate(shape) if keepdims or i not in axes)
    return views.RESHAPE(x, shape=kept)


def reduce_at_once(x: Value, *, combine: Any, axes: tuple[int, ...], keepdims: bool) -> Value:
    """How NumPy makes a short reduction."""
    return combine.numpy.reduce(x, axes, x.dtype, None, keepdims)


_reduce_short = on_numpy(reduce_at_once)(_reduce_runs)


reduce_sum = functools.partial(reduce, elementwise.add)
reduce_prod = functools.partial(reduce, elementwise.multiply)
reduce_max = functools.partial(reduce, elementwise.maximum)
reduce_min = functools.partial(reduce, elementwise.minimum)
reduce_all = functools.partial(reduce, elementwise.bitwise_and)
reduce_any = functools.partial(reduce, elementwise.bitwise_or)


def _dot(a: Value, b: Value) -> Value:
    return a.dot(b) if a.ndim == 2 else a @ b  # the method starts sooner


def _dot_rule(a: Node, b: Node) -> Typed:
    assert a.dtype == b.dtype
    return a.dtype, (*sizes.merge(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


def _pack(b: Value, width: int) -> Value:
    panels = arrays.empty(_pack_rule(b, width)[1], b.dtype)
    whole, rest = divmod(b.shape[-1], width)
    panels[..., :whole, :, :] = b[..., : whole * width].reshape(*b.shape[:-1], whole, width).swapaxes(-2, -3)
    panels[..., whole:, :, :rest] = b[..., None, :, whole * width :]
    panels[..., whole:, :, rest:] = 0
    return panels


def _pack_rule(b: Value, width: int) -> Typed:
    return b.dtype, (*b.shape[:-2], sizes.ceil_div(b.shape[-1], width), b.shape[-2], width)


def _packed_dot(a: Value, panels: Value, columns: int) -> Value:
    return a @ np.concatenate(np.moveaxis(panels, -3, 0), -1)[..., :columns]


def _word_dot(a: Value, panels: Value, columns: int, types: tuple[str, str]) -> Value:
    left = np.ascontiguousarray(a).view(types[0]).astype(panels.dtype)
    right = np.ascontiguousarray(panels.mT).view(types[1]).mT.astype(panels.dtype)
    return _packed_dot(left, right, columns)


DOT = Primitive("dot", _dot, _dot_rule)  # [..., m, k] by [..., k, n], with equal leading axes
PACK = Primitive("pack", _pack, _pack_rule)  # cuts [..., k, n] into panels of columns: [..., panels, k, width]
PACKED_DOT = Primitive("packed_dot", _packed_dot, lambda a, panels, columns: (a.dtype, (*a.shape[:-1], columns)))
# Like PACKED_DOT, for two narrow `types`. Each element of the panels is a word, which holds neighbours along the depth.
# The left operand has narrow elements, or such words.
WORD_DOT = Primitive("word_dot", _word_dot, lambda a, panels, columns, types: (panels.dtype, (a.shape[0], columns)))
PRODUCTS = (DOT, PACKED_DOT, WORD_DOT)
# Like DOT, for a library to compute, so nothing fuses with it. Floats of 16 bits give float32.
LIBRARY_DOT = Primitive(
    "library_dot",
    lambda a, b: elementwise.widened(a) @ elementwise.widened(b),
    lambda a, b: (np.dtype(np.float32) if a.dtype.itemsize == 2 else a.dtype, _dot_rule(a, b)[1]),
)


def matmul(a: Value, b: Value) -> Value:
    """The product of the matrices in the last two axes. Leading axes broadcast."""
    if a.ndim < 2 or b.ndim < 2:
        raise BadOperand(f"both operands must have rank 2 or more, but have ranks {a.ndim} and {b.ndim}")
    (rows, depth), (b_depth, columns) = a.shape[-2:], b.shape[-2:]
    if depth != b_depth and sizes.is_known((depth, b_depth)):
        raise BadOperand(f"the left matrix has {depth} columns, but the right one has {b_depth} rows")
    dtype = a.dtype
    if dtype.itemsize == 2 and elementwise.is_float(a):
        return elementwise.cast(matmul(elementwise.widened(a), elementwise.widened(b)), dtype)
    if a.ndim == b.ndim == 2:
        return DOT(a, b)
    batch = sizes.broadcast(a.shape[:-2], b.shape[:-2])
    if math.prod(b.shape[:-2]) == 1:  # one tall product is faster than many short ones
        tall = DOT(views.RESHAPE(a, shape=(math.prod(a.shape[:-1]), depth)), views.RESHAPE(b, shape=b.shape[-2:]))
        return views.RESHAPE(tall, shape=(*batch, rows, columns))
    a, b = (views.BROADCAST(x, shape=batch + x.shape[-2:]) for x in (a, b))
    return DOT(a, b)
