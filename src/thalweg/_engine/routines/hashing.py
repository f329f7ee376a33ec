"""The string hashes that TensorFlow has frozen: FarmHash's Fingerprint64, MurmurHash64A and SipHash-2-4.

`fingerprint64` and `combine` are for use inside other routines, and `hashes` is for arrays. Trained vocabularies
depend on every bit of these.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.routines.text import splits_of
from thalweg._engine.targets.language import Type, Val

UINT32, UINT64 = Type("u", 32), Type("u", 64)
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MURMUR_FACTOR, _MURMUR_SEED = 0xC6A4A7935BD1E995, 0xDECAFCAFFE
_FARM_SEED = 81


def _rotated(x: Val, right: int) -> Val:
    return x.f.math("fshr", x, x, right)


def _folded(x: Any) -> Any:
    return x ^ (x >> 47)


def _merged(u: Val, v: Val, factor: Val) -> Val:
    return _folded((v ^ _folded((u ^ v) * factor)) * factor) * factor


def _crossed(a: Val, b: Val, c: Val, d: Val, salt: Any) -> tuple[Val, Val]:
    return _rotated(a + b, 43) + _rotated(c, 30) + d, a + _rotated(b + salt, 18) + c


def _absorbed(words: Sequence[Val], a: Val, b: Val) -> tuple[Val, Val]:
    first = a + words[0]
    three = first + words[1] + words[2]
    return three + words[3], _rotated(b + first + words[3], 21) + _rotated(three, 44) + first


def _after_block(state: Sequence[Val], text: Elements, start: Val, factor: Any, weight: int) -> list[Val]:
    """FarmHash's seven words of state, after 64 more bytes."""
    x, y, z, v0, v1, w0, w1 = state
    words = [text.word(start + 8 * i, UINT64) for i in range(8)]
    x = (_rotated(x + y + v0 + words[1], 37) * factor) ^ (w1 * weight)
    y = _rotated(y + v1 + words[6], 42) * factor + v0 * weight + words[5]
    z = _rotated(z + w0, 33) * factor
    return [z, y, x, *_absorbed(words[:4], v1 * factor, x + w0), *_absorbed(words[4:], z + w1, y + words[2])]


def _long_fingerprint(f: Routine, text: Elements) -> Val:
    last, seed = text.shape[0] - 1, f.value(_FARM_SEED, UINT64)
    y = seed * _K1 + 113
    initial = [seed * _K2 + text.word(0, UINT64), y, _folded(y * _K2 + 113) * _K2, 0, 0, 0, 0]
    state = [f.variable(word, UINT64) for word in initial]
    with f.range(0, last & -64, 64) as start:
        for variable, word in zip(state, _after_block([s.get() for s in state], text, start, _K1, 1)):
            variable.set(word)
    x, y, z, v0, v1, w0, w1 = (variable.get() for variable in state)
    factor = ((z & 255) << 1) + _K1
    w0 += (last & 63).to(UINT64)
    x, y, z, v0, v1, w0, w1 = _after_block([x, y, z, v0 + w0, v1, v0 + 2 * w0, w1], text, last - 63, factor, 9)
    return _merged(_merged(v0, w0, factor) + _folded(y) * _K0 + z, _merged(v1, w1, factor) + x, factor)


def fingerprint64(f: Routine, text: Elements) -> Val:
    """FarmHash's Fingerprint64 of a string, as a uint64."""
    size, result = text.shape[0], f.variable(_K2, UINT64)
    length = size.to(UINT64)
    factor = length * 2 + _K2

    def word(offset: int, type: Type = UINT64) -> Val:
        return text.word(size + offset if offset < 0 else offset, type).to(UINT64)

    def sizes(low: int, high: int) -> Any:
        return f.when((size >= low) & (size <= high))

    def ends(multiplier: int) -> tuple[Val, Val]:
        return _crossed(word(0) * multiplier, word(8), word(-8) * factor, word(-16) * _K2, _K2)

    with sizes(1, 3):
        first, middle, last = (text[i].to(UINT64) for i in (0, size >> 1, size - 1))
        result.set(_folded((first + (middle << 8)) * _K2 ^ (length + (last << 2)) * _K0) * _K2)
    with sizes(4, 7):
        result.set(_merged(length + (word(0, UINT32) << 3), word(-4, UINT32), factor))
    with sizes(8, 16):
        head, tail = word(0) + _K2, word(-8)
        result.set(_merged(_rotated(tail, 37) * factor + head, (_rotated(head, 25) + tail) * factor, factor))
    with sizes(17, 32):
        result.set(_merged(*ends(_K1), factor))
    with sizes(33, 64):
        u, v = ends(_K2)
        carried = (u + word(-32)) * factor, (_merged(u, v, factor) + word(-24)) * factor
        result.set(_merged(*_crossed(word(16) * factor, word(24), *carried, word(0) * _K2), factor))
    with f.when(size > 64):
        result.set(_long_fingerprint(f, text))
    return result.get()


def _murmur_step(state: Any, word: Any) -> Any:
    return (state ^ _folded(word * _MURMUR_FACTOR) * _MURMUR_FACTOR) * _MURMUR_FACTOR


def _murmur_end(state: Any) -> Any:
    return _folded(_folded(state) * _MURMUR_FACTOR)


def combine(first: Any, second: Any) -> Any:
    """One fingerprint from two, as TensorFlow's FingerprintCat64. They are uint64 Vals, or uint64 arrays."""
    return _murmur_end(_murmur_step(first ^ _MURMUR_FACTOR, second))


def _each_word(f: Routine, text: Elements, absorb: Callable[[Val], None]) -> Val:
    """Absorbs each whole word of a string, and returns the bytes that are left as one more."""
    whole, rest = text.shape[0] & -8, f.variable(0, UINT64)
    with f.range(0, whole, 8) as start:
        absorb(text.word(start, UINT64))
    with f.range(text.shape[0] - 1, whole - 1, -1) as i:
        rest.set(rest.get() << 8 | text[i].to(UINT64))
    return rest.get()


def murmur64(f: Routine, text: Elements) -> Val:
    """MurmurHash64A of a string, with TensorFlow's seed."""
    state = f.variable(text.shape[0].to(UINT64) * _MURMUR_FACTOR ^ _MURMUR_SEED)
    rest = _each_word(f, text, lambda word: state.set(_murmur_step(state.get(), word)))
    with f.when((text.shape[0] & 7) > 0):
        state.set((state.get() ^ rest) * _MURMUR_FACTOR)
    return _murmur_end(state.get())


def _sip_rounds(a: Val, b: Val, c: Val, d: Val, count: int) -> tuple[Val, Val, Val, Val]:
    for left_b, left_d in [(13, 16), (17, 21)] * count:  # the halves of a round differ only in their rotations
        a, c = a + b, c + d
        a, b, c, d = c, _rotated(b, 64 - left_b) ^ a, _rotated(a, 32), _rotated(d, 64 - left_d) ^ c
    return a, b, c, d


def siphash24(f: Routine, text: Elements, key0: Val, key1: Val) -> Val:
    """SipHash-2-4 of a string, under a key of two 64-bit words."""
    constants = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").tolist()
    state = [f.variable(key.to(UINT64) ^ constant) for key, constant in zip((key0, key1) * 2, constants)]

    def absorb(word: Val) -> None:
        a, b, c, d = (variable.get() for variable in state)
        a, b, c, d = _sip_rounds(a, b, c, d ^ word, 2)
        for variable, value in zip(state, (a ^ word, b, c, d)):
            variable.set(value)

    absorb(_each_word(f, text, absorb) | text.shape[0].to(UINT64) << 56)
    a, b, c, d = (variable.get() for variable in state)
    a, b, c, d = _sip_rounds(a, b, c ^ 255, d, 4)
    return a ^ b ^ c ^ d


@routine
def _hash_each(f: Routine, strings: Elements, result: Elements, buckets: Val, *key: Val, function: Any) -> None:
    with f.items() as i:
        hashed = function(f, strings.string(i), *key)
        result[i] = f.select(buckets.equals(0), hashed, hashed % buckets.to(UINT64))


def hashes(
    strings: Array, function: Callable[..., Val] = fingerprint64, key: Sequence[int] = (), buckets: int = 0
) -> Array:
    """The uint64 hash of each string, modulo `buckets` unless that is zero."""
    result = np.empty(strings.size, np.uint64)
    _hash_each(strings.reshape(-1), result, buckets, *key, function=function, items=strings.size, cycles=40)
    return result.reshape(strings.shape)


@routine
def _fingerprint_rows(f: Routine, rows: Elements, result: Elements) -> None:
    with f.items() as i:
        result[i] = fingerprint64(f, rows.row(i))


def row_fingerprints(rows: Array) -> Array:
    """The Fingerprint64 of each row of a matrix of bytes."""
    result = np.empty(len(rows), np.uint64)
    _fingerprint_rows(rows, result, items=len(rows), cycles=30 + rows.shape[1] / 4)
    return result


@routine
def _combine_runs(f: Routine, x: Elements, y: Elements, starts: Elements, splits: Elements, result: Elements) -> None:
    with f.items() as i:
        own, shift = x[i], starts[i] - splits[i]
        with f.range(splits[i], splits[i + 1]) as j:
            result[j] = combine(own, y[j + shift])


def combined_with_runs(x: Array, y: Array, starts: Array, lengths: Array) -> Array:
    """Each fingerprint of `x`, combined with each in its own run of `y`."""
    splits = splits_of(lengths)
    result = arrays.empty((int(splits[-1]),), x.dtype)
    _combine_runs(x, y, starts, splits, result, items=len(x), cycles=10 + 6 * len(result) / max(len(x), 1))
    return result
