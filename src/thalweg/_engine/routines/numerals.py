"""Reads decimal numbers inside a routine. The few that it can't settle are left to `formats.numerals`."""

import functools
from collections.abc import Callable

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine
from thalweg._engine.targets.language import BOOL, INDEX, Type, Val, Variable

_UINT64, _UINT128 = Type("u", 64), Type("u", 128)
_LOWEST_POWER, _HIGHEST_POWER = -330, 308
_ROOM_FOR_A_DIGIT = 10**18
_MOST_SHORT = 4  # how far a product's leading 64 bits can fall below the true ones


@functools.cache
def powers_of_ten() -> Array:
    """For each power, its leading 64 bits, rounded down, and the power of two that scales them."""
    rows = []
    for power in range(_LOWEST_POWER, _HIGHEST_POWER + 1):
        fraction_bits = 64 + 4 * max(-power, 0)
        scaled = (10 ** max(power, 0) << fraction_bits) // 10 ** max(-power, 0)
        spare = scaled.bit_length() - 64
        rows.append(((scaled >> spare) - 2**64, spare - fraction_bits))
    return np.array(rows, np.int64)


class Numeral:
    """The text between two offsets, as a sign, up to 19 digits and a power of ten. Spaces may surround it."""

    def __init__(self, f: Routine, text: Elements, begin: Val, end: Val) -> None:
        self._f, self._text, self._at, self._end = f, text, f.variable(begin), end
        self._is_plain = f.variable(1, BOOL)
        self._spaces()
        self._negative = self._sign()
        self._digits, power = f.variable(0, _UINT64), f.variable(0)
        count = f.variable(self._read_digits(self._digits))
        self._is_whole = f.variable(1, BOOL)
        with f.when(self._at.get() < end):
            with f.when(self._accept(lambda byte: byte.equals(ord(".")))):
                power.set(-(decimals := self._read_digits(self._digits)))
                count.set(count.get() + decimals)
                self._is_whole.set(0)
            with f.when(self._accept(lambda byte: (byte | 0x20).equals(ord("e")))):
                falls, size = self._sign(), f.variable(0, _UINT64)
                self._require((self._read_digits(size) > 0) & (size.get() < 10_000))
                power.set(power.get() + f.select(falls, -size.get(), size.get()))
                self._is_whole.set(0)
            self._spaces()
        self._require((count.get() > 0) & self._at.get().equals(end))
        self._power = power.get()

    def _require(self, condition: Val) -> None:
        self._is_plain.set(self._is_plain.get() & condition)

    def _accept(self, test: Callable[[Val], Val]) -> Val:
        """Whether the next byte passes the test. If so, it is consumed."""
        at, passes = self._at.get(), self._f.variable(0, BOOL)
        with self._f.when(at < self._end), self._f.when(test(self._text[at])):
            passes.set(1)
            self._at.set(at + 1)
        return passes.get()

    def _spaces(self) -> None:
        with self._f.repeat() as leave_if:
            leave_if(~self._accept(lambda byte: byte.equals(ord(" "))))

    def _sign(self) -> Val:
        negative = self._accept(lambda byte: byte.equals(ord("-")))
        self._accept(lambda byte: byte.equals(ord("+")) & ~negative)
        return negative

    def _read_digits(self, number: Variable) -> Val:
        """Appends digits to a number, and counts them. It stops early if they don't fit."""
        start = self._at.get()
        with self._f.repeat() as leave_if:
            leave_if((at := self._at.get()) >= self._end)
            digit = self._text[at] - ord("0")
            leave_if((digit > 9) | (number.get() >= _ROOM_FOR_A_DIGIT))
            number.set(number.get() * 10 + digit.to(_UINT64))
            self._at.set(at + 1)
        return self._at.get() - start

    def integer(self, is_wide: Val) -> tuple[Val, Val]:
        """An int64 or an int32, and whether it is right."""
        f, size = self._f, self._digits.get()
        fits = size <= f.select(is_wide, 2**63 - 1, 2**31 - 1)
        return f.select(self._negative, -size, size).to(INDEX), self._is_plain.get() & self._is_whole.get() & fits

    def floating(self, is_wide: Val, powers: Elements) -> tuple[Val, Val]:
        """The bits of the nearest float64 or float32, and whether they are right.

        The digits are multiplied by the leading bits of the power of ten, as in the method of Eisel and Lemire. That
        decides the rounding unless the product is very near halfway between two floats.
        """
        f, digits, row = self._f, self._digits.get(), self._power - _LOWEST_POWER
        bits, is_right = f.variable(0), f.variable(digits.equals(0))
        with f.when(digits.differs(0) & (row >= 0) & (row < powers.shape[0])):
            zeros = f.intrinsic("ctlz.i64", _UINT64, digits, f.value(0, BOOL))
            product = ((digits << zeros).to(_UINT128) * powers[row, 0].to(_UINT64).to(_UINT128) >> 64).to(_UINT64)
            lead = ~product >> 63
            stored, bias = f.select(is_wide, 52, 23), f.select(is_wide, 1023, 127)
            exponent = powers[row, 1] + 127 - zeros - lead + bias
            kept, half = product << lead >> 63 - stored, f.value(1) << 62 - stored
            rest = (product << lead).to(INDEX) & 2 * half - 1
            bits.set((exponent - 1 << stored) + kept + (rest > half).to(INDEX))
            is_right.set(((rest > half) | (rest <= half - _MOST_SHORT)) & (exponent > 0) & (exponent <= 2 * bias))
        sign = self._negative.to(INDEX) << f.select(is_wide, 63, 31)
        return bits.get() | sign, self._is_plain.get() & is_right.get()
