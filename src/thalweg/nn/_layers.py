"""Biases, normalisation, dropout and embeddings."""

import numbers
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg._engine.ops.shapes import shape_of
from thalweg._top.clipping import clip_by_norm
from thalweg._top.selection import gather
from thalweg.math import reduce_mean
from thalweg.random import uniform
from thalweg.random._seeds import op_seeds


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
    x = convert_to_tensor(x)
    if x.dtype.is_floating and x.dtype.size == 2:
        mean, variance = moments(raw.Cast(x, DstT=dtypes.float32), axes, shift, keepdims, name)
        return raw.Cast(mean, DstT=x.dtype), raw.Cast(variance, DstT=x.dtype)
    mean = reduce_mean(x, axes, keepdims=True)
    variance = reduce_mean(raw.SquaredDifference(x, mean), axes, keepdims, name)
    return mean if keepdims else raw.Reshape(mean, shape_of(variance)), variance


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


def _noise_shape(x: Tensor, noise_shape: Any) -> Any:
    if noise_shape is None:
        return shape_of(x)
    if isinstance(noise_shape, Operand):
        return noise_shape
    return [shape_of(x)[axis] if size is None else size for axis, size in enumerate(noise_shape, -len(noise_shape))]


def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None) -> Tensor:
    """Zeroes each element with probability `rate`, and scales the others up to keep the expected value.

    Along an axis where `noise_shape` is 1, elements are kept or dropped together. None there stands for `x`'s size.
    """
    x = convert_to_tensor(x)
    if not x.dtype.is_floating:
        raise ValueError(f"dropout needs a floating-point input, not {x.dtype.name}.")
    if isinstance(rate, Operand):
        rate = convert_to_tensor(rate, x.dtype)
        rate.shape.assert_has_rank(0)
        scaled = x / (1 - rate)
    elif not (isinstance(rate, numbers.Real) and 0 <= float(rate) < 1):
        raise ValueError(f"The rate must be a scalar tensor or a number in [0, 1), not {rate!r}.")
    elif rate == 0:
        op_seeds(seed)  # so that the draws after this one are the same at any rate
        return x
    else:
        rate = float(rate)
        scaled = x * (1 / (1 - rate))
    kept = uniform(_noise_shape(x, noise_shape), dtype=x.dtype, seed=seed) >= rate
    result = raw.SelectV2(kept, scaled, 0, name=name)
    result.set_shape(x.shape)
    return result


def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Tensor:
    """The rows of a table at `ids`. Those with a norm above `max_norm` are scaled down to it."""
    if isinstance(params, list | tuple):
        if len(params) != 1:
            raise NotImplementedError(f"params must be one table, not a list of {len(params)} shards.")
        (params,) = params
    ids = convert_to_tensor(ids)
    rows = gather(params, ids, name=name)
    if max_norm is None:
        return rows
    return clip_by_norm(rows, max_norm, raw.Range(raw.Rank(ids), raw.Rank(rows), 1))
