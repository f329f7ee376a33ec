"""Tables that can be changed."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.tensor import SymbolicTensor
from thalweg.lookup._table import Table, as_keys


class _Mutable(Table):
    _saveable_name = "table"

    def __init__(self, key_dtype: Any, value_dtype: Any, default_value: Any, checkpoint: bool) -> None:
        super().__init__(key_dtype, value_dtype, default_value)
        self._checkpoint = checkpoint  # whether a Saver holds the entries; a Checkpoint always does

    def _declare(self, op: str, anonymous: bool, name: str | None, *inputs: Any, **attrs: Any) -> None:
        super()._declare(op, anonymous, name, *inputs, **attrs)
        if self._checkpoint and isinstance(self._handle, SymbolicTensor):
            self._handle.graph.add_to_collection("saveable_objects", self)

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation | None:
        """Adds entries, or replaces their values."""
        keys, values = convert_to_tensor(keys, self._key_dtype), convert_to_tensor(values, self._value_dtype)
        return raw.LookupTableInsertV2(self._handle, keys, values, name=name)

    def remove(self, keys: Any, name: str | None = None) -> Operation | None:
        """Removes those of the keys that are in the table."""
        return raw.LookupTableRemoveV2(self._handle, as_keys(keys, self._key_dtype), name=name)

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return dict(zip(("-keys", "-values"), self.export()))

    def _restore_from_tensors(self, restored_tensors: dict[str, Any]) -> Operation | None:
        return raw.LookupTableImportV2(self._handle, restored_tensors["-keys"], restored_tensors["-values"])


class MutableHashTable(_Mutable):
    """A table with scalar keys, whose values have the shape of `default_value`."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, checkpoint)
        shape = self._default_value.shape
        op, attrs = ("MutableHashTableOfTensors", {"value_shape": shape}) if shape.rank else ("MutableHashTable", {})
        self._declare(op, experimental_is_anonymous, name, key_dtype=self._key_dtype, **attrs)

    def lookup(self, keys: Any, dynamic_default_values: Any = None, name: str | None = None) -> Any:  # type: ignore[override]
        """Each key's value. `dynamic_default_values`, one value or one for each key, replaces the default."""
        default = self._default_value if dynamic_default_values is None else dynamic_default_values
        return self._find(keys, convert_to_tensor(default, self._value_dtype), name)


class DenseHashTable(_Mutable):
    """A table whose keys may be vectors. Two keys, `empty_key` and `deleted_key`, are reserved.

    `export` gives whole buckets, with `empty_key` in those that are unused.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, checkpoint)
        with init_scope():
            markers = [convert_to_tensor(key, self._key_dtype) for key in (empty_key, deleted_key)]
        attrs = {"value_shape": self._default_value.shape, "initial_num_buckets": initial_num_buckets}
        self._declare("MutableDenseHashTable", experimental_is_anonymous, name, *markers, **attrs)

    insert_or_assign, erase = _Mutable.insert, _Mutable.remove
