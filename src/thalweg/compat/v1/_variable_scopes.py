"""Variables that are made once and then found by name: `variable_scope` and `get_variable`."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.lifting import init_scope
from thalweg.compat.v1 import initializers
from thalweg.compat.v1._arguments import refuse
from thalweg.compat.v1._graphs import GraphKeys, add_to_collection, executing_eagerly_outside_functions, home_graph
from thalweg.compat.v1._variables import Variable


class _Reuse(enum.Enum):
    AUTO_REUSE = enum.auto()


AUTO_REUSE = _Reuse.AUTO_REUSE
_INHERITED = ("initializer", "regularizer", "dtype", "constraint")


@dataclasses.dataclass(eq=False)
class VariableScope:
    """A prefix for `get_variable`'s names, and defaults for its arguments."""

    reuse: Any
    name: str = ""
    initializer: Any = None
    regularizer: Any = None
    custom_getter: Any = None
    original_name_scope: str = ""
    dtype: Any = dtypes.float32
    constraint: Any = None

    def reuse_variables(self) -> None:
        """From now on, `get_variable` finds variables in this scope instead of making them."""
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        """Sets the default initializer."""
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        """Sets the default regularizer."""
        self.regularizer = regularizer

    def get_collection(self, name: str) -> list[Any]:
        """The items of a collection that are in this scope."""
        return home_graph().get_collection(name, self.name and self.name + "/")

    def global_variables(self) -> list[Any]:
        """The global variables in this scope."""
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def trainable_variables(self) -> list[Any]:
        """The trainable variables in this scope."""
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def _full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


class _Store:
    """A graph's variables by name, its current scope, and the names of the scopes that have been opened."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self.scope = VariableScope(False)
        self.opened: set[str] = set()


def _store() -> _Store:
    held = home_graph().get_collection_ref(_Store)
    if not held:
        held.append(_Store())
    return held[0]


def get_variable_scope() -> VariableScope:
    """The current variable scope."""
    return _store().scope


def _unused_name(store: _Store, stem: str) -> str:
    name, number = stem, 0
    while store.scope._full_name(name) in store.opened:
        number += 1
        name = f"{stem}_{number}"
    return name


def _chained(inner: Any, outer: Any) -> Any:
    """One custom getter, in which the inner scope's is given the outer scope's as the getter to call."""
    if inner is None or outer is None:
        return inner or outer
    return lambda getter, *args, **kwargs: inner(partial(outer, getter), *args, **kwargs)


@contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    """Opens a scope inside the current one, or goes back to a scope that was opened before.

    With `reuse=True`, `get_variable` only finds variables, here and in the scopes inside; with AUTO_REUSE it makes
    those that don't exist. With no name, the scope is called `default_name`, followed by a number if that is taken.
    """
    refuse(partitioner=partitioner)
    store = _store()
    if name_or_scope is None:
        if default_name is None or reuse:
            raise (ValueError if reuse else TypeError)("A variable scope needs a name, or a default_name and no reuse.")
        name_or_scope = _unused_name(store, default_name)
    if not isinstance(name_or_scope, str | VariableScope):
        raise TypeError(f"A variable scope is named by a string or a VariableScope, not {name_or_scope!r}.")
    outer, opened_before = store.scope, set(store.opened)
    if isinstance(name_or_scope, str):
        scope, label = dataclasses.replace(outer, name=outer._full_name(name_or_scope)), name_or_scope
    else:
        scope, label = dataclasses.replace(name_or_scope), name_or_scope.name.rpartition("/")[2]
    scope.reuse, scope.custom_getter = reuse or scope.reuse, _chained(custom_getter, scope.custom_getter)
    for key, value in zip(_INHERITED, (initializer, regularizer, dtype, constraint)):
        if value is not None:
            setattr(scope, key, value)
    with name_scope(label) if label and auxiliary_name_scope else nullcontext():
        if isinstance(name_or_scope, str):
            scope.original_name_scope = context.scope
        store.scope = scope
        store.opened.add(scope.name)
        try:
            yield scope
        finally:
            # Default names start again on the next visit, so that it finds the same variables.
            inside = {name for name in store.opened if name.startswith(scope.name + "/")}
            store.scope = outer
            store.opened = store.opened - inside if isinstance(name_or_scope, str) else opened_before


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Callable[[Any], Any] | None = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: Any = None,
    aggregation: Any = None,
) -> Any:
    """Makes the variable of this name in the current variable scope, or finds it if the scope reuses variables.

    `initializer` is a value, or a function of a shape and dtype: by default Glorot's, or zeros for integers.
    The result of `regularizer(variable)` goes into the collection REGULARIZATION_LOSSES.
    """
    refuse(partitioner=partitioner)
    scope = get_variable_scope()
    given = zip(_INHERITED, (initializer, regularizer, dtype, constraint))
    options = {key: getattr(scope, key) if value is None else value for key, value in given}
    if dtype is None and not (options["initializer"] is None or callable(options["initializer"])):
        options["dtype"] = getattr(options["initializer"], "dtype", None)  # a value keeps its own
    options |= {"shape": shape, "reuse": scope.reuse, "trainable": trainable is None or trainable}
    options |= {"synchronization": synchronization, "aggregation": aggregation}
    custom_getter = custom_getter or scope.custom_getter
    getter = _find_or_make if custom_getter is None else partial(custom_getter, _find_or_make)
    return getter(name=scope._full_name(name), collections=collections, validate_shape=validate_shape, **options)


def _find_or_make(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    **options: Any,
) -> Any:
    known = {} if context.graph is None else _store().variables  # eagerly, nothing is kept alive by its name
    shape, dtype = TensorShape(shape), dtype and dtypes.as_dtype(dtype)
    if name in known:
        found = known[name]
        if not reuse:
            raise ValueError(f"Variable {name} already exists. To share it, open its scope with reuse=tf.AUTO_REUSE.")
        if not shape.is_compatible_with(found.shape) or dtype not in (None, found.dtype):
            raise ValueError(f"Variable {name} is {found.dtype.name} {found.shape}, so can't be {dtype!r} {shape}.")
        return found
    if reuse is True and context.graph is not None:
        raise ValueError(f"Variable {name} does not exist. To make it, open its scope with reuse=tf.AUTO_REUSE.")
    initial_value = _initial_value(name, shape, dtype, initializer)
    with name_scope(""):
        known[name] = made = Variable(initial_value, name=name, dtype=dtype, **options)
    if regularizer is not None and context.graph is not None:
        with nullcontext() if executing_eagerly_outside_functions() else init_scope():
            with name_scope(f"{name}/Regularizer/"):
                loss = regularizer(made)
            if loss is not None:
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return made


def _initial_value(name: str, shape: TensorShape, dtype: Any, initializer: Any) -> Any:
    if initializer is None:
        initializer = initializers.glorot_uniform if dtype.is_floating else initializers.zeros
    if isinstance(initializer, type):
        initializer = initializer()
    if not callable(initializer):
        if shape.rank is not None:
            raise ValueError(f"Variable {name} is initialised from a value, so it can't be given a shape too.")
        return initializer
    if shape.is_fully_defined():
        return lambda: initializer(shape.as_list(), dtype=dtype)
    if isinstance(initializer, initializers.Initializer) or shape.rank is not None:
        raise ValueError(f"The new variable {name} needs a fully defined shape, not {shape}.")
    return initializer


def get_local_variable(name: str, *args: Any, **options: Any) -> Any:
    """Like `get_variable`, for a variable that is local and not trainable."""
    collections = [*(options.pop("collections", None) or ()), GraphKeys.LOCAL_VARIABLES]
    options |= {"trainable": False, "collections": collections}
    return get_variable(name, *args, **options)
