"""Values with a part for each replica: how they are put together, taken apart and combined."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.spec import is_composite, type_spec_from_value
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg._engine.core.type_spec import TypeSpec
from thalweg._engine.core.variable import Variable
from thalweg.distribute._values import DistributedValues, ReduceOp


def _as_component(part: Any) -> Any:
    return part if part is None or is_composite(part) else convert_to_tensor(part)


class PerReplicaSpec(TypeSpec):
    """Describes the PerReplica values whose parts have these specs."""

    def __init__(self, *value_specs: Any) -> None:
        self._value_specs = self._component_specs = value_specs

    @property
    def value_type(self) -> type:
        return PerReplica

    def _serialize(self) -> tuple[Any, ...]:
        return self._value_specs

    def _to_components(self, value: PerReplica) -> tuple[Any, ...]:
        return tuple(map(_as_component, value.values))

    def _from_components(self, components: Sequence[Any]) -> PerReplica:
        return PerReplica(components)


class PerReplica(DistributedValues, CompositeTensor):
    """A value that may differ between replicas. It can cross into and out of functions, branches and loops."""

    @property
    def _type_spec(self) -> PerReplicaSpec:
        return PerReplicaSpec(*map(type_spec_from_value, self.values))

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        if context.replica is None:
            raise ValueError("A PerReplica has no one value outside a replica. Use Strategy.run, reduce or gather.")
        return convert_to_tensor(self.values[context.replica.number], dtype)


class Mirrored(DistributedValues, Operand):
    """A value that is the same on every replica, and so serves as a tensor anywhere."""

    @property
    def _dtype(self) -> Any:  # type: ignore[override]
        return self.values[0].dtype

    @property
    def shape(self) -> Any:
        return self.values[0].shape

    def _value(self, wanted_for: str) -> Any:
        return self.__tf_tensor__()._value(wanted_for)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return convert_to_tensor(self.values[0], dtype)


def container_of(value: Any) -> Any:
    """The distributed variable of which this is a copy, or else the value itself."""
    container = value._distributed_container() if hasattr(value, "_distributed_container") else None
    return value if container is None else container


def joined(nests: Sequence[Any], kind: Callable[[Sequence[Any]], Any] = PerReplica) -> Any:
    """One nest from each replica's. A leaf that all share stays as it is, and a variable's copies become it again."""

    def join(*parts: Any) -> Any:
        whole = container_of(parts[0])
        return whole if all(container_of(part) is whole for part in parts) else kind(parts)

    return nest.map_structure(join, *nests)


def part_for(number: int, value: Any) -> Any:
    """One replica's view of a nest. Variables stay whole: they choose their own copies."""

    def has_parts(leaf: Any) -> bool:
        return isinstance(leaf, DistributedValues) and not isinstance(leaf, Variable)

    if not any(map(has_parts, nest.flatten(value))):
        return value  # not a copy, so that a replica can append to a list that it is given
    return nest.map_structure(lambda leaf: leaf.values[number] if has_parts(leaf) else leaf, value)


def reduced(reduce_op: ReduceOp, parts: Sequence[Any]) -> Any:
    """The sum or the mean of the replicas' tensors. It is sparse if all of them are."""

    def scaled(total: Tensor) -> Tensor:
        return total if reduce_op is ReduceOp.SUM else total / len(parts)

    if all(isinstance(part, IndexedSlices) for part in parts):
        indices = tf.concat([part.indices for part in parts], 0)
        return IndexedSlices(scaled(tf.concat([part.values for part in parts], 0)), indices, parts[0].dense_shape)
    tensors = list(map(convert_to_tensor, parts))
    if reduce_op is ReduceOp.MEAN and _are_uneven_shares(tensors):
        return _mean_of_present_rows(tensors)
    return scaled(tf.add_n(tensors))


def _are_uneven_shares(parts: Sequence[Tensor]) -> bool:
    return len({x.shape[0] if x.shape.rank else None for x in parts} - {None}) > 1


def _mean_of_present_rows(parts: Sequence[Tensor]) -> Tensor:
    """Each row's mean over the replicas that have it. Keras takes the mean of the first batch, to learn its shape."""
    rows = tf.concat([tf.range(tf.shape(x)[0]) for x in parts], 0)
    values, count = tf.concat(parts, 0), tf.reduce_max(rows) + 1
    totals, counts = (tf.math.unsorted_segment_sum(x, rows, count) for x in (values, tf.ones_like(values)))
    return totals / counts
