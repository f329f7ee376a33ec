"""Reductions, running totals and sorting. `axis=None` means all the elements, and `keepdims` leaves axes of size 1."""

from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of

from ._axes import along, at_least, axis_of, flat_unless, rank_of, sliced
from ._elementwise import isclose, isnan
from ._promotion import asarray, comparable, inexact, refuse, widened


def _reduce(reduction: Callable[..., Tensor], x: Tensor, axis: Any, keepdims: bool | None) -> Tensor:
    return widened(lambda x: reduction(x, axis, bool(keepdims)), x)


def _summable(a: Any, dtype: Any) -> Tensor:
    """The tensor in `dtype`; by default with booleans and integers as 64 bits, so that totals seldom overflow."""
    x = asarray(a, dtype)
    if dtype is not None or not (x.dtype.is_integer or x.dtype.is_bool):
        return x
    return tf.cast(x, tf.uint64 if x.dtype.is_unsigned else tf.int64)


def _count(x: Tensor, axis: Any) -> Tensor:
    """How many elements go into each result of a reduction, as float64."""
    sizes = tf.cast(shape_of(x), tf.float64)
    return tf.reduce_prod(sizes if axis is None else tf.gather(sizes, asarray(axis, tf.int32) % tf.rank(x)))


def _without_nan(a: Any, neutral: int) -> Tensor:
    x = asarray(a)
    return tf.where(isnan(x), asarray(neutral, x.dtype), x) if x.dtype in dtypes.INEXACT else x


def sum(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool | None = None) -> Tensor:
    """The total. By default, booleans and integers are added as 64 bits."""
    return _reduce(tf.reduce_sum, _summable(a, dtype), axis, keepdims)


def prod(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool | None = None) -> Tensor:
    """The product. By default, booleans and integers are multiplied as 64 bits."""
    return _reduce(tf.reduce_prod, _summable(a, dtype), axis, keepdims)


def nansum(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """`sum` of the elements that are not NaN."""
    return sum(_without_nan(a, 0), axis, dtype, keepdims)


def nanprod(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """`prod` of the elements that are not NaN."""
    return prod(_without_nan(a, 1), axis, dtype, keepdims)


def mean(a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool | None = None) -> Tensor:
    """The total divided by the count. By default, booleans and integers give float64."""
    refuse(out=out)
    return _reduce(tf.reduce_mean, inexact(a)[0] if dtype is None else asarray(a, dtype), axis, keepdims)


def nanmean(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool | None = None) -> Tensor:
    """`mean` of the elements that are not NaN."""
    x = inexact(a)[0] if dtype is None else asarray(a, dtype)
    # A ratio of means, because a float16 total or count would overflow.
    average = mean(_without_nan(x, 0), axis, keepdims=keepdims)
    return asarray(average / mean(~isnan(x), axis, average.dtype, keepdims=keepdims), dtype)


def average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False) -> Any:
    """The weighted mean; with `returned`, also the total weight. `weights` is like `a`, or a vector along `axis`."""
    if weights is None:
        x = asarray(a)
        result = mean(x, axis)
        return (result, tf.fill(shape_of(result), tf.cast(_count(x, axis), result.dtype))) if returned else result
    x, w = inexact(a, weights)
    if rank_of(w) == 1 and rank_of(x) > 1 and axis is not None:
        place = axis_of(x, axis)
        w.shape.assert_is_compatible_with(x.shape[place : place + 1])
        w = along(w, place, rank_of(x))
    else:
        w.shape.assert_is_compatible_with(x.shape)
    total = sum(w, axis)
    result = sum(x * w, axis) / total
    return (result, tf.broadcast_to(total, shape_of(result))) if returned else result


def var(
    a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0, keepdims: bool | None = None
) -> Tensor:
    """The total of the squared distances from the mean, divided by the count less `ddof`."""
    refuse(out=out)
    x = inexact(a)[0] if dtype is None else inexact(a, asarray(0, dtype))[0]
    result = tf.math.reduce_variance(x, axis, bool(keepdims))
    if type(ddof) is not int or ddof:
        count = _count(x, axis)
        result *= tf.cast(count / tf.maximum(count - asarray(ddof, tf.float64), 0), result.dtype)
    return asarray(result, dtype)


def std(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """The square root of `var`."""
    return tf.sqrt(var(a, axis, keepdims=keepdims))


def amax(a: Any, axis: Any = None, out: None = None, keepdims: bool | None = None) -> Tensor:
    """The largest element, or NaN if there is one."""
    refuse(out=out)
    x = asarray(a)
    return any(x, axis, keepdims) if x.dtype.is_bool else tf.reduce_max(x, axis, bool(keepdims))


def amin(a: Any, axis: Any = None, out: None = None, keepdims: bool | None = None) -> Tensor:
    """The smallest element, or NaN if there is one."""
    refuse(out=out)
    x = asarray(a)
    return all(x, axis, keepdims) if x.dtype.is_bool else tf.reduce_min(x, axis, bool(keepdims))


def max(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """`amax`, without its `out`."""
    return amax(a, axis, keepdims=keepdims)


def min(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """`amin`, without its `out`."""
    return amin(a, axis, keepdims=keepdims)


def ptp(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """The largest element less the smallest."""
    return max(a, axis, keepdims) - min(a, axis, keepdims)


def all(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """Whether no element is zero."""
    return tf.reduce_all(asarray(a, tf.bool), axis, bool(keepdims))


def any(a: Any, axis: Any = None, keepdims: bool | None = None) -> Tensor:
    """Whether some element is not zero."""
    return tf.reduce_any(asarray(a, tf.bool), axis, bool(keepdims))


def count_nonzero(a: Any, axis: Any = None) -> Tensor:
    """How many elements are not zero."""
    return tf.math.count_nonzero(asarray(a), axis)


def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return all(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: Any, a2: Any) -> Tensor:
    """Whether the two have one shape and equal elements."""

    def same(x: Tensor, y: Tensor) -> Tensor:
        return all(tf.reshape(tf.raw_ops.Equal(x=x, y=y, incompatible_shape_error=False), [-1]))

    x, y = comparable(a1, a2)
    if not x.shape.is_compatible_with(y.shape):
        return tf.constant(False)
    return same(tf.rank(x), tf.rank(y)) & same(shape_of(x), shape_of(y)) & same(x, y)


def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    """The running totals along an axis."""
    x, axis = flat_unless(_summable(a, dtype), axis)
    return widened(lambda x: tf.cumsum(x, axis), x)


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    """The running products along an axis."""
    x, axis = flat_unless(_summable(a, dtype), axis)
    return widened(lambda x: tf.math.cumprod(x, axis), x)


def diff(a: Any, n: int = 1, axis: int = -1) -> Tensor:
    """Each element less the one before it along an axis, `n` times over. For booleans, whether the two differ."""
    if n < 0:
        raise ValueError(f"diff can't be taken n={n} times.")
    x = at_least(asarray(a), 1)
    axis = axis if x.ndim is None else axis_of(x, axis)
    for _ in range(n):
        x = widened(tf.subtract, sliced(x, axis, slice(1, None)), sliced(x, axis, slice(-1)))
    return x


def _ordered(a: Any, axis: Any, kind: str | None = None, order: None = None) -> tuple[Tensor, Any]:
    """The keys and the axis for an ordering. Every `kind` of sort is met by a stable one."""
    refuse(order=order, kind=None if kind in ("quicksort", "mergesort", "heapsort", "stable") else kind)
    x, axis = flat_unless(a, axis)
    return tf.cast(x, tf.uint8) if x.dtype.is_bool else x, axis


def _position(find: Callable[..., Tensor], a: Any, axis: Any) -> Tensor:
    x, axis = _ordered(a, axis)
    if not x.dtype.is_floating:
        return find(x, axis)
    missing = isnan(x)
    return tf.where(any(missing, axis), argmax(missing, axis), find(x, axis))


def argmax(a: Any, axis: Any = None) -> Tensor:
    """The position of the first largest element, or of the first NaN."""
    return _position(tf.argmax, a, axis)


def argmin(a: Any, axis: Any = None) -> Tensor:
    """The position of the first smallest element, or of the first NaN."""
    return _position(tf.argmin, a, axis)


def sort(a: Any, axis: Any = -1, kind: str | None = "quicksort", order: None = None) -> Tensor:
    """The elements in rising order along an axis, with NaN last."""
    x = asarray(a)
    return tf.cast(tf.sort(*_ordered(x, axis, kind, order)), x.dtype)


def argsort(a: Any, axis: Any = -1, kind: str | None = "quicksort", order: None = None) -> Tensor:
    """The positions from which `sort` takes its elements. Equal ones keep their order."""
    x = asarray(a)
    return tf.cast(tf.argsort(*_ordered(x, axis if x.ndim != 0 else None, kind, order), stable=True), tf.int64)
