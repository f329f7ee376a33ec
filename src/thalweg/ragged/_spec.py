"""RaggedTensorSpec."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.spec import CompositeSpec, TensorSpec, batched_shape, row_shape, type_spec_from_value
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._tensor import RaggedTensor, levels, start_dispatch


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
        if shape.rank is not None and not 0 <= ragged_rank < max(shape.rank, 1):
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

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self.dtype, self.ragged_rank, self._row_splits_dtype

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

    def _batch(self, batch_size: int | None) -> RaggedTensorSpec:
        shape = batched_shape(self._shape, batch_size)
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank + 1, self._row_splits_dtype)

    def _unbatch(self) -> RaggedTensorSpec:
        depth = max(self.ragged_rank - 1, 0)
        return RaggedTensorSpec(row_shape(self._shape), self.dtype, depth, self._row_splits_dtype)

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return [TensorSpec(None, dtypes.variant)]

    def _boxed(self, value: Any, by_row: bool) -> list[Tensor]:
        flat, partitions = levels(value, self.ragged_rank, self._row_splits_dtype)
        if len(partitions) != self.ragged_rank:
            raise ValueError(f"A value of ragged rank {len(partitions)} doesn't fit {self}.")
        return [raw.RaggedTensorToVariant([x._splits for x in partitions], flat, batched_input=by_row)]

    def _to_tensor_list(self, value: Any) -> list[Tensor]:
        return self._boxed(value, by_row=False)

    def _to_batched_tensor_list(self, value: Any) -> list[Tensor]:
        return self._boxed(value, by_row=True)

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Any]) -> Any:
        depth = self.ragged_rank
        value = RaggedTensor._from_variant(tensor_list[0], self.dtype, depth, None, self._row_splits_dtype)
        parts, inner = nest.flatten(value, expand_composites=True), self._parts[0].shape[1:]
        if depth and inner.rank and inner.num_elements():  # an empty batch has no box to tell the inner shape
            parts[0] = raw.Reshape(parts[0], [-1, *inner])
        for part, spec in zip(parts, self._parts):
            part.set_shape(spec.shape)
        return nest.join(self._structure, parts)

    def __repr__(self) -> str:
        return f"RaggedTensorSpec({self.shape!r}, {self.dtype!r}, {self.ragged_rank}, {self.row_splits_dtype!r})"
