"""Vocabulary files: one entry a line, with or without columns."""

import codecs
import os
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats import files, numerals

WHOLE_LINE, LINE_NUMBER = -2, -1


class VocabularyFile:
    """The first `count` lines of a file, or all of them if that is negative."""

    def __init__(self, path: bytes, count: int) -> None:
        self.name = os.fsdecode(path)
        data = files.read(path)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise self.fault(0, "it starts with a UTF-16 byte-order mark; save the file as UTF-8")
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").rstrip(b"\r\n")
        if not data:
            raise errors.OutOfRangeError(None, None, f"The vocabulary {self.name!r} is empty.")
        # Where lines end in LF, a lone CR is part of an entry: some tokenisers have such entries.
        self._lines = data.split(b"\n" if b"\n" in data else b"\r")[: None if count < 0 else count]
        if len(self._lines) < count:
            raise BadOperand(f"vocab_size is {count}, but {self.name} has only {len(self._lines)} lines")
        if b"" in self._lines:
            raise self.fault(self._lines.index(b""), "it is blank; remove it, or give it a token to keep later ids")

    def fault(self, index: int, cause: str) -> BadOperand:
        """The error for the line with this index."""
        return BadOperand(f"{self.name}, line {index + 1}: {cause}")

    def _fields(self, column: int, delimiter: bytes) -> list[bytes]:
        try:
            return list(map(itemgetter(column), map(bytes.split, self._lines, repeat(delimiter))))
        except IndexError:
            index = next(i for i, line in enumerate(self._lines) if line.count(delimiter) < column)
            cause = f"{self._lines[index][:80]!r} has no column {column} when it is split at {delimiter.decode()!r}"
            raise self.fault(index, cause) from None

    def column(self, column: int, dtype: np.dtype[Any], delimiter: bytes, first_number: int) -> Array:
        """One value for each line: from a column, the `WHOLE_LINE` or the `LINE_NUMBER`."""
        if column == LINE_NUMBER:
            if dtype != np.int64:
                raise BadOperand("line numbers can only be keys or values of dtype int64")
            return np.arange(len(self._lines)) + first_number
        fields = self._lines if column == WHOLE_LINE else self._fields(column, delimiter)
        if dtype.hasobject:
            return np.array(fields, object)
        if dtype.kind not in "iuf":
            raise BadOperand(f"a file can't give values of dtype {dtype}")
        try:
            return numerals.parse(fields, dtype)
        except numerals.NotANumber as problem:
            raise self.fault(problem.index, str(problem)) from None
