"""The raw ops by name. They are defined in a later layer, which is imported on first need."""

from __future__ import annotations

import importlib
from typing import Any

from thalweg._engine.base import errors

OPS: dict[str, Any] = {}


def load() -> None:
    """Defines all raw ops, and the operators of tensors."""
    importlib.import_module("thalweg._engine.functional.everything")


def op(name: str) -> Any:
    """The `RawOp` that TensorFlow calls by this name."""
    if name not in OPS:
        load()
        if name not in OPS:
            raise errors.UnimplementedError(None, None, f"Thalweg doesn't have the op {name}.")
    return OPS[name]
