"""Tells the user why a function keeps being traced."""

from __future__ import annotations

import inspect
import logging
import reprlib
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.base.origin import user_line
from thalweg._engine.core.spec import TensorSpec, TypeSpec
from thalweg._engine.core.variable import Variable
from thalweg._engine.tracing.arguments import Arguments, Weak, family_key, named, strengthened

_CHANGES_SHOWN = 5
_FOR_SHAPES = "Pass reduce_retracing=True, or an input_signature with None for the sizes that vary."
_FOR_CLOSURES = "No argument changed. If it uses tensors of a function around it, pass them as arguments."
_FOR_NUMBERS = "Each Python value gets a trace of its own: pass a tensor instead."
_FOR_OBJECTS = "Each object and variable gets a trace of its own: pass the same one each time, or pass its tensors."


def _leaves(signature: inspect.Signature, pattern: Arguments) -> dict[str, Any]:
    return {
        name + "".join(f"[{step!r}]" for step in path): leaf
        for name, value in named(signature, pattern)
        for path, leaf in nest.flatten_with_paths(value)
    }


def _spell(leaf: Any) -> str:
    if isinstance(leaf, TensorSpec):
        return f"a tensor of dtype {leaf.dtype.name} and shape {leaf.shape}"
    if isinstance(value := strengthened(leaf), Variable):
        return f"the variable {value.name!r}"
    return repr(leaf) if isinstance(leaf, TypeSpec) or value is None else reprlib.repr(value)


def _change(old: Any, new: Any) -> str | None:
    """How a leaf changed and what to do about it, or None if it didn't."""
    gone = type(old) is Weak and old.get() is None
    if not gone and family_key(strengthened(old)) == family_key(strengthened(new)):
        if not isinstance(new, TypeSpec) or old == new:
            return None
        if isinstance(new, TensorSpec):
            return f"changed shape from {old.shape} to {new.shape}. {_FOR_SHAPES}"
        advice = _FOR_SHAPES
    elif type(new) is Weak:
        return f"is another object: {_spell(new)}. {_FOR_OBJECTS}"
    else:
        advice = _FOR_NUMBERS if isinstance(new, int | float | str | bytes) else ""
    return f"changed from {_spell(old)} to {_spell(new)}. {advice}".rstrip()


def changes(signature: inspect.Signature, before: Arguments, after: Arguments) -> list[str]:
    """A sentence or two for each difference between two patterns."""
    old, new = _leaves(signature, before), _leaves(signature, after)
    found = [f"{path} is no longer there." for path in old if path not in new]
    found += [f"{path} is new." for path in new if path not in old]
    found += [f"{path} {text}" for path in new if path in old and (text := _change(old[path], new[path]))]
    for (name, a), (_, b) in zip(named(signature, before), named(signature, after)) if not found else ():
        if nest.split(a)[1] != nest.split(b)[1]:
            found.append(f"{name} holds the same things in another kind of container.")
    return found


def warn(name: str, count: int, signature: inspect.Signature, before: Arguments, after: Arguments) -> None:
    """Logs how the arguments of the latest trace differ from those of the one before."""
    found = changes(signature, before, after) or [_FOR_CLOSURES]
    if len(found) > _CHANGES_SHOWN:
        found[_CHANGES_SHOWN:] = [f"And {len(found) - _CHANGES_SHOWN} more."]
    logging.getLogger("thalweg").warning(
        "%s has been traced for %d kinds of arguments, which is slow. Since its last trace, at %s:\n  %s",
        *(name, count, user_line(), "\n  ".join(found)),
    )
