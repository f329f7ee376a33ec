"""What all lookup tables share."""

from collections.abc import Callable
from functools import partial
from typing import Any

from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.outside_state import TrackableResource
from thalweg._engine.core.tensor import SymbolicTensor, Tensor


def over_values(function: Callable[[Any], Tensor], keys: Any) -> Any:
    """Applies a function to a dense tensor, or to the values of a ragged or sparse one."""
    if hasattr(keys, "with_flat_values"):
        return keys.with_flat_values(function(keys.flat_values))
    return keys.with_values(function(keys.values)) if hasattr(keys, "with_values") else function(keys)


def as_keys(keys: Any, dtype: DType) -> Tensor:
    """Keys as a tensor. Raises TypeError if they are one of another dtype."""
    if (found := first_dtype(keys)) not in (None, dtype):
        raise TypeError(f"The table's keys are {dtype.name}, but these are {found.name}. Use tf.cast.")
    return convert_to_tensor(keys, dtype)


class Table(TrackableResource):
    """A table behind a resource handle. One that is made while a function is traced outlives the function's calls."""

    def __init__(self, key_dtype: Any, value_dtype: Any, default_value: Any) -> None:
        self._key_dtype, self._value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)
        with init_scope():
            self._default_value = convert_to_tensor(default_value, self._value_dtype)

    def _declare(self, op: str, anonymous: bool, name: str | None, *inputs: Any, **attrs: Any) -> None:
        create = getattr(raw, f"Anonymous{op}" if anonymous else f"{op}V2")
        self._declaration = partial(create, *inputs, value_dtype=self._value_dtype, name=name, **attrs)
        with init_scope():
            self._handle = self._create_resource()

    def _create_resource(self) -> Tensor:
        return self._declaration()

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    @property
    def resource_handle(self) -> Tensor:
        return self._handle

    @property
    def name(self) -> str | None:
        """The name of the op that declares the table, if that is in a graph."""
        return self._handle.op.name.rpartition("/")[2] if isinstance(self._handle, SymbolicTensor) else None

    def _find(self, keys: Any, default: Any, name: str | None) -> Any:
        def find(dense: Any) -> Tensor:
            return raw.LookupTableFindV2(self._handle, as_keys(dense, self._key_dtype), default, name=name)

        return over_values(find, keys)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """Each key's value, or the default. Ragged and sparse keys give a result of the same kind."""
        return self._find(keys, self._default_value, name)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        return raw.LookupTableSizeV2(self._handle, name=name)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All keys, and their values."""
        keys, values = raw.LookupTableExportV2(
            self._handle, Tkeys=self._key_dtype, Tvalues=self._value_dtype, name=name
        )
        return keys, values
