"""Whole files, and their names, as string tensors."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """A file's contents, as a scalar string."""
    return raw.ReadFile(filename, name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> Any:
    """Replaces a file atomically with a scalar string. Missing directories are made."""
    return raw.WriteFile(filename, contents, name=name)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The paths that match a glob pattern, or any of a vector of them, in order."""
    return raw.MatchingFiles(pattern, name=name)
