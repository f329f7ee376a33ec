"""Blocks: runs of consecutive elements, held by component."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array

Element: TypeAlias = list[Array]
Column: TypeAlias = Array | list[Array]  # the rows of one component: stacked on a first axis, or loose

BLOCK_BYTES = 2**21
BLOCK_ROWS = 2**12
_OBJECT_BYTES = 64  # what a string or a variant costs besides its contents
_LARGE_ROW = 2**14  # bytes


def rows_for(row_bytes: int) -> int:
    """How many such elements make a block. As a power of two, it is a multiple of the usual batch sizes."""
    return min(1 << max((BLOCK_BYTES // max(row_bytes, 1)).bit_length() - 1, 0), BLOCK_ROWS)


def bytes_in(array: Array) -> int:
    """About how much memory an array takes, with its strings."""
    if not array.dtype.hasobject or not array.size:
        return array.nbytes
    return array.size * _OBJECT_BYTES + (sum(map(len, array.flat)) if type(array.flat[0]) is bytes else 0)


def holds_variants(array: Array) -> bool:
    """Whether an array is of objects other than strings."""
    return array.dtype.hasobject and array.size > 0 and type(array.flat[0]) is not bytes


def loose(column: Column) -> list[Array]:
    """A column's rows."""
    return column if isinstance(column, list) else [column[i, ...] for i in range(len(column))]


def stacked(column: Column) -> Column:
    """A column as one array, or as it is if its rows differ in shape."""
    if not isinstance(column, list) or len({row.shape for row in column}) > 1:
        return column
    if len(column) == 1:
        return column[0][None]
    if (first := column[0]).nbytes >= _LARGE_ROW:  # fresh pages would cost more than the copy
        return np.stack(column, out=arrays.empty((len(column), *first.shape), first.dtype))
    return np.stack(column) if first.dtype.hasobject else np.array(column)


def _joined(columns: Sequence[Column]) -> Column:
    if len({None if isinstance(x, list) else x.shape[1:] for x in columns}) == 1 and not isinstance(columns[0], list):
        return np.concatenate(columns)
    return list(itertools.chain.from_iterable(map(loose, columns)))


class Block:
    """At least one element. Its arrays may be views, and are never written."""

    __slots__ = ("columns", "size")

    def __init__(self, columns: Sequence[Column], size: int | None = None) -> None:
        """`size` is needed only if there may be no columns, as for elements that are None."""
        self.columns, self.size = columns, len(columns[0]) if size is None else size

    @staticmethod
    def of(element: Sequence[Array]) -> Block:
        """The block of one element."""
        return Block([[x] for x in element], 1)

    @staticmethod
    def joined(blocks: Sequence[Block]) -> Block:
        """The elements of several blocks, in order."""
        if len(blocks) == 1:
            return blocks[0]
        return Block(list(map(_joined, zip(*[x.columns for x in blocks]))), sum([x.size for x in blocks]))

    def element(self, index: int) -> Element:
        return [x[index] if type(x) is list else x[index, ...] for x in self.columns]  # type: ignore[call-overload]

    def part(self, start: int, stop: int, step: int = 1) -> Block:
        """The elements in a slice, which must not be empty."""
        size = len(range(start, min(stop, self.size), step))
        return self if size == self.size else Block([x[start:stop:step] for x in self.columns], size)

    def at(self, indices: Array) -> Block:
        """The elements at these positions, of which there must be some."""
        columns = [[x[i] for i in indices.tolist()] if isinstance(x, list) else _rows(x, indices) for x in self.columns]
        return Block(columns, len(indices))

    def stacked(self) -> Block:
        """The same elements, with each column as one array where its shapes allow."""
        return Block(list(map(stacked, self.columns)), self.size)

    def usual_rows(self) -> int:
        """How many elements like the first would make a block."""
        return rows_for(sum(map(bytes_in, self.element(0))))

    @property
    def is_stacked(self) -> bool:
        return list not in map(type, self.columns)

    @property
    def nbytes(self) -> int:
        return sum([sum(map(bytes_in, x)) if isinstance(x, list) else bytes_in(x) for x in self.columns])


def _rows(array: Array, indices: Array) -> Array:
    # `take` is the faster, but would first copy all of a strided array.
    return array.take(indices, 0) if array.flags.c_contiguous else array[indices]
