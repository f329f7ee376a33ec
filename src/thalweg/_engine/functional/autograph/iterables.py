"""The things that a `for` loop can go through inside a graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Operand, SymbolicTensor, Tensor, static_value


class Source:
    """Gives items by way of a cursor: some tensors that the loop carries. This base counts up to `length`."""

    static_length: int | None = None
    consumes = False  # whether advancing has effects, so that a turn that ends the loop must not

    def __init__(self, length: Tensor, item: Callable[[Tensor], Any]) -> None:
        self._length, self._item = length, item
        if (known := static_value(length)) is not None:
            self.static_length = int(known)

    def start(self) -> list[Tensor]:
        """The first cursor."""
        return [convert_to_tensor(0, self._length.dtype)]

    def has_item(self, *cursor: Tensor) -> Tensor:
        """A bool scalar. It must have no effects."""
        return cursor[0] < self._length

    def item(self, *cursor: Tensor) -> Any:
        """The item at the cursor."""
        return self._item(cursor[0])

    def advance(self, *cursor: Tensor) -> list[Tensor]:
        """The next cursor. It is traced after the body, and unless it `consumes`, runs even in a turn that breaks."""
        return [cursor[0] + 1]


def length(x: Any) -> Any:
    """The size of a tensor's first axis: an int if that is known."""
    return len(convert_to_tensor(x)) if x.shape.rank == 0 or x.shape[0] is not None else raw.Shape(x)[0]


def _is(x: Tensor, number: int) -> bool:
    return bool(static_value(x) == number)


def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Source:
    """The Range op itself is left unused, so it never runs."""
    span = limit if _is(start, 0) else limit - start
    if start.dtype.is_floating:
        count = raw.Cast(-raw.Floor(-span / delta), DstT=dtypes.int64)
    else:
        count = span if _is(delta, 1) else -(-span // delta)

    def item(index: Tensor) -> Tensor:
        index = index if index.dtype is start.dtype else raw.Cast(index, DstT=start.dtype)
        offset = index if _is(delta, 1) else index * delta
        return offset if _is(start, 0) else start + offset

    return Source(count, item)


def _rows(x: Any) -> Source:
    x = convert_to_tensor(x)
    if isinstance(x, SymbolicTensor):
        if x.op.type == "Range":
            return _range(*x.op.inputs)
        if x.op.type == "Cast" and x.op.inputs[0].op.type == "Range":
            whole = _range(*x.op.inputs[0].op.inputs)
            return Source(whole._length, lambda index: raw.Cast(whole.item(index), DstT=x.dtype))
    return Source(convert_to_tensor(length(x)), lambda index: x[index])


class Zipped(Source):
    """Several sources in step."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources, self.consumes = sources, any(source.consumes for source in sources)
        lengths: list[Any] = [source.static_length for source in sources]
        self.static_length = None if None in lengths else min(lengths)

    def start(self) -> list[Tensor]:
        cursors = [source.start() for source in self._sources]
        self._sizes = list(map(len, cursors))
        return [x for cursor in cursors for x in cursor]

    def _each(self, cursor: Sequence[Tensor]) -> list[tuple[Source, list[Tensor]]]:
        rest = iter(cursor)
        return [(source, [next(rest) for _ in range(size)]) for source, size in zip(self._sources, self._sizes)]

    def has_item(self, *cursor: Tensor) -> Tensor:
        return functools.reduce(raw.LogicalAnd, [source.has_item(*own) for source, own in self._each(cursor)])

    def item(self, *cursor: Tensor) -> Any:
        return tuple(source.item(*own) for source, own in self._each(cursor))

    def advance(self, *cursor: Tensor) -> list[Tensor]:
        return [x for source, own in self._each(cursor) for x in source.advance(*own)]


class Enumerated(Source):
    """A source, and a count of its items."""

    def __init__(self, source: Source, first: Any) -> None:
        self._source, self._first, self.static_length = source, first, source.static_length
        self.consumes = source.consumes

    def start(self) -> list[Tensor]:
        return [convert_to_tensor(self._first), *self._source.start()]

    def has_item(self, *cursor: Tensor) -> Tensor:
        return self._source.has_item(*cursor[1:])

    def item(self, *cursor: Tensor) -> Any:
        return cursor[0], self._source.item(*cursor[1:])

    def advance(self, *cursor: Tensor) -> list[Tensor]:
        return [cursor[0] + 1, *self._source.advance(*cursor[1:])]


class Combined:
    """What `zip` or `enumerate` gives for tensors: a source to a `for` statement, and Python's iterator to all else."""

    def __init__(self, source: Source, python: Callable[[], Iterator[Any]]) -> None:
        self.source: Source | None = source
        self._python = functools.cache(python)

    def __iter__(self) -> Combined:
        return self

    def __next__(self) -> Any:
        self.source = None
        return next(self._python())


# By class, how to get a source. Later layers add theirs, such as datasets.
SOURCES: dict[type, Callable[[Any], Source | None]] = {Operand: _rows, Combined: lambda combined: combined.source}


def source_for(iterable: Any) -> Source | None:
    """The way to loop over this in the current graph. None leaves it to Python."""
    if context.graph is not None:
        for cls in type(iterable).__mro__:
            if cls in SOURCES:
                return SOURCES[cls](iterable)
        if hasattr(type(iterable), "__tf_length__"):  # a composite that can be indexed by a tensor
            return Source(iterable.__tf_length__(), iterable.__getitem__)
    return None
