"""The Strategy base class, and the default strategy."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.core.creators import variable_creator_scope
from thalweg.distribute._current import acting_as, get_strategy, has_strategy, outside, require_across
from thalweg.distribute._extended import DefaultExtended, StrategyExtended
from thalweg.distribute._values import InputContext, InputOptions, ReduceOp, RunOptions, ValueContext


class Strategy:
    """A way to spread variables and steps over replicas. Its `extended` does the work."""

    cluster_resolver: Any = None

    def __init__(self, extended: StrategyExtended) -> None:
        self._extended = extended

    @staticmethod
    def _default() -> Strategy:
        return _DefaultStrategy()

    @property
    def extended(self) -> StrategyExtended:
        """The lower-level methods."""
        return self._extended

    @property
    def num_replicas_in_sync(self) -> int:
        """How many replicas combine their gradients."""
        return self._extended._num_replicas_in_sync

    def scope(self) -> AbstractContextManager[Any]:
        """Makes this the current strategy, and the owner of the variables that are made inside."""
        return _Scope(self)

    @contextmanager
    def _entered(self) -> Iterator[None]:
        require_across(self, "scope")
        if get_strategy() is self:
            yield
            return
        extended = self._extended
        with extended._placement(), acting_as(self, None), variable_creator_scope(extended._create_variable):
            yield

    def run(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        options: RunOptions | None = None,
    ) -> Any:
        """Calls `fn` on each replica, with that replica's part of each distributed argument."""
        if not isinstance(args, list | tuple):
            raise ValueError(f"args must be a list or a tuple of arguments, not {type(args).__name__}.")
        require_across(self, "run")
        with self.scope():
            return self._extended._call_for_each_replica(fn, args, kwargs)

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: Any) -> Any:
        """The sum or mean of each value in a nest: over the replicas, and over `axis` unless that is None."""
        require_across(self, "reduce")
        reduce_op = ReduceOp(reduce_op)
        if axis is None:
            return self._extended._reduce(reduce_op, value)

        def total(measure: Callable[[Any], Any]) -> Any:
            return self._extended._reduce(ReduceOp.SUM, self.run(nest.map_structure, (measure, value)))

        sums = total(lambda x: tf.reduce_sum(x, axis))
        if reduce_op is ReduceOp.SUM:
            return sums
        counts = total(lambda x: _count(x, axis))  # replicas may have batches of different sizes
        return nest.map_structure(lambda x, count: tf.truediv(x, tf.cast(count, x.dtype)), sums, counts)

    def gather(self, value: Any, axis: int) -> Any:
        """Each value in a nest, with the replicas' parts joined along `axis`."""
        require_across(self, "gather")
        return self._extended._gather(value, axis)

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        """The part of a value that each of this process's replicas holds."""
        return self._extended._local_results(value)

    unwrap = experimental_local_results  # its old name

    def experimental_distribute_dataset(self, dataset: Any, options: InputOptions | None = None) -> Any:
        """Something to iterate over, which divides each of the dataset's batches among the replicas."""
        return self._extended._distribute(dataset)

    def distribute_datasets_from_function(
        self, dataset_fn: Callable[[InputContext], Any], options: InputOptions | None = None
    ) -> Any:
        """The same, from a function that makes each worker's dataset, with batches of one replica's size."""
        return self._extended._dataset_from(dataset_fn, options)

    experimental_distribute_datasets_from_function = distribute_datasets_from_function

    def experimental_distribute_values_from_function(self, value_fn: Callable[[ValueContext], Any]) -> Any:
        """A distributed value, each of whose parts is made by `value_fn`."""
        return self._extended._values_from(value_fn)

    def __deepcopy__(self, memo: dict[int, Any]) -> Strategy:
        """The copy of a variable or a model belongs to the same strategy."""
        return self


def _count(x: Any, axis: Any) -> Any:
    """How many elements go into each sum over these axes."""
    shape = tf.shape(x, tf.int64)
    return tf.reduce_prod(tf.gather(shape, tf.math.floormod(axis, tf.size(shape))))


class _Open(threading.local):
    def __init__(self) -> None:
        self.scopes: list[AbstractContextManager[None]] = []
        self.lasting: AbstractContextManager[Any] | None = None  # the scope that `experimental_set_strategy` entered


_open = _Open()


class _Scope:
    """The thread keeps what is entered. Notebooks call a bare `__enter__()`, and a dropped generator would leave."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def __enter__(self) -> Strategy:
        (entry := self._strategy._entered()).__enter__()
        _open.scopes.append(entry)
        return self._strategy

    def __exit__(self, *exception: Any) -> None:
        _open.scopes.pop().__exit__(*exception)


class _DefaultStrategy(Strategy):
    """The strategy of code that has entered no other."""

    def __init__(self) -> None:
        super().__init__(DefaultExtended(self))

    def _entered(self) -> Any:
        if has_strategy():
            raise RuntimeError(f"The default strategy's scope can't be entered inside {get_strategy()!r}.")
        return nullcontext()

    def __reduce__(self) -> tuple[Any, ...]:
        return _the_default, ()


def _the_default() -> Strategy:
    return outside().strategy


def experimental_set_strategy(strategy: Strategy | None) -> None:
    """Enters a strategy's scope until this is called again. None just leaves the last one."""
    if has_strategy() and len(_open.scopes) > bool(_open.lasting):
        raise RuntimeError("experimental_set_strategy can't be called inside a strategy's scope.")
    if _open.lasting:
        _open.lasting.__exit__(None, None, None)
    _open.lasting = strategy.scope() if strategy else None
    if _open.lasting:
        _open.lasting.__enter__()
