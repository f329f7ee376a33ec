"""The part of a strategy that places variables and combines values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.core.devices import DeviceSpec
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import CPU
from thalweg.distribute._current import acting_as, current, get_replica_context, get_strategy, require_across
from thalweg.distribute._replicas import ReplicaContext, call_back
from thalweg.distribute._values import InputContext, ReduceOp, ValueContext

if TYPE_CHECKING:
    from thalweg.distribute._strategy import Strategy


class StrategyExtended:
    """A strategy's lower-level methods, for the authors of optimisers.

    The private methods say how replicas are run and combined, and all public ones, here and in Strategy, are written
    over them. As they stand they serve one replica; a strategy with more overrides them.
    """

    experimental_require_static_shapes = False
    _num_replicas_in_sync = 1
    _devices: tuple[str, ...] = (CPU,)
    _device: str | None = None  # that of its only replica, as the program named it
    _group: int | None = None  # a number of its own, if it has several replicas
    _job: Any = None  # the MPI job, if it has several workers

    def __init__(self, container_strategy: Strategy) -> None:
        self._strategy = container_strategy

    def _placement(self) -> AbstractContextManager[Any]:
        """A strategy uses the GPU only if it was asked to. Otherwise `tf.device` has the say, as outside it."""
        is_gpu = self._device and DeviceSpec.from_string(self._device).device_type == "GPU"
        return tf.device(self._device) if is_gpu else nullcontext()

    def _call_for_each_replica(self, fn: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        with acting_as(self._strategy, ReplicaContext(self._strategy, 0)):
            return call_back(fn, args, kwargs)

    def _call_for_each_copy(self, var: Any, fn: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        return call_back(fn, (var, *args), kwargs)

    def _local_results(self, value: Any) -> tuple[Any, ...]:
        return (value,)

    def _reduce(self, reduce_op: ReduceOp, values: Any, options: Any = None) -> Any:
        """Combines the replicas' parts of a whole nest at once, so that they can share collectives."""
        return values

    def _placed(self, value: Any, destinations: Any) -> Any:
        return value

    def _gather(self, values: Any, axis: int) -> Any:
        if any(isinstance(value, IndexedSlices) for value in nest.flatten(values)):
            raise NotImplementedError("IndexedSlices can't be gathered across replicas. Convert them to tensors.")
        return values

    def _global_batch_size(self, own_rows: Any) -> Any:
        if (replica := get_replica_context()) is None or not replica._can_poll():
            return own_rows * self._num_replicas_in_sync
        return tf.reduce_sum(replica._poll([tf.cast(own_rows, tf.int64)], "the size of the batch"))

    def _in_multi_worker_mode(self) -> bool:
        return self._job is not None

    def _values_from(self, value_fn: Callable[[ValueContext], Any]) -> Any:
        return value_fn(ValueContext())

    def _dataset_from(self, dataset_fn: Callable[[InputContext], Any], options: Any = None) -> Any:
        return self._distribute(dataset_fn(InputContext()))

    def _distribute(self, dataset: Any) -> Any:
        from thalweg.distribute._inputs import DistributedDataset  # a program without datasets needn't load them

        return DistributedDataset(dataset)

    def _create_variable(self, next_creator: Callable[..., Any], **arguments: Any) -> Any:
        variable = next_creator(**arguments)
        variable._distribute_strategy = self._strategy
        return variable

    @property
    def worker_devices(self) -> tuple[str, ...]:
        """The devices on which this process runs replicas."""
        return self._devices

    @property
    def parameter_devices(self) -> tuple[str, ...]:
        """The devices that hold variables."""
        return self._devices

    def variable_created_in_scope(self, v: Any) -> bool:
        """Whether the variable was made in this strategy's scope."""
        return getattr(v, "_distribute_strategy", None) is self._strategy

    def colocate_vars_with(self, colocate_with_variable: Any) -> AbstractContextManager[None]:
        """A scope whose new variables go on the same devices as this one."""
        if get_strategy() is not self._strategy:
            raise RuntimeError(f"colocate_vars_with must be used inside the scope of its strategy, {self._strategy!r}.")
        return nullcontext()

    def call_for_each_replica(
        self, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """The older spelling of `Strategy.run`."""
        return self._strategy.run(fn, args, kwargs)

    def value_container(self, value: Any) -> Any:
        """The distributed value of which this one is a part, or else the value itself."""
        return value

    def reduce_to(self, reduce_op: ReduceOp | str, value: Any, destinations: Any, options: Any = None) -> Any:
        """The sum or mean of the replicas' values, on the devices that hold `destinations`."""
        return self.batch_reduce_to(reduce_op, [(value, destinations)], options)[0]

    def batch_reduce_to(
        self, reduce_op: ReduceOp | str, value_destination_pairs: Iterable[tuple[Any, Any]], options: Any = None
    ) -> list[Any]:
        """`reduce_to` for several values at once."""
        require_across(self._strategy, "reduce_to")
        pairs = list(value_destination_pairs)
        results = self._reduce(ReduceOp(reduce_op), [value for value, _ in pairs], options)
        return [self._placed(result, destinations) for result, (_, destinations) in zip(results, pairs)]

    def update(
        self,
        var: Any,
        fn: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        group: bool = True,
    ) -> Any:
        """Calls `fn(copy, *args, **kwargs)` on each copy of a variable. Without `group`, each result is a tuple."""
        if current.place is not None and (replica := get_replica_context()) is not None:
            return replica.merge_call(lambda _, a, k: self.update(var, fn, a, k, group), (args, kwargs))
        require_across(self._strategy, "update")
        result = self._call_for_each_copy(var, fn, args, kwargs)
        return result if group else nest.map_structure(self._local_results, result)


class DefaultExtended(StrategyExtended):
    """That of the default strategy, which owns what no other does and leaves datasets as they are."""

    def _distribute(self, dataset: Any) -> Any:
        return dataset

    def variable_created_in_scope(self, v: Any) -> bool:
        return getattr(v, "_distribute_strategy", None) is None
