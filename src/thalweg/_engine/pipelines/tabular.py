"""The dataset of the rows of CSV files."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Sequence

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats import numerals
from thalweg._engine.formats.blocks import BLOCK_BYTES
from thalweg._engine.formats.text_files import BYTE_FOR_BYTE, BadRow, CsvRows, Dialect, is_blank
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.reading import FromFiles
from thalweg._engine.pipelines.stage import Item, dataset_op

FIELD_TYPES = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string)
_ANY = 2**62


def _values(texts: Sequence[str], default: Array, missing: set[str]) -> Array:
    """A column's values. Raises BadOperand if any is bad."""
    present = [text.encode(BYTE_FOR_BYTE) for text in texts if text not in missing]
    if default.dtype.hasobject:
        values = np.fromiter(present, object, len(present))
    else:
        with np.errstate(over="ignore"):
            values = numerals.parse(present, default.dtype)
    if len(values) == len(texts):
        return values
    if not default.size:
        raise BadOperand("it is empty, and has no default")
    column = default.repeat(len(texts))
    column[np.array([text not in missing for text in texts])] = values
    return column


@dataset_op(
    "CSVDatasetV2(filenames: string, compression_type: string, buffer_size: int64, header: bool, field_delim: string,"
    " use_quote_delim: bool, na_value: string, select_cols: int64,"
    " record_defaults: *output_types, exclude_cols: int64)",
    without="output_types metadata",
)
class Csv(FromFiles):
    """A bad row gives an error in its place. A blank one is skipped, unless the file has only one column."""

    kept = (*FromFiles.kept, "line", "width")

    def __init__(
        self,
        names: Array,
        compression: str,
        buffer_size: int,
        header: bool,
        delimiter: bytes,
        quoted: bool,
        na_value: bytes,
        selected: Array,
        defaults: list[Array],
        excluded: Array,
    ) -> None:
        super().__init__(names, compression, buffer_size)
        if buffer_size < 1:
            raise BadOperand(f"buffer_size must be positive, but is {buffer_size}")
        if not all(dtypes.as_dtype(x.dtype) in FIELD_TYPES for x in defaults):
            raise BadOperand(f"each column must be one of {', '.join(dtype.name for dtype in FIELD_TYPES)}")
        if not defaults or any(x.ndim > 1 or x.size > 1 for x in defaults):
            raise BadOperand("there must be a default for each column: a scalar, or a vector of one value or none")
        if any(x.ndim != 1 or (np.diff(x, prepend=-1) < 1).any() for x in (selected, excluded)):
            raise BadOperand("select_cols and exclude_cols must be vectors of indices from 0 that increase")
        if selected.size and (excluded.size or selected.size != len(defaults)):
            raise BadOperand("select_cols needs as many columns as there are defaults, and no exclude_cols")
        self.header, self.defaults = header, defaults
        self.warned: set[str] = set()  # the files, for all epochs
        self.dialect, self.missing = (
            Dialect.checked(delimiter.decode(BYTE_FOR_BYTE), quoted),
            na_value.decode(BYTE_FOR_BYTE),
        )
        others = itertools.filterfalse(set(excluded.tolist()).__contains__, itertools.count())
        self.columns = selected.tolist() or list(itertools.islice(others, len(defaults)))
        # How many fields a row must have, and may have.
        self.least, self.most = self.columns[-1] + 1, _ANY if selected.size else next(others)

    def rewind(self) -> None:
        super().rewind()
        self.line = self.width = 0  # the number of fields in the first row that isn't blank

    def _error(self, line: int, cause: object) -> Item:
        return errors.InvalidArgumentError(None, None, f"{self.name}, line {line}: {cause}.")

    def _miscounted(self, line: int, fields: list[str]) -> Item:
        wanted = f"at least {self.least}" if len(fields) < self.least < self.most else self.most
        found = f"{len(fields)} field{'s' * (len(fields) != 1)}"
        return self._error(line, f"the row has {found}, but must have {wanted}{self.dialect.advice(fields)}")

    def _parsed(self, rows: list[list[str]], lines: list[int]) -> list[Item]:
        """Halves the rows until each that is bad stands alone."""
        columns, fields = [], list(zip(*rows))
        for index, default in zip(self.columns, self.defaults):
            try:
                columns.append(_values(fields[index], default, {"", self.missing}))
            except BadOperand as fault:
                if half := len(rows) // 2:
                    return self._parsed(rows[:half], lines[:half]) + self._parsed(rows[half:], lines[half:])
                advice = ". If the row names the columns, pass header=True" if lines[0] == 1 else ""
                return [self._error(lines[0], f"field {index} is bad: {fault}{self.dialect.advice(rows[0]) or advice}")]
        return [Block(columns)]

    def _warn_of_defaults(self, line: int) -> None:
        """A spreadsheet saves its unused rows like this, but so would a row whose values are all missing be saved."""
        if self.name not in self.warned:
            self.warned.add(self.name)
            message = "%s, line %d: the row has only delimiters, so it gives the defaults. Delete it if it isn't data."
            logging.getLogger("thalweg").warning(message, self.name, line)

    def _gather(self, rows: list[list[str]], lines: list[int]) -> Item | bool:
        """Collects rows until there are enough, which gives true, or the file ends, or one is bad."""
        size, least, most = 0, self.least, self.most
        for line, fields in self.reader:
            if len(fields) < 2 and is_blank(fields):
                if self.width != 1 and (self.width or self.header or most > 1):
                    continue
                fields = fields or [""]
            if not self.width:
                self.width = len(fields)
                if self.header:
                    continue
            if not least <= len(fields) <= most:
                return self._miscounted(line, fields)
            if len(fields) > 1 and not any(fields) and all(x.size for x in self.defaults):
                self._warn_of_defaults(line)
            rows.append(fields)
            lines.append(line)
            if (size := size + sum(map(len, fields), len(fields))) >= BLOCK_BYTES // 4:
                return True
        if self.header and not self.width:
            raise errors.InvalidArgumentError(None, None, f"{self.name} is empty, but should start with a header.")
        return False

    def read(self, items: list[Item]) -> bool:
        if self.reader is None:
            place = self.position, self.line
            self.reader = CsvRows(self.name, self.dialect, self.compression, *place, self.buffer_size)
        rows: list[list[str]] = []
        lines: list[int] = []
        try:
            outcome = self._gather(rows, lines)
        except BadRow as fault:
            outcome = self._error(fault.line, fault)
            self.width = self.width or self.least  # it may have been the header
        finally:
            items += self._parsed(rows, lines) if rows else []
        self.position, self.line = self.reader.position, self.reader.line
        if not isinstance(outcome, bool):
            items.append(outcome)
        return outcome is not False
