"""Biases, moments, normalisation and isotonic regression."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of
from thalweg.math import reduce_mean, reduce_sum
from thalweg.nn._axes import swap_with_last
from thalweg.nn._casts import cast_like, widened


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Tensor:
    """Adds a vector along the channels: the last axis, or the second if `data_format` starts with `NC`."""
    layout = "NHWC" if data_format is None else data_format
    if not (layout.startswith("NC") or (layout.startswith("N") and layout.endswith("C"))):
        raise ValueError(f"data_format must have the form 'N...C' or 'NC...', unlike {layout!r}.")
    return raw.BiasAdd(value, bias, data_format="NCHW" if layout.startswith("NC") else "NHWC", name=name)


def moments(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and variance along some axes. `shift` isn't needed: the variance is taken about the mean."""
    wide = widened(x := convert_to_tensor(x))
    mean = reduce_mean(wide, axes, keepdims=True)
    variance = reduce_mean(raw.SquaredDifference(wide, mean), axes, keepdims, name)
    return cast_like(mean if keepdims else raw.Reshape(mean, shape_of(variance)), x), cast_like(variance, x)


def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`moments`, with weights that broadcast against `x`. Where they sum to zero, so do the results."""
    wide = widened(x := convert_to_tensor(x))
    weights = cast_like(frequency_weights, wide)
    total = reduce_sum(weights + raw.ZerosLike(wide), axes, keepdims=True)
    mean = raw.DivNoNan(reduce_sum(weights * wide, axes, keepdims=True), total)
    variance = raw.DivNoNan(
        reduce_sum(weights * raw.SquaredDifference(wide, mean), axes, keepdims=True), total, name=name
    )
    mean, variance = (cast_like(y if keepdims else reduce_sum(y, axes), x) for y in (mean, variance))
    return mean, variance


def sufficient_statistics(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Along some axes: the count, the sums of `x - shift` and of its square, and the shift."""
    x, axes = convert_to_tensor(x), sorted(set(axes))
    count = cast_like(
        raw.Prod(raw.GatherV2(raw.Shape(x, out_type=dtypes.int64), raw.FloorMod(axes, raw.Rank(x)), 0), 0), x
    )
    if shift is not None:
        shift = convert_to_tensor(shift, dtype_hint=x.dtype)
        x = x - shift
    return count, reduce_sum(x, axes, keepdims), reduce_sum(raw.Square(x), axes, keepdims, name), shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and variance, from the results of `sufficient_statistics`."""
    offset = raw.RealDiv(mean_ss, counts)
    variance = raw.Sub(raw.RealDiv(variance_ss, counts), raw.Square(offset), name=name)
    return offset if shift is None else offset + shift, variance


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`. `scale` and `offset` may be None."""
    x = convert_to_tensor(x)
    gain = raw.Rsqrt(variance + variance_epsilon)
    if scale is not None:
        gain = gain * scale
    shift = -(gain * mean) if offset is None else offset - gain * mean
    if gain.dtype != x.dtype:
        gain, shift = raw.Cast(gain, DstT=x.dtype), raw.Cast(shift, DstT=x.dtype)
    return raw.AddV2(x * gain, shift, name=name)


def batch_norm_with_global_normalization(
    input: Any,
    mean: Any,
    variance: Any,
    beta: Any,
    gamma: Any,
    variance_epsilon: Any,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Tensor:
    """`batch_normalization`, with `beta` as the offset, and `gamma` as the scale if one is asked for."""
    scale = gamma if scale_after_normalization else None
    return batch_normalization(input, mean, variance, beta, scale, variance_epsilon, name)


def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Tensor:
    """Divides images by `(bias + alpha * s) ** beta`, where `s` sums the squares of the channels within the radius."""
    return raw.LRN(input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)


lrn = local_response_normalization


def isotonic_regression(inputs: Any, decreasing: bool = True, axis: int = -1) -> tuple[Tensor, Tensor]:
    """The nearest values that never rise (or never fall) along an axis, and the numbers of their constant runs."""
    x = swap_with_last(convert_to_tensor(inputs), axis)
    dtype = (
        x.dtype if x.dtype.is_floating else dtypes.float32 if x.dtype in (dtypes.int8, dtypes.int16) else dtypes.float64
    )
    x = x if x.dtype == dtype else raw.Cast(x, DstT=dtype)
    fitted, segments = raw.IsotonicRegression(x if decreasing else -x, output_dtype=dtype)
    return swap_with_last(fitted if decreasing else -fitted, axis), swap_with_last(segments, axis)
