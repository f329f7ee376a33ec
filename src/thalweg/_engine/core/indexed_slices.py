"""IndexedSlices: some rows of a tensor, as the gradient of a gather gives them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value


class IndexedSlices:
    """A tensor of `dense_shape` that is zero, but for each `values[i]` added to its row `indices[i]`."""

    is_tensor_like = True

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self._values, self._indices, self._dense_shape = values, indices, dense_shape

    @property
    def values(self) -> Any:
        return self._values

    @property
    def indices(self) -> Any:
        return self._indices

    @property
    def dense_shape(self) -> Any:
        return self._dense_shape

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def shape(self) -> TensorShape:
        """What is known of the dense shape."""
        known = static_value(self._dense_shape) if isinstance(self._dense_shape, Tensor) else self._dense_shape
        return TensorShape(known)

    name, device, op, graph = (property(operator.attrgetter(f"_values.{x}")) for x in ("name", "device", "op", "graph"))

    def consumers(self) -> list[Any]:
        """The operations that take any of the parts as an input."""
        return list(dict.fromkeys(op for part in self.__tf_flatten__()[1] for op in part.consumers()))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"IndexedSlices has no attribute {name!r}. Use tf.convert_to_tensor to get a tensor.")

    def __neg__(self) -> IndexedSlices:
        return map_values(self, operator.neg)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        if self._dense_shape is None:
            raise ValueError(f"Can't convert {self} to a tensor: it has no dense_shape.")
        rows = convert_to_tensor(self._dense_shape)[0]
        return raw.UnsortedSegmentSum(self._values, self._indices, rows, name=name)

    def __tf_flatten__(self) -> tuple[None, tuple[Any, ...]]:
        parts = self._values, self._indices, self._dense_shape
        return None, parts[:2] if self._dense_shape is None else parts

    @classmethod
    def __tf_unflatten__(cls, metadata: None, components: tuple[Any, ...]) -> IndexedSlices:
        return cls(*components)

    def __repr__(self) -> str:
        shape = "" if self._dense_shape is None else f", dense_shape={self._dense_shape}"
        return f"IndexedSlices(indices={self._indices}, values={self._values}{shape})"


Gradient = Tensor | IndexedSlices


def map_values(x: Any, function: Callable[[Any], Tensor]) -> Any:
    """Applies an elementwise function that leaves zeros alone, so that IndexedSlices stay sparse."""
    return IndexedSlices(function(x.values), x.indices, x.dense_shape) if isinstance(x, IndexedSlices) else function(x)
