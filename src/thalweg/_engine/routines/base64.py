"""Decoding many web-safe base64 strings at once."""

import string

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.routines.text import cut, lengths, splits_of
from thalweg._engine.targets.language import BYTE, INDEX

_ALPHABET = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_").encode()
_DIGITS = np.array([_ALPHABET.find(byte) for byte in range(256)], np.int64)


@routine
def _decode(f: Routine, strings: Elements, digits: Elements, starts: Elements, stops: Elements, out: Elements) -> None:
    with f.items() as i:
        text = strings.string(i)
        size, bits, end = f.variable(text.shape[0]), f.variable(0), f.variable(starts[i])
        with f.when((text.shape[0] > 0) & (text.shape[0] & 3).equals(0)):
            for _ in range(2):
                size.set(size.get() - text[size.get() - 1].equals(ord("=")).to(INDEX))
        f.fail_if((size.get() & 3).equals(1), "a digit is left over")
        with f.range(0, size.get()) as at:
            digit = digits[text[at]]
            f.fail_if(digit < 0, "a character is not a digit")
            bits.set(bits.get() << 6 | digit)
            with f.when((at & 3) > 0):  # each digit but the first of four completes a byte
                out[end.get()] = (bits.get() >> 6 - 2 * (at & 3)).to(BYTE)
                end.set(end.get() + 1)
        stops[i] = end.get()


def from_web_base64(strings: Array) -> Array:
    """What each of a vector of strings stands for. Padding is optional. Raises Stopped if one is malformed."""
    splits = splits_of(lengths(strings))
    stops, out = np.empty(len(strings), np.int64), np.empty(splits[-1], np.uint8)
    _decode(strings, _DIGITS, splits, stops, out, items=len(strings), cycles=10 + 4 * len(out) / len(strings))
    return cut(out.tobytes(), splits[:-1], stops)
