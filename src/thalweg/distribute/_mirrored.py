"""`tf.distribute.MirroredStrategy`."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.autodiff.tape import REVISERS
from thalweg._engine.base import nest
from thalweg._engine.base.errors import UnimplementedError
from thalweg._engine.core import devices as device_names
from thalweg._engine.core.context import REPLICATED, context
from thalweg._engine.core.placement import names_the_gpu
from thalweg._engine.core.tensor import CPU
from thalweg._engine.tracing.function import Function
from thalweg.distribute._current import acting_as, get_replica_context
from thalweg.distribute._extended import StrategyExtended
from thalweg.distribute._means import with_weighted_means
from thalweg.distribute._parts import Mirrored, PerReplica, container_of, joined, part_for, reduced
from thalweg.distribute._replicas import call_back
from thalweg.distribute._several import OneOfSeveral
from thalweg.distribute._strategy import Strategy
from thalweg.distribute._turns import Turn, take_turns
from thalweg.distribute._values import CrossDeviceOps, DistributedValues, InputContext, ReduceOp, ValueContext
from thalweg.distribute._variables import DistributedVariable, distributed_variable

_groups = itertools.count()


class MirroredStrategy(Strategy):
    """A replica on each of this machine's logical CPUs, or on those named. Only a lone one can be on the GPU.

    The replicas share memory, so the three built-in kinds of `cross_device_ops` all add values in the same way.
    """

    def __init__(self, devices: Sequence[Any] | None = None, cross_device_ops: Any = None) -> None:
        if cross_device_ops is not None and type(cross_device_ops).__module__ != CrossDeviceOps.__module__:
            raise UnimplementedError(None, None, f"Thalweg doesn't support {cross_device_ops!r} as cross_device_ops.")
        if isinstance(devices, str):
            raise ValueError(f"devices must be a list of names, not the string {devices!r}.")
        given = devices or tf.config.list_logical_devices("CPU")
        names = tuple(device_names.merge(CPU, device_names.name_of(device)) for device in given)
        if len(set(names)) < len(names):
            raise ValueError(f"Each replica needs a device of its own, but these repeat: {names}.")
        if len(names) > 1 and any(map(names_the_gpu, names)):
            message = f"A process uses one GPU, for one replica, so it can't mirror over {names}."
            advice = "Name only 'GPU:0', or start a worker of a MultiWorkerMirroredStrategy for each GPU."
            raise UnimplementedError(None, None, f"{message} {advice}")
        super().__init__((SeveralExtended if len(names) > 1 else MirroredExtended)(self, names))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), self.extended.worker_devices)


def _unpickled(cls: type[MirroredStrategy], devices: tuple[str, ...]) -> MirroredStrategy:
    MirroredStrategy.__init__(strategy := object.__new__(cls), devices)
    return strategy


class MirroredExtended(StrategyExtended):
    """That of a MirroredStrategy with one device: its variables are distributed, but its values are plain."""

    def __init__(self, container_strategy: Strategy, devices: tuple[str, ...]) -> None:
        super().__init__(container_strategy)
        self._devices, self._num_replicas_in_sync = devices, len(devices)
        self._device = devices[0] if len(devices) == 1 else None

    def _replicate(self) -> None:
        """Has functions traced apart for each replica and for outside them, and tapes weigh the replicas' means."""
        self._group = next(_groups)
        REPLICATED.add(True)
        REVISERS.add(with_weighted_means)

    def _create_variable(self, next_creator: Callable[..., Any], **arguments: Any) -> Any:
        return distributed_variable(self._strategy, next_creator, arguments)

    def _local_results(self, value: Any) -> tuple[Any, ...]:
        if not any(isinstance(leaf, DistributedValues) for leaf in nest.flatten(value)):
            return (value,)
        return tuple(
            nest.map_structure(lambda x, i=number: x.values[i] if isinstance(x, DistributedValues) else x, value)
            for number in range(self._num_replicas_in_sync)
        )

    def value_container(self, value: Any) -> Any:
        """The distributed variable of which this one is a copy, or else the value itself."""
        return container_of(value)


class SeveralExtended(MirroredExtended):
    """That of a MirroredStrategy with several devices."""

    def __init__(self, container_strategy: Strategy, devices: tuple[str, ...]) -> None:
        super().__init__(container_strategy, devices)
        self._replicate()

    def _call_for_each_replica(self, fn: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        if isinstance(fn, Function) and fn.input_signature is None:
            return self._around_replicas(getattr(fn, "__func__", fn))(*args, **(kwargs or {}))
        new_variables: dict[Any, list[Any]] = collections.defaultdict(list)

        def work(number: int, turn: Turn) -> Any:
            own_args, own_kwargs = [part_for(number, x) for x in args], part_for(number, kwargs)
            with acting_as(self._strategy, OneOfSeveral(self._strategy, number, turn, new_variables)):
                return call_back(fn, own_args, own_kwargs)

        return joined(take_turns([functools.partial(work, number) for number in range(len(self._devices))]))

    def _around_replicas(self, function: Function) -> Function:
        """A tf.function that runs the Python code of this one on every replica, so that they can meet inside it."""

        def on_replicas(*args: Any, **kwargs: Any) -> Any:
            return self._call_for_each_replica(function.python_function, args, kwargs)

        if (key := ("all replicas", self._group)) not in function._variants:
            on_replicas.__name__ = function.name
            function._variants[key] = Function(on_replicas, function._options._replace(autograph=False))
        return function._variants[key]

    def _call_for_each_copy(self, var: Any, fn: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        if not isinstance(whole := getattr(var, "value", None), DistributedVariable):  # a library's wrapper has it
            whole = var
        if not (isinstance(whole, DistributedVariable) and self.variable_created_in_scope(whole)):
            raise ValueError(f"update needs a variable that was made in this strategy's scope, unlike {var!r}.")
        results = []
        for number, copy in enumerate(whole.values):
            with acting_as(self._strategy, None, updating=number):
                results.append(call_back(fn, (copy, *part_for(number, args)), part_for(number, kwargs)))
        return joined(results, Mirrored)

    def _create_variable(self, next_creator: Callable[..., Any], **arguments: Any) -> Any:
        create = functools.partial(super()._create_variable, next_creator, **arguments)
        if isinstance(replica := get_replica_context(), OneOfSeveral):
            return replica._shared_variable((context.scope, arguments["name"]), create)
        return create()

    def _reduce(self, reduce_op: ReduceOp, values: Any, options: Any = None) -> Any:
        def reduce(value: Any) -> Any:
            if isinstance(value, DistributedValues):
                return reduced(reduce_op, value.values)
            if reduce_op is ReduceOp.SUM and value is not None and not (isinstance(value, int | float) and value == 0):
                raise ValueError(f"{value!r} is one value, not one for each replica, so it has no sum over them.")
            return value

        return nest.map_structure(reduce, values)

    def _placed(self, value: Any, destinations: Any) -> Any:
        is_everywhere = isinstance(getattr(destinations, "value", None), DistributedValues)
        is_everywhere |= isinstance(destinations, DistributedValues)
        return Mirrored([value] * len(self._devices)) if is_everywhere and value is not None else value

    def _gather(self, values: Any, axis: int) -> Any:
        def gather(value: Any) -> Any:
            if not isinstance(value, DistributedValues):
                return value
            return tf.concat(list(StrategyExtended._gather(self, value.values, axis)), axis)

        return nest.map_structure(gather, values)

    def _values_from(self, value_fn: Callable[[ValueContext], Any]) -> Any:
        count = len(self._devices)
        parts = [value_fn(ValueContext(number, count)) for number in range(count)]
        return nest.map_structure(lambda *leaves: PerReplica(leaves), *parts)

    def _distribute(self, dataset: Any) -> Any:
        from thalweg.distribute._inputs import DistributedDataset, with_split_batches

        return DistributedDataset(with_split_batches(dataset, len(self._devices)))

    def _dataset_from(self, dataset_fn: Callable[[InputContext], Any], options: Any = None) -> Any:
        from thalweg.distribute._inputs import DistributedDataset, with_grouped_batches

        if options and options.experimental_replication_mode is tf.distribute.InputReplicationMode.PER_REPLICA:
            raise UnimplementedError(None, None, "Thalweg doesn't support InputReplicationMode.PER_REPLICA.")
        count = len(self._devices)
        return DistributedDataset(with_grouped_batches(dataset_fn(InputContext(num_replicas_in_sync=count)), count))
