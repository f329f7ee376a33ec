"""Modules: objects that know the variables in their attributes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core import registry
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.trackable import BOOKKEEPING, AutoTrackable
from thalweg._engine.core.variable import Variable

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


def _leaves(module: Module, name: str, expand_composites: bool) -> list[tuple[nest.Path, Any]]:
    try:
        return nest.flatten_with_paths(vars(module)[name], expand_composites)
    except (TypeError, ValueError) as problem:
        raise ValueError(f"Can't search the attribute {name!r} of {type(module).__name__}. {problem}") from None


def _variables(module: Module) -> Iterator[Variable]:
    """Each property searches for itself, so that a subclass can override one without changing the others."""
    return module._flatten(predicate=lambda leaf: isinstance(leaf, Variable), expand_composites=True)


class Module(AutoTrackable):
    """A base class for layers and models. It finds the variables and modules in its attributes, however nested."""

    _TF_MODULE_IGNORED_PROPERTIES: frozenset[str] = frozenset()  # attributes that a subclass hides from the search

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = _WORD_START.sub("_", type(self).__name__).lower()
        elif not (name.isascii() and name.isidentifier()):
            raise ValueError(f"A module's name must be a Python identifier, unlike {name!r}.")
        with name_scope(name) as scope:  # in a graph, modules of one name are numbered
            self._name, self._scope_name = name, scope

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> name_scope:
        return name_scope(self._scope_name)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """This module's variables, by attribute name, and then each submodule's."""
        return tuple(_variables(self))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in _variables(self) if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in _variables(self) if not variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """All modules that can be reached from this one."""
        return tuple(self._flatten(predicate=lambda leaf: isinstance(leaf, Module)))

    def _flatten(
        self,
        recursive: bool = True,
        predicate: Callable[[Any], bool] | None = None,
        attribute_traversal_key: Callable[[str], Any] | None = None,
        with_path: bool = False,
        expand_composites: bool = False,
    ) -> Iterator[Any]:
        """The leaves of this module's attributes and then of each submodule's, for subclasses to build on.

        Each comes once; or `with_path`, as a (path, leaf) pair for each way of reaching it.
        """
        seen = {id(self)}
        waiting: list[tuple[Module, nest.Path, frozenset[int]]] = [(self, (), frozenset())]
        while waiting:
            module, prefix, ancestors = waiting.pop()
            children, ancestors = [], ancestors | {id(module)}
            names = vars(module).keys() - module._TF_MODULE_IGNORED_PROPERTIES - BOOKKEEPING
            for name in sorted(names, key=attribute_traversal_key):
                for path, leaf in _leaves(module, name, expand_composites):
                    if with_path or id(leaf) not in seen:
                        seen.add(id(leaf))
                        if predicate is None or predicate(leaf):
                            yield ((*prefix, name, *path), leaf) if with_path else leaf
                        if recursive and isinstance(leaf, Module) and id(leaf) not in ancestors:
                            children.append((leaf, (*prefix, name, *path), ancestors))
            waiting += reversed(children)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a method so that it runs in its module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            # AutoGraph stops at library code such as this wrapper, so it would never reach the method.
            function = method if context.graph is None else registry.autograph().convert(method)
            with self.name_scope:
                return function(self, *args, **kwargs)

        return scoped
