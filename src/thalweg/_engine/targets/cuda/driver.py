"""NVIDIA's driver, through `cuda-bindings`, with failures as exceptions."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

from thalweg._engine.base import errors
from thalweg._engine.base.gpu import GpuDetails, NoGpu

_OLDEST_DRIVER, _OLDEST_GPU = 13_000, (8, 0)


@functools.cache
def bindings() -> Any:
    """The module of the driver's functions, types and constants."""
    return importlib.import_module("cuda.bindings.driver")


class _Functions:
    """`cu.StreamCreate(0)` calls `cuStreamCreate`, checks its status, and returns what else it gives."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(bindings(), f"cu{name}")

        def call(*arguments: Any) -> Any:
            status, *results = function(*arguments)
            if status == bindings().CUresult.CUDA_ERROR_OUT_OF_MEMORY:
                raise MemoryError("the GPU is out of memory")
            if status:
                raise errors.InternalError(None, None, f"The GPU's driver answered cu{name} with {status.name}.")
            return results[0] if results else None

        setattr(self, name, call)
        return call


cu = _Functions()


def _probed() -> GpuDetails:
    try:
        (status,) = bindings().cuInit(0)
    except ImportError as problem:
        raise NoGpu(f"cuda-bindings can't be imported: {problem!r}.") from None
    except RuntimeError:  # the library wasn't found
        raise NoGpu("NVIDIA's driver isn't installed.") from None
    if status:
        raise NoGpu(f"NVIDIA's driver didn't start: {status.name}.")
    if (version := cu.DriverGetVersion()) < _OLDEST_DRIVER:
        raise NoGpu(f"NVIDIA's driver is for CUDA {version // 1000}, and {_OLDEST_DRIVER // 1000} is needed.")
    device, attributes = cu.DeviceGet(0), bindings().CUdevice_attribute
    major, minor = (
        cu.DeviceGetAttribute(getattr(attributes, f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}"), device)
        for part in ("MAJOR", "MINOR")
    )
    name = cu.DeviceGetName(256, device).partition(b"\0")[0].decode()
    if (major, minor) < _OLDEST_GPU:
        raise NoGpu(f"The {name} has compute capability {major}.{minor}, and 8.0 is needed.")
    if not cu.DeviceGetAttribute(attributes.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device):
        raise NoGpu(f"The driver has no memory pools for the {name}.")
    return GpuDetails(name, (major, minor))


@functools.cache
def probe() -> GpuDetails | NoGpu:
    """The first GPU that CUDA shows, or why it can't be used. This takes no memory there."""
    try:
        return _probed()
    except NoGpu as problem:
        return problem
