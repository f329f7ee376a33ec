"""Small conversions that programs use to run on any version."""

import os
from typing import Any


def as_bytes(bytes_or_text: str | bytes | bytearray, encoding: str = "utf-8") -> bytes:
    """Encodes text. Bytes stay as they are."""
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(_binary(bytes_or_text))


def as_text(bytes_or_text: str | bytes, encoding: str = "utf-8") -> str:
    """Decodes bytes. Text stays as it is."""
    return bytes_or_text if isinstance(bytes_or_text, str) else _binary(bytes_or_text).decode(encoding)


def _binary(value: Any) -> bytes | bytearray:
    if not isinstance(value, bytes | bytearray):
        raise TypeError(f"Expected text or bytes, not {value!r}.")
    return value


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Like `str`, but bytes are decoded."""
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    """A path object as text. Anything else stays as it is."""
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def dimension_value(dimension: Any) -> int | None:
    """A size as an int or None, whether it is one already or a Dimension."""
    return getattr(dimension, "value", dimension)


as_str = as_text
