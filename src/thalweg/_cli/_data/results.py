"""Keeps a job's results out of memory until it has succeeded."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array

_IN_MEMORY_BYTES = 1 << 24
_ELEMENTS_AT_ONCE = 1 << 16


class Results:
    """The outputs of all calls, as rows. Where they don't have a row for each of the data's, each call makes one."""

    def __init__(self, names: Iterable[str], has_batch_axis: bool, labels: Sequence[str]) -> None:
        self.names, self._has_batch_axis, self._labels = list(names), has_batch_axis, labels
        self.dtypes: dict[str, np.dtype[Any]] = {}
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self.clear()

    def clear(self) -> None:
        self._file.seek(0)
        self._shapes = {name: set[tuple[int, ...]]() for name in self.names}
        self._calls, self._rows, self._by_row = 0, 0, self._has_batch_axis

    def close(self) -> None:
        self._file.close()

    def add(self, rows: int, outputs: Mapping[str, Array]) -> None:
        # No file has bfloat16 or the like, and float32 holds them exactly.
        kept = {name: y.astype(np.float32) if y.dtype.isbuiltin == 2 else y for name, y in outputs.items()}
        pickle.dump(kept, self._file, pickle.HIGHEST_PROTOCOL)
        self._calls, self._rows = self._calls + 1, self._rows + rows
        for name, y in kept.items():
            self.dtypes[name] = y.dtype
            self._shapes[name].add(y.shape)
            self._by_row &= y.shape[:1] == (rows,)

    def __len__(self) -> int:
        return self._rows if self._by_row else self._calls

    @property
    def labels(self) -> Sequence[str]:
        """The file behind each row, if there is one."""
        return self._labels if len(self._labels) == len(self) else ()

    @property
    def is_one_value(self) -> bool:
        """Whether the outputs are those of one call that has no rows, and so get no new first axis."""
        return self._has_batch_axis and not self._by_row and self._calls == 1 and not self.labels

    def shape(self, name: str) -> tuple[int, ...] | None:
        """None if the rows differ in shape."""
        first, *others = {shape[self._by_row :] for shape in self._shapes[name]}
        return None if others else first if self.is_one_value else (len(self), *first)

    def blocks(self) -> Iterator[dict[str, Array]]:
        """The same few rows of each output at a time."""
        self._file.seek(0)
        for _ in range(self._calls):
            rows = {name: y if self._by_row else y[None] for name, y in pickle.load(self._file).items()}
            step = _ELEMENTS_AT_ONCE // max(sum(y[:1].size for y in rows.values()), 1) + 1
            for start in range(0, len(rows[self.names[0]]), step):
                yield {name: y[start : start + step] for name, y in rows.items()}
