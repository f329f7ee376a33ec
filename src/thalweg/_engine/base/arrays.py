"""NumPy arrays as native code wants them."""

import ctypes
import functools
import math
import os
import weakref
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

CACHE_LINE = 64
_WORTH_ALIGNING = 4096  # bytes; below this, aligning costs more than the vector loads that straddle two lines
_DATA_FIELD = object.__basicsize__  # NumPy's C API puts the data pointer first, after the object header
_WORTH_KEEPING, _MOST_KEPT = 2**18, 2**27  # bytes of one block, and of all that are spare
_word_at = ctypes.c_size_t.from_address
_spares: dict[int, list[Array]] = {}  # by size, the latest last


def address(array: Array) -> int:
    """Where the array's first element is. Five times faster than `array.ctypes.data`."""
    return _word_at(id(array) + _DATA_FIELD).value


@functools.cache
def most_bytes() -> int:
    """A size beyond which no array could ever be filled here, with a wide margin for swap."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**39
    return max(2 * memory, 2**36)


def _leased(size: int) -> Array:
    """Memory that is kept for reuse once no array needs it. Fresh pages would cost more than most kernels do."""
    try:
        block = _spares[size].pop()
    except (KeyError, IndexError):
        block = np.empty(size + CACHE_LINE, np.uint8)
    weakref.finalize(memory := lease(block), _keep, size, block).atexit = False
    return memory


def lease(array: Array) -> Array:
    """A contiguous array's bytes, as an array that lives just as long as it or any view of it is in use."""
    return np.frombuffer(array.reshape(-1).view(np.uint8).data, np.uint8)  # the memoryview hides the array from views


def _keep(size: int, block: Array) -> None:
    # This runs whenever an array dies, on any thread, so it takes no lock and each step is atomic.
    blocks = _spares.pop(size, [])
    blocks.append(block)
    _spares[size], total = blocks, 0
    for kept, blocks in reversed(_spares.copy().items()):
        total += kept * len(blocks)
        if total > _MOST_KEPT or not blocks:
            _spares.pop(kept, None)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An uninitialised contiguous array that, unless it is small, starts on a cache line."""
    size = math.prod(shape) * dtype.itemsize
    if size < _WORTH_ALIGNING or dtype.hasobject:
        return np.empty(shape, dtype)
    block = _leased(size) if _WORTH_KEEPING <= size <= _MOST_KEPT else np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, block, -address(block) % CACHE_LINE)


def dense(array: Array) -> Array:
    """The array itself if native code can read it, or else a copy that it can."""
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned and type(array) is np.ndarray else copy(np.asarray(array))


def copy(array: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """A contiguous copy, aligned like `empty`."""
    if array.nbytes < _WORTH_ALIGNING:
        return np.array(array, dtype, order="C")
    result = empty(array.shape, dtype or array.dtype)
    np.copyto(result, array, casting="unsafe")
    return result
