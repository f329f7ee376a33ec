"""Limits on the files that a loaded model may use. `files` enforces them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from thalweg._engine.base import errors
from thalweg._engine.formats.paths import Name, is_inside, is_local, path_of, resolved


class Access(NamedTuple):
    """What a loaded model may do with files. By default, that is to read under `folders`, which may be URLs.

    `outside` opens all local paths to it, and with `remote` all URLs too. `write` lets it change what it may read.
    """

    folders: tuple[str, ...]
    write: bool = False
    outside: bool = False
    remote: bool = False
    advice: str = ""  # tells the user how to allow more
    origin: str = ""  # if the first folder is made of links, the local folder that they lead into

    def _covers(self, name: Name) -> bool:
        is_open = self.outside and (self.remote or is_local(name))
        return is_open or any(is_inside(name, folder) for folder in self.folders)

    def _is_linked(self, path: str) -> bool:
        """Whether a name in the first folder leads to a file of `origin`, or to the same path under that."""
        if not self.origin:
            return False
        inner, target = os.path.relpath(path, self.folders[0]), resolved(path)
        is_beside = os.path.dirname(target) == self.origin and os.path.isfile(target)
        is_own = inner.split(os.sep)[0] != os.pardir
        return is_own and (is_beside or target == os.path.join(self.origin, inner))

    def check(self, name: Name, writing: bool = False) -> None:
        """Raises PermissionDeniedError unless this use of a file is allowed."""
        local = is_local(name)
        if writing and not self.write:
            cause = "write files"
        elif self._covers(name) or (local and not writing and self._is_linked(path_of(name))):
            return
        else:
            cause = "use files outside its folder" if local or self.remote else "open remote URLs"
        message = f"A loaded model may not {cause}, but this one asked for {path_of(name)!r}. {self.advice}"
        raise errors.PermissionDeniedError(None, None, message.rstrip())


_restrictions: ContextVar[tuple[Access, ...]] = ContextVar("restrictions", default=())


def restrictions() -> tuple[Access, ...]:
    """What is in force. Work that is put off, or handed to another thread, must take it along to `restricted`."""
    return _restrictions.get()


@contextlib.contextmanager
def restricted(*accesses: Access) -> Iterator[None]:
    """Holds the block, in this thread, to these limits as well as those already in force."""
    token = _restrictions.set(tuple(dict.fromkeys((*_restrictions.get(), *accesses))))
    try:
        yield
    finally:
        _restrictions.reset(token)
