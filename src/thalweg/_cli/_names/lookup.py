"""Follows dotted names through a tree's modules to TensorFlow, and then through Thalweg's stand-in for it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import math
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import thalweg
from thalweg._cli._names import files
from thalweg._cli._names.scopes import Guard, Parts, Reference, Scope, Walker

_MOST_STEPS = 20  # of one alias to another, which may go round in a circle


class Gap(NamedTuple):
    """The shortest start of a name that doesn't exist, or that can't be looked up here for the reason in `advice`."""

    parts: Parts
    advice: str = ""
    is_known: bool = True


class Found(NamedTuple):
    line: int
    name: Parts
    gap: Gap | None
    is_guarded: bool


@functools.cache
def _home(folder: Path) -> tuple[Path, Parts]:
    """The folder from which this one's modules are imported, and their package."""
    if not (folder / "__init__.py").is_file() or folder == folder.parent:
        return folder, ()
    root, package = _home(folder.parent)
    return root, (*package, folder.name)


@functools.cache
def _walked(path: Path) -> tuple[Walker, files.Layout]:
    tree, layout = files.parse(path)
    return Walker(tree, _home(path.parent)[1]), layout


@functools.cache
def _module(root: Path, parts: Parts) -> Scope | None:
    for path in (root.joinpath(*parts, "__init__.py"), root.joinpath(*parts[:-1], f"{parts[-1]}.py")):
        with contextlib.suppress(*files.FAULTS):
            return _walked(path)[0].top
    return None


def _meanings(reference: Reference, root: Path, steps: int = _MOST_STEPS) -> set[Parts | None]:
    """The TensorFlow names that a reference may stand for, with None for anything else."""
    parts, scope, line, _ = reference
    if scope is None and parts[0] == "tensorflow":
        return {parts}
    if scope is not None:
        values, rest = scope.values(parts[0], line), parts[1:]
    else:  # a module of the same tree may pass TensorFlow on
        values, rest = [], ()
        for length in reversed(range(1, len(parts))):
            if (module := _module(root, parts[:length])) is not None:
                values, rest = module.values(parts[length], math.inf), parts[length + 1 :]
                if parts[length] == "tf" and values == [None]:  # as when a decorated function imports it lazily
                    return {("tensorflow", *rest)}
                break
    found: set[Parts | None] = set()
    for value in values if steps else ():
        if value is None or (rest and value.proxy and rest[0] in value.proxy.bindings):
            found.add(None)
        else:
            found |= _meanings(value._replace(parts=value.parts + rest), root, steps - 1)
    # A name that is TensorFlow's in one branch, and another library's in the next, may be used only for that one.
    return {None} if not found or (None in found and parts[0] != "tf") else found - {None} or {None}


@functools.cache
def _gap(parts: Parts) -> Gap | None:
    thalweg.install()
    value: Any = sys.modules["tensorflow"]
    for length, name in enumerate(parts[1:], 2):
        if not (inspect.ismodule(value) or inspect.isclass(value)):  # what other objects have depends on the run
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                value = getattr(value, name) if hasattr(value, name) else _submodule(value, parts[:length])
        except ImportError as fault:
            return Gap(parts[:length], str(fault), is_known=False)
        except AttributeError:
            return Gap(parts[:length], "Keras 3 has no such name" * (_package_of(value) == "keras"))
    return None


def _package_of(value: Any) -> str:
    return (value.__name__ if inspect.ismodule(value) else value.__module__).partition(".")[0]


def _submodule(parent: Any, parts: Parts) -> Any:
    """Not every module is an attribute of its package before it has been imported."""
    if not inspect.ismodule(parent) or not parts[-1].isidentifier() or parts[-1].startswith("_"):
        raise AttributeError
    try:
        return importlib.import_module(".".join(parts))
    except ModuleNotFoundError:
        raise AttributeError from None


def _advised(parts: Parts) -> Gap | None:
    gap = _gap(parts)
    if gap and not gap.advice and parts[1] != "compat" and _gap((parts[0], "compat", "v1", *parts[1:])) is None:
        return gap._replace(advice=f"use tf.compat.v1.{'.'.join(parts[1:])}")
    return gap


def uses(path: Path) -> tuple[list[Found], files.Layout]:
    """Each use of a TensorFlow name. One that may stand for several is missing only if all are."""
    (root, _), (walker, layout) = _home(path.resolve().parent), _walked(path.resolve())
    own = {name for reference in walker.assigned for name in _meanings(reference, root)}

    def resolved(reference: Reference) -> tuple[Parts, Gap | None] | None:
        names = sorted(filter(None, _meanings(reference, root)))
        gaps = list(map(_advised, names))
        return (names[0], gaps[0] if all(x and x.parts not in own for x in gaps) else None) if names else None

    def holds(guard: Guard) -> bool:
        preferred = list(filter(None, map(resolved, guard.preferred)))
        is_unneeded = bool(preferred) and not any(gap for _, gap in preferred)
        return guard.always or is_unneeded or any(map(resolved, guard.probed))

    found = {Found(x.line, *y, y[1] is not None and holds(guard)) for x, guard in walker.uses if (y := resolved(x))}
    return sorted(found, key=lambda use: (use.line, use.name)), layout
