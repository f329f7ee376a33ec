"""Writes a profile's files: its events for Perfetto and for TensorBoard, and its table."""

import gzip
import itertools
import json
import os
import platform
import time
from collections.abc import Iterator, Sequence
from typing import Any

from thalweg._engine.base import timeline
from thalweg._engine.base.timeline import Event
from thalweg._engine.formats import files, schemas

Threads = Sequence[tuple[str, Sequence[Event]]]


def _arguments(event: Event) -> dict[str, Any]:
    if (work := event.work) is None:
        return event.details or {}
    arguments: dict[str, Any] = {"shapes": work.shapes, "source": work.source}
    if event.category == timeline.KERNEL:
        arguments |= {"runs": event.runs, "flops": work.flops * event.runs, "bytes": work.bytes * event.runs}
    return arguments


def _chrome_records(threads: Threads, origin: int) -> Iterator[dict[str, Any]]:
    process = os.getpid()
    yield {"ph": "M", "pid": process, "name": "process_name", "args": {"name": "Thalweg"}}
    for number, (name, events) in enumerate(threads, 1):
        place = {"pid": process, "tid": number}
        yield {"ph": "M", **place, "name": "thread_name", "args": {"name": name}}
        for event in events:
            times = {"ts": (event.start - origin) / 1e3, "dur": event.duration / 1e3}
            yield {"ph": "X", **place, "cat": event.category, "name": event.name, **times, "args": _arguments(event)}


def _encodable(text: str) -> bytes:
    return text.encode(errors="replace")  # a file's name may not be valid UTF-8


def _xspace(threads: Threads, origin: int, host: str) -> bytes:
    space = schemas.message("profiler.XSpace")(hostnames=[host])
    plane = space.planes.add(name="/host:CPU")
    event_names: dict[str, int] = {}
    stat_names: dict[str, int] = {}
    for number, (name, events) in enumerate(threads, 1):
        line = plane.lines.add(id=number, name=_encodable(name))
        for event in events:
            entry = line.events.add(offset_ps=1000 * (event.start - origin), duration_ps=1000 * event.duration)
            entry.metadata_id = event_names.setdefault(event.name, len(event_names) + 1)
            for key, value in _arguments(event).items():
                stat = entry.stats.add(metadata_id=stat_names.setdefault(key, len(stat_names) + 1))
                if type(value) is int and abs(value) < 2**63:
                    stat.int64_value = value
                else:
                    stat.str_value = _encodable(str(value))
    for names, metadata in ((event_names, plane.event_metadata), (stat_names, plane.stat_metadata)):
        for name, number in names.items():
            metadata[number].id, metadata[number].name = number, _encodable(name)
    return space.SerializeToString()


def write(logdir: str, threads: Threads, origin: int, table: str) -> str:
    """Puts the files in a new folder, where TensorFlow puts a profile. Gives the trace's path."""
    stamp = os.path.join(logdir, "plugins", "profile", time.strftime("%Y_%m_%d_%H_%M_%S"))
    folders = (f"{stamp}_{number}" if number else stamp for number in itertools.count())
    host = platform.node() or "localhost"
    stem = os.path.join(next(x for x in folders if not files.exists(x)), host)
    records = ",\n".join(map(json.dumps, _chrome_records(threads, origin)))
    text = f'{{"displayTimeUnit": "ns", "traceEvents": [\n{records}\n]}}\n'
    files.write(f"{stem}.trace.json.gz", gzip.compress(text.encode(), 3), durable=False)
    files.write(f"{stem}.kernels.txt", _encodable(f"{table}\n"), durable=False)
    files.write(f"{stem}.xplane.pb", _xspace(threads, origin, host), durable=False)
    return f"{stem}.trace.json.gz"
