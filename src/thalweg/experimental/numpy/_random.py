"""Random tensors. `size` is a shape or one size; by default it is the shape of the distribution's parameters."""

from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.core.tensor import Tensor

from ._axes import broadcast, to_sizes
from ._promotion import asarray, to_dtype


def _shape(size: Any, *parameters: Tensor) -> Any:
    if size is None and parameters:
        return tf.shape(broadcast(list(parameters))[0])
    return asarray(() if size is None else to_sizes(size), tf.int32)


def seed(s: Any) -> None:
    """Sets the global seed, as `tf.random.set_seed` does."""
    try:
        tf.random.set_seed(int(s))
    except TypeError:
        raise ValueError(f"A seed must be one integer, not {s!r}.") from None


def standard_normal(size: Any = None) -> Tensor:
    """float64 samples of the normal distribution with mean 0 and variance 1."""
    return tf.random.normal(_shape(size), dtype=tf.float64)


def randn(*args: Any) -> Tensor:
    """`standard_normal`, with each size as an argument."""
    return standard_normal(args)


def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Tensor:
    """float64 samples spread evenly over [low, high)."""
    low, high = asarray(low, tf.float64), asarray(high, tf.float64)
    return tf.random.uniform(_shape(size, low, high), low, high, tf.float64)


def random(size: Any = None) -> Tensor:
    """float64 samples spread evenly over [0, 1)."""
    return uniform(size=size)


def rand(*size: Any) -> Tensor:
    """`random`, with each size as an argument."""
    return uniform(size=size)


def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64) -> Tensor:
    """int32 or int64 samples spread evenly over [low, high), or without `high` over [0, low)."""
    dtype = to_dtype(dtype)
    if dtype not in (tf.int32, tf.int64):
        raise ValueError(f"randint makes int32 or int64, not {dtype.name}.")
    low, high = (0, low) if high is None else (low, high)
    return tf.random.uniform(_shape(size), asarray(low, dtype), asarray(high, dtype), dtype)


def poisson(lam: Any = 1.0, size: Any = None) -> Tensor:
    """int64 counts of events that come independently, `lam` of them on average."""
    rate = asarray(lam, tf.float64)
    if rate.ndim == 0:
        return tf.random.poisson(_shape(size), rate, tf.int64)
    return tf.random.poisson(_shape(()), tf.broadcast_to(rate, _shape(size, rate)), tf.int64)
