"""The environment variables that the engine obeys. docs/settings.md describes them."""

import os
import sys
from collections.abc import Callable

_DEBUG_TOPICS = ("stages", "llvm", "times")


def debugging(topic: str) -> bool:
    """Whether THALWEG_DEBUG asks for this topic."""
    asked = os.environ.get("THALWEG_DEBUG", "").lower().replace(",", " ").split()
    for word in asked:
        if word not in (*_DEBUG_TOPICS, "all"):
            raise ValueError(f"THALWEG_DEBUG holds {word!r}. Its topics are {', '.join(_DEBUG_TOPICS)} and all.")
    return topic in asked or "all" in asked


def debug(topic: str, title: str, text: Callable[[], object]) -> None:
    """Prints a titled section to standard error, if its topic is asked for."""
    if debugging(topic):
        print(f"== {title} ==\n{text()}", file=sys.stderr)


def threads() -> int | None:
    """The thread count that THALWEG_THREADS asks for."""
    text = os.environ.get("THALWEG_THREADS", "").strip()
    if text and not (text.isdecimal() and 1 <= int(text) <= 1024):
        raise ValueError(f"THALWEG_THREADS must be a whole number from 1 to 1024, not {text!r}.")
    return int(text) if text else None


def vector_bits() -> int | None:
    """The widest vectors that THALWEG_VECTOR_BITS allows."""
    text = os.environ.get("THALWEG_VECTOR_BITS", "").strip()
    if text not in ("", "128", "256", "512"):
        raise ValueError(f"THALWEG_VECTOR_BITS must be 128, 256 or 512, not {text!r}.")
    return int(text) if text else None


def cache_dir() -> str | None:
    """The folder that THALWEG_CACHE_DIR names."""
    return os.environ.get("THALWEG_CACHE_DIR") or None
