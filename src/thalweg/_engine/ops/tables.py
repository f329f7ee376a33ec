"""The objects behind the handles of lookup tables. Their methods take and give arrays, and any thread may call them."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.routines import hashing
from thalweg._engine.routines.key_index import ABSENT, IntegerIndex, StringIndex, quadratic_layout

KEY_TYPES = {dtypes.int32, dtypes.int64, dtypes.string}
_UNCHANGEABLE = "a static table can't be changed; use tf.lookup.experimental.MutableHashTable"
Shape = tuple[int, ...]


def _blank(shape: Shape, dtype: DType) -> Array:
    return np.full(shape, b"" if dtype is dtypes.string else 0, dtype.numpy)


def _set_rows(target: Array, rows: Array, source: Array) -> None:
    """`target[rows] = source` for matrices. NumPy is much quicker when each row is one item."""
    if not target.dtype.hasobject:
        item = f"V{target.strides[0]}"
        target, source = target.view(item)[:, 0], np.ascontiguousarray(source, target.dtype).view(item)[:, 0]
    target[rows] = source


class Table:
    """A map from keys to values that may be changed.

    Entries lie in arrays, in the order in which their keys first came, and an index gives each key's row. A removed
    entry keeps its row until most rows are dead. The last row, which `ABSENT` reads, is always dead.
    """

    def __init__(self, key_dtype: DType, value_dtype: DType, value_shape: Shape = (), key_shape: Shape = ()) -> None:
        if key_dtype not in KEY_TYPES or value_dtype.kind == "O":
            raise BadOperand(f"a table can't map {key_dtype.name} to {value_dtype.name}: keys are strings or integers")
        self.key_dtype, self.value_dtype = key_dtype, value_dtype
        self.key_shape, self.value_shape = key_shape, value_shape
        self.exported_shapes = key_shape, value_shape  # after the leading axis
        self._width, self._lock = math.prod(key_shape), threading.RLock()
        self._clear()

    def _clear(self) -> None:
        self._index = (StringIndex if self.key_dtype is dtypes.string else IntegerIndex)(self._width)
        self._keys, self._values = self._room(1)
        self._live, self._count = np.zeros(1, bool), 0

    def _room(self, rows: int) -> tuple[Array, Array]:
        return _blank((rows, self._width), self.key_dtype), _blank((rows, *self.value_shape), self.value_dtype)

    def _as_rows(self, keys: Array) -> Array:
        return keys.reshape(-1, self._width)

    def _put(self, keys: Array, values: Array) -> Array:
        known = len(self._index)
        all_live, rows = self._count == known, self._index.add(keys)
        if len(self._index) >= len(self._live):
            more = max(len(self._index) + 1 - len(self._live), len(self._live))
            self._keys, self._values = map(np.concatenate, zip((self._keys, self._values), self._room(more)))
            self._live = np.concatenate([self._live, np.zeros(more, bool)])
        self._count = len(self._index) if all_live else self._count + self._distinct(rows[~self._live[rows]])
        values = values.reshape(len(keys), *self.value_shape)
        if len(self._index) > known:
            _set_rows(self._keys, rows, keys)
        self._values[rows] = values
        self._live[slice(known, len(self._index)) if all_live else rows] = True
        return rows

    @staticmethod
    def _distinct(rows: Array) -> int:
        rows = np.sort(rows)
        return len(rows) and 1 + int(np.count_nonzero(rows[1:] != rows[:-1]))

    def _entries(self) -> tuple[Array, Array]:
        return self._keys[self._live], self._values[self._live]

    def size(self) -> int:
        """The number of entries."""
        with self._lock:
            return self._count

    def find(self, keys: Array, default: Array) -> Array:
        """Each key's value, or else the default, which is one value or one for each key."""
        batch = keys.shape[: keys.ndim - len(self.key_shape)]
        with self._lock:
            rows = self._index.find(self._as_rows(keys))
            if self._count < len(self._index):
                rows = (rows + 1) * self._live.take(rows) + ABSENT
            if one_default := default.shape == self.value_shape:
                self._values[ABSENT, ...] = default
            values = self._values.take(rows, 0).reshape(batch + self.value_shape)
        if one_default:
            return values
        return np.where((rows == ABSENT).reshape(batch + (1,) * len(self.value_shape)), default, values)

    def insert(self, keys: Array, values: Array) -> None:
        """Adds or replaces entries. Of equal keys, the last counts."""
        with self._lock:
            self._put(self._as_rows(keys), values)

    def remove(self, keys: Array) -> None:
        """Removes those of the keys that are there."""
        with self._lock:
            rows = self._index.find(self._as_rows(keys))
            self._count -= self._distinct(rows[self._live[rows]])
            self._live[rows] = False
            if len(self._index) > 2 * self._count + 1024:
                entries = self._entries()
                self._clear()
                self._put(*entries)

    def export(self) -> tuple[Array, Array]:
        """The keys and values, in the form that `restore` takes and that checkpoints hold."""
        with self._lock:
            keys, values = self._entries()
        return keys.reshape(-1, *self.key_shape), values

    def restore(self, keys: Array, values: Array) -> None:
        """Replaces all entries."""
        with self._lock:
            self._clear()
            self._put(self._as_rows(keys), values)


def _precondition(message: str) -> errors.OpError:
    return errors.FailedPreconditionError(None, None, message)


class StaticTable(Table):
    """A table that is filled once."""

    ready = False

    def _require_ready(self, error: Any = errors.FailedPreconditionError) -> None:
        if not self.ready:
            advice = "Run its initializer, or tf.compat.v1.tables_initializer(), in this session first."
            raise error(None, None, f"The table is not initialized. {advice}")

    def find(self, keys: Array, default: Array) -> Array:
        self._require_ready()
        return super().find(keys, default)

    def export(self) -> tuple[Array, Array]:
        self._require_ready(errors.AbortedError)
        return super().export()

    def insert(self, keys: Array, values: Array) -> None:
        raise Unsupported(_UNCHANGEABLE)

    def remove(self, keys: Array) -> None:
        raise Unsupported(_UNCHANGEABLE)

    def restore(self, keys: Array, values: Array, where: Callable[[int], str] = "entry {}".format) -> None:
        """Fills the table. Doing so again with the same entries is allowed. `where` names an entry, for messages."""
        filled = Table(self.key_dtype, self.value_dtype)
        keys, values = keys.reshape(-1), values.reshape(-1)
        rows = filled._put(keys[:, None], values)
        if filled._count < len(keys) and (clashes := _differ(filled._values[rows], values)).any():
            first = int(clashes.argmax())
            last = int(np.flatnonzero(rows == rows[first])[-1])
            key = keys[first : first + 1].item()
            raise _precondition(f"The key {key!r} has one value at {where(first)} and another at {where(last)}.")
        with self._lock:
            if not self.ready:
                self._index, self._keys, self._values = filled._index, filled._keys, filled._values
                self._live, self._count, self.ready = filled._live, filled._count, True
                return
            rows = self._index.find(keys[:, None])
            if filled._count != self._count or (rows == ABSENT).any() or _differ(self._values[rows], values).any():
                raise _precondition("The table is already initialized, with other entries.")


def _differ(a: Array, b: Array) -> Array:
    return (a != b) & ((a == a) | (b == b))


class DenseTable(Table):
    """A table whose keys may be vectors, and whose exported form is TensorFlow's array of buckets."""

    def __init__(
        self, types: tuple[DType, DType], value_shape: Shape, markers: tuple[Array, Array], buckets: int, load: float
    ) -> None:
        empty, deleted = markers
        if empty.shape != deleted.shape or empty.ndim > 1 or not empty.size or len(value_shape) > 1:
            raise BadOperand("empty_key and deleted_key must have one shape; keys and values are scalars or vectors")
        if np.array_equal(empty, deleted):
            raise BadOperand("empty_key and deleted_key must differ")
        if buckets < 4 or buckets & (buckets - 1):
            raise BadOperand(f"initial_num_buckets must be a power of two and at least 4, but is {buckets}")
        if not 0 < load < 1:
            raise BadOperand(f"max_load_factor must lie between 0 and 1, but is {load}")
        super().__init__(*types, value_shape, empty.shape)
        self._empty, self._deleted, self._buckets, self._load = empty.reshape(-1), deleted.reshape(-1), buckets, load
        self.exported_shapes = (self._width,), (math.prod(value_shape),)

    def _is_marker(self, rows: Array) -> Array:
        columns = arrays.copy(rows.T)  # NumPy is slow to reduce short rows
        return (columns == self._empty[:, None]).all(0) | (columns == self._deleted[:, None]).all(0)

    def _as_rows(self, keys: Array) -> Array:
        rows = super()._as_rows(keys)
        if self._is_marker(rows).any():
            raise BadOperand("the table's empty_key and deleted_key can't be used as keys")
        return rows

    def export(self) -> tuple[Array, Array]:
        with self._lock:
            keys, values = self._entries()
        size = self._buckets
        while len(keys) > size * self._load:
            size *= 2
        # TensorFlow takes the buckets as they are, so each key must lie where its probing will look.
        words = hashing.hashes(keys, hashing.murmur64) if keys.dtype.hasobject else keys.astype(np.uint64)
        mixed = words[:, 0]
        if self._width > 1:
            mixed = np.zeros(len(keys), np.uint64)
            for word in words.T:
                mixed ^= word + 0x9E3779B97F4A7800 + (mixed << 10) + (mixed >> 4)
        rows = quadratic_layout(mixed, size)
        values = np.concatenate([values, self._room(1)[1]]).reshape(len(keys) + 1, -1)
        return np.concatenate([keys, self._empty[None]])[rows], values[rows]

    def restore(self, keys: Array, values: Array) -> None:
        used = ~self._is_marker(keys)
        super().restore(keys[used], values[used])
