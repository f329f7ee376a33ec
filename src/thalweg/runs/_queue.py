"""The files in which records wait for the database.

A file is a line with the format's version and then TFRecords, of which the first is a JSON header. One process appends
to it, and holds a lock on it for as long as it may do so. Any process may deliver it, and delete it once the lock is
free. A writer that moves on to another file ends this one with an empty record.
"""

from __future__ import annotations

import collections
import contextlib
import io
import json
import logging
import os
import re
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from thalweg._engine.formats import tfrecord
from thalweg._engine.formats.encoding import Malformed
from thalweg.runs._address import RunLogError

if sys.platform != "win32":
    import fcntl

FORMAT_VERSION = 1
_FIRST_LINE = b"thalweg run queue %d\n"
_CONTINUED = tfrecord.framed(b"")
_FILE_BYTES = 4 << 20  # then another is begun, so that what has been delivered can be deleted
_MOST_IN_MEMORY = 64 << 20
_LIKE_A_LENGTH = re.compile(rb"(?s)(?=.{4}\0{4})(?!\0{12})")
_log = logging.getLogger("thalweg")


class Journal:
    """The files that one process appends to for one run. Threads may share it. `append` never raises an OSError."""

    def __init__(self, folder: Path, header: dict[str, Any]) -> None:
        self._folder, self._header = folder, header
        self._lock = threading.RLock()  # a signal's handler may save a checkpoint
        self._file: io.FileIO | None = None
        self._waiting: collections.deque[bytes] = collections.deque()
        self._size = self._waiting_bytes = self._dropped = 0
        self._has_warned = False

    def begin_file(self) -> None:
        """Goes on in a new file."""
        self._folder.mkdir(parents=True, exist_ok=True)
        identity = uuid.uuid4().hex
        file = _locked(self._folder / f"{time.time_ns()}-{os.getpid()}-{identity[:8]}.queue")
        try:
            header = json.dumps({**self._header, "file": identity}).encode()
            _write_all(file, _FIRST_LINE % FORMAT_VERSION + tfrecord.framed(header))
            if self._file is not None:
                self.mend()
                _write_all(self._file, _CONTINUED)
        except BaseException:
            file.close()
            os.remove(file.name)
            raise
        old, self._file, self._size = self._file, file, 0
        if old is not None:  # last, so that Ctrl-C can't leave the journal with a closed file
            old.close()

    def append(self, record: bytes) -> None:
        """Hands a record to the operating system, so that it outlives the process."""
        data = tfrecord.framed(record)
        with self._lock:
            if self._waiting_bytes > _MOST_IN_MEMORY:
                self._dropped += 1
                if self._dropped == 1:
                    _log.warning("The run log is dropping events, since %s still can't be written.", self._folder)
            else:
                self._waiting.append(data)
                self._waiting_bytes += len(data)
            self._write_waiting()

    def _write_waiting(self) -> None:
        waiting = self._waiting
        try:
            if self._file is None:
                self.begin_file()
            while waiting and self._file:
                data, written = waiting.popleft(), 0  # taken out first, or Ctrl-C could have it written twice
                try:
                    written = self._file.write(data)
                except OSError:
                    waiting.appendleft(data)
                    raise
                if written < len(data):
                    waiting.appendleft(data[written:])
                self._size += written
                self._waiting_bytes -= written
            if self._size > _FILE_BYTES:
                self._size = 0
                self.begin_file()
        except OSError as problem:
            if not self._has_warned:
                self._has_warned = True
                _log.warning("The run log can't write in %s (%s). Events wait in memory.", self._folder, problem)

    def mend(self) -> None:
        """Puts the file back if it has been deleted, as by a script that empties its output folder."""
        with self._lock:
            if (old := self._file) is not None and not os.fstat(old.fileno()).st_nlink:
                self._folder.mkdir(parents=True, exist_ok=True)
                new = _locked(Path(old.name))
                old.seek(0)
                _write_all(new, old.readall())
                self._file = new
                old.close()

    def flush(self) -> bool:
        """Tries again what couldn't be written, and says whether all is on disk."""
        with self._lock, contextlib.suppress(OSError):
            self.mend()
            if self._waiting:
                self._write_waiting()
        return not self._waiting

    def close(self) -> None:
        with self._lock:
            self.flush()
            if lost := self._dropped + len(self._waiting):
                _log.warning("The run log lost %d events, since %s couldn't be written.", lost, self._folder)
            self._waiting.clear()
            self._dropped = 0
            self.abandon()

    def abandon(self) -> None:
        """Lets go of the file. A forked child must, or its parent's file would never count as finished."""
        file, self._file = self._file, None
        if file is not None:
            file.close()


def _locked(path: Path) -> io.FileIO:
    file = io.FileIO(path, "x+")
    if sys.platform != "win32":  # there, having it open is the lock
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:
            file.close()
            path.unlink()
            raise
    return file


def _write_all(file: io.FileIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]


def is_finished(path: Path) -> bool:
    """Whether a file's writer has closed it or died."""
    try:
        if sys.platform == "win32":
            os.rename(path, path)
        else:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError, FileNotFoundError):
        return False
    return True


def files_in(folder: Path) -> dict[Path, int]:
    """A queue's files from the oldest, and their sizes. An empty one is left out, as it may be yet to be locked."""
    sizes = {}
    for path in sorted(folder.glob("*.queue")):
        with contextlib.suppress(FileNotFoundError):
            sizes[path] = path.stat().st_size
    return {path: size for path, size in sizes.items() if size}


def is_written_by(path: Path, process: int) -> bool:
    return f"-{process}-" in path.name


class Piece(NamedTuple):
    """The bytes of a file from `start` to `end`: a record, or else damage, which `fault` then describes."""

    start: int
    end: int
    data: bytes
    fault: str = ""


def _next_header(data: bytes, start: int) -> int:
    for found in _LIKE_A_LENGTH.finditer(data, start):
        with contextlib.suppress(Malformed):
            tfrecord.record_end(data, found.start())
            return found.start()
    return len(data)


class QueueFile:
    """What a file holds now. Raises Malformed if its header is unusable, and RunLogError if it is too new."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_finished = path, is_finished(path)  # before reading, or its last records could be missed
        self._data = path.read_bytes()
        self.is_continued = self._data.endswith(_CONTINUED)
        if not (line := re.match(_FIRST_LINE.replace(b"%d", rb"(\d{1,9})"), self._data)):
            raise Malformed("it doesn't begin as a queue's file does")
        if (version := int(line[1])) > FORMAT_VERSION:
            raise RunLogError(f"it has format {version}, and this Thalweg reads up to {FORMAT_VERSION}. Upgrade it")
        first = next(self.pieces(line.end()), None)
        if first is None or first.fault:
            raise Malformed("its header is damaged")
        self.header, self.start = json.loads(first.data), first.end

    def pieces(self, start: int) -> Iterator[Piece]:
        """All from an offset on, but for a record that is still being written."""
        data = self._data
        while start < len(data):
            end = 0
            try:
                if (end := tfrecord.record_end(data, start)) <= len(data):
                    yield Piece(start, end, tfrecord.contents(data, start, end))
                elif self.is_finished:
                    yield Piece(start, len(data), data[start:], "it was cut short")
            except Malformed:
                end = end or _next_header(data, start + 1)
                yield Piece(start, end, data[start:end], "it is damaged")
            start = end
