"""`GFile`: a file object for any file system."""

from __future__ import annotations

import codecs
import contextlib
import io
import os
import weakref
from typing import Any, Self

from thalweg._engine.base import errors
from thalweg._engine.formats import files

_MODES = ("r", "w", "a", "r+", "w+", "a+")


class GFile:
    """A file of bytes, if the mode has a "b", or of UTF-8 text. It is opened when it is first used.

    Sizes and positions count bytes. With a "+", reading and writing have a position each, and the first write empties
    the file unless the mode is "a+". On an object store, what is written appears when the file is closed.
    """

    def __init__(self, name: files.Name, mode: str = "r") -> None:
        if mode.replace("b", "") not in _MODES:
            raise errors.InvalidArgumentError(None, None, f"mode must be in {_MODES}, with or without b, not {mode!r}.")
        self._name, self._mode, self._closed = name, mode, False
        self._reading: files.File | None = None
        self._writing: files.File | None = None
        self._opened = contextlib.ExitStack()
        weakref.finalize(self, self._opened.close)  # many programs never close their files

    @property
    def name(self) -> files.Name:
        return self._name

    @property
    def mode(self) -> str:
        return self._mode

    @property
    def closed(self) -> bool:
        return self._closed

    def readable(self) -> bool:
        return "r" in self._mode or "+" in self._mode

    def writable(self) -> bool:
        return "r" not in self._mode or "+" in self._mode

    def seekable(self) -> bool:
        """Whether `seek` works. Files that aren't local are written in order."""
        return self.readable() or files.is_local(self._name)

    def fileno(self) -> int:
        raise io.UnsupportedOperation("A GFile has no file descriptor.")

    def _open(self, mode: str, allowed: bool) -> files.File:
        # TensorFlow reopens a closed file, and programs count on that for reading. Writing would empty it.
        if not allowed:
            state = "closed" if self._closed else f"open in mode {self._mode!r}"
            action = "read" if mode == "rb" else "write"
            raise errors.PermissionDeniedError(
                None, None, f"Can't {action} {os.fsdecode(self._name)!r}: it is {state}."
            )
        return self._opened.enter_context(files.open_file(self._name, mode))

    def _reader(self) -> files.File:
        if self._writing:
            self._writing.flush()
        if self._reading is None:
            self._reading = self._open("rb", self.readable())
        return self._reading

    def _writer(self) -> files.File:
        if self._writing is None:
            appends = "a" in self._mode
            self._writing = self._open("ab" if appends else "wb", self.writable() and (appends or not self._closed))
        return self._writing

    def size(self) -> int:
        """The file's length."""
        self.flush()
        return files.stat(self._name).length

    def read(self, n: int | None = -1) -> Any:
        """The next `n` bytes, or all the rest. Text goes on to the end of a character."""
        if n is not None and n < -1:
            raise errors.InvalidArgumentError(None, None, f"Can't read {n} bytes.")
        data = self._reader().read(-1 if n is None else n)
        if "b" in self._mode:
            return data
        decoder = codecs.getincrementaldecoder("utf-8")()
        text = decoder.decode(data)
        while decoder.getstate()[0]:
            text += decoder.decode(byte := self._reader().read(1), final=not byte)
        return text

    def readinto(self, buffer: Any) -> int:
        """Fills a buffer with bytes, and returns how many there were."""
        return self._reader().readinto(buffer)

    def readline(self) -> Any:
        """The next line, with its newline. As in TensorFlow, text loses its carriage returns."""
        line = self._reader().readline()
        return line if "b" in self._mode else line.replace(b"\r", b"").decode()

    def readlines(self) -> list[Any]:
        """All the lines that are left."""
        return list(self)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def write(self, file_content: Any) -> None:
        """Writes text or bytes, whatever the mode."""
        data = file_content.encode() if isinstance(file_content, str) else memoryview(file_content)
        self._writer().write(data)

    def tell(self) -> int:
        """The position for reading; or for writing, if the file is only for that."""
        return (self._reader() if self.readable() else self._writer()).tell()

    def seek(self, offset: int | None = None, whence: int = os.SEEK_SET, position: int | None = None) -> int:
        """Moves the position that `tell` gives. `position` is an old name for `offset`."""
        given = [x for x in (offset, position) if x is not None]
        if len(given) != 1:
            raise TypeError("seek takes either an offset or a position.")
        origins: dict[int, Any] = {os.SEEK_SET: int, os.SEEK_CUR: self.tell, os.SEEK_END: self.size}
        if whence not in origins:
            raise errors.InvalidArgumentError(None, None, f"whence must be 0, 1 or 2, not {whence!r}.")
        if (target := origins[whence]() + given[0]) < 0:
            raise errors.InvalidArgumentError(None, None, f"Can't seek to {target}, before the start of the file.")
        if not self.seekable():
            raise io.UnsupportedOperation("A file that isn't local is written in order.")
        if not self.readable():
            return self._writer().seek(target)
        if target > self._reader().size():
            raise errors.OutOfRangeError(None, None, f"Can't seek to {target}, past the end of the file.")
        return self._reader().seek(target)

    def flush(self) -> None:
        """Hands what was written to the file system."""
        if self._writing:
            self._writing.flush()

    def close(self) -> None:
        """Finishes the file. In a mode with "w" or "a", it exists even if nothing was written."""
        try:
            if not self._closed and "r" not in self._mode:
                self._writer()
        finally:
            self._closed, self._reading, self._writing = True, None, None
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
