"""Native loops that read features from serialised Examples and SequenceExamples, in place.

`measure` finds and counts each wanted feature of each record, and lays the results out in three pools: floats, integers
and the bounds of strings. `extract` then fills the pools. A table describes the features, so the code is compiled
once for all of them. As in protobuf itself, the last entry with a key wins, and a message that is repeated is merged.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.routines.wire import FIXED32, SIZED, VARINT, Field, Wire
from thalweg._engine.targets.language import BOOL, FLOAT32, INDEX, Type, Val

BYTES, FLOATS, INTEGERS = 1, 2, 3  # the fields of a Feature
KIND_NAMES = {BYTES: "bytes_list", FLOATS: "float_list", INTEGERS: "int64_list"}
# FIXED has `unit` values in each record. PADDED has any number of rows, or of steps, with `unit` values in each.
FIXED, PADDED, SPARSE, RAGGED = range(4)
NO_FEATURE = -1  # in the details of a failure, which start with the numbers of the record and the feature

# The columns of `wanted`, which has a row for each feature. The words of its key come last.
_KIND, _FORM, _UNIT, _KEY_SIZE, _KEY = range(5)
# The last axis of `found`, which is indexed by record and feature. COUNT is -1 if the feature is missing. An extra
# record holds the final offsets. Only feature lists have the last three.
_BEGIN, _END, COUNT, OFFSET, STEPS, STEP_OFFSET, _WIDEST = range(7)
# The columns of `layout`, which has a row for each feature: where its values and indices start in their pools, how many
# values there are with padding, the most in one record, whether any record lacks it, its steps in all and at most, and
# the most values in one step. An extra row has the number of records done, and then the size of each kind's pool.
_BASE, _INDEX_BASE, _ROOM, _MOST, LACKED, _ALL_STEPS, _MOST_STEPS, _MOST_WIDE = range(LAYOUT_COLUMNS := 8)
_MIXER, _HASH_SHIFT = 0x9E3779B97F4A7C15, 40
_UINT64 = Type("u", 64)


def found_columns(lists: bool) -> int:
    return (_WIDEST if lists else OFFSET) + 1


def tables(features: Sequence[tuple[bytes, int, int, int]]) -> tuple[Array, Array]:
    """`wanted` and `slots`, its hash index, from each feature's key, kind, form and unit."""
    wanted = np.zeros((len(features), _KEY + (max(len(x[0]) for x in features) + 7) // 8), np.uint64)
    slots = np.full(1 << (4 * len(features)).bit_length(), NO_FEATURE, np.int64)
    for number, (key, *rest) in enumerate(features):
        words, mixed = [int.from_bytes(key[i : i + 8], "little") for i in range(0, len(key), 8)], 0
        wanted[number, : _KEY + len(words)] = np.array([*rest, len(key), *words], np.uint64)
        for word in words:
            mixed = (mixed ^ mixed >> 32 ^ word) * _MIXER % 2**64
        slot = mixed >> _HASH_SHIFT
        while slots[slot % len(slots)] != NO_FEATURE:
            slot += 1
        slots[slot % len(slots)] = number
    return wanted.view(np.int64), slots


@contextmanager
def _key_words(wire: Wire, begin: Val, end: Val) -> Iterator[tuple[Val, Val]]:
    """Runs the block with the number and the value of each word of a key. The last is padded with zeros."""
    f, text = wire.f, wire.text
    with f.range(begin, end, 8) as at:
        size, word, has_room = f.smaller(end - at, 8), f.variable(0, _UINT64), at + 8 <= text.shape[0]
        with f.when(has_room):
            word.set(text.word(at, _UINT64) & f.value(-1, _UINT64) >> 64 - 8 * size)
        with f.when(~has_room), f.range(0, size) as i:
            word.set(word.get() | text[at + i].to(_UINT64) << 8 * i)
        yield (at - begin) // 8, word.get()


def _look_up(wire: Wire, wanted: Elements, slots: Elements, begin: Val, end: Val) -> Val:
    """The number of the feature that has this key, or NO_FEATURE."""
    f, mixed = wire.f, wire.f.variable(0, _UINT64)
    with _key_words(wire, begin, end) as (_, word):
        mixed.set((mixed.get() ^ mixed.get() >> 32 ^ word) * _MIXER)
    slot, number = f.variable((mixed.get() >> _HASH_SHIFT).to(INDEX)), f.variable(NO_FEATURE)
    with f.repeat() as leave_if:
        number.set(k := slots[slot.get() & slots.shape[0] - 1])
        leave_if(k.equals(NO_FEATURE))
        with f.when(wanted[k, _KEY_SIZE].equals(end - begin)):
            same = f.variable(1, BOOL)
            with _key_words(wire, begin, end) as (i, word):
                same.set(same.get() & word.equals(wanted[k, _KEY + i]))
            leave_if(same.get())
        slot.set(slot.get() + 1)
    return number.get()


def _locate(wire: Wire, wanted: Elements, slots: Elements, found: Elements, lists: bool) -> None:
    """Notes the bounds of the last map entry for each wanted key."""
    f, i = wire.f, wire.where[0]
    with wire.messages(2 if lists else 1, 0, wire.text.shape[0]) as whole, wire.messages(1, *whole) as entry:
        key = f.variable(0), f.variable(0)
        with wire.messages(1, *entry) as bounds:
            for variable, bound in zip(key, bounds):
                variable.set(bound)
        k = _look_up(wire, wanted, slots, key[0].get(), key[1].get())
        with f.when(k.differs(NO_FEATURE)):
            found[i, k, _BEGIN], found[i, k, _END] = entry


class _Feature:
    """One Feature as it is read. `take(field, count)` handles a field of its list, and gives the new count."""

    def __init__(self, wire: Wire, kind: Val, take: Callable[[Field, Val], Val]) -> None:
        self._wire, self._wanted, self._take = wire, kind, take
        self.kind, self.count = wire.f.variable(0), wire.f.variable(0)

    def merge(self, begin: Val, end: Val) -> None:
        wire, f = self._wire, self._wire.f
        with wire.fields(begin, end) as field:
            kind = field.tag >> 3
            with f.when((field.tag & 7).equals(SIZED) & (kind <= INTEGERS)):
                self.count.set(f.select(kind.equals(self.kind.get()), self.count.get(), 0))
                self.kind.set(kind)
                with f.when(kind.equals(self._wanted)), wire.fields(field.begin, field.end) as item:
                    self.count.set(self._take(item, self.count.get()))


@contextmanager
def _features(
    wire: Wire, found: Elements, kind: Val, take: Callable[[Field, Val], Val], lists: bool
) -> Iterator[_Feature]:
    """Reads the Feature of an entry, or each step of its FeatureList, and then runs the block."""
    entry = found[*wire.where, _BEGIN], found[*wire.where, _END]
    if lists:
        with wire.messages(2, *entry) as steps, wire.messages(1, *steps) as step:
            (feature := _Feature(wire, kind, take)).merge(*step)
            yield feature
    else:
        feature = _Feature(wire, kind, take)
        with wire.messages(2, *entry) as part:
            feature.merge(*part)
        yield feature


def _is_single(field: Field, kind: Val) -> Val:
    """Whether a field of a list is one value, rather than a packed run or something unknown."""
    f = kind.f
    return field.tag.equals(8 + f.select(kind.equals(BYTES), SIZED, f.select(kind.equals(FLOATS), FIXED32, VARINT)))


def _count(wire: Wire, wanted: Elements, found: Elements, lists: bool) -> None:
    f, (i, k) = wire.f, wire.where
    kind, form, unit = wanted[k, _KIND], wanted[k, _FORM], wanted[k, _UNIT]
    total, steps, widest = f.variable(0), f.variable(0), f.variable(0)

    def take(field: Field, count: Val) -> Val:
        more, size = f.variable(_is_single(field, kind).to(INDEX)), field.end - field.begin
        with f.when(field.matches(1) & kind.equals(FLOATS)):
            wire.malformed_if((size & 3).differs(0), "packed floats take a size that 4 doesn't divide", field.begin)
            more.set(size >> 2)
        with f.when(field.matches(1) & kind.equals(INTEGERS)):
            more.set(wire.count_varints(field.begin, field.end))
        return count + more.get()

    with _features(wire, found, kind, take, lists) as feature:
        has, count, step = feature.kind.get(), feature.count.get(), steps.get()
        subject = "its step {2}" if lists else "it"
        with f.when(has.differs(kind)):
            for other, name in KIND_NAMES.items():
                wire.fail_if(has.equals(other), f"{subject} holds the wrong kind of list: {name}", step)
        if lists:
            wire.fail_if(
                form.equals(PADDED) & count.differs(unit), "its step {2} has {3} values, not {4}", step, count, unit
            )
            steps.set(step + 1)
            widest.set(f.larger(widest.get(), count))
            total.set(total.get() + count)
        else:
            wire.fail_if(
                form.equals(FIXED) & has.differs(0) & count.differs(unit), "it has {2} values, not {3}", count, unit
            )
            with f.when(form.equals(PADDED)):
                spare = f.select(unit.equals(0), count, count % unit)
                wire.fail_if(spare > 0, "its {2} values don't make whole rows of {3}", count, unit)
            total.set(f.select(has.equals(0), -1, count))
    if lists:
        total.set(f.select(found[i, k, _END].equals(0), -1, total.get()))
        found[i, k, STEPS], found[i, k, _WIDEST] = steps.get(), widest.get()
    found[i, k, COUNT] = total.get()


def _lay_out(f: Routine, wanted: Elements, found: Elements, layout: Elements, rank: Val, lists: bool) -> None:
    records, last = found.shape[0] - 1, wanted.shape[0]

    def reserve(kind: Any, size: Val) -> Val:
        layout[last, kind] = (start := layout[last, kind]) + size
        return start

    with f.range(0, records) as i, f.range(0, last) as k:
        count = found[i, k, COUNT]
        found[i + 1, k, OFFSET] = found[i, k, OFFSET] + f.larger(count, 0)
        layout[k, _MOST] = f.larger(layout[k, _MOST], count)
        layout[k, LACKED] = layout[k, LACKED] | (count < 0).to(INDEX)
        if lists:
            found[i + 1, k, STEP_OFFSET] = layout[k, _ALL_STEPS] = found[i, k, STEP_OFFSET] + found[i, k, STEPS]
            layout[k, _MOST_STEPS] = f.larger(layout[k, _MOST_STEPS], found[i, k, STEPS])
            layout[k, _MOST_WIDE] = f.larger(layout[k, _MOST_WIDE], found[i, k, _WIDEST])
    with f.range(0, last) as k:
        form, total = wanted[k, _FORM], found[records, k, OFFSET]
        layout[k, _MOST] = most = f.select(form.equals(FIXED), wanted[k, _UNIT], layout[k, _MOST])
        layout[k, _ROOM] = room = f.select(form <= PADDED, records * most, total)
        layout[k, _BASE] = reserve(wanted[k, _KIND], room)
        splits = f.select(form.equals(RAGGED), layout[k, _ALL_STEPS] + 1, 0) if lists else 0
        layout[k, _INDEX_BASE] = reserve(INTEGERS, f.select(form.equals(SPARSE), total * rank, splits))


@routine
def measure(
    f: Routine,
    records: Elements,
    wanted: Elements,
    slots: Elements,
    found: Elements,
    layout: Elements,
    rank: Val,
    *,
    lists: bool,
) -> None:
    """Fills `found` and `layout`, which start as zeros. Sparse indices will have `rank` columns."""
    with f.items() as i:
        text = records.string(i)
        _locate(Wire(f, text, (i, NO_FEATURE)), wanted, slots, found, lists)
        with f.range(0, wanted.shape[0]) as k:
            _count(Wire(f, text, (i, k)), wanted, found, lists)
    share = f.parameters[3] - f.parameters[2]
    with f.when((layout.add_atomically((wanted.shape[0], 0), share) + share).equals(records.shape[0]) & (share > 0)):
        _lay_out(f, wanted, found, layout, rank, lists)  # by whichever thread finishes last


@routine
def extract(
    f: Routine,
    records: Elements,
    wanted: Elements,
    found: Elements,
    layout: Elements,
    strings: Elements,
    floats: Elements,
    integers: Elements,
    rank: Val,
    *,
    lists: bool,
) -> None:
    """Fills the pools, but for padding. The rows of `strings` are each one's record, start and stop."""
    with f.items() as i, f.range(0, wanted.shape[0]) as k:
        wire, kind, form = Wire(f, records.string(i), (i, k)), wanted[k, _KIND], wanted[k, _FORM]
        offset, index_base, step = f.variable(found[i, k, OFFSET]), layout[k, _INDEX_BASE], f.variable(0)
        base = layout[k, _BASE] + f.select(form <= PADDED, i * layout[k, _MOST] - offset.get(), 0)
        # Values that a list of another kind later replaces were not counted, and must not spill past this limit.
        limit = base + found[i + 1, k, OFFSET]

        def take(field: Field, count: Val) -> Val:
            first, single, packed = base + offset.get() + count, _is_single(field, kind), field.matches(1)
            more = f.variable(single.to(INDEX))
            with f.when(kind.equals(BYTES) & single & (first < limit)):
                strings[0, first], strings[1, first], strings[2, first] = i, field.begin, field.end
            with f.when(kind.equals(INTEGERS) & single & (first < limit)):
                integers[first] = field.value
            with f.when(kind.equals(INTEGERS) & packed), wire.run(field.begin, field.end) as at:
                value, place = wire.varint(at, field.end), first + more.get()
                with f.when(place < limit):
                    integers[place] = value
                more.set(more.get() + 1)
            with f.when(kind.equals(FLOATS) & (single | packed)):
                more.set(field.end - field.begin >> 2)

                def copy(j: Val, lanes: int) -> None:
                    floats[first + j] = wire.text.word(field.begin + 4 * j, FLOAT32.by(lanes))

                f.sweep(f.larger(f.smaller(more.get(), limit - first), 0), 8, copy)
            return count + more.get()

        with _features(wire, found, kind, take, lists) as feature:
            count = feature.count.get()
            with f.when(form.equals(SPARSE)), f.range(0, count) as j:
                row = index_base + (offset.get() + j) * rank
                integers[row] = i  # overwritten if there is no batch axis
                if lists:
                    integers[row + rank - 2] = step.get()
                integers[row + rank - 1] = j
            if lists:
                offset.set(offset.get() + count)
                step.set(step.get() + 1)
                with f.when(form.equals(RAGGED)):
                    integers[index_base + found[i, k, STEP_OFFSET] + step.get()] = offset.get()
