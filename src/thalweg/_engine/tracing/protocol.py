"""Arguments whose classes choose, through `__tf_tracing_type__`, when a function is traced again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core.spec import TypeSpec


def has_trace_type(value: Any) -> bool:
    """Whether the value's class follows the protocol."""
    return hasattr(type(value), "__tf_tracing_type__")


class ProtocolSpec(TypeSpec):
    """A user's TraceType, in the form that the trace cache works with."""

    def __init__(self, trace_type: Any) -> None:
        if trace_type.flatten():
            raise NotImplementedError(f"The values of {trace_type!r} hold tensors. Describe them with a tf.TypeSpec.")
        self._type = trace_type

    @classmethod
    def of(cls, value: Any) -> ProtocolSpec:
        """The spec of a value that follows the protocol."""
        return cls(value.__tf_tracing_type__(None))

    def _serialize(self) -> tuple[Any]:
        return (self._type,)

    def _split(self) -> tuple[Sequence[Any], nest.TreeDef]:
        return (self._type.placeholder_value(None),), None

    def _parts_of(self, value: Any) -> list[Any]:
        return []

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = self.of(spec_or_value) if has_trace_type(spec_or_value) else spec_or_value
        return isinstance(other, ProtocolSpec) and other.is_subtype_of(self)

    def is_subtype_of(self, other: Any) -> bool:
        return isinstance(other, ProtocolSpec) and self._type.is_subtype_of(other._type)

    def _widened(self, other: Any) -> ProtocolSpec | None:
        common = self._type.most_specific_common_supertype([other._type])
        return None if common is None else ProtocolSpec(common)
