"""Norms."""

from collections.abc import Sequence
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.math import reduce_sum


def global_norm(t_list: Sequence[Any], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors' elements together. Nones are skipped."""
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a list or tuple of tensors, not {type(t_list).__name__}.")
    squares = [reduce_sum(raw.Square(t)) for t in t_list if t is not None]
    return raw.Sqrt(raw.AddN(squares) if squares else 0.0, name=name)
