"""The parameters of a Python function, and the `input_signature` that constrains them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import introspection, nest
from thalweg._engine.core.spec import TypeSpec
from thalweg._engine.tracing.arguments import positional_names


def parameters_of(function: Callable[..., Any], bound: bool = False) -> inspect.Signature:
    """What a function takes: after its first argument, if that is `bound`."""
    target = functools.partial(function, None) if bound else function
    try:
        own = introspection.signature(target, follow_wrapped=False)
        # A decorator's wrapper that takes `*args` passes them on. Any other may differ from what it wraps.
        forwards = any(p.kind is p.VAR_POSITIONAL for p in own.parameters.values())
        return introspection.signature(target) if forwards else own
    except ValueError:  # some builtins don't say
        return introspection.signature(lambda *args, **kwargs: None)


def checked_specs(input_signature: Any) -> tuple[Any, ...] | None:
    """An input signature as a tuple. Raises TypeError unless it holds nothing but specs."""
    if input_signature is None:
        return None
    if not isinstance(input_signature, list | tuple) or not all(
        isinstance(leaf, TypeSpec) for leaf in nest.flatten(input_signature)
    ):
        raise TypeError(f"input_signature must be a list or tuple of specs or nests of specs, not {input_signature!r}.")
    return tuple(input_signature)


def check_covers(name: str, signature: inspect.Signature, specs: Sequence[Any]) -> None:
    """Raises TypeError unless the specs are for leading parameters, and all the others have defaults."""
    try:
        signature.bind(*specs)
    except TypeError as problem:
        raise TypeError(
            f"The input_signature of {name}{signature} has {len(specs)} items, which don't fit: {problem}. "
            "Give one for each leading parameter, and a default to each of the others."
        ) from None


def may_be_method(function: Callable[..., Any], signature: inspect.Signature) -> bool:
    """Whether a function looks as if its first argument will be bound, which a decorator can't know for sure."""
    scope = getattr(function, "__qualname__", "").rpartition(".")[0]
    in_class = bool(scope) and not scope.endswith("<locals>")
    return in_class or positional_names(signature)[:1] in (["self"], ["cls"])
