"""Draws a model's graph, through Graphviz."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from thalweg._cli._models.model import Box
from thalweg._cli._terminal import printable
from thalweg._engine.formats import files

_MOST_BOXES = 5000  # beyond which Graphviz may take hours
_LONGEST_LINE = 60
_COLOURS = {"input": "#cfe8cf", "output": "#cfe0f5", "op": "#f4f4f4", "unsupported": "#f5b5b0"}
# Inside quotes, Graphviz still obeys backslashes and HTML's entities.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(lines: Sequence[str]) -> str:
    cut = (x if len(x) <= _LONGEST_LINE else f"...{x[-_LONGEST_LINE:]}" for x in map(printable, lines))
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in cut) + '"'


def _dot(boxes: Sequence[Box]) -> bytes:
    lines = [
        "digraph model {",
        "  graph [ranksep=0.25]",
        '  node [shape=box, style="filled,rounded", color="#888888", fontname=Helvetica, fontsize=11]',
        '  edge [color="#888888", fontcolor="#555555", fontname=Helvetica, fontsize=9, arrowsize=0.7]',
    ]
    for number, box in enumerate(boxes):
        text = [*box.lines, "(can't run)"] if box.role == "unsupported" else box.lines
        lines.append(f'  n{number} [label={_label(text)}, fillcolor="{_COLOURS[box.role]}"]')
        lines += [f"  n{source} -> n{number} [label={_label([f' {label}'])}]" for source, label in box.sources]
    return "\n".join([*lines, "}\n"]).encode()


def draw(boxes: Sequence[Box], path: Path) -> None:
    """Writes DOT text, or the picture that the suffix names."""
    content, kind = _dot(boxes), path.suffix.lower()[1:]
    if kind != "dot":
        if (program := shutil.which("dot")) is None:
            raise FileNotFoundError(
                f"A .{kind} picture needs Graphviz's program `dot`. Install it, or name a .dot file."
            )
        if len(boxes) > _MOST_BOXES:
            raise ValueError(
                f"The graph has {len(boxes):,} ops, and a picture at most {_MOST_BOXES:,}. Name a .dot file."
            )
        drawn = subprocess.run([program, f"-T{kind}"], input=content, capture_output=True)
        if drawn.returncode:
            raise ValueError(f"Graphviz failed: {' '.join(drawn.stderr.decode(errors='replace').split())}")
        content = drawn.stdout
    files.write(path, content, follow=True)
