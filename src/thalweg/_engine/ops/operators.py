"""Gives tensors and variables their Python operators."""

from typing import Any

from thalweg._engine.core.tensor import Operand
from thalweg._engine.ops import arithmetic


def _install(name: str, function: Any) -> None:
    setattr(Operand, f"__{name}__", function)
    setattr(Operand, f"__r{name}__", lambda y, x: function(x, y))


_install("add", arithmetic.add.shortcut())
_install("mul", arithmetic.multiply.shortcut())
