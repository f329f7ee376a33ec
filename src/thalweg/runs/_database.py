"""The tables, which docs/runs.md describes, and connections to them."""

from __future__ import annotations

import contextlib
import math
import re
import sqlite3
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Connection, Double, ForeignKey, Integer, LargeBinary, String

from thalweg.runs._address import Address, RunLogError

FORMAT_VERSION = 1
_WAIT_SECONDS = 10  # for a connection or a lock
_ESCAPE = "\ufdd0"  # a noncharacter, which Unicode sets aside for such uses
_UNSTORABLE, _ESCAPED = re.compile(f"[\0\ud800-\udfff{_ESCAPE}]"), re.compile(f"{_ESCAPE}([0-9a-f]{{4}})")
_TAKE_TURN = {
    "sqlite": ["BEGIN IMMEDIATE"],
    "postgresql": [
        f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'",
        "SET LOCAL idle_in_transaction_session_timeout = '60s'",  # or a lost machine would keep its turn
        f"SELECT pg_advisory_xact_lock({int.from_bytes(b'thalweg')})",
    ],
}


class AnyText(sql.TypeDecorator[str]):
    """Text that may hold NUL, which PostgreSQL refuses, or the surrogates of a file name that isn't UTF-8."""

    impl, cache_ok = sql.Text, True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and _UNSTORABLE.sub(lambda found: f"{_ESCAPE}{ord(found[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: Any) -> str | None:
        return value and _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)


class AnyNumber(sql.TypeDecorator[float]):
    """A double. NaN is NULL, as SQLite insists, so that `min` and `max` skip it in both databases."""

    impl, cache_ok = Double, True

    def process_bind_param(self, value: float | None, dialect: Any) -> float | None:
        return value if value == value else None

    def process_result_value(self, value: float | None, dialect: Any) -> float:
        return math.nan if value is None else value


_METADATA = sql.MetaData()
_KEY = BigInteger().with_variant(Integer, "sqlite")  # only that type counts up by itself there


def _table(name: str, /, *more: Any, **required: Any) -> sql.Table:
    columns = [Column(key, kind, nullable=False) for key, kind in required.items()]
    columns.insert(0, Column("id", _KEY, primary_key=True))
    # SQLite would otherwise give the number of a deleted run, and so any rows that it left, to the next.
    return sql.Table(f"thalweg_{name}", _METADATA, *columns, *more, sqlite_autoincrement=True)


def _reference(name: str) -> Column[int]:
    return Column(f"{name}_id", _KEY, ForeignKey(f"thalweg_{name}s.id", ondelete="CASCADE"), nullable=False, index=True)


def _unique(name: str) -> Column[str]:
    return Column(name, String(64), nullable=False, unique=True)


formats = _table("format", version=Integer)
runs = _table(
    "runs",
    _unique("uuid"),
    Column("ended", Double),
    name=AnyText,
    status=AnyText,
    started=Double,
    host=AnyText,
    config=sql.Text,
    rejected=Integer,
)
metrics = _table(
    "metrics",
    _reference("run"),
    Column("value", AnyNumber),
    Column("metadata", LargeBinary),
    tag=AnyText,
    step=BigInteger,
    time=Double,
)
summaries = _table(
    "summaries", _reference("run"), tag=AnyText, step=BigInteger, time=Double, kind=AnyText, event=LargeBinary
)
artifacts = _table("artifacts", _unique("fingerprint"), kind=AnyText)
run_artifacts = _table(
    "run_artifacts",
    _reference("run"),
    _reference("artifact"),
    Column("step", BigInteger),
    role=AnyText,
    path=AnyText,
    time=Double,
)
deliveries = _table("deliveries", _unique("file"), position=BigInteger)


def _engine(address: Address, create: bool) -> sql.Engine:
    if (file := address.file) is None:
        options = {"connect_timeout": str(_WAIT_SECONDS), **address.url.query, "client_encoding": "utf8"}
        # At a stricter level, a transaction wouldn't see what was delivered while it waited for its turn.
        return sql.create_engine(
            address.url.set(query=options), poolclass=sql.NullPool, isolation_level="READ COMMITTED"
        )
    if create:
        file.parent.mkdir(parents=True, exist_ok=True)
    elif not file.exists():
        raise RunLogError(f"There is no run log at {file}.")
    # Even a reader may have to write, to undo the transaction of a process that was killed.
    uri = f"{file.as_uri()}?mode={'rwc' if create else 'rw'}"
    return sql.create_engine(
        "sqlite://", poolclass=sql.NullPool, creator=lambda: sqlite3.connect(uri, _WAIT_SECONDS, uri=True)
    )


def _has_tables(connection: Connection, address: Address) -> bool:
    if not sql.inspect(connection).has_table(formats.name):
        return False
    if (version := connection.execute(sql.select(formats.c.version)).scalar_one()) > FORMAT_VERSION:
        cause = f"has format {version}, and this Thalweg reads up to {FORMAT_VERSION}"
        raise RunLogError(f"The run log at {address} {cause}. Upgrade Thalweg.")
    return True


@contextlib.contextmanager
def writing(connection: Connection) -> Iterator[None]:
    """A transaction, during which no other process writes to the run log."""
    with connection.begin():
        for statement in _TAKE_TURN[connection.dialect.name]:
            connection.exec_driver_sql(statement)
        yield


def _prepare(connection: Connection, address: Address) -> None:
    with writing(connection):
        if not _has_tables(connection, address):
            encoding = "UTF8" if address.file else connection.scalar(sql.text("SHOW server_encoding"))
            if encoding not in ("UTF8", "SQL_ASCII"):
                raise RunLogError(f"The database {address} can't hold all text, since its encoding is not UTF8.")
            _METADATA.create_all(connection)
            connection.execute(formats.insert(), {"version": FORMAT_VERSION})


@contextlib.contextmanager
def connected(address: Address, create: bool = False) -> Iterator[Connection]:
    """A connection to a run log, which is made only if `create`. The database's failures become RunLogError."""
    try:
        with _engine(address, create).connect() as connection:
            if create:
                _prepare(connection, address)
            elif not _has_tables(connection, address):
                raise RunLogError(f"There is no run log in the database {address}.")
            yield connection
        return
    except (sql.exc.SQLAlchemyError, UnicodeError) as problem:
        cause = address.cause(problem)
    raise RunLogError(f"Can't use the database {address}: {cause}.")  # out here, it has no context that could leak
