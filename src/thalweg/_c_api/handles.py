"""The Python objects and strings that C holds.

A handle is its object's id. It is looked up and never dereferenced, so a stale one is an error and not a crash.
"""

from __future__ import annotations

from functools import cache
from typing import Any

try:
    from _thalweg_c_api import ffi, lib  # type: ignore[import-not-found]
except ImportError:  # the library is being built, so only the declarations are wanted
    ffi = lib = None

__all__ = ["Text", "ffi", "handle", "held", "lasting", "lib", "release", "text"]


class _Held(dict[int, Any]):
    def __missing__(self, key: int) -> Any:
        raise ValueError("An argument has been deleted, or isn't a handle." if key else "An argument is NULL.")


held = _Held()


def handle(value: object) -> int:
    """The handle of an object, which now lives until `release`. None is NULL."""
    if value is None:
        return 0
    held[key := id(value)] = value
    return key


def release(value: object) -> None:
    """Ends an object's handle, if it has one."""
    held.pop(id(value), None)


def text(pointer: Any) -> str:
    """A C string."""
    if not pointer:
        raise ValueError("A string argument is NULL.")
    return ffi.string(pointer).decode(errors="replace")


class Text:
    """A C string that lasts as long as this object."""

    def __init__(self, value: str) -> None:
        self.pointer = ffi.new("char[]", value.encode(errors="replace"))


@cache
def lasting(value: str) -> Any:
    """A C string that is never freed, for names from a small set."""
    return Text(value).pointer
