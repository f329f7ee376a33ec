"""The names by which SavedModels know the spec classes that users define."""

import re

_classes: dict[str, type] = {}


def register(name: str, cls: type) -> None:
    """Names a class. One of the same module and name replaces the old one, as when a notebook's cell runs again."""
    if not re.fullmatch(r"\w+(\.\w+)+", name):
        raise ValueError(f"A spec's name must be like 'my_project.MyType.Spec', not {name!r}.")
    old = _classes.get(name, cls)
    if (old.__module__, old.__name__) != (cls.__module__, cls.__name__):
        raise ValueError(f"The name {name!r} already belongs to {old.__module__}.{old.__qualname__}.")
    _classes[name] = cls


def name_of(cls: type) -> str | None:
    """The name of a spec class, if it has one."""
    return next((name for name, known in _classes.items() if known is cls), None)


def class_named(name: str) -> type | None:
    """The spec class with this name, if the program has defined it."""
    return _classes.get(name)
