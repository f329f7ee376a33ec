"""Chosen fields of any protobuf message, to and from padded arrays.

Native code deals only in wire types. It handles each value as a 64-bit *cell*: a number's bits as they are on the wire,
or the bounds or the index of a string. NumPy converts between cells and values.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats.descriptors import FieldInfo
from thalweg._engine.routines.routine import Elements, Routine, routine, with_first_fault
from thalweg._engine.routines.text import cut, lengths, splits_of
from thalweg._engine.routines.wire import FIXED32, FIXED64, GROUP_END, GROUP_START, SIZED, VARINT, Wire
from thalweg._engine.targets.language import BOOL, BYTE, INDEX, Type, Val

_WIRE_TYPES = {
    **dict.fromkeys(["float", "fixed32", "sfixed32"], FIXED32),
    **dict.fromkeys(["double", "fixed64", "sfixed64"], FIXED64),
    **dict.fromkeys(["string", "bytes", "message"], SIZED),
    "group": GROUP_END,
}
_NUMBER, _WIRE_TYPE, _IS_REPEATED, _IS_PACKED = range(4)  # the columns of `fields`
_MOST_FRAMING = 15  # bytes for a tag, and a number or a length


def _is_number(wire_type: Val) -> Val:
    return wire_type.differs(SIZED) & wire_type.differs(GROUP_END)


@routine
def _read(
    f: Routine,
    records: Elements,
    fields: Elements,
    slots: Elements,
    splits: Elements,
    counts: Elements,
    cells: Elements,
) -> None:
    """Counts each field's values, and stores as many as its columns of `cells` hold. `slots` is a perfect hash."""
    with f.items() as i:
        text = records.string(i)
        wire = Wire(f, text, (i, 0))
        with f.range(0, fields.shape[0]) as k:
            counts[i, k] = 0
        with wire.fields(0, text.shape[0]) as field:
            k = slots[(field.tag >> 3) % slots.shape[0]]
            wanted = fields[k, _WIRE_TYPE]

            def store(cell: Val) -> None:
                j = counts[i, k].to(INDEX) * fields[k, _IS_REPEATED]  # otherwise the last value wins
                counts[i, k] = (j + 1).to(counts.type)
                with f.when(splits[k] + j < splits[k + 1]):
                    cells[i, splits[k] + j] = cell

            is_single = field.matches(fields[k, _NUMBER], wanted)
            with f.when(is_single & wanted.equals(VARINT)):
                store(field.value)
            with f.when(is_single & ~_is_number(wanted)):
                store(field.begin | field.end << 32)
            with (
                f.when((is_single | field.matches(fields[k, _NUMBER])) & _is_number(wanted)),
                wire.run(field.begin, field.end) as at,
            ):
                with f.when(wanted.equals(VARINT)):
                    store(wire.varint(at, field.end))
                for wire_type, size in ((FIXED32, 4), (FIXED64, 8)):
                    with f.when(wanted.equals(wire_type)):
                        wire.malformed_if((here := at.get()) + size > field.end, "a number is cut short", here)
                        store(text.word(here, Type("u", 8 * size)).to(INDEX))
                        at.set(here + size)


@routine
def _write(
    f: Routine,
    fields: Elements,
    splits: Elements,
    counts: Elements,
    cells: Elements,
    strings: Elements,
    stream: Elements,
    ends: Elements,
) -> None:
    """Writes the records end to end. A string's cell is its index."""
    at = f.variable(0)

    def put(byte: Val) -> None:
        stream[at.get()] = byte.to(BYTE)
        at.set(at.get() + 1)

    def varint(number: Val) -> None:
        rest = f.variable(number.to(Type("u", 64)))
        with f.repeat() as leave_if:
            leave_if(rest.get() < 0x80)
            put(rest.get() | 0x80)
            rest.set(rest.get() >> 7)
        put(rest.get())

    with f.range(0, counts.shape[0]) as i:
        with f.range(0, fields.shape[0]) as k:
            tag, wire_type = 8 * fields[k, _NUMBER], fields[k, _WIRE_TYPE]
            columns, is_packed = (splits[k], splits[k] + counts[i, k].to(INDEX)), fields[k, _IS_PACKED] > 0
            width = f.select(wire_type.equals(FIXED32), 4, f.select(wire_type.equals(FIXED64), 8, 0))
            with f.when(is_packed & (columns[1] > columns[0])):
                size = f.variable(0)
                with f.range(*columns) as j:
                    bits = 64 - f.intrinsic("ctlz.i64", INDEX, cells[i, j] | 1, f.value(0, BOOL))
                    size.set(size.get() + f.select(width > 0, width, (bits + 6) // 7))
                varint(tag + SIZED)
                varint(size.get())
            with f.range(*columns) as j:
                cell, is_group = cells[i, j], wire_type.equals(GROUP_END)
                with f.when(~is_packed):
                    varint(tag + f.select(is_group, GROUP_START, wire_type))
                with f.when(wire_type.equals(VARINT)):
                    varint(cell)
                with f.range(0, width) as byte:
                    put(cell >> 8 * byte)
                with f.when(~_is_number(wire_type)):
                    text = strings.string(cell)
                    with f.when(~is_group):
                        varint(text.shape[0])
                    start = at.get()
                    f.sweep(text.shape[0], 16, lambda n, lanes: stream.__setitem__(start + n, text.vector(n, lanes)))
                    at.set(start + text.shape[0])
                    with f.when(is_group):
                        varint(tag + GROUP_END)
        ends[i + 1] = at.get()


def _numbers(cells: Array, field: FieldInfo) -> Array:
    if field.type == "bool":
        return cells != 0
    bits = cells.astype(f"u{field.dtype.itemsize}")
    return (bits >> 1 ^ -(bits & 1) if field.type.startswith("sint") else bits).view(field.dtype)


def _cells(values: Array, field: FieldInfo) -> Array:
    with np.errstate(over="ignore"):
        values = values.astype(field.dtype, copy=False)
    cells = (values.view(f"i{values.itemsize}") if values.dtype.kind == "f" else values).astype(np.int64)
    return cells << 1 ^ cells >> 63 if field.type.startswith("sint") else cells


def _table(fields: Sequence[FieldInfo]) -> Array:
    rows = [(x.number, _WIRE_TYPES.get(x.type, VARINT), x.is_repeated, x.is_packed) for x in fields]
    return np.array(rows, np.int64)


class Codec:
    """Reads and writes some fields of one type of message."""

    def __init__(self, fields: Sequence[FieldInfo]) -> None:
        self._fields = fields
        self._order = sorted(range(len(fields)), key=lambda k: fields[k].number)
        self._written = _table([fields[k] for k in self._order])
        distinct = {x.number: x for x in fields}
        self._read, self._rows = _table(list(distinct.values())), [list(distinct).index(x.number) for x in fields]
        size = next(n for n in count(len(distinct) or 1) if len({number % n for number in distinct}) == len(distinct))
        self._slots = np.zeros(size, np.int64)
        self._slots[[number % size for number in distinct]] = range(len(distinct))

    def decode(self, records: Array) -> tuple[Array, list[Array]]:
        """How many values each record has in each field, and each field's values, padded with its default.

        A malformed record raises Stopped, whose first detail is its index.
        """
        counts, widths = np.empty((len(records), len(self._read)), np.int32), np.ones(len(self._read), np.int64)
        if not self._fields:
            return counts, []
        while True:  # at most twice
            splits = splits_of(widths)
            cells = np.zeros((len(records), splits[-1]), np.int64)
            arrays = records, self._read, self._slots, splits, counts, cells
            with_first_fault(_read, *arrays, items=len(records), cycles=20 * int(splits[-1]))
            if not (counts > widths).any():
                break
            widths = np.maximum(widths, counts.max(0))
        columns, bounds = [], splits.tolist()
        for field, k in zip(self._fields, self._rows):
            part = cells[:, bounds[k] : bounds[k + 1]]
            if field.dtype.hasobject:
                flat, rows = part.reshape(-1), np.arange(len(records)).repeat(part.shape[1])
                values = cut(records, flat & 0xFFFFFFFF, flat >> 32, rows).reshape(part.shape)
            else:
                values = _numbers(part, field)
            if field.default is not None:
                values[counts[:, k] == 0] = field.default
            columns.append(values)
        return counts[:, self._rows], columns

    def encode(self, sizes: Array, columns: Sequence[Array]) -> Array:
        """The inverse of `decode`."""
        sizes, parts = np.maximum(sizes, 0), list[Any]()
        strings, widths = np.empty(0, object), sizes.max(0, initial=0)
        for k in self._order:
            field, values = self._fields[k], columns[k][:, : widths[k]]
            if widths[k] > values.shape[1]:
                place = f"record {sizes[:, k].argmax()} has a size of {widths[k]} for {field.name}"
                raise BadOperand(f"{place}, but there are only {values.shape[1]} values")
            if field.dtype.hasobject:
                parts.append(np.arange(len(strings), len(strings) + values.size).reshape(values.shape))
                strings = np.append(strings, values)
            else:
                parts.append(_cells(values, field))
        stream = np.empty(2 * _MOST_FRAMING * int(sizes.sum()) + int(lengths(strings).sum()), np.uint8)
        ends, splits = np.zeros(len(sizes) + 1, np.int64), splits_of(widths[self._order])
        _write(self._written, splits, sizes[:, self._order], np.concatenate(parts, 1), strings, stream, ends)
        return cut(stream[: ends[-1]].tobytes(), ends[:-1], ends[1:])
