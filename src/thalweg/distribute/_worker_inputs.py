"""Datasets that are shared among workers, all of which must take the same number of steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.base.errors import OutOfRangeError, UnimplementedError
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.functional.autograph import iterables
from thalweg._engine.pipelines.shuffling import Random, Shuffle
from thalweg._engine.pipelines.stage import dataset_in, stages_in
from thalweg.data._loops import Elements
from thalweg.data._optional import Optional, OptionalSpec
from thalweg.data._options import AutoShardPolicy
from thalweg.distribute import _collectives
from thalweg.distribute._inputs import (
    DistributedDataset,
    DistributedIterator,
    checked,
    has_rows,
    has_static_sizes,
    row_count,
    rows,
)
from thalweg.distribute._values import ReduceOp


def _share(batch: Any, number: Any, count: int) -> Any:
    """One worker's rows of a batch. The shares differ by at most a row."""

    def cut(x: Any) -> Any:
        size = row_count(x)
        return rows(x, (size * number + count - 1) // count, (size * (number + 1) + count - 1) // count)

    return nest.map_structure(lambda x: cut(x) if has_rows(x) else x, batch)


def _of_whole(dataset: Any, function: Callable[[Any], Any]) -> Callable[..., Any]:
    """Undoes a dataset's spreading of a tuple over a function's arguments."""
    is_spread = type(dataset.element_spec) is tuple
    return lambda *element: function(element if is_spread else element[0])


def _shuffle_as_the_chief(dataset: Any) -> None:
    """Workers that took their rows from different shuffles would repeat some examples, and miss others."""
    if not isinstance(variant := dataset._variant_tensor, EagerTensor):
        return
    stages = [dataset_in(variant._array)]
    for stage in stages:
        stages += [x for x in stages_in(stage.recipe[1] if stage.recipe else []) if x not in stages]
    if seeds := [stage.lasting for stage in stages if isinstance(stage, Shuffle | Random)]:
        chiefs = _collectives.job().gather([x.save() for x in seeds], f"the seeding of {len(seeds)} shuffles")[0]
        for own, state in zip(seeds, chiefs):
            own.restore(state)


def sharded(dataset: Any, rank: int, count: int) -> DistributedDataset:
    """This worker's part of a dataset of global batches."""
    policy = checked(dataset).options().experimental_distribute.auto_shard_policy
    if policy in (AutoShardPolicy.AUTO, AutoShardPolicy.DATA):
        _shuffle_as_the_chief(dataset)
        return DistributedDataset(dataset.map(_of_whole(dataset, lambda batch: _share(batch, rank, count))))
    if policy is not AutoShardPolicy.OFF:
        advice = "Use DATA, or shard the files in distribute_datasets_from_function."
        raise UnimplementedError(None, None, f"Thalweg doesn't support AutoShardPolicy.{policy.name}. {advice}")

    def all_shares(batch: Any) -> Any:
        return tf.data.Dataset.range(count).map(lambda number: _share(batch, number, count))

    return InStepDataset(dataset.flat_map(_of_whole(dataset, all_shares)))


class InStepIterator(DistributedIterator):
    """Asks at each step whether any worker has a batch left. Its inner elements are (whether real, batch)."""

    @property
    def element_spec(self) -> Any:
        return self._inner.element_spec[1]

    def _step(self) -> tuple[Any, Any]:
        own = self._inner.get_next_as_optional()
        tf.debugging.Assert(own.has_value(), ["This worker's dataset is empty. Each needs at least one batch."])
        is_real, batch = own.get_value()
        with_batches = _collectives.reduced(ReduceOp.SUM, is_real)
        # A batch whose size is static can't be empty, so then the first worker to run out ends the epoch.
        is_static = has_static_sizes(self.element_spec)
        return with_batches >= (_collectives.job().size if is_static else 1), batch

    def get_next_as_optional(self) -> Optional:
        goes_on, batch = self._step()
        return tf.cond(goes_on, lambda: Optional.from_value(batch), lambda: Optional.empty(self.element_spec))

    def get_next(self) -> Any:
        goes_on, batch = self._step()
        # An iterator's own error, so that it is OutOfRangeError inside a function too.
        iter(tf.data.Dataset.range(tf.cast(goes_on, tf.int64))).get_next()
        return batch

    def __next__(self) -> Any:
        try:
            return self.get_next()
        except OutOfRangeError:
            raise StopIteration from None

    next = __next__


class InStepDataset(DistributedDataset):
    """Each worker has its own dataset. One that runs out gets batches with no rows until all have."""

    def __init__(self, dataset: Any) -> None:
        is_static = has_static_sizes(checked(dataset).element_spec)

        def emptied(x: Any) -> Any:
            zero = tf.constant(0, tf.int64)
            return x if is_static or not has_rows(x) or x.shape.rank == 0 else rows(x, zero, zero)

        filler = dataset.take(1).map(_of_whole(dataset, lambda batch: (0, nest.map_structure(emptied, batch))))
        real = dataset.map(_of_whole(dataset, lambda batch: (1, batch)))
        super().__init__(real.concatenate(filler.cache().repeat()))

    @property
    def element_spec(self) -> Any:
        return self._inner.element_spec[1]

    @property
    def cardinality(self) -> int:
        """Unknown, as it depends on the other workers."""
        return int(tf.data.UNKNOWN_CARDINALITY)

    def __iter__(self) -> InStepIterator:
        return InStepIterator(iter(self._inner))

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        iterator = iter(self)

        def turn(element: Optional, state: Any) -> tuple[Optional, Any]:
            state = reduce_func(state, element.get_value())
            return iterator.get_next_as_optional(), state

        start = iterator.get_next_as_optional(), initial_state
        return tf.while_loop(lambda element, _: element.has_value(), turn, start)[1]


class _InStepElements(Elements):
    def _optional(self, variant: Any) -> Optional:
        return Optional._of(variant, OptionalSpec(self._iterable.element_spec))


iterables.SOURCES.update({InStepIterator: _InStepElements, InStepDataset: _InStepElements})
