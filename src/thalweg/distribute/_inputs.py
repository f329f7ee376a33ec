"""Datasets whose elements go to a strategy's replicas."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from thalweg._engine.functional.autograph import iterables
from thalweg.data._dataset import Dataset
from thalweg.data._loops import Elements
from thalweg.data._optional import Optional


class _Distributed:
    """Stands for a dataset or an iterator, in functions too. An only replica gets its elements whole."""

    _inner: Any

    @property
    def element_spec(self) -> Any:
        """The spec of an element."""
        return self._inner.element_spec

    def __tf_flatten__(self) -> tuple[None, tuple[Any]]:
        return None, (self._inner,)

    @classmethod
    def __tf_unflatten__(cls, metadata: None, components: tuple[Any]) -> Self:
        made = object.__new__(cls)
        (made._inner,) = components
        return made


class DistributedIterator(_Distributed):
    """A position in a DistributedDataset, from `iter`."""

    def __init__(self, iterator: Any) -> None:
        self._inner = iterator

    def __iter__(self) -> DistributedIterator:
        return self

    def __next__(self) -> Any:
        return next(self._inner)

    next = __next__

    def get_next(self) -> Any:
        """The next element, to pass to `Strategy.run`. Raises OutOfRangeError at the end."""
        return self._inner.get_next()

    def get_next_as_optional(self) -> Optional:
        """The next element in an Optional, which is empty at the end."""
        return self._inner.get_next_as_optional()


class DistributedDataset(_Distributed):
    """A dataset that a strategy has taken over. It can be iterated over, but not transformed."""

    def __init__(self, dataset: Dataset) -> None:
        if not isinstance(dataset, Dataset):
            raise TypeError(f"Only a tf.data.Dataset can be distributed, not {type(dataset).__name__}.")
        self._inner = dataset

    @property
    def cardinality(self) -> int:
        """The number of steps, or the negative number that `Dataset.cardinality` gives."""
        return int(self._inner.cardinality())

    def __iter__(self) -> DistributedIterator:
        return DistributedIterator(iter(self._inner))

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        """The last state, where each element gives the next through `reduce_func(state, element)`."""
        return self._inner.reduce(initial_state, reduce_func)


iterables.SOURCES[_Distributed] = lambda distributed: Elements(distributed._inner)
