"""Datasets of the rows of CSV files."""

from __future__ import annotations

import collections
import dataclasses
import difflib
import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core.conversion import constant, convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.formats import files, numerals
from thalweg._engine.formats.blocks import BLOCK_BYTES
from thalweg._engine.formats.text_files import BYTE_FOR_BYTE, BadRow, CsvRows, Dialect, is_blank
from thalweg._engine.pipelines.tabular import FIELD_TYPES
from thalweg.data._dataset import Dataset
from thalweg.data._elements import Layout
from thalweg.data._functions import call, count
from thalweg.data._readers import text
from thalweg.data.experimental._records import Epochs, labelled

_MOSTLY_NUMBERS = (
    "%s: %r is not a number, so field %d is read as strings, although most of its values are numbers. Pass it as"
    " na_value if it stands for a missing one, or else give column_defaults."
)


def _default(given: Any) -> Tensor:
    """A dtype stands for a column that has no default."""
    if isinstance(given, DType) or (isinstance(given, type) and issubclass(given, np.generic)):
        return constant([], given)
    return convert_to_tensor(given)


def _indices(given: Any) -> Tensor:
    return convert_to_tensor([] if given is None else given, dtypes.int64)


class CsvDataset(Dataset):
    """A tuple of scalars for each row of some CSV files.

    `record_defaults` has an entry for each column that is read: its dtype, or else the value for fields that are empty
    or `na_value`. Blank rows are skipped, unless the file has one column. An error names the file and the line.
    """

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = ",",
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
        exclude_cols: Any = None,
    ) -> None:
        defaults = list(map(_default, record_defaults))
        layout = Layout(tuple(TensorSpec([], x.dtype) for x in defaults))
        source = text(filenames), text(compression_type, "compression_type"), count(buffer_size, BLOCK_BYTES)
        form = header, field_delim, use_quote_delim, na_value
        inputs = [*source, *form, _indices(select_cols), defaults, _indices(exclude_cols)]
        self._become(call("CSVDatasetV2", inputs, layout), layout)


def _bytes_of(value: Any, role: str) -> str:
    """An option as the parser would meet it in a file."""
    if (known := static_value(text(value, role))) is None:
        raise ValueError(f"{role} must be a constant, unless column_names and column_defaults are both given.")
    return known.item().decode(BYTE_FOR_BYTE)


def _narrowest_type(texts: list[str]) -> DType:
    """The first dtype that holds them all. As in TensorFlow, `nan` and `inf` are words."""
    for dtype in FIELD_TYPES[:-1] if texts else ():
        try:
            with np.errstate(over="ignore"):
                if (numerals.parse([x.encode(BYTE_FOR_BYTE) for x in texts], dtype.numpy) < np.inf).all():
                    return dtype
        except numerals.NotANumber:
            continue
    return dtypes.string


@dataclasses.dataclass(frozen=True)
class _Survey:
    """Reads the starts of the files, to learn what the caller didn't say."""

    names: list[str]
    dialect: Dialect
    compression: str
    lenient: bool

    def _rows(self, name: str) -> Iterator[tuple[int, list[str]]]:
        reader = CsvRows(name, self.dialect, self.compression, block_bytes=1 << 14)
        while True:
            try:
                yield from (row for row in reader if not is_blank(row[1]))
                return
            except BadRow as fault:
                if not self.lenient:
                    raise ValueError(f"{name}, line {fault.line}: {fault}.") from None

    def _header(self, name: str, encoding: str) -> list[str]:
        line, fields = next(self._rows(name), (0, []))
        if not fields:
            raise ValueError(f"{name} is empty, but should start with a header.")
        if len(fields) == 1 and (advice := self.dialect.advice(fields)):
            raise ValueError(
                f"{name}, line {line}: the header has one column, {fields[0]!r}{advice}. If not, pass column_names."
            )
        try:
            return [field.encode(BYTE_FOR_BYTE).decode(encoding) for field in fields]
        except UnicodeDecodeError as problem:
            raise ValueError(
                f"{name}, line {line}: the header is not {encoding} ({problem}). Pass its encoding."
            ) from None

    def columns(self, encoding: str) -> list[str]:
        """The header that all the files have."""
        first = self._header(self.names[0], encoding)
        for name in self.names[1:]:
            if (other := self._header(name, encoding)) != first:
                raise ValueError(f"The header of {name} is {other}, but that of {self.names[0]} is {first}.")
        return first

    def _body(self, width: int, header: bool) -> Iterator[tuple[str, list[str]]]:
        for name in self.names:
            for line, fields in itertools.islice(self._rows(name), bool(header), None):
                if len(fields) == width:
                    yield f"{name}, line {line}", fields
                elif not self.lenient:
                    advice = self.dialect.advice(fields) or ". Nothing may come before the header" * (width == 1)
                    raise ValueError(
                        f"{name}, line {line}: the row has {len(fields)} fields, but must have {width}{advice}."
                    )

    def defaults(
        self, width: int, header: bool, rows: int | None, chosen: Sequence[int], na_value: str
    ) -> Iterator[Tensor]:
        """Zero or the empty string for each chosen column, in the dtype that its first rows need."""
        sample = list(itertools.islice(self._body(width, header), rows))
        for index in chosen:
            present = [(place, row[index]) for place, row in sample if row[index] not in ("", na_value)]
            if (dtype := _narrowest_type([text for _, text in present])) is dtypes.string:
                words = (x for x in present if _narrowest_type([x[1]]) is dtypes.string)
                if 0 < len(odd := list(itertools.islice(words, len(present) // 2 + 1))) < len(present) / 2:
                    logging.getLogger("thalweg").warning(_MOSTLY_NUMBERS, *odd[0], index)
            yield constant(["" if dtype is dtypes.string else 0], dtype)


def _index_of(column: Any, names: Sequence[str], role: str, place: str) -> int:
    if column in names:
        return list(names).index(column)
    by_lower_case = {name.lower(): name for name in names}
    alike = difflib.get_close_matches(str(column).lower(), by_lower_case, 1)
    advice = f" Did you mean {by_lower_case[alike[0]]!r}?" if alike else ""
    raise ValueError(f"{role} has {column!r}, which is not in {place}: {list(names)}.{advice}")


def _chosen(selection: Any, names: Sequence[str], place: str) -> Sequence[int]:
    """The indices of the columns that are read, in order."""
    if selection is None:
        return range(len(names))
    indices = [
        int(x) if isinstance(x, int | np.integer) else _index_of(x, names, "select_columns", place) for x in selection
    ]
    if len(set(indices) & set(range(len(names)))) != len(indices):
        raise ValueError(f"select_columns must name different ones of the {len(names)} columns, but is {selection}.")
    return sorted(indices)


def make_csv_dataset(
    file_pattern: Any,
    batch_size: Any,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Any = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    num_parallel_reads: Any = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: Any = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches from the CSV files that match: dicts by column, or with `label_name`, pairs of a dict and a label.

    Unless they are given, the names come from the header, which is in `encoding`, and the dtypes from the first rows.
    Strings keep the file's bytes. With no `num_epochs`, the batches go on for ever.
    """
    paths = sorted(path for pattern in nest.flatten(file_pattern) for path in files.glob(pattern))
    if not paths:
        raise ValueError(f"No file matches {file_pattern!r}.")
    if column_names is None and not header:
        raise ValueError("Files that have no header need column_names.")
    if column_names is None or column_defaults is None:
        dialect = Dialect.checked(_bytes_of(field_delim, "field_delim"), use_quote_delim)
        survey = _Survey(paths, dialect, _bytes_of(compression_type, "compression_type"), ignore_errors)
    place = f"the first row of {paths[0]}, which must be its header" if column_names is None else "column_names"
    names = survey.columns(encoding) if column_names is None else list(column_names)
    if repeated := [name for name, times in collections.Counter(names).items() if times > 1]:
        raise ValueError(f"Each column needs a name of its own, but {repeated} comes twice in {place}: {names}.")
    chosen = _chosen(select_columns, names, place)
    keys = [names[index] for index in chosen]
    if label_name is not None:
        _index_of(label_name, keys, "label_name", place if select_columns is None else "select_columns")
    if column_defaults is None:
        missing = _bytes_of(na_value, "na_value")
        column_defaults = list(survey.defaults(len(names), header, num_rows_for_inference, chosen, missing))
    if len(column_defaults) != len(keys):
        raise ValueError(f"column_defaults has {len(column_defaults)} entries for the columns {keys}, from {place}.")
    # Leaving the others out, rather than selecting these, also checks the length of each row.
    others = sorted(set(range(len(names))) - set(chosen))
    form = header, field_delim, use_quote_delim, na_value

    def read(name: Tensor) -> Dataset:
        rows = CsvDataset(name, column_defaults, compression_type, None, *form, exclude_cols=others)
        return rows.ignore_errors() if ignore_errors else rows

    listed = Dataset.from_tensor_slices(list(map(os.fsencode, paths)))
    epochs = Epochs(num_epochs, shuffle, shuffle_buffer_size, shuffle_seed, num_parallel_reads, sloppy)
    batches = epochs.batches(listed.shuffle(len(paths), shuffle_seed) if shuffle else listed, read, batch_size)
    named = batches.map(lambda *columns: labelled(collections.OrderedDict(zip(keys, columns)), label_name))
    return named.prefetch(prefetch_buffer_size)
