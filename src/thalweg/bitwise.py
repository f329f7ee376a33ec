"""Operations on the bits of integers. Operands broadcast, and have one dtype."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._listing import listing

__dir__ = listing(__name__)


def bitwise_and(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x & y`."""
    return raw.BitwiseAnd(x, y, name=name)


def bitwise_or(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x | y`."""
    return raw.BitwiseOr(x, y, name=name)


def bitwise_xor(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x ^ y`."""
    return raw.BitwiseXor(x, y, name=name)


def invert(x: Any, name: str | None = None) -> Tensor:
    """`~x`."""
    return raw.Invert(x, name=name)


def left_shift(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x << y`, where `y` is first clamped to be from 0 to one less than the width."""
    return raw.LeftShift(x, y, name=name)


def right_shift(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x >> y`, which keeps the sign. `y` is clamped as for `left_shift`."""
    return raw.RightShift(x, y, name=name)
