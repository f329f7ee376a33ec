"""Compiled code on disk. A cache that is damaged, or can't be read or written, costs a recompile and nothing else."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

from thalweg._engine.base import settings

_MOST_BYTES = 512 * 2**20
_DIGEST_BYTES = hashlib.sha256().digest_size
_SUFFIX = ".kernels"
_trimmed: set[Path] = set()


def _folder() -> Path:
    return Path(settings.cache_dir() or platformdirs.user_cache_dir("thalweg", appauthor=False)).expanduser()


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def load(key: str) -> bytes | None:
    """The code that was stored under this key, if it is there and whole."""
    try:
        content = (_folder() / (key + _SUFFIX)).read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_BYTES:]
    return code if content[:_DIGEST_BYTES] == _seal(key, code) else None


def store(key: str, code: bytes) -> None:
    """Keeps the code, if it can. Other processes see all of the file or none."""
    folder = _folder()
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder not in _trimmed:
            _trimmed.add(folder)
            _trim(folder)
        handle, partial = tempfile.mkstemp(_SUFFIX, "partial-", folder)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(_seal(key, code) + code)
            os.replace(partial, folder / (key + _SUFFIX))
        finally:
            Path(partial).unlink(missing_ok=True)


def _trim(folder: Path) -> None:
    """Keeps the newest files that fit the limit."""
    files = sorted(((path.stat(), path) for path in folder.glob("*" + _SUFFIX)), key=lambda file: -file[0].st_mtime)
    total = 0
    for status, path in files:
        total += status.st_size
        if total > _MOST_BYTES:
            path.unlink()
