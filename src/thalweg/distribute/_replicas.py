"""What one replica sees."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import registry
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import Tensor
from thalweg.distribute._current import acting_as, get_replica_context
from thalweg.distribute._values import ReduceOp

if TYPE_CHECKING:
    from thalweg.distribute._strategy import Strategy


def call_back(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any] | None) -> Any:
    """Calls a user's function. AutoGraph doesn't follow calls through our own code, so it is applied here."""
    if context.graph is not None:
        function = registry.autograph().convert(function)
    return function(*args, **(kwargs or {}))


def as_tensors(value: Any) -> Any:
    return nest.map_structure(lambda x: x if isinstance(x, IndexedSlices) else convert_to_tensor(x), value)


class ReplicaContext:
    """One replica's view of its strategy. This class serves an only replica, which has no others to wait for."""

    def __init__(self, strategy: Strategy, replica_id_in_sync_group: int) -> None:
        self._strategy, self._id = strategy, replica_id_in_sync_group

    @property
    def strategy(self) -> Strategy:
        return self._strategy

    @property
    def num_replicas_in_sync(self) -> int:
        """How many replicas combine their gradients."""
        return self._strategy.num_replicas_in_sync

    @property
    def replica_id_in_sync_group(self) -> Tensor:
        """This replica's number, as an int32 scalar."""
        return convert_to_tensor(self._id, dtypes.int32)

    @property
    def devices(self) -> tuple[str, ...]:
        """The names of the devices that this replica runs on."""
        return (self._strategy.extended._devices[self._id],)

    def _require_current(self, what: str) -> None:
        if get_replica_context() is not self:
            raise RuntimeError(f"{what} needs the ReplicaContext that get_replica_context() gives at that point.")

    def _can_poll(self) -> bool:
        """Whether there are other replicas, and this one can reach them from here."""
        return False

    def _poll(self, scalars: list[Tensor], purpose: str) -> Tensor:
        """A matrix with a row of scalars from each replica that asks. Any other gives zeros, or no row."""
        raise NotImplementedError

    def merge_call(
        self, merge_fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """Calls `merge_fn(strategy, *args, **kwargs)` once for all replicas, and gives each the result."""
        self._require_current("merge_call")
        with acting_as(self._strategy, None):
            return call_back(merge_fn, (self._strategy, *args), kwargs)

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any, options: Any = None) -> Any:
        """The sum or mean, over the replicas, of each tensor in a nest. `options` may give `bytes_per_pack`."""
        self._require_current("all_reduce")
        return self._strategy.extended._reduce(ReduceOp(reduce_op), as_tensors(value), options)

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        """Each tensor in a nest, joined along `axis` with those of the other replicas."""
        self._require_current("all_gather")
        return self._strategy.extended._gather(as_tensors(value), axis)
