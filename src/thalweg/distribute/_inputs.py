"""Datasets whose elements go to a strategy's replicas."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.functional.autograph import iterables
from thalweg.data._dataset import Dataset
from thalweg.data._loops import Elements
from thalweg.data._optional import Optional, OptionalSpec
from thalweg.distribute._parts import PerReplica


def checked(dataset: Any) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise TypeError(f"Only a tf.data.Dataset can be distributed, not {type(dataset).__name__}.")
    return dataset


def has_rows(leaf: Any) -> bool:
    return leaf is not None and not isinstance(leaf, Optional)


def has_static_sizes(spec: Any) -> bool:
    return all(leaf.shape.is_fully_defined() for leaf in nest.flatten(spec) if hasattr(leaf, "shape"))


def row_count(x: Any) -> Any:
    if x.shape.rank == 0:
        raise ValueError(f"Replicas share a dataset by batches, but it gives the scalar {x!r}. Call batch first.")
    return x.shape[0] if isinstance(x, tf.Tensor) and x.shape[0] is not None else tf.shape(x, tf.int64)[0]


def rows(x: Any, start: Any, stop: Any) -> Any:
    if not isinstance(x, tf.SparseTensor):
        return x[start:stop]
    rest, start = x.dense_shape[1:], tf.minimum(start, x.dense_shape[0])
    return tf.sparse.slice(x, tf.concat([[start], 0 * rest], 0), tf.concat([[tf.maximum(stop - start, 0)], rest], 0))


def with_split_batches(dataset: Any, count: int) -> Dataset:
    """Divides each batch among the replicas. If it doesn't divide evenly, the last ones get fewer rows, or none."""
    spec = checked(dataset).element_spec

    def split(x: Any) -> Any:
        if not has_rows(x):
            return x
        share = (row_count(x) + count - 1) // count
        return PerReplica([rows(x, share * number, share * (number + 1)) for number in range(count)])

    return dataset.map(lambda *element: nest.map_structure(split, element if type(spec) is tuple else element[0]))


def with_grouped_batches(dataset: Any, count: int) -> Dataset:
    """Gives each replica a batch in turn. At the end some get no rows, or if sizes are static, no step is made."""
    spec = checked(dataset).element_spec
    is_static = has_static_sizes(spec)

    def box(*element: Any) -> Any:
        return Optional.from_value(element if type(spec) is tuple else element[0])._variant_tensor

    def batch_for(number: int, boxes: Any) -> Any:
        present = tf.size(boxes, tf.int64)
        batch = Optional._of(boxes[tf.minimum(present - 1, number)], OptionalSpec(spec)).get_value()

        def emptied_if_absent(x: Any) -> Any:
            if not has_rows(x) or x.shape.rank == 0:
                return x
            return rows(x, tf.constant(0, tf.int64), tf.cast(number < present, tf.int64) * row_count(x))

        return batch if is_static else nest.map_structure(emptied_if_absent, batch)

    def regroup(boxes: Any) -> Any:
        batches = [batch_for(number, boxes) for number in range(count)]
        return nest.map_structure(lambda *parts: PerReplica(parts) if has_rows(parts[0]) else parts[0], *batches)

    return dataset.map(box).batch(count, drop_remainder=is_static).map(regroup)


class _Distributed:
    """Stands for a dataset or an iterator, in functions too."""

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
        self._inner = checked(dataset)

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
