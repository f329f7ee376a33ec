"""Lets AutoGraph turn a `for` over a dataset or an iterator into a loop of the graph."""

from __future__ import annotations

from typing import Any

from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.autograph import iterables
from thalweg.data._base import Base
from thalweg.data._iterators import Iterator
from thalweg.data._optional import Optional, OptionalSpec


class Elements(iterables.Source):
    """The cursor is the next element, in an Optional."""

    consumes = True

    def __init__(self, iterable: Any) -> None:
        self._iterable = iterable

    def start(self) -> list[Tensor]:
        self._iterator = iter(self._iterable)
        return self.advance()

    def _optional(self, variant: Tensor) -> Optional:
        return Optional._of(variant, OptionalSpec(self._iterator._layout))

    def has_item(self, *cursor: Tensor) -> Tensor:
        return self._optional(cursor[0]).has_value()

    def item(self, *cursor: Tensor) -> Any:
        return self._optional(cursor[0]).get_value()

    def advance(self, *cursor: Tensor) -> list[Tensor]:
        return [self._iterator.get_next_as_optional()._variant_tensor]


def register() -> None:
    iterables.SOURCES.update({Base: Elements, Iterator: Elements})
