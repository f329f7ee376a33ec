"""What a replica sees when there are others."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.core.context import context
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import Tensor
from thalweg.distribute._current import get_replica_context
from thalweg.distribute._parts import PerReplica, joined, part_for
from thalweg.distribute._replicas import ReplicaContext, as_tensors, call_back
from thalweg.distribute._turns import Combine, Turn
from thalweg.distribute._values import ReduceOp

if TYPE_CHECKING:
    from thalweg.distribute._strategy import Strategy


class OneOfSeveral(ReplicaContext):
    """The ReplicaContext of one replica, in one `Strategy.run`. All of them share `new_variables`."""

    def __init__(self, strategy: Strategy, number: int, turn: Turn, new_variables: dict[Any, list[Any]]) -> None:
        super().__init__(strategy, number)
        self._turn, self._new_variables = turn, new_variables
        self._asked_for: collections.Counter[Any] = collections.Counter()

    def _meet(self, purpose: str, combine: Combine, brought: Any) -> Any:
        self._require_current(purpose)
        return self._turn.meet(purpose, combine, brought)

    def _can_poll(self) -> bool:
        return self._turn.can_meet()

    def _poll(self, scalars: list[Tensor], purpose: str) -> Tensor:
        return self._turn.meet(purpose, lambda rows: [tf.stack(rows)] * len(rows), tf.stack(scalars), is_poll=True)

    def _shared_variable(self, name: Any, create: Callable[[], Any]) -> Any:
        """Replicas that each make a variable with the same name get the same one."""
        made, position = self._new_variables[name], self._asked_for[name]
        self._asked_for[name] += 1
        if position == len(made):
            made.append(create())
        return made[position]

    def merge_call(
        self, merge_fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """Calls `merge_fn(strategy, *args, **kwargs)` once for all replicas, and gives each its part of the result."""

        def merge(calls: list[Any]) -> list[Any]:
            all_args, all_kwargs = joined(calls)
            result = call_back(merge_fn, (self._strategy, *all_args), all_kwargs)
            return [part_for(number, result) for number in range(len(calls))]

        return self._meet("merge_call", merge, (tuple(args), dict(kwargs or {})))

    def _exchange(self, purpose: str, combine: Callable[[Any], Any], leaves: list[Any]) -> list[Any]:
        """`combine` of a PerReplica for each leaf, even for one that all replicas share."""

        def for_all(lists: list[Any]) -> list[Any]:
            return [combine(nest.map_structure(lambda *parts: PerReplica(parts), *lists))] * len(lists)

        return list(self._meet(purpose, for_all, leaves))

    def _differentiable(self, results: list[Any], leaves: list[Any], backward: Callable[..., list[Any]]) -> list[Any]:
        """A replica's tape sees only its own ops, so the gradient must ask the other replicas for their shares.

        `backward(gradients, leaves)` gives the gradients at the leaves. All replicas must call it, even with zeros.
        """
        chosen = [i for i, x in enumerate(leaves) if isinstance(x, Tensor) and x.dtype in dtypes.INEXACT]
        if not chosen or not (context.tapes or context.graph):
            return results
        from thalweg._engine.autodiff.backprop import filled
        from thalweg._engine.functional.custom_gradient import with_gradient

        def gradient(op: Any, grads: list[Any], wanted: list[bool]) -> list[Any]:
            if get_replica_context() is not self:
                raise RuntimeError("A gradient through all_reduce or all_gather must be taken in the same replica.")
            dense = list(map(tf.convert_to_tensor, filled(op, grads)))
            return [*[None] * len(grads), *backward(dense, op.inputs[len(grads) :])]

        outputs = with_gradient([results[i] for i in chosen], [leaves[i] for i in chosen], gradient)
        replaced = dict(zip(chosen, outputs))
        return [replaced.get(i, result) for i, result in enumerate(results)]

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any, options: Any = None) -> Any:
        """The sum or mean, over the replicas, of each tensor in a nest. `options` are hints about communication."""
        op, (leaves, structure) = ReduceOp(reduce_op), nest.split(as_tensors(value))
        results = self._exchange(f"all_reduce({op.name})", lambda x: self._strategy.extended._reduce(op, x), leaves)
        return nest.join(structure, self._differentiable(results, leaves, lambda grads, _: self.all_reduce(op, grads)))

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        """Each tensor in a nest, joined along `axis` with those of the other replicas."""
        leaves, structure = nest.split(as_tensors(value))
        if any(isinstance(leaf, IndexedSlices) for leaf in leaves):
            raise NotImplementedError("IndexedSlices can't be gathered across replicas. Convert them to tensors.")
        results = self._exchange("all_gather", lambda x: self._strategy.extended._gather(x, axis), leaves)

        def backward(grads: list[Tensor], own: Sequence[Tensor]) -> list[Tensor]:
            sizes = self.all_gather([tf.shape(x)[axis][None] for x in own], 0)
            totals, count = self.all_reduce(ReduceOp.SUM, grads), self.num_replicas_in_sync
            return [tf.split(total, size, axis, count)[self._id] for total, size in zip(totals, sizes)]

        return nest.join(structure, self._differentiable(results, leaves, backward))
