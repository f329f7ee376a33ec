"""Questions to a run log, with answers that JSON can hold."""

from __future__ import annotations

import datetime
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection, func

from thalweg._engine.formats import events
from thalweg.runs import _records
from thalweg.runs._address import RunLogError
from thalweg.runs._artifacts import Artifact
from thalweg.runs._database import artifacts, metrics, run_artifacts, runs, summaries

Fields = dict[str, Any]
_TIMES = ("started", "ended", "time")
_EXPORTED_AT_ONCE = 200
_LINKS = (
    sql.select(
        runs.c.id.label("run"),
        runs.c.name,
        *run_artifacts.c["role", "path", "step", "time"],
        *artifacts.c["kind", "fingerprint"],
    )
    .select_from(run_artifacts.join(runs).join(artifacts))
    .order_by(run_artifacts.c.time, run_artifacts.c.id)
)


def _field(key: str, value: Any) -> Any:
    if key == "config":
        return json.loads(value)
    if key in _TIMES and value is not None and 0 <= value < 1e11:
        return datetime.datetime.fromtimestamp(value, datetime.UTC).isoformat(timespec="milliseconds")
    return _records.spelled(value) if isinstance(value, float) else value


def _answer(connection: Connection, query: Any) -> list[Fields]:
    return [{str(key): _field(key, x) for key, x in row.items()} for row in connection.execute(query).mappings()]


def all_runs(connection: Connection) -> list[Fields]:
    return _answer(connection, runs.select().order_by(runs.c.id))


def find_run(connection: Connection, key: str) -> Fields:
    """The run with this number, or else with this UUID or name."""
    numbered = _answer(connection, runs.select().where(runs.c.id == int(key))) if re.fullmatch(r"\d{1,9}", key) else []
    named = (runs.c.name == key) | (runs.c.uuid == sql.literal(key, runs.c.name.type))
    found = numbered or _answer(connection, runs.select().where(named).order_by(runs.c.id))
    if len(found) > 1:
        numbers = ", ".join(str(run["id"]) for run in found)
        raise RunLogError(f"Several runs are named {key!r}. Give one of their numbers: {numbers}.")
    if not found:
        raise RunLogError(f"There is no run {key!r}.")
    return found[0]


def metrics_of(connection: Connection, run: int) -> dict[str, Fields]:
    """Each tag's figures. Its last value is the newest at its highest step, and `min` and `max` leave out NaNs."""
    m = metrics.c
    figures = (
        sql.select(
            m.tag,
            func.count().label("count"),
            (func.count() - func.count(m.value)).label("nans"),
            func.min(m.value).label("min"),
            func.max(m.value).label("max"),
            func.max(m.step).label("step"),
        )
        .where(m.run_id == run)
        .group_by(m.tag)
        .subquery()
    )
    last = sql.select(figures, m.value.label("last")).where(m.run_id == run, m.tag == figures.c.tag)
    rows = _answer(connection, last.where(m.step == figures.c.step).order_by(m.time, m.id))
    return dict(sorted({row.pop("tag"): row for row in rows}.items()))


def details(connection: Connection, key: str) -> Fields:
    """A run, with its metrics' figures, the counts of its other summaries, and its artifacts."""
    run, s = find_run(connection, key), summaries.c
    counts = sql.select(s.tag, s.kind, func.count().label("count"), func.max(s.step).label("step"))
    others = _answer(connection, counts.where(s.run_id == run["id"]).group_by(s.tag, s.kind))
    return run | {
        "metrics": metrics_of(connection, run["id"]),
        "summaries": sorted(others, key=lambda row: (row["tag"], row["kind"])),
        "artifacts": _answer(connection, _LINKS.where(runs.c.id == run["id"])),
    }


def history(connection: Connection, key: str, tag: str) -> list[Fields]:
    """A metric's values, in order of step."""
    run, m = find_run(connection, key)["id"], metrics.c
    query = sql.select(m.step, m.value, m.time).where(m.run_id == run, m.tag == tag).order_by(m.step, m.time, m.id)
    if not (found := _answer(connection, query)):
        raise RunLogError(f"Run {run} has no metric {tag!r}.")
    return found


def links(connection: Connection, path: str, found: Artifact | None) -> Fields:
    """Who made or used what is at a path, wherever it was then, and who made or used other things at that path."""
    same = sql.false() if found is None else artifacts.c.fingerprint == found.fingerprint
    return {
        **(found._asdict() if found else {"kind": None, "fingerprint": None}),
        "path": path,
        "links": _answer(connection, _LINKS.where(same)),
        "replaced": _answer(connection, _LINKS.where(run_artifacts.c.path == path, ~same)),
    }


def _events(connection: Connection, run: int) -> Iterator[bytes]:
    streaming = connection.execution_options(yield_per=_EXPORTED_AT_ONCE)
    query = sql.select(*metrics.c["tag", "step", "time", "value", "metadata"]).where(metrics.c.run_id == run)
    yield from itertools.starmap(_records.metric_event, streaming.execute(query.order_by(metrics.c.id)))
    query = sql.select(summaries.c.event).where(summaries.c.run_id == run)
    yield from streaming.scalars(query.order_by(summaries.c.id))


def export(connection: Connection, key: str, folder: str) -> int:
    """Writes all of a run's summaries as a new event file, and counts them."""
    found, count = _events(connection, find_run(connection, key)["id"]), 0
    file = events.EventFile(folder, 0, 0, ".v2")
    while some := list(itertools.islice(found, _EXPORTED_AT_ONCE)):
        file.store(some)
        count += len(some)
    return count
