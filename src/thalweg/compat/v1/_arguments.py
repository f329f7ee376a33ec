"""Checks of the arguments that TensorFlow 1 renamed, and of those that Thalweg lacks."""

from typing import Any

from thalweg._engine.base import errors


def either(default: Any = None, **spellings: Any) -> Any:
    """The value of an argument that has several names, of which the caller may use one."""
    given = [value for value in spellings.values() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(spellings)} are names for one argument, so give only one of them.")
    return given[0] if given else default


def refuse(**options: Any) -> None:
    """Raises UnimplementedError for the first of these options that is set."""
    for name, value in options.items():
        if value is not None:
            raise errors.UnimplementedError(None, None, f"The option {name} is not supported, but is {value!r}.")
