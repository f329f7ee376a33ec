"""Turns a Saver's `var_list` into keys, and makes the ops that write and read those."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import thalweg as tf
from thalweg._engine.checkpoints.saving import read_together, save_op
from thalweg._engine.checkpoints.values import Value, own_values
from thalweg._engine.core import raw
from thalweg._engine.core.trackable import Trackable
from thalweg._engine.ops.declarations import REFERENCES


class Saveable(NamedTuple):
    """A variable, the tensor of a reference variable, or an object such as a table. `spec` places a block."""

    name: str
    item: Any
    spec: str = ""

    def is_variable(self) -> bool:
        return isinstance(self.item, tf.Variable | tf.Tensor)

    def values(self) -> dict[str, Any]:
        """Its tensors, by what their keys add to its name."""
        return {"": self.item} if self.is_variable() else dict(own_values(self.item))


class _ImportedTable(Trackable):
    """A mutable table of which a meta graph has left only the op."""

    def __init__(self, operation: tf.Operation) -> None:
        self.resource_handle, self._attrs = operation.outputs[0], operation.attrs

    def _serialize_to_tensors(self) -> dict[str, Any]:
        dtypes = {"Tkeys": self._attrs["key_dtype"], "Tvalues": self._attrs["value_dtype"]}
        return dict(zip(("-keys", "-values"), raw.LookupTableExportV2(self.resource_handle, **dtypes)))

    def _restore_from_tensors(self, restored_tensors: dict[str, Any]) -> Any:
        return raw.LookupTableImportV2(self.resource_handle, restored_tensors["-keys"], restored_tensors["-values"])


def name_of(item: Any) -> str:
    """The key that a Saver uses by default."""
    part = getattr(item, "_save_slice_info", None)
    if part is not None:
        return part.full_name
    return (item if isinstance(item, tf.Variable | tf.Tensor) else item.resource_handle).name.partition(":")[0]


def _checked(item: Any) -> Any:
    if isinstance(item, tf.Operation) and item.type.startswith("Mutable"):
        return _ImportedTable(item)
    is_reference = tf.is_symbolic_tensor(item) and item.op.type in REFERENCES
    if not (is_reference or isinstance(item, Trackable)):
        raise TypeError(f"A Saver takes variables and mutable tables, not {item!r}.")
    return item


def saveables_of(var_list: Mapping[str, Any] | Iterable[Any]) -> list[Saveable]:
    """What a list, or a dict by key, names, in order of key. A key may have several blocks of one variable."""
    if isinstance(var_list, Mapping):
        if not all(isinstance(key, str) for key in var_list):
            raise TypeError(f"The keys of var_list must be strings: {list(var_list)}.")
        pairs = [(key, _checked(x)) for key, items in var_list.items() for x in tf.nest.flatten(items)]
    else:
        pairs = [(name_of(x), x) for x in {id(x): _checked(x) for x in tf.nest.flatten(list(var_list))}.values()]
    found: dict[tuple[str, str], Saveable] = {}
    names: dict[int, str] = {}
    for name, item in sorted(pairs, key=lambda pair: pair[0]):
        spec = part.spec if (part := getattr(item, "_save_slice_info", None)) else ""
        if found.setdefault((name, spec), Saveable(name, item, spec)).item is not item:
            raise ValueError(f"Two variables have the name {name!r}. Give the Saver a dict that names them apart.")
        if names.setdefault(id(item), name) != name:
            raise ValueError(f"One variable would be restored from both {names[id(item)]!r} and {name!r}.")
    return list(found.values())


def save_all(saveables: Iterable[Saveable], prefix: Any) -> Any:
    """Writes a checkpoint, or in a graph makes the op that does."""
    values = [Value(0, "", x.name + suffix, tensor, x.spec) for x in saveables for suffix, tensor in x.values().items()]
    return save_op(read_together(values), prefix)


def restore_all(saveables: list[Saveable], prefix: Any, reshape: bool) -> list[Any]:
    """Reads all the values and then assigns them, or in a graph makes the ops that do."""
    values = [x.values() for x in saveables]
    wanted = [(x.name + suffix, x.spec, t.dtype) for x, own in zip(saveables, values) for suffix, t in own.items()]
    keys, specs, dtypes = map(list, zip(*wanted))
    tensors, operations = iter(raw.RestoreV2(prefix, keys, specs, dtypes=dtypes)), []
    for x, own in zip(saveables, values):
        restored = {suffix: next(tensors) for suffix in own}
        if not x.is_variable():
            operations.append(x.item._restore_from_tensors(restored))
            continue
        value = tf.reshape(restored[""], x.item.shape) if reshape else restored[""]
        is_tensor = isinstance(x.item, tf.Tensor)
        operations.append(raw.Assign(x.item, value) if is_tensor else x.item.assign(value, read_value=False))
    return operations
