"""Composites as the targets and sources of gradients.

Such a value has a `__composite_gradient__`, whose `get_gradient_components(value)` gives a nest of the parts that carry
gradients, and whose `replace_gradient_components(value, gradients)` gives a like value that holds theirs.
"""

import functools
from collections.abc import Iterator
from typing import Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.core import dispatch
from thalweg._engine.core.composite import CompositeTensor


def _opens(value: Any) -> bool:
    return isinstance(value, CompositeTensor) or hasattr(type(value), "__composite_gradient__")


def _parts(value: Any) -> Any:
    if not hasattr(value, "__composite_gradient__"):
        raise ValueError(f"A {type(value).__name__} can't be a gradient's target or source. Use the tensors in it.")
    return value.__composite_gradient__.get_gradient_components(value)


def _flat(values: Any) -> list[Any]:
    return [x for leaf in nest.flatten(values) for x in (_flat(_parts(leaf)) if _opens(leaf) else [leaf])]


def _weights(targets: Any, weights: Any) -> list[Any] | None:
    if weights is None:
        return None
    targets, weights = nest.flatten(targets), nest.flatten(weights)
    if len(targets) != len(weights):
        raise ValueError(f"There are {len(targets)} targets, but {len(weights)} gradients to start from.")
    return _flat([[None] * len(_flat(y)) if weight is None else weight for y, weight in zip(targets, weights)])


def _like(source: Any, gradients: Iterator[Any]) -> Any:
    if not _opens(source):
        return next(gradients)
    found = nest.map_structure(lambda part: _like(part, gradients), _parts(source))
    return None if found is None else source.__composite_gradient__.replace_gradient_components(source, found)


def _tape_gradient(tape: Any, target: Any, sources: Any, weights: Any, *others: Any) -> Any:
    found = iter(tf.GradientTape.gradient(tape, _flat(target), _flat(sources), _weights(target, weights), *others))
    return nest.map_structure(lambda source: _like(source, found), sources)


def _on_each_tensor(api: Any) -> None:
    @dispatch.handles(api, dispatch.instances(CompositeTensor), "input")
    def _(value: Any, name: str | None) -> Any:
        return nest.map_structure(api, value, expand_composites=True)


def _gradients(ys: Any, xs: Any, weights: Any, *others: Any) -> list[Any]:
    found = iter(tf.gradients(_flat(ys), _flat(xs), _weights(ys, weights), *others))
    return [_like(source, found) for source in nest.flatten(xs)]


@functools.cache
def install() -> None:
    """Makes the functions that deal with gradients look for such values. Programs that have none don't pay for that."""

    def accepts(*values: Any) -> bool:
        return any(map(_opens, nest.flatten(values)))

    dispatch.handles(tf.GradientTape.gradient, accepts, "target", "sources")(_tape_gradient)
    dispatch.handles("gradients", accepts, "ys", "xs")(_gradients)
    _on_each_tensor(tf.identity)
    _on_each_tensor(tf.stop_gradient)
