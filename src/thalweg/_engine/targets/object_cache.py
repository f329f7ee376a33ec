"""Compiled code on disk. A cache that is damaged, or can't be read or written, costs a recompile and nothing else."""

import contextlib
import hashlib
import os
import re
import tempfile
from pathlib import Path

import platformdirs

from thalweg._engine.base import settings

MOST_BYTES = 512 * 2**20
_DIGEST_BYTES = hashlib.sha256().digest_size
_SUFFIX = ".kernels"
_ENTRY = re.compile(r"[0-9a-f]{64}|partial-\w{8}")  # the folder may hold other things too
_trimmed: set[Path] = set()


def folder() -> Path:
    return Path(settings.cache_dir() or platformdirs.user_cache_dir("thalweg", appauthor=False)).expanduser()


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def load(key: str) -> bytes | None:
    """The code that was stored under this key, if it is there and whole."""
    try:
        content = (folder() / (key + _SUFFIX)).read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_BYTES:]
    return code if content[:_DIGEST_BYTES] == _seal(key, code) else None


def store(key: str, code: bytes) -> None:
    """Keeps the code, if it can. Other processes see all of the file or none."""
    home = folder()
    with contextlib.suppress(OSError):
        home.mkdir(0o700, parents=True, exist_ok=True)
        if home not in _trimmed:
            _trimmed.add(home)
            _trim()
        handle, partial = tempfile.mkstemp(_SUFFIX, "partial-", home)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(_seal(key, code) + code)
            os.replace(partial, home / (key + _SUFFIX))
        finally:
            Path(partial).unlink(missing_ok=True)


def entries() -> dict[Path, int]:
    """The size of each of the cache's own files, with the newest first."""
    found = {}
    for path in folder().glob("*" + _SUFFIX):
        with contextlib.suppress(FileNotFoundError):  # another process has trimmed the cache
            if _ENTRY.fullmatch(path.stem) and path.is_file():
                found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda path: -found[path].st_mtime)}


def _trim() -> None:
    """Keeps the newest files that fit the limit."""
    total = 0
    for path, size in entries().items():
        total += size
        if total > MOST_BYTES:
            path.unlink()
