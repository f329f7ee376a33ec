"""The state of an emulated GPU, and the way to stand in for a function of a C library."""

import bisect
import collections
import ctypes
import mmap
import traceback

import numpy as np

_POISON = 0xFF  # NaN, as any float
_MOST_QUEUED = 500
_libc = ctypes.CDLL(None)


class _Allocation:
    """Starts on a multiple of 256 bytes. Poison fills it and its margins, which end at pages that can't be touched."""

    def __init__(self, size):
        room, self.size = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE, size
        self._pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
        self._room, self._start = self._pages[mmap.PAGESIZE : -mmap.PAGESIZE], (room - size) // 256 * 256
        self._room[:] = _POISON
        self.bytes = self._room[self._start : self._start + size]
        self.address = self.bytes.ctypes.data
        for guard in self._pages.ctypes.data, self._room.ctypes.data + room:
            assert not _libc.mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(mmap.PAGESIZE), 0)

    def has_clean_margins(self):
        return all((x == _POISON).all() for x in (self._room[: self._start], self._room[self._start + self.size :]))


class Machine:
    """Work is only done when it is waited for, so that a missing wait gives a wrong answer."""

    capacity, cudnn_refuses = 2**32, False

    def __init__(self):
        self.faults = []  # what the product has done that CUDA forbids
        self.calls = collections.Counter()
        self.objects = {}
        self.capture = None
        self.used = 0
        self._allocations, self._starts, self._queue, self._last_handle = {}, [], [], 4096

    def handle_for(self, item):
        self._last_handle += 2**33  # so that one which is cut to a C `int` is unknown
        self.objects[self._last_handle] = item
        return self._last_handle

    def allocate(self, size):
        block = _Allocation(size)
        self._allocations[block.address], self.used = block, self.used + size
        bisect.insort(self._starts, block.address)
        return block.address

    def free(self, address):
        def release():
            self._starts.remove(address)
            assert self._allocations.pop(address).has_clean_margins(), "a store fell outside an allocation"

        self.used -= self._allocations[address].size
        self.queue(release)

    def bytes_from(self, address):
        """The rest of the live allocation that holds the address."""
        block = self._allocations[self._starts[bisect.bisect(self._starts, address) - 1]]
        assert block.address <= address < block.address + block.size, f"{address:#x} is not the GPU's memory"
        return block.bytes[address - block.address :]

    def array(self, address, dtype, shape, strides=None):
        """A view, with strides in elements. NumPy refuses one that leaves the allocation."""
        strides = strides and [n * np.dtype(dtype).itemsize for n in strides]
        return np.ndarray(shape, dtype, self.bytes_from(address), 0, strides)

    def queue(self, work):
        (self._queue if self.capture is None else self.capture).append(work)
        if self.capture is None and len(self._queue) > _MOST_QUEUED:
            self.wait()

    def wait(self):
        assert self.capture is None, "a stream can't be waited for while it is captured"
        queued, self._queue = self._queue, []
        with np.errstate(all="ignore"):
            for work in queued:
                work()


machine = Machine()
FUNCTIONS = {}


def c_function(function):
    """Makes a C function that gives a status. The parameters' annotations are their C types."""

    def call(*arguments):
        machine.calls[function.__name__] += 1
        try:
            return function(*arguments) or 0
        except BaseException:
            machine.faults.append(traceback.format_exc())
            return 999

    FUNCTIONS[function.__name__] = ctypes.CFUNCTYPE(ctypes.c_int, *function.__annotations__.values())(call)
    return function


def address_of(name):
    return ctypes.cast(FUNCTIONS[name], ctypes.c_void_p).value
