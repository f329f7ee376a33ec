"""Reads JSON and JSON lines, as records or as columns."""

from __future__ import annotations

import base64
import functools
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thalweg._cli._data import columns
from thalweg._cli._data.casting import CELLS_AT_ONCE, BadValue, parse
from thalweg._cli._models.model import Port, shape_text
from thalweg._cli._terminal import listed, progress, quoted
from thalweg._engine.base.arrays import Array

_WRAPPERS = ("instances", "inputs")  # as in a request to TensorFlow Serving
_SYNTAX = "JSON has double quotes, and no comments or trailing commas"
_LINES = "A .json file holds one value, and a .jsonl file one on each line"


def _object(pairs: list[tuple[str, Any]]) -> Any:
    if len(found := dict(pairs)) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        raise ValueError(f"the key {quoted(next(x for x, y in itertools.pairwise(keys) if x == y))} is there twice")
    return base64.b64decode(found["b64"], validate=True) if len(found) == 1 and "b64" in found else found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _decoded(text: str, path: Path, line: int | None = None) -> Any:
    """A whole file's value, or that of one line."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as cause:
        advice = _LINES if cause.msg == "Extra data" or (line and cause.pos == len(text)) else _SYNTAX
        place = f"line {line or cause.lineno}, column {cause.colno}"
        raise ValueError(f"{path}, {place}: {cause.msg.removesuffix(' at')}. {advice}.") from None
    except (ValueError, TypeError, RecursionError) as cause:
        raise ValueError(f"{path}{f', line {line}' * bool(line)}: {cause}.") from None


def literal(text: str, port: Port) -> Array:
    """A value from the command line. Text needs no quotes there."""
    try:
        value = _DECODER.decode(text)
    except (ValueError, TypeError, RecursionError):
        value = text
    cells = np.array(text if port.dtype.numpy.hasobject and isinstance(value, int | float) else value, object)
    return parse(cells.ravel().tolist(), port).reshape(cells.shape)


class _Input:
    """One input's rows, each of which is a number, a text or nested lists of them. `place` is such as "a.json, row"."""

    def __init__(self, name: str, port: Port, place: str) -> None:
        self._name, self._port, self._place = name, port, place
        self._rows: list[Any] = []
        self._numbers: list[int] = []
        self._parts: list[Array] = []
        self.is_flat = False  # whether each row is a list of columns, to be given the input's shape

    def add(self, number: int, row: Any) -> None:
        if not (self._rows or self._parts):
            self._shape = np.array(row, object).shape
            self._most = CELLS_AT_ONCE // max(np.prod(self._shape, dtype=int).item(), 1) + 1
        elif len(self._rows) == self._most:
            self._flush()
        self._rows.append(row)
        self._numbers.append(number)

    def _refusal(self, row: int, cause: object) -> ValueError:
        return ValueError(f"{self._place} {self._numbers[row]}, for the input {self._name!r}: {cause}.")

    def _flush(self) -> None:
        cells = np.array(self._rows, object)
        for row, value in enumerate(self._rows if cells.shape[1:] != self._shape else ()):
            if (shape := np.array(value, object).shape) != self._shape:
                shapes = f"the row has the shape {shape_text(shape)}, but the first has {shape_text(self._shape)}"
                raise self._refusal(row, f"{shapes}. Pad it, or put it in its own file")
        try:
            values = parse(cells.ravel().tolist(), self._port).reshape(cells.shape)
            if self.is_flat:
                values = values.reshape(len(values), *columns.checked_row_shape(self._port, values[:1].size))
        except BadValue as fault:
            raise self._refusal(fault.index * len(cells) // cells.size, fault) from None
        except ValueError as cause:
            raise self._refusal(0, cause) from None
        self._parts.append(values)
        self._rows, self._numbers = [], []

    def array(self) -> Array:
        if not self._rows:
            raise ValueError(f"{self._place.rpartition(',')[0]} has no rows for the input {self._name!r}.")
        self._flush()
        return np.concatenate(self._parts)


class _Reader:
    def __init__(self, path: Path, unit: str, ports: Mapping[str, Port], chosen: columns.Chosen) -> None:
        self._path, self._unit, self._ports, self._chosen = path, unit, ports, chosen
        self._inputs = {name: _Input(name, port, f"{path}, {unit}") for name, port in ports.items()}
        self._layout, self._has_noted = functools.lru_cache(256)(self._new_layout), False

    def _new_layout(self, keys: tuple[str, ...]) -> dict[str, list[str]]:
        layout = columns.layout(keys, self._ports, self._chosen)
        if not self._has_noted:
            columns.note_unused(self._path, keys, layout.values())
            self._has_noted = True
        return {name: [keys[i] for i in positions] for name, positions in layout.items()}

    def _keys(self, record: Any, number: int | None = None) -> dict[str, list[str]]:
        """The keys of each input."""
        try:
            if not isinstance(record, dict):
                raise ValueError(f"{quoted(record)} has no keys to say which values are for {listed(self._ports)}")
            return self._layout(tuple(record))
        except ValueError as cause:
            raise ValueError(f"{self._path}{f', {self._unit} {number}' * bool(number)}: {cause}.") from None

    def rows(self, rows: Iterator[tuple[int, Any]]) -> dict[str, Array]:
        first, *others = self._inputs.values()
        for number, row in rows:
            if not (isinstance(row, dict) or others or self._chosen):
                first.add(number, row)
                continue
            for name, keys in self._keys(row, number).items():
                target, value = self._inputs[name], row[keys[0]]
                target.is_flat = not isinstance(value, list)
                target.add(number, [row[key] for key in keys] if len(keys) > 1 else value)
        return {name: x.array() for name, x in self._inputs.items()}

    def whole(self, value: Any) -> dict[str, Array]:
        """Reads a file that is one value."""
        while isinstance(value, dict) and (inner := self._wrapped(value)) is not None:
            value = inner
        if not isinstance(value, dict):
            return self.rows(enumerate(value if isinstance(value, list) else [value], 1))
        return {name: self._columns(name, keys, [value[x] for x in keys]) for name, keys in self._keys(value).items()}

    def _wrapped(self, value: dict[str, Any]) -> Any:
        """The data in an object such as {"instances": [...]} or {"rows": [{...}, ...], "count": 2}."""
        if any(columns.namesakes(name, value) for name in itertools.chain(self._ports, *self._chosen.values())):
            return None
        known = [x for key, x in value.items() if key in _WRAPPERS]
        records = [x for x in value.values() if isinstance(x, list) and x and isinstance(x[0], dict)]
        return found[0] if len(found := known or records) == 1 else None

    def _columns(self, name: str, keys: Sequence[str], members: Sequence[Any]) -> Array:
        """Columns are lists, or as pandas writes them, objects whose keys are the rows' labels."""
        labels = [len(x) if isinstance(x, list) else x.keys() if isinstance(x, dict) else None for x in members]
        for key, own in zip(keys, labels):
            if own != labels[0]:
                raise ValueError(f"{self._path}: {keys[0]!r} and {key!r} must have the same rows.")
        if isinstance(members[0], dict):
            members = [[x[label] for label in members[0]] for x in members]
        target, is_one = self._inputs[name], labels[0] is None
        target.is_flat = len(keys) > 1
        rows = [members] if is_one else zip(*members)
        for number, row in enumerate(rows, 1):
            target.add(number, list(row) if target.is_flat else row[0])
        is_scalar = is_one and not target.is_flat and not self._ports[name].shape.rank
        return target.array()[0, ...] if is_scalar else target.array()


def _lines(file: Any, path: Path) -> Iterator[tuple[int, Any]]:
    with progress(path.name, path.stat().st_size, "B") as bar:
        for number, line in enumerate(file, 1):
            bar.update(len(line))
            if not line.isspace():
                yield number, _decoded(line, path, number)


def read(path: Path, ports: Mapping[str, Port], chosen: columns.Chosen, encoding: str) -> dict[str, Array]:
    """The values of each of these inputs."""
    with path.open(encoding=encoding) as file:
        if path.suffix.lower() == ".json":
            return _Reader(path, "row", ports, chosen).whole(_decoded(file.read(), path))
        return _Reader(path, "line", ports, chosen).rows(_lines(file, path))
