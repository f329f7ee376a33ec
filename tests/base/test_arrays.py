import numpy as np

from thalweg._engine.base import arrays

BYTES = np.dtype(np.uint8)


def test_memory_is_reused_only_once_no_view_needs_it():
    first = arrays.empty((3 * 2**20 + 1,), BYTES)
    address, view = arrays.address(first), np.broadcast_to(first[5:].reshape(-1, 2).T[0], (2, 3 * 2**19 - 2))
    assert address % arrays.CACHE_LINE == 0
    del first
    second = arrays.empty((3 * 2**20 + 1,), BYTES)
    assert arrays.address(second) != address
    del view
    assert arrays.address(arrays.empty((3 * 2**20 + 1,), BYTES)) == address


def test_spare_memory_is_bounded():
    for extra in range(100):
        arrays.empty((2**23 + extra,), BYTES)
    assert 0 < sum(block.size for blocks in arrays._spares.values() for block in blocks) < 2**27 + 2**12
