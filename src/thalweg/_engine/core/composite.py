"""Composite values in TensorFlow's style, which leave it to their TypeSpec to take them apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class CompositeTensor:
    """A base class for values that are made of tensors. A subclass gives its TypeSpec as the property `_type_spec`."""

    _type_spec: Any

    def __tf_spec__(self) -> Any:
        return self._type_spec

    def __tf_flatten__(self) -> tuple[Any, tuple[Any]]:
        spec = self._type_spec
        return spec, (spec._to_components(self),)

    @classmethod
    def __tf_unflatten__(cls, spec: Any, components: tuple[Any]) -> Any:
        return spec._from_components(components[0])

    def __tf_join__(self, others: Sequence[CompositeTensor]) -> CompositeTensor:
        spec, components = self.__tf_flatten__()
        if (common := spec.most_specific_common_supertype([other._type_spec for other in others])) is None:
            raise TypeError(f"No spec admits {spec} and also {[other._type_spec for other in others]}.")
        return _Pattern(common, components)


class _Pattern(CompositeTensor):
    """Something to rebuild from, whose spec is wider than its components would suggest."""

    def __init__(self, spec: Any, components: tuple[Any]) -> None:
        self._type_spec, self._components = spec, components

    def __tf_flatten__(self) -> tuple[Any, tuple[Any]]:
        return self._type_spec, self._components
