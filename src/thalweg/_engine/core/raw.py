"""Each raw op as an attribute, as in `raw.MatMul(a, b)`, so that families of ops need not import each other."""

from typing import Any

from thalweg._engine.core import registry


def __getattr__(name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    globals()[name] = op = registry.op(name)
    return op
