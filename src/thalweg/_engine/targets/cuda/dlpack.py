"""DLPack for arrays on the GPU. Each exchange copies, and waits for the copy, so it is right on any stream.

NumPy makes and reads the capsules, and manages their lifetimes. It is told that the memory is the host's, and is never
asked to touch it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.gpu import GpuArray
from thalweg._engine.formats.dlpack import CUDA, HOST, Capsule, place_of
from thalweg._engine.targets.cuda.device import Owned, gpu
from thalweg._engine.targets.cuda.driver import cu


class _Disguise:
    """Keeps an array alive for NumPy, and then until the work that its borrower has queued, on any stream, is done."""

    def __init__(self, array: GpuArray) -> None:
        self._array, data = Owned(gpu(), array, lambda _: cu.CtxSynchronize()), (array.block.address, False)
        self.__array_interface__ = {"version": 3, "shape": array.shape, "typestr": array.dtype.str, "data": data}


def exported(value: Array | GpuArray) -> Any:
    """A capsule with a copy of the value, on the GPU."""
    copy = gpu().upload(value)
    gpu().wait()
    capsule = np.asarray(_Disguise(copy)).__dlpack__()
    place_of(capsule)[0] = CUDA
    return capsule


def imported(capsule: Any) -> Array | GpuArray:
    """A copy of what a capsule holds on the GPU. One that isn't dense comes by way of the host."""
    place = place_of(capsule)
    if place[1] != 0:
        raise ValueError(f"Thalweg uses only the first GPU, and this array is on number {place[1]}.")
    place[0] = HOST
    try:
        view = np.from_dlpack(Capsule(capsule))
    finally:
        place[0] = CUDA
    if not view.size:
        return np.empty(view.shape, view.dtype)
    with gpu() as device:
        cu.CtxSynchronize()  # its producer may have used any stream
        if view.flags.c_contiguous:
            result = device.empty(view.shape, view.dtype)
            device.copy(result.block.address, arrays.address(view), view.nbytes)
            device.wait()
            return result
        low, high = np.lib.array_utils.byte_bounds(view)
        span = device.download(low, np.dtype(np.uint8), (high - low,))
    return np.ndarray(view.shape, view.dtype, span, arrays.address(view) - low, view.strides)
