"""Norms. Each has a gradient of zero at zero."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg.math import abs as magnitude, l2_normalize as l2_normalize, reduce_max, reduce_sum


def _root(total: Tensor, degree: float, name: str | None = None) -> Tensor:
    zero = raw.Equal(total, 0)
    positive = raw.SelectV2(zero, raw.OnesLike(total), total)
    root = raw.Sqrt(positive) if degree == 2 else raw.Pow(positive, 1 / degree)
    return raw.SelectV2(zero, raw.ZerosLike(total), root, name=name)


def global_norm(t_list: Sequence[Any], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors' elements together. Nones are skipped."""
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a list or tuple of tensors, not {type(t_list).__name__}.")
    squares = [reduce_sum(raw.Square(t)) for t in t_list if t is not None]
    return _root(raw.AddN(squares) if squares else convert_to_tensor(0.0), 2, name)


def _vector_norm(x: Tensor, ord: Any, axis: Any, keepdims: bool) -> Tensor:
    if ord in ("euclidean", 2):
        wide = raw.Cast(x, DstT="float32") if x.dtype.size == 2 else x  # squares soon overflow half precision
        return _root(reduce_sum(wide * conjugated(wide), axis, keepdims), 2)
    if not isinstance(ord, numbers.Real) or not float(ord) > 0:
        raise ValueError(f"The order of a vector norm must be 'euclidean' or a positive number, not {ord!r}.")
    if ord in (1, math.inf):
        return (reduce_sum if ord == 1 else reduce_max)(magnitude(x), axis, keepdims)
    return _root(reduce_sum(raw.Pow(magnitude(x), float(ord)), axis, keepdims), float(ord))


def _matrix_norm(x: Tensor, ord: Any, axes: list[int]) -> Tensor:
    """It keeps the two axes."""
    if ord in ("euclidean", "fro"):
        return _vector_norm(x, 2, axes, True)
    if ord in (1, math.inf):
        summed, compared = axes if ord == 1 else axes[::-1]
        return reduce_max(reduce_sum(magnitude(x), summed, True), compared, True)
    if ord != 2:
        raise ValueError(f"The order of a matrix norm must be 'euclidean', 'fro', 1, 2 or infinity, not {ord!r}.")
    rank = x.shape.rank or raw.Rank(x)
    first, second = (axis + rank if axis < 0 else axis for axis in axes)
    others = raw.Range(0, rank - 2, 1)
    for taken in (raw.Minimum(first, second), raw.Maximum(first, second)):
        others += raw.Cast(others >= taken, DstT=others.dtype)
    order = raw.ConcatV2([others, [first, second]], 0)
    values = magnitude(raw.Svd(raw.Transpose(x, order), compute_uv=False).s)
    return raw.Transpose(raw.ExpandDims(reduce_max(values, -1, True), -1), raw.InvertPermutation(order))


def norm(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool | None = None, name: str | None = None
) -> Tensor:
    """The vector norm of all elements or along one axis, or the matrix norm over a pair of axes.

    For vectors `ord` is any positive power. For matrices it is "fro" (or "euclidean"), or 1, 2 or infinity for the
    induced norms. Of complex numbers, the Euclidean norm is complex and the others are real.
    """
    x = convert_to_tensor(tensor)
    if not (x.dtype.is_floating or x.dtype.is_complex):
        raise ValueError(f"A norm needs floating-point or complex numbers, not {x.dtype.name}.")
    if axis is None or isinstance(axis, numbers.Integral):
        result = _vector_norm(x, ord, axis, bool(keepdims))
    elif isinstance(axis, list | tuple) and len(axis) == 2 == len(set(axis)):
        result = _matrix_norm(x, ord, list(axis))
        result = result if keepdims else raw.Squeeze(result, squeeze_dims=list(axis))
    else:
        raise ValueError(f"The axis of a norm must be None, an integer or two different integers, not {axis!r}.")
    if x.dtype.size == 2:
        result = raw.Cast(result, DstT=x.dtype)
    return result if name is None else raw.Identity(result, name=name)


def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The tensor divided by its `norm`, and that norm, which keeps its axes."""
    x = convert_to_tensor(tensor)
    length = raw.Cast(norm(x, ord, axis, keepdims=True), DstT=x.dtype)
    return raw.RealDiv(x, length, name=name), length
