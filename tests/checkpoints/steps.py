"""Lets a test act between any two changes to the file system."""

import contextlib
import os
from unittest import mock

from thalweg._engine.formats import files


@contextlib.contextmanager
def before_each_step(action):
    """Calls `action(name)` before each write, sync, link, rename and removal. Half of a write is a step too."""
    busy = []

    def announced(name, function):
        def call(*args, **kwargs):
            if not busy:
                busy.append(name)
                try:
                    action(name)
                finally:
                    busy.pop()
            return function(*args, **kwargs)

        return call

    write = announced("write", files.File.write)

    def in_halves(file, data):
        count = write(file, data[: len(data) // 2])
        file.flush()
        return count + write(file, data[len(data) // 2 :])

    patches = {name: announced(name, getattr(os, name)) for name in ("replace", "link", "remove")}
    with (
        mock.patch.multiple(os, fsync=announced("fsync", lambda descriptor: None), **patches),
        mock.patch.object(files.File, "write", in_halves),
    ):
        yield
