"""Reads and checks the new values of objects, and then sets all of them or none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from thalweg._engine.checkpoints.values import (
    by_spec,
    locked,
    storages_of,
    undone_on_failure,
)
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import boxes
from thalweg._engine.formats.bundle import BundleReader


def read_tensor(reader: BundleReader, key: str, spec: str, like: Any) -> Tensor:
    """A stored value that can replace a tensor or variable. In a graph, it is read when its op runs."""
    dtype = like.dtype if isinstance(like, Variable) else convert_to_tensor(like).dtype
    shape, box = reader.check(key, spec, dtype)
    if isinstance(like, Variable) and not like.shape.is_compatible_with(sizes := boxes.sizes(box, shape)):
        raise ValueError(f"Can't restore {like.name}, of shape {like.shape}: {key!r} in {reader.prefix} is {sizes}.")
    if context.graph is None:
        return EagerTensor(reader.read_as(key, spec, dtype), dtype)
    return raw.RestoreV2(reader.prefix, [key], [spec], dtypes=[dtype])[0]


def _like(value: Any, function: Callable[[str, Any], Any]) -> Any:
    """A function of each slice and tensor in one of `own_values`, in the same form."""
    return {spec: function(spec, x) for spec, x in value.items()} if isinstance(value, Mapping) else function("", value)


class Change(NamedTuple):
    """An object's values, and those that are to replace them."""

    node: Any
    before: Mapping[str, Any]
    after: dict[str, Any]

    @classmethod
    def read(cls, node: Any, before: Mapping[str, Any], keys: Mapping[str, str], reader: BundleReader) -> Change:
        """Reads and checks an object's new values."""
        after = {}
        for name, key in keys.items():
            after[name] = _like(before[name], lambda spec, x, key=key: read_tensor(reader, key, spec, x))  # type: ignore[misc]
        node._check_restored(after)
        return cls(node, before, after)

    def tensors(self) -> list[Any]:
        return [x for value in self.before.values() for x in by_spec(value).values()]

    def is_of_variables(self) -> bool:
        return all(isinstance(x, Variable) for x in self.tensors())


def apply_all(changes: Iterable[Change]) -> list[Any]:
    """Makes all of the changes or none, and those of variables at one moment. In a graph, gives the ops for that."""
    changes = list(changes)
    if context.graph is not None:
        return [change.node._restore_from_tensors(change.after) for change in changes]
    storages, done = storages_of(x for change in changes for x in change.tensors()), []
    try:
        with undone_on_failure(storages):
            for change in changes:  # these may run any code, so no lock is held yet
                if not change.is_of_variables():
                    change.node._restore_from_tensors(change.after)
                    done.append(change)
            with locked(storages):
                for change in filter(Change.is_of_variables, changes):
                    change.node._restore_from_tensors(change.after)
    except BaseException:
        for change in done:
            before = {name: _like(value, lambda _, x: convert_to_tensor(x)) for name, value in change.before.items()}
            change.node._restore_from_tensors(before)
        raise
    return []
