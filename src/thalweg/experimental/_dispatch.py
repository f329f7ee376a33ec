"""Lets users say what the public functions do with their own composite types."""

import collections.abc
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from thalweg._engine.base import introspection
from thalweg._engine.core import dispatch
from thalweg._engine.core.spec import is_composite
from thalweg._top import elementwise

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_claimed: dict[Any, Callable[..., Any]] = {}  # the handler of each kind of elementwise function, for given types


def _is_union(annotation: Any) -> bool:
    return typing.get_origin(annotation) in (typing.Union, types.UnionType)


def _classes(annotation: Any) -> list[type]:
    """All that an annotation mentions, if it is one that dispatch understands."""
    if _is_union(annotation) or typing.get_origin(annotation) in (list, collections.abc.Sequence):
        return [cls for inner in typing.get_args(annotation) for cls in _classes(inner)]
    if annotation is None or (isinstance(annotation, type) and annotation is not Any):
        return [annotation or type(None)]
    raise ValueError(f"Dispatch needs a class, None, or a Union or List of those, not {annotation!r}.")


def _fits(value: Any, annotation: Any) -> bool:
    parts = typing.get_args(annotation)
    if _is_union(annotation):
        return any(_fits(value, part) for part in parts)
    if parts:
        return isinstance(value, list | tuple) and all(_fits(item, parts[0]) for item in value)
    return isinstance(value, annotation or type(None))


def _acceptor(annotations: list[Any], defaults: list[Any]) -> Callable[..., bool]:
    """Accepts values that fit their annotations or were left out, unless none of them is composite."""
    for cls in [cls for annotation in annotations for cls in _classes(annotation)]:
        if hasattr(cls, "__tf_flatten__"):
            dispatch.claim_operators(cls)

    def accepts(*values: Any) -> bool:
        items = (item for value in values for item in (value if isinstance(value, list | tuple) else [value]))
        return any(map(is_composite, items)) and all(
            value is default or _fits(value, annotation)
            for value, annotation, default in zip(values, annotations, defaults)
        )

    return accepts


def _called_like(api: Any, target: Callable[..., Any]) -> Callable[..., Any]:
    """The target as a function of all of the API's parameters. It may lack `name`."""
    if not callable(target):
        raise TypeError(f"A dispatch target must be callable, not {target!r}.")
    wanted, own = list(introspection.signature(api).parameters), introspection.signature(target).parameters
    if list(own) == wanted or any(x.kind in (x.VAR_POSITIONAL, x.VAR_KEYWORD) for x in own.values()):
        return target
    if list(own) != [name for name in wanted if name != "name"]:
        raise ValueError(f"A dispatch target for {api.__name__} needs the parameters {wanted}, but has {list(own)}.")
    place = wanted.index("name")
    return lambda *args, name=None, **kwargs: target(*args[:place], *args[place + 1 :], **kwargs)


def dispatch_for_api(api: Any, *signatures: Mapping[str | int, Any]) -> Decorator:
    """Decorates what a public function does when its arguments have certain types, of which one is composite.

    Each signature maps parameters to a class, a Union or a List. With none, the target's annotations are used.
    """
    if not isinstance(api, types.FunctionType) or not api.__module__.startswith("thalweg."):
        raise ValueError(f"{api!r} doesn't support dispatch: it is not one of TensorFlow's functions.")
    parameters = introspection.signature(api).parameters

    def handlers(function: Any, target: Any, signature: Any) -> dispatch.Handler:
        if not isinstance(signature, Mapping):
            raise TypeError(f"A signature must map parameters to types, not be {signature!r}.")
        names = [list(parameters)[key] if isinstance(key, int) else key for key in signature]
        if not names or not parameters.keys() >= set(names):
            raise ValueError(f"A signature must give types to some of {list(parameters)}, but names {names}.")
        accepts = _acceptor(list(signature.values()), [parameters[name].default for name in names])
        return dispatch.Handler(function, names, accepts, target)

    def decorate(target: Callable[..., Any]) -> Callable[..., Any]:
        function = _called_like(api, target)
        given = signatures or [{k: v for k, v in typing.get_type_hints(target).items() if k != "return"}]
        for handler in [handlers(function, target, signature) for signature in given]:
            dispatch.register(api, handler, first=True)
        return target

    return decorate


def _for_elementwise(kind: str, paths: list[str], *annotations: Any) -> Decorator:
    def decorate(handler: Callable[..., Any]) -> Callable[..., Any]:
        if (key := (kind, *annotations)) in _claimed:
            raise ValueError(f"{_claimed[key]!r} already handles the {kind} functions for {annotations}.")
        accepts = _acceptor(list(annotations), [inspect.Parameter.empty] * len(annotations))
        elementwise.register(paths, len(annotations), handler, accepts, first=True)
        _claimed[key] = handler
        return handler

    return decorate


def dispatch_for_unary_elementwise_apis(x_type: Any) -> Decorator:
    """Decorates `handler(api_func, x)`, which then serves every elementwise function of one `x_type`."""
    return _for_elementwise("unary elementwise", elementwise.UNARY, x_type)


def dispatch_for_binary_elementwise_apis(x_type: Any, y_type: Any) -> Decorator:
    """Decorates `handler(api_func, x, y)`, which then serves every elementwise function of these two types."""
    return _for_elementwise("binary elementwise", elementwise.BINARY, x_type, y_type)


def dispatch_for_binary_elementwise_assert_apis(x_type: Any, y_type: Any) -> Decorator:
    """Decorates `handler(assert_func, x, y)`, which then serves every assertion that compares these two types."""
    return _for_elementwise("assertion", elementwise.ASSERTIONS, x_type, y_type)


def unregister_dispatch_for(dispatch_target: Callable[..., Any]) -> None:
    """Undoes what the `dispatch_for_*` decorators did with this function."""
    keys = [key for key, handler in _claimed.items() if handler is dispatch_target]
    if dispatch_target is None or not (dispatch.unregister(dispatch_target) or keys):
        raise ValueError(f"{dispatch_target!r} was not registered with a dispatch_for_* decorator.")
    for key in keys:
        del _claimed[key]
