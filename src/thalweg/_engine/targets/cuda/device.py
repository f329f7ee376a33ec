"""The GPU: its memory, and the one stream on which all work is queued."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import math
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.gpu import GpuArray
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.targets.cuda.driver import bindings, cu

_MOST_IN_FLIGHT = 2**28  # bytes of host arrays that are kept alive for queued uploads


class Block:
    """Memory on the GPU, which goes back to the pool when this dies."""

    __slots__ = ("address", "device", "size")

    def __init__(self, device: Device, address: int, size: int) -> None:
        self.device, self.address, self.size = device, address, size

    def __del__(self) -> None:
        self.device.dead_blocks.append((self.address, self.size))


class Owned:
    """A handle of the driver's or a library's, which is destroyed some time after this dies."""

    def __init__(self, device: Device, handle: Any, destroy: Callable[[Any], Any]) -> None:
        self.handle = handle
        weakref.finalize(self, device.dead_handles.append, functools.partial(destroy, handle)).atexit = False


class Device:
    """Enter it to call the driver: that takes its lock, and makes its context current.

    Since there is one stream, memory can be reused as soon as it is freed. Objects may die on any thread, or while a
    graph is captured, so they only join a list, which `_sweep` empties.
    """

    def __init__(self) -> None:
        self._lock, self._context = threading.RLock(), cu.DevicePrimaryCtxRetain(cu.DeviceGet(0))
        self.dead_blocks: collections.deque[tuple[int, int]] = collections.deque()
        self.dead_handles: collections.deque[Callable[[], Any]] = collections.deque()  # what destroys each
        self._uploads: list[Array] = []
        self._uploaded = self._used = self.peak_bytes = self.calls_in_progress = 0
        self._capacity = cu.DeviceTotalMem(cu.DeviceGet(0))
        self._is_capturing = False
        self._arenas: dict[int, Block] = {}
        self._modules: Lru[Owned] = Lru(256)
        with self:
            self.stream = cu.StreamCreate(bindings().CUstream_flags.CU_STREAM_NON_BLOCKING)
            self._pool = _new_pool()

    def __enter__(self) -> Device:
        self._lock.acquire()
        try:
            if self._is_capturing:  # its work would join the graph, and be done at every replay
                message = "A signal handler can't use the GPU while a function's CUDA graph is being captured."
                raise errors.UnavailableError(None, None, message)
            cu.CtxPushCurrent(self._context)
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            cu.CtxPopCurrent()
        finally:
            self._lock.release()

    def wait(self) -> None:
        """Returns when all that has been queued is done."""
        with self:
            cu.StreamSynchronize(self.stream)
            self._uploads, self._uploaded = [], 0

    def _sweep(self) -> None:
        if count := len(self.dead_handles):
            self.wait()  # a module may still be running
            for _ in range(count):
                self.dead_handles.popleft()()
        while self.dead_blocks:
            address, size = self.dead_blocks.popleft()
            cu.MemFreeAsync(address, self.stream)
            self._used -= size

    def used_bytes(self) -> int:
        """The memory of live arrays, variables and the arena."""
        with self:
            self._sweep()
            return self._used

    def _allocated(self, size: int) -> Block:
        self._sweep()
        if self._used + size > min(PROCESS.gpu_bytes, self._capacity):  # or the pool might take all there is, and fail
            raise MemoryError
        block = Block(self, int(cu.MemAllocFromPoolAsync(size, self._pool, self.stream)), size)
        self._used += size
        self.peak_bytes = max(self.peak_bytes, self._used)
        return block

    def allocate(self, size: int) -> Block:
        """Memory that starts on a multiple of 256 bytes. Before it raises MemoryError, it frees what it can."""
        size = max(size, 1)
        with self:
            try:
                return self._allocated(size)
            except MemoryError:
                self._arenas.clear()
                gc.collect()
                self._sweep()
                self.wait()
                cu.MemPoolTrimTo(self._pool, 0)
            try:
                return self._allocated(size)
            except MemoryError:
                raise MemoryError(f"the GPU has no room for {size:,} bytes, beside the {self._used:,} in use") from None

    def arena(self, size: int, depth: int) -> Block:
        """Memory for the temporaries of one call, which holds the lock. All that are nested so deeply share it."""
        if depth not in self._arenas or self._arenas[depth].size < size:
            self._arenas.pop(depth, None)
            self._arenas[depth] = self.allocate(size)
        return self._arenas[depth]

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> GpuArray:
        """An uninitialised array."""
        return GpuArray(self.allocate(math.prod(shape) * dtype.itemsize), dtype, shape)

    def copy(self, target: int, source: int, size: int) -> None:
        """Queues a copy within the GPU. The device has been entered."""
        cu.MemcpyDtoDAsync(target, source, size, self.stream)

    def put(self, address: int, value: Array | GpuArray) -> None:
        """Queues a copy of an array, which must not change afterwards. The device has been entered."""
        if isinstance(value, GpuArray):
            return self.copy(address, value.block.address, value.nbytes)
        self._uploads.append(value := arrays.dense(value))
        cu.MemcpyHtoDAsync(address, arrays.address(value), value.nbytes, self.stream)
        self._uploaded += max(value.nbytes, 4096)
        if self._uploaded > _MOST_IN_FLIGHT:
            self.wait()

    def upload(self, value: Array | GpuArray) -> GpuArray:
        """A copy on the GPU."""
        with self:
            result = self.empty(value.shape, value.dtype)
            self.put(result.block.address, value)
            return result

    def download(self, address: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
        """A copy of the dense array at an address, once all queued work is done."""
        result = arrays.empty(shape, dtype)
        with self:
            cu.MemcpyDtoHAsync(arrays.address(result), address, result.nbytes, self.stream)
            self.wait()
        return result

    def module(self, source: str, ptx_of: Callable[[str], bytes]) -> Owned:
        """The loaded kernels of some IR. The device has been entered."""
        return self._modules.get(source) or self._modules.put(
            source, Owned(self, cu.ModuleLoadData(ptx_of(source) + b"\0"), cu.ModuleUnload)
        )

    def captured(self, queue: Callable[[], None]) -> Owned:
        """What a function queues, as a graph for `cu.GraphLaunch`. None of it runs now. The device has been entered."""
        try:
            self._is_capturing = True
            cu.StreamBeginCapture(self.stream, bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
            queue()
            graph = Owned(self, cu.StreamEndCapture(self.stream), cu.GraphDestroy)
        except BaseException:  # such as Ctrl-C. A stream that stayed in capture would never run anything again
            with contextlib.suppress(errors.InternalError):  # the capture is spoilt, or there is none
                cu.GraphDestroy(cu.StreamEndCapture(self.stream))
            raise
        finally:
            self._is_capturing = False
        return Owned(self, cu.GraphInstantiate(graph.handle, 0), cu.GraphExecDestroy)


def _new_pool() -> Any:
    """A pool of the driver's. It grows as needed, and keeps what is freed until it is trimmed."""
    names, properties = bindings(), bindings().CUmemPoolProps()
    properties.allocType = names.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type, properties.location.id = names.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, 0
    pool = cu.MemPoolCreate(properties)
    threshold = names.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    cu.MemPoolSetAttribute(pool, threshold, names.cuuint64_t(2**64 - 1))
    return pool


_opening, _opened = threading.Lock(), functools.cache(Device)


def wait() -> None:
    """Waits for the device, without starting it."""
    if _opened.cache_info().currsize:
        gpu().wait()


def gpu() -> Device:
    """The one device. `driver.probe` must have found it."""
    with _opening:
        return _opened()
