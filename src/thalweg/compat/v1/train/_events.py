"""Reading an event file."""

from collections.abc import Iterator
from typing import Any

from thalweg._engine.formats import files
from thalweg._engine.formats.messages import Event
from thalweg.compat.v1._records import tf_record_iterator


def summary_iterator(path: files.Name) -> Iterator[Any]:
    """The Events in a file. After it has stopped, it can go on if the file has grown."""
    return map(Event.FromString, tf_record_iterator(path))
