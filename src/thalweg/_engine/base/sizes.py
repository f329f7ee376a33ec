"""Sizes: integers that may be constant, symbolic or unknown.

Shape code is written once, in ordinary integer arithmetic, and runs on all three.

A `Symbolic` size is a polynomial over a program's changing dimensions. It carries a hint, its value in the call being
compiled. A comparison answers from the hint and records a guard; the compiled code serves each later call that passes
the guards. One exception keeps guards few: an `==` that is false is guarded only against 0 and 1. So code that runs
when two sizes differ must also be right when they are equal.

`UNKNOWN` is what tracing uses for `None`. Like NaN, it absorbs arithmetic and makes every comparison false, `!=`
included, so a check of the form `if bad: raise` passes it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, TypeAlias

from thalweg._engine.base.errors import BadOperand

Size: TypeAlias = Any  # int | Symbolic | Unknown; as a union it would need a cast at each use
Shape: TypeAlias = tuple[Size, ...]
_Terms: TypeAlias = dict[tuple[str, ...], int]  # sorted factors, each a Python expression -> coefficient
_TYPICAL = 96


class NotStatic(Exception):
    """An operation needs a size or value that is not known until the graph runs."""


class Unknown:
    """A size that is not known while tracing."""

    def _absorb(self, other: object = None) -> Unknown:
        return self

    def _undecided(self, other: object) -> bool:
        return False

    def __index__(self) -> int:
        raise NotStatic

    def __bool__(self) -> bool:
        raise NotStatic

    def __repr__(self) -> str:
        return "?"

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _undecided
    __hash__ = object.__hash__


UNKNOWN = Unknown()


class Symbols:
    """The symbols of one compilation, and the guards under which its result is valid."""

    def __init__(self) -> None:
        self.hints: list[int] = []
        self.guards: dict[str, None] = {}
        self._joined = 0, "True"

    def new(self, hint: int) -> Symbolic:
        """A fresh symbol. It only ever stands for sizes of 2 or more."""
        self.hints.append(hint)
        return Symbolic({(f"s[{len(self.hints) - 1}]",): 1}, self)

    def _all_guards(self) -> str:
        if self._joined[0] != len(self.guards):
            self._joined = len(self.guards), " and ".join(self.guards)
        return self._joined[1]

    def admit(self, values: Sequence[int]) -> bool:
        """Whether code compiled under these guards is right for these values of the symbols."""
        return all(value >= 2 for value in values) and _evaluate(self._all_guards(), values)


class Symbolic:
    """A polynomial, with integer coefficients, over symbols and floor quotients."""

    __slots__ = ("hint", "symbols", "terms", "text")

    def __init__(self, terms: _Terms, symbols: Symbols) -> None:
        self.terms, self.symbols = terms, symbols
        self.text = " + ".join(
            "*".join(factors if factors and k == 1 else (str(k), *factors)) for factors, k in sorted(terms.items())
        )
        self.hint: int = _evaluate(self.text, symbols.hints)

    def _size(self, terms: _Terms) -> Size:
        terms = {factors: k for factors, k in terms.items() if k}
        return Symbolic(terms, self.symbols) if any(terms) else terms.get((), 0)

    def __add__(self, other: Size) -> Size:
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        return self._size(_sum(self.terms, _terms(other)))

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        return self._size(_product(self.terms, _terms(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def _floor_divide(self, dividend: Size, divisor: Size) -> Size:
        if divisor == 0:
            raise ZeroDivisionError
        quotient, rest = _long_divide(_terms(dividend), _terms(divisor))
        if isinstance(divisor, int):  # leaves coefficients in [0, divisor), so that equal quotients look alike
            quotient = _sum(quotient, {factors: k // divisor for factors, k in rest.items()})
            rest = {factors: k % divisor for factors, k in rest.items()}
        remainder = self._size(rest)
        if isinstance(remainder, int) and isinstance(divisor, int):
            return self._size(quotient) + remainder // divisor
        return self._size(_sum(quotient, {(f"(({remainder})//({divisor}))",): 1}) if rest else quotient)

    def __floordiv__(self, other: Size) -> Size:
        return self._floor_divide(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return self._floor_divide(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self

    def _guarded(self, relation: str, other: Size) -> bool:
        condition = f"{self.text} {relation} {other}"
        holds = bool(_evaluate(condition, self.symbols.hints))
        self.symbols.guards[condition if holds else f"not {condition}"] = None
        return holds

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | Symbolic):
            return False
        if self.terms == _terms(other):
            return True
        special = isinstance(other, int) and other in (0, 1)
        return (special or self.hint == hint(other)) and self._guarded("==", other)

    def __lt__(self, other: Size) -> bool:
        return self._guarded("<", other)

    def __le__(self, other: Size) -> bool:
        return self._guarded("<=", other)

    def __gt__(self, other: Size) -> bool:
        return self._guarded(">", other)

    def __ge__(self, other: Size) -> bool:
        return self._guarded(">=", other)

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        self._guarded("==", self.hint)
        return self.hint

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


@lru_cache(maxsize=4096)
def _compiled(text: str) -> CodeType:
    return compile(text, "<size>", "eval")


def _evaluate(text: str, values: Sequence[int]) -> Any:
    # The text is built in this file from integers and symbol numbers alone.
    return eval(_compiled(text), {"s": values})


def _terms(size: Size) -> _Terms:
    return size.terms if isinstance(size, Symbolic) else {(): size} if size else {}


def _sum(a: _Terms, b: _Terms) -> _Terms:
    return {factors: k for factors in a | b if (k := a.get(factors, 0) + b.get(factors, 0))}


def _product(a: _Terms, b: _Terms) -> _Terms:
    total: _Terms = {}
    for factors, k in a.items():
        total = _sum(total, {tuple(sorted(factors + others)): k * j for others, j in b.items()})
    return total


def _long_divide(dividend: _Terms, divisor: _Terms) -> tuple[_Terms, _Terms]:
    """Returns (quotient, remainder) such that dividend = quotient * divisor + remainder."""

    def leading(terms: _Terms) -> tuple[str, ...]:
        return max(terms, key=lambda factors: (len(factors), factors))

    lead, quotient, remainder = leading(divisor), {}, {}
    while dividend:
        top = leading(dividend)
        if dividend[top] % divisor[lead] or Counter(lead) - Counter(top):
            remainder[top] = dividend[top]
            dividend = _sum(dividend, {top: -dividend[top]})
        else:
            factors = tuple(sorted((Counter(top) - Counter(lead)).elements()))
            quotient[factors] = dividend[top] // divisor[lead]
            dividend = _sum(dividend, _product({factors: -quotient[factors]}, divisor))
    return quotient, remainder


def hint(size: Size) -> int:
    """The size's value in the call being compiled, with no guard."""
    return size.hint if isinstance(size, Symbolic) else size


def typical(size: Size) -> int:
    """A value to tune for. Symbolic code first meets small sizes as often as not, but large ones take the time."""
    if not isinstance(size, Symbolic):
        return size
    try:
        return max(size.hint, _evaluate(size.text, [max(value, _TYPICAL) for value in size.symbols.hints]))
    except ZeroDivisionError:
        return size.hint


def evaluate(item: Any, values: Sequence[int]) -> Any:
    """Replaces the symbolic sizes in a size, or in nested tuples of them, by integers."""
    if isinstance(item, Symbolic):
        return _evaluate(item.text, values)
    return tuple(evaluate(part, values) for part in item) if type(item) is tuple else item


def divides(divisor: Size, size: Size) -> bool:
    """Whether `divisor` divides `size` for all values of the symbols."""
    if isinstance(divisor, int) and isinstance(size, int):
        return size % divisor == 0
    return not _long_divide(_terms(size), _terms(divisor))[1]


def common_divisor(a: Size, b: Size) -> Size:
    """A large size that divides both, for all values of the symbols."""
    if divides(a, b) or divides(b, a):
        return a if divides(a, b) else b
    return math.gcd(*_terms(a).values(), *_terms(b).values())


def ceil_div(a: Size, b: Size) -> Size:
    """The quotient, rounded up."""
    return (a + b - 1) // b


def larger(a: Size, b: Size) -> Size:
    """`max`, unknown if either size is."""
    return UNKNOWN if a is UNKNOWN or b is UNKNOWN else max(a, b)


def smaller(a: Size, b: Size) -> Size:
    """`min`, unknown if either size is."""
    return UNKNOWN if a is UNKNOWN or b is UNKNOWN else min(a, b)


def is_known(sizes: Iterable[Size]) -> bool:
    """Whether none of the sizes is `UNKNOWN`."""
    for size in sizes:  # noqa: SIM110, since a generator takes three times as long
        if size is UNKNOWN:
            return False
    return True


def merge(a: Shape, b: Shape, what: str = "shapes") -> Shape:
    """The better known of two shapes that must be equal."""
    if a == b:
        return tuple(a)
    if len(a) != len(b) or any(x is not UNKNOWN and y is not UNKNOWN and x != y for x, y in zip(a, b)):
        raise BadOperand(f"{what} must be equal, but are {list(a)} and {list(b)}")
    return tuple(y if x is UNKNOWN else x for x, y in zip(a, b))


def broadcast(*shapes: Shape) -> Shape:
    """The shape that the given ones broadcast to."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if size == 1:
                continue
            if result[axis] == 1 or result[axis] is UNKNOWN:
                result[axis] = size
            elif size is not UNKNOWN and size != result[axis]:
                raise BadOperand(f"shapes {' and '.join(str(list(s)) for s in shapes)} don't broadcast together")
    return tuple(result)
