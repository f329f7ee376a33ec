"""Elementwise comparisons, tests and logic."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import operators


def equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x == y`, except that shapes which don't broadcast are an error."""
    return raw.Equal(x, y, name=name)


def not_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x != y`, except that shapes which don't broadcast are an error."""
    return raw.NotEqual(x, y, name=name)


def less(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x < y`."""
    return raw.Less(x, y, name=name)


def less_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x <= y`."""
    return raw.LessEqual(x, y, name=name)


def greater(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x > y`."""
    return raw.Greater(x, y, name=name)


def greater_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x >= y`."""
    return raw.GreaterEqual(x, y, name=name)


def is_nan(x: Any, name: str | None = None) -> Tensor:
    """True at NaN."""
    return raw.IsNan(x, name=name)


def is_inf(x: Any, name: str | None = None) -> Tensor:
    """True at either infinity."""
    return raw.IsInf(x, name=name)


def is_finite(x: Any, name: str | None = None) -> Tensor:
    """False at NaN and the infinities."""
    return raw.IsFinite(x, name=name)


def logical_not(x: Any, name: str | None = None) -> Tensor:
    """`~x`, for booleans only."""
    return raw.LogicalNot(x, name=name)


def logical_and(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x & y`, for booleans only."""
    return raw.LogicalAnd(x, y, name=name)


def logical_or(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x | y`, for booleans only."""
    return raw.LogicalOr(x, y, name=name)


def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    """`x ^ y`, for booleans only."""
    return operators.logical_xor(x, y, name)
