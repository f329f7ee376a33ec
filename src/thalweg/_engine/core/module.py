"""Modules: objects that know the variables in their attributes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.variable import Variable

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Module:
    """A base class for layers and models. It finds the variables and modules in its attributes, however nested."""

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = _WORD_START.sub("_", type(self).__name__).lower()
        elif not (name.isascii() and name.isidentifier()):
            raise ValueError(f"A module's name must be a Python identifier, unlike {name!r}.")
        self._name, self._scope_name = name, f"{context.scope}{name}/"

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> name_scope:
        return name_scope(self._scope_name)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """This module's variables, by attribute name, and then each submodule's."""
        return tuple(leaf for leaf in self._leaves({id(self)}) if isinstance(leaf, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """All modules that can be reached from this one."""
        return tuple(leaf for leaf in self._leaves({id(self)}) if isinstance(leaf, Module))

    def _leaves(self, seen: set[int]) -> Iterator[Variable | Module]:
        children = []
        for _, value in sorted(vars(self).items()):
            for leaf in nest.flatten(value):
                if isinstance(leaf, Variable | Module) and id(leaf) not in seen:
                    seen.add(id(leaf))
                    yield leaf
                    if isinstance(leaf, Module):
                        children.append(leaf)
        for child in children:
            yield from child._leaves(seen)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a method so that it runs in its module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped
