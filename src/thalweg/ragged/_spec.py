"""RaggedTensorSpec."""

from __future__ import annotations

from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core.spec import CompositeSpec, TensorSpec, type_spec_from_value
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._tensor import RaggedTensor, start_dispatch


class RaggedTensorSpec(CompositeSpec, describes=RaggedTensor):
    """Describes RaggedTensors with any number of values. At a `ragged_rank` of 0, it describes dense tensors."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
        flat_values_spec: Any = None,
    ) -> None:
        start_dispatch()  # tf.map_fn may get a spec before any tensor is made
        shape = as_shape(shape)
        if ragged_rank is None:
            if shape.rank is None:
                raise ValueError("A RaggedTensorSpec needs a ragged_rank, or a shape of known rank.")
            ragged_rank = shape.rank - 1
        if not isinstance(ragged_rank, int):
            raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}.")
        if shape.rank is not None and not 0 <= ragged_rank < shape.rank:
            raise ValueError(f"ragged_rank is {ragged_rank}, but must be less than the rank of the shape {shape}.")
        flat = TensorSpec(TensorShape([None]).concatenate(shape[ragged_rank + 1 :]) if ragged_rank else shape, dtype)
        if flat_values_spec is not None:
            if not isinstance(flat_values_spec, TensorSpec):
                raise NotImplementedError("flat_values_spec must be a TensorSpec: the values can't be composite.")
            if flat_values_spec.dtype is not flat.dtype:
                raise ValueError(f"dtype is {flat.dtype.name}, but flat_values_spec has {flat_values_spec.dtype.name}.")
            flat = flat_values_spec
        counts = [None if i or shape[0] is None else shape[0] + 1 for i in range(ragged_rank)]
        self._shape, self._flat_values_spec = shape, flat_values_spec
        self._row_splits_dtype = dtypes.as_dtype(row_splits_dtype)
        self._parts = (flat, *[TensorSpec([count], row_splits_dtype) for count in counts])
        self._structure = (RaggedTensor, shape, (None,) * len(self._parts)) if ragged_rank else None

    @classmethod
    def _from_split(cls, structure: nest.TreeDef, parts: tuple[Any, ...]) -> RaggedTensorSpec:
        assert structure is not None
        return cls(structure[1], parts[0].dtype, len(parts) - 1, parts[1].dtype)

    @classmethod
    def from_value(cls, value: Any) -> Any:
        """The narrowest spec of a ragged or dense tensor."""
        spec = type_spec_from_value(value)
        return cls(spec.shape, spec.dtype, 0) if isinstance(spec, TensorSpec) else spec

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._parts[0].dtype

    @property
    def ragged_rank(self) -> int:
        return len(self._parts) - 1

    @property
    def row_splits_dtype(self) -> DType:
        return self._row_splits_dtype

    @property
    def flat_values_spec(self) -> TensorSpec | None:
        return self._flat_values_spec

    @property
    def value_type(self) -> type:
        return RaggedTensor if self.ragged_rank else Tensor

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return list(self._parts)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some value could fit both."""
        if not self.ragged_rank and isinstance(spec_or_value, Tensor | TensorSpec):
            return self._parts[0].is_compatible_with(spec_or_value)
        return super().is_compatible_with(spec_or_value)

    def _widened(self, other: Any) -> CompositeSpec | None:
        if self.ragged_rank or self._pairs(other) is None:
            return super()._widened(other)
        flat = self._parts[0]._widened(other._parts[0])
        return flat and RaggedTensorSpec(flat.shape, flat.dtype, 0, self._row_splits_dtype)

    def __repr__(self) -> str:
        return f"RaggedTensorSpec({self.shape!r}, {self.dtype!r}, {self.ragged_rank}, {self.row_splits_dtype!r})"
