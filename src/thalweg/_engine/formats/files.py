"""The one way to files: local paths, `ram://` and any fsspec URL, with failures as `tf.errors`.

Names may be strings, bytes or path objects. Inside `restricted`, every function here keeps to an `Access`.
"""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import mmap
import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

import numpy as np

from thalweg._engine.base import arrays, errors
from thalweg._engine.formats import file_systems
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.formats.file_systems import LOCAL, Status

Name = str | bytes | os.PathLike[Any]

_SCHEME = re.compile(r"([a-zA-Z][\w+.-]+)(::[\w+.-]+)*://")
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


def path_of(name: Name) -> str:
    """A name as a string, without `file://`."""
    return os.fsdecode(name).removeprefix("file://")


def is_local(name: Name) -> bool:
    """Whether a name is one of the operating system's, and not a URL."""
    return not _SCHEME.match(path_of(name))


def join(name: Name, *parts: Name) -> str:
    """A path or URL with more components."""
    return (os.path if is_local(name) else posixpath).join(os.fsdecode(name), *map(os.fsdecode, parts))


def absolute(name: Name) -> str:
    """A name that doesn't depend on the working directory."""
    return os.path.abspath(path_of(name)) if is_local(name) else path_of(name)


def is_inside(name: Name, folder: Name) -> bool:
    """Whether a name is a folder or lies under it, once symbolic links are followed."""
    path, root = path_of(name), path_of(folder)
    if is_local(path) != is_local(root):
        return False
    if is_local(path):
        return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(root), ""))
    root = root.rstrip("/") + "/"
    # A server may resolve dots, even escaped ones, and `::` chains on another URL.
    return (path + "/").startswith(root) and not re.search(r"(?i)(^|/)\.\.(/|$)|::|\\|%(2e|2f|5c)", path[len(root) :])


class Access(NamedTuple):
    """What a loaded model may do with files. By default, that is to read under `folders`, which may be URLs.

    `outside` opens all local paths to it, and with `remote` all URLs too. `write` lets it change what it may read.
    """

    folders: tuple[str, ...]
    write: bool = False
    outside: bool = False
    remote: bool = False
    advice: str = ""  # tells the user how to allow more

    def check(self, name: Name, writing: bool = False) -> None:
        """Raises PermissionDeniedError unless this use of a file is allowed."""
        local = is_local(name)
        if writing and not self.write:
            cause = "write files"
        elif (self.outside and (local or self.remote)) or any(is_inside(name, folder) for folder in self.folders):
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


@contextlib.contextmanager
def _at(name: Name, action: str, writing: bool = False) -> Iterator[tuple[Any, str]]:
    """Gives a name's file system and its path there, if access is allowed, and translates the block's failures."""
    path = path_of(name)
    try:
        for access in _restrictions.get():
            access.check(path, writing)
        scheme = _SCHEME.match(path)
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


def read_range(name: Name, offset: int, size: int) -> np.ndarray:
    """`File.read_range`, of a file that isn't open."""
    with open_file(name) as file:
        return file.read_range(offset, size)


def mapped(name: Name) -> np.ndarray:
    """A file's bytes as a read-only vector. A local file is mapped, so it may be replaced but not cut while in use."""
    with _at(name, "read") as (system, path), system.open(path, "rb") as stream:
        if system is LOCAL and os.fstat(stream.fileno()).st_size:
            return np.frombuffer(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        return np.frombuffer(stream.read(), np.uint8)


@contextlib.contextmanager
def replacing(name: Name, durable: bool = True) -> Iterator[File]:
    """Gives a stream whose contents replace a file when the block ends well. Makes missing directories.

    Readers see all of the old contents or all of the new, and so, if it is `durable`, does a machine that lost power.
    """
    with contextlib.ExitStack() as stack:
        with _at(name, "write", True) as (system, path):
            stream = stack.enter_context(system.replacing(path, durable))
        try:
            yield File(stream, name, "write")
        except BaseException as problem:
            with contextlib.suppress(OSError):  # on a full disk, closing fails as well
                stack.__exit__(type(problem), problem, problem.__traceback__)
            raise
        with _at(name, "write", True):
            stack.close()


def write(name: Name, contents: Any, durable: bool = True) -> None:
    """`replacing`, with contents that are at hand."""
    with replacing(name, durable) as file:
        file.write(contents)


def copy(source: Name, target: Name, durable: bool = True) -> None:
    """Replaces a file with a copy of another, which may be on another file system."""
    with open_file(source) as old, replacing(target, durable) as new:
        shutil.copyfileobj(old, new, _PIECE)


def link(source: Name, target: Name) -> None:
    """Gives a file's contents a second name, which must be free: by a hard link where possible, or else by a copy."""
    with _at(source, "read") as (system, old), _at(target, "write", True) as (other, new):
        if system is other is LOCAL:
            with contextlib.suppress(OSError):
                return os.link(old, new)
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


def _matcher(component: str) -> re.Pattern[str]:
    """Shell wildcards, with `[^...]` and backslash escapes, which Python's lack."""

    def respell(found: re.Match[str]) -> str:
        return "[!" if found[1] is None else f"[{found[1]}]" if found[1] in "*?[" else found[1]

    return re.compile(fnmatch.translate(re.sub(r"\\(.)|\[\^", respell, component)))


def glob(pattern: Name) -> list[str]:
    """The files and directories that match a pattern, in order. No wildcard matches a slash."""
    text = os.fsdecode(pattern)
    if not (wildcard := _WILDCARD.search(text)):
        return [text] if exists(text) else []
    start = text.rfind("/", 0, wildcard.start()) + 1
    found, components = [text[:start] or "./"], [part for part in text[start:].split("/") if part]
    for remaining, component in zip(reversed(range(len(components))), components):
        parents, found, matches = found, [], _matcher(component).match
        for parent in parents:
            with contextlib.suppress(errors.NotFoundError, errors.FailedPreconditionError):
                entries = {component: True} if component in (".", "..") else list_directory(parent)
                found += [join(parent, x) for x, nested in entries.items() if (nested or not remaining) and matches(x)]
    return sorted(found)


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
        schemes = {scheme and scheme[0] for scheme in map(_SCHEME.match, map(path_of, (source, target)))}
    with _at(source, f"give the name {path_of(target)!r} to", True) as (system, old):
        if len(schemes) > 1:
            raise file_systems.failure(errno.EXDEV)
        system.rename(old, new)
        for directory in {os.path.dirname(path.rstrip("/")) for path in (old, new) if durable}:
            system.sync(directory)


def exchange(first: Name, second: Name) -> None:
    """Swaps two local directories in one step, which `sync` on their parents makes durable. Not all systems can."""
    with _at(second, "write", True) as (_, new), _at(first, f"swap with {new!r}", True) as (_, old):
        LOCAL.exchange(old, new)


def link_tree(source: Name, target: Name, left_out: Collection[str]) -> None:
    """Adds a local directory's contents to another, as hard links, but for these paths in it, spelled with slashes."""

    def ignored(directory: str, names: list[str]) -> list[str]:
        return [x for x in names if os.path.relpath(join(directory, x), old).replace(os.sep, "/") in left_out]

    with _at(source, "read") as (_, old), _at(target, "write", True) as (_, new):
        shutil.copytree(old, new, symlinks=True, ignore=ignored, copy_function=os.link, dirs_exist_ok=True)
        for directory, _, _ in os.walk(new):
            LOCAL.sync(directory)


@contextlib.contextmanager
def locked(directory: Name) -> Iterator[None]:
    """Keeps other threads and processes out of such a block for the same directory, if it is one that can be locked."""
    with contextlib.ExitStack() as stack:
        with _at(directory, "lock", True) as (system, path), contextlib.suppress(OSError, ImportError):
            if system is LOCAL:
                import fcntl  # Windows has none

                stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child may keep the descriptor
        yield
