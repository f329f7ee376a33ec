"""Options for TensorFlow's graph optimiser. They are only stored: every function is compiled in the same way."""

from collections.abc import Mapping
from typing import Any

from thalweg._listing import listing

__dir__ = listing(__name__)


_jit = ""
_options: dict[str, Any] = {"disable_model_pruning": False, "disable_meta_optimizer": False}


def get_jit() -> str:
    """Gives "autoclustering" if `set_jit` last turned it on, and else an empty string."""
    return _jit


def set_jit(enabled: bool | str) -> None:
    """Stores whether automatic compilation is wanted: with True or "autoclustering"."""
    global _jit
    _jit = "autoclustering" if enabled in (True, "autoclustering") else ""


def get_experimental_options() -> dict[str, Any]:
    """The options that have been set."""
    return {name: value for name, value in _options.items() if value is not None}


def set_experimental_options(options: Mapping[str, Any]) -> None:
    """Stores options by name. A value of None removes one."""
    _options.update(options)
