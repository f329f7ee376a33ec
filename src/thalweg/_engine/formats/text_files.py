"""Text and CSV files as people save them: with a byte-order mark or none, and with any system's line ends."""

from __future__ import annotations

import codecs
import importlib.util
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.formats import files
from thalweg._engine.formats.blocks import BLOCK_BYTES, Block, LineReader

BYTE_FOR_BYTE = "latin-1"  # Python's parser takes text, but a field is bytes in no particular encoding
LONGEST_FIELD = 1 << 27

_NOT_TEXT = {
    codecs.BOM_UTF16_LE: "it is UTF-16. Save it as UTF-8",
    codecs.BOM_UTF16_BE: "it is UTF-16. Save it as UTF-8",
    b"\x1f\x8b\x08": "it is compressed. Pass compression_type='GZIP'",
    b"PK\x03\x04": "it is a ZIP archive or a spreadsheet. Extract it, or export it as CSV",
}
_USUAL_DELIMITERS = ",;\t|"


def _own_parser() -> Any:
    """A second copy of Python's CSV parser, since the limit on a field's size is global to each."""
    spec: Any = importlib.util.find_spec("_csv")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.field_size_limit(LONGEST_FIELD)
    return module


_csv = _own_parser()


class TextLines(LineReader):
    """The lines of a text file, without its byte-order mark."""

    def __init__(
        self, name: files.Name, compression: str = "", position: int = 0, block_bytes: int = BLOCK_BYTES
    ) -> None:
        super().__init__(name, compression, position, block_bytes)
        if position:
            self._first = 0
            return
        self._fill(4)
        for signature, cause in _NOT_TEXT.items():
            if self._buffer.startswith(signature):
                raise self._refusal(cause)
        if self._buffer.startswith(codecs.BOM_UTF8):
            self._buffer, self.position = self._buffer.removeprefix(codecs.BOM_UTF8), len(codecs.BOM_UTF8)
        self._first = self.position  # where the first line starts

    def _refusal(self, cause: str) -> errors.OpError:
        return errors.InvalidArgumentError(None, None, f"{self._file.name} can't be read from line 1, as {cause}.")

    def _finish(self, rest: bytes) -> Block | None:
        if self.position == self._first and b"\r" in rest.strip(b"\r"):  # or all would be run together as one line
            raise self._refusal("its lines end in carriage returns alone. Save it with LF or CRLF")
        return super()._finish(rest)


class _EndedLines(TextLines):
    """Lines with their ends, which may be LF, CRLF or CR."""

    def _split(self, data: bytes) -> Block | int:
        lines = data.splitlines(keepends=True)
        if not data.endswith(b"\n"):
            del lines[-1:]  # even a CR may be half of an end
        return _block_of(lines) if lines else len(data) + 1

    def _finish(self, rest: bytes) -> Block | None:
        return _block_of([rest]) if rest else None


def _block_of(lines: list[bytes]) -> Block:
    return Block(np.fromiter(lines, object, len(lines)), np.fromiter(map(len, lines), np.int64, len(lines)).cumsum())


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool

    @staticmethod
    def checked(delimiter: str, quoted: bool) -> Dialect:
        if len(delimiter) != 1 or delimiter in "\r\n" + '"' * quoted:
            message = f"field_delim must be one byte, and no quote or line end, but is {delimiter!r}."
            raise errors.InvalidArgumentError(None, None, message)
        return Dialect(delimiter, quoted)

    def advice(self, fields: list[str]) -> str:
        """A sentence to add to an error, if the row seems to have another delimiter."""
        text = self.delimiter.join(fields)
        other = max(self.delimiter + _USUAL_DELIMITERS, key=text.count)
        return "" if other == self.delimiter else f". If {other!r} separates the fields, pass field_delim={other!r}"


def is_blank(fields: list[str]) -> bool:
    """Whether a row is at most white space."""
    return len(fields) < 2 and not "".join(fields).strip(" \t")


class BadRow(Exception):
    """A row that can't be split into fields. The rows after it can still be read."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Feed:
    """Hands lines to the parser, and remembers the block that they are from."""

    def __init__(self, position: int) -> None:
        self.ends, self.given = np.array([position]), 0

    def decoded(self, block: Block) -> list[str]:
        self.ends, self.given = block.ends, self.given + len(block.ends)
        return [line.decode(BYTE_FOR_BYTE) for line in block.records.tolist()]


class CsvRows:
    """Gives the line on which each row starts, and its fields.

    It starts from the `position` and `line` that another reader reached.
    """

    def __init__(
        self,
        name: files.Name,
        dialect: Dialect,
        compression: str = "",
        position: int = 0,
        line: int = 0,
        block_bytes: int = BLOCK_BYTES,
    ) -> None:
        self._feed, self._first, self.line = _Feed(position), line, line
        blocks = map(self._feed.decoded, _EndedLines(name, compression, position, block_bytes))
        quoting = {} if dialect.quoted else {"quoting": _csv.QUOTE_NONE, "quotechar": None}
        self._parser = _csv.reader(
            itertools.chain.from_iterable(blocks), delimiter=dialect.delimiter, strict=True, **quoting
        )

    @property
    def position(self) -> int:
        """The offset of the next row."""
        return int(self._feed.ends[self._parser.line_num - self._feed.given - 1])

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        parser, first = self._parser, self._first
        try:
            for fields in parser:
                start, self.line = self.line + 1, first + parser.line_num
                yield start, fields
        except _csv.Error as problem:
            start, self.line = self.line + 1, first + parser.line_num
            raise BadRow(
                start, f"a quoted field must be closed, and the quotes in it doubled ({problem} on line {self.line})"
            ) from None
