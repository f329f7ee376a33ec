"""The Philox 4x32-10 generator (Salmon and others, 2011), and the distributions made from its words.

Philox maps a 64-bit key and a 128-bit counter to a block of four 32-bit words. Blocks are independent, so a draw is an
elementwise function of an iota. The words become numbers as they do in TensorFlow, so that seeded streams match.
"""

import math
from collections.abc import Sequence

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import NumpyType

Words = Sequence[Value]  # each held in a uint64, which saves widening and narrowing around every product
Source = Sequence[Value]  # uint64 scalars: the key, and the low and high halves of the first block's counter

_ROUNDS = 10
_WORD_MASK = 2**32 - 1
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_SMALLEST_UNIFORM = 1e-7  # keeps Box-Muller's logarithm finite
_TRUNCATION = 2  # in standard deviations
WORDS_RESERVED = 256  # for each truncated normal, whose rejections use an unknown number


def _halves(x: Value) -> tuple[Value, Value]:
    return x & _WORD_MASK, x >> 32


def joined(low: Value, high: Value) -> Value:
    """Two words as one number."""
    return low | (high << 32)


def advanced(source: Source, blocks: Value) -> Source:
    """The source, that many blocks later."""
    key, low, high = source
    moved = low + blocks
    return key, moved, high + p.cast(moved < low, np.uint64)


def block(source: Source) -> Words:
    """The four words for a key and counter, elementwise."""
    (k0, k1), (a, b), (c, d) = map(_halves, source)
    for _ in range(_ROUNDS):
        a_low, a_high = _halves(a * _MULTIPLIERS[0])
        c_low, c_high = _halves(c * _MULTIPLIERS[1])
        a, b, c, d = c_high ^ b ^ k0, c_low, a_high ^ d ^ k1, a_low
        k0, k1 = (k0 + _KEY_STEPS[0]) & _WORD_MASK, (k1 + _KEY_STEPS[1]) & _WORD_MASK
    return a, b, c, d


def _lanes(words: Words, dtype: NumpyType) -> Words:
    """A block as the bits for each number that it gives: four of them, or two of 64 bits."""
    if dtype.itemsize < 8:
        return [p.cast(word, np.uint32) for word in words]
    a, b, c, d = words
    return (joined(b, a), joined(d, c)) if dtype.kind == "f" else (joined(a, b), joined(c, d))


def _per_block(dtype: NumpyType) -> int:
    return 2 if dtype.itemsize == 8 else 4


def _bits(source: Source, count: Size, dtype: NumpyType) -> Words:
    return _lanes(block(advanced(source, p.iota(sizes.ceil_div(count, _per_block(dtype)), np.uint64))), dtype)


def _interleaved(lanes: Words, count: Size) -> Value:
    stacked = p.stack(lanes, 1)
    return p.slice_axis(p.reshape(stacked, (stacked.size,)), 0, 0, count)


def words(source: Source, count: Size) -> Value:
    """A vector of the stream's words, as uint32."""
    return _interleaved(_bits(source, count, np.dtype(np.uint32)), count)


def _unit(bits: Value, dtype: NumpyType) -> Value:
    """Random bits as the mantissa of a float in [1, 2), moved to [0, 1)."""
    unsigned = np.dtype(f"u{dtype.itemsize}")
    one = int(np.ones((), dtype).view(unsigned))
    mantissa = (one & -one) - 1  # the exponent of 1.0 is odd, so its lowest bit is just above the mantissa
    return p.bitcast(p.cast(bits, unsigned) & mantissa | one, dtype) - p.constant(1, dtype)


def _box_muller(lanes: Words) -> list[Value]:
    """Normal floats as wide as the lanes, a pair from each pair."""
    dtype = np.dtype(f"f{lanes[0].dtype.itemsize}")
    normals = []
    for first, second in zip(lanes[::2], lanes[1::2]):
        radius = p.sqrt(p.log(p.maximum(_unit(first, dtype), _SMALLEST_UNIFORM)) * -2)
        angle = _unit(second, dtype) * math.tau
        normals += [p.sin(angle) * radius, p.cos(angle) * radius]
    return normals


def uniform(source: Source, count: Size, dtype: NumpyType) -> Value:
    """A vector of floats in [0, 1)."""
    return _unit(_interleaved(_bits(source, count, dtype), count), dtype)


def integers(source: Source, count: Size, low: Value, high: Value) -> Value:
    """A vector of integers in [low, high)."""
    bits = _interleaved(_bits(source, count, low.dtype), count)
    return low + p.bitcast(bits % p.bitcast(high - low, bits.dtype), low.dtype)


def normal(source: Source, count: Size, dtype: NumpyType) -> Value:
    """A vector of standard normals."""
    return p.cast(_interleaved(_box_muller(_bits(source, count, dtype)), count), dtype)


def truncated_normal(source: Source, count: int, dtype: NumpyType) -> Array:
    """A vector of standard normals, each drawn again until it is small enough. On arrays only: it loops on values."""
    width = _per_block(dtype)
    groups = np.empty((sizes.ceil_div(count, width), width), dtype)  # each is filled from its own run of blocks
    waiting, filled, used = np.arange(len(groups)), np.zeros(len(groups), np.intp), 0
    while waiting.size:
        offsets = waiting.astype(np.uint64) * (width * WORDS_RESERVED // 4) + used
        for candidates in _box_muller(_lanes(block(advanced(source, offsets)), dtype)):
            accepted = (np.abs(candidates) < _TRUNCATION) & (filled < width)
            groups[waiting[accepted], filled[accepted]] = candidates[accepted]
            filled += accepted
        waiting, filled, used = waiting[filled < width], filled[filled < width], used + 1
    return groups.reshape(-1)[:count]
