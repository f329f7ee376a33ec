"""`tf.experimental.Optional`."""

from __future__ import annotations

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.context import context
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg.data._elements import HolderSpec, Layout, normalised


class OptionalSpec(HolderSpec):
    """Describes the Optionals whose values have this spec."""

    _component_specs = (TensorSpec([], dtypes.variant),)

    @property
    def value_type(self) -> type:
        return Optional

    def _to_components(self, value: Optional) -> tuple[Tensor]:
        return (value._variant_tensor,)

    def _from_components(self, components: tuple[Tensor]) -> Optional:
        return Optional._of(components[0], self)


class Optional(CompositeTensor):
    """An element, or nothing. It can cross into and out of functions, branches and loops."""

    _variant_tensor: Tensor
    _type_spec: OptionalSpec

    def __init__(self) -> None:
        if type(self) is Optional:
            raise TypeError("Make an Optional with Optional.from_value or Optional.empty.")

    @staticmethod
    def _of(variant_tensor: Tensor, spec: OptionalSpec) -> Optional:
        made = object.__new__(Optional)
        made._variant_tensor, made._type_spec = variant_tensor, spec
        return made

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        """An Optional with no value."""
        return Optional._of(raw.OptionalNone(), OptionalSpec(element_spec))

    @staticmethod
    def from_value(value: Any) -> Optional:
        """An Optional that holds this element."""
        layout = Layout.of(value := normalised(value))
        return Optional._of(raw.OptionalFromValue(layout.encode(value)), OptionalSpec(layout))

    @property
    def element_spec(self) -> Any:
        """The spec of the value."""
        return self._type_spec.element_spec

    @property
    def _element_spec(self) -> Any:
        return self.element_spec

    @_element_spec.setter  # Keras sets it once it has traced a loop's body
    def _element_spec(self, spec: Any) -> None:
        self._type_spec = OptionalSpec(spec)

    def _at_hand(self) -> Any:
        """What the variant holds, if no op needs to be recorded. A training loop asks at every step."""
        tensor = self._variant_tensor
        return tensor._array.item() if type(tensor) is EagerTensor and context.plain else None

    def has_value(self, name: str | None = None) -> Tensor:
        """A bool scalar."""
        if maybe := self._at_hand():
            return EagerTensor(maybe.present, dtypes.bool)
        return raw.OptionalHasValue(self._variant_tensor, name=name)

    def get_value(self, name: str | None = None) -> Any:
        """The element. Raises InvalidArgumentError if there is none."""
        layout = self._type_spec._layout
        if (maybe := self._at_hand()) and maybe.present and len(maybe.parts) == len(layout.dtypes):
            return layout.from_arrays(maybe.parts)
        return layout.decode(raw.OptionalGetValue(self._variant_tensor, name=name, **layout.attrs))
