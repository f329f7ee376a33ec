"""Between nested Python lists of records, and a nested list for each of their fields."""

import itertools
from typing import Any


def layout(pyval: Any, rank: int | None = None) -> tuple[list[Any], list[Any]]:
    """The lengths of the lists, as `DynamicRaggedShape.from_lengths` takes them; and what the innermost ones hold."""
    lengths: list[Any] = []
    items = [pyval]
    while len(lengths) != rank and (items or rank) and all(isinstance(x, list | tuple) for x in items):
        lengths.append(tuple(map(len, items)) if lengths else len(pyval))
        items = list(itertools.chain.from_iterable(items))
    return lengths, items


def column(pyval: Any, name: str) -> Any:
    """The same lists, with one field of each record."""
    return pyval[name] if isinstance(pyval, dict) else [column(item, name) for item in pyval]


def records(outline: Any, columns: dict[str, Any], rank: int) -> Any:
    """The inverse of `column`. `outline` is any lists that are nested alike, since there may be no fields."""
    if not rank:
        return columns
    return [records(x, {name: rows[i] for name, rows in columns.items()}, rank - 1) for i, x in enumerate(outline)]
