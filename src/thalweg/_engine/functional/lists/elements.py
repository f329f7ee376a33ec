"""What a list promises about its elements."""

from typing import NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import Value

Pattern = Shape | None  # a shape with -1 for each size that may be any, or None if the rank may be too

OUTSIDE = "index {} is outside a list of {} elements"
EMPTY = "an empty list has no last element"
FULL = "the list is full, at {} elements"


def pattern_in(operand: Value) -> Pattern:
    """The pattern that an `element_shape` operand holds."""
    if operand.ndim > 1:
        raise BadOperand(f"element_shape must be a vector or -1, but has rank {operand.ndim}")
    return tuple(p.to_sizes(operand)) if operand.ndim else None


def fits(pattern: Pattern, shape: Shape) -> bool:
    """Whether one element could match both."""
    if pattern is None:
        return True
    return len(pattern) == len(shape) and not any(x != y and x >= 0 and y >= 0 for x, y in zip(pattern, shape))


def merged(a: Pattern, b: Pattern) -> Pattern:
    """All that two patterns say."""
    if a is None or b is None:
        return b if a is None else a
    if not fits(a, b):
        raise BadOperand(f"the list's elements have shape {list(a)}, which doesn't fit shape {list(b)}")
    return tuple(y if x < 0 else x for x, y in zip(a, b))


def is_complete(pattern: Pattern) -> bool:
    """Whether just one shape fits."""
    return pattern is not None and all(size >= 0 for size in pattern)


class Elements(NamedTuple):
    """The dtype and shape of a list's elements, and how many may be pushed (-1 for any number)."""

    dtype: DType
    pattern: Pattern = None
    limit: Size = -1

    def check(self, dtype: DType, shape: Shape | None = None) -> None:
        """Refuses an element of another kind."""
        if dtype is not self.dtype:
            raise BadOperand(f"the list holds {self.dtype.name}, not {dtype.name}")
        merged(self.pattern, shape)
