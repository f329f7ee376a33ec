"""The dataset of the rows that a query finds in an SQLite database."""

from __future__ import annotations

import itertools
import pathlib
import sqlite3
import weakref
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats import files
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.stage import Stage, dataset_op

_ROWS = 128
# All else is refused, since even a read-only connection could make other files, by ATTACH or VACUUM INTO.
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DAMAGE = {"SQLITE_CORRUPT", "SQLITE_NOTADB"}


def _authorise(action: int, *details: Any) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY


def _column(values: tuple[Any, ...], dtype: DType, database: sqlite3.Connection) -> Array:
    """NULL is zero or empty. A value of another kind is converted by SQLite's rules, and an integer wraps."""
    kind, cast = (bytes, "BLOB") if dtype is dtypes.string else (float, "REAL") if dtype.is_floating else (int, "INT")

    def converted(value: Any) -> Any:
        return kind() if value is None else database.execute(f"SELECT CAST(? AS {cast})", [value]).fetchone()[0]

    items = [x if type(x) is kind else converted(x) for x in values]
    return np.fromiter(items, object if kind is bytes else kind, len(items)).astype(dtype.numpy, copy=False)


@dataset_op("SqlDataset(driver_name: string, data_source_name: string, query: string)", without="output_types metadata")
class Query(Stage):
    kept, fixed = ("position", "failed"), ("query",)

    def __init__(self, driver: str, path: str, query: str, *, output_types: tuple[DType, ...]) -> None:
        if driver != "sqlite":
            raise BadOperand(f"driver_name must be 'sqlite', not {driver!r}")
        if not all(x.is_integer or x.is_floating or x in (dtypes.bool, dtypes.string) for x in output_types):
            raise BadOperand("the columns must be integers, floats, bools or strings")
        if not files.is_local(path):
            raise BadOperand(f"SQLite can only read a local file, not {path!r}")
        self.path, self.query, self.types = path, query, output_types

    def start(self) -> None:
        self.position, self.failed = 0, False
        self._rows: Any = None

    def _connect(self) -> None:
        files.stat(self.path)  # checks that it is there, and may be read
        address = f"{pathlib.Path(files.absolute(self.path)).as_uri()}?mode=ro"
        self._database = database = sqlite3.connect(address, uri=True, check_same_thread=False)
        weakref.finalize(self, database.close).atexit = False
        database.text_factory = bytes
        database.set_authorizer(_authorise)
        cursor = database.execute(self.query)
        if (width := len(cursor.description or ())) != len(self.types):
            raise BadOperand(f"the query gives {width} columns, but output_types has {len(self.types)}")
        self._rows = itertools.islice(cursor, self.position, None)

    def produce(self) -> Block | None:
        if self.failed:
            return None
        self.failed = True  # until it proves otherwise: no row can be read after an error
        try:
            if self._rows is None:
                self._connect()
            rows = list(itertools.islice(self._rows, _ROWS))
            columns = [_column(values, dtype, self._database) for values, dtype in zip(zip(*rows), self.types)]
        except sqlite3.Error as problem:
            kind = errors.DataLossError if getattr(problem, "sqlite_errorname", "") in _DAMAGE else errors.UnknownError
            raise kind(None, None, f"Can't read {self.path} with the query {self.query!r}: {problem}.") from None
        self.position, self.failed = self.position + len(rows), False
        return Block(columns) if rows else None
