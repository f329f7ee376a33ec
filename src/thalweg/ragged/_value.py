"""The value of a ragged tensor, in NumPy arrays."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array


class RaggedTensorValue:
    """A RaggedTensor as a Session takes and gives it. `values` is an array, or another of these."""

    def __init__(self, values: Any, row_splits: Array) -> None:
        if not (
            isinstance(row_splits, np.ndarray) and row_splits.dtype in (np.int32, np.int64) and row_splits.ndim == 1
        ):
            raise TypeError("row_splits must be a NumPy vector of int32 or int64.")
        if not isinstance(values, np.ndarray | RaggedTensorValue):
            raise TypeError(f"values must be an array or a RaggedTensorValue, not a {type(values).__name__}.")
        self.values: Any = values
        self.row_splits = row_splits
        self.flat_values: Array = values if isinstance(values, np.ndarray) else values.flat_values
        self.nested_row_splits: tuple[Array, ...] = (row_splits, *getattr(values, "nested_row_splits", ()))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.flat_values.dtype

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return len(self.row_splits) - 1, *[None] * self.ragged_rank, *self.flat_values.shape[1:]

    def _cut(self, items: Any) -> list[Any]:
        return [items[start:limit] for start, limit in itertools.pairwise(self.row_splits.tolist())]

    def to_list(self) -> list[Any]:
        """The value as nested lists."""
        return self._cut(self.values.to_list() if self.ragged_rank > 1 else self.values.tolist())

    def _to_array(self) -> Array:
        items, lengths = self.values._to_array() if self.ragged_rank > 1 else self.values, np.diff(self.row_splits)
        if (lengths == lengths[:1]).all():
            return items.reshape(len(lengths), lengths.max(initial=0), *items.shape[1:])
        return np.fromiter(self._cut(items), object)

    def __str__(self) -> str:
        return f"<tf.RaggedTensorValue {self.to_list()}>"

    def __repr__(self) -> str:
        return f"tf.RaggedTensorValue(values={self.values!r}, row_splits={self.row_splits!r})"


def value_of(arrays: Sequence[Array]) -> Any:
    """The value with these flat values and row splits, outermost first."""
    value: Any = arrays[0]
    for splits in reversed(arrays[1:]):
        value = RaggedTensorValue(value, splits)
    return value


def _item_text(item: Any) -> str:
    return array_text(item) if isinstance(item, np.ndarray) else str(item if type(item) is bytes else item.item())


def array_text(array: Array) -> str:
    """An array, whose elements may be arrays, as nested lists. NumPy's print options shorten it."""
    formatter: Any = {"all": _item_text}
    return np.array2string(array, separator=", ", formatter=formatter)
