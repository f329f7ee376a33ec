"""Lists and parses Python files and notebooks."""

from __future__ import annotations

import ast
import json
import os
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_SKIPPED = ("__pycache__", "node_modules", "site-packages")
_PYTHON_CELLS = ("%%time", "%%capture", "%%prun", "%%writefile")  # other cell magics hold other languages
_TIMED = re.compile(r"^(\s*)%time(it)?\s+(-\w+\s*\d*\s+)*")
_IPYTHON = re.compile(r"^(\s*)([%!?]|[\w, ]+=\s*[%!]|[\w.]+\?+\s*$).*")
FAULTS = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)


class Layout(NamedTuple):
    locate: Callable[[int], tuple[int | None, int]]  # the cell, if any, and the line there
    problems: list[str]  # the cells that were left out


def sources_under(root: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """A file itself, or those under a folder that are not hidden or in an environment."""
    if not root.is_dir():
        yield root
    for folder, folders, names in os.walk(root, onerror=on_error) if root.is_dir() else ():
        marks = ("pyvenv.cfg", "conda-meta")
        kept = (x for x in folders if x[0] != "." and x not in _SKIPPED)
        folders[:] = sorted(x for x in kept if not any(os.path.exists(os.path.join(folder, x, y)) for y in marks))
        yield from (Path(folder, x) for x in sorted(names) if x.endswith((".py", ".ipynb")) and x[0] != ".")


def explained(fault: BaseException) -> str:
    if isinstance(fault, SyntaxError):
        return f"line {fault.lineno}: {fault.msg}"
    return fault.strerror if isinstance(fault, OSError) and fault.strerror else str(fault) or "it is nested too deeply"


def _parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # such as of bad escapes, which are not our business
        return ast.parse(source)


def _parse_cell(lines: list[str]) -> ast.Module:
    try:
        return _parse("\n".join(lines))
    except SyntaxError:
        first = next(line.strip() for line in lines if line.strip())
        if first.startswith("%%") and not first.startswith(_PYTHON_CELLS):
            return _parse("")
    plain, is_continued = [], False
    for line in lines:
        plain.append("" if is_continued else _IPYTHON.sub(r"\1pass", _TIMED.sub(r"\1", line)))
        is_continued = plain[-1] != line and line.endswith("\\")
    return _parse(textwrap.dedent("\n".join(plain)))


def _notebook(content: bytes) -> tuple[ast.Module, Layout]:
    """All cells as one module, in which each goes on counting the lines."""
    try:
        cells = [(x["cell_type"], "".join(x["source"])) for x in json.loads(content)["cells"]]
    except (LookupError, TypeError):
        raise ValueError("it is not a notebook of format 4") from None
    body, problems, places = [], [], list[tuple[int | None, int]]()
    for number, (kind, source) in enumerate(cells, 1):
        if kind == "code":
            lines = re.split(r"\r\n?|\n", source)
            try:
                body += ast.increment_lineno(_parse_cell(lines), len(places)).body
            except SyntaxError as fault:
                problems.append(f"cell {number}, {explained(fault)}")
            places += [(number, line + 1) for line in range(len(lines))]
    return ast.Module(body, []), Layout(lambda line: places[line - 1], problems)


def parse(path: Path) -> tuple[ast.Module, Layout]:
    """Raises one of FAULTS if the file can't be read as Python."""
    content = path.read_bytes()
    return _notebook(content) if path.suffix == ".ipynb" else (_parse(content), Layout(lambda line: (None, line), []))
