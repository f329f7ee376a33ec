"""Decides which of a table's columns, or of a record's keys, make up each input. Position alone never decides."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from thalweg._cli._models.model import Port
from thalweg._cli._terminal import counted, listed, note, quoted

Chosen = Mapping[str, Sequence[str]]  # by input, the columns that --columns lists


class NoMatch(ValueError):
    """Some names don't say where an input is."""


def _plain(name: str) -> str:
    """A name without its case, spaces and punctuation, or the `:0` of a tensor."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name.removesuffix(":0")).casefold())


def namesakes(name: str, names: Iterable[str]) -> list[int]:
    """The positions of a name, or else of those that differ from it only in spelling."""
    names, plain = list(names), _plain(name)
    exact = [i for i, x in enumerate(names) if x == name]
    return exact or [i for i, x in enumerate(names) if plain and _plain(x) == plain]


def find(name: str, names: Sequence[str]) -> int | None:
    """The position of a name, if it has one."""
    if len(found := namesakes(name, names)) > 1:
        raise ValueError(f"{listed([names[i] for i in found])} could each be {name!r}. Rename or remove all but one")
    return found[0] if found else None


def row_shape(port: Port, width: int) -> tuple[int, ...] | None:
    """The shape that so many values in a row have for an input, if they fit it."""
    if (sizes := port.shape._dims) is None:
        return (width,) * (width != 1)
    # A row is one of a batch, or else all of a call. It is never several examples, unless they may be a waveform's.
    is_series = len(sizes) == 1 and not port.dtype.numpy.hasobject
    for shape in (sizes[1:], sizes) if is_series or None not in sizes else (sizes[1:],):
        known = math.prod(n for n in shape if n is not None)
        if width == known or (shape.count(None) == 1 and known and width % known == 0):
            return tuple(width // known if n is None else n for n in shape)
    return None


def _numbered(name: str, port: Port, header: Sequence[str], taken: Collection[int], any_stem: bool) -> list[int] | None:
    """Columns such as `x_0`, `x_1` and so on, in the order of their numbers."""
    families: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for position, title in enumerate(header):
        if position not in taken and (match := re.fullmatch(r"(.*?)(\d{1,9})\W*", title[-200:])):
            families[_plain(match[1])].append((int(match[2]), position))
    fitting = {}
    for stem, members in families.items():
        numbers, positions = zip(*sorted(members))
        is_complete = numbers[0] in (0, 1) and numbers == tuple(range(numbers[0], numbers[0] + len(numbers)))
        is_as_wide = len(numbers) > 1 and row_shape(port, len(numbers)) is not None
        if is_complete and (stem == _plain(name) or (any_stem and is_as_wide)):
            fitting[stem] = list(positions)
    return fitting.get(_plain(name)) or (fitting.popitem()[1] if len(fitting) == 1 else None)


def _listed_columns(name: str, titles: Sequence[str], header: Sequence[str]) -> list[int]:
    positions = {title: i for i, title in enumerate(header)} if len(set(header)) == len(header) else {}
    found = []
    for title in titles:
        if (position := positions[title] if title in positions else find(title, header)) is None:
            raise NoMatch(f"--columns names {title!r} for the input {name!r}, but the names here are {listed(header)}")
        found.append(position)
    return found


def layout(header: Sequence[str], ports: Mapping[str, Port], chosen: Chosen) -> dict[str, list[int]]:
    """For each input, the positions of its columns, in the order that it takes them."""
    own = {name: position for name in ports if (position := find(name, header)) is not None}
    found = {}
    for name, port in ports.items():
        if name in chosen:
            found[name] = _listed_columns(name, chosen[name], header)
        elif name in own:
            found[name] = [own[name]]
        elif positions := _numbered(name, port, header, own.values(), any_stem=len(ports) == 1):
            found[name] = positions
        else:
            example = quoted(f"{name}=A,B" if len(ports) > 1 else ",".join(filter(None, map(str.strip, header))))
            raise NoMatch(
                f"none of the names {listed(header)} is that of the input {name!r}, which is {port}. Rename a column, "
                f"or list the input's in the order that it takes them, as in --columns {example}"
            )
    check_distinct({name: x for name, x in found.items() if name not in chosen}, header)
    return found


def check_distinct(found: Mapping[str, Sequence[int]], names: Sequence[str]) -> None:
    """Raises if loose spelling has given one column or array to two inputs, such as `x_1` and `x1`."""
    owners: dict[int, str] = {}
    for name, positions in found.items():
        for position in positions:
            if (owner := owners.setdefault(position, name)) != name:
                raise ValueError(
                    f"{names[position]!r} could be for the input {owner!r} or {name!r}. Give each its exact name"
                )


def checked_row_shape(port: Port, width: int) -> tuple[int, ...]:
    if (shape := row_shape(port, width)) is None:
        is_open = port.shape.rank and port.shape[0] is None and width > 1
        advice = ". If each row is all of a call, fix the first size with --shape" if is_open else ""
        raise ValueError(f"a row of {counted(width, 'value')} doesn't fit {port}{advice}")
    return shape


def note_unused(path: object, header: Sequence[str], used: Iterable[Iterable[int]]) -> None:
    taken = {position for positions in used for position in positions}
    if unused := [title for position, title in enumerate(header) if position not in taken and title.strip()]:
        note(f"{listed(unused)} in {path} {'is' if len(unused) == 1 else 'are'} not used.")
