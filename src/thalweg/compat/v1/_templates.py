"""Functions that make their variables on the first call, and share them on later ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import thalweg as tf
from thalweg.compat.v1._variable_scopes import VariableScope, variable_scope


class Template:
    """The result of `make_template`."""

    def __init__(self, name: str, func: Callable[..., Any], unique_name: str | None, custom_getter: Any) -> None:
        self.name, self.func = name, func
        self.variable_scope: VariableScope | None = None
        self._open = partial(variable_scope, unique_name, name, custom_getter=custom_getter)
        self._was_called = False

    def _fix_scope(self) -> VariableScope:
        if self.variable_scope is None:
            with self._open() as scope:
                self.variable_scope = scope
        return self.variable_scope

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tf.compat.v1.executing_eagerly_outside_functions():
            raise tf.errors.UnimplementedError(None, None, "make_template works only in a tf.Graph. Use a tf.Module.")
        with variable_scope(self._fix_scope(), reuse=self._was_called):
            result = self.func(*args, **kwargs)
        self._was_called = True
        return result

    @property
    def global_variables(self) -> list[Any]:
        return self.variable_scope.global_variables() if self.variable_scope else []

    @property
    def trainable_variables(self) -> list[Any]:
        return self.variable_scope.trainable_variables() if self.variable_scope else []


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    """Wraps a function, with `kwargs` bound, so that all its calls share what it gets from `get_variable`."""
    template = Template(name_, partial(func_, **kwargs), unique_name_, custom_getter_)
    if create_scope_now_:
        template._fix_scope()
    return template
