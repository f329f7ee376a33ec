"""Descriptions of tensors."""

from __future__ import annotations

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core.tensor import Operand


class TensorSpec:
    """A dtype and a possibly partial shape, with an optional name."""

    __slots__ = ("_dtype", "_name", "_shape")

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self._shape, self._dtype, self._name = as_shape(shape), as_dtype(dtype), name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        """The spec that describes just this tensor."""
        if not isinstance(tensor, Operand):
            raise ValueError(f"Expected a tensor, but got a {type(tensor).__name__}.")
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy of a spec, perhaps with another name."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def name(self) -> str | None:
        return self._name

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether some tensor could fit both."""
        return self._dtype == spec_or_tensor.dtype and self._shape.is_compatible_with(spec_or_tensor.shape)

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor that fits this spec fits the other."""
        return (
            isinstance(other, TensorSpec)
            and other._name in (None, self._name)
            and self._dtype is other._dtype
            and self._shape.is_subtype_of(other._shape)
        )

    def _key(self) -> tuple[Any, ...]:
        return self._shape._dims, self._dtype, self._name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorSpec, self._key()

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self._shape}, dtype={self._dtype!r}, name={self._name!r})"
