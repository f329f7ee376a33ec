"""What `tf.function` needs to know of the type of an argument."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any


class TraceType:
    """Decides which arguments share a trace: those whose types are subtypes of the one that it was made for.

    A class of your own returns one from `__tf_tracing_type__(self, context)`. Define the first three methods, `__eq__`
    and `__hash__`. The others serve types whose values hold tensors, for which a TypeSpec is the way.
    """

    __slots__ = ()  # and no ABCMeta, which would slow down `isinstance` for shapes and specs

    def is_subtype_of(self, other: Any) -> bool:
        """Whether a trace for the other type serves the values of this one."""
        raise NotImplementedError

    def most_specific_common_supertype(self, others: Sequence[Any]) -> Any:
        """The narrowest type of which this one and all the others are subtypes, or None."""
        raise NotImplementedError

    def placeholder_value(self, placeholder_context: Any) -> Any:
        """What the Python function gets while it is traced."""
        raise NotImplementedError

    def flatten(self) -> list[Any]:
        """A TensorSpec for each tensor in a value."""
        return []

    def to_tensors(self, value: Any) -> list[Any]:
        """The tensors in a value."""
        return []

    def from_tensors(self, tensors: Iterator[Any]) -> Any:
        """A value, made from as many of the next tensors as it needs."""
        return self.placeholder_value(None)

    def cast(self, value: Any, cast_context: Any) -> Any:
        """A value of this type for the given one. Raises TypeError if there is none."""
        if value != self.placeholder_value(None):
            raise TypeError(f"{value!r} is not a value of the type {self!r}.")
        return value
