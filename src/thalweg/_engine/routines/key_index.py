"""Indexes that number distinct keys in the order in which they were first added. A key is one row of a matrix."""

from itertools import repeat
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.hashing import UINT64
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, INDEX, Val

ABSENT = -1
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio


class StringIndex:
    """For string keys. A dict serves well, because each `bytes` remembers its hash."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    @staticmethod
    def _hashable(keys: Array) -> Any:
        return keys[:, 0].tolist() if keys.shape[1] == 1 else map(tuple, keys.tolist())

    def find(self, keys: Array) -> Array:
        """Each key's number, or `ABSENT`."""
        return np.fromiter(map(self._numbers.get, self._hashable(keys), repeat(ABSENT)), np.int64, len(keys))

    def add(self, keys: Array) -> Array:
        """Each key's number, which is the next free one if the key is new."""
        next_free = map(len, repeat(self._numbers))
        return np.fromiter(map(self._numbers.setdefault, self._hashable(keys), next_free), np.int64, len(keys))


def _probe(f: Routine, slots: Elements, key: list[Val]) -> Val:
    """The slot that holds a key, or else the free one where it would go."""
    mixed: Any = f.value(0, UINT64)
    for word in key:
        mixed = (mixed ^ word.to(UINT64)) * _GOLDEN
        mixed = (mixed ^ mixed >> 32) * _GOLDEN
    last = slots.shape[0] - 1
    slot = f.variable((mixed >> 24).to(INDEX) & last)
    with f.repeat() as leave_if:
        at, same = slot.get(), f.value(1, BOOL)
        for column, word in enumerate(key, 1):
            same &= slots[at, column].equals(word)
        leave_if(same | slots[at, 0].equals(ABSENT))
        slot.set(at + 1 & last)
    return slot.get()


@routine
def _find(f: Routine, slots: Elements, keys: Elements, numbers: Elements, *, width: int) -> None:
    with f.items() as i:
        numbers[i] = slots[_probe(f, slots, [keys[i, j].to(INDEX) for j in range(width)]), 0]


@routine
def _add(f: Routine, slots: Elements, keys: Elements, numbers: Elements, count: Elements, *, width: int) -> None:
    with f.range(0, keys.shape[0]) as i:
        key = [keys[i, j].to(INDEX) for j in range(width)]
        slot = _probe(f, slots, key)
        with f.when(slots[slot, 0].equals(ABSENT)):
            for column, word in enumerate([count[0], *key]):
                slots[slot, column] = word
            count[0] = count[0] + 1
        numbers[i] = slots[slot, 0]


class IntegerIndex:
    """For integer keys: open addressing in native code. A slot holds a number and a key, and at most half are used."""

    def __init__(self, width: int) -> None:
        self._width, self._count = width, np.zeros(1, np.int64)
        self._slots = np.full((8, 1 + width), ABSENT, np.int64)

    def __len__(self) -> int:
        return self._count.item()

    def find(self, keys: Array) -> Array:
        """Each key's number, or `ABSENT`."""
        numbers = np.empty(len(keys), np.int64)
        _find(self._slots, keys, numbers, width=self._width, items=len(keys), cycles=30)
        return numbers

    def add(self, keys: Array) -> Array:
        """Each key's number, which is the next free one if the key is new."""
        wanted = 2 * (len(self) + len(keys))
        if wanted > len(self._slots):
            used = self._slots[self._slots[:, 0] != ABSENT]
            known = np.empty((len(used), self._width), keys.dtype)
            known[used[:, 0]] = used[:, 1:]
            self._slots = np.full((1 << (wanted - 1).bit_length(), 1 + self._width), ABSENT, np.int64)
            self._count[0] = 0
            self._place(known)
        return self._place(keys)

    def _place(self, keys: Array) -> Array:
        numbers = np.empty(len(keys), np.int64)
        _add(self._slots, keys, numbers, self._count, width=self._width)
        return numbers


@routine
def _fill_buckets(f: Routine, hashes: Elements, buckets: Elements) -> None:
    last = buckets.shape[0] - 1
    with f.range(0, hashes.shape[0]) as i:
        bucket, step = f.variable(hashes[i].to(INDEX) & last), f.variable(1)
        with f.repeat() as leave_if:
            leave_if(buckets[bucket.get()].equals(ABSENT))
            bucket.set(bucket.get() + step.get() & last)
            step.set(step.get() + 1)
        buckets[bucket.get()] = i


def quadratic_layout(hashes: Array, size: int) -> Array:
    """Which hash lands in each bucket under quadratic probing, or `ABSENT`. The size is a power of two."""
    assert len(hashes) <= size
    buckets = np.full(size, ABSENT, np.int64)
    _fill_buckets(hashes, buckets)
    return buckets
