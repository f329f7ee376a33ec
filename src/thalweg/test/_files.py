"""The temporary files and folders of a test."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import IO, Any


class _Temporary:
    def __init__(self, path: str) -> None:
        self.full_path = path

    def __fspath__(self) -> str:
        return self.full_path


class TemporaryFile(_Temporary):
    """A file, which can be used as a path."""

    def read_text(self, encoding: str = "utf8", errors: str = "strict") -> str:
        """The content as text."""
        return Path(self).read_text(encoding, errors)

    def read_bytes(self) -> bytes:
        """The content."""
        return Path(self).read_bytes()

    def write_text(self, text: str, mode: str = "w", encoding: str = "utf8", errors: str = "strict") -> None:
        """Replaces the content, or with mode "a" adds to it."""
        self.write_bytes(text.encode(encoding, errors), mode.replace("t", "") + "b")

    def write_bytes(self, data: bytes, mode: str = "wb") -> None:
        """Replaces the content, or with mode "ab" adds to it."""
        with self.open_bytes(mode) as file:
            file.write(data)

    def open_text(self, mode: str = "rt", encoding: str = "utf8", errors: str = "strict") -> IO[Any]:
        """The file, opened for text."""
        return open(self, mode, encoding=encoding, errors=errors)

    def open_bytes(self, mode: str = "rb") -> IO[Any]:
        """The file, opened for bytes."""
        return open(self, mode)

    contents = read_text  # of a captured stream


class TemporaryFolder(_Temporary):
    """A folder, which can be used as a path."""

    def mkdir(self, dir_path: str | None = None) -> TemporaryFolder:
        """A folder inside this one: at this relative path, or else under a new name."""
        path = os.path.join(self, dir_path) if dir_path else tempfile.mkdtemp(dir=self)
        os.makedirs(path, exist_ok=True)
        return TemporaryFolder(path)

    def create_file(
        self,
        file_path: str | None = None,
        content: str | bytes | None = None,
        mode: str = "w",
        encoding: str = "utf8",
        errors: str = "strict",
    ) -> TemporaryFile:
        """A file inside this folder: at this relative path, or else under a new name."""
        file = TemporaryFile(os.path.join(self, file_path) if file_path else os.path.join(self.mkdir(), "file"))
        os.makedirs(os.path.dirname(file), exist_ok=True)
        data = content.encode(encoding, errors) if isinstance(content, str) else content or b""
        file.write_bytes(data, mode[0] + "b")
        return file
