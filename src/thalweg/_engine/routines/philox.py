"""The Philox 4x32-10 generator (Salmon and others, 2011) in native code.

Philox maps a 64-bit key and a 128-bit counter to a block of four 32-bit words. A *source* is a vector of three uint64s:
the key, and the low and high halves of the first block's counter.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, FLOAT32, FLOAT64, Type, Val
from thalweg._engine.targets.vector_math import log, polynomial

Words = Sequence[Any]  # each held in a uint64, which saves widening and narrowing around every product

SMALLEST_UNIFORM = 1e-7  # keeps Box-Muller's logarithm finite
BLOCKS_AT_ONCE = 8  # of one item of `fill`
UINT64 = Type("u", 64)
_ROUNDS = 10
_MASK = 2**32 - 1
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_MANTISSA_BITS = {Type("B", 16): 7, Type("h", 16): 10, FLOAT32: 23, FLOAT64: 52}


def block(source: Sequence[Any]) -> Words:
    """The four words for a key and counter, elementwise: on arrays, nodes or values of the kernel language."""
    (k0, k1), (a, b), (c, d) = [(x & _MASK, x >> 32) for x in source]
    # High halves may hold anything. Masking just before a product lets it be one 32-bit instruction.
    for _ in range(_ROUNDS):
        first, second = (a & _MASK) * _MULTIPLIERS[0], (c & _MASK) * _MULTIPLIERS[1]
        a, b, c, d = b ^ k0 ^ (second >> 32), second, d ^ k1 ^ (first >> 32), first
        k0, k1 = k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]
    return a & _MASK, b & _MASK, c & _MASK, d & _MASK


def paired(words: Words, for_floats: bool) -> Words:
    """A block as two 64-bit numbers. TensorFlow takes the high word first for floats, and last for integers."""
    a, b, c, d = words
    return (b | a << 32, d | c << 32) if for_floats else (a | b << 32, c | d << 32)


def per_block(dtype: np.dtype[Any]) -> int:
    """How many numbers one block gives."""
    return 2 if dtype.itemsize == 8 else 4


def working_type(type: Type) -> Type:
    """The type in which floats of this type are computed."""
    return FLOAT32 if type.is_narrow else type


def _sine_and_cosine(turns: Val) -> tuple[Val, Val]:
    f, terms = turns.f, 11 if turns.type.bits == 64 else 7
    halves = f.math("rint", turns * 2.0)
    r, sign = (turns - halves * 0.5) * math.tau, f.select(halves.equals(1), -1.0, f.value(1, turns.type))
    sine, cosine = (polynomial(r * r, [(-1) ** k / math.factorial(2 * k + n) for k in range(terms)]) for n in (1, 0))
    return sign * r * sine, sign * cosine


class Stream:
    """The blocks of a source, from some number of them on. That may be a vector, for a stream in each lane."""

    def __init__(self, f: Routine, source: Elements, skipped: Val) -> None:
        self._f, self._source = f, [source[i] for i in range(3)]
        self._position = f.variable(skipped.to(UINT64))

    def _lanes(self, type: Type) -> Words:
        (key, low, high), position = self._source, self._position.get()
        self._position.set(position + 1)
        words = block([key, position + low, (position + low < low).to(UINT64) + high])
        return paired(words, type.kind == "f") if type.bits == 64 else words

    def integers(self, type: Type) -> list[Val]:
        """The next block as integers with every bit random."""
        return [x.to(type) for x in self._lanes(type)]

    def uniforms(self, type: Type) -> list[Val]:
        """The next block as floats in [0, 1), in the working type."""
        steps, wide = 2 ** _MANTISSA_BITS[type], working_type(type)
        return [(x & steps - 1).to(Type("i", wide.bits)).to(wide) * (1 / steps) for x in self._lanes(type)]

    def normals(self, type: Type) -> list[Val]:
        """The next block as standard normals, by the Box-Muller transform, in the working type."""
        uniforms, normals = self.uniforms(working_type(type)), []
        for first, second in zip(uniforms[::2], uniforms[1::2]):
            radius = self._f.math("sqrt", log(self._f.larger(first, SMALLEST_UNIFORM)) * -2.0)
            normals += [x * radius for x in _sine_and_cosine(second)]
        return normals

    def one_by_one(self, draw: Callable[[Type], list[Val]]) -> Callable[[], Val]:
        """A function that gives one float64 at a time from `uniforms` or `normals`, the second of each block first."""
        f = self._f
        spare, current, has_spare = f.variable(0, FLOAT64), f.variable(0, FLOAT64), f.variable(0, BOOL)

        def take() -> Val:
            current.set(spare.get())
            with f.when(~has_spare.get()):
                for variable, x in zip((spare, current), draw(FLOAT64)):
                    variable.set(x)
            has_spare.set(~has_spare.get())
            return current.get()

        return take


def _woven(vectors: Sequence[Val]) -> Val:
    """One vector of the first lane of each, then the second lane of each, and so on."""
    if len(vectors) == 1:
        return vectors[0]
    even, odd = _woven(vectors[::2]), _woven(vectors[1::2])
    return even.shuffle([i + side for i in range(even.type.lanes) for side in (0, even.type.lanes)], odd)


@routine
def fill(f: Routine, source: Elements, numbers: Elements, *, normal: bool = False) -> None:
    """Sets a vector to random bits, or to uniform or normal floats. Each item is `BLOCKS_AT_ONCE` whole blocks."""
    with f.items() as item:
        stream = Stream(f, source, f.lane_numbers(BLOCKS_AT_ONCE, item.type) + item * BLOCKS_AT_ONCE)
        draw = stream.integers if numbers.type.kind in "iu" else stream.normals if normal else stream.uniforms
        drawn = _woven(draw(numbers.type))
        numbers[item * drawn.type.lanes] = drawn.to(numbers.type)
