"""Lists that hold an array for each element. Those may differ in shape."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import NotStatic, Shape
from thalweg._engine.functional.lists.elements import (
    EMPTY,
    FULL,
    OUTSIDE,
    Elements,
    Pattern,
    fits,
    is_complete,
    merged,
    pattern_in,
)
from thalweg._engine.ops.variants import boxed, unboxed
from thalweg._engine.primitives.graph import building
from thalweg._engine.primitives.views import BROADCAST

_CHUNK = 128  # lists never change, so a write copies one chunk and the table of chunks


def is_blank(item: Array) -> bool:
    """Whether an element reads like one that was never written."""
    return not item.tobytes().strip(b"\0")


class LooseList:
    """A list while running eagerly. An element that was never written reads as zeros."""

    packer: Any  # set by packed.py, which builds on this module

    def __init__(self, elements: Elements, count: int = 0, usual_shape: Pattern = None) -> None:
        self.elements, self.count = elements, count
        self.usual_shape = usual_shape  # of those zeros, unless the reader knows better
        self._chunks: dict[int, dict[int, Array]] = {}

    @classmethod
    def of(cls, elements: Elements, items: Sequence[Array | None], usual_shape: Pattern = None) -> LooseList:
        return cls(elements, 0, usual_shape)._with(enumerate(items), len(items))

    @classmethod
    def of_rows(cls, elements: Elements, rows: Array) -> LooseList:
        return cls.of(elements, [rows[i, ...] for i in range(len(rows))], rows.shape[1:])

    def adapted(self) -> Any:
        return self if building() is None else self.packer(self)

    def packed(self) -> Any:
        """The same list as one buffer, if its elements allow that."""
        try:
            return self.packer(self)
        except NotStatic:
            return self

    @property
    def length(self) -> Array:
        return np.asarray(self.count, np.int32)

    def written(self) -> list[tuple[int, Array]]:
        """The elements that have values, with their indices."""
        return [entry for chunk in self._chunks.values() for entry in chunk.items()]

    def _at(self, index: int) -> Array | None:
        if not 0 <= index < self.count:
            raise BadOperand(OUTSIDE.format(index, self.count))
        return self._chunks.get(index // _CHUNK, {}).get(index)

    def _read(self, index: int, pattern: Pattern) -> Array | None:
        """An element, for a reader that expects this shape. None stands for zeros."""
        item = self._at(index)
        if item is None or fits(pattern, item.shape):
            return item
        if is_blank(item):  # a packed list can't tell it from one that was never written
            return None
        raise BadOperand(f"element {index} has shape {list(item.shape)}, not element_shape {list(pattern or ())}")

    def _with(self, changes: Iterable[tuple[int, Array | None]], count: int) -> LooseList:
        copies: dict[int, dict[int, Array]] = {}
        for index, item in changes:
            if (number := index // _CHUNK) not in copies:
                copies[number] = dict(self._chunks.get(number, ()))
            if item is None:
                copies[number].pop(index, None)
            else:
                copies[number][index] = np.asarray(item)
        result = LooseList(self.elements, count, self.usual_shape)
        result._chunks = self._chunks | copies
        return result

    def _with_one(self, index: int, item: Array | None, count: int) -> LooseList:
        """`_with` for a single change, which loops make in each turn."""
        result = LooseList(self.elements, count, self.usual_shape)
        result._chunks = chunks = self._chunks.copy()
        chunks[number] = chunk = dict(chunks.get(number := index // _CHUNK, ()))
        if item is None:
            chunk.pop(index, None)
        else:
            chunk[index] = np.asarray(item)
        return result

    def _zeros(self, shape: Shape) -> Array:
        dtype = self.elements.dtype
        return BROADCAST.numpy(np.asarray(b"" if dtype is dtypes.string else 0, dtype.numpy), tuple(shape))

    def _blank_shape(self, pattern: Pattern, skip: int = 0) -> Shape:
        """The shape of an element that was never written, without its first `skip` axes."""
        pattern = merged(self.elements.pattern, pattern)
        pattern = pattern and pattern[skip:]
        if not is_complete(pattern) and self.usual_shape is not None:
            pattern = merged(pattern, self.usual_shape[skip:])
        if not is_complete(pattern):
            for _, item in self.written():
                pattern = merged(pattern, item.shape[skip:])
        if pattern is None or not is_complete(pattern):
            raise BadOperand("the shape of elements that were never written is unknown; give an element_shape")
        return pattern

    def get(self, index: Array | int, element_shape: Array) -> Array:
        item = self._read(int(index), pattern := pattern_in(element_shape))
        return self._zeros(self._blank_shape(pattern)) if item is None else item

    def set(self, index: Array, item: Array, grow: bool) -> LooseList:
        position = int(index)
        if position < 0 or not grow:
            self._at(position)
        return self._with_one(position, item, max(self.count, position + 1))

    def push(self, item: Array) -> LooseList:
        if 0 <= self.elements.limit <= self.count:
            raise BadOperand(FULL.format(self.count))
        return self._with_one(self.count, item, self.count + 1)

    def extended(self, items: Sequence[Array]) -> LooseList:
        """The list after these were pushed, unchecked."""
        return self._with(enumerate(items, self.count), self.count + len(items))

    def pop(self, element_shape: Array) -> tuple[LooseList, Array]:
        if not self.count:
            raise BadOperand(EMPTY)
        last = self.count - 1
        return self._with_one(last, None, last), self.get(last, element_shape)

    def resize(self, size: Array) -> LooseList:
        return self._with([(index, None) for index in range(int(size), self.count)], int(size))

    def gather(self, indices: Array, element_shape: Array) -> Array:
        pattern = pattern_in(element_shape)
        items = [self._read(index, pattern) for index in indices.tolist()]
        shapes = list({item.shape: None for item in items if item is not None})
        if len(shapes) > 1:
            raise BadOperand(f"elements of shapes {list(shapes[0])} and {list(shapes[1])} can't be stacked")
        blank = self._zeros(shapes[0] if shapes else self._blank_shape(pattern))
        if not items:
            return self._zeros((0, *blank.shape))
        return np.concatenate([(blank if x is None else x)[None] for x in items])

    def stack(self, element_shape: Array, count: int = -1) -> Array:
        return self.gather(np.arange(self.count), element_shape)

    def scatter(self, indices: Array, rows: Array, grow: bool) -> LooseList:
        if (indices < 0).any():
            raise BadOperand(OUTSIDE.format(indices.min(), self.count))
        changes = [(index, rows[i, ...]) for i, index in enumerate(indices.tolist())]
        return self._with(changes, max(self.count, int(indices.max(initial=-1)) + 1))

    def concat(self, pattern: Pattern, leading: Array) -> tuple[Array, Array]:
        items: list[Any] = [self._read(index, pattern) for index in range(self.count)]
        if any(item is not None and not item.ndim for item in items):
            raise BadOperand("scalars can't be concatenated; stack them")
        row = self._blank_shape(pattern, 1)
        for index, item in enumerate(items):
            if item is None:
                count = leading[index] if index < len(leading) else self._blank_shape(pattern)[0]
                items[index] = self._zeros((count, *row))
            merged(row, items[index].shape[1:])
        return np.concatenate([self._zeros((0, *row)), *items]), np.array([len(item) for item in items], np.int64)

    @classmethod
    def of_pieces(cls, elements: Elements, rows: Array, lengths: list[int]) -> LooseList:
        return cls.of(elements, np.split(rows, np.cumsum(lengths[:-1], dtype=np.intp))[: len(lengths)])

    def zeros_like(self) -> LooseList:
        nested = self.elements.dtype is dtypes.variant
        zeros = [(i, boxed(unboxed(x).zeros_like()) if nested else self._zeros(x.shape)) for i, x in self.written()]
        return self._with(zeros, self.count)

    def plus(self, other: LooseList) -> LooseList:
        if self.count != other.count:
            raise BadOperand(f"lists of {self.count} and {other.count} elements can't be added")
        sparse, full = sorted((self, other), key=lambda x: sum(map(len, x._chunks.values())))

        def total(x: Array, y: Array | None) -> Array:
            if y is None:
                return x
            return boxed(unboxed(x).plus(unboxed(y))) if self.elements.dtype is dtypes.variant else x + y

        return full._with([(index, total(item, full._at(index))) for index, item in sparse.written()], self.count)

    def __repr__(self) -> str:
        return f"<TensorList of {self.count} {self.elements.dtype.name}>"
