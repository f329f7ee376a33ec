"""Variables with a copy for each replica."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import thalweg as tf
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import UnimplementedError
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable, VariableAggregation, VariableSynchronization
from thalweg.distribute._current import acting_as, get_replica_context
from thalweg.distribute._parts import reduced
from thalweg.distribute._values import DistributedValues, ReduceOp

if TYPE_CHECKING:
    from thalweg.distribute._strategy import Strategy

ASSIGN = "AssignVariableOp"
_ADDITIONS = ("AssignAddVariableOp", "AssignSubVariableOp")
_SPARSE_ADDITIONS = ("ResourceScatterAdd", "ResourceScatterSub")
_SHARED = (
    "_dtype", "_shape", "_name", "_trainable", "_constraint", "_synchronization", "_aggregation", "_is_on_gpu",
)  # fmt: skip


class DistributedVariable(Variable, DistributedValues):
    """Inside a replica, or `extended.update`, it is that replica's copy. Elsewhere it stands for all of them."""

    def __init__(self, strategy: Strategy, copies: Sequence[Variable]) -> None:
        self._distribute_strategy, self._values = strategy, tuple(copies)
        self._copies = self._values
        for name in _SHARED:
            setattr(self, name, getattr(copies[0], name))
        for copy in copies:
            vars(copy).update(_distribute_strategy=strategy, _distributed_container=weakref.ref(self))

    @property
    def distribute_strategy(self) -> Strategy:
        """The strategy in whose scope it was made."""
        return self._distribute_strategy

    def _own_copy(self) -> Any:
        """The copy that this thread works on, or None if it works across several."""
        if len(self._copies) == 1:
            return self._copies[0]
        if (replica := context.replica) is None:
            return None
        if replica.group not in (None, self._distribute_strategy.extended._group):
            raise RuntimeError(f"{self._name} belongs to another strategy than the one whose replica uses it.")
        return self._copies[replica.number]

    def _nearest_copy(self) -> Any:
        return self._copies[0] if (copy := self._own_copy()) is None else copy

    @property
    def _storage(self) -> Any:  # type: ignore[override]
        return self._nearest_copy()._storage

    @property
    def _handle(self) -> Any:  # type: ignore[override]
        return self._nearest_copy()._handle

    def _update(self, op: str, value: Any, name: str | None, read_value: bool, *where: Any, **attrs: Any) -> Any:
        if self._own_copy() is None:
            self._update_all(op, convert_to_tensor(value, self._dtype), name, *where, **attrs)
            return self._updated(read_value)
        return super()._update(op, value, name, read_value, *where, **attrs)

    def _update_all(self, op: str, value: Tensor, name: str | None, *where: Any, **attrs: Any) -> None:
        for copy in self._copies:
            copy._update(op, value, name, False, *where, **attrs)

    def count_up_to(self, limit: int) -> Tensor:
        """Adds one to an integer scalar, and gives its value before that. Raises OutOfRangeError at the limit."""
        copies = self._copies if self._own_copy() is None else [self._own_copy()]
        return next(iter([copy.count_up_to(limit) for copy in copies]))

    def _restore_from_tensors(self, restored_tensors: dict[str, Any]) -> Any:
        with acting_as(self._distribute_strategy, None):  # a restore may have waited for a replica to make the variable
            return super()._restore_from_tensors(restored_tensors)

    def __reduce__(self) -> tuple[Any, ...]:
        made_again = {*_SHARED, "_values", "_copies", "_unique_id"}
        state = {key: item for key, item in vars(self).items() if key not in made_again}
        return type(self), (self._distribute_strategy, self._copies), state

    __repr__ = DistributedValues.__repr__


class MirroredVariable(DistributedVariable):
    """Its copies are kept alike. With an aggregation, the replicas' updates are combined and applied to all."""

    def _update(self, op: str, value: Any, name: str | None, read_value: bool, *where: Any, **attrs: Any) -> Any:
        place = context.replica
        if self._aggregation is VariableAggregation.NONE or len(self._copies) == 1 or place is None or place.alone:
            return super()._update(op, value, name, read_value, *where, **attrs)
        self._own_copy()  # checks whose replica this is

        def update_all(updates: list[tuple[Any, ...]]) -> list[None]:
            combined, *position = self._aggregated(op, updates)
            self._update_all(op, combined, name, *position, **attrs)
            return [None] * len(updates)

        replica: Any = get_replica_context()
        replica._meet(f"an update of {self._name}", update_all, (convert_to_tensor(value, self._dtype), *where))
        return self._updated(read_value)

    def _aggregated(self, op: str, updates: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        """One update for those of all replicas. Each is a value, and then where it goes."""
        if self._aggregation is VariableAggregation.ONLY_FIRST_REPLICA:
            return self._first(updates)
        reduce_op = ReduceOp(self._aggregation.name)
        if op in (ASSIGN, *_ADDITIONS):
            return (self._reduced(reduce_op, [value for (value,) in updates]),)
        if op not in _SPARSE_ADDITIONS:
            raise NotImplementedError(f"{op} has no {reduce_op.name} over replicas, which {self._name} asks for.")
        rows = self._reduced(reduce_op, [IndexedSlices(value, convert_to_tensor(at)) for value, at in updates])
        return rows.values, rows.indices

    def _first(self, updates: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        return updates[0]

    def _reduced(self, reduce_op: ReduceOp, parts: list[Tensor | IndexedSlices]) -> Any:
        return reduced(reduce_op, parts)


class SyncOnReadVariable(DistributedVariable):
    """Each replica updates its own copy. A read across replicas combines them by the variable's aggregation."""

    def _is_combined(self) -> bool:
        return self._own_copy() is None and self._aggregation is not VariableAggregation.ONLY_FIRST_REPLICA

    def read_value(self) -> Tensor:
        """The current value. Later assignments don't change it."""
        if not self._is_combined():
            return super().read_value()
        if self._aggregation is VariableAggregation.NONE:
            raise ValueError(f"{self._name} is synchronised on read, so a read across replicas needs an aggregation.")
        self.note_use()
        return self._combined()

    value = read_value

    def _combined(self) -> Tensor:
        return reduced(ReduceOp(self._aggregation.name), self._copies)

    def _value(self, wanted_for: str) -> Array:
        if context.graph is None and self._is_combined():
            return self.read_value()._value(wanted_for)
        return super()._value(wanted_for)

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """The current value's rows at these indices."""
        return tf.gather(self.read_value(), indices) if self._is_combined() else super().sparse_read(indices, name)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        """The current value's elements or slices at these coordinates."""
        return tf.gather_nd(self.read_value(), indices) if self._is_combined() else super().gather_nd(indices, name)

    def _update_all(self, op: str, value: Tensor, name: str | None, *where: Any, **attrs: Any) -> None:
        if self._aggregation is not VariableAggregation.SUM:
            return super()._update_all(op, value, name, *where, **attrs)
        if op != ASSIGN:
            raise ValueError(f"{self._name} is the sum of its copies, so across replicas it can only be assigned.")
        first, *others = self._copies
        share = value // len(self._copies) if self._dtype.is_integer else value / len(self._copies)
        first.assign(value - share * len(others) if self._dtype.is_integer else share, name=name)
        for copy in others:
            copy.assign(share, name=name)


def distributed_variable(
    strategy: Strategy,
    create: Callable[..., Any],
    arguments: dict[str, Any],
    kinds: tuple[type, type] = (MirroredVariable, SyncOnReadVariable),
) -> Variable:
    """Makes a variable, and a copy of it for each further replica in this process."""
    synchronization = VariableSynchronization(arguments["synchronization"] or VariableSynchronization.AUTO)
    if synchronization is VariableSynchronization.NONE:
        raise ValueError("A distributed variable must be synchronised ON_WRITE or ON_READ, not NONE.")
    on_read = synchronization is VariableSynchronization.ON_READ
    arguments = arguments | {"synchronization": synchronization if on_read else VariableSynchronization.ON_WRITE}
    if context.graph is not None and not context.graph.outermost.building_function:
        raise UnimplementedError(None, None, "Thalweg's MirroredStrategy can't make variables in a tf.Graph.")
    copies = [first := create(**arguments)]
    if first.aggregation is VariableAggregation.MEAN and not first.dtype.is_floating:
        raise ValueError(f"{first.name} is of dtype {first.dtype.name}, but only floats can be aggregated by MEAN.")
    for number in range(1, len(strategy.extended.worker_devices)):
        name = f"{arguments['name'] or 'Variable'}/replica_{number}"
        copies.append(create(**arguments | {"initial_value": first.read_value, "name": name}))
    return kinds[on_read](strategy, copies)
