"""TensorFlow's record of what a decorator wraps, kept in Python's own `__wrapped__`."""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, NamedTuple


class Decorator(NamedTuple):
    """One layer of wrapping. Its `decorator_argspec`, if any, overrides that of the target."""

    decorated_target: Any
    decorator_argspec: Any


def _signature(spec: inspect.FullArgSpec) -> inspect.Signature:
    defaults = dict(zip(reversed(spec.args), reversed(spec.defaults or ()))) | (spec.kwonlydefaults or {})
    names: dict[Any, list[Any]] = {
        Parameter.POSITIONAL_OR_KEYWORD: [
            x for x in spec.args if x != "self"
        ],  # an argspec lists it even when it is bound
        Parameter.VAR_POSITIONAL: [spec.varargs],
        Parameter.KEYWORD_ONLY: spec.kwonlyargs,
        Parameter.VAR_KEYWORD: [spec.varkw],
    }
    return inspect.Signature(
        [Parameter(x, kind, default=defaults.get(x, Parameter.empty)) for kind in names for x in names[kind] if x]
    )


def make_decorator(
    target: Any, decorator_func: Any, decorator_name: Any = None, decorator_doc: str = "", decorator_argspec: Any = None
) -> Any:
    """Makes `decorator_func` pass for `target`, and returns it."""
    functools.update_wrapper(decorator_func, target, updated=())
    decorator_func._decorator_argspec = decorator_argspec
    if decorator_argspec is not None:
        decorator_func.__signature__ = _signature(decorator_argspec)
    return decorator_func


def unwrap(maybe_tf_decorator: Any) -> tuple[list[Decorator], Any]:
    """The decorators, outermost first, and what is inside them all."""
    decorators, target = [], maybe_tf_decorator
    while callable(target) and not isinstance(target, type) and hasattr(target, "__wrapped__"):
        decorators.append(Decorator(target.__wrapped__, getattr(target, "_decorator_argspec", None)))
        target = target.__wrapped__
    return decorators, target


def getfullargspec(obj: Callable[..., Any]) -> inspect.FullArgSpec:
    """Like `inspect.getfullargspec`, through decorators."""
    decorators, target = unwrap(obj)
    return next((x.decorator_argspec for x in decorators if x.decorator_argspec), None) or inspect.getfullargspec(
        target
    )
