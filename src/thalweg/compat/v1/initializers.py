"""Initialisers: functions from a shape and dtype to a variable's first value."""

import dataclasses
import math
from typing import Any

import numpy as np

from thalweg import random
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import from_array, to_array
from thalweg._engine.core.tensor import Tensor
from thalweg._listing import listing
from thalweg._top import initializers
from thalweg.compat.v1._variables import (
    global_variables_initializer as global_variables,  # noqa: F401
    local_variables_initializer as local_variables,  # noqa: F401
    variables_initializer as variables,  # noqa: F401
)

__dir__ = listing(__name__, "filled")


_TRUNCATED_STDDEV = 0.8796256610342398  # of a standard normal distribution cut to [-2, 2]


class Initializer(initializers.Initializer):
    """Call it with a shape, and a dtype if that is not its own."""

    dtype: Any

    def __call__(self, shape: Any, dtype: Any = None, partition_info: None = None) -> Tensor:  # type: ignore[override]
        return self._make(shape, dtypes.as_dtype(dtype or self.dtype))


@dataclasses.dataclass(eq=False)
class zeros(Initializer, initializers.zeros_initializer):
    """All zeros."""

    dtype: Any = dtypes.float32


@dataclasses.dataclass(eq=False)
class ones(Initializer, initializers.ones_initializer):
    """All ones."""

    dtype: Any = dtypes.float32


@dataclasses.dataclass(eq=False)
class constant(Initializer):
    """These elements, in any shape unless `verify_shape` is set. If there are too few, the last is repeated."""

    value: Any = 0
    dtype: Any = dtypes.float32
    verify_shape: bool = False

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return from_array(*filled(self.value, dtype, shape, self.verify_shape))


def filled(value: Any, dtype: dtypes.DType | None, shape: Any, verify_shape: bool) -> tuple[Any, dtypes.DType]:
    """An array of the value's elements in this shape, in which the last fills all that is left, and its dtype."""
    array, dtype = to_array(value, dtype)
    shape = tuple(np.ravel(shape).astype(int).tolist())
    spare = math.prod(shape) - array.size
    if verify_shape and shape != array.shape:
        raise TypeError(f"The value must have shape {shape}, but has shape {array.shape}.")
    if array.size == 1:
        return np.broadcast_to(array.reshape(()), shape), dtype
    if spare < 0:
        raise ValueError(f"{array.size} elements are too many for the shape {shape}.")
    return np.pad(array.ravel(), (0, spare), "edge" if array.size else "constant").reshape(shape), dtype


@dataclasses.dataclass(eq=False)
class random_uniform(Initializer):
    """Numbers spread evenly over [minval, maxval)."""

    minval: Any = 0.0
    maxval: Any = None
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class random_normal(Initializer):
    """Normally distributed numbers."""

    mean: Any = 0.0
    stddev: Any = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype, self.seed)


class truncated_normal(random_normal):
    """Normally distributed numbers, less than two `stddev` from the mean."""

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class variance_scaling(Initializer):
    """Numbers whose variance is `scale` over the count of a unit's inputs, of its outputs, or the mean of the two."""

    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None
    dtype: Any = dtypes.float32

    def __post_init__(self) -> None:
        self.distribution = self.distribution.lower()
        if self.scale <= 0:
            raise ValueError(f"scale must be positive, not {self.scale}.")
        if self.mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"mode must be fan_in, fan_out or fan_avg, not {self.mode!r}.")
        if self.distribution not in ("uniform", "normal", "truncated_normal", "untruncated_normal"):
            raise ValueError(f"distribution must be uniform or (un)truncated_normal, not {self.distribution!r}.")

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        sizes = list(shape) or [1]
        *window, inputs, outputs = sizes * 2 if len(sizes) == 1 else sizes
        fan = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}[self.mode] * math.prod(window)
        variance = self.scale / max(1, fan)
        if self.distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return random.uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
        return random.truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_STDDEV, dtype, self.seed)


class glorot_uniform(variance_scaling):
    """Uniform numbers with a variance of 2 / (inputs + outputs)."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class glorot_normal(variance_scaling):
    """Truncated normal numbers with a variance of 2 / (inputs + outputs)."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


@dataclasses.dataclass(eq=False)
class orthogonal(Initializer):
    """`gain` times a random matrix with orthonormal rows or columns. All axes but the last count as its rows."""

    gain: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"An orthogonal value needs two axes or more, unlike the shape {shape}.")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        q, r = raw.Qr(random.normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=self.seed))
        q *= raw.Sign(raw.DiagPart(r))  # or the distribution would not be uniform
        return self.gain * raw.Reshape(raw.Transpose(q, [1, 0]) if rows < columns else q, shape)


@dataclasses.dataclass(eq=False)
class identity(Initializer):
    """A matrix with `gain` on its diagonal, and zeros elsewhere."""

    gain: float = 1.0
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        if len(shape) != 2:
            raise ValueError(f"An identity matrix has two axes, unlike the shape {shape}.")
        return self.gain * from_array(np.eye(*shape, dtype=dtype.numpy), dtype)


def he_normal(seed: int | None = None) -> Initializer:
    """Truncated normal numbers with a variance of 2 / inputs."""
    return variance_scaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> Initializer:
    """Uniform numbers with a variance of 2 / inputs."""
    return variance_scaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> Initializer:
    """Truncated normal numbers with a variance of 1 / inputs."""
    return variance_scaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> Initializer:
    """Uniform numbers with a variance of 1 / inputs."""
    return variance_scaling(distribution="uniform", seed=seed)
