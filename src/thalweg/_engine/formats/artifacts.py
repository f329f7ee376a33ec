"""Tells whatever keeps a record of it that a checkpoint or SavedModel has been made or used."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from thalweg._engine.formats.paths import Name

MADE, USED = "made", "used"
_PART = re.compile(r"_temp(_\w+)?[/\\]part(-\d{5}-of)?-\d{5}$")  # a shard that is about to be merged

Entries = Mapping[bytes, Any]  # a bundle's BundleEntryProtos, by key
Listener = Callable[[str, Name, Entries | None], None]

FINDERS: list[Callable[[], Listener | None]] = []  # each gives the listener for the calling thread, if it has one


def reporter() -> Callable[..., None]:
    """`report`, for work that the calling thread hands to another."""
    listeners = [listener for find in FINDERS if (listener := find())]

    def report(role: str, path: Name, entries: Entries | None = None) -> None:
        for listener in listeners:
            if not _PART.search(os.fsdecode(path)):
                listener(role, path, entries)

    return report


def report(role: str, path: Name, entries: Entries | None = None) -> None:
    """Reports a prefix or a model's folder. A bundle's `entries` say what it held, even if it has been replaced."""
    reporter()(role, path, entries)
