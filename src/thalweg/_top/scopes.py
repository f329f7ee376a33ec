"""Scopes that apply to the ops made inside them."""

import builtins
import functools
import importlib
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import thalweg
from thalweg._engine.base import nest
from thalweg._engine.core import devices, raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Operation


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[Any]:
    """Makes the ops inside wait for these ops or tensors. None clears the dependencies of the scopes around it.

    Eager ops and those of a tf.function already run in order. It matters where a graph is pruned, as by a Session.
    """
    if context.graph is not None:
        return context.graph.control_dependencies(control_inputs)
    for item in control_inputs or ():
        if callable(item):
            item()
    return nullcontext()


def device(device_name: Any) -> AbstractContextManager[Any]:
    """Runs ops and functions inside on the CPU or the GPU, and puts new variables there. A graph's ops record it."""
    if not isinstance(device_name := devices.name_of(device_name), str | None):
        raise ValueError(f"A device name must be a string or None, not {device_name!r}.")
    kind = devices.type_of(device_name or "")
    if device_name and context.graph is None and not thalweg.config.get_soft_device_placement():
        _configuration().check_exists(device_name)
    if kind == "GPU":
        return _on_device(device_name, bool(_configuration().get_visible_devices("GPU")))
    return _on_device(device_name, False if kind else context.on_gpu if device_name else None)


@functools.cache
def _configuration() -> Any:
    return importlib.import_module("thalweg.config._devices")


class _on_device:
    """A class, since programs enter one such scope again and again."""

    def __init__(self, name: str | None, on_gpu: bool | None) -> None:
        self._name, self._on_gpu = name, on_gpu
        self._entered: list[builtins.tuple[bool | None, Any]] = []  # where work went before, and the graph's scope

    def __enter__(self) -> None:
        if recorded := None if context.graph is None else context.graph.device(self._name):
            recorded.__enter__()
        self._entered.append((context.place(self._on_gpu), recorded))

    def __exit__(self, *exception: object) -> None:
        outer, recorded = self._entered.pop()
        context.place(outer)
        if recorded:
            recorded.__exit__(None, None, None)


def no_op(name: str | None = None) -> Operation | None:
    """An op that does nothing, to hang control dependencies on."""
    return raw.NoOp(name=name)


def group(*inputs: Any, name: str | None = None) -> Operation | None:
    """One op that stands for all of these ops and tensors."""
    if context.graph is None:
        return None
    with control_dependencies(nest.flatten(inputs, expand_composites=True)):
        return no_op(name or "group_deps")


def tuple(tensors: Iterable[Any], control_inputs: Iterable[Any] | None = None, name: str | None = None) -> list[Any]:
    """The same values, none of which is ready until all of them, and the control inputs, are. None stays None."""
    items = [x if x is None or isinstance(x, Operation) else convert_to_tensor(x) for x in tensors]
    if context.graph is None:
        return items
    gate = group([x for x in items if x is not None], list(control_inputs or ()), name=name)
    with control_dependencies([gate]):
        return [x if x is None else no_op() if isinstance(x, Operation) else raw.Identity(x) for x in items]
