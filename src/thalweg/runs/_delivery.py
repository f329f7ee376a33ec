"""Moves records from a queue into the database, exactly once.

The database knows how far each file has been delivered, and that offset advances in the transaction that adds the rows.
So a process may die at any point, never learn whether its commit worked, or compete with others for the same file.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from thalweg._engine.formats.encoding import Malformed
from thalweg.runs import _database as db, _queue, _records
from thalweg.runs._address import Address, RunLogError
from thalweg.runs._queue import Piece, QueueFile

LARGEST_EVENT = 64 << 20
_BATCH_BYTES = 256 << 10  # keeps a transaction short, since other processes wait for it
_REFUSALS = (sql.exc.DataError, sql.exc.IntegrityError)  # these blame the rows, and not the database


def _found_or_added(connection: Connection, table: sql.Table, key: str, **fields: Any) -> Any:
    query = table.select().where(table.c[key] == fields[key])
    if (row := connection.execute(query).first()) is None:
        connection.execute(table.insert(), fields)
    return row or connection.execute(query).one()


def _run_of(connection: Connection, file: QueueFile) -> int:
    run = file.header["run"]
    fields = {**run, "config": json.dumps(run["config"]), "status": "running", "rejected": 0}
    return _found_or_added(connection, db.runs, "uuid", **fields).id


def _update(connection: Connection, table: sql.Table, row: int, *conditions: Any, **fields: Any) -> None:
    connection.execute(table.update().where(table.c.id == row, *conditions).values(**fields))


def _store(connection: Connection, run: int, rows: dict[str, list[dict[str, Any]]]) -> None:
    for link in rows[_records.LINK]:
        artifact = {key: link.pop(key) for key in ("kind", "fingerprint")}
        link["artifact_id"] = _found_or_added(connection, db.artifacts, "fingerprint", **artifact).id
    tables = {_records.METRIC: db.metrics, _records.SUMMARY: db.summaries, _records.LINK: db.run_artifacts}
    for kind, table in tables.items():
        if rows[kind]:
            connection.execute(table.insert().values(run_id=run), rows[kind])
    for end in rows[_records.END]:
        _update(connection, db.runs, run, status=end["status"], ended=end["time"])


class Delivery:
    """Delivers a database's queue, as often as asked. `on_progress` is called before each transaction."""

    def __init__(self, address: Address, on_progress: Callable[[], None] = lambda: None) -> None:
        self._address, self._on_progress = address, on_progress
        self._sizes: dict[Path, int] = {}  # of unfinished files, when they were last delivered
        self.delivered = 0
        self.notes: list[str] = []  # about what couldn't be

    def run(self, process: int | None = None) -> None:
        """Delivers finished files, and those that `process`, or else any, is writing. Raises if the database fails."""
        due = {
            path: size
            for path, size in _queue.files_in(self._address.queue).items()
            if _queue.is_finished(path)
            or (self._sizes.get(path) != size and (process is None or _queue.is_written_by(path, process)))
        }
        if due:
            with db.connected(self._address, create=True) as connection:
                for path, size in due.items():
                    try:
                        self._deliver(connection, path, size)
                    except FileNotFoundError:  # another process has delivered it
                        pass
                    except (OSError, RunLogError, *_REFUSALS) as problem:
                        self.notes.append(f"The run log left {path} undelivered: {self._address.cause(problem)}.")

    def _deliver(self, connection: Connection, path: Path, size: int) -> None:
        was_finished = _queue.is_finished(path)
        try:
            file = QueueFile(path)
        except Malformed as fault:
            if was_finished:
                self.notes.append(f"The run log set aside {path.replace(path.with_suffix('.rejected'))}: {fault}.")
            return
        with db.writing(connection):
            run = _run_of(connection, file)
        self._deliver_records(connection, file, run)
        if not file.is_finished:
            self._sizes[path] = size
            return
        if file.header["is_owner"] and not file.is_continued:
            with db.writing(connection):
                _update(connection, db.runs, run, db.runs.c.status == "running", status="killed")
        self._sizes.pop(path, None)
        path.unlink()

    def _deliver_records(self, connection: Connection, file: QueueFile, run: int) -> None:
        """If the database refuses a batch, smaller ones are tried until the record to blame is found."""
        limit, refused = _BATCH_BYTES, dict[int, str]()
        while True:
            self._on_progress()
            batch: list[Piece] = []
            try:
                with db.writing(connection):
                    fields = {"file": file.header["file"], "position": file.start}
                    cursor = _found_or_added(connection, db.deliveries, "file", **fields)
                    for piece in file.pieces(cursor.position):
                        if batch and piece.end - cursor.position > limit:
                            break
                        batch.append(piece._replace(fault=refused[piece.start]) if piece.start in refused else piece)
                    if not batch:
                        return
                    notes = self._add(connection, file, run, batch)
                    _update(connection, db.deliveries, cursor.id, position=batch[-1].end)
            except _REFUSALS as problem:
                if len(batch) > 1:
                    limit = (batch[-1].end - batch[0].start) // 2
                elif batch and batch[0].start not in refused:
                    refused[batch[0].start] = f"the database refused it ({self._address.cause(problem)})"
                else:
                    raise
            else:
                limit = min(2 * limit, _BATCH_BYTES)
                self.delivered += sum(1 for piece in batch if piece.data) - len(notes)
                self.notes += notes

    def _add(self, connection: Connection, file: QueueFile, run: int, batch: list[Piece]) -> list[str]:
        """Adds the good records' rows, puts each bad one in a file of its own, and gives a note about each of those."""
        rows, notes = defaultdict(list), []
        for piece in batch:
            fault = piece.fault or (f"it is over {LARGEST_EVENT >> 20} MiB" if len(piece.data) > LARGEST_EVENT else "")
            try:
                for kind, fields in () if fault else _records.rows(piece.data):
                    rows[kind].append(fields)
            except Exception as problem:
                fault = f"it can't be read ({self._address.cause(problem)})"
            if fault:
                (kept := file.path.with_suffix(f".{piece.start}.rejected")).write_bytes(piece.data)
                notes.append(f"The run log set aside an event of run {run}, as {kept}: {fault}.")
        _store(connection, run, rows)
        if notes:
            _update(connection, db.runs, run, rejected=db.runs.c.rejected + len(notes))
        return notes
