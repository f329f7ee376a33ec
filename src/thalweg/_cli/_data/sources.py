"""Finds the data for each input among the command's files. Text is read at once, so a bad line stops no long job."""

from __future__ import annotations

import argparse
import os
import tokenize
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from thalweg._cli import _options
from thalweg._cli._data import columns, records, tables
from thalweg._cli._data.casting import BadValue
from thalweg._cli._models.model import Port, shape_text
from thalweg._cli._terminal import counted, listed, note
from thalweg._engine.base.arrays import Array

_SUFFIXES = {
    "numpy": (".npy", ".npz"),
    "csv": (".csv", ".tsv", ".txt"),
    "json": (".json", ".jsonl", ".ndjson"),
    "image": (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"),
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes}
_DAMAGE = (ValueError, EOFError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error, RuntimeError)


class Source(NamedTuple):
    """One input's data: an array, or images that have a `shape` and can be sliced like one."""

    data: Any
    paths: Sequence[Path]
    labels: Sequence[str] = ()  # of the rows, if each is a file

    @property
    def origin(self) -> str:
        return str(self.paths[0]) + f" and {counted(len(self.paths) - 1, 'more file')}" * (len(self.paths) > 1)


def _named(name: str, ports: Mapping[str, Port]) -> str | None:
    found = columns.namesakes(name, ports)
    return list(ports)[found[0]] if len(found) == 1 else None


def _required_name(name: str, ports: Mapping[str, Port]) -> str:
    if (found := _named(name, ports)) is None:
        raise ValueError(f"There is no input {name!r}; the inputs are {listed(ports)}.")
    return found


def constants(settings: Sequence[tuple[str, str]], ports: Mapping[str, Port]) -> dict[str, Array]:
    """The values that --set gives."""
    found = {}
    for spelling, text in settings:
        port = ports[name := _required_name(spelling, ports)]
        try:
            found[name] = value = records.literal(text, port)
        except BadValue as fault:
            raise ValueError(f"--set {spelling}: {fault}.") from None
        if not port.shape.is_compatible_with(value.shape):
            raise ValueError(f"--set {spelling} has the shape {shape_text(value.shape)}, but the input is {port}.")
    return found


def _files(path: Path) -> list[Path]:
    """A file, or the images in a folder."""
    if path.is_dir():
        found = sorted(x for x in path.iterdir() if x.suffix.lower() in _SUFFIXES["image"] and x.name[0] != ".")
        if not found:
            raise ValueError(f"The folder {path} has no images directly in it. Name the files themselves.")
        return found
    if path.suffix.lower() not in _KINDS:
        raise ValueError(f"{path} doesn't end in one of {', '.join(_KINDS)}. Save it as one of those, or rename it.")
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    return [path]


def _load(path: Path, read: Any) -> Any:
    try:
        return read()
    except _DAMAGE as cause:
        if "object" in str(cause).lower():
            advice = "Save numbers or text, as in numpy.array(x, 'float32')"
            raise ValueError(f"{path} is not a plain NumPy array, and pickles are never read. {advice}.") from None
        raise ValueError(f"{path} is damaged or cut short: {cause}.") from None


def _only(path: Path, ports: Mapping[str, Port]) -> str:
    if len(ports) > 1:
        advice = f"Say which, as in {next(iter(ports))}={path}, and give the others likewise or with --set"
        raise ValueError(f"{path} holds one input, but the model needs {listed(ports)}. {advice}.")
    return next(iter(ports))


def _numpy(path: Path, ports: Mapping[str, Port]) -> dict[str, Array]:
    loaded = _load(path, lambda: np.load(path, mmap_mode="r", allow_pickle=False))
    if isinstance(loaded, np.ndarray):
        return {_only(path, ports): np.asarray(loaded)}
    with loaded:
        keys = [name.removesuffix(".npy") for name in loaded.zip.namelist() if name.endswith(".npy")]
        places = {name: [0] if len(keys) == len(ports) == 1 else columns.namesakes(name, keys) for name in ports}
        for name, found in places.items():
            if len(found) != 1:
                raise ValueError(f"{path} needs one array called {name!r}, after the input, but holds {listed(keys)}.")
        try:
            columns.check_distinct(places, keys)
        except ValueError as cause:
            raise ValueError(f"{path}: {cause}.") from None
        columns.note_unused(path, keys, places.values())
        return {name: _load(path, lambda i=i: np.asarray(loaded[keys[i]])) for name, [i] in places.items()}


def _as_rows(array: Array, port: Port) -> Array:
    """One example as a batch of one, and a vector as a column where each example is one number."""
    sizes = port.shape._dims
    if array.ndim == 1 and sizes and set(sizes[1:]) == {1}:
        return array.reshape(len(array), *[1] * len(sizes[1:]))
    is_example = sizes and sizes[0] in (None, 1) and port.shape[1:].is_compatible_with(array.shape)
    return array[None] if is_example else array


def _joined(parts: Sequence[Array], paths: Sequence[Path], port: Port) -> Array:
    parts = [_as_rows(x, port) for x in parts]
    if len(parts) == 1:
        return parts[0]
    for path, part in zip(paths, parts):
        if part.shape[1:] != parts[0].shape[1:] or (part.dtype.kind, part.ndim) != (parts[0].dtype.kind, parts[0].ndim):
            first, other = (f"{x.dtype} {shape_text(x.shape)}" for x in (parts[0], part))
            raise ValueError(f"{path} is {other}, so it can't follow {paths[0]}, which is {first}. Run each by itself.")
    # An input with no batch axis takes each file in a call of its own.
    is_whole = port.shape.rank is not None and (not port.shape.rank or port.shape[0] not in (None, 1))
    return (
        np.stack(parts)
        if not parts[0].ndim or (is_whole and parts[0].ndim == port.shape.rank)
        else np.concatenate(parts)
    )


def _chosen_columns(lists: Sequence[str], ports: Mapping[str, Port], open_inputs: Sequence[str]) -> columns.Chosen:
    chosen = {}
    for text in lists:
        spelling, _, titles = text.partition("=")
        if not (titles and (name := _named(spelling, ports))):
            if len(open_inputs) != 1:
                raise ValueError(f"--columns must start with one of the inputs {listed(ports)} and '='.")
            name, titles = open_inputs[0], text
        chosen[name] = _options.names(titles)
    return chosen


def _read_group(
    paths: Sequence[Path], ports: Mapping[str, Port], chosen: columns.Chosen, options: argparse.Namespace
) -> dict[str, Source]:
    """Files that give the same inputs, one after another."""
    kinds, chosen = [_KINDS[x.suffix.lower()] for x in paths], {name: x for name, x in chosen.items() if name in ports}
    if "image" in kinds:
        if other := next((path for path, kind in zip(paths, kinds) if kind != "image"), None):
            raise ValueError(f"{other} is among images. If it is for another input, write INPUT={other}.")
        from thalweg._cli._data.images import Encoded, Pixels

        port = ports[name := _only(paths[0], ports)]
        images = Encoded(paths, port) if port.dtype.numpy.hasobject else Pixels(paths, name, port, options)
        return {name: Source(images, paths, list(map(str, paths)))}
    if options.pixels or options.resize:
        note(f"--pixels and --resize are only for images, so the values in {paths[0]} are used as they are.")
    if chosen and "numpy" in kinds:
        raise ValueError(f"--columns is only for CSV and JSON, which {paths[kinds.index('numpy')]} is not.")
    readers = {
        "numpy": lambda path: _numpy(path, ports),
        "json": lambda path: records.read(path, ports, chosen, options.encoding),
        "csv": lambda path: tables.read(path, ports, chosen, options),
    }
    parts = []
    for kind, path in zip(kinds, paths):
        try:
            parts.append(readers[kind](path))
        except UnicodeError as cause:
            advice = "Save it as UTF-8, or pass --encoding, such as cp1252 or utf-16"
            raise ValueError(f"{path} is not text in this encoding: {cause}. {advice}.") from None
    return {name: Source(_joined([x[name] for x in parts], paths, port), paths) for name, port in ports.items()}


def read(options: argparse.Namespace, ports: Mapping[str, Port], settled: Mapping[str, Any]) -> dict[str, Source]:
    """The data of all inputs that are neither `settled` nor optional, and of the optional ones that files name."""
    groups: dict[str | None, list[Path]] = defaultdict(list)
    for text in options.data:
        spelling, equals, path = text.partition("=")
        is_named = equals and not os.path.exists(text) and (_named(spelling, ports) or os.path.exists(path))
        groups[_required_name(spelling, ports) if is_named else None] += _files(
            Path(os.path.expanduser(path if is_named else text))
        )
    if twice := [name for name in settled if name in groups]:
        raise ValueError(f"The input {twice[0]!r} is given both by a file and by --set.")
    rest = {name: x for name, x in ports.items() if name not in groups and name not in settled and not x.optional}
    if rest and None not in groups:
        name = next(iter(rest))
        raise ValueError(
            f"The input {name!r}, which is {rest[name]}, has no data. Give {name}=FILE or --set {name}=JSON."
        )
    if None in groups and not rest:
        raise ValueError(f"No input is left for {groups[None][0]}. The model's are {listed(ports)}.")
    chosen = _chosen_columns(options.columns, ports, [*rest, *filter(None, groups)])
    sources: dict[str, Source] = {}
    for key, paths in groups.items():
        sources |= _read_group(paths, rest if key is None else {key: ports[key]}, chosen, options)
    return sources
