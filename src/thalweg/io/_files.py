"""Whole files as string tensors."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """A file's contents, as a scalar string."""
    return raw.ReadFile(filename, name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> Any:
    """Replaces a file atomically with a scalar string. Missing directories are made."""
    return raw.WriteFile(filename, contents, name=name)
