"""Initialisers: functions from a shape and dtype to a variable's first value."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from thalweg import random
from thalweg._engine.base import dtypes, introspection
from thalweg._engine.core.conversion import constant
from thalweg._engine.core.tensor import Tensor
from thalweg._top import creation


class Initializer:
    """Keeps each parameter of its constructor as an attribute, and defines `_make`."""

    def __call__(self, shape: Any, dtype: Any = dtypes.float32, **kwargs: Any) -> Tensor:
        """The value. With `partition_shape` and `partition_offset`, a value for just that part of the variable."""
        if unknown := kwargs.keys() - {"partition_shape", "partition_offset"}:
            raise TypeError(f"An initializer has no options {sorted(unknown)}.")
        if (dtype := dtypes.as_dtype(dtype)).numpy.hasobject:
            raise ValueError(f"{type(self).__name__} makes numbers, so dtype can't be {dtype.name}.")
        return self._make(kwargs.get("partition_shape", shape), dtype)

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments with which `from_config` makes an equal initialiser."""
        config = {name: getattr(self, name) for name in introspection.signature(type(self)).parameters}
        return {name: x.name if isinstance(x, dtypes.DType) else x for name, x in config.items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The initialiser that `get_config` described. A dtype is dropped if it has none of its own."""
        return cls(**{name: x for name, x in config.items() if name != "dtype" or hasattr(cls, "dtype")})


class zeros_initializer(Initializer):
    """All zeros."""

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return creation.zeros(shape, dtype)


class ones_initializer(Initializer):
    """All ones."""

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return creation.ones(shape, dtype)


@dataclasses.dataclass(eq=False)
class constant_initializer(Initializer):
    """One element repeated, or as many as the shape has."""

    value: Any = 0
    support_partition: bool = False

    def __post_init__(self) -> None:
        if not (np.isscalar(self.value) or isinstance(self.value, list | tuple | np.ndarray)):
            raise TypeError(f"value must be a scalar, a list or a NumPy array, not {type(self.value).__name__}.")

    def __call__(self, shape: Any, dtype: Any = None, **kwargs: Any) -> Tensor:
        """The value, in its own dtype by default, or the part that `partition_shape` and `partition_offset` pick."""
        whole = constant(self.value, dtype, shape)
        return self._part(whole, **kwargs) if kwargs else whole

    def _part(self, whole: Tensor, partition_shape: Any = None, partition_offset: Any = None) -> Tensor:
        if not self.support_partition:
            raise ValueError("This initializer was made without support_partition.")
        shape: Any = whole.shape if partition_shape is None else partition_shape
        starts = [0] * len(shape) if partition_offset is None else partition_offset
        return whole[tuple(slice(start, start + size) for start, size in zip(starts, shape))]

    def get_config(self) -> dict[str, Any]:
        """The arguments with which `from_config` makes an initialiser with the same value."""
        return {"value": self.value}


def _seeded(
    stateful: Callable[..., Tensor], stateless: Callable[..., Tensor], seed: int | None, shape: Any, *args: Any
) -> Tensor:
    return stateful(shape, *args) if seed is None else stateless(shape, [seed, 0], *args)


@dataclasses.dataclass(eq=False)
class random_uniform_initializer(Initializer):
    """Numbers spread evenly over [minval, maxval). With a seed, each call gives the same ones."""

    minval: Any = -0.05
    maxval: Any = 0.05
    seed: int | None = None

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return _seeded(random.uniform, random.stateless_uniform, self.seed, shape, self.minval, self.maxval, dtype)


@dataclasses.dataclass(eq=False)
class random_normal_initializer(Initializer):
    """Normally distributed numbers. With a seed, each call gives the same ones."""

    mean: Any = 0.0
    stddev: Any = 0.05
    seed: int | None = None

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        if not dtype.is_floating:
            raise ValueError(f"Normal numbers are floats, so dtype can't be {dtype.name}.")
        return _seeded(random.normal, random.stateless_normal, self.seed, shape, self.mean, self.stddev, dtype)
