"""What a run puts in its queue. A record's first byte gives its kind."""

from __future__ import annotations

import json
import math
import struct
import time
from collections.abc import Iterator
from typing import Any

from thalweg._engine.formats import schemas, values

METRIC, SUMMARY, LINK, END = "metric", "summary", "link", "end"  # the kinds of row
_SCALAR = struct.Struct("<cdqd")  # its kind, time, step and value. The tag follows
_PLAIN = {"plugin_data": {"plugin_name": "scalars"}}


def spelled(number: float) -> float | str:
    """A number for JSON, which has none that aren't finite."""
    return number if math.isfinite(number) else json.dumps(number)


def scalar(tag: str, step: int, value: float) -> bytes:
    return _SCALAR.pack(b"S", time.time(), step, value) + tag.encode()


def event(message: Any) -> bytes:
    return b"E" + message.SerializeToString()


def note(row: str, **fields: Any) -> bytes:
    """A link to an artifact, or the end of the run."""
    return b"J" + json.dumps([row, {"time": time.time(), **fields}]).encode()


def _number(value: Any) -> float | None:
    """The number in a Summary.Value, if it is one that TensorBoard would plot."""
    if value.HasField("simple_value"):
        return value.simple_value
    tensor = value.tensor
    if value.metadata.plugin_data.plugin_name != "scalars" or not tensor.dtype or tensor.tensor_shape.dim:
        return None
    return float(values.decode_tensor(tensor)) if values.decode_dtype(tensor.dtype).is_floating else None


def _rows_of_event(event: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    when = {"step": event.step, "time": event.wall_time}
    if not event.HasField("summary"):
        yield SUMMARY, {**when, "tag": "", "kind": event.WhichOneof("what") or "", "event": event.SerializeToString()}
    for value in event.summary.value:
        about = value.metadata
        if (number := _number(value)) is not None:
            described = about.SerializeToString() if about.summary_description or about.display_name else None
            yield METRIC, {**when, "tag": value.tag, "value": number, "metadata": described}
        else:
            alone = type(event)(wall_time=event.wall_time, step=event.step, summary={"value": [value]})
            kind = about.plugin_data.plugin_name or value.WhichOneof("value") or ""
            yield SUMMARY, {**when, "tag": value.tag, "kind": kind, "event": alone.SerializeToString()}


def rows(record: bytes) -> list[tuple[str, dict[str, Any]]]:
    """The kinds and fields of the rows that a record stands for. A record that makes no sense may raise anything."""
    match record[:1]:
        case b"S":
            _, moment, step, value = _SCALAR.unpack_from(record)
            tag = record[_SCALAR.size :].decode()
            return [(METRIC, {"step": step, "time": moment, "tag": tag, "value": value, "metadata": None})]
        case b"E":
            return list(_rows_of_event(schemas.message("Event").FromString(record[1:])))
        case b"J":
            row, fields = json.loads(record[1:])
            if row in (LINK, END):
                return [(row, fields)]
        case b"":
            return []
    raise ValueError("its kind is unknown")


def metric_event(tag: str, step: int, moment: float, value: float, metadata: bytes | None) -> bytes:
    """A metric as an event file holds it."""
    about = _PLAIN if metadata is None else schemas.message("SummaryMetadata").FromString(metadata)
    tensor = {"dtype": "DT_DOUBLE", "tensor_shape": {}, "tensor_content": struct.pack("<d", value)}
    summary = {"value": [{"tag": tag, "tensor": tensor, "metadata": about}]}
    return schemas.message("Event")(wall_time=moment, step=step, summary=summary).SerializeToString()
