"""Keras 2's notices to, and questions about, parts of TensorFlow that Thalweg doesn't have. None affects a result."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def never_called(*args: Any, **kwargs: Any) -> None:
    """Takes a callback, function or setting that TensorFlow keeps for later, and for which Thalweg has no use."""


def never() -> None:
    """Answers whether XLA or the mixed-precision rewriter is at work."""


def unchanged(target: T) -> T:
    """A decorator that instructs TensorFlow's documentation generator, or cuDNN."""
    return target


def marking(*args: Any, **kwargs: Any) -> Callable[[T], T]:
    """A decorator that marks a name as deprecated."""
    return unchanged
