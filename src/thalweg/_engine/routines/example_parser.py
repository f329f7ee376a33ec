"""Turns serialised Examples, or the feature lists of SequenceExamples, into the arrays of dense and sparse tensors."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.routines import examples
from thalweg._engine.routines.examples import BYTES, COUNT, FIXED, FLOATS, INTEGERS, PADDED, SPARSE
from thalweg._engine.routines.routine import Stopped, with_first_fault
from thalweg._engine.routines.text import cut

KINDS: dict[np.dtype[Any], int] = {np.dtype(object): BYTES, np.dtype(np.float32): FLOATS, np.dtype(np.int64): INTEGERS}
_LARGEST_UNIT = 2**31
_SMALL_POOL = 4096  # elements
_NO_STRINGS, _NO_BOUNDS = np.empty(0, object), np.empty((3, 0), np.int64)


class Wanted(NamedTuple):
    """A feature to read. A dense one has the shape of a record, row or step; a ragged one, its splits' dtype."""

    key: bytes
    dtype: np.dtype[Any]
    form: int
    shape: tuple[int, ...] = ()
    splits: Any = None


def _part(pool: Array, start: int, size: int) -> Array:
    """A piece of a pool. It is a copy if a view would keep much else alive, as a label would its image."""
    piece = pool[start : start + size]
    return piece.copy() if size < len(pool) and (len(pool) > 4 * size + _SMALL_POOL or pool.dtype.hasobject) else piece


class Parser:
    """Reads some features: those of Examples and of contexts, or else those of feature `lists`."""

    def __init__(self, features: Sequence[Wanted], lists: bool) -> None:
        self._features, self._lists = features, lists
        self._kinds = [KINDS[x.dtype] for x in features]
        self._units = [math.prod(x.shape) for x in features]
        [(key, uses)] = Counter(x.key for x in features).most_common(1)
        if uses > 1:
            raise BadOperand(f"the feature {_quoted(key)} is asked for in {uses} ways")
        if max(self._units) >= _LARGEST_UNIT:
            raise BadOperand(f"no record can hold a feature of {max(self._units)} values")
        self._wanted, self._slots = examples.tables(
            [(x.key, kind, x.form, unit) for x, kind, unit in zip(features, self._kinds, self._units)]
        )

    def parse(self, serialized: Array, names: Array, defaults: Sequence[Array]) -> list[tuple[Array, ...]]:
        """The arrays of each feature, for one record or a vector of them.

        The dense features come first, and each has a default, which is empty if the feature is required. They give
        their values, and lists their lengths too. A sparse feature gives indices, values and shape. A ragged one gives
        values and row splits, and a list its inner splits too.
        """
        records, batch, lists = serialized.reshape(-1), serialized.shape, self._lists
        count, rank, features = len(records), len(batch) + lists + 1, self._features
        found = np.zeros((count + 1, len(features), examples.found_columns(lists)), np.int64)
        layout = np.zeros((len(features) + 1, examples.LAYOUT_COLUMNS), np.int64)
        work = {"items": count, "cycles": 80 * len(features) + (len(records[0]) // 4 if count else 0), "lists": lists}
        try:
            with_first_fault(examples.measure, records, self._wanted, self._slots, found, layout, rank, **work)
            *rows, sizes = layout.tolist()
            for k, default in enumerate(defaults):
                if rows[k][examples.LACKED] and not default.size and (lists or self._units[k]):
                    cause = "it is missing, and " + ("allow_missing is false" if lists else "has no default_value")
                    raise Stopped(cause, [int(found[:, k, COUNT].argmin()), k])
            bounds = np.zeros((3, sizes[BYTES]), np.int64) if sizes[BYTES] else _NO_BOUNDS
            floats, integers = np.empty(sizes[FLOATS], np.float32), np.empty(sizes[INTEGERS], np.int64)
            with_first_fault(
                examples.extract, records, self._wanted, found, layout, bounds, floats, integers, rank, **work
            )
        except Stopped as fault:
            raise self._explained(fault, names) from None
        strings = cut(records, bounds[1], bounds[2], bounds[0]) if sizes[BYTES] else _NO_STRINGS
        pools, results = (_NO_STRINGS, strings, floats, integers), list[tuple[Array, ...]]()
        for k, (base, index_base, room, most, lacked, all_steps, most_steps, widest) in enumerate(rows):
            feature, values = features[k], _part(pools[self._kinds[k]], base, room)
            if feature.form == FIXED:
                if lacked and most:
                    values.reshape(count, most)[found[:count, k, COUNT] < 0] = defaults[k].reshape(-1)
                results.append((values.reshape(batch + feature.shape),))
            elif feature.form == PADDED:
                if count > 1 and room > found[count, k, examples.OFFSET]:
                    gaps = np.arange(most) >= found[:count, k, COUNT, None]
                    np.copyto(values.reshape(count, most), _padding(defaults[k]), where=gaps)
                length = most_steps if lists else most // (self._units[k] or 1)
                values = values.reshape(*batch, length, *feature.shape)
                results.append((values, found[:count, k, examples.STEPS].reshape(batch).copy()) if lists else (values,))
            elif feature.form == SPARSE:
                shape = np.array((*batch, most_steps, widest) if lists else (*batch, most), np.int64)
                results.append((_part(integers, index_base, room * rank).reshape(room, rank), values, shape))
            elif max(room, all_steps) >> 8 * feature.splits.itemsize - 1:
                raise BadOperand(f"the feature {_quoted(feature.key)} has too many values for {feature.splits} splits")
            elif lists:
                inner = np.zeros(all_steps + 1, feature.splits)
                inner[1:] = integers[index_base + 1 : index_base + all_steps + 1]
                results.append((values, found[:, k, examples.STEP_OFFSET].astype(feature.splits), inner))
            else:
                results.append((values, found[:, k, examples.OFFSET].astype(feature.splits)))
        return results

    def _explained(self, fault: Stopped, names: Array) -> BadOperand:
        record, k = fault.details[:2]
        place = f"record {record}" + (f" ({_quoted(names.reshape(-1)[record])})" if names.size else "")
        if k == examples.NO_FEATURE:
            return BadOperand(f"{place} is not an Example or a SequenceExample: {fault}")
        feature, kind = self._features[k], examples.KIND_NAMES[self._kinds[k]]
        shape = f" of shape {list(feature.shape)}" * (feature.form <= PADDED)
        what = f"feature{' list' * self._lists} {_quoted(feature.key)}"
        return BadOperand(f"in {place}, the {what} can't be read as {kind}{shape}: {fault}")


def _padding(default: Array) -> Any:
    """A default's one value. A required feature list has none, and is padded with zeros."""
    return default.reshape(()) if default.size else np.array(b"" if default.dtype.hasobject else 0, default.dtype)


def _quoted(name: bytes) -> str:
    return repr(name.decode(errors="backslashreplace"))
