"""The names of files, which are local paths or URLs. They may be given as strings, bytes or path objects."""

from __future__ import annotations

import os
import posixpath
import re
from typing import Any

Name = str | bytes | os.PathLike[Any]

SCHEME = re.compile(r"([a-zA-Z][\w+.-]+)(::[\w+.-]+)*://")
HIDDEN = "***"
# A password may hold spaces, but what follows a port is just more text.
_IN_AUTHORITY = r"(://[^\s:/]{0,256}:)(?:\S{0,4096}@|(?!\d+\b).{0,4096}?@)"
_IN_QUERY = r"(?i)([?&]\w{0,16}password=)\S*"


def path_of(name: Name) -> str:
    """A name as a string, without `file://`."""
    return os.fsdecode(name).removeprefix("file://")


def without_passwords(text: str) -> str:
    """Any text, with the password of each URL in it masked."""
    if "://" not in text:
        return text
    return re.sub(_IN_QUERY, rf"\1{HIDDEN}", re.sub(_IN_AUTHORITY, rf"\1{HIDDEN}@", text))


def is_local(name: Name) -> bool:
    """Whether a name is one of the operating system's, and not a URL."""
    return not SCHEME.match(path_of(name))


def join(name: Name, *parts: Name) -> str:
    """A path or URL with more components."""
    return (os.path if is_local(name) else posixpath).join(os.fsdecode(name), *map(os.fsdecode, parts))


def resolved(name: Name) -> str:
    """The name of the place that a name leads to, through any symbolic links."""
    path = path_of(name)
    try:
        return os.path.realpath(path) if is_local(path) else path
    except OSError:  # a save has just replaced a link on the way with its file
        return os.path.realpath(path)


def absolute(name: Name) -> str:
    """A name that doesn't depend on the working directory."""
    path = path_of(name)
    # The parent of a link is that of its target, so `..` can't just be cancelled.
    return os.path.abspath(path) if is_local(path) and os.pardir not in path.split(os.sep) else resolved(path)


def is_inside(name: Name, folder: Name) -> bool:
    """Whether a name is a folder or lies under it, once symbolic links are followed."""
    path, root = resolved(name), resolved(folder)
    if is_local(path) != is_local(root):
        return False
    if is_local(path):
        return os.path.join(path, "").startswith(os.path.join(root, ""))
    root = root.rstrip("/") + "/"
    # A server may resolve dots, even escaped ones, and `::` chains on another URL.
    return (path + "/").startswith(root) and not re.search(r"(?i)(^|/)\.\.(/|$)|::|\\|%(2e|2f|5c)", path[len(root) :])
