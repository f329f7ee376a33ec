"""Queues of tuples of tensors, and the ops that use them. An op that has to wait does so on its caller's thread."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops import philox
from thalweg._engine.ops.resources import Blocking, Home
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.streams import new_stream
from thalweg._engine.primitives import Value

Types = tuple[DType, ...]
Shapes = tuple[TensorShape, ...]
Element = tuple[Any, ...]  # one array for each component, or at rank 0 its scalar
_WORDS_AT_ONCE = 4096


class Queue(Blocking):
    """First in, first out. Waiting callers are served in order, so one call's elements are never split up."""

    def __init__(self, types: Types, shapes: Shapes, capacity: int, reserve: int = 0) -> None:
        super().__init__()
        if not types or len(shapes) not in (0, len(types)):
            raise BadOperand(
                f"there must be some types, and as many shapes or none, not {len(types)} and {len(shapes)}"
            )
        if not all(map(self._can_stack, shapes)):
            raise BadOperand(f"too little is known of the shapes {list(shapes)}")
        self.types, self.shapes, self.closed = types, shapes, False
        self._capacity = capacity if capacity >= 0 else 2**62
        self._reserve = reserve  # elements that must stay until the queue is closed
        self._elements: Any = deque()
        self._writers: deque[object] = deque()
        self._readers: deque[object] = deque()
        self._wanted = 0  # by the first reader. They don't count against the capacity, so it may want more than that
        self._refusing = False  # even the writers that were waiting when it closed

    def _can_stack(self, shape: TensorShape) -> bool:
        return shape.is_fully_defined()

    def _push(self, elements: Iterable[Element]) -> None:
        self._elements.extend(elements)

    def _pop(self) -> Element:
        return self._elements.popleft()

    def _stacked(self, column: Sequence[Any], dtype: DType, shape: TensorShape) -> Array:
        stack = np.empty((len(column), *[size or 0 for size in shape]), dtype.numpy)
        if column:
            stack[...] = column
        return stack

    @contextmanager
    def _in_line(self, line: deque[object]) -> Iterator[None]:
        """Waits for the callers that came earlier. The caller holds `_changed`."""
        ticket = object()
        try:
            line.append(ticket)
            self._wait_until(lambda: line[0] is ticket)
            yield
        finally:
            line.remove(ticket)
            self._changed.notify_all()

    def _room(self) -> int:
        return self._capacity + self._wanted - len(self._elements)

    def put(self, elements: Sequence[Element]) -> None:
        """Adds the elements, each as soon as there is room for it."""
        with self._changed:
            if self.closed and elements:
                raise errors.CancelledError(None, None, "The queue is closed, so it takes no more elements.")
            with self._in_line(self._writers):
                done = 0
                while done < len(elements):
                    self._wait_until(lambda: self._refusing or self._room() > 0)
                    if self._refusing:
                        raise errors.CancelledError(None, None, "The queue was closed while this op waited for room.")
                    self._push(part := elements[done : done + self._room()])
                    done += len(part)
                    self._changed.notify_all()

    def take(self, count: int, least: int) -> list[Element]:
        """Removes `count` elements, or all that remain in a closed queue if they are at least `least`.

        Nothing is removed before the wait is over, so an interrupted call loses nothing.
        """

        def ready() -> bool:
            enough = len(self._elements) >= count + self._reserve * (not self.closed)
            return enough or (self.closed and not self._writers)

        with self._changed, self._in_line(self._readers):
            try:
                self._wanted = count
                self._changed.notify_all()
                self._wait_until(ready)
            finally:
                self._wanted = 0
            if (size := len(self._elements)) < least:
                raise errors.OutOfRangeError(None, None, f"The queue is closed, and has {size} of {count} elements.")
            return [self._pop() for _ in range(min(count, size))]

    def take_stacked(self, count: int, least: int) -> list[Array]:
        """`take`, with one array for each component."""
        if count < 0:
            raise BadOperand(f"n can't be negative, but is {count}")
        if not self.shapes:
            raise BadOperand("only a queue that was given shapes can give several elements at once")
        columns = zip(*self.take(count, least)) if count else [()] * len(self.types)
        return list(map(self._stacked, columns, self.types, self.shapes))

    def size(self) -> int:
        """How many elements it holds, apart from those that a waiting reader will get."""
        with self._changed:
            size = len(self._elements)
            return size - min(self._wanted, max(size - self._reserve, 0))

    def close(self, refuse_waiting: bool) -> None:
        """Refuses later writers."""
        with self._changed:
            self.closed, self._refusing = True, self._refusing or refuse_waiting
            self._changed.notify_all()


class _Padding(Queue):
    def _can_stack(self, shape: TensorShape) -> bool:
        return shape.rank is not None

    def _stacked(self, column: Sequence[Any], dtype: DType, shape: TensorShape) -> Array:
        if shape.is_fully_defined() or not column:
            return super()._stacked(column, dtype, shape)
        largest = map(max, zip(*[x.shape for x in column]))
        stack = np.full((len(column), *largest), b"" if dtype is dtypes.string else 0, dtype.numpy)
        for row, x in zip(stack, column):
            row[tuple(map(slice, x.shape))] = x
        return stack


class _Priority(Queue):
    """Gives the element with the smallest first component, and of equal ones the oldest."""

    def __init__(self, types: Types, shapes: Shapes, capacity: int) -> None:
        super().__init__((dtypes.int64, *types), (TensorShape(()), *shapes), capacity)
        self._elements, self._serials = [], itertools.count()

    def _push(self, elements: Iterable[Element]) -> None:
        for element in elements:
            heapq.heappush(self._elements, (int(element[0]), next(self._serials), element))

    def _pop(self) -> Element:
        return heapq.heappop(self._elements)[-1]


class _Shuffling(Queue):
    def __init__(self, types: Types, shapes: Shapes, capacity: int, reserve: int, seed: int, seed2: int) -> None:
        if reserve < 0 or 0 <= capacity <= reserve:
            raise BadOperand(f"min_after_dequeue must be at least 0 and below the capacity, but is {reserve}")
        super().__init__(types, shapes, capacity, reserve)
        self._elements, self._words = [], _words(new_stream(seed, seed2).read())

    def _pop(self) -> Element:
        elements, at = self._elements, next(self._words) % len(self._elements)
        elements[at], elements[-1] = elements[-1], elements[at]
        return elements.pop()


def _words(source: Array) -> Iterator[int]:
    while True:
        yield from philox.words(source, _WORDS_AT_ONCE).reshape(-1).tolist()
        source = philox.skipped(source, np.array(_WORDS_AT_ONCE // 4, np.uint64))


def _declaration(name: str) -> Callable[[Callable[..., Any]], Any]:
    def home(container: str, shared_name: str, **attrs: Any) -> Home:
        return Home("queue", container, shared_name, description=f"{name}{sorted(attrs.items())}")

    return raw_op(f"{name}QueueV2() -> handle: resource", shape=of_rank(0), state=home, differentiable=False)


@_declaration("FIFO")
def fifo(
    *,
    component_types: Types,
    shapes: Shapes = (),
    capacity: int = -1,
    container: str = "",
    shared_name: str = "",
    state: Home,
) -> Value:
    return state.handle(Queue, component_types, shapes, capacity)


@_declaration("PaddingFIFO")
def padding(
    *,
    component_types: Types,
    shapes: Shapes = (),
    capacity: int = -1,
    container: str = "",
    shared_name: str = "",
    state: Home,
) -> Value:
    return state.handle(_Padding, component_types, shapes, capacity)


@_declaration("Priority")
def priority(
    *,
    shapes: Shapes,
    component_types: Types = (),
    capacity: int = -1,
    container: str = "",
    shared_name: str = "",
    state: Home,
) -> Value:
    return state.handle(_Priority, component_types, shapes, capacity)


@_declaration("RandomShuffle")
def shuffling(
    *,
    component_types: Types,
    shapes: Shapes = (),
    capacity: int = -1,
    min_after_dequeue: int = 0,
    seed: int = 0,
    seed2: int = 0,
    container: str = "",
    shared_name: str = "",
    state: Home,
) -> Value:
    return state.handle(_Shuffling, component_types, shapes, capacity, min_after_dequeue, seed, seed2)


def _queue_op(text: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    return raw_op(text, work=no_work, differentiable=False, **options)


def _queue(handle: Value, types: Types, timeout_ms: int) -> Queue:
    queue: Queue = Queue.behind(handle)
    if timeout_ms != -1:
        raise BadOperand("timeout_ms must be -1, as in TensorFlow")
    if types != queue.types:
        raise BadOperand(f"the queue holds {[t.name for t in queue.types]}, not {[t.name for t in types]}")
    return queue


def _check_shapes(queue: Queue, given: Sequence[tuple[int, ...]]) -> None:
    for shape, wanted in zip(given, queue.shapes):
        if not wanted.is_compatible_with(shape):
            raise BadOperand(f"a component has shape {list(shape)}, but the queue's has shape {wanted}")


@_queue_op("QueueEnqueueV2(handle: resource, components: *Tcomponents) ->")
def enqueue(handle: Value, components: list[Value], *, Tcomponents: Types, timeout_ms: int = -1) -> None:
    queue = _queue(handle, Tcomponents, timeout_ms)
    _check_shapes(queue, [x.shape for x in components])
    queue.put([tuple(x[()] for x in components)])


@_queue_op("QueueEnqueueManyV2(handle: resource, components: *Tcomponents) ->")
def enqueue_many(handle: Value, components: list[Value], *, Tcomponents: Types, timeout_ms: int = -1) -> None:
    queue = _queue(handle, Tcomponents, timeout_ms)
    if not components[0].ndim or len({x.shape[:1] for x in components}) > 1:
        raise BadOperand("the components must have a first axis, of one size")
    _check_shapes(queue, [x.shape[1:] for x in components])
    queue.put(list(zip(*components)))


@_queue_op("QueueDequeueV2(handle: resource) -> components: *component_types")
def dequeue(handle: Value, *, component_types: Types, timeout_ms: int = -1) -> Element:
    return _queue(handle, component_types, timeout_ms).take(1, 1)[0]


@_queue_op("QueueDequeueManyV2(handle: resource, n: int32) -> components: *component_types", ranks={"n": 0})
def dequeue_many(handle: Value, n: Value, *, component_types: Types, timeout_ms: int = -1) -> list[Value]:
    return _queue(handle, component_types, timeout_ms).take_stacked(int(n), int(n))


@_queue_op("QueueDequeueUpToV2(handle: resource, n: int32) -> components: *component_types", ranks={"n": 0})
def dequeue_up_to(handle: Value, n: Value, *, component_types: Types, timeout_ms: int = -1) -> list[Value]:
    return _queue(handle, component_types, timeout_ms).take_stacked(int(n), 1)


@_queue_op("QueueCloseV2(handle: resource) ->")
def close(handle: Value, *, cancel_pending_enqueues: bool = False) -> None:
    Queue.behind(handle).close(cancel_pending_enqueues)


@_queue_op("QueueIsClosedV2(handle: resource) -> is_closed: bool", shape=of_rank(0))
def is_closed(handle: Value) -> Value:
    return Queue.behind(handle).closed


@_queue_op("QueueSizeV2(handle: resource) -> size: int32", shape=of_rank(0))
def size(handle: Value) -> Value:
    return Queue.behind(handle).size()
