"""What can be done with any queue."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import SymbolicTensor, Tensor, static_value


class QueueBase:
    """A queue whose elements each have one tensor for each dtype.

    An element is given and returned as a dictionary if there are `names`, or else as a list, or as its only tensor.
    Adding waits while the queue is full, and removing waits while it is empty.
    """

    def __init__(self, dtypes: Sequence[DType], shapes: Any, names: Sequence[str] | None, queue_ref: Tensor) -> None:
        for role, given in (("shapes", shapes), ("names", names)):
            if given is not None and len(given) != len(dtypes):
                raise ValueError(f"A queue with {len(dtypes)} dtypes needs as many {role}, not {len(given)}.")
        self._dtypes, self._names, self._queue_ref = list(dtypes), names, queue_ref
        self._shapes = [TensorShape(shape) for shape in ([None] * len(dtypes) if shapes is None else shapes)]

    @staticmethod
    def from_list(index: Any, queues: Sequence[QueueBase]) -> QueueBase:
        """The queue `queues[index]`, where the index is a scalar tensor."""
        if not (isinstance(queues, list) and queues and all(isinstance(queue, QueueBase) for queue in queues)):
            raise TypeError(f"queues must be a list of queues, not {queues!r}.")
        first = queues[0]
        if any((queue.dtypes, queue.names) != (first.dtypes, first.names) for queue in queues):
            raise TypeError("The queues must have the same dtypes and names.")
        columns = zip(*(queue.shapes for queue in queues))
        shapes = [functools.reduce(TensorShape.most_specific_compatible_shape, column) for column in columns]
        handle = raw.GatherV2(raw.Pack([queue.queue_ref for queue in queues]), index, 0)
        return QueueBase(first.dtypes, shapes, first.names, handle)

    @property
    def queue_ref(self) -> Tensor:
        """The resource tensor through which raw ops reach the queue."""
        return self._queue_ref

    @property
    def name(self) -> str:
        return self._queue_ref.op.name if isinstance(self._queue_ref, SymbolicTensor) else "Empty"

    @property
    def dtypes(self) -> list[DType]:
        return self._dtypes

    @property
    def shapes(self) -> list[TensorShape]:
        return self._shapes

    @property
    def names(self) -> Sequence[str] | None:
        return self._names

    def _components(self, vals: Any) -> list[Tensor]:
        if isinstance(vals, Mapping) != bool(self._names):
            raise ValueError("A queue takes dictionaries if it has names, and only then.")
        if self._names:
            if set(vals) != set(self._names):
                raise ValueError(f"The queue's names are {list(self._names)}, but the keys are {list(vals)}.")
            vals = [vals[name] for name in self._names]
        elif not isinstance(vals, list | tuple):
            vals = [vals]
        if len(vals) != len(self._dtypes):
            raise ValueError(f"The queue's elements have {len(self._dtypes)} components, but the list has {len(vals)}.")
        return list(map(convert_to_tensor, vals, self._dtypes))

    def _element(self, tensors: list[Tensor], *batch: int | None) -> Any:
        for tensor, shape in zip(tensors, self._shapes):
            if isinstance(tensor, SymbolicTensor):
                tensor.set_shape(TensorShape(batch).concatenate(shape))
        if self._names:
            return dict(zip(self._names, tensors))
        return tensors if len(tensors) > 1 else tensors[0]

    def enqueue(self, vals: Any, name: str | None = None) -> Operation | None:
        """Adds one element. Raises CancelledError if the queue is closed."""
        tensors = self._components(vals)
        for tensor, shape in zip(tensors, self._shapes):
            tensor.shape.assert_is_compatible_with(shape)
        return raw.QueueEnqueueV2(self._queue_ref, tensors, name=name)

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation | None:
        """Adds one element for each row of the components."""
        tensors, batch = self._components(vals), TensorShape([None])
        for tensor, shape in zip(tensors, self._shapes):
            batch = batch.merge_with(tensor.shape.with_rank_at_least(1)[:1])
            tensor.shape[1:].assert_is_compatible_with(shape)
        return raw.QueueEnqueueManyV2(self._queue_ref, tensors, name=name)

    def dequeue(self, name: str | None = None) -> Any:
        """Removes one element. Raises OutOfRangeError if the queue is closed and empty."""
        return self._element(raw.QueueDequeueV2(self._queue_ref, component_types=self._dtypes, name=name))

    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        """Removes `n` elements and stacks them. Raises OutOfRangeError if the queue is closed and has fewer."""
        tensors = raw.QueueDequeueManyV2(self._queue_ref, n, component_types=self._dtypes, name=name)
        known = static_value(tensors[0].op.inputs[1]) if isinstance(tensors[0], SymbolicTensor) else None
        return self._element(tensors, None if known is None else int(known))

    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        """Like `dequeue_many`, but a closed queue that has fewer elements gives them, unless it has none."""
        return self._element(raw.QueueDequeueUpToV2(self._queue_ref, n, component_types=self._dtypes, name=name), None)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation | None:
        """Refuses all further elements. Those that are waiting for room still go in, unless they are cancelled."""
        return raw.QueueCloseV2(self._queue_ref, cancel_pending_enqueues=cancel_pending_enqueues, name=name)

    def is_closed(self, name: str | None = None) -> Tensor:
        """Whether `close` has run."""
        return raw.QueueIsClosedV2(self._queue_ref, name=name)

    def size(self, name: str | None = None) -> Tensor:
        """How many elements it holds."""
        return raw.QueueSizeV2(self._queue_ref, name=name)
