"""Indexes that number distinct keys in the order in which they were first added. A key is one row of a matrix."""

import os
from typing import Any

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.hashing import UINT64, siphash24
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, INDEX, Val

ABSENT, _WORD = -1, np.dtype(np.int64)
_BLOCK = 128  # keys that are looked up together
_PIECE = 2**14  # keys that are added before the share of new ones is judged
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio


def _first_slot(f: Routine, slots: Elements, key: list[Val]) -> Val:
    mixed: Any = f.value(0, UINT64)
    for word in key:
        mixed = (mixed ^ word.to(UINT64)) * _GOLDEN
        mixed = (mixed ^ mixed >> 32) * _GOLDEN
    return (mixed >> 24).to(INDEX) & slots.shape[0] - 1


def _probe(f: Routine, slots: Elements, key: list[Val]) -> Val:
    """The slot that holds a key, or else the free one where it would go."""
    slot = f.variable(_first_slot(f, slots, key))
    with f.repeat() as leave_if:
        at, same = slot.get(), f.value(1, BOOL)
        for column, word in enumerate(key, 1):
            same &= slots[at, column].equals(word)
        leave_if(same | slots[at, 0].equals(ABSENT))
        slot.set(at + 1 & slots.shape[0] - 1)
    return slot.get()


@routine
def _find(f: Routine, slots: Elements, keys: Elements, numbers: Elements, *, width: int) -> None:
    with f.items() as block:
        # The first round only fills the cache: with no branch to mispredict, its loads overlap.
        for locate in (_first_slot, _probe):
            with f.range(block * _BLOCK, f.smaller((block + 1) * _BLOCK, keys.shape[0])) as i:
                numbers[i] = slots[locate(f, slots, [keys[i, j].to(INDEX) for j in range(width)]), 0]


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

    def _words(self, keys: Array) -> Array:
        return keys

    def find(self, keys: Array) -> Array:
        """Each key's number, or `ABSENT`."""
        keys, numbers = self._words(keys), arrays.empty((len(keys),), _WORD)
        _find(self._slots, keys, numbers, width=self._width, items=-(-len(keys) // _BLOCK), cycles=30 * _BLOCK)
        return numbers

    def add(self, keys: Array) -> Array:
        """Each key's number, which is the next free one if the key is new."""
        keys, numbers, done, fresh = self._words(keys), arrays.empty((len(keys),), _WORD), 0, 0.0
        while left := len(keys) - done:
            # Keys may repeat, so the room is for as many new ones as the last piece leads one to expect.
            self._reserve(max(min(left, _PIECE), int(left * fresh)))
            known = len(self)
            piece = slice(done, done + min(left, len(self._slots) // 2 - known))
            _add(self._slots, keys[piece], numbers[piece], self._count, width=self._width)
            done, fresh = piece.stop, (len(self) - known) / (piece.stop - done)
        return numbers

    def _reserve(self, more: int) -> None:
        if (wanted := 2 * (len(self) + more)) > len(self._slots):
            used = self._slots[self._slots[:, 0] != ABSENT]
            known = np.empty((len(used), self._width), _WORD)
            known[used[:, 0]] = used[:, 1:]
            self._slots = np.full((1 << (wanted - 1).bit_length(), 1 + self._width), ABSENT, np.int64)
            self._count[0] = 0
            _add(self._slots, known, np.empty(len(known), _WORD), self._count, width=self._width)


@routine
def _digest(f: Routine, strings: Elements, secret: Elements, digests: Elements) -> None:
    with f.items() as i:
        for half in range(2):
            digests[i, half] = siphash24(f, strings.string(i), secret[half, 0], secret[half, 1]).to(INDEX)


class StringIndex(IntegerIndex):
    """For string keys, each of which stands as a 128-bit digest under a secret key.

    Nobody can make two strings collide, and by chance a billion strings do so less than once in 10**20. So a lookup
    never compares strings, which would cost two more cache misses.
    """

    def __init__(self, width: int) -> None:
        super().__init__(2 * width)
        self._secret = np.frombuffer(os.urandom(32), np.int64).reshape(2, 2)

    def _words(self, keys: Array) -> Array:
        digests = arrays.empty((keys.size, 2), _WORD)
        _digest(keys.reshape(-1), self._secret, digests, items=keys.size, cycles=100)
        return digests.reshape(len(keys), self._width)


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
