"""TensorFlow's ops as graphs hold them. They take keyword arguments only."""

import inspect
from collections.abc import Callable
from typing import Any

from thalweg._engine.core import registry


def _wrap(op: Any) -> Callable[..., Any]:
    signature = op.signature
    inputs = [argument.name for argument in signature.inputs]

    def call(**arguments: Any) -> Any:
        if missing := [name for name in inputs if name not in arguments]:
            raise TypeError(f"{op.name} needs the inputs {missing}.")
        return op(*[arguments.pop(name) for name in inputs], **arguments)

    defaults = {**signature.defaults, "name": None}
    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(name, inspect.Parameter.empty))
        for name in dict.fromkeys([*inputs, *signature.parameters, *defaults])
    ]
    call.__name__ = call.__qualname__ = op.name
    call.__doc__ = f"The raw op `{signature.text}`."
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def __dir__() -> list[str]:
    registry.load()
    return sorted(registry.OPS)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in __dir__():
        raise AttributeError(f"Thalweg doesn't have the raw op {name}.")
    globals()[name] = function = _wrap(registry.op(name))
    return function
