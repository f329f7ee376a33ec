"""Activation functions."""

import math
from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg.nn._axes import swap_with_last


def relu(features: Any, name: str | None = None) -> Tensor:
    """`max(features, 0)`."""
    return raw.Relu(features, name=name)


def relu6(features: Any, name: str | None = None) -> Tensor:
    """The features, clipped to [0, 6]."""
    return raw.Relu6(features, name=name)


def leaky_relu(features: Any, alpha: float = 0.2, name: str | None = None) -> Tensor:
    """The features, with the negative ones multiplied by `alpha`. Integers become float32."""
    x = convert_to_tensor(features)
    return raw.LeakyRelu(raw.Cast(x, DstT=dtypes.float32) if x.dtype.is_integer else x, alpha=float(alpha), name=name)


def elu(features: Any, name: str | None = None) -> Tensor:
    """The features, with each negative `x` replaced by `exp(x) - 1`."""
    return raw.Elu(features, name=name)


def selu(features: Any, name: str | None = None) -> Tensor:
    """`elu`, scaled on each side of zero so that it keeps a mean of 0 and a variance of 1."""
    return raw.Selu(features, name=name)


def softplus(features: Any, name: str | None = None) -> Tensor:
    """`log(1 + exp(features))`, without overflow."""
    return raw.Softplus(features, name=name)


def softsign(features: Any, name: str | None = None) -> Tensor:
    """`features / (1 + abs(features))`."""
    return raw.Softsign(features, name=name)


def crelu(features: Any, axis: int = -1, name: str | None = None) -> Tensor:
    """`relu` of the features and of their negatives, joined along an axis."""
    x = convert_to_tensor(features)
    return raw.Relu(raw.ConcatV2([x, -x], axis), name=name)


def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Tensor:
    """Each feature times the standard normal distribution function at it, or an approximation of that by tanh."""
    x = convert_to_tensor(features)
    if not x.dtype.is_floating:
        raise ValueError(f"gelu needs floating-point features, not {x.dtype.name}.")
    if approximate:
        twice_cdf = raw.Tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1
    else:
        twice_cdf = raw.Erfc(x * -math.sqrt(0.5))  # unlike 1 + erf, this is accurate in the negative tail
    return raw.Mul(x * 0.5, twice_cdf, name=name)


def silu(features: Any, beta: Any = 1.0) -> Tensor:
    """`features * sigmoid(beta * features)`, also called swish."""
    x = convert_to_tensor(features)
    if isinstance(beta, int | float):
        return x * raw.Sigmoid(x if beta == 1 else x * beta)
    return x * raw.Sigmoid(x * raw.Cast(beta, DstT=x.dtype))


swish = silu


def _along(op: Callable[..., Tensor], logits: Any, axis: int | None, name: str | None) -> Tensor:
    axis = -1 if axis is None else axis
    return swap_with_last(op(swap_with_last(convert_to_tensor(logits), axis), name=name), axis)


def softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """The exponentials of the logits, scaled to sum to 1 along an axis: by default, the last."""
    return _along(raw.Softmax, logits, axis, name)


def log_softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return _along(raw.LogSoftmax, logits, axis, name)
