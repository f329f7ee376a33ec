"""Each raw op as an attribute, as in `raw.MatMul(a, b)`, so that families of ops need not import each other."""

import typing  # not its `Any`, which would hide the op of that name

from thalweg._engine.core import registry


def __getattr__(name: str) -> typing.Any:
    if not name[0].isupper():
        raise AttributeError(name)
    globals()[name] = op = registry.op(name)
    return op
