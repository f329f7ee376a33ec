"""Vectors of random numbers from a Philox source, which `routines/philox.py` describes.

Blocks are independent, so compiled, a draw is an elementwise function of an iota. Eagerly it is one call of a routine.
The words become numbers as they do in TensorFlow, so that seeded streams match.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.sizes import Size
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import NumpyType, building
from thalweg._engine.routines.philox import BLOCKS_AT_ONCE, SMALLEST_UNIFORM, Words, block, fill, paired, per_block

Source = Value

_UINT32, _FLOAT32 = np.dtype(np.uint32), np.dtype(np.float32)
_MANY = 2**14  # numbers, from which an eager draw is always native
# NumPy takes 110 calls for a draw, but a program that draws only a few times would lose more by loading LLVM.
_DRAWS_ON_NUMPY = 50
_small_draws = itertools.count()


def elements(vector: Value) -> list[Value]:
    """A source's three scalars."""
    return [p.reshape(p.slice_axis(vector, 0, i, 1), ()) for i in range(3)]


def advanced(source: Sequence[Value], blocks: Value) -> Sequence[Value]:
    """A source's scalars, that many blocks later."""
    key, low, high = source
    moved = low + blocks
    return key, moved, high + p.cast(moved < low, np.uint64)


def skipped_at_once(source: Array, blocks: int | Array) -> Array:
    """The eager form of `skipped`."""
    key, low, high = source.tolist()
    low += int(blocks)
    return np.array([key, low % 2**64, (high + (low >> 64)) % 2**64], np.uint64)


@p.on_numpy(skipped_at_once)
def skipped(source: Source, blocks: Value) -> Source:
    """The source, a uint64 number of blocks later."""
    return p.stack(advanced(elements(source), blocks), 0)


def _lanes(source: Source, count: Size, dtype: NumpyType) -> Words:
    """The bits for the first number of each block, for the second, and so on."""
    offsets = p.iota(sizes.ceil_div(count, per_block(dtype)), np.uint64)
    if (graph := building()) is not None and graph.abstract:  # only the shapes matter, and the rounds are many
        words: Words = [graph.input(offsets.dtype, offsets.shape)] * 4
    else:
        words = block(advanced(elements(source), offsets))
    return paired(words, dtype.kind == "f") if dtype.itemsize == 8 else [p.cast(word, _UINT32) for word in words]


def _interleaved(lanes: Words, count: Size) -> Value:
    stacked = p.stack(lanes, 1)
    return p.slice_axis(p.reshape(stacked, (stacked.size,)), 0, 0, count)


def _unit(bits: Value, dtype: NumpyType) -> Value:
    """Random bits as the mantissa of a float in [1, 2), moved to [0, 1)."""
    unsigned = np.dtype(f"u{dtype.itemsize}")
    one = int(np.ones((), dtype).view(unsigned))
    mantissa = (one & -one) - 1  # the exponent of 1.0 is odd, so its lowest bit is just above the mantissa
    return p.bitcast(p.cast(bits, unsigned) & mantissa | one, dtype) - p.constant(1, dtype)


def _filled(source: Array, count: int, dtype: NumpyType, **options: bool) -> Array:
    step = BLOCKS_AT_ONCE * per_block(dtype)
    items = -(-count // step)
    fill(source, numbers := arrays.empty((items * step,), dtype), items=items, cycles=100, **options)
    return numbers[:count]


def _composed_uniform(source: Source, *, count: Size, dtype: NumpyType) -> Value:
    bits = _interleaved(_lanes(source, count, dtype), count)
    return p.cast(bits, dtype) if dtype.kind in "iu" else _unit(bits, dtype)


def _eager_uniform(source: Source, *, count: int, dtype: NumpyType) -> Array:
    if count < _MANY and next(_small_draws) < _DRAWS_ON_NUMPY:  # both ways are exact, so nobody can tell
        return _composed_uniform(np.asarray(source), count=count, dtype=dtype)
    return _filled(np.asarray(source), count, dtype)


_uniform = p.on_numpy(_eager_uniform)(_composed_uniform)


def uniform(source: Source, count: Size, dtype: NumpyType) -> Value:
    """A vector of floats in [0, 1), or of 32-bit or 64-bit integers with every bit random."""
    return _uniform(source, count=count, dtype=dtype)


def words(source: Source, count: Size) -> Value:
    """A vector of the stream's words, as uint32."""
    return _uniform(source, count=count, dtype=_UINT32)


def integers(source: Source, count: Size, low: Value, high: Value) -> Value:
    """A vector of integers in [low, high)."""
    bits = uniform(source, count, np.dtype(f"u{low.dtype.itemsize}"))
    return low + p.bitcast(bits % p.bitcast(high - low, bits.dtype), low.dtype)


def _box_muller(first: Value, second: Value) -> list[Value]:
    radius, angle = p.sqrt(p.log(p.maximum(first, SMALLEST_UNIFORM)) * -2.0), second * math.tau
    return [p.sin(angle) * radius, p.cos(angle) * radius]


def _eager_normal(source: Array, *, count: int, dtype: NumpyType) -> Array:
    # The routine rounds otherwise than NumPy, so only the size may choose between them.
    if count >= _MANY:
        return _filled(source, count, dtype, normal=True)
    x = _eager_uniform(source, count=count + count % 2, dtype=dtype if dtype.itemsize == 8 else _FLOAT32)
    x[::2], x[1::2] = _box_muller(x[::2], x[1::2])
    return x[:count].astype(dtype, copy=False)


@p.on_numpy(_eager_normal)
def normal(source: Source, *, count: Size, dtype: NumpyType) -> Value:
    """A vector of standard normals."""
    units = [_unit(bits, dtype if dtype.itemsize == 8 else _FLOAT32) for bits in _lanes(source, count, dtype)]
    return p.cast(_interleaved([z for pair in zip(units[::2], units[1::2]) for z in _box_muller(*pair)], count), dtype)
