"""Reads JSON and JSON lines, as records or as columns."""

from __future__ import annotations

import base64
import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thalweg._cli._data import columns
from thalweg._cli._data.casting import BadValue, Collector, parse
from thalweg._cli._data.text import check_decoded, open_text
from thalweg._cli._models.model import Port, shape_text
from thalweg._cli._terminal import listed, progress, quoted
from thalweg._engine.base.arrays import Array

Item = tuple[int, Any]  # where a value starts in the text, and the value
_SPACE = re.compile(r"[ \t\r\n]*")
_LIST_OF_OBJECTS = re.compile(r'\s*\[\s*\{(?!\s*"b64")')
_WRAPPERS = ("instances", "inputs")  # as in a request to TensorFlow Serving
_SYNTAX = "JSON has double quotes, and no comments or trailing commas"


def _object(pairs: list[tuple[str, Any]]) -> Any:
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {quoted(max(keys, key=keys.count))} is there twice")
    return base64.b64decode(found["b64"], validate=True) if list(found) == ["b64"] else found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def literal(text: str, port: Port) -> Array:
    """A value from the command line. Text needs no quotes there."""
    try:
        value = _DECODER.decode(text)
    except (ValueError, TypeError, RecursionError):
        value = text
    cells = np.array(text if port.dtype.numpy.hasobject and isinstance(value, int | float) else value, object)
    return parse(cells.ravel().tolist(), port).reshape(cells.shape)


class _Document:
    """JSON whose outermost lists are decoded an item at a time, since Python's objects would be many times its size."""

    def __init__(self, text: str, path: Path) -> None:
        self.text, self.path, self.position = text, path, 0

    def place(self, position: int) -> str:
        return f"{self.path}, line {self.text.count(chr(10), 0, position) + 1}"

    def _refusal(self, position: int, cause: str) -> ValueError:
        near = self.text[position : position + 30].partition("\n")[0].strip()
        return ValueError(f"{self.place(position)}: {cause}, {f'at {near!r}' if near else 'at its end'}. {_SYNTAX}.")

    def peek(self) -> str:
        """The next character that is not white space."""
        self.position = _SPACE.match(self.text, self.position).end()  # type: ignore[union-attr]
        return self.text[self.position : self.position + 1]

    def _take(self, allowed: str) -> str:
        if not (found := self.peek()) or found not in allowed:
            raise self._refusal(self.position, f"expecting {' or '.join(map(repr, allowed))}")
        self.position += 1
        return found

    def item(self) -> Item:
        self.peek()
        try:
            value, end = _DECODER.raw_decode(self.text, start := self.position)
        except json.JSONDecodeError as cause:
            raise self._refusal(cause.pos, cause.msg.lower().removesuffix(" at")) from None
        except (ValueError, TypeError, RecursionError) as cause:
            raise ValueError(f"{self.place(self.position)}: {cause}.") from None
        self.position = end
        return start, value

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of a list or an object, for the caller to read it."""
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def items(self) -> Iterator[Item]:
        return (self.item() for _ in self._members("[", "]"))

    def outline(self) -> Any:
        """The next value, with a `_List` for each list that isn't inside another."""
        if self.peek() == "[":
            start = self.position
            return _List(self, start, sum(1 for _ in self.items()))
        if self.peek() != "{":
            return self.item()[1]
        start, pairs = self.position, []
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._refusal(self.position, "expecting a key")
            key = self.item()[1]
            self._take(":")
            pairs.append((key, self.outline()))
        try:
            return _object(pairs)
        except (ValueError, TypeError) as cause:
            raise ValueError(f"{self.place(start)}: {cause}.") from None


class _List:
    def __init__(self, document: _Document, start: int, length: int) -> None:
        self._document, self._start, self.length = document, start, length

    def __iter__(self) -> Iterator[Item]:
        reader = _Document(self._document.text, self._document.path)
        reader.position = self._start
        return reader.items()


class _Input:
    """One input's rows, each of which is a number, a text or nested lists of them."""

    def __init__(self, name: str, port: Port, document: _Document) -> None:
        self._name, self._port, self._document = name, port, document
        self._collector, self._rows = Collector(port, self._place), 0
        self._shape: tuple[int, ...] | None = None
        self._arranged: tuple[int, ...] | None = None  # the shape of a row that is made of columns

    def _place(self, mark: tuple[int, int, Sequence[str]], index: int = -1) -> str:
        position, row, keys = mark
        key = f", key {quoted(keys[index if len(keys) > 1 else 0])}" if keys and index >= 0 else ""
        return f"{self._document.place(position)}, row {row}{key}"

    def add(self, position: int, values: Sequence[Any], keys: Sequence[str] = (), is_record: bool = False) -> None:
        """Adds a row: one value of any shape, or else several numbers that make up a row together."""
        self._rows += 1
        mark, shape = (position, self._rows, keys), (len(values),) * (len(values) != 1)
        if isinstance(values[0], list) and not shape:
            nested = np.array(values[0], object)
            values, shape = nested.reshape(-1).tolist(), nested.shape
        if self._shape is None:
            self._shape = shape
            if len(keys) > 1 or (is_record and not shape):
                self._arranged = columns.row_shape(self._port, len(values))
        if shape != self._shape:
            shapes = f"has the shape {shape_text(shape)}, but the first has {shape_text(self._shape)}"
            raise ValueError(
                f"{self._place(mark)}: the row of {self._name!r} {shapes}. Pad it, or put it in its own file."
            )
        self._collector.add(values, mark)

    def array(self) -> Array:
        if self._shape is None:
            raise ValueError(f"{self._document.path} has no rows for the input {self._name!r}.")
        return self._collector.array(self._shape if self._arranged is None else self._arranged)


class _Reader:
    def __init__(self, document: _Document, ports: Mapping[str, Port], chosen: columns.Chosen) -> None:
        self._document, self._ports, self._chosen = document, ports, chosen
        self._inputs = {name: _Input(name, port, document) for name, port in ports.items()}
        self._layout = functools.lru_cache(256)(self._new_layout)
        self._has_noted = False

    def _new_layout(self, keys: tuple[str, ...]) -> dict[str, list[str]]:
        layout = columns.layout(keys, self._ports, self._chosen)
        if not self._has_noted:
            columns.note_unused(self._document.path, keys, layout.values())
            self._has_noted = True
        return {name: [keys[i] for i in positions] for name, positions in layout.items()}

    def _keys(self, position: int, record: Mapping[str, Any]) -> dict[str, list[str]]:
        try:
            return self._layout(tuple(record))
        except ValueError as cause:
            raise ValueError(f"{self._document.place(position)}: {cause}.") from None

    def rows(self, items: Iterable[Item]) -> None:
        with progress(self._document.path.name, len(self._document.text), "B") as bar:
            done = 0
            for position, row in items:
                bar.update(position - done)
                done = position
                if isinstance(row, dict):
                    for name, keys in self._keys(position, row).items():
                        self._inputs[name].add(position, [row[key] for key in keys], keys, is_record=True)
                elif len(self._inputs) == 1 and not self._chosen:
                    next(iter(self._inputs.values())).add(position, [row])
                else:
                    needs = f"is not an object, whose keys would say which values are those of {listed(self._ports)}"
                    raise ValueError(f"{self._document.place(position)}: {quoted(row)} {needs}.")

    def whole(self, value: Any) -> dict[str, Array]:
        """Reads a file that is one value."""
        while isinstance(value, dict) and (inner := self._wrapped(value)) is not None:
            value = inner
        if not isinstance(value, dict):
            self.rows(value if isinstance(value, _List) else [(0, value)])
            return self.arrays()
        scalars = {}
        for name, keys in self._keys(0, value).items():
            members = [value[key] for key in keys]
            if (
                self._ports[name].shape.rank in (0, None)
                and len(keys) == 1
                and not isinstance(members[0], _List | dict)
            ):
                scalars[name] = self._scalar(keys[0], members[0], self._ports[name])
                del self._inputs[name]
                continue
            for row in zip(*self._columns(keys, members)):
                self._inputs[name].add(row[0][0], [cell for _, cell in row], keys)
        return self.arrays() | scalars

    def _wrapped(self, value: dict[str, Any]) -> Any:
        """The data in an object such as {"instances": [...]} or {"rows": [{...}, ...], "count": 2}."""
        names = [*self._ports, *itertools.chain(*self._chosen.values())]
        known = [x for key, x in value.items() if key in _WRAPPERS and isinstance(x, _List | dict)]
        if any(columns.namesakes(name, value) for name in names):
            return None
        records = [x for x in value.values() if isinstance(x, _List) and isinstance(next(iter(x), (0, 0))[1], dict)]
        return found[0] if len(found := known or records) == 1 else None

    def _scalar(self, key: str, value: Any, port: Port) -> Array:
        try:
            return parse([value], port).reshape(())
        except BadValue as fault:
            raise ValueError(f"{self._document.path}, key {quoted(key)}: {fault}.") from None

    def _columns(self, keys: Sequence[str], members: Sequence[Any]) -> list[Iterable[Item]]:
        """Columns are lists, or as pandas writes them, objects whose keys are the rows' labels."""
        kinds = [x.length if isinstance(x, _List) else list(x) if isinstance(x, dict) else None for x in members]
        for key, kind in zip(keys, kinds):
            if kind != kinds[0]:
                raise ValueError(f"{self._document.path}: {keys[0]!r} and {key!r} must have the same rows.")
        return [x if isinstance(x, _List) else _loose(x.values() if isinstance(x, dict) else [x]) for x in members]

    def arrays(self) -> dict[str, Array]:
        return {name: x.array() for name, x in self._inputs.items()}


def _loose(values: Iterable[Any]) -> Iterator[Item]:
    return ((0, [x for _, x in value] if isinstance(value, _List) else value) for value in values)


def read(path: Path, ports: Mapping[str, Port], chosen: columns.Chosen, encoding: str) -> dict[str, Array]:
    """The values of each of these inputs."""
    with open_text(path, encoding) as file:
        document = _Document(check_decoded(file.read(), path), path)
    if not document.peek():
        raise ValueError(f"{path} is empty.")
    reader = _Reader(document, ports, chosen)
    if path.suffix.lower() not in (".jsonl", ".ndjson") or _LIST_OF_OBJECTS.match(document.text):
        try:
            value = document.outline()
        except RecursionError:
            raise ValueError(f"{path} is nested too deeply.") from None
        if not document.peek():
            return reader.whole(value)
    document.position = 0
    reader.rows(document.item() for _ in iter(document.peek, ""))
    return reader.arrays()
