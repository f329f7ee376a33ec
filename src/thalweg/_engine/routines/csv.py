"""Turns CSV records, as in RFC 4180, into columns. formats/text_files.py is what cuts files into rows."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats import numerals
from thalweg._engine.routines.numerals import Numeral, powers_of_ten
from thalweg._engine.routines.routine import Elements, Routine, Stopped, routine, with_first_fault
from thalweg._engine.routines.text import cut, string_array
from thalweg._engine.targets.language import BOOL, INDEX, Val

_QUOTE = ord('"')
_TEXT, _WIDE, _FLOAT = 4, 1, 2  # the bits of a column's kind
KINDS = {np.dtype(name): kind for kind, name in enumerate(["int32", "int64", "float32", "float64", "object"])}
# A cell is plain, or else it is missing, or Python must finish it: a rare numeral, or text with doubled quotes.
_MISSING, _UNFINISHED = 1, 2


class BadRecord(BadOperand):
    """The record at `index` is faulty. Earlier ones are not. `cause` follows words such as "record 3"."""

    def __init__(self, index: int, cause: str, text: bytes) -> None:
        self.index, self.cause = int(index), f"{cause}. It reads {text[:100]!r}{'...' * (len(text) > 100)}"
        super().__init__(f"record {index} {self.cause}")


def delimiter_byte(delimiter: str | bytes) -> int:
    """The value of a delimiter's one byte."""
    encoded = delimiter.encode() if isinstance(delimiter, str) else delimiter
    if len(encoded) != 1:
        raise BadOperand(f"field_delim must be one byte, not {delimiter!r}")
    return encoded[0]


def _ends_line(byte: Val) -> Val:
    return byte.equals(ord("\n")) | byte.equals(ord("\r"))


def _next_field(f: Routine, text: Elements, i: Val, number: Val, at: Any, delimiter: Val, quote: Val) -> list[Val]:
    """Moves to the delimiter or the end. Gives the bounds of the field's contents, and whether quotes are doubled."""
    size, quoted, doubled = text.shape[0], f.variable(0, BOOL), f.variable(0, BOOL)
    with f.repeat() as leave_if:  # TensorFlow ignores line breaks before a field
        leave_if(at.get() >= size)
        quoted.set((byte := text[at.get()].to(INDEX)).equals(quote))
        leave_if(~_ends_line(byte) | byte.equals(delimiter))
        at.set(at.get() + 1)
    begin = at.get() + (is_quoted := quoted.get()).to(INDEX)
    at.set(begin)
    with f.when(~is_quoted), f.repeat() as leave_if:
        leave_if(at.get() >= size)
        leave_if((byte := text[at.get()].to(INDEX)).equals(delimiter))
        with f.when(byte <= _QUOTE):
            f.fail_if(byte.equals(quote), "has a quote inside field {1}, which doesn't start with one", i, number)
            f.fail_if(_ends_line(byte), "has a line break or a carriage return in field {1}, outside quotes", i, number)
        at.set(at.get() + 1)
    with f.when(is_quoted), f.repeat() as leave_if:
        f.fail_if((here := at.get()) >= size, "has no closing quote for field {1}", i, number)
        at.set(here + 1)
        with f.when(text[here].equals(_QUOTE)):
            leave_if(here + 1 >= size)
            leave_if((byte := text[here + 1].to(INDEX)).equals(delimiter))
            f.fail_if(
                byte.differs(_QUOTE), "goes on after the closing quote of field {1}; double inner quotes", i, number
            )
            doubled.set(1)
            at.set(here + 2)
    return [begin, at.get() - is_quoted.to(INDEX), doubled.get()]


def _spells(f: Routine, text: Elements, begin: Val, end: Val, word: Elements) -> Val:
    same = f.variable((end - begin).equals(word.shape[0]))
    with f.when(same.get()), f.range(0, word.shape[0]) as j:
        same.set(same.get() & text[begin + j].equals(word[j]))
    return same.get()


@routine
def _parse(
    f: Routine,
    records: Elements,
    columns: Elements,
    missing: Elements,
    powers: Elements,
    cells: Elements,
    states: Elements,
    delimiter: Val,
    quote: Val,
    takes_all: Val,
) -> None:
    """`columns` has each one's field and kind. `cells` gets a number's bits, or else the text's start and stop.

    `states`, which starts as zeros, has a last record that says which columns have any cell that isn't plain.
    """
    count = columns.shape[0]
    with f.items() as i:
        text, at, number, column = records.string(i), f.variable(0), f.variable(0), f.variable(0)
        with f.repeat() as leave_if:
            begin, end, doubled = _next_field(f, text, i, number.get(), at, delimiter, quote)
            with f.when((c := column.get()) < count), f.when(columns[c, 0].equals(number.get())):
                kind, cell, state = columns[c, 1], f.variable(begin | end << 32), f.variable(_MISSING)
                with f.when((end > begin) & (doubled | ~_spells(f, text, begin, end, missing))):
                    state.set(f.select(doubled | kind.differs(_TEXT), _UNFINISHED, 0))
                    with f.when(kind.differs(_TEXT)):
                        numeral, is_wide = Numeral(f, text, begin, end), (kind & _WIDE).to(BOOL)
                        for form, read in ((0, numeral.integer), (_FLOAT, lambda x: numeral.floating(x, powers))):
                            with f.when((kind & _FLOAT).equals(form)):
                                value, is_right = read(is_wide)
                                cell.set(f.select(is_right, value, cell.get()))
                                state.set(f.select(is_right, 0, _UNFINISHED))
                cells[c, i] = cell.get()
                with f.when(state.get().differs(0)):
                    states[c, i], states[c, records.shape[0]] = state.get().to(states.type), 1
                column.set(c + 1)
            number.set(number.get() + 1)
            leave_if((at.get() >= text.shape[0]) | (takes_all.equals(0) & column.get().equals(count)))
            at.set(at.get() + 1)
        needed = columns[count - 1, 0] + 1
        with f.when(number.get().differs(needed)):
            f.fail_if(text.shape[0].equals(0), "is blank, but should have {1} fields", i, needed)
            f.fail_if(number.get().equals(1), "has no field_delim, but should have {1} fields", i, needed)
        f.fail_if(number.get().differs(needed), "has {1} fields, but should have {2}", i, number.get(), needed)
        f.fail_if(text.shape[0] >= 2**31, "is longer than 2 GiB", i)


@functools.lru_cache(64)
def _columns(selected: tuple[int, ...], *dtypes: np.dtype[Any]) -> Array:
    if selected and (len(selected) != len(dtypes) or selected[0] < 0 or min(np.diff(selected), default=1) <= 0):
        raise BadOperand(f"select_cols must be {len(dtypes)} rising numbers from 0 on, one for each default")
    return np.array([(field, KINDS[dtype]) for field, dtype in zip(selected or range(len(dtypes)), dtypes)], np.int64)


def _texts(records: Array, cells: Array) -> Array:
    return cut(records, cells & 0xFFFFFFFF, cells >> 32)


def _finish(
    records: Array, cells: Array, states: Array, values: Array, default: Array, na_value: bytes, field: int
) -> None:
    """Fills in the values of one column that aren't plain."""
    is_missing, rows = states == _MISSING, np.flatnonzero(states == _UNFINISHED)
    if values.dtype.hasobject:
        values[rows] = string_array([text.replace(b'""', b'"') for text in values[rows].tolist()])
        is_missing[rows] = values[rows] == string_array([na_value])
    elif len(rows):
        try:
            values[rows] = numerals.parse(_texts(records[rows], cells[rows]).tolist(), values.dtype)
        except numerals.NotANumber as fault:
            row = rows[fault.index]
            raise BadRecord(row, f"has a bad field {field}: {fault}", records[row]) from None
    if default.size:
        values[is_missing] = default.reshape(-1)
    elif is_missing.any():
        row = is_missing.argmax()
        raise BadRecord(row, f"has no value in field {field}, which has no default", records[row])


def parse(
    records: Array,
    defaults: Sequence[Array],
    delimiter: str | bytes = ",",
    quotes: bool = True,
    na_value: bytes = b"",
    selected: tuple[int, ...] = (),
) -> list[Array]:
    """The columns of a vector of records, or the `selected` ones. A blank record is one empty field.

    Each default gives its column's dtype, and is empty if a value is required. The first bad record raises BadRecord.
    """
    try:
        return _parsed(records, defaults, delimiter, quotes, na_value, selected)
    except BadRecord as fault:  # columns are finished one by one, so a later one may have an earlier fault
        first = fault
    while first.index:
        try:
            _parsed(records[: first.index], defaults, delimiter, quotes, na_value, selected)
            break
        except BadRecord as fault:
            first = fault
    raise first


def _parsed(
    records: Array, defaults: Sequence[Array], delimiter: Any, quotes: bool, na_value: bytes, selected: tuple[int, ...]
) -> list[Array]:
    columns, count = _columns(selected, *[x.dtype for x in defaults]), len(records)
    cells, states = np.empty((len(columns), count), np.int64), np.zeros((len(columns), count + 1), np.uint8)
    arrays = records, columns, np.frombuffer(na_value, np.uint8), powers_of_ten(), cells, states
    options = delimiter_byte(delimiter), _QUOTE if quotes else -1, not selected
    try:
        with_first_fault(_parse, *arrays, *options, items=count, cycles=60 * len(columns))
    except Stopped as fault:
        raise BadRecord(fault.details[0], str(fault), records[fault.details[0]]) from None
    results = []
    for c, ((field, kind), default, has_more) in enumerate(zip(columns.tolist(), defaults, states[:, -1].tolist())):
        if kind == _TEXT:
            results.append(_texts(records, cells[c]))
        else:
            results.append(cells[c].astype(np.int64 if kind & _WIDE else np.int32).view(default.dtype))
        if has_more:
            with np.errstate(over="ignore"):
                _finish(records, cells[c], states[c, :-1], results[c], default, na_value, field)
    return results
