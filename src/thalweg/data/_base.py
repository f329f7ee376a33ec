"""What a dataset is: a variant and the layout of its elements. The modules that add its methods build on this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.trackable import Trackable
from thalweg.data._elements import HolderSpec, Layout
from thalweg.data._functions import call

if TYPE_CHECKING:
    from thalweg.data._dataset import Dataset


class DatasetSpec(HolderSpec):
    """Describes the datasets whose elements have this spec, or tensors of such datasets with `dataset_shape`."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        super().__init__(element_spec)
        self._dataset_shape = as_shape(dataset_shape)

    @property
    def value_type(self) -> type:
        return Base._plain

    def _serialize(self) -> tuple[Any, ...]:
        return self.element_spec, self._dataset_shape

    @property
    def _component_specs(self) -> TensorSpec:
        return TensorSpec(self._dataset_shape, dtypes.variant)

    def _to_components(self, value: Base) -> Tensor:
        return value._variant_tensor

    def _from_components(self, components: Tensor) -> Any:
        return Base._of(components, self._layout) if self._dataset_shape.rank == 0 else _Several(components, self)

    def _batch(self, size: int | None) -> DatasetSpec:
        return DatasetSpec(self._layout, TensorShape([size]).concatenate(self._dataset_shape))

    def _unbatch(self) -> DatasetSpec:
        if self._dataset_shape.rank == 0:
            raise ValueError("One dataset has no first axis, so it can't be sliced or unbatched.")
        return DatasetSpec(self._layout, self._dataset_shape[1:])


class _Several(CompositeTensor):
    """A batch of datasets, which can only be unbatched."""

    def __init__(self, variant_tensor: Tensor, spec: DatasetSpec) -> None:
        self._variant_tensor, self._type_spec = variant_tensor, spec


class Base(CompositeTensor, Trackable):
    _plain: ClassVar[Any]  # the class of the datasets that methods give

    def __init__(self, variant_tensor: Tensor) -> None:
        """For subclasses, which must also define `element_spec`."""
        if type(self).element_spec is Base.element_spec:
            raise TypeError(f"{type(self).__name__} has no element_spec. Use a method such as from_tensor_slices.")
        self._variant_tensor = variant_tensor

    def _become(self, variant_tensor: Tensor, layout: Layout) -> Self:
        """What our own subclasses call instead of that constructor."""
        self._variant_tensor, self._own_spec = variant_tensor, DatasetSpec(layout)
        return self

    @classmethod
    def _of(cls, variant_tensor: Tensor, layout: Layout) -> Dataset:
        """The dataset that a variant stands for."""
        return object.__new__(cls._plain)._become(variant_tensor, layout)

    @property
    def element_spec(self) -> Any:
        """The spec of an element: a TypeSpec, or tuples and dicts of them."""
        return self._own_spec.element_spec

    @property
    def _type_spec(self) -> DatasetSpec:
        return vars(self).get("_own_spec") or DatasetSpec(self.element_spec)

    @property
    def _layout(self) -> Layout:
        return self._type_spec._layout

    @classmethod
    def _made(
        cls, op: str | RawOp, inputs: Sequence[Any], layout: Layout, name: str | None = None, **attrs: Any
    ) -> Dataset:
        """The dataset that an op makes from these inputs."""
        return cls._of(call(op, inputs, layout, name, **attrs), layout)

    def _then(
        self, op: str | RawOp, *inputs: Any, layout: Layout | None = None, name: str | None = None, **attrs: Any
    ) -> Dataset:
        """The dataset that an op makes from this one and more inputs. By default its elements are alike."""
        return self._made(op, [self._variant_tensor, *inputs], layout or self._layout, name, **attrs)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} element_spec={self.element_spec!r}>"
