"""Asking for shapes, and rearranging axes."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1, and is then worked out."""
    return raw.Reshape(tensor, shape, name=name)
