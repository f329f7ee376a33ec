"""Arrays in a GPU's memory, as the layers that know nothing of CUDA see them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base.arrays import Array


class GpuArray:
    """A dense array on the GPU. Its `block` has the `address` and the `device`, and frees the memory when it dies."""

    __slots__ = ("block", "dtype", "shape")

    def __init__(self, block: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        self.block, self.dtype, self.shape = block, dtype, shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def reshape(self, shape: tuple[int, ...]) -> GpuArray:
        """The same memory, in a shape of the same size."""
        assert math.prod(shape) == self.size
        return GpuArray(self.block, self.dtype, shape)

    def to_host(self) -> Array:
        """A copy, made once the GPU has computed the values."""
        return self.block.device.download(self.block.address, self.dtype, self.shape)

    # The loops and branches that the host drives are steered by these.

    def __bool__(self) -> bool:
        return bool(self.to_host())

    def __index__(self) -> int:
        return self.to_host().__index__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_host(), dtype)


def on_host(value: Any) -> Any:
    """The value itself, unless it is on the GPU."""
    return value.to_host() if type(value) is GpuArray else value


class GpuDetails(NamedTuple):
    """What `tf.config` says of the GPU."""

    device_name: str
    compute_capability: tuple[int, int]


class NoGpu(Exception):
    """There is no GPU that can be used. The message is one line, which says why."""
