"""Starts a script that has flags."""

import sys
from collections.abc import Callable
from typing import Any

from absl import app as _app

from thalweg._listing import listing
from thalweg.compat.v1 import flags

__dir__ = listing(__name__, "flags")


def run(main: Callable[..., Any] | None = None, argv: list[str] | None = None) -> None:
    """Parses the known flags, calls `main` (by default the script's) with the rest, and exits with its result."""
    _app.run(main or sys.modules["__main__"].main, argv, flags_parser=lambda words: flags.FLAGS(words, known_only=True))
