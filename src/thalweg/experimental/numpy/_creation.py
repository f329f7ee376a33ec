"""Making tensors: from values, filled with one value, or as ranges and grids."""

import math
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of, size_of

from ._axes import along, at_least, broadcast, larger, rank_of, to_size, to_sizes, with_rank
from ._promotion import asarray, common_dtype, inexact, refuse, to_dtype, widened
from ._shaping import moveaxis, ravel

_MAX_RANK = 32


def array(val: Any, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """The value as a tensor with at least `ndmin` axes. With `copy`, it is never the tensor that was given."""
    if ndmin > _MAX_RANK:
        raise ValueError(f"ndmin can be at most {_MAX_RANK}, not {ndmin}.")
    x = with_rank(asarray(val, dtype), ndmin)
    return tf.identity(x) if copy and x is val else x


def ascontiguousarray(a: Any, dtype: Any = None) -> Tensor:
    """The value as a tensor with at least one axis."""
    return array(a, dtype, copy=False, ndmin=1)


def copy(a: Any) -> Tensor:
    """A new tensor with the same value."""
    return array(a)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """The value, broadcast to the shape."""
    return tf.broadcast_to(asarray(fill_value, dtype), to_sizes(shape))


def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Tensor:
    """`full`, by default in the shape and dtype of `a`."""
    refuse(order=None if order == "K" else order, subok=None if subok else subok)
    x = asarray(a)
    return full(shape_of(x) if shape is None else shape, fill_value, x.dtype if dtype is None else dtype)


def zeros(shape: Any, dtype: Any = float) -> Tensor:
    """A tensor that is 0 throughout."""
    return tf.zeros(to_sizes(shape), to_dtype(dtype))


def ones(shape: Any, dtype: Any = float) -> Tensor:
    """A tensor that is 1 throughout."""
    return tf.ones(to_sizes(shape), to_dtype(dtype))


def zeros_like(a: Any, dtype: Any = None) -> Tensor:
    """`zeros` in the shape, and by default the dtype, of `a`."""
    return tf.zeros_like(asarray(a), None if dtype is None else to_dtype(dtype))


def ones_like(a: Any, dtype: Any = None) -> Tensor:
    """`ones` in the shape, and by default the dtype, of `a`."""
    return tf.ones_like(asarray(a), None if dtype is None else to_dtype(dtype))


def offsets(rows: Any, columns: Any) -> Tensor:
    """For each place in a matrix, how far it is above the main diagonal."""
    return tf.range(to_size(rows if columns is None else columns)) - tf.range(to_size(rows))[:, None]


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Tensor:
    """An N by M matrix that is 1 on the diagonal `k` places above the main one, and 0 elsewhere."""
    return tf.cast(tf.equal(offsets(N, M), to_size(k)), to_dtype(dtype))


def identity(n: Any, dtype: Any = float) -> Tensor:
    """The n by n matrix that is 1 on its main diagonal, and 0 elsewhere."""
    return eye(n, dtype=dtype)


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    """An N by M matrix that is 1 up to the diagonal `k` places above the main one, and 0 beyond."""
    return tf.cast(offsets(N, M) <= to_size(k), to_dtype(dtype))


def _triangle(m: Any, k: Any, compare: Any) -> Tensor:
    x = at_least(asarray(m), 2)
    return tf.where(compare(offsets(size_of(x, -2), size_of(x, -1)), to_size(k)), x, tf.zeros([], x.dtype))


def tril(m: Any, k: Any = 0) -> Tensor:
    """The matrices with zeros above diagonal `k`."""
    return _triangle(m, k, tf.less_equal)


def triu(m: Any, k: Any = 0) -> Tensor:
    """The matrices with zeros below diagonal `k`."""
    return _triangle(m, k, tf.greater_equal)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    """The numbers from `start` up to, but not including, `stop`, in steps of `step`. `arange(n)` starts at 0."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    found = common_dtype(bounds)
    if not isinstance(step, Tensor) and step == 0:
        raise ValueError("The step of arange can't be 0.")
    if all(type(bound) is int for bound in bounds):  # the usual call needs just one op
        start, stop, step = bounds if range(*bounds) else (0, 0, 1)
        return asarray(tf.range(start, stop, step, tf.int64), dtype)
    working = dtypes.float64 if found.is_floating else dtypes.int64
    start, stop, step = (asarray(bound, working) for bound in bounds)
    count = tf.cast(tf.math.ceil((stop - start) / step), tf.int64) if found.is_floating else -((start - stop) // step)
    return asarray(start + tf.cast(tf.range(tf.maximum(count, 0)), working) * step, found if dtype is None else dtype)


def _spaced(start: Tensor, stop: Tensor, num: Any, endpoint: bool) -> tuple[Tensor, Tensor]:
    """Evenly spaced values along a new last axis, and the step between them."""
    num = to_size(num)
    if not isinstance(num, Tensor) and num < 0:
        raise ValueError(f"The number of values can't be {num}.")
    gaps, places = num - 1 if endpoint else num, tf.range(num)
    step = (stop - start) / asarray(larger(gaps, 1), start.dtype)
    values = start[..., None] + step[..., None] * tf.cast(places, start.dtype)
    values = tf.where(tf.equal(places, larger(gaps, 1)), stop[..., None], values)
    return values, tf.where(gaps > 0, step, asarray(math.nan, start.dtype))


def _ends(start: Any, stop: Any) -> list[Tensor]:
    """Python numbers on their own keep 64 bits, even if float32 is preferred."""
    return inexact(start, stop) if hasattr(start, "dtype") or hasattr(stop, "dtype") else inexact(np.array(start), stop)


def _placed(values: Tensor, axis: int, dtype: DType) -> Tensor:
    return tf.cast(moveaxis(values, -1, axis), dtype)


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = float,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced values along a new axis, and with `retstep` their spacing. Integers are rounded down."""
    start, stop = _ends(start, stop)
    values, step = _spaced(start, stop, num, endpoint)
    dtype = values.dtype if dtype is None or dtype is float else to_dtype(dtype)  # the default keeps that of the ends
    values = _placed(tf.floor(values) if dtype.is_integer else values, axis, dtype)
    return (values, step) if retstep else values


def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None, axis: int = 0
) -> Tensor:
    """`base` to the power of each value of `linspace`."""
    start, stop = _ends(start, stop)
    values = tf.pow(asarray(base, start.dtype)[..., None], _spaced(start, stop, num, endpoint)[0])
    return _placed(values, axis, values.dtype if dtype is None else to_dtype(dtype))


def geomspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0) -> Tensor:
    """`num` values from `start` to `stop` along a new axis, each a fixed multiple of the one before."""
    dtype = common_dtype(start, stop, asarray(0.0)) if dtype is None else to_dtype(dtype)
    start, stop, _ = inexact(start, stop, tf.zeros([], dtype if dtype.is_complex else tf.float64))
    turn = tf.stop_gradient(tf.sign(start))  # dividing by it makes the start positive, so that it has a logarithm
    logs, _ = _spaced(tf.math.log(start / turn), tf.math.log(stop / turn), num, endpoint)
    places, values = tf.range(to_size(num)), turn[..., None] * tf.exp(logs)
    if endpoint:
        values = tf.where(tf.equal(places, to_size(num) - 1), stop[..., None], values)
    return _placed(tf.where(tf.equal(places, 0), start[..., None], values), axis, dtype)


def meshgrid(*xi: Any, **kwargs: Any) -> list[Tensor]:
    """Each vector spread over the grid that they span. The options are `indexing` ("xy" or "ij") and `sparse`."""
    indexing, sparse, _ = kwargs.pop("indexing", "xy"), kwargs.pop("sparse", False), kwargs.pop("copy", True)
    refuse(indexing=None if indexing in ("xy", "ij") else indexing, **kwargs)
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [along(ravel(x), axis, len(xi)) for x, axis in zip(xi, axes)]
    return lines if sparse else broadcast(lines)


def vander(x: Any, N: Any = None, increasing: bool = False) -> Tensor:
    """A row for each element of a vector, with its powers from `N - 1` down to 0, or with `increasing` up from 0."""
    x = asarray(x)
    if rank_of(x) != 1 or (N is not None and not isinstance(N, Tensor) and N < 0):
        raise ValueError(f"vander needs a vector and N >= 0, not the shape {x.shape} and N={N}.")
    copies = full([size_of(x, 0), size_of(x, 0) if N is None else N], x[:, None])
    return widened(lambda x: tf.math.cumprod(x, 1, exclusive=True, reverse=not increasing), copies)
