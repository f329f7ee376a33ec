"""What can be done with a file or directory without opening it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from thalweg._engine.base import errors
from thalweg._engine.formats import file_systems, files
from thalweg._engine.formats.files import Name


def exists(path: Name) -> bool:
    """Whether there is a file or directory at a path."""
    return files.exists(path)


def isdir(path: Name) -> bool:
    """Whether there is a directory at a path. A store that can't be reached raises an error."""
    with contextlib.suppress(errors.UnimplementedError):
        return files.is_directory(path)
    return False


def stat(path: Name) -> files.Status:
    """The `length`, `mtime_nsec` and `is_directory` of a path."""
    return files.stat(path)


def join(path: Name, *paths: Name) -> str:
    """A path or URL with more components."""
    return files.join(path, *paths)


def _entries(path: Name) -> dict[str, bool]:
    if not files.is_directory(path):
        raise errors.NotFoundError(None, None, f"There is no directory {os.fsdecode(path)!r}.")
    return files.list_directory(path)


def listdir(path: Name) -> list[str]:
    """The names in a directory, in order."""
    return list(_entries(path))


def walk(
    top: Name, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each directory from `top` down, with the names of its directories and its files. Links are followed.

    A directory that is missing is skipped, once `onerror` has been called with the error.
    """
    top = os.fsdecode(top)
    try:
        entries = _entries(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    here = top, [name for name in entries if entries[name]], [name for name in entries if not entries[name]]
    if topdown:
        yield here
    for name in here[1]:
        yield from walk(files.join(top, name), topdown, onerror)
    if not topdown:
        yield here


def glob(pattern: Name | Iterable[Name]) -> list[str]:
    """The paths that match a pattern with `*`, `?` and `[...]`, or those that match each of several."""
    patterns = [pattern] if isinstance(pattern, str | bytes | os.PathLike) else pattern
    return [path for each in patterns for path in files.glob(each)]


def mkdir(path: Name) -> None:
    """Makes a directory, unless it exists. Its parent must."""
    if os.fspath(path) and not files.is_directory(path):
        files.make_directory(path)


def makedirs(path: Name) -> None:
    """Makes a directory and its parents, where they are missing."""
    files.make_directories(path, durable=False)


def remove(path: Name) -> None:
    """Deletes a file."""
    files.remove(path)


def rmtree(path: Name) -> None:
    """Deletes a directory with all that is in it. Links are deleted, not followed."""
    files.remove_tree(path)


def _check_free(path: Name, overwrite: bool) -> None:
    if not overwrite and files.exists(path):
        raise errors.AlreadyExistsError(None, None, f"{os.fsdecode(path)!r} exists. Pass overwrite=True to replace it.")


def copy(src: Name, dst: Name, overwrite: bool = False) -> None:
    """Copies a file, between file systems too. The copy appears whole or not at all."""
    _check_free(dst, overwrite)
    if files.is_local(dst):
        files.stat(os.path.dirname(files.absolute(dst)))  # raises NotFoundError, where `files.copy` would make it
    files.copy(src, dst, durable=False, follow=True)


def rename(src: Name, dst: Name, overwrite: bool = False) -> None:
    """Moves a file or a directory within a file system. An object store copies and then deletes."""
    _check_free(dst, overwrite)
    files.rename(src, dst, durable=False)


def get_registered_schemes() -> list[str]:
    """The URL schemes that are known. Some need a package of their own, as "s3" needs `thalweg[s3]`."""
    return file_systems.registered_schemes()
