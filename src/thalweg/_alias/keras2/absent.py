"""Classes that Keras 2 tests for, or derives from, but of which Thalweg has no instances. `paths.py` names them."""

import functools
from typing import Any

from thalweg._engine.base.errors import UnimplementedError


@functools.cache
def __getattr__(name: str) -> type:
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(cls: type, *args: Any, **kwargs: Any) -> Any:
        raise UnimplementedError(None, None, f"Thalweg doesn't support TensorFlow's {name}.")

    return type(name, (), {"__new__": refuse, "__module__": __name__})
