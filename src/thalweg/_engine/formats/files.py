"""The one way to files: local paths, `ram://` and any fsspec URL, with failures as `tf.errors`.

Inside `restricted`, every function here keeps to an `Access`. Callers get `paths` and `access` through this module.
"""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import os
import re
import threading
import weakref
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from thalweg._engine.base import arrays, errors
from thalweg._engine.formats import file_systems, paths
from thalweg._engine.formats.access import Access as Access, restricted as restricted, restrictions as restrictions
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.formats.file_systems import LOCAL, Status
from thalweg._engine.formats.paths import (
    Name as Name,
    absolute as absolute,
    is_inside as is_inside,
    is_local as is_local,
    join as join,
    path_of as path_of,
    resolved as resolved,
)

_WILDCARD = re.compile(r"[*?\[\\]")
_PIECE = 8 << 20

_BY_ERRNO: dict[int | None, type[errors.OpError]] = {
    **dict.fromkeys((errno.ENOTEMPTY, errno.EBUSY, errno.ELOOP, errno.EPIPE), errors.FailedPreconditionError),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM), errors.ResourceExhaustedError),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), errors.ResourceExhaustedError),
    **dict.fromkeys((errno.EINVAL, errno.ENAMETOOLONG, errno.ESPIPE), errors.InvalidArgumentError),
    errno.EROFS: errors.PermissionDeniedError,
    errno.EXDEV: errors.UnimplementedError,
}
# By name, since the packages of some are optional.
_BY_CLASS: dict[str, type[errors.OpError]] = {
    "FileNotFoundError": errors.NotFoundError,
    "FileExistsError": errors.AlreadyExistsError,
    "PermissionError": errors.PermissionDeniedError,
    "IsADirectoryError": errors.FailedPreconditionError,
    "NotADirectoryError": errors.FailedPreconditionError,
    "NotImplementedError": errors.UnimplementedError,
    "ValueError": errors.InvalidArgumentError,
    "MemoryError": errors.ResourceExhaustedError,
    "ConnectionError": errors.UnavailableError,
    "TimeoutError": errors.DeadlineExceededError,
    "NoCredentialsError": errors.UnauthenticatedError,
}


def _translated(problem: Exception, action: str, name: str) -> errors.OpError:
    """The class of `tf.errors` that stands for a file system's failure."""
    if isinstance(problem, errors.OpError):
        return problem
    kinds = (_BY_CLASS[base.__name__] for base in type(problem).__mro__ if base.__name__ in _BY_CLASS)
    kind = _BY_ERRNO.get(getattr(problem, "errno", None)) or next(kinds, errors.UnknownError)
    cause = getattr(problem, "strerror", None) or f"{type(problem).__name__}: {problem}"
    return kind(None, None, f"Can't {action} {name!r}: {cause.rstrip('.')}.")


@contextlib.contextmanager
def _at(name: Name, action: str, writing: bool = False) -> Iterator[tuple[Any, str]]:
    """Gives a name's file system and its path there, if access is allowed, and translates the block's failures."""
    path = path_of(name)
    try:
        for access in restrictions():
            access.check(path, writing)
        scheme = paths.SCHEME.match(path)
        yield file_systems.plugin(scheme[1], path) if scheme else (LOCAL, path)
    except Malformed:
        raise
    except Exception as problem:
        raise _translated(problem, action, path) from None


class File:
    """A buffered binary stream, and a context manager that closes it."""

    def __init__(self, stream: Any, name: Name, action: str) -> None:
        self._stream, self.name, self._action = stream, path_of(name), action

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._stream, method)(*arguments)
        except TypeError:
            raise
        except Exception as problem:
            raise _translated(problem, self._action, self.name) from None

    def read(self, size: int = -1) -> bytes:
        """`size` bytes, or fewer at the end, or all that are left. A size past the end allocates nothing extra."""
        if size <= _PIECE:
            return self._call("read", max(size, -1))
        pieces = []
        while size and (piece := self._call("read", min(size, _PIECE))):
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def readinto(self, buffer: Any) -> int:
        """Fills a buffer, unless the file ends first, and returns the number of bytes read."""
        return self._call("readinto", buffer)

    def readline(self) -> bytes:
        return self._call("readline")

    def write(self, data: Any) -> int:
        """Writes all of a contiguous buffer."""
        return self._call("write", data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._call("seek", offset, whence)

    def tell(self) -> int:
        return self._call("tell")

    def size(self) -> int:
        """The length of a file that is open for reading."""
        here, end = self.tell(), self.seek(0, os.SEEK_END)
        self.seek(here)
        return end

    def read_range(self, offset: int, size: int) -> np.ndarray:
        """Some bytes, in a new and aligned uint8 vector. Raises Malformed, before allocating, if they aren't there."""
        if min(offset, size) < 0 or offset + size > self.size():
            raise Malformed(f"it takes {size} bytes, but the file is truncated at {self.size()}")
        raw = arrays.empty((size,), np.dtype(np.uint8))
        self.seek(offset)
        if size and self.readinto(raw.data) != size:
            raise Malformed("the file was truncated while being read")
        return raw

    def flush(self) -> None:
        self._call("flush")

    def close(self) -> None:
        self._call("close")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_file(name: Name, mode: str = "rb") -> File:
    """Opens a file as "rb", "wb" or "ab". Writing is in place: see `replacing` for the safe way."""
    action = "read" if mode == "rb" else "write"
    with _at(name, action, mode != "rb") as (system, path):
        return File(system.open(path, mode), name, action)


def read(name: Name) -> bytes:
    """A file's contents."""
    with _at(name, "read") as (system, path), system.open(path, "rb") as stream:
        return stream.read()


@contextlib.contextmanager
def replacing(name: Name, durable: bool = True, follow: bool = False) -> Iterator[File]:
    """Gives a stream whose contents replace a file when the block ends well. Makes missing directories.

    Readers see all of the old contents or all of the new, and so, if it is `durable`, does a machine that lost power.
    A symbolic link is itself replaced, since its target may be another model's, unless asked to `follow` it.
    """
    with contextlib.ExitStack() as stack:
        with _at(name, "write", True) as (system, path):
            stream = stack.enter_context(system.replacing(path, durable, follow))
        try:
            yield File(stream, name, "write")
        except BaseException as problem:
            with contextlib.suppress(OSError):  # on a full disk, closing fails as well
                stack.__exit__(type(problem), problem, problem.__traceback__)
            raise
        with _at(name, "write", True):
            stack.close()


def write(name: Name, contents: Any, durable: bool = True, follow: bool = False) -> None:
    """`replacing`, with contents that are at hand."""
    with replacing(name, durable, follow) as file:
        file.write(contents)


def copy(source: Name, target: Name, durable: bool = True, follow: bool = False) -> None:
    """Replaces a file with a copy of another, which may be on another file system."""
    with open_file(source) as old, replacing(target, durable, follow) as new:
        while piece := old.read(_PIECE):
            new.write(piece)


def link(source: Name, target: Name) -> None:
    """Gives a file's contents a second name, which must be free: by a hard link where possible, or else by a copy."""
    with _at(source, "read") as (system, old), _at(target, "write", True) as (other, new):
        if system is other is LOCAL:
            with contextlib.suppress(OSError):
                return os.link(resolved(old), new)  # or else Linux would link to a symbolic link itself
    copy(source, target)


def sync(name: Name) -> None:
    """Makes a closed file's contents, or a directory's names, survive a loss of power."""
    with _at(name, "write", True) as (system, path):
        system.sync(path)


def stat(name: Name) -> Status:
    """Facts about a file or directory, through symbolic links."""
    with _at(name, "find") as (system, path):
        return system.status(path)


def _stat_if_there(name: Name) -> Status | None:
    try:
        return stat(name)
    except (errors.NotFoundError, errors.FailedPreconditionError, errors.InvalidArgumentError):
        return None


def exists(name: Name) -> bool:
    return _stat_if_there(name) is not None


def is_directory(name: Name) -> bool:
    return (found := _stat_if_there(name)) is not None and found.is_directory


def is_file(name: Name) -> bool:
    return (found := _stat_if_there(name)) is not None and not found.is_directory


def list_directory(name: Name) -> dict[str, bool]:
    """The names in a directory, in order, and whether each is a directory."""
    with _at(name, "list") as (system, path):
        return dict(sorted(system.entries(path).items()))


def paths_under(name: Name) -> list[str]:
    """The files in a directory and below it, spelled with slashes. There are none if it is not a directory."""
    found = []
    for entry, nested in list_directory(name).items() if is_directory(name) else ():
        found += [f"{entry}/{path}" for path in paths_under(join(name, entry))] if nested else [entry]
    return found


def _matcher(component: str) -> re.Pattern[str]:
    """Shell wildcards, with `[^...]` and backslash escapes, which Python's lack."""

    def respell(found: re.Match[str]) -> str:
        return "[!" if found[1] is None else f"[{found[1]}]" if found[1] in "*?[" else found[1]

    return re.compile(fnmatch.translate(re.sub(r"\\(.)|\[\^", respell, component)))


def glob(pattern: Name) -> list[str]:
    """The files and directories that match a pattern, in order. No wildcard matches a slash."""
    separator = os.sep if is_local(pattern) else "/"  # in a Windows path, a backslash is no escape
    text = os.fsdecode(pattern).replace(separator, "/")
    if not (wildcard := _WILDCARD.search(text)):
        return [os.fsdecode(pattern)] if exists(text) else []
    start = text.rfind("/", 0, wildcard.start()) + 1
    found, components = [text[:start] or "./"], [part for part in text[start:].split("/") if part]
    for remaining, component in zip(reversed(range(len(components))), components):
        parents, found, matches = found, [], _matcher(component).match
        for parent in parents:
            with contextlib.suppress(errors.NotFoundError, errors.FailedPreconditionError):
                entries = {component: True} if component in (".", "..") else list_directory(parent)
                found += [join(parent, x) for x, nested in entries.items() if (nested or not remaining) and matches(x)]
    return sorted(x.removesuffix(path := path_of(x)) + path.replace("/", separator) for x in found)


def make_directory(name: Name) -> None:
    """Makes a directory that doesn't exist yet, in one that does."""
    with _at(name, "make the directory", True) as (system, path):
        system.make_directory(path)


def make_directories(name: Name, durable: bool = True) -> None:
    """Makes a directory and its parents, where they are missing."""
    with _at(name, "make the directory", True) as (system, path):
        system.make_directories(path, durable)


def remove(name: Name) -> None:
    """Deletes a file."""
    with _at(name, "remove", True) as (system, path):
        system.remove(path)


def remove_tree(name: Name) -> None:
    """Deletes a file, or a directory with all that is in it. Symbolic links are not followed."""
    with _at(name, "remove", True) as (system, path):
        system.remove_tree(path)


def rename(source: Name, target: Name, durable: bool = True) -> None:
    """Moves a file over any other, or a directory over an empty one. An object store copies, and then deletes."""
    with _at(target, "write", True) as (_, new):
        schemes = {scheme and scheme[0] for scheme in map(paths.SCHEME.match, map(path_of, (source, target)))}
    with _at(source, f"give the name {path_of(target)!r} to", True) as (system, old):
        if len(schemes) > 1:
            raise file_systems.failure(errno.EXDEV)
        system.rename(old, new)
        for directory in {os.path.dirname(path.rstrip("/")) for path in (old, new) if durable}:
            system.sync(directory)


def symlink(text: str, name: Name) -> None:
    """Makes a local symbolic link, under a name that is free."""
    with _at(name, "make the link", True) as (_, path):
        os.symlink(text, path)


class _Held(threading.local):
    def __init__(self) -> None:
        self.directories: set[str] = set()


_held = _Held()
_thread_locks: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()  # for what the system can't lock
_thread_locks_lock = threading.RLock()


@contextlib.contextmanager
def locked(directory: Name) -> Iterator[None]:
    """Keeps other threads out of such a block for the same directory, and other processes too where that can be done.

    A thread may enter twice, as it does when a signal's handler saves during a save.
    """
    with contextlib.ExitStack() as stack:
        with _at(directory, "lock", True) as (system, path):
            if (key := resolved(directory)) not in _held.directories:
                _held.directories.add(key)
                stack.callback(_held.directories.discard, key)
                try:
                    stack.enter_context(system.locked(path))
                except OSError:
                    with _thread_locks_lock:
                        lock = _thread_locks.setdefault(key, threading.RLock())
                    stack.enter_context(lock)
        yield
