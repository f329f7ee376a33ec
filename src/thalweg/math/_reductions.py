"""Reductions. `axis` is one axis, several, or None for all; with `keepdims`, they stay and have size 1."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import REPLICATED, context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg._engine.ops.complex_numbers import conjugated, real_part


def _may_be_scalar(x: Tensor) -> bool:
    """`a == b` is a scalar, whatever its static shape, if unknown sizes turn out not to broadcast."""
    is_lenient = type(x) is SymbolicTensor and x.op.attrs.get("incompatible_shape_error") is False
    return is_lenient and not x.shape.is_fully_defined()


def _reduce(op: Any, input_tensor: Any, axis: Any, keepdims: bool, name: str | None) -> Tensor:
    if axis is not None:
        return op(input_tensor, axis, keep_dims=bool(keepdims), name=name)
    x = convert_to_tensor(input_tensor)
    if not keepdims and _may_be_scalar(x):
        x = raw.Reshape(x, [-1])
    if (rank := x.ndim) is not None:
        return op(x, tuple(range(rank)), keep_dims=bool(keepdims), name=name)
    result = op(x, raw.Range(0, raw.Rank(x), 1), keep_dims=bool(keepdims), name=name)
    if not keepdims:
        result.set_shape(())
    return result


def reduce_sum(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The sum."""
    return _reduce(raw.Sum, input_tensor, axis, keepdims, name)


def reduce_mean(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The mean. For integers it is rounded towards zero."""
    if not (REPLICATED and context.replica and not context.replica.alone):
        return _reduce(raw.Mean, input_tensor, axis, keepdims, name)
    # One of several replicas may be left with no rows, and its NaN would reach them all.
    mean = _reduce(raw.Mean, x := convert_to_tensor(input_tensor), axis, keepdims, name)
    if not x.shape.rank or x.shape[0] or not x.dtype.is_floating or (mean.shape.rank and mean.shape[0] is None):
        return mean
    return raw.SelectV2(raw.Equal(raw.Shape(x)[0], 0), raw.ZerosLike(mean), mean)


def reduce_prod(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The product."""
    return _reduce(raw.Prod, input_tensor, axis, keepdims, name)


def reduce_max(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The largest element, or NaN if there is one."""
    return _reduce(raw.Max, input_tensor, axis, keepdims, name)


def reduce_min(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The smallest element, or NaN if there is one."""
    return _reduce(raw.Min, input_tensor, axis, keepdims, name)


def reduce_all(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """Whether every element is true."""
    return _reduce(raw.All, input_tensor, axis, keepdims, name)


def reduce_any(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """Whether some element is true."""
    return _reduce(raw.Any, input_tensor, axis, keepdims, name)


def reduce_euclidean_norm(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The square root of the sum of the squared magnitudes."""
    return _reduce(raw.EuclideanNorm, input_tensor, axis, keepdims, name)


def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool | None = None, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """How many elements are not zero, false or the empty string."""
    x = convert_to_tensor(input)
    marks = raw.Cast(raw.NotEqual(x, raw.ZerosLike(x)), DstT=dtypes.int64)
    return raw.Cast(reduce_sum(marks, axis, bool(keepdims)), DstT=dtype, name=name)


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    """The share of the elements that are zero, as a float32 scalar. It is NaN if there are none."""
    x = convert_to_tensor(value)
    return reduce_mean(raw.Cast(raw.Equal(x, raw.ZerosLike(x)), DstT=dtypes.float32), name=name)


def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The mean squared distance from the mean."""
    x = convert_to_tensor(input_tensor)
    if x.dtype not in dtypes.INEXACT:
        raise TypeError(f"A variance needs floats or complex numbers, not {x.dtype.name}.")
    return reduce_mean(real_part(raw.SquaredDifference(x, reduce_mean(x, axis, True))), axis, keepdims, name)


def reduce_std(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The square root of `reduce_variance`."""
    return raw.Sqrt(reduce_variance(input_tensor, axis, keepdims), name=name)


def reduce_logsumexp(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """`log(reduce_sum(exp(x)))`, without overflow."""
    x = convert_to_tensor(input_tensor)
    top = raw.StopGradient(reduce_max(x, axis, True))
    shift = raw.SelectV2(raw.IsFinite(top), top, 0)
    result = raw.Log(reduce_sum(raw.Exp(x - shift), axis, keepdims))
    # The shift's reduced axes have size 1, so summing over them only drops them.
    return raw.AddV2(result, shift if keepdims else reduce_sum(shift, axis), name=name)


def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None) -> Tensor:
    """`x / sqrt(max(reduce_sum(x ** 2), epsilon))`. `dim` is an older name for `axis`."""
    if axis is not None and dim is not None:
        raise ValueError("Give l2_normalize either axis or dim, not both.")
    x = convert_to_tensor(x)
    squares = real_part(x * conjugated(x)) if x.dtype.is_complex else raw.Square(x)
    scale = raw.Rsqrt(raw.Maximum(reduce_sum(squares, axis if dim is None else dim, True), epsilon))
    return raw.Mul(x, raw.Cast(scale, DstT=x.dtype) if x.dtype.is_complex else scale, name=name)


def argmax(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """The position of the first largest element along one axis, which is 0 by default."""
    return raw.ArgMax(input, 0 if axis is None else axis, output_type=output_type, name=name)


def argmin(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """The position of the first smallest element along one axis, which is 0 by default."""
    return raw.ArgMin(input, 0 if axis is None else axis, output_type=output_type, name=name)
