"""TensorFlow 1's Dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from thalweg.compat.v1.data import _iterators
from thalweg.data import _dataset


class Dataset(_dataset.Dataset, _iterators.Described):
    """A dataset with the methods of TensorFlow 1, as has each that it gives."""

    make_one_shot_iterator = _iterators.make_one_shot_iterator
    make_initializable_iterator = _iterators.make_initializable_iterator

    def map_with_legacy_function(
        self, map_func: Callable[..., Any], num_parallel_calls: Any = None, deterministic: bool | None = None
    ) -> Any:
        """The same as `map`."""
        return self.map(map_func, num_parallel_calls, deterministic)

    def filter_with_legacy_function(self, predicate: Callable[..., Any]) -> Any:
        """The same as `filter`."""
        return self.filter(predicate)

    @classmethod
    def from_sparse_tensor_slices(cls, sparse_tensor: Any) -> Any:
        """The indices, values and shape of each row of a SparseTensor."""
        return cls.from_tensor_slices(sparse_tensor).map(lambda row: (row.indices, row.values, row.dense_shape))


Dataset._plain = Dataset
