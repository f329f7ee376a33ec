"""Tables that are filled once."""

import copy
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import constant
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.trackable import Trackable
from thalweg.lookup._table import Table, as_keys, over_values

_MISSING = -1  # the id that a vocabulary gives to a key it lacks


class StaticHashTable(Table):
    """A table that an initializer fills, and that can't be changed afterwards."""

    def __init__(
        self, initializer: Any, default_value: Any, name: str | None = None, experimental_is_anonymous: bool = False
    ) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype, default_value)
        if self._default_value.shape.rank:
            raise ValueError(f"default_value must be a scalar, but has shape {self._default_value.shape}.")
        self._declare("HashTable", experimental_is_anonymous, name or "hash_table", key_dtype=self._key_dtype)
        self._source, self._initializer = initializer, initializer.initialize(self)
        if isinstance(initializer, Trackable):
            self._track_trackable(initializer, "_initializer")

    def _initialize(self) -> Any:
        twin = copy.copy(self)  # with a function's own handle, the filling stays in that function
        twin._handle = self._handle if context.graph is None else context.graph.capture(self._handle)
        if getattr(self._source, "_is_repeatable", True):
            return self._source.initialize(twin)
        with init_scope():
            entries = self.export()
        return raw.LookupTableImportV2(twin._handle, *entries)

    @property
    def default_value(self) -> Tensor:
        return self._default_value

    @property
    def initializer(self) -> Operation | None:
        """In a graph, the op that a Session must run first."""
        return self._initializer


class StaticVocabularyTable(Trackable):
    """Maps keys to int64 ids. A key that the vocabulary lacks is hashed to one of the ids that follow its last.

    With no initializer, all keys are hashed.
    """

    def __init__(
        self,
        initializer: Any,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be positive, but is {num_oov_buckets}. Use a StaticHashTable.")
        stored = dtypes.string if initializer is None else initializer.key_dtype
        self._key_dtype = stored if lookup_key_dtype is None else as_dtype(lookup_key_dtype)
        self._buckets, self._name, self._table = num_oov_buckets, name or "hash_bucket", None
        if not (self._key_dtype.is_integer or self._key_dtype is dtypes.string):
            raise TypeError(f"Keys must be strings or integers, not {self._key_dtype.name}.")
        if initializer is not None:
            if stored not in (dtypes.string, dtypes.int64) or initializer.value_dtype is not dtypes.int64:
                found = f"{stored.name} to {initializer.value_dtype.name}"
                raise TypeError(f"The initializer must map string or int64 to int64, not {found}.")
            if stored.is_integer != self._key_dtype.is_integer:
                raise TypeError(f"Keys of dtype {self._key_dtype.name} can't be looked up among {stored.name} ones.")
            self._table = StaticHashTable(initializer, _MISSING, name, experimental_is_anonymous)
            self._track_trackable(self._table, "_table")

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return dtypes.int64

    @property
    def name(self) -> str | None:
        return self._name if self._table is None else self._table.name

    @property
    def resource_handle(self) -> Tensor | None:
        return None if self._table is None else self._table.resource_handle

    @property
    def initializer(self) -> Operation | None:
        """In a graph, the op that a Session must run first."""
        return raw.NoOp() if self._table is None else self._table.initializer

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids: the vocabulary's size and the number of buckets."""
        known = constant(0, dtypes.int64) if self._table is None else self._table.size()
        return raw.AddV2(known, self._buckets, name=name)

    def _ids(self, keys: Any, name: str | None) -> Tensor:
        keys = text = as_keys(keys, self._key_dtype)
        if self._key_dtype.is_integer:
            keys = raw.Cast(keys, DstT=dtypes.int64)
            text = raw.AsString(keys)
        buckets = raw.StringToHashBucketFast(text, num_buckets=self._buckets)
        if self._table is None:
            return buckets
        ids = self._table.lookup(keys)
        return raw.SelectV2(raw.NotEqual(ids, _MISSING), ids, buckets + self._table.size(), name=name)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """Each key's id. Ragged and sparse keys give a result of the same kind."""
        return over_values(lambda dense: self._ids(dense, name), keys)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)
