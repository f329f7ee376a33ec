"""Reads CSV files, as spreadsheets and people save them."""

from __future__ import annotations

import argparse
import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thalweg._cli._data import columns
from thalweg._cli._data.casting import CELLS_AT_ONCE, BadValue, parse
from thalweg._cli._models.model import Port
from thalweg._cli._options import DELIMITERS
from thalweg._cli._terminal import counted, listed, note, progress, quoted
from thalweg._engine.base.arrays import Array

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
_FIRST_LINES = 50  # among which the delimiter and the header are looked for
_LONGEST_FIELD = 1 << 27
_NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?|true|false)\s*", re.I)
_MARKS = {"point": ".", "comma": ","}
_THOUSANDS = re.compile(r"\s*[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}\s*")
_SPLIT_ADVICE = "If its commas are decimal ones, pass --decimal comma. Text with commas needs quotes"
_DELIMITER_ADVICE = "Put such text in quotes, or name the file's true delimiter with --delimiter"
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum):?\s*", re.I)


def _delimiter(lines: Sequence[str], candidates: str) -> str:
    """The one that splits most lines alike. In a tie a comma loses, as it may be a decimal one."""

    def score(delimiter: str) -> int:
        try:
            widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1 and 2 * count > widths[1]), default=0)

    best = max(candidates, key=score)
    return best if score(best) else "," if "," in candidates else ";"


def _rows(lines: Iterable[str], delimiter: str, path: Path, blank: list[int]) -> Iterator[Row]:
    """Lists the blank ones' lines in `blank`. A line of "" isn't one, but an empty cell in a table of one column."""
    text = ""  # of the line last read
    remembered = (text := x for x in lines)
    reader, line = csv.reader(remembered, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if (cells and cells[0].strip()) or any(map(str.strip, cells)) or (len(cells) == 1 and '"' in text):
                yield line, cells
            else:
                blank.append(line)
            line = reader.line_num + 1
    except csv.Error as cause:
        advice = "Close each quoted cell just before its delimiter, and double the quotes in it"
        raise ValueError(f"{path}, line {line}: {cause}. {advice}.") from None


class _Decimals:
    """Finds out which mark a file's decimals have. A number such as 1,234 doesn't tell, so another one must."""

    def __init__(self, given: str | None, delimiter: str) -> None:
        self._delimiter = delimiter
        self._proven = {_MARKS[given]: f"--decimal is {given}"} if given else {}
        self._first: dict[str, str] = {}  # for each mark, the place and the text of a number that has it

    def respell(self, cells: list[str], where: Callable[[int], str]) -> list[str]:
        text = "".join(cells)
        for mark in ".,":
            if mark in text and not (mark in self._first and mark in self._proven):
                for index, cell in enumerate(cells):
                    if mark in cell and _NUMBER.fullmatch(cell) and cell.count(".") + cell.count(",") == 1:
                        self._first.setdefault(mark, f"{where(index)}: {quoted(cell)}")
                        if not _THOUSANDS.fullmatch(cell):
                            self._proven.setdefault(mark, f"{quoted(cell)} has a decimal {_name(mark)}")
                            break
        return [x if "." in x or x.count(",") != 1 else _pointed(x) for x in cells] if "," in text else cells

    def check(self) -> None:
        """Call this when all numbers have been seen."""
        for mark, other in (",.", ".,"):
            if mark in self._first and other in self._proven:
                advice = "Use one decimal mark, and no thousands separators"
                raise ValueError(f"{self._first[mark]} has a {_name(mark)}, but {self._proven[other]}. {advice}.")
            if mark in self._first and mark not in self._proven and (mark == "," or self._delimiter == ";"):
                advice = f"Pass --decimal {_name(mark)} if it is a decimal mark, or else remove it"
                raise ValueError(
                    f"{self._first[mark]} is ambiguous, as a {_name(mark)} may separate thousands. {advice}."
                )


def _name(mark: str) -> str:
    return "point" if mark == "." else "comma"


def _pointed(cell: str) -> str:
    return cell.replace(",", ".") if _NUMBER.fullmatch(cell) else cell


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    return cells[: max(i for i, cell in enumerate(cells) if cell.strip() or not i) + 1]


def _has_header(first: Row, ports: Mapping[str, Port], chosen: columns.Chosen, path: Path) -> bool:
    line, cells = first[0], _trimmed(first[1])
    if chosen or len(ports) > 1 or any(port.dtype.numpy.hasobject for port in ports.values()):
        return True
    if len(cells) > 1 and cells == list(map(str, range(len(cells)))):  # as pandas writes for columns with no names
        raise ValueError(f"{path}, line {line}: {listed(cells)} may be names or values. Pass --header or --no-header.")
    others = [cell for cell in cells if not _NUMBER.fullmatch(cell)]
    if others and 2 * len(others) < len(cells) and cells != ["", *map(str, range(len(cells) - 1))]:
        advice = "Correct it, or if this line is a header, pass --header"
        raise ValueError(f"{path}, line {line}: {quoted(others[0])} is not a number like -1234.5. {advice}.")
    return bool(others)


def _find_header(rows: Sequence[Row], ports: Mapping[str, Port], chosen: columns.Chosen, path: Path) -> tuple[int, Any]:
    """The first row that names all the inputs, and the layout that it gives."""
    failures = []
    for position, (line, cells) in enumerate(rows):
        if position and all(_NUMBER.fullmatch(x) or not x.strip() for x in cells):
            break
        try:
            return position, columns.layout(_trimmed(cells), ports, chosen)
        except columns.NoMatch as cause:
            failures.append((len(_trimmed(cells)), f"{path}, line {line}: {cause}."))
        except ValueError as cause:
            raise ValueError(f"{path}, line {line}: {cause}.") from None
    advice = " If the file has no header, remove any title and pass --no-header." * (len(ports) == 1 and not chosen)
    raise ValueError(max(failures, key=lambda failure: failure[0])[1] + advice)


def read(
    path: Path, ports: Mapping[str, Port], chosen: columns.Chosen, options: argparse.Namespace
) -> dict[str, Array]:
    """The rows of each of these inputs."""
    csv.field_size_limit(_LONGEST_FIELD)
    has_text = any(port.dtype.numpy.hasobject for port in ports.values())
    with path.open(encoding=options.encoding, newline="") as file:
        start = list(itertools.islice(file, _FIRST_LINES))
        # Spaces separate the columns of numpy.savetxt. With decimal commas, one column has no delimiter at all.
        candidates = "\t;|" + "," * (options.decimal != "comma" or '"' in "".join(start)) + " " * (not has_text)
        sample = [line.strip(" \r\n") + "\n" for line in start]
        delimiter = DELIMITERS.get(options.delimiter) or _delimiter(sample, candidates)
        rows = _rows(itertools.chain(start, file), delimiter, path, blank := list[int]())
        first, table = list(itertools.islice(rows, _FIRST_LINES)), _Table(path, ports, delimiter, options.decimal)
        table.start(first, chosen, options.header)
        rows = itertools.chain(first, rows)
        with progress(path.name, None, "row") as bar:
            while block := list(itertools.islice(rows, CELLS_AT_ONCE // table.width + 1)):
                table.add(block)
                bar.update(len(block))
    if gaps := [line for line in blank if first[0][0] < line < table.last[0]]:
        note(f"{path} has {counted(len(gaps), 'blank row')} among its data, from line {gaps[0]}, with no result.")
    return table.arrays()


class _Table:
    def __init__(self, path: Path, ports: Mapping[str, Port], delimiter: str, decimal: str | None) -> None:
        self._path, self._ports, self._delimiter, self._decimals = path, ports, delimiter, _Decimals(decimal, delimiter)
        self._has_decimal = decimal is not None
        self._parts = {name: list[Array]() for name in ports}

    def start(self, first: list[Row], chosen: columns.Chosen, has_header: bool | None) -> None:
        """Finds each input's columns, and takes the header and what is above it out of the first rows."""
        path, ports = self._path, self._ports
        if not first:
            raise ValueError(f"{path} is empty.")
        if _has_header(first[0], ports, chosen, path) if has_header is None else has_header:
            position, self._layout = _find_header(first, ports, chosen, path)
            self._line, self._titles = first[position][0], _trimmed(first[position][1])
            if position:
                note(f"The header of {path} is on line {self._line}, and what is above it is not used.")
            columns.note_unused(path, self._titles, self._layout.values())
            del first[: position + 1]
            if not first:
                raise ValueError(f"{path} has no rows below its header.")
        elif chosen or len(ports) > 1:
            raise ValueError(f"{path} needs a header, to say which columns are those of {listed(ports)}.")
        else:
            self._line, self._titles = first[0][0], [""] * len(_trimmed(first[0][1]))
            self._layout = {name: list(range(len(self._titles))) for name in ports}
            if self._may_be_one_column(first):
                doubt = f"{quoted(','.join(first[0][1]))} may be one number or two"
                raise ValueError(f"{path}, line {self._line}: {doubt}. Pass --decimal comma if one, or else point.")
        self.width, self._shapes = len(self._titles), {}
        for name, positions in self._layout.items():
            try:
                self._shapes[name] = columns.checked_row_shape(ports[name], len(positions))
            except ValueError as cause:
                raise ValueError(f"{path}, line {self._line}, for the input {name!r}: {cause}.") from None

    def _may_be_one_column(self, first: Sequence[Row]) -> bool:
        """Whether the commas may be decimal ones, in a file that needs no delimiter."""
        [port] = self._ports.values()
        fits = self._delimiter == "," and not self._has_decimal and columns.row_shape(port, 1) is not None
        return fits and len(first[0][1]) == 2 and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(x)) for _, x in first)

    def add(self, block: Sequence[Row]) -> None:
        width, self.last = self.width, block[-1]
        for line, cells in block:
            if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
                found = f"{quoted(self._delimiter.join(cells))} has {counted(len(cells), 'cell')}"
                advice = _SPLIT_ADVICE if self._delimiter == "," else _DELIMITER_ADVICE
                advice = advice if len(cells) > width else "Complete or remove it"
                raise ValueError(f"{self._path}, line {line}: {found}, but line {self._line} has {width}. {advice}.")
        for name, positions in self._layout.items():
            values = self._parsed(block, positions, self._ports[name])
            self._parts[name].append(values.reshape(len(block), *self._shapes[name]))

    def _parsed(self, block: Sequence[Row], positions: Sequence[int], port: Port) -> Array:
        def where(index: int) -> str:
            row, column = divmod(index, len(positions))
            title = self._titles[positions[column]].strip()
            return f"{self._path}, line {block[row][0]}, column {quoted(title) if title else positions[column] + 1}"

        cells = [row[position] for _, row in block for position in positions]
        is_text = port.dtype.numpy.hasobject
        try:
            return parse(list(map(str.strip, cells)) if is_text else self._decimals.respell(cells, where), port)
        except BadValue as fault:
            raise ValueError(f"{where(fault.index)}: {quoted(cells[fault.index])} {fault.cause}.") from None

    def arrays(self) -> dict[str, Array]:
        (line, cells), used = self.last, set(itertools.chain(*self._layout.values()))
        for position in (i for i, x in enumerate(cells) if len(cells) > 1 and _TOTAL.fullmatch(x)):
            doubt = f"{self._path}, line {line}: {cells[position]!r} seems to sum the rows above"
            if position not in used:
                raise ValueError(f"{doubt}. Remove or rename it.")
            note(f"{doubt}, but is an input's value, so that row is run too.")
        self._decimals.check()
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}
