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

from thalweg._cli._data import columns
from thalweg._cli._data.casting import Collector
from thalweg._cli._data.text import check_decoded, open_text
from thalweg._cli._models.model import Port
from thalweg._cli._terminal import counted, listed, note, progress, quoted
from thalweg._engine.base.arrays import Array

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
_FIRST_LINES = 50  # among which the delimiter and the header are looked for
_LONGEST_FIELD = 1 << 27
_NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?|true|false)\s*", re.I)
_MARKS = {"point": ".", "comma": ","}
_THOUSANDS = re.compile(r"\s*[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}\s*")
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


def _rows(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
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
    return cells[: max(i for i, cell in enumerate(cells) if cell.strip()) + 1]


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


def _lines(file: Iterable[str], path: Path, bar: Any) -> Iterator[str]:
    for number, line in enumerate(file, 1):
        bar.update(len(line))
        yield check_decoded(line, path, number)


def read(
    path: Path, ports: Mapping[str, Port], chosen: columns.Chosen, options: argparse.Namespace
) -> dict[str, Array]:
    """The rows of each of these inputs."""
    csv.field_size_limit(_LONGEST_FIELD)
    has_text = any(port.dtype.numpy.hasobject for port in ports.values())
    with open_text(path, options.encoding) as file, progress(path.name, path.stat().st_size, "B") as bar:
        lines = _lines(file, path, bar)
        start = list(itertools.islice(lines, _FIRST_LINES))
        # Spaces separate the columns of numpy.savetxt. With decimal commas, one column has no delimiter at all.
        candidates = "\t;|" + "," * (options.decimal != "comma" or '"' in "".join(start)) + " " * (not has_text)
        delimiter = _delimiter([line.strip(" \r\n") + "\n" for line in start], candidates)
        rows = _rows(itertools.chain(start, lines), delimiter, path)
        return _Table(path, ports, delimiter, _Decimals(options.decimal, delimiter)).read(rows, chosen, options.header)


class _Table:
    def __init__(self, path: Path, ports: Mapping[str, Port], delimiter: str, decimals: _Decimals) -> None:
        self._path, self._ports, self._delimiter, self._decimals = path, ports, delimiter, decimals

    def _start(self, first: list[Row], chosen: columns.Chosen, has_header: bool | None) -> dict[str, list[int]]:
        """Finds each input's columns, and takes the header and what is above it out of the first rows."""
        path, ports = self._path, self._ports
        if not first:
            raise ValueError(f"{path} is empty.")
        if _has_header(first[0], ports, chosen, path) if has_header is None else has_header:
            position, layout = _find_header(first, ports, chosen, path)
            self._line, self._titles = first[position][0], _trimmed(first[position][1])
            if position:
                note(f"The header of {path} is on line {self._line}, and what is above it is not used.")
            columns.note_unused(path, self._titles, layout.values())
            del first[: position + 1]
            if not first:
                raise ValueError(f"{path} has no rows below its header.")
            return layout
        if chosen or len(ports) > 1:
            raise ValueError(f"{path} needs a header, to say which columns are those of {listed(ports)}.")
        self._line, self._titles = first[0][0], [""] * len(_trimmed(first[0][1]))
        return {name: list(range(len(self._titles))) for name in ports}

    def _collector(self, port: Port, positions: Sequence[int]) -> Collector:
        def place(line: int, index: int) -> str:
            title = self._titles[positions[index]].strip()
            return f"{self._path}, line {line}, column {quoted(title) if title else positions[index] + 1}"

        def stripped(cells: list[str], where: Any) -> list[str]:
            return list(map(str.strip, cells))

        return Collector(port, place, stripped if port.dtype.numpy.hasobject else self._decimals.respell)

    def _advice(self, width: int) -> str:
        is_split = self._delimiter == "," and width > 1
        return " If its commas are decimal ones, pass --decimal comma. Text with commas needs quotes." * is_split

    def read(self, rows: Iterator[Row], chosen: columns.Chosen, has_header: bool | None) -> dict[str, Array]:
        first = list(itertools.islice(rows, _FIRST_LINES))
        layout, shapes = self._start(first, chosen, has_header), {}
        for name, positions in layout.items():
            try:
                shapes[name] = columns.checked_row_shape(name, self._ports[name], len(positions))
            except ValueError as cause:
                raise ValueError(f"{self._path}, line {self._line}: {cause}.") from None
        collectors = [(self._collector(self._ports[name], positions), positions) for name, positions in layout.items()]
        width, line, cells = len(self._titles), 0, list[str]()
        for line, cells in itertools.chain(first, rows):
            if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
                found = f"{quoted(self._delimiter.join(cells))} has {counted(len(cells), 'cell')}"
                advice = self._advice(len(cells) if len(cells) > width else 0) or " Complete or remove it."
                raise ValueError(f"{self._path}, line {line}: {found}, but line {self._line} has {width}.{advice}")
            for collector, positions in collectors:
                collector.add(list(map(cells.__getitem__, positions)), line)
        used = {position for positions in layout.values() for position in positions}
        if label := next((x for i, x in enumerate(cells) if i not in used and _TOTAL.fullmatch(x)), None):
            raise ValueError(f"{self._path}, line {line}: {label!r} seems to sum the rows above. Remove or rename it.")
        arrays = {name: collector.array(shapes[name]) for name, (collector, _) in zip(layout, collectors)}
        self._decimals.check()
        return arrays
