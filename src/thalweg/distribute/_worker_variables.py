"""Variables with one copy in each worker's process."""

from __future__ import annotations

from typing import Any

import thalweg as tf
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import VariableAggregation
from thalweg.distribute import _collectives
from thalweg.distribute._values import ReduceOp
from thalweg.distribute._variables import ASSIGN, MirroredVariable, SyncOnReadVariable


class WorkerMirroredVariable(MirroredVariable):
    """With an aggregation, an update inside a replica is combined with the other workers' first."""

    def _update(self, op: str, value: Any, name: str | None, read_value: bool, *where: Any, **attrs: Any) -> Any:
        if self._aggregation is not VariableAggregation.NONE and context.replica and not context.replica.alone:
            update = convert_to_tensor(value, self._dtype), *map(convert_to_tensor, where)
            value, *position = self._aggregated(op, [update])
            where = tuple(position)
        return super()._update(op, value, name, read_value, *where, **attrs)

    def _first(self, updates: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        return tuple(_collectives.from_chief(x, what="a variable's update") for x in updates[0])

    def _reduced(self, reduce_op: ReduceOp, parts: list[Tensor | IndexedSlices]) -> Any:
        return _collectives.reduced(reduce_op, parts[0])


class WorkerSyncOnReadVariable(SyncOnReadVariable):
    """A read outside the replicas is a collective, so every worker must make it."""

    def _own_copy(self) -> Any:
        return self._copies[0] if context.replica else None

    def _is_combined(self) -> bool:
        return self._own_copy() is None

    def _combined(self) -> Tensor:
        own = self._copies[0].read_value()
        if self._aggregation is VariableAggregation.ONLY_FIRST_REPLICA:
            return _collectives.from_chief(own, what="a read of a variable")
        return _collectives.reduced(ReduceOp(self._aggregation.name), own)

    def _update_all(self, op: str, value: Tensor, name: str | None, *where: Any, **attrs: Any) -> None:
        """The chief holds the whole of a sum, so that any number of workers can restore it exactly."""
        is_sum = self._aggregation is VariableAggregation.SUM
        if is_sum and op == ASSIGN and self._distribute_strategy.extended._job.rank:
            value = tf.zeros_like(value)
        super()._update_all(op, value, name, *where, **attrs)
