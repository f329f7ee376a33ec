"""Ops that make and use lookup tables.

A V2 op's handle is a resource that boxes the table. An older op's is a vector of two strings, the table's container and
name. Ops that make a table run between a function's compiled segments; all others but the export run inside them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import SymbolicTensor, Tensor, static_value
from thalweg._engine.formats.vocabulary import WHOLE_LINE, VocabularyFile
from thalweg._engine.ops import resources
from thalweg._engine.ops.resources import Home, fresh
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.tables import DenseTable, StaticTable, Table
from thalweg._engine.primitives import Value

_SCALAR = TensorShape(())
_BUCKETS, _LOAD = 2**17, 0.8
_MARKERS = "empty_key: key_dtype, deleted_key: key_dtype"
_PLAIN: dict[str, Any] = {"work": no_work, "differentiable": False}


def _fixed(value_shape: TensorShape) -> tuple[int, ...]:
    if not value_shape.is_fully_defined():
        raise BadOperand(f"value_shape must be fully known, but is {value_shape}")
    return tuple(value_shape.as_list())  # type: ignore[arg-type]


def _dense(empty_key: Array, deleted_key: Array, value_dtype: DType, value_shape: TensorShape, *sizing: Any) -> Table:
    types = as_dtype(empty_key.dtype), value_dtype
    return DenseTable(types, _fixed(value_shape), (empty_key, deleted_key), *sizing)


def _anonymous(name: str, inputs: str = "") -> Any:
    return raw_op(f"Anonymous{name}({inputs}) -> table_handle: resource", shape=of_rank(0), effects=True, **_PLAIN)


@_anonymous("HashTable")
def anonymous_static(*, key_dtype: DType, value_dtype: DType) -> Value:
    return fresh(StaticTable, key_dtype, value_dtype)


@_anonymous("MutableHashTable")
def anonymous_mutable(*, key_dtype: DType, value_dtype: DType) -> Value:
    return fresh(Table, key_dtype, value_dtype)


@_anonymous("MutableHashTableOfTensors")
def anonymous_of_tensors(*, key_dtype: DType, value_dtype: DType, value_shape: TensorShape = _SCALAR) -> Value:
    return fresh(Table, key_dtype, value_dtype, _fixed(value_shape))


@_anonymous("MutableDenseHashTable", _MARKERS)
def anonymous_dense(
    empty_key: Value,
    deleted_key: Value,
    *,
    value_dtype: DType,
    value_shape: TensorShape = _SCALAR,
    initial_num_buckets: int = _BUCKETS,
    max_load_factor: float = _LOAD,
) -> Value:
    return fresh(_dense, empty_key, deleted_key, value_dtype, value_shape, initial_num_buckets, max_load_factor)


def _declaration(name: str, inputs: str = "", old: bool = False) -> Any:
    # Only a Session knows a node by its name, so it is the one that follows `use_node_name_sharing`.
    return raw_op(
        f"{name}({inputs}) -> table_handle: {'string' if old else 'resource'}",
        shape=lambda *inputs, **attrs: [2] * old,
        state=lambda **attrs: Home("table", attrs["container"], attrs["shared_name"], old),
        hints={"use_node_name_sharing": False},
        **_PLAIN,
    )


def _static(*, key_dtype: DType, value_dtype: DType, container: str = "", shared_name: str = "", state: Home) -> Value:
    return state.handle(StaticTable, key_dtype, value_dtype)


def _mutable(*, key_dtype: DType, value_dtype: DType, container: str = "", shared_name: str = "", state: Home) -> Value:
    return state.handle(Table, key_dtype, value_dtype)


def _of_tensors(
    *,
    key_dtype: DType,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
    value_shape: TensorShape = _SCALAR,
    state: Home,
) -> Value:
    return state.handle(Table, key_dtype, value_dtype, _fixed(value_shape))


@_declaration("MutableDenseHashTableV2", _MARKERS)
def declare_dense(
    empty_key: Value,
    deleted_key: Value,
    *,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
    value_shape: TensorShape = _SCALAR,
    initial_num_buckets: int = _BUCKETS,
    max_load_factor: float = _LOAD,
    state: Home,
) -> Value:
    return state.handle(_dense, empty_key, deleted_key, value_dtype, value_shape, initial_num_buckets, max_load_factor)


for _name, _meaning in {
    "HashTable": _static,
    "MutableHashTable": _mutable,
    "MutableHashTableOfTensors": _of_tensors,
}.items():
    _declaration(_name + "V2")(_meaning)
    _declaration(_name, old=True)(_meaning)


def _table_op(signature: str, **options: Any) -> Callable[[Callable[..., Any]], None]:
    """Defines both versions of an op from the rest of its signature, as in `Name(keys: T) ->`."""

    def define(meaning: Callable[..., Any]) -> None:
        name, rest = signature.split("(")
        for version, handle in (("V2", "resource"), ("", "string")):
            text = f"{name}{version}(table_handle: {handle}{'' if rest.startswith(')') else ', '}{rest}"
            raw_op(text, effects=True, **options, **_PLAIN)(meaning)

    return define


def _table(handle: Value, keys: Any = None, values: Any = None) -> Any:
    """The table behind a handle. It must have the NumPy dtypes that are given."""
    box = p.to_array(handle)
    if box.shape == (2,):
        table = resources.find("table", *(part.decode(errors="replace") for part in box))
        if table is None:
            raise errors.NotFoundError(None, None, f"There is no table {box[1]!r} in the container {box[0]!r}.")
    elif box.ndim or not isinstance(table := box.item(), Table):
        raise BadOperand("table_handle is not the handle of a table")
    for role, given, held in (("keys", keys, table.key_dtype), ("values", values, table.value_dtype)):
        if given is not None and given != held.numpy:
            raise BadOperand(f"the table's {role} are {held.name}, not {as_dtype(given).name}")
    return table


def _values_shape(table: Table, keys: Value) -> sizes.Shape:
    """The shape of the values that go with some keys."""
    batch = max(keys.ndim - len(table.key_shape), 0)
    if table.key_shape:
        sizes.merge(keys.shape[batch:], table.key_shape, "the last axis of keys and the shape of the table's keys")
    return (*keys.shape[:batch], *table.value_shape)


def _check_pairs(table: Table, keys: Value, values: Value) -> None:
    sizes.merge(values.shape, _values_shape(table, keys), "the shape of values and the one that the keys call for")


def _found_shape(handle: Any, keys: Tensor, default_value: Tensor) -> TensorShape | None:
    """In a graph, the table doesn't exist yet, but the op that declares it has its shapes."""
    while isinstance(handle, SymbolicTensor) and handle.op.type == "Placeholder":
        handle = next((outer for outer, inner in getattr(handle.graph, "captures", ()) if inner is handle), None)
    if not (isinstance(handle, SymbolicTensor) and "HashTable" in handle.op.type and keys.ndim is not None):
        return None
    key_rank = handle.op.inputs[0].ndim if handle.op.inputs else 0
    if key_rank is None:
        return None
    return keys.shape[: keys.ndim - key_rank].concatenate(handle.op.attrs.get("value_shape", _SCALAR))


@_table_op("LookupTableFind(keys: Tin, default_value: Tout) -> values: Tout", shape=_found_shape)
def find(table_handle: Value, keys: Value, default_value: Value) -> Value:
    table = _table(table_handle, keys.dtype, default_value.dtype)
    shape = _values_shape(table, keys)
    if default_value.shape != table.value_shape:
        wanted = table.value_shape if default_value.ndim == len(table.value_shape) else shape
        sizes.merge(default_value.shape, wanted, "the shape of default_value and that of one value or of them all")
    return p.host_call(lambda *arrays: [table.find(*arrays)], [keys, default_value], [(default_value.dtype, shape)])[0]


@_table_op("LookupTableInsert(keys: Tin, values: Tout) ->")
def insert(table_handle: Value, keys: Value, values: Value) -> None:
    table = _table(table_handle, keys.dtype, values.dtype)
    _check_pairs(table, keys, values)
    p.host_call(table.insert, [keys, values])


@raw_op("LookupTableRemoveV2(table_handle: resource, keys: Tin) ->", **_PLAIN)
def remove(table_handle: Value, keys: Value) -> None:
    table = _table(table_handle, keys.dtype)
    _values_shape(table, keys)
    p.host_call(table.remove, [keys])


@_table_op("LookupTableSize() -> size: int64", shape=of_rank(0))
def size(table_handle: Value) -> Value:
    table = _table(table_handle)
    return p.host_call(lambda: [np.array(table.size(), np.int64)], [], [(np.dtype(np.int64), ())])[0]


def _exported_shapes(table_handle: Any, **attrs: Any) -> Any:
    box = static_value(table_handle)
    if box is None or box.ndim:
        return None
    table = _table(box)
    return [[None, *shape] for shape in table.exported_shapes]


@_table_op("LookupTableExport() -> keys: Tkeys, values: Tvalues", shape=_exported_shapes)
def export(table_handle: Value, *, Tkeys: DType, Tvalues: DType) -> tuple[Value, Value]:
    table = _table(table_handle, Tkeys.numpy, Tvalues.numpy)
    p.require_eager()
    return table.export()


@_table_op("LookupTableImport(keys: Tin, values: Tout) ->")
def import_(table_handle: Value, keys: Value, values: Value) -> None:
    table = _table(table_handle, keys.dtype, values.dtype)
    if isinstance(table, DenseTable):
        for x, shape in zip((keys, values), table.exported_shapes):
            sizes.merge(x.shape, (*keys.shape[:1], *shape), "the shape of the buckets and the one that export gives")
    else:
        _check_pairs(table, keys, values)
    p.host_call(table.restore, [keys, values])


def _static_table(handle: Value, *dtypes: Any) -> StaticTable:
    table = _table(handle, *dtypes)
    if not isinstance(table, StaticTable):
        raise BadOperand("only a static table can be initialized; insert into a mutable one")
    return table


@_table_op("InitializeTable(keys: Tkey, values: Tval) ->", ranks={"keys": 1, "values": 1})
def initialize(table_handle: Value, keys: Value, values: Value) -> None:
    table = _static_table(table_handle, keys.dtype, values.dtype)
    _check_pairs(table, keys, values)
    p.host_call(table.restore, [keys, values])


@_table_op("InitializeTableFromTextFile(filename: string) ->", ranks={"filename": 0})
def initialize_from_file(
    table_handle: Value,
    filename: Value,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
) -> None:
    if min(key_index, value_index) < WHOLE_LINE or vocab_size < -1 or vocab_size == 0:
        raise BadOperand("key_index and value_index can't be below -2, and vocab_size must be positive or -1")
    if len(delimiter.encode()) != 1:
        raise BadOperand(f"delimiter must be one ASCII character, not {delimiter!r}")
    table = _static_table(table_handle)

    def read(path: Array) -> None:
        if table.ready:  # graphs run their initializers again and again, and the file may be gone by then
            return
        if not path.item():
            raise BadOperand("filename is empty")
        file = VocabularyFile(path.item(), vocab_size)
        columns = (key_index, table.key_dtype.numpy), (value_index, table.value_dtype.numpy)
        keys, values = (file.column(*column, delimiter.encode(), offset) for column in columns)
        table.restore(keys, values, lambda index: f"line {index + 1} of {file.name}")

    p.host_call(read, [filename])
