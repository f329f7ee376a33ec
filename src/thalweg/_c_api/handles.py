"""The Python objects and strings that C holds.

A handle is its object's id. It is looked up and never dereferenced, so a stale one is an error and not a crash.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

try:
    from _thalweg_c_api import ffi, lib  # type: ignore[import-not-found]
except ImportError:  # the library is being built, so only the declarations are wanted
    ffi = lib = None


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


def existing(pointer: Any) -> Any:
    """A pointer that isn't NULL. cffi doesn't check that before it reads a field."""
    if not pointer:
        raise ValueError("A pointer argument is NULL.")
    return pointer


def item_at(items: Sequence[Any], index: int) -> Any:
    """An item of a list. In C, a negative index is a mistake."""
    if not 0 <= index < len(items):
        raise IndexError(f"There are {len(items)} items, so none is at {index}.")
    return items[index]


def text(pointer: Any, errors: str = "replace") -> str:
    """A C string."""
    if not pointer:
        raise ValueError("A string argument is NULL.")
    return ffi.string(pointer).decode(errors=errors)


def read_bytes(pointer: Any, count: int) -> bytes:
    """A block of C's memory."""
    if count and not pointer:
        raise ValueError(f"A block of {count} bytes is NULL.")
    return ffi.buffer(pointer, count)[:] if count else b""


def read_items(pointer: Any, count: int, read: Callable[[Any], Any] | None = None) -> Any:
    """A list of the items in a C array, each through `read`. A negative count gives None."""
    if count <= 0:
        return None if count else []
    if not pointer:
        raise ValueError(f"An array of {count} items is NULL.")
    return ffi.unpack(pointer, count) if read is None else list(map(read, pointer[0:count]))


def store(pointer: Any, room: int, items: Sequence[Any]) -> int:
    """Writes as many items as there is room for. Returns how many there are."""
    if items and room > 0 and not pointer:
        raise ValueError("The place for a result is NULL.")
    for index, item in zip(range(room), items):
        pointer[index] = item
    return len(items)


def store_strings(strings: Sequence[bytes], starts: Any, sizes: Any, storage: Any, room: int) -> None:
    """Writes strings one after another in `storage`, with where each begins and its size."""
    pack(strings, starts, ffi.cast("uint8_t*", storage), room)
    store(sizes, len(strings), list(map(len, strings)))


def pack(rows: Sequence[Any], starts: Any, storage: Any, room: int) -> None:
    """Writes the rows one after another in `storage`, and where each begins in `starts`."""
    if (needed := sum(map(len, rows))) > room:
        raise ValueError(f"The storage has room for {room} items, but {needed} are needed.")
    for index, row in enumerate(rows):
        existing(starts)[index] = ffi.cast("void*", storage)
        storage += store(storage, len(row), row)


def allocate(c_type: str, count: int = 1) -> Any:
    """Zeroed memory that is C's to keep, until `lib.free`."""
    if not (pointer := lib.calloc(max(count, 1), ffi.sizeof(c_type))):
        raise MemoryError(f"There is no memory for {count} of {c_type}.")
    return ffi.cast(f"{c_type}*", pointer)


class Text:
    """A C string that lasts as long as this object."""

    def __init__(self, value: str) -> None:
        self.pointer = ffi.new("char[]", value.encode(errors="replace"))


@cache
def lasting(value: str) -> Any:
    """A C string that is never freed, for names from a small set."""
    return Text(value).pointer
