"""What the commands print: tables for people, JSON for programs, and notes and progress on standard error."""

import contextlib
import json
import sys
import types
from collections.abc import Collection, Iterable, Sequence
from typing import Any

_QUIET_SECONDS = 1.0  # before a job counts as long


def printable(text: str) -> str:
    """Text from a file, with escapes for the characters that a terminal or a picture would obey."""
    return text if text.isprintable() else "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


def note(text: str) -> None:
    """Tells the user of a choice that was made for them."""
    print(f"Note: {printable(text)}", file=sys.stderr)


def listed(names: Collection[Any], most: int = 12) -> str:
    """The first few of some names, quoted, for a message."""
    shown = ", ".join(quoted(name) for name, _ in zip(names, range(most)))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown or "none"


def quoted(value: Any) -> str:
    """The start of a value's repr."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size(count: int) -> str:
    """A number of bytes, in the unit that suits it."""
    power = min(max(len(str(count)) - 1, 0) // 3, 4)
    return f"{count / 1000**power:.1f} {' kMGT'[power]}B" if power else f"{count} B"


def print_table(rows: Iterable[Sequence[Any]], right: Collection[int] = (), indent: str = "  ") -> None:
    """Lines up the columns, of which some are aligned to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        padded = (x.rjust(width) if i in right else x.ljust(width) for i, (x, width) in enumerate(zip(row, widths)))
        print(indent + "  ".join(padded).rstrip())


def print_json(report: Any) -> None:
    print(json.dumps(report, indent=2, allow_nan=False))


def progress(title: str, total: int | None, unit: str) -> Any:
    """A bar that appears if standard error is a terminal and the work is long. Use it in a `with` statement."""
    if not sys.stderr.isatty():
        return contextlib.nullcontext(types.SimpleNamespace(update=lambda count=1: None))
    from tqdm import tqdm

    options: dict[str, Any] = {"unit_scale": total is None or total >= 10_000, "delay": _QUIET_SECONDS, "leave": False}
    return tqdm(desc=printable(title), total=total, unit=unit, **options)
