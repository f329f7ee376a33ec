"""The sources from which a static table is filled."""

import os
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor, from_array
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.lifting import init_scope, inside_function
from thalweg._engine.core.outside_state import Asset
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor, static_value
from thalweg._engine.core.trackable import Trackable
from thalweg._engine.formats import vocabulary

TABLE_INITIALIZERS = "table_initializer"  # the graph collection


def _outliving(value: Any, dtype: Any) -> Tensor:
    """A tensor that can be used after the function that is being traced, unless that function computes it."""
    tensor = convert_to_tensor(value, dtype)
    if not inside_function() or (known := static_value(tensor)) is None:
        return tensor
    with init_scope():
        return from_array(known, tensor.dtype)


class Initializer(Trackable):
    """Knows a table's dtypes, and the op that fills it."""

    def __init__(self, key_dtype: DType, value_dtype: DType, name: str | None) -> None:
        self._key_dtype, self._value_dtype, self._name = key_dtype, value_dtype, name

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    def _fill(self, table: Any, op: Any, *inputs: Tensor, **attrs: Any) -> Operation | None:
        if (table.key_dtype, table.value_dtype) != (self._key_dtype, self._value_dtype):
            raise TypeError(
                f"The table maps {table.key_dtype.name} to {table.value_dtype.name}, "
                f"but the initializer maps {self._key_dtype.name} to {self._value_dtype.name}."
            )
        graphs = [getattr(x, "graph", None) for x in (table.resource_handle, *inputs)]
        if inside_function() and not any(isinstance(graph, FuncGraph) for graph in graphs):
            with init_scope():  # once, instead of in every call
                return self._fill(table, op, *inputs, **attrs)
        operation = op(table.resource_handle, *inputs, name=self._name, **attrs)
        if context.graph is not None and not inside_function():
            context.graph.add_to_collection(TABLE_INITIALIZERS, operation)
        return operation


class KeyValueTensorInitializer(Initializer):
    """Fills a table from a tensor of keys and one of values."""

    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: str | None = None
    ) -> None:
        self._keys, self._values = _outliving(keys, key_dtype), _outliving(values, value_dtype)
        super().__init__(self._keys.dtype, self._values.dtype, name)

    def initialize(self, table: Any) -> Operation | None:
        """Fills the table. In a graph, returns the op that does."""
        return self._fill(table, raw.LookupTableImportV2, self._keys, self._values)


class TextFileIndex:
    """What a key or value may be taken from, besides a column."""

    WHOLE_LINE = vocabulary.WHOLE_LINE
    LINE_NUMBER = vocabulary.LINE_NUMBER


def _check_source(role: str, index: int, dtype: DType) -> None:
    if index < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"{role}_index must be a column's number or a TextFileIndex, not {index}.")
    if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
        raise ValueError(f"{role}_dtype must be int64 to hold line numbers, not {dtype.name}.")
    if index == TextFileIndex.WHOLE_LINE and not (dtype.is_integer or dtype is dtypes.string):
        raise ValueError(f"{role}_dtype must be string or an integer type to hold whole lines, not {dtype.name}.")


class TextFileInitializer(Initializer):
    """Fills a table from a text file with one entry on each line.

    `key_index` and `value_index` are column numbers or members of `TextFileIndex`. Line numbers start from
    `value_index_offset`. With `vocab_size`, just so many lines are read.
    """

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        super().__init__(as_dtype(key_dtype), as_dtype(value_dtype), name)
        if filename is None or (isinstance(filename, str | bytes) and not filename):
            raise ValueError("TextFileInitializer needs a filename.")
        _check_source("key", key_index, self._key_dtype)
        _check_source("value", value_index, self._value_dtype)
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive, but is {vocab_size}.")
        path = os.fsencode(filename) if isinstance(filename, os.PathLike) else filename
        self._filename = _outliving(path, dtypes.string)
        if isinstance(self._filename, EagerTensor):
            self._track_trackable(filename if isinstance(filename, Asset) else Asset(self._filename), "_filename")
        elif isinstance(x := self._filename, SymbolicTensor) and x.op.type == "Const" and not x.graph.building_function:
            x.graph.add_to_collection("asset_filepaths", x)  # so that exports copy the file
        self._attrs = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
            "offset": value_index_offset,
        }

    def initialize(self, table: Any) -> Operation | None:
        """Fills the table. In a graph, returns the op that does."""
        return self._fill(table, raw.InitializeTableFromTextFileV2, self._filename, **self._attrs)
