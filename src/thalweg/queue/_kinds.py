"""The kinds of queue, which differ in the order and form in which elements leave."""

import zlib
from typing import Any

from thalweg._engine.base import dtypes as types_
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.tensor import Tensor
from thalweg.queue._base import QueueBase
from thalweg.random._seeds import op_seeds


def _listed(items: Any) -> Any:
    return items if items is None else list(items) if isinstance(items, list | tuple) else [items]


def _described(dtypes: Any, shapes: Any, partial: bool = False) -> tuple[list[DType], list[TensorShape] | None]:
    """One dtype and shape for each component. A queue with one component may be given them bare."""
    types = list(map(as_dtype, _listed(dtypes)))
    if shapes is None and not partial:
        return types, None
    bare = not isinstance(shapes, list | tuple) or all(size is None or isinstance(size, int) for size in shapes)
    if bare and partial:
        raise ValueError(f"This queue needs a list with one shape for each component, not {shapes!r}.")
    shapes = list(map(TensorShape, [shapes] if bare else shapes))
    if len(shapes) != len(types):
        raise ValueError(f"A queue with {len(types)} dtypes needs as many shapes, not {len(shapes)}.")
    if not all(shape.rank is not None if partial else shape.is_fully_defined() for shape in shapes):
        raise ValueError(
            f"Each shape must {'have a known rank' if partial else 'be fully defined'}, but they are {shapes}."
        )
    return types, shapes


def _declared(op: Any, types: list[DType], shapes: Any, shared_name: str | None, **attrs: Any) -> Tensor:
    """A queue outlives the calls of a function that makes it. As in TensorFlow, only those of graphs are shared."""
    with init_scope():
        shared_name = None if context.graph is None else shared_name
        return op(component_types=types, shapes=shapes or (), shared_name=shared_name, **attrs)


class FIFOQueue(QueueBase):
    """Gives its elements in the order in which they came. Without `shapes` they may vary, but can't be stacked."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        dtypes, shapes = _described(dtypes, shapes)
        handle = _declared(raw.FIFOQueueV2, dtypes, shapes, shared_name, capacity=capacity, name=name)
        super().__init__(dtypes, shapes, _listed(names), handle)


class PaddingFIFOQueue(QueueBase):
    """A FIFOQueue whose shapes may have unknown sizes. Stacking pads those with zeros or empty strings."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        dtypes, shapes = _described(dtypes, shapes, partial=True)
        handle = _declared(raw.PaddingFIFOQueueV2, dtypes, shapes, shared_name, capacity=capacity, name=name)
        super().__init__(dtypes, shapes, _listed(names), handle)


class PriorityQueue(QueueBase):
    """Each element has an int64 scalar before the components that `types` lists. The smallest leaves first."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        types, shapes = _described(types, shapes)
        handle = _declared(raw.PriorityQueueV2, types, shapes, shared_name, capacity=capacity, name=name)
        super().__init__([types_.int64, *types], shapes and [(), *shapes], _listed(names), handle)


class RandomShuffleQueue(QueueBase):
    """Gives its elements in random order. Until it is closed, it keeps `min_after_dequeue` of them to mix with."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        dtypes, shapes = _described(dtypes, shapes)
        attrs = {"capacity": capacity, "min_after_dequeue": min_after_dequeue, "name": name, **op_seeds(seed)}
        if shared_name and seed is None and "seed2" in attrs:  # ops that share a queue must agree on its seeds
            attrs["seed2"] = zlib.crc32(shared_name.encode()) >> 1
        handle = _declared(raw.RandomShuffleQueueV2, dtypes, shapes, shared_name, **attrs)
        super().__init__(dtypes, shapes, _listed(names), handle)
